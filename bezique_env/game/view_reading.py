"""Views from their JSON. Kernels trust their records, so one that no game could give is refused."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, combinations
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from msgspec import Meta, Struct

from bezique_env.core import kernels
from bezique_env.core.layout import (
    EVENT_SEAT_SHIFT,
    FAMILIES,
    MAX_CARDS,
    MAX_EVENTS,
    MAX_LEVEL,
    NONE,
    PASSED,
    REVEAL_SEAT_SHIFT,
    REVEAL_TIME_SHIFT,
    VIEW,
    Array,
)
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError
from bezique_env.files import validated
from bezique_env.game.table import PHASES
from bezique_env.rules import MAX_HAND, MAX_PLAYERS, Rules
from bezique_env.rules.actions import action_ids
from bezique_env.rules.cards import CARDS, KINDS, card_id, card_ids, suit_id

_CARD_BITS = 1 << np.arange(KINDS)
_COURTS = [card for card, name in enumerate(CARDS) if name[0] in "KQJ"]

_SeatNumber: TypeAlias = Annotated[int, Meta(ge=0, lt=MAX_PLAYERS)]
_Count: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_CARDS)]
_Points: TypeAlias = Annotated[int, Meta(ge=0, lt=1 << 28)]
_Hand: TypeAlias = Annotated[list[str], Meta(max_length=MAX_HAND)]
_EACH_FAMILY = Meta(min_length=FAMILIES, max_length=FAMILIES)


class _Shown(Struct):
    card: str
    face_up: bool
    scored_seven: bool
    levels: Annotated[list[Annotated[int, Meta(ge=0, le=MAX_LEVEL)]], _EACH_FAMILY]
    groups: Annotated[list[Annotated[int, Meta(ge=0, lt=1 << MAX_HAND)]], _EACH_FAMILY]


class _SeatJson(Struct):
    hand_size: Annotated[int, Meta(ge=0, le=MAX_HAND)]
    known: Annotated[list[_Shown], Meta(max_length=MAX_HAND)]
    lacks: list[str]
    carte_blanche: bool
    hides_court: bool


class _Recall(Struct):
    dealt: _Hand
    drawn: list[str]
    passed: list[_Count]
    turn_up: str | None
    shown: list[tuple[Annotated[int, Meta(ge=0, le=MAX_EVENTS)], _SeatNumber, str]]


class _ViewJson(Struct):
    version: Literal[1]
    rules: dict[str, Any]
    episode: Literal["deal", "match"]
    seat: _SeatNumber
    hand: _Hand
    legal: list[str]
    phase: Literal["play", "declare", "over"]
    to_move: _SeatNumber
    leader: _SeatNumber
    dealer: _SeatNumber
    trump: str | None
    turn_up: str | None
    stock_size: _Count
    trick: list[str]
    best: tuple[_SeatNumber, str] | None
    played: Annotated[list[str], Meta(max_length=MAX_CARDS)]
    history: Annotated[list[tuple[_SeatNumber, str]], Meta(max_length=MAX_EVENTS)]
    scores: list[_Points]
    brisques: list[Annotated[int, Meta(ge=0, le=127)]]
    deal_number: _Points
    winner: _SeatNumber | None
    forfeited_by: _SeatNumber | None
    settlement: _Points
    seats: list[_SeatJson]
    recall: _Recall


@lru_cache
def _rules_from(text: str) -> Rules:
    return Rules.from_dict(json.loads(text))


def from_dicts(dicts: Sequence[Mapping[str, object]]) -> tuple[Rules, Array]:
    """Fields are written a column at a time, which is several times as fast as view by view."""
    given = [validated("a view", data, _ViewJson) for data in dicts]
    if not given or any(view.rules != given[0].rules for view in given):
        raise BeziqueError("give at least one view, and all under the same rules")
    rules, views = _rules_from(json.dumps(given[0].rules)), np.zeros(len(given), VIEW)
    for view in given:
        _check_sizes(rules, view)
    views["seat"] = [view.seat for view in given]
    views["legal"] = [_bits(action_ids(view.legal)) for view in given]
    _fill_table(rules, given, views["table"])
    _fill_seats([view.seats for view in given], views["table"]["seats"][:, : rules.players])
    _fill_recall([view.recall for view in given], views["memory"], views["reveals"])

    counts = _counts([cards for view in given for cards in _card_lists(view)])
    hand, own_known, played, others_known = counts.reshape(len(given), 4, KINDS).swapaxes(0, 1)
    unseen = spec_of(rules)[0]["copies"] - played - own_known - others_known
    views["hand"]["count"], views["hand"]["held"] = hand, (hand > 0) @ _CARD_BITS
    views["table"]["played"], views["table"]["unseen"] = played, unseen
    hidden = hand - own_known
    for view, own, others in zip(given, hidden.tolist(), (unseen - hidden).tolist(), strict=True):
        _check_cards(rules, view, own, others)
    if (index := kernels.first_misstated(spec_of(rules), views)) != NONE:
        raise BeziqueError(f"a view's hand does not allow {' '.join(given[index].legal)} alone")
    return rules, views


def _check_sizes(rules: Rules, view: _ViewJson) -> None:
    players, recall = rules.players, view.recall
    seats = [view.seat, view.to_move, view.leader, view.dealer, *(view.best or (0,))[:1]]
    seats += [seat for seat, _ in view.history] + [seat for _, seat, _ in recall.shown]
    if len(view.seats) != players or max(seats) >= players or len(view.trick) >= players:
        raise BeziqueError(f"a view's seats do not fit the {players} players of {rules.name}")
    if {len(view.scores), len(view.brisques)} != {rules.sides}:
        raise BeziqueError(f"a view must have scores and brisques for {rules.sides} sides")
    if bool(view.trick) != bool(view.best) or view.stock_size % players:
        raise BeziqueError("a view's trick or stock could not come about")
    # Each of these lists grows as the deal is played out, and must keep room for that.
    rounds = view.stock_size // players
    left = view.stock_size + sum(seat.hand_size for seat in view.seats)
    hidden = left - sum(len(seat.known) for seat in view.seats)
    if (
        len(view.history) + left + rounds > MAX_EVENTS
        or len(recall.shown) + hidden > MAX_CARDS
        or len(recall.dealt) + len(recall.drawn) + rounds > MAX_CARDS // 2
        or max(recall.passed, default=-1) >= len(recall.drawn)
    ):
        raise BeziqueError("a view's past is longer than its deal allows")


def _bits(ids: Iterable[int]) -> int:
    return sum({1 << one for one in ids})


def _card_or_none(name: str | None) -> int:
    return NONE if name is None else card_id(name)


def _card_lists(view: _ViewJson) -> tuple[list[str], ...]:
    """The hand, its known cards, those played, and the turn-up with the others' known cards."""
    known = [[shown.card for shown in seat.known] for seat in view.seats]
    own = known.pop(view.seat)
    return view.hand, own, view.played, [*chain(*known), *filter(None, [view.turn_up])]


