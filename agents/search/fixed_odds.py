"""The beliefs of `expert` and of version 1 of `champion`: 20 fixed log-odds.

Players keep trumps and the makings of combinations, and throw the rest, so a hidden hand is far
from a random one. Of several uniform samples, one is picked in proportion to how well its hands
fit that. The log-odds were fitted to tell true hands from sampled ones in two-player games.
"""

import math

import numpy as np

from bezique_env import Views
from bezique_env.compiler.intrinsics import lowest_bit, overlay, scratch
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.card_sets import rank_of, suit_of
from bezique_env.core.layout import (
    DECLARING,
    EVENT_SEAT_SHIFT,
    Array,
    Record,
    Spec,
    State,
    TableRecord,
    ViewRecord,
    record,
)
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


class FixedOdds:
    """Where the hidden cards are, in each of `views`, whatever the opponents have played."""

    def __init__(self, views: Views) -> None:
        self.views = views

    def deal(self, rows: Array, keys: Array, worlds: range, states: Array) -> None:
        """Fill `states`, as [rows, worlds], with the numbered worlds of each row's key."""
        _deal(self.views.specs, self.views.records, rows, keys, worlds.start, states)


@kernel
def _deal(specs: Array, views: Array, rows: Array, keys: Array, first: int, states: Array) -> None:
    worlds = len(states) // len(rows)
    for index in range(len(rows)):
        row = rows[index]
        for number in range(worlds):
            key = branch(keys[row], first + number)
            likely_world(specs[0], views[row], key, states[index * worlds + number])


@helper
def likely_world(spec: Spec, view: ViewRecord, key: np.uint64, state: State) -> None:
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
def describe_hands(spec: Spec, state: State, seat: int, reading: Record, out: Record) -> None:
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
def _leader_declared_nothing(table: TableRecord) -> bool:
    last = table.event_count - table.trick_size - 1
    if last < 0 or table.phase == DECLARING:
        return False
    return table.events[last] & ((1 << EVENT_SEAT_SHIFT) - 1) < FIRST_COMBINATION


@kernel
def log_odds_of(specs: Array, views: Array, row: int, states: Array, out: Array) -> None:
    """The log-odds, against a uniform deal, of each of some worlds that give one view."""
    view, reading = views[row], new_reading()
    read_table(specs[0], view.table, view.seat, view.hand, reading)
    for index in range(len(states)):
        traits = _new_traits()
        describe_hands(specs[0], states[index], view.seat, reading, _traits_at(traits.numbers, 0))
        out[index] = 0
        for trait in range(len(LOG_ODDS)):
            out[index] += LOG_ODDS[trait] * traits.numbers[trait]
