"""A policy's rollouts in sampled worlds, many at once so that the network sees large batches."""

import numpy as np

from agents.search import search_kernel
from agents.search.beliefs import likely_world
from agents.search.solver import LARGEST_HAND, best_card, solve_rows
from bezique_env import Agent, Rules, Views
from bezique_env.batch.game_array import GameArray
from bezique_env.core.intrinsics import copy_into, scratch
from bezique_env.core.layout import STATE, Array
from bezique_env.core.rng import branch

_new_state = scratch(STATE)


def margins_after(
    policy: Agent,
    views: Views,
    rows: Array,
    actions: Array,
    keys: Array,
    worlds: range,
    memory: Array,
) -> Array:
    """The mover's final margin after `actions[i]` in `views[rows[i]]`, as [actions, worlds].

    All the actions of one view meet the same worlds.
    """
    rules = views.rules
    games = GameArray(rules, len(rows) * len(worlds), 0)
    _fill_worlds(views.specs, views.records, rows, keys, worlds.start, games.states)
    tables, seats = games.states["table"], games.to_move
    solved = np.full(len(games), np.nan)
    live, moves = games.all_rows, np.repeat(actions, len(worlds))
    while len(live):
        live = live[~games.advance(live, moves).done]
        exact = solvable(rules, tables)[live]
        found = np.empty(exact.sum())
        solve_rows(games.specs, games.states, live[exact], memory, found)
        solved[live[exact]] = found * (1 - 2 * seats[live[exact]])
        live = live[~exact]
        if len(live):
            moves = policy.act(games.views(live))
    reached = games.results().margins[games.all_rows, seats % rules.sides]
    return np.where(np.isnan(solved), reached, solved).reshape(len(rows), len(worlds))


def solvable(rules: Rules, tables: Array) -> Array:
    sizes = tables["seats"]["hand_size"]
    in_reach = np.maximum(sizes[:, 0], sizes[:, 1]) <= LARGEST_HAND
    return (tables["stock_size"] == 0) & in_reach & (rules.players == 2)


@search_kernel
def solve_views(specs: Array, views: Array, rows: Array, memory: Array, actions: Array) -> None:
    world = _new_state()
    for row in rows:
        likely_world(specs[0], views[row], np.uint64(0), world)
        actions[row] = best_card(specs[0], world, memory)


@search_kernel
def _fill_worlds(
    specs: Array, views: Array, rows: Array, keys: Array, first_world: int, states: Array
) -> None:
    worlds = len(states) // len(rows)
    for index in range(len(rows)):
        row = rows[index]
        for number in range(worlds):
            state = states[index * worlds + number]
            if index > 0 and rows[index - 1] == row:
                copy_into(state, states[(index - 1) * worlds + number])
            else:
                likely_world(specs[0], views[row], branch(keys[row], first_world + number), state)
