"""How near a hand is to each combination, and what playing each card would cost it.

Probabilities treat every unseen copy as reaching the hand independently, and ignore the need to
win a trick. They are estimates for features and bots: the rules themselves are in `core.melds`.

This module keeps its own test of whether a copy may serve again. Under re-scoring it counts a copy
whose combination is still whole, which `melds.may_serve` refuses: playing another of the cards
would free it, so it is still a prospect. `features` version 1 is frozen with those numbers.
What may be declared now is always asked of `core.melds`.

The usual path has few branches, since a processor cannot guess which cards a hand holds.
"""

import math

import numpy as np

from bezique_env.compiler.intrinsics import (
    float32,
    fused_multiply_add,
    int64,
    lowest_bit,
    overlay,
    scratch,
)
from bezique_env.compiler.jit import helper, inlined, vectorised
from bezique_env.compiler.words import set_word, word_at
from bezique_env.core.card_sets import has, rank_of, rank_total, sum_of_suits
from bezique_env.core.layout import (
    FAMILIES,
    MAX_LEVEL,
    MAX_PARTS,
    NONE,
    Array,
    Hand,
    MenuRow,
    Record,
    Seat,
    Spec,
    TableRecord,
    record,
)
from bezique_env.core.melds import can_declare, can_exchange, menu_of
from bezique_env.rules import MAX_HAND, MAX_PACKS
from bezique_env.rules.actions import EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import KINDS, SEVEN
from bezique_env.rules.combinations import BEZIQUES, COMBINATIONS, MARRIAGES, Combination

GOALS = 5
MARRIAGE_GOAL, SEQUENCE_GOAL, BEZIQUE_GOAL, MULTIPLE_BEZIQUE_GOAL, FOUR_GOAL = range(GOALS)

new_prospects = scratch(
    record(
        ("ready", "i8"),  # the declarations open to the hand now
        ("any_declarable", "?"),  # else `declarable` and `ready_best` are all 0
        ("ready_best", "f4"),
        ("ready_total", "f4"),
        ("turn_up_gain", "f4"),  # expected points from getting the turn-up
        ("worth", "f4", (GOALS,)),  # expected points
        ("loss", "f4", (KINDS, GOALS)),  # expected points given up by playing a card
        ("chance", "f4", (KINDS, GOALS)),  # of the likeliest combination that a card is part of
        ("declarable", "f4", (KINDS,)),  # the best declaration left after playing a card
    )
)
_KEYS = KINDS + 8  # a part of a combination asks for a card, or for a rank in any suit
_new_counts = scratch(
    record(
        ("entry", "u2", (_KEYS,)),  # the place in `_PROBABILITIES` for having no copies
        ("spent", "u1", (FAMILIES, _KEYS, MAX_LEVEL)),  # copies that served too high for a level
    )
)
_new_words = scratch(record(("held", "u1", (_KEYS,)), ("unseen", "u1", (_KEYS,))))
_levels_at = overlay(record(("counts", "u4")))
_new_parts = scratch(record(("entry", "u8", (MAX_PARTS,))))

SHARE_STEPS = 64
MOST_COPIES = 5 * MAX_PACKS
_MOST_WANTED = 5
_WANTS = MAX_HAND + 1 + _MOST_WANTED  # with copies to spare, the number wanted is below zero
_TINY = float32(1e-30)  # below any chance but zero
_ONE_IF_ZERO = (np.arange(MAX_HAND + 1) == 0).astype(np.float32)


def _binomial_tails() -> Array:
    """[share, copies and wanted]: the chance of getting at least `wanted` of so many copies."""
    share = np.linspace(0, 1, SHARE_STEPS + 1)
    tails = np.zeros((SHARE_STEPS + 1, MOST_COPIES + 1, _WANTS))
    tails[..., :MAX_HAND] = 1
    for copies in range(tails.shape[1]):
        remaining = np.ones_like(share)
        for got in range(min(copies, _MOST_WANTED) + 1):
            tails[:, copies, MAX_HAND + got] = remaining
            remaining = remaining - (
                math.comb(copies, got) * share**got * (1 - share) ** (copies - got)
            )
    return np.where(tails < 1e-9, 0, tails).astype(np.float32).reshape(len(share), -1)


_PROBABILITIES = _binomial_tails()


@inlined
def _entry(copies: int, wanted: int) -> int:
    return copies * _WANTS + MAX_HAND + wanted


@inlined
def _probability(share: int, entry: int) -> float:
    return _PROBABILITIES[np.uint64(share), np.uint64(entry)]


