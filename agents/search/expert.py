"""`expert`: the heuristic, with rollouts in the last stock tricks and an exact endgame."""

import numpy as np

from agents.bots import heuristic
from agents.search import MOST_WORLDS
from agents.search.fixed_odds import likely_world
from agents.search.solver import best_card, is_solvable, new_memory, solve
from bezique_env import Agent, Views
from bezique_env.compiler.intrinsics import bit_count, copy_into, lowest_bit, scratch
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.card_sets import has
from bezique_env.core.layout import OVER, STATE, Array, Record, Spec, State, ViewRecord, record
from bezique_env.core.rng import branch
from bezique_env.core.scoring import margin
from bezique_env.core.step import apply
from bezique_env.errors import whole_number
from bezique_env.rules.actions import ACTION_COUNT

_ROUNDS_SEARCHED = 12  # of stock left; before that, rollouts are too noisy to pay
_ROUNDS_SOLVED = 1  # with no more stock than this, rollouts end with the solver
_FINALISTS = 3
_TRUST = 2.0  # the heuristic's head start in points, for each card of stock, at one world
_new_state = scratch(STATE)
_new_totals = scratch(record(("margin", "f8", (ACTION_COUNT,))))


class Expert(Agent):
    """Tries every candidate in the same sampled worlds."""

    name, version = "expert", 1

    def __init__(self, seed: int | None = None, worlds: int = 192) -> None:
        super().__init__(seed)
        self.worlds = whole_number("worlds", worlds, 1, MOST_WORLDS)

    def act(self, views: Views) -> Array:
        actions = np.empty(len(views), np.int64)
        keys = self.rng.integers(1 << 64, size=len(views), dtype=np.uint64)
        memory = new_memory(views.rules.hand_size)
        _choose_all(
            views.specs, heuristic.WEIGHTS, views.records, keys, self.worlds, memory, actions
        )
        return actions


@kernel
def _choose_all(
    specs: Array,
    weights: Array,
    views: Array,
    keys: Array,
    worlds: int,
    memory: Array,
    actions: Array,
) -> None:
    spec = specs[0]
    for row in range(len(views)):
        view = views[row]
        if bit_count(view.legal) < 2 or view.table.stock_size > _ROUNDS_SEARCHED * spec.players:
            actions[row] = heuristic.choose(spec, weights[0], view.table, view.hand, view.legal)
        elif is_solvable(spec, view.table):
            world = _new_state()
            likely_world(spec, view, keys[row], world)
            actions[row] = best_card(spec, world, memory)
        else:
            actions[row] = _search(spec, weights[0], view, keys[row], worlds, memory)


@helper
def _search(
    spec: Spec,
    weights: Record,
    view: ViewRecord,
    key: np.uint64,
    worlds: int,
    memory: Array,
) -> int:
    exact = view.table.stock_size <= _ROUNDS_SOLVED * spec.players
    usual = heuristic.choose(spec, weights, view.table, view.hand, view.legal)
    world, trial, totals = _new_state(), _new_state(), _new_totals()
    candidates, between_cuts = view.legal, max(worlds // 16, 8)
    for number in range(worlds):
        likely_world(spec, view, branch(key, number), world)
        for action in range(ACTION_COUNT):
            if has(candidates, action):
                copy_into(trial, world)
                apply(spec, trial, action)
                totals.margin[action] += _play_out(spec, weights, trial, view.seat, exact, memory)
        if (number + 1) % between_cuts == 0 and bit_count(candidates) > _FINALISTS:
            candidates ^= 1 << _extreme(totals, candidates & ~(1 << usual), -1)
    # The heuristic's choice stands unless another is better by more than luck would explain.
    totals.margin[usual] += _TRUST * view.table.stock_size * np.sqrt(worlds)
    return _extreme(totals, candidates, 1)


@helper
def _extreme(totals: Record, actions: int, sign: int) -> int:
    """The action with the highest total; with `sign` -1, the lowest."""
    chosen = lowest_bit(actions)
    for action in range(ACTION_COUNT):
        if has(actions, action) and sign * (totals.margin[action] - totals.margin[chosen]) > 0:
            chosen = action
    return chosen


@helper
def _play_out(
    spec: Spec, weights: Record, state: State, seat: int, exact: bool, memory: Array
) -> float:
    """The seat's final margin when everybody plays on, each from their own view."""
    table = state.table
    while table.phase != OVER:
        if exact and is_solvable(spec, table):
            return solve(spec, state, memory) * (1 - 2 * seat)
        hand = state.hands[table.to_move]
        apply(spec, state, heuristic.choose(spec, weights, table, hand, state.legal))
    return margin(spec, table, spec.side[seat])
