"""Turns `Rules` into the record that kernels read."""

from functools import lru_cache

import numpy as np

from bezique_env.core.card_sets import ACES
from bezique_env.core.layout import NONE, SPEC, Array, Record
from bezique_env.rules import MAX_PLAYERS, TRICK_POINTS, Rules
from bezique_env.rules.actions import FIRST_COMBINATION
from bezique_env.rules.cards import CARDS, KINDS, card_ids
from bezique_env.rules.combinations import (
    ANY_SUIT,
    COMBINATIONS,
    MARRIAGES,
    TRUMP_SUIT,
    Combination,
    Part,
)


@lru_cache(maxsize=256)
def spec_of(rules: Rules) -> Array:
    """An array of one `SPEC`. Callers share it, so it lies in memory that cannot be written."""
    specs = np.zeros(1, SPEC)
    spec = specs[0]
    derived = {
        "deck_size": len(rules.deck),
        "target": rules.target or 0,
        "seven_points": rules.values["seven"],
        "settlement": ("none", "rubicon", "six_pack").index(rules.settlement),
        "has_turn_up": rules.trumps == "turn_up",
        "last_trick_is_stock": rules.last_trick == "stock",
        "last_trick_breaks_ties": rules.tie_break == "last_trick",
        "side": np.arange(MAX_PLAYERS) % rules.sides,
        "seat_after": np.arange(2 * MAX_PLAYERS) % rules.players,
        "card_points": TRICK_POINTS[rules.trick_points] * 4,
        "beating": [
            [_beating(rules, trump, best) for best in range(KINDS)] for trump in range(NONE, 4)
        ],
        "copies": [rules.deck.count(name) for name in CARDS],
    }
    for name in set(SPEC.names or ()) - {"sorted_deck", "menus"}:
        spec[name] = derived[name] if name in derived else getattr(rules, name)
    spec["sorted_deck"][: len(rules.deck)] = card_ids(rules.deck)
    for trump in range(NONE, 4):
        _fill_menu(spec["menus"][trump + 1], rules, trump)
    return np.frombuffer(specs.tobytes(), SPEC)


def _beating(rules: Rules, trump: int, best: int) -> int:
    """The cards that take a trick from `best`. Within a suit, a lower id is a higher card."""
    higher, trumps = ACES * ((1 << best % 8) - 1), 0 if trump == NONE else 0xFF << 8 * trump
    if best // 8 == trump:
        return higher & trumps
    return trumps | (higher if rules.offsuit_wins else higher & 0xFF << best // 8 * 8)


def points_for(combination: Combination, rules: Rules, trump: int) -> int:
    """What a combination scores while `trump` is trumps; 0 if it cannot be declared."""
    if trump == NONE:
        if any(part.suit == TRUMP_SUIT for part in combination.parts):
            return 0
        if combination.suit != NONE:
            makes_trumps = rules.trumps in combination.makes_trumps_under
            return rules.values[combination.trump_value] if makes_trumps else 0
    in_trumps = combination.suit == trump
    return rules.values[combination.trump_value if in_trumps else combination.plain_value]


def cards_for(part: Part, trump: int) -> list[int]:
    suits = {ANY_SUIT: range(4), TRUMP_SUIT: [trump]}.get(part.suit, [part.suit])
    return [8 * suit + part.rank for suit in suits]


def _fill_menu(menu: Record, rules: Rules, trump: int) -> None:
    copies = np.bincount(card_ids(rules.deck), minlength=KINDS)
    for action, combination in enumerate(COMBINATIONS, FIRST_COMBINATION):
        points, parts = points_for(combination, rules, trump), combination.parts
        if not points or any(copies[cards_for(part, trump)].sum() < part.copies for part in parts):
            continue
        row = menu["rows"][menu["size"]]
        row["action"], row["points"], row["part_count"] = action, points, len(parts)
        for name in ("family", "level", "suit"):
            row[name] = getattr(combination, name)
        is_marriage = (combination.family, combination.level) == (MARRIAGES, 1)
        row["by_pairing"] = rules.rescoring and is_marriage
        for index, part in enumerate(parts):
            cards = sum(1 << card for card in cards_for(part, trump))
            row["parts"][index] = (cards, part.rank, part.copies)
            row["cards"] |= cards
            if part.suit != ANY_SUIT:
                row["required"] |= cards
        fours = {part.rank for part in parts if part.suit == ANY_SUIT and part.copies >= 4}
        menu["needs"][menu["size"]] = row["required"] + sum(1 << KINDS + rank for rank in fours)
        menu["size"] += 1
