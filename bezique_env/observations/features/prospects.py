"""How near a hand is to each combination, and what playing each card would cost it.

Chances treat every unseen copy as reaching the hand independently, and ignore the need to win a
trick. They are estimates for features and bots: the rules themselves are in `core.melds`.

`_count_part` keeps its own test of whether a copy may serve again. Under re-scoring it counts a
copy whose combination is still whole, which `melds.may_serve` refuses: playing another of the
cards would free it, so it is still a prospect. `features` version 1 is frozen with those numbers.
What may be declared now is always asked of `core.melds`.
"""

import math

import numpy as np

from bezique_env.core.card_sets import has, rank_total
from bezique_env.core.intrinsics import lowest_bit, scratch
from bezique_env.core.jit import helper, inlined
from bezique_env.core.layout import FAMILIES, MAX_PARTS, NONE, Array, Record, record
from bezique_env.core.melds import can_declare, can_exchange, menu_of
from bezique_env.rules import MAX_PACKS
from bezique_env.rules.actions import EXCHANGE_SEVEN
from bezique_env.rules.cards import KINDS, SEVEN
from bezique_env.rules.combinations import BEZIQUES, MARRIAGES

GOALS = 5
MARRIAGE_GOAL, SEQUENCE_GOAL, BEZIQUE_GOAL, MULTIPLE_BEZIQUE_GOAL, FOUR_GOAL = range(GOALS)

new_prospects = scratch(
    record(
        ("ready", "i8"),  # the declarations open to the hand now
        ("used", "i8", (FAMILIES,)),  # the cards of which a copy has served in each class
        ("ready_best", "f4"),
        ("ready_total", "f4"),
        ("turn_up_gain", "f4"),  # expected points from getting the turn-up
        ("worth", "f4", (GOALS,)),  # expected points
        ("loss", "f4", (KINDS, GOALS)),  # expected points given up by playing a card
        ("chance", "f4", (KINDS, GOALS)),  # of the likeliest combination that a card is part of
        ("declarable", "f4", (KINDS,)),  # the best declaration left after playing a card
    )
)
_new_tally = scratch(
    record(
        ("usable", "i8", (MAX_PARTS,)),
        ("unseen", "i8", (MAX_PARTS,)),
        ("spent", "i8"),  # cards with a copy that has served too high
        ("served", "i8"),  # cards with a copy that has served at this very level
        ("with_new", "i8"),  # the cards of the parts that have a new copy
        ("chance", "f4", (MAX_PARTS,)),
    )
)

SHARE_STEPS = 64


def _binomial_tails() -> Array:
    """[share, copies, wanted]: the chance of getting at least `wanted` of so many copies."""
    share = np.linspace(0, 1, SHARE_STEPS + 1)
    tails = np.zeros((SHARE_STEPS + 1, 5 * MAX_PACKS + 1, 6))
    for copies in range(tails.shape[1]):
        remaining = np.ones_like(share)
        for got in range(min(copies + 1, 6)):
            tails[:, copies, got] = remaining
            remaining = remaining - (
                math.comb(copies, got) * share**got * (1 - share) ** (copies - got)
            )
    return np.where(tails < 1e-9, 0, tails).astype(np.float32)


AT_LEAST = _binomial_tails()


@inlined
def share_step(cards: int, unseen_total: int) -> int:
    """The index into `AT_LEAST` for getting so many of the unseen cards."""
    return min(int(SHARE_STEPS * cards / max(unseen_total, 1) + 0.5), SHARE_STEPS)


@inlined
def useful_draws(spec: Record, table: Record) -> int:
    """Cards that a seat will draw in time to declare them: all but its last."""
    return max(int(table.stock_size / spec.players) - 1, 0)


@inlined
def goal_of(row: Record) -> int:
    if row.family == MARRIAGES:
        return SEQUENCE_GOAL if row.part_count > 2 else MARRIAGE_GOAL
    if row.family == BEZIQUES:
        return BEZIQUE_GOAL if row.level == 1 else MULTIPLE_BEZIQUE_GOAL
    return FOUR_GOAL


