"""Lays out the table that a `Position` describes, and says why if there can be none."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bezique_env.compiler.intrinsics import scratch
from bezique_env.compiler.jit import kernel
from bezique_env.core.kernels import fill_view
from bezique_env.core.layout import (
    DECLARING,
    EVENT_SEAT_SHIFT,
    HAND,
    NONE,
    PLAYING,
    STATE,
    VIEW,
    Array,
    Record,
    Seat,
    Spec,
    TableRecord,
)
from bezique_env.core.melds import declarations, may_serve, menu_of
from bezique_env.core.past import begin_past
from bezique_env.core.spec import spec_of
from bezique_env.core.tricks import play_card, playable
from bezique_env.errors import BeziqueError
from bezique_env.rules import MAX_HAND
from bezique_env.rules.actions import ACTIONS, EXCHANGE_SEVEN, PASS, action_id
from bezique_env.rules.cards import (
    CARDS,
    KINDS,
    SEVEN,
    SUIT_WORDS,
    SUITS,
    TEN,
    card_id,
    card_ids,
    counted_names,
    suit_id,
)
from bezique_env.rules.combinations import MARRIAGES
from bezique_env.rules.phrases import in_plain_spelling, in_words, phrases_in, read_cards

if TYPE_CHECKING:
    from bezique_env.game.seat_position import Position

_TWIN = "+"
_new_hand = scratch(HAND)


class _Listed(NamedTuple):
    """A card after a declaration's name."""

    card: int
    is_twin: bool  # not the copy that is face up already


def records_of(position: Position) -> Array:
    """An array of one `VIEW`."""
    rules, specs, states = position.rules, spec_of(position.rules), np.zeros(1, STATE)
    table, hand, trick = states[0]["table"], _counts(position.hand), card_ids(position.trick)
    if len(trick) >= rules.players:
        raise BeziqueError(
            f"the trick has {len(trick)} cards, so it is finished: list it as played"
        )
    table["single_deal"] = position.episode == "deal"
    table["phase"] = DECLARING if position.phase == "declare" else PLAYING
    table["winner"] = table["forfeited_by"] = NONE
    table["leader"] = table["to_move"] = (position.seat - len(trick)) % rules.players
    table["dealer"] = (position.seat - len(trick) - 1) % rules.players
    _set_trumps(position, table)
    states[0]["hands"][position.seat] = (sum(1 << int(card) for card in np.flatnonzero(hand)), hand)

    points, broken = np.zeros(rules.sides, np.int64), []
    for seat in range(rules.players):
        for entry in position.face_up[seat]:
            try:
                scored, gone = _lay_down(specs, states, seat, entry)
            except BeziqueError as error:
                raise BeziqueError(f"seat {seat}'s {entry!r}: {error}") from None
            points[rules.side_of(seat)] += scored
            broken += [(f"seat {seat}'s {entry!r}", *part) for part in gone]
        for card in card_ids(position.known[seat]):
            _show(specs[0], table["seats"][seat], card)
    hidden = _place_cards(position, specs[0], table, hand)
    for whose, cards, missing in broken:
        if (table["played"] + _counts(position.trick))[cards].sum() < missing:
            names = " or ".join(CARDS[card] for card in cards)
            raise BeziqueError(f"{whose} lacks {missing} {names}, but not so many were played")
    _set_sizes(position, table)
    _set_scores(position, specs[0], table, points)

    records = np.zeros(1, VIEW)
    _play_trick(specs, states, np.array(trick, np.int64), records)
    _check_voids(position, records[0]["table"], hidden)
    if records[0]["legal"] == 1 << PASS and not rules.always_ask:
        raise BeziqueError("the hand has nothing to declare, so it is not asked: use phase play")
    return records


def _counts(cards: Record) -> Array:
    return np.bincount(np.array(card_ids(cards), np.int64), minlength=KINDS)


def _shown(place: Seat) -> Array:
    return np.bincount(place["shown"]["card"][: place["shown_count"]], minlength=KINDS)