def _counts(lists: Sequence[Sequence[str]]) -> Array:
    """For each list, its copies of each card."""
    starts = np.arange(0, len(lists) * KINDS, KINDS).repeat([*map(len, lists)])
    cards = np.array(card_ids(chain(*lists)), np.int64)
    return np.bincount(starts + cards, minlength=len(lists) * KINDS).reshape(-1, KINDS)


def _put_prefixes(rows: Array, lengths: Array, lists: Sequence[Sequence[object]]) -> None:
    lengths[...] = np.reshape([*map(len, lists)], lengths.shape)
    rows[np.arange(rows.shape[-1]) < lengths[..., None]] = np.array([*chain(*lists)], rows.dtype)


def _fill_table(rules: Rules, given: Sequence[_ViewJson], table: Array) -> None:
    for name in ("to_move", "leader", "dealer", "stock_size", "deal_number", "settlement"):
        table[name] = [getattr(view, name) for view in given]
    for name in ("winner", "forfeited_by"):
        sides = (getattr(view, name) for view in given)
        table[name] = [NONE if side is None else side for side in sides]
    for name in ("scores", "brisques"):
        table[name][:, : rules.sides] = [getattr(view, name) for view in given]
    table["single_deal"] = [view.episode == "deal" for view in given]
    table["phase"] = [PHASES.index(view.phase) for view in given]
    table["trump"] = [NONE if view.trump is None else suit_id(view.trump) for view in given]
    table["turn_up"] = [_card_or_none(view.turn_up) for view in given]
    tricks, points = [card_ids(view.trick) for view in given], spec_of(rules)[0]["card_points"]
    _put_prefixes(table["trick"], table["trick_size"], tricks)
    table["trick_points"] = [sum(int(points[card]) for card in trick) for trick in tricks]
    table["best_seat"] = [view.best[0] if view.best else 0 for view in given]
    table["best_card"] = [card_id(view.best[1]) if view.best else 0 for view in given]
    _put_prefixes(table["events"], table["event_count"], [_events(view) for view in given])