@inlined
def at_least(share: int, copies: int, wanted: int) -> float:
    """The chance of getting at least `wanted` of so many unseen copies."""
    return _probability(share, _entry(copies, wanted))


@inlined
def _quotient(number: int, divisor: int) -> int:
    """Of small natural numbers. Python's `//` would also provide for negative ones."""
    return int64(np.uint32(number) // np.uint32(divisor))


@inlined
def share_step(cards: int, unseen_total: int) -> int:
    """The `share` of one who gets so many of the unseen cards."""
    total = max(unseen_total, 1)
    return min(_quotient(2 * SHARE_STEPS * cards + total, 2 * total), SHARE_STEPS)


@inlined
def rounds_left(spec: Spec, table: TableRecord) -> int:
    """Cards that each seat has yet to draw."""
    return _quotient(table.stock_size, spec.players)


@inlined
def useful_draws(spec: Spec, table: TableRecord) -> int:
    """Cards that a seat will draw in time to declare them: all but its last."""
    return max(rounds_left(spec, table) - 1, 0)


def _goal(combination: Combination) -> int:
    if combination.family == MARRIAGES:
        return SEQUENCE_GOAL if len(combination.parts) > 2 else MARRIAGE_GOAL
    if combination.family == BEZIQUES:
        return BEZIQUE_GOAL if combination.level == 1 else MULTIPLE_BEZIQUE_GOAL
    return FOUR_GOAL


_GOAL_OF_ACTION = np.array([0] * FIRST_COMBINATION + [_goal(one) for one in COMBINATIONS], np.uint8)


@inlined
def goal_of(row: MenuRow) -> int:
    return int64(_GOAL_OF_ACTION[np.uint8(row.action)])


@inlined
def larger(one: float, other: float) -> float:
    """One instruction, where `max` spends several on NaN."""
    return one if one > other else other


@helper
def assess(
    spec: Spec, table: TableRecord, seat: int, hand: Hand, unseen: Array, share: int, out: Record
) -> None:
    """Fill fresh prospects for a hand that will get `share` of the unseen cards.

    The entries of cards that the hand does not hold mean nothing.
    """
    _assess(spec, table, table.seats[seat], hand, unseen, share, True, out)


@helper
def assess_whole(
    spec: Spec, table: TableRecord, seat: int, hand: Hand, unseen: Array, share: int, out: Record
) -> None:
    """As `assess`, in half the time, without each card's entries. `out` need not be fresh."""
    out.ready = out.ready_best = out.ready_total = out.turn_up_gain = 0
    for goal in range(GOALS):
        out.worth[goal] = 0
    _assess(spec, table, table.seats[seat], hand, unseen, share, False, out)


@inlined
def _assess(
    spec: Spec,
    table: TableRecord,
    place: Seat,
    hand: Hand,
    unseen: Array,
    share: int,
    by_card: bool,
    out: Record,
) -> None:
    if table.stock_size == 0:
        return
    counts, menu = _new_counts(), menu_of(spec, table)
    _count(spec, place, hand, unseen, counts)
    turn_up = 0 if table.turn_up == NONE else 1 << table.turn_up
    for index in range(menu.size):
        row = menu.rows[index]
        # Each shape gets its own code, with the loops unrolled.
        if row.part_count == 2:
            is_open = _assess_open_row(2, 1, counts, turn_up, share, by_card, row, out)
        elif row.required == 0:
            is_open = _assess_open_row(1, 4, counts, turn_up, share, by_card, row, out)
        elif row.part_count == 1:
            is_open = _assess_open_row(1, 1, counts, turn_up, share, by_card, row, out)
        else:
            is_open = _assess_open_row(MAX_PARTS, 1, counts, turn_up, share, by_card, row, out)
        if not is_open:
            _assess_held_row(spec, place, hand, unseen, share, row, out)
    if can_exchange(spec, table, place, hand):
        seven = 8 * table.trump + SEVEN
        _note_ready(out, EXCHANGE_SEVEN, spec.seven_points)
        _note_declarable(out, hand.held & ~((hand.count[seven] == 1) << seven), spec.seven_points)


@inlined
def _count(spec: Spec, place: Seat, hand: Hand, unseen: Array, out: Record) -> None:
    counts = _new_words()
    for suit in range(4):
        set_word(counts.held, suit, word_at(hand.count, suit))
        set_word(counts.unseen, suit, word_at(unseen, suit))
    set_word(counts.held, 4, sum_of_suits(hand.count))
    set_word(counts.unseen, 4, sum_of_suits(unseen))
    _list_entries(counts, out)
    for index in range(place.shown_count):
        shown = place.shown[index]
        for family in range(FAMILIES):
            # A 1 for each level at which it cannot serve: its own too, but for re-scoring.
            barred = 0x01010101 >> 8 * (MAX_LEVEL - shown.level[family] + spec.rescoring)
            _levels_at(out.spent[family, shown.card], 0).counts += barred
            _levels_at(out.spent[family, KINDS + rank_of(shown.card)], 0).counts += barred


@vectorised
def _list_entries(counts: Record, out: Record) -> None:
    for key in range(_KEYS):
        out.entry[key] = _entry(counts.unseen[key], -int64(counts.held[key]))


@inlined
def _assess_open_row(
    part_count: int,
    suits: int,
    counts: Record,
    turn_up: int,
    share: int,
    by_card: bool,
    row: MenuRow,
    out: Record,
) -> bool:
    """Assess a combination of so many parts, each from so many suits. False if none is missing."""
    parts, probability = _new_parts(), float32(1)
    family, level, copies = row.family, np.uint64(row.level - 1), row.parts[0].copies
    for number in range(part_count):
        key = lowest_bit(row.parts[number].cards) + (0 if suits == 1 else KINDS)
        parts.entry[number] = counts.entry[key] + copies + counts.spent[family, key, level]
        probability *= _probability(share, parts.entry[number])
    if probability == 1:
        is_open = False
        for number in range(part_count):
            is_open |= int64(parts.entry[number]) % _WANTS > MAX_HAND
        if not is_open:
            return False
    if row.cards & turn_up:
        before, after = 1.0, 1.0
        for number in range(part_count):
            entry = int64(parts.entry[number])
            before *= _probability(share, entry)
            after *= _probability(share, entry - (row.parts[number].cards & turn_up != 0))
        out.turn_up_gain += row.points * (after - before)
    goal, points = goal_of(row), float32(row.points)
    out.worth[goal] = fused_multiply_add(points, probability, out.worth[goal])
    for number in range(part_count if by_card else 0):
        entry, first = int64(parts.entry[number]), lowest_bit(row.parts[number].cards)
        now, left = _probability(share, entry), _probability(share, entry + 1)
        loss = points * (probability - probability * left / larger(now, _TINY))
        for suit in range(suits):
            card = first + 8 * suit
            is_part = _ONE_IF_ZERO[counts.spent[family, card, level]]
            out.loss[card, goal] += is_part * loss
            out.chance[card, goal] = larger(is_part * probability, out.chance[card, goal])
    return True


@helper
def _assess_held_row(
    spec: Spec, place: Seat, hand: Hand, unseen: Array, share: int, row: MenuRow, out: Record
) -> None:
    """Assess a combination of which no copy is missing."""
    spent = served = needed = with_new = 0
    for number in range(row.part_count):
        part = row.parts[number]
        usable = new = rank_total(hand.count, part.rank, part.cards)
        for index in range(place.shown_count):
            shown = place.shown[index]
            level = shown.level[row.family] * has(part.cards, shown.card)
            is_spent = level >= row.level + spec.rescoring
            usable -= is_spent
            new -= level > 0
            spent |= is_spent << shown.card
            served |= (level == row.level) << shown.card
        needed |= part.cards * (usable == part.copies)
        with_new |= part.cards * (new > 0)
    needed &= ~spent
    probability = float32(1)
    if can_declare(spec, place, hand, row):
        _note_ready(out, row.action, row.points)
        _note_declarable(out, hand.held & ~needed, row.points)
    else:
        if with_new == 0:
            all_unseen = 0
            for number in range(row.part_count):
                all_unseen += rank_total(unseen, row.parts[number].rank, row.cards)
            probability = at_least(share, all_unseen, 1)
        if spec.rescoring:
            # Playing a card of a whole combination lets a new copy take its place.
            _note_declarable(out, served & with_new & ~needed, row.points)
    goal, cards = goal_of(row), row.cards & hand.held & ~spent
    out.worth[goal] += row.points * probability
    while cards:
        card = lowest_bit(cards)
        cards &= cards - 1
        left = at_least(share, rank_total(unseen, rank_of(card), row.cards), 1)
        out.loss[card, goal] += row.points * (probability - left) * has(needed, card)
        out.chance[card, goal] = larger(probability, out.chance[card, goal])


@helper
def _note_ready(out: Record, action: int, points: int) -> None:
    out.ready |= 1 << action
    out.ready_best = larger(out.ready_best, float32(points))
    out.ready_total += float32(points)


@helper
def _note_declarable(out: Record, cards: int, points: int) -> None:
    out.any_declarable = True
    while cards:
        card = lowest_bit(cards)
        cards &= cards - 1
        out.declarable[card] = larger(out.declarable[card], float32(points))