def _set_trumps(position: Position, table: TableRecord) -> None:
    rules, turn_up, trump = position.rules, position.turn_up, position.trump
    if turn_up is not None and rules.trumps != "turn_up":
        raise BeziqueError(f"{rules.name} has no turn-up: give trump instead")
    if turn_up is not None and trump not in (None, turn_up[1]):
        raise BeziqueError(f"the turn-up {turn_up} is not of the trump suit {trump}")
    trump = trump if turn_up is None else turn_up[1]
    if trump is None and rules.trumps == "turn_up":
        raise BeziqueError("give turn_up, or trump once the stock is gone")
    if trump is not None and not any(card[1] == trump for card in rules.deck):
        raise BeziqueError(f"{rules.name} has no {SUIT_WORDS[suit_id(trump)]} to be trumps")
    table["turn_up"] = NONE if turn_up is None else card_id(turn_up)
    table["trump"] = NONE if trump is None else suit_id(trump)


def _read_entry(entry: str, trump: str | None) -> tuple[int, list[_Listed]]:
    """A declaration and the cards after it. Those, or the trumps, may be what shows its suit."""
    text = in_plain_spelling(entry)
    first = next(phrases_in(text), None)
    is_seven = first and first.rank == "7" and not first.suit
    if first is None or text[: first.start].lower() not in ("", "a ", "the "):
        action_id(text[: first.start].strip() if first else text)  # its refusal has a hint
    if first is None or (first.kind in ("card", "pass") and not is_seven):
        raise BeziqueError("name the declaration first, as in 'marriage:S KS'")
    cards = [
        _Listed(card, is_twin=number > 0 and place == 0)
        for number, piece in enumerate(text[first.end :].split(_TWIN))
        for place, card in enumerate(read_cards(piece, MAX_HAND))
    ]
    names = ["seven"] if is_seven else first.meanings(trump)
    if not names:
        raise BeziqueError("there is no such declaration with these trumps")
    if len(names) > 1 and cards:
        names = [name for name in names if name[-1] == CARDS[cards[0].card][1]] or names
    elif len(names) > 1 and first.kind == "sequence" and not first.role:
        names = [name for name in names if name[-1] == trump] or names
    if len(names) > 1:
        raise BeziqueError(f"say which it is, as in {in_words(names[0])!r}")
    return action_id(names[0]), cards


def _lay_down(
    specs: Array, states: Array, seat: int, entry: str
) -> tuple[int, list[tuple[list[int], int]]]:
    """Show what is left of a declaration. Return its points, and the cards gone from each part."""
    spec, table = specs[0], states[0]["table"]
    action, listed = _read_entry(entry, None if table["trump"] == NONE else SUITS[table["trump"]])
    place, menu = table["seats"][seat], spec["menus"][table["trump"] + 1]
    if action == EXCHANGE_SEVEN:
        return _note_exchange(spec, table, place, listed), []
    found = np.flatnonzero(menu["rows"]["action"][: menu["size"]] == action)
    if not len(found):
        raise BeziqueError(f"{ACTIONS[action]} does not score under these rules and trumps")
    row = menu["rows"][found[0]]
    if table["trump"] == NONE and row["suit"] != NONE:
        raise BeziqueError("it would have made trumps, so give trump")
    parts = [
        ([card for card in range(KINDS) if part["cards"] >> card & 1], int(part["copies"]))
        for part in row["parts"][: row["part_count"]]
    ]
    if not listed and any(len(cards) > 1 for cards, _ in parts):
        raise BeziqueError("a four may be of any suits, so list its cards after it")
    listed = listed or [_Listed(cards[0], False) for cards, copies in parts for _ in range(copies)]
    gone = [(cards, copies - sum(one.card in cards for one in listed)) for cards, copies in parts]
    for one in listed:
        if not any(one.card in cards and missing >= 0 for cards, missing in gone):
            raise BeziqueError(f"{ACTIONS[action]} has no room for that {CARDS[one.card]}")
    gone = [(cards, missing) for cards, missing in gone if missing]

    shown, family = place["shown"], row["family"]
    options = [
        [
            index
            for index in np.argsort(-shown["level"][: place["shown_count"], family], kind="stable")
            if shown["card"][index] == one.card
            and not one.is_twin
            and _may_serve(specs, states, seat, index, found[0])
        ]
        for one in listed
    ]
    if row["by_pairing"] and not gone and all(options):
        pairs = itertools.product(*options)
        single = [pair for pair in pairs if not shown["group"][pair[0], family] >> pair[1] & 1]
        options = [[index] for index in single[0]] if single else []
    chosen: list[int] = []
    for one, indices in zip(listed, options, strict=False):
        free = [int(index) for index in indices if index not in chosen]
        chosen.append(free[0] if free else _show(spec, place, one.card))
    is_stale = not row["by_pairing"] and shown["level"][chosen, family].all()
    if not gone and (is_stale or not chosen):
        raise BeziqueError(f"these cards have scored it already: write {_TWIN} before a new twin")
    is_marriage = (family, row["level"]) == (MARRIAGES, 1)
    group = sum(1 << index for index in chosen) if is_marriage or not gone else 0
    for index in chosen:
        shown["face_up"][index], shown["level"][index, family] = True, row["level"]
        spouses = shown["group"][index, family] if row["by_pairing"] else 0
        shown["group"][index, family] = group | spouses
    return int(row["points"]), gone


