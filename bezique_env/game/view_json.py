"""A view as JSON. docs/formats.md describes the keys."""

import json
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from bezique_env.core.layout import (
    EVENT_SEAT_SHIFT,
    NONE,
    PASSED,
    REVEAL_SEAT_SHIFT,
    REVEAL_TIME_SHIFT,
    Array,
)
from bezique_env.game.table import PHASES
from bezique_env.rules import MAX_HAND, MAX_PLAYERS, Rules
from bezique_env.rules.actions import ACTIONS, action_names
from bezique_env.rules.cards import CARDS, KINDS, SUITS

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