@helper
def assess(
    spec: Record, table: Record, seat: int, hand: Record, unseen: Array, share: int, out: Record
) -> None:
    """Fill fresh prospects for a hand that will get `share` of the unseen cards."""
    if table.stock_size == 0:
        return
    place, menu = table.seats[seat], menu_of(spec, table)
    for index in range(place.shown_count):
        for family in range(FAMILIES):
            out.used[family] |= (place.shown[index].level[family] > 0) << place.shown[index].card
    for index in range(menu.size):
        _assess_row(spec, table, place, hand, unseen, share, menu.rows[index], out)
    if can_exchange(spec, table, place, hand):
        seven = 8 * table.trump + SEVEN
        _note_ready(out, EXCHANGE_SEVEN, spec.seven_points)
        _note_declarable(out, hand.held & ~((hand.count[seven] == 1) << seven), spec.seven_points)


@inlined
def _assess_row(
    spec: Record,
    table: Record,
    place: Record,
    hand: Record,
    unseen: Array,
    share: int,
    row: Record,
    out: Record,
) -> None:
    tally = _new_tally()
    chance, all_unseen, row_cards, complete = np.float32(1), 0, 0, True
    for number in range(row.part_count):
        part = row.parts[number]
        _count_part(spec, place, hand, out.used[row.family], row, number, tally)
        tally.unseen[number] = _copies(unseen, part)
        missing = max(part.copies - tally.usable[number], 0)
        tally.chance[number] = AT_LEAST[share, tally.unseen[number], missing]
        chance *= tally.chance[number]
        all_unseen += tally.unseen[number]
        row_cards |= part.cards
        complete &= missing == 0
    if table.turn_up != NONE and not complete and has(row_cards, table.turn_up):
        out.turn_up_gain += _turn_up_gain(table, row, share, tally)
    if chance == 0:
        return
    ready = complete and can_declare(spec, place, hand, row)
    needs_new = complete and not ready and tally.with_new == 0
    if needs_new:
        chance = AT_LEAST[share, all_unseen, 1]
    goal, needed = goal_of(row), 0
    out.worth[goal] += row.points * chance
    for number in range(row.part_count):
        part = row.parts[number]
        cards = part.cards & hand.held & ~tally.spent
        loss = np.float32(0)
        if cards and tally.usable[number] <= part.copies:
            needed |= cards
            left = AT_LEAST[share, tally.unseen[number], part.copies - tally.usable[number] + 1]
            loss = chance - (left if needs_new else chance * left / tally.chance[number])
        while cards:
            card = lowest_bit(cards)
            cards &= cards - 1
            out.loss[card, goal] += row.points * loss
            out.chance[card, goal] = max(out.chance[card, goal], chance)
    if ready:
        _note_ready(out, row.action, row.points)
        _note_declarable(out, hand.held & ~needed, row.points)
    elif complete and spec.rescoring:
        # Playing a card of a whole combination lets a new copy take its place.
        _note_declarable(out, tally.served & tally.with_new & ~needed, row.points)


@inlined
def _copies(counts: Array, part: Record) -> int:
    if part.cards & (part.cards - 1):
        return rank_total(counts, part.rank, part.cards)
    return counts[lowest_bit(part.cards)]


@inlined
def _count_part(
    spec: Record, place: Record, hand: Record, used: int, row: Record, number: int, tally: Record
) -> None:
    part = row.parts[number]
    usable = new = _copies(hand.count, part)
    if used & part.cards:
        for index in range(place.shown_count):
            shown = place.shown[index]
            level = shown.level[row.family] * has(part.cards, shown.card)
            is_spent = level >= row.level + spec.rescoring
            usable -= is_spent
            new -= level > 0
            tally.spent |= is_spent << shown.card
            tally.served |= (level == row.level) << shown.card
    tally.usable[number] = usable
    tally.with_new |= part.cards * (new > 0)


@inlined
def _turn_up_gain(table: Record, row: Record, share: int, tally: Record) -> float:
    before, after = 1.0, 1.0
    for number in range(row.part_count):
        part = row.parts[number]
        missing = part.copies - tally.usable[number] - has(part.cards, table.turn_up)
        before *= tally.chance[number]
        after *= AT_LEAST[share, tally.unseen[number], max(missing, 0)]
    return row.points * (after - before)


@helper
def _note_ready(out: Record, action: int, points: int) -> None:
    out.ready |= 1 << action
    out.ready_best = max(out.ready_best, points)
    out.ready_total += points


@helper
def _note_declarable(out: Record, cards: int, points: int) -> None:
    while cards:
        card = lowest_bit(cards)
        cards &= cards - 1
        out.declarable[card] = max(out.declarable[card], points)