def _note_exchange(spec: Spec, table: TableRecord, place: Seat, listed: list[_Listed]) -> int:
    if not (spec["has_turn_up"] and spec["seven_points"]):
        raise BeziqueError("sevens do not score under these rules")
    if table["turn_up"] != NONE and table["turn_up"] % 8 != SEVEN:
        raise BeziqueError(f"after an exchange the turn-up cannot be {CARDS[table['turn_up']]}")
    if len(listed) > 1 or any(one.card // 8 != table["trump"] for one in listed):
        raise BeziqueError("list only the trump that was taken up, if it is still held")
    for one in listed:
        place["shown"]["scored_seven"][_show(spec, place, one.card)] = one.card % 8 == SEVEN
    return int(spec["seven_points"])


def _show(spec: Spec, place: Seat, card: int) -> int:
    index = int(place["shown_count"])
    if index == spec["hand_size"]:
        raise BeziqueError(f"more cards are face up or known than a hand of {index} holds")
    place["shown"]["card"][index] = card
    place["shown_count"] += 1
    return index


def _place_cards(position: Position, spec: Spec, table: TableRecord, hand: Array) -> Array:
    """Count every card as played or unseen, and return those that the seat cannot place."""
    if position.played is not None and position.unseen is not None:
        raise BeziqueError("give played or unseen, not both: each follows from the other")
    shown = [_shown(place) for place in table["seats"]]
    if lacking := counted_names(np.maximum(shown[position.seat] - hand, 0)):
        raise BeziqueError(f"the seat's own {' '.join(lacking)} is shown, but not in its hand")
    trick, own_hidden = _counts(position.trick), hand - shown[position.seat]
    turn_up = _counts([] if position.turn_up is None else [position.turn_up])
    listed = _counts(position.played or position.unseen or ())
    rest = spec["copies"] - (own_hidden + sum(shown) + trick + turn_up + listed)
    if rest.min() < 0:
        card, copies = rest.argmin(), spec["copies"][rest.argmin()]
        raise BeziqueError(
            f"{CARDS[card]} appears {copies - rest[card]} times, but the deck has {copies}"
        )
    played, hidden = (listed, rest) if position.unseen is None else (rest, listed)
    table["played"], table["unseen"] = played, hidden + own_hidden + trick
    return hidden


def _set_sizes(position: Position, table: TableRecord) -> None:
    """As they were when this trick began."""
    rules, played = position.rules, int(table["played"].sum())
    tricks, spare = divmod(played, rules.players)
    if spare:
        raise BeziqueError(
            f"{played} cards were played, which is no whole tricks of {rules.players}"
        )
    is_declaring = position.phase == "declare"
    if is_declaring and (position.trick or not tricks):
        raise BeziqueError("a seat declares just after taking a trick: list that trick as played")
    rounds = len(rules.deck) // rules.players - rules.hand_size - tricks + is_declaring
    if is_declaring and rounds < 1:
        raise BeziqueError("there are no declarations once the stock is gone")
    size = rules.hand_size + min(rounds, 0) - is_declaring
    if size == 0:
        raise BeziqueError("every card was played, so the deal is over")
    if len(position.hand) != size:
        when = "before the draw that follows" if is_declaring else "after"
        raise BeziqueError(
            f"{when} {tricks} tricks a hand has {size} cards, not {len(position.hand)}: "
            "give the whole hand, and list every card of the earlier tricks as played"
        )
    if rules.trumps == "turn_up" and (position.turn_up is None) != (rounds <= 0):
        raise BeziqueError(
            f"{played} cards are listed as played, which leaves {rounds * rules.players} in the "
            "stock: give turn_up, or for an ending list every card of the earlier tricks as played"
            if rounds > 0
            else "the stock is gone, and the turn-up with it: give trump instead"
        )
    if sum(len(position.face_up[seat]) for seat in range(rules.players)) > tricks - is_declaring:
        raise BeziqueError("more declarations are listed than tricks were taken to make them")
    table["stock_size"] = max(rounds, 0) * rules.players
    for seat, place in enumerate(table["seats"][: rules.players]):
        place["hand_size"] = size
        left = size - ((seat - int(table["leader"])) % rules.players < len(position.trick))
        if place["shown_count"] > left:
            raise BeziqueError(f"seat {seat} shows {place['shown_count']} cards, but holds {left}")


def _set_scores(position: Position, spec: Spec, table: TableRecord, declared: Array) -> None:
    rules, played = position.rules, table["played"].astype(np.int64)
    in_tricks, brisques = (
        int(played @ spec["card_points"]),
        int(played.reshape(4, 8)[:, : TEN + 1].sum()),
    )

    def shared(total: int) -> Array:
        return (total + np.arange(rules.sides)) // rules.sides

    if position.scores is None and rules.settlement != "none" and played.any():
        raise BeziqueError(f"give scores: the settlement of {rules.name} turns on them")
    scores = declared + shared(in_tricks) if position.scores is None else np.array(position.scores)
    if (scores < declared).any():
        side = (scores - declared).argmin()
        raise BeziqueError(
            f"side {side} has declared {declared[side]}, but its score is {scores[side]}"
        )
    if scores.sum() < (least := in_tricks + declared.sum()):
        raise BeziqueError(
            f"tricks and declarations have scored {least}, but the scores add up to {scores.sum()}"
        )
    if position.brisques is not None and sum(position.brisques) != brisques:
        raise BeziqueError(f"{brisques} aces and tens were played, not {sum(position.brisques)}")
    table["scores"][: rules.sides] = scores
    table["brisques"][: rules.sides] = position.brisques or shared(brisques)


def _check_voids(position: Position, table: TableRecord, hidden: Array) -> None:
    """The hidden cards must fit the other hands, given the suits and cards that those lack."""
    if any(position.voids) and table["stock_size"]:
        raise BeziqueError("a void shows only once the stock is gone")
    allowed, wanted = {}, {}
    for seat, place in enumerate(table["seats"][: position.rules.players]):
        place["lacks"] |= sum(0xFF << 8 * suit_id(suit) for suit in position.voids[seat])
        lacks = (place["lacks"] >> np.arange(KINDS) & 1).astype(np.bool_)
        held = _counts(position.hand) if seat == position.seat else _shown(place)
        if names := counted_names(held * lacks):
            raise BeziqueError(
                f"seat {seat} holds {names[0]}, which its voids or its card in this trick rule out"
            )
        if seat != position.seat:
            allowed[seat], wanted[seat] = ~lacks, place["hand_size"] - place["shown_count"]
    for size in range(1, len(allowed) + 1):  # Hall's condition
        for seats in itertools.combinations(allowed, size):
            fitting = hidden[np.any([allowed[seat] for seat in seats], axis=0)].sum()
            if fitting < sum(wanted[seat] for seat in seats):
                whose = " and ".join(f"seat {seat}" for seat in seats)
                raise BeziqueError(
                    f"too few unseen cards fit {whose}, given the voids and this trick's duties"
                )


@kernel
def _may_serve(specs: Array, states: Array, seat: int, index: int, row: int) -> bool:
    table = states[0].table
    return may_serve(specs[0], table.seats[seat].shown[index], menu_of(specs[0], table).rows[row])


@kernel
def _play_trick(specs: Array, states: Array, trick: Array, views: Array) -> None:
    """Play this trick's cards from among the hidden ones, and take the next seat's view."""
    spec, state = specs[0], states[0]
    table = state.table
    begin_past(spec, state)
    for card in trick:
        seat, hand = table.to_move, _new_hand()
        place = table.seats[seat]
        shown, place.shown_count = place.shown_count, 0
        hand.count[card], hand.held = 1, 1 << card
        play_card(spec, table, hand, card)
        place.shown_count = shown
        table.events[table.event_count] = seat << EVENT_SEAT_SHIFT | card
        table.event_count += 1
        table.to_move = spec.seat_after[seat + 1]
    hand = state.hands[table.to_move]
    if table.phase == DECLARING:
        state.legal = declarations(spec, table, table.to_move, hand) | 1 << PASS
    else:
        state.legal = playable(spec, table, hand.held)
    fill_view(state, table.to_move, views[0])
