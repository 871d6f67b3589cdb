"""A view as JSON, and back. docs/formats.md describes the keys."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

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
    Seat,
    ViewRecord,
)
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError
from bezique_env.files import validated
from bezique_env.game.table import PHASES
from bezique_env.rules import MAX_HAND, MAX_PLAYERS, Rules
from bezique_env.rules.actions import ACTIONS, action_id, action_names
from bezique_env.rules.cards import CARDS, KINDS, SUITS, card_id, card_ids, suit_id

T = TypeVar("T")

VERSION = 1

# An index of NONE finds the None at the end.
_CARD_OR_NONE, _SUIT_OR_NONE = (*CARDS, None), (*SUITS, None)
_MOVES = {
    seat << EVENT_SEAT_SHIFT | action: (seat, name)
    for seat in range(MAX_PLAYERS)
    for action, name in enumerate(ACTIONS)
}
_CARD_NAMES = np.array(CARDS, object)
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


def to_dicts(rules: Rules, views: Array) -> list[dict[str, Any]]:
    """Fields are read a column at a time, which is several times as fast as view by view."""
    table, memory, reveals, sides = views["table"], views["memory"], views["reveals"], rules.sides
    count = len(views)
    trick = _prefixes(table["trick"], table["trick_size"])
    best = zip(table["best_seat"].tolist(), table["best_card"].tolist(), trick, strict=True)
    events = _prefixes(table["events"], table["event_count"])
    seats = [_seats(table["seats"][:, seat]) for seat in range(rules.players)]
    recalled = (
        _prefixes(memory["cards"], memory["count"]),
        memory["dealt"].tolist(),
        reveals["turn_up"].tolist(),
        _prefixes(reveals["cards"], reveals["count"]),
    )
    stored = _rules_as_dict(rules)
    columns = {
        "version": [VERSION] * count,
        "rules": [json.loads(stored)] * count,
        "episode": ["deal" if single else "match" for single in table["single_deal"].tolist()],
        "seat": views["seat"].tolist(),
        "hand": _counted(views["hand"]["count"]),
        "legal": [list(_names_in(legal)) for legal in views["legal"].tolist()],
        "phase": [PHASES[phase] for phase in table["phase"].tolist()],
        **{name: table[name].tolist() for name in ("to_move", "leader", "dealer")},
        "trump": [_SUIT_OR_NONE[suit] for suit in table["trump"].tolist()],
        "turn_up": [_CARD_OR_NONE[card] for card in table["turn_up"].tolist()],
        "stock_size": table["stock_size"].tolist(),
        "trick": [[CARDS[card] for card in cards] for cards in trick],
        "best": [(seat, CARDS[card]) if cards else None for seat, card, cards in best],
        "played": _counted(table["played"]),
        "history": [[_MOVES[event] for event in row] for row in events],
        **{name: table[name][:, :sides].tolist() for name in ("scores", "brisques")},
        "deal_number": table["deal_number"].tolist(),
        **{
            name: [None if side == NONE else side for side in table[name].tolist()]
            for name in ("winner", "forfeited_by")
        },
        "settlement": table["settlement"].tolist(),
        "seats": [list(row) for row in zip(*seats, strict=True)],
        "recall": list(map(_recall, *recalled)),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _split(flat: list[T], lengths: Array) -> list[list[T]]:
    ends = np.cumsum(lengths).tolist()
    return [flat[start:stop] for start, stop in zip([0, *ends], ends, strict=False)]


def _prefixes(rows: Array, lengths: Array) -> list[list[int]]:
    longest = int(lengths.max(initial=0))
    return _split(rows[:, :longest][np.arange(longest) < lengths[:, None]].tolist(), lengths)


def _counted(counts: Array) -> list[list[str]]:
    names = np.repeat(np.tile(_CARD_NAMES, len(counts)), counts.ravel())
    return _split(names.tolist(), counts.sum(axis=1))


@lru_cache(maxsize=4096)
def _names_in(actions: int) -> tuple[str, ...]:
    return tuple(action_names(actions))


def _seats(places: Array) -> list[dict[str, object]]:
    shown = places["shown"][np.arange(MAX_HAND) < places["shown_count"][:, None]]
    fields = (
        shown[name].tolist() for name in ("card", "face_up", "scored_seven", "level", "group")
    )
    cards = [
        {
            "card": CARDS[card],
            "face_up": up,
            "scored_seven": seven,
            "levels": levels,
            "groups": groups,
        }
        for card, up, seven, levels, groups in zip(*fields, strict=True)
    ]
    rest = (
        places[name].tolist() for name in ("hand_size", "lacks", "carte_blanche", "hides_court")
    )
    return [
        {
            "hand_size": size,
            "known": known,
            "lacks": list(_names_in(lacks)),
            "carte_blanche": blank,
            "hides_court": hides,
        }
        for known, size, lacks, blank, hides in zip(
            _split(cards, places["shown_count"]), *rest, strict=True
        )
    ]


def _recall(received: list[int], dealt: int, turn_up: int, reveals: list[int]) -> dict[str, object]:
    names = [CARDS[entry % KINDS] for entry in received]
    return {
        "dealt": names[:dealt],
        "drawn": names[dealt:],
        "passed": [number for number, entry in enumerate(received[dealt:]) if entry >= PASSED],
        "turn_up": _CARD_OR_NONE[turn_up],
        "shown": [
            (
                entry >> REVEAL_TIME_SHIFT,
                (entry >> REVEAL_SEAT_SHIFT) % MAX_PLAYERS,
                CARDS[entry % KINDS],
            )
            for entry in reveals
        ],
    }


@lru_cache
def _rules_as_dict(rules: Rules) -> str:
    return json.dumps(rules.to_dict())


@lru_cache
def _rules_from(text: str) -> Rules:
    return Rules.from_dict(json.loads(text))


def from_dicts(dicts: Sequence[Mapping[str, object]]) -> tuple[Rules, Array]:
    """Kernels trust their records, so a view that no game could give is refused here."""
    given = [validated("a view", data, _ViewJson) for data in dicts]
    if not given or any(view.rules != given[0].rules for view in given):
        raise BeziqueError("give at least one view, and all under the same rules")
    rules, views = _rules_from(json.dumps(given[0].rules)), np.zeros(len(given), VIEW)
    for view, record in zip(given, views, strict=True):
        _check_sizes(rules, view)
        _fill(rules, view, record)
        _check_cards(rules, view, record)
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


def _counts(names: Sequence[str]) -> Array:
    return np.bincount(np.array(card_ids(names), np.int64), minlength=KINDS)


def _card_or_none(name: str | None) -> int:
    return NONE if name is None else card_id(name)


def _fill(rules: Rules, view: _ViewJson, record: ViewRecord) -> None:
    spec, table, recall = spec_of(rules)[0], record["table"], view.recall
    record["seat"], record["legal"] = view.seat, sum({1 << action_id(name) for name in view.legal})
    record["hand"] = sum({1 << card for card in card_ids(view.hand)}), _counts(view.hand)
    for name in ("to_move", "leader", "dealer", "stock_size", "deal_number", "settlement"):
        table[name] = getattr(view, name)
    for name in ("winner", "forfeited_by"):
        table[name] = NONE if getattr(view, name) is None else getattr(view, name)
    table["single_deal"], table["phase"] = view.episode == "deal", PHASES.index(view.phase)
    table["trump"] = NONE if view.trump is None else suit_id(view.trump)
    table["turn_up"] = _card_or_none(view.turn_up)
    table["scores"][: rules.sides], table["brisques"][: rules.sides] = view.scores, view.brisques
    trick = card_ids(view.trick)
    table["trick"][: len(trick)], table["trick_size"] = trick, len(trick)
    table["trick_points"] = spec["card_points"][trick].sum()
    if view.best:
        table["best_seat"], table["best_card"] = view.best[0], card_id(view.best[1])
    events = [seat << EVENT_SEAT_SHIFT | action_id(name) for seat, name in view.history]
    table["events"][: len(events)], table["event_count"] = events, len(events)
    for seat, place in zip(view.seats, table["seats"], strict=False):
        _fill_seat(seat, place)
    known = [shown.card for seat in view.seats for shown in seat.known]
    table["played"] = _counts(view.played)
    table["unseen"] = spec["copies"] - _counts(
        [*view.played, *known, *filter(None, [view.turn_up])]
    )

    received = card_ids(sorted(recall.dealt, key=card_id)) + card_ids(recall.drawn)
    for number in recall.passed:
        received[len(recall.dealt) + number] |= PASSED
    memory, reveals = record["memory"], record["reveals"]
    memory["dealt"], memory["count"] = len(recall.dealt), len(received)
    memory["cards"][: len(received)] = received
    reveals["turn_up"], reveals["count"] = _card_or_none(recall.turn_up), len(recall.shown)
    reveals["cards"][: len(recall.shown)] = [
        time << REVEAL_TIME_SHIFT | seat << REVEAL_SEAT_SHIFT | card_id(card)
        for time, seat, card in recall.shown
    ]


def _fill_seat(seat: _SeatJson, place: Seat) -> None:
    place["hand_size"], place["shown_count"] = seat.hand_size, len(seat.known)
    place["carte_blanche"], place["hides_court"] = seat.carte_blanche, seat.hides_court
    place["lacks"] = sum({1 << card for card in card_ids(seat.lacks)})
    for index, shown in enumerate(seat.known):
        card = card_id(shown.card)
        place["shown"][index] = card, shown.face_up, shown.scored_seven, shown.levels, shown.groups


def _check_cards(rules: Rules, view: _ViewJson, record: ViewRecord) -> None:
    own = view.seats[view.seat]
    hidden_own = record["hand"]["count"] - _counts([shown.card for shown in own.known])
    unseen = record["table"]["unseen"] - hidden_own
    others = [seat for number, seat in enumerate(view.seats) if number != view.seat]
    room = [seat.hand_size - len(seat.known) for seat in others]
    has_played = [
        (seat - view.leader) % rules.players < len(view.trick) for seat in range(rules.players)
    ]
    if (
        min(hidden_own.min(), unseen.min(), *room) < 0
        or len(view.hand) != own.hand_size
        or unseen.sum() != sum(room) + view.stock_size - (view.turn_up is not None)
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
            if unseen.sum() - unseen[list(lacked)].sum() < sum(cards for _, cards in group):
                raise BeziqueError("a view's hidden cards cannot be dealt so as to fit `lacks`")
    if sum(seat.hides_court for seat in others) > unseen[_COURTS].sum():
        raise BeziqueError("a view's hidden cards cannot be dealt so as to fit `hides_court`")
