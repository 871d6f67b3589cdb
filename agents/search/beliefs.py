"""Worlds that are likely, not just possible.

Players keep trumps and the makings of combinations, and throw the rest, so a hidden hand is far
from a random one. Of several uniform samples, one is picked in proportion to how well its hands
fit that. The log-odds were fitted to tell true hands from sampled ones in two-player games.
"""

import math

import numpy as np

from bezique_env.core.card_sets import rank_of, suit_of
from bezique_env.core.intrinsics import lowest_bit, overlay, scratch
from bezique_env.core.jit import helper
from bezique_env.core.layout import DECLARING, EVENT_SEAT_SHIFT, Record, record
from bezique_env.core.rng import below, branch
from bezique_env.core.sampling import sample_world
from bezique_env.observations.features.prospects import (
    GOALS,
    assess,
    new_prospects,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import new_reading, read_table
from bezique_env.rules.actions import FIRST_COMBINATION
from bezique_env.rules.cards import NINE, SEVEN

MOST_WORLDS = 100_000
SAMPLES_A_WORLD = 16
_TRICKS_TO_SORT_A_HAND = 8

TRAITS = record(
    ("plain", "f4", (NINE + 1,)),  # cards of each rank, with 9 to 7 as one
    ("trumps", "f4", (NINE + 2,)),  # the same, but the seven apart
    ("worth", "f4", (GOALS,)),
    ("ready", "f4"),  # it could declare
    ("declined", "f4"),  # it could declare, yet has just won a trick and did not
)
_PLAIN = (0.4, -0.25, 0.15, 0.0, -0.75, -1.5)
_TRUMPS = (0.6, 0.8, 0.35, 0.4, 0.5, -0.2, -0.4)
_WORTH = (-1.0, 1.45, 0.7, 0.3, 2.2)
LOG_ODDS = np.array((*_PLAIN, *_TRUMPS, *_WORTH, -0.7, -0.5), np.float32)
_new_traits = scratch(record(("numbers", "f4", (len(LOG_ODDS),))))
_traits_at = overlay(TRAITS)


@helper
def likely_world(spec: Record, view: Record, key: np.uint64, state: Record) -> None:
    """Fill `state` with one deal's world, its stock tied to seats so that rollouts share luck."""
    best, most = 0, -np.inf
    reading = new_reading()
    read_table(spec, view.table, view.seat, view.hand, reading)
    for sample in range(SAMPLES_A_WORLD if view.table.stock_size else 0):
        sample_world(spec, view, branch(key, sample), state)
        traits = _new_traits()
        describe_hands(spec, state, view.seat, reading, _traits_at(traits.numbers, 0))
        uniform = (below(branch(key, ~sample), 1 << 15) + 0.5) / (1 << 15)
        score = -math.log(-math.log(uniform))  # Gumbel noise turns the maximum into a draw
        for index in range(len(LOG_ODDS)):
            score += LOG_ODDS[index] * traits.numbers[index]
        if score > most:
            best, most = sample, score
    sample_world(spec, view, branch(key, best), state)
    state.draw_by_seat = state.table.single_deal = True


@helper
def describe_hands(spec: Record, state: Record, seat: int, reading: Record, out: Record) -> None:
    table = state.table
    sorted_share = min(table.event_count / (spec.players * _TRICKS_TO_SORT_A_HAND), 1.0)
    share = share_step(useful_draws(spec, table), reading.unseen_total)
    for other in range(spec.players):
        if other == seat:
            continue
        hand, prospects = state.hands[other], new_prospects()
        held = hand.held
        while held:
            card = lowest_bit(held)
            held &= held - 1
            rank, weight = rank_of(card), hand.count[card] * sorted_share
            if suit_of(card) == table.trump:
                out.trumps[min(rank, NINE) + (rank == SEVEN)] += weight
            else:
                out.plain[min(rank, NINE)] += weight
        assess(spec, table, other, hand, reading.unseen, share, prospects)
        for goal in range(GOALS):
            out.worth[goal] += math.sqrt(prospects.worth[goal] / 100) * sorted_share
        if prospects.ready:
            out.ready += sorted_share
            out.declined += other == table.leader and _leader_declared_nothing(table)


@helper
def _leader_declared_nothing(table: Record) -> bool:
    last = table.event_count - table.trick_size - 1
    if last < 0 or table.phase == DECLARING:
        return False
    return table.events[last] & ((1 << EVENT_SEAT_SHIFT) - 1) < FIRST_COMBINATION