def _events(view: _ViewJson) -> list[int]:
    moves = zip(view.history, action_ids([name for _, name in view.history]), strict=True)
    return [seat << EVENT_SEAT_SHIFT | action for (seat, _), action in moves]


def _fill_seats(given: Sequence[Sequence[_SeatJson]], places: Array) -> None:
    for name in ("hand_size", "carte_blanche", "hides_court"):
        places[name] = [[getattr(seat, name) for seat in seats] for seats in given]
    places["lacks"] = [[_bits(card_ids(seat.lacks)) for seat in seats] for seats in given]
    shown = [
        [
            (card_id(one.card), one.face_up, one.scored_seven, one.levels, one.groups)
            for one in seat.known
        ]
        for seat in chain(*given)
    ]
    _put_prefixes(places["shown"], places["shown_count"], shown)


def _fill_recall(given: Sequence[_Recall], memory: Array, reveals: Array) -> None:
    received = [sorted(card_ids(recall.dealt)) + card_ids(recall.drawn) for recall in given]
    for recall, cards in zip(given, received, strict=True):
        for number in recall.passed:
            cards[len(recall.dealt) + number] |= PASSED
    memory["dealt"] = [len(recall.dealt) for recall in given]
    _put_prefixes(memory["cards"], memory["count"], received)
    reveals["turn_up"] = [_card_or_none(recall.turn_up) for recall in given]
    shown = [
        [
            time << REVEAL_TIME_SHIFT | seat << REVEAL_SEAT_SHIFT | card_id(card)
            for time, seat, card in recall.shown
        ]
        for recall in given
    ]
    _put_prefixes(reveals["cards"], reveals["count"], shown)


def _check_cards(rules: Rules, view: _ViewJson, hidden_own: list[int], unseen: list[int]) -> None:
    own = view.seats[view.seat]
    others = [seat for number, seat in enumerate(view.seats) if number != view.seat]
    room = [seat.hand_size - len(seat.known) for seat in others]
    has_played = [
        (seat - view.leader) % rules.players < len(view.trick) for seat in range(rules.players)
    ]
    if (
        min(*hidden_own, *unseen, *room) < 0
        or len(view.hand) != own.hand_size
        or sum(unseen) != sum(room) + view.stock_size - (view.turn_up is not None)
        or len(
            {seat.hand_size + played for seat, played in zip(view.seats, has_played, strict=True)}
        )
        > 1
        or own.hand_size + has_played[view.seat] + (view.phase == "declare") > rules.hand_size
        or (view.turn_up is not None and view.turn_up[1:] != view.trump)
    ):
        raise BeziqueError(f"a view's cards do not add up to the deck of {rules.name}")
    # By Hall's theorem the hidden cards can be dealt if no group of seats is short of them.
    for size in range(1, len(others) + 1):
        for group in combinations(zip(others, room, strict=True), size):
            lacked = set.intersection(*(set(card_ids(seat.lacks)) for seat, _ in group))
            if sum(unseen) - sum(unseen[card] for card in lacked) < sum(
                cards for _, cards in group
            ):
                raise BeziqueError("a view's hidden cards cannot be dealt so as to fit `lacks`")
    if sum(seat.hides_court for seat in others) > sum(unseen[card] for card in _COURTS):
        raise BeziqueError("a view's hidden cards cannot be dealt so as to fit `hides_court`")
