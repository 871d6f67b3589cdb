"""`heuristic`: weighs each card's chance of taking the trick against what keeping it is worth."""

from typing import NamedTuple

import numpy as np

from bezique_env import Agent, Views
from bezique_env.compiler.intrinsics import bit_count, lowest_bit
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.card_sets import has, rank_of, suit_of
from bezique_env.core.layout import DECLARING, NONE, Array, Record
from bezique_env.core.melds import menu_of
from bezique_env.core.tricks import beating
from bezique_env.observations.features.prospects import (
    FOUR_GOAL,
    GOALS,
    assess,
    new_prospects,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import (
    new_reading,
    overtake_probability,
    read_table,
    suit_probability,
    void_probability,
)
from bezique_env.rules.actions import EXCHANGE_SEVEN, PASS
from bezique_env.rules.cards import ACE, SEVEN


class Weights(NamedTuple):
    """In points, or as shares of points. They were tuned by play against `greedy` and itself."""

    keep_combination: float = 0.48
    keep_four: float = 0.55
    keep_points: float = 0.5
    keep_trump_points: float = 1.3
    keep_trump: float = 5.7
    keep_trump_late: float = 16.0
    keep_rank: float = 0.23
    keep_trump_rank: float = 0.7
    keep_seven: float = 10.0
    declare: float = 0.28
    declare_late: float = 1.0
    lead: float = 0.7
    lead_late: float = 19.0
    turn_up: float = 8.4
    overtaken: float = 0.6
    trumped: float = 0.13
    trumped_for_points: float = 0.06
    endgame_keep_points: float = 0.2
    endgame_keep_trump_points: float = 1.6
    endgame_keep_trump: float = 7.0
    endgame_keep_rank: float = 0.34
    endgame_lead: float = 1.6
    endgame_force_trump: float = 3.6


WEIGHTS = np.array([Weights()], [(name, "f4") for name in Weights._fields])
_ROUNDS_TO_CLIMB = 5  # enough tricks to declare a combination and then its upgrade


class Heuristic(Agent):
    """Keeps cards for combinations, fights for the lead when it has one, and counts cards."""

    name, version = "heuristic", 1

    def act(self, views: Views) -> Array:
        actions = np.empty(len(views), np.int64)
        _choose_all(views.specs, WEIGHTS, views.records, actions)
        return actions


@kernel
def _choose_all(specs: Array, weights: Array, views: Array, actions: Array) -> None:
    for row in range(len(views)):
        view = views[row]
        actions[row] = choose(specs[0], weights[0], view.table, view.hand, view.legal)


@helper
def choose(spec: Record, weights: Record, table: Record, hand: Record, legal: int) -> int:
    """The mover's action, from the public table and its own hand."""
    if bit_count(legal) <= 1:
        return lowest_bit(legal) if legal else PASS
    if table.phase == DECLARING:
        return _choose_declaration(spec, table, hand, legal)
    reading, prospects = new_reading(), new_prospects()
    read_table(spec, table, table.to_move, hand, reading)
    share = share_step(useful_draws(spec, table), reading.unseen_total)
    assess(spec, table, table.to_move, hand, reading.unseen, share, prospects)
    best, most = PASS, -np.inf
    while legal:
        card = lowest_bit(legal)
        legal &= legal - 1
        if table.stock_size:
            merit = _stock_merit(spec, weights, table, reading, prospects, card)
        else:
            merit = _endgame_merit(spec, weights, table, reading, card)
        if merit >= most:
            best, most = card, merit
    return best


@inlined
def _card_ahead(spec: Record, table: Record, card: int) -> int:
    """The side's best card once `card` is played, or NONE if an opponent's is better."""
    if table.trick_size == 0 or has(beating(spec, table.trump, table.best_card), card):
        return card
    return table.best_card if spec.side[table.best_seat] == spec.side[table.to_move] else NONE


@inlined
def _stock_merit(
    spec: Record, weights: Record, table: Record, reading: Record, prospects: Record, card: int
) -> float:
    lateness = spec.players / table.stock_size
    points, strength = spec.card_points[card], SEVEN - rank_of(card)
    stake = table.trick_points + points
    ahead, win_probability = _card_ahead(spec, table, card), 0.0
    if ahead != NONE:
        win_probability = 1 - weights.overtaken * overtake_probability(reading, ahead)
        if suit_of(ahead) != table.trump:
            temptation = min(weights.trumped + weights.trumped_for_points * stake, 1)
            win_probability *= 1 - temptation * suit_probability(reading, table.trump)

    # The lead lets this seat declare, and stops the others.
    lead = weights.lead + weights.lead_late * lateness
    if ahead == card:
        urgency = weights.declare + weights.declare_late * lateness * bit_count(prospects.ready)
        lead += prospects.declarable[card] * min(urgency, 1)
    if table.stock_size == spec.players and table.turn_up != NONE:
        lead -= weights.turn_up

    if suit_of(card) == table.trump:
        keep = weights.keep_trump_points * points + weights.keep_trump_rank * strength
        keep += weights.keep_trump + weights.keep_trump_late * lateness
        if rank_of(card) == SEVEN and has(prospects.ready, EXCHANGE_SEVEN):
            keep += weights.keep_seven + weights.keep_combination * prospects.turn_up_gain
    else:
        keep = weights.keep_points * points + weights.keep_rank * strength
    for goal in range(GOALS):
        weight = weights.keep_four if goal == FOUR_GOAL else weights.keep_combination
        keep += weight * prospects.loss[card, goal]
    return win_probability * (2 * stake + lead) - stake - keep


@inlined
def _endgame_merit(
    spec: Record, weights: Record, table: Record, reading: Record, card: int
) -> float:
    points = spec.card_points[card]
    stake = table.trick_points + points
    ahead, win_probability, trumped = _card_ahead(spec, table, card), 0.0, 0.0
    if ahead != NONE:
        led = suit_of(table.trick[0] if table.trick_size else card)
        if suit_of(ahead) != table.trump:
            trumped = void_probability(reading, led) * suit_probability(reading, table.trump)
        win_probability = (1 - overtake_probability(reading, ahead)) * (1 - trumped)
    keep = weights.endgame_keep_rank * (SEVEN - rank_of(card))
    if suit_of(card) == table.trump:
        last_trick = spec.last_trick_points / (10 + spec.card_points[ACE])
        keep += weights.endgame_keep_trump_points * points
        keep += weights.endgame_keep_trump * (0.5 + last_trick)
    else:
        keep += weights.endgame_keep_points * points
    merit = win_probability * (2 * stake + weights.endgame_lead) - stake - keep
    return merit + trumped * weights.endgame_force_trump


@helper
def _choose_declaration(spec: Record, table: Record, hand: Record, legal: int) -> int:
    """The highest; but with time in hand, first any that the highest would rule out."""
    menu = menu_of(spec, table)
    best, most = NONE, 0.0
    for index in range(menu.size):
        row = menu.rows[index]
        merit = float(row.points)
        if table.trump == NONE and row.suit != NONE:
            for rank in range(8):  # the longest, highest suit makes the best trumps
                merit += hand.count[8 * row.suit + rank] * (8 - rank)
        if has(legal, row.action) and merit > most:
            best, most = index, merit
    if best == NONE:
        return EXCHANGE_SEVEN
    top = chosen = menu.rows[best]
    if table.stock_size >= _ROUNDS_TO_CLIMB * spec.players:
        for index in range(menu.size):
            row = menu.rows[index]
            is_below = row.family == top.family and row.suit == top.suit and row.required != 0
            if has(legal, row.action) and is_below and row.level < chosen.level:
                chosen = row
    return chosen.action
