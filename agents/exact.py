"""Exact exploitability in a miniature game, from its whole tree.

The tree is kept in sequence form. A sequence is one of a seat's choices at one of its information
states, and a leaf is a payoff with the last sequence of each seat. A `pass` is private, so an
information state's nodes lie at different depths; in this form that does not matter.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, permutations
from math import comb, factorial
from typing import Any, NamedTuple

import numpy as np

from bezique_env import Agent, BeziqueError, Game, Rules, Views
from bezique_env.agent import RandomAgent, as_agent
from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import STATE, VIEW, Array
from bezique_env.game.view import Origin, raw
from bezique_env.rules import RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

__all__ = ["exact_exploitability"]

MOST_LEAVES = 5_000_000
_LEAVES_AT_ONCE = 20_000  # bounds the memory of a level
_VIEWS_AT_ONCE = 4096


class _Tree(NamedTuple):
    """Sequence 0 is the empty one; `1 + state * ACTION_COUNT + action` are the rest."""

    views: Views  # one for each information state
    masks: Array
    parents: Array  # each information state's previous sequence
    layers: list[Array]  # the information states by the number of choices before them
    leaves: Array  # [leaves, seats]
    payoffs: Array  # seat 0's margin, times the chance of the deal


def exact_exploitability(policy: Any, rules: RulesLike = "mini") -> float:
    """The points a deal that a best response wins against a policy, averaged over both seats.

    `policy` is a function from `Views` to probabilities [views, actions], or an agent or its name.
    An agent with no `probabilities(views)` method is taken to be deterministic.
    """
    rules = as_rules(rules)
    tree = _tree_of(rules)
    reach = _reach(tree, _probabilities(policy, tree))
    return (_best_response(tree, reach, 0) + _best_response(tree, reach, 1)) / 2


def _probabilities(policy: Any, tree: _Tree) -> Array:
    if callable(policy) and not isinstance(policy, type):
        ask = policy
    else:
        agent = as_agent(policy, seed=0)
        agent.check_rules(tree.views.rules)
        ask = getattr(agent, "probabilities", None) or (lambda views: _choices(agent, views))
    table = tree.masks.astype(np.float64)
    open_states = np.flatnonzero(table.sum(axis=1) > 1)
    for start in range(0, len(open_states), _VIEWS_AT_ONCE):
        states = open_states[start : start + _VIEWS_AT_ONCE]
        given = np.asarray(ask(tree.views.select(states)), np.float64)
        if given.shape != (len(states), ACTION_COUNT):
            due = (len(states), ACTION_COUNT)
            raise BeziqueError(f"the probabilities must have shape {due}, not {given.shape}")
        legal = given * tree.masks[states]
        totals = legal.sum(axis=1, keepdims=True)
        if not ((given >= 0).all() and np.allclose(totals, 1, atol=1e-3)):
            raise BeziqueError("each view's probabilities must add up to 1 over its legal actions")
        table[states] = legal / totals
    return table


def _choices(agent: Agent, views: Views) -> Array:
    if isinstance(agent, RandomAgent):
        return views.mask / views.mask.sum(axis=1, keepdims=True)
    return np.asarray(agent.act(views))[:, None] == np.arange(ACTION_COUNT)


def _reach(tree: _Tree, probabilities: Array) -> Array:
    """For each sequence, the product of its own seat's probabilities along it."""
    reach = np.ones(1 + probabilities.size)
    by_state = reach[1:].reshape(probabilities.shape)
    for states in tree.layers:
        by_state[states] = reach[tree.parents[states], None] * probabilities[states]
    return reach


def _best_response(tree: _Tree, reach: Array, seat: int) -> float:
    gains = tree.payoffs * reach[tree.leaves[:, 1 - seat]] * (-1 if seat else 1)
    values = np.bincount(tree.leaves[:, seat], gains, len(reach))
    by_state, seats = values[1:].reshape(tree.masks.shape), tree.views.seats
    for layer in reversed(tree.layers):
        states = layer[seats[layer] == seat]
        best = np.where(tree.masks[states], by_state[states], -np.inf).max(axis=1)
        np.add.at(values, tree.parents[states], best)
    return float(values[0])


@lru_cache(maxsize=2)
def _tree_of(rules: Rules) -> _Tree:
    leaves_a_deal = _checked_size(rules)
    decks = Counter(_decks(rules))
    chances = np.array(list(decks.values())) / decks.total()
    games = GameArray(rules, len(decks), 0)
    for row, deck in enumerate(decks):
        games.put(row, Game(rules, 0, episode="deal", deck=deck, dealer=1))
    roots, step = games.states, max(1, _LEAVES_AT_ONCE // leaves_a_deal)
    numbers: dict[tuple[int, bytes], int] = {}
    ends = [
        end
        for first in range(0, len(roots), step)
        for end in _expand(
            rules, roots[first : first + step], chances[first : first + step], numbers
        )
    ]
    records = np.frombuffer(bytearray().join(view for _, view in numbers), VIEW)
    rows = np.arange(len(records))
    views = Views(rules, games.specs, records, Origin(), rows, np.zeros_like(rows))
    parents = np.array([parent for parent, _ in numbers])
    leaves, payoffs = map(np.concatenate, zip(*ends, strict=True))
    return _Tree(views, views.mask, parents, _layers(parents), leaves, payoffs)


def _expand(
    rules: Rules, states: Array, chances: Array, numbers: dict[tuple[int, bytes], int]
) -> Iterator[tuple[Array, Array]]:
    """Yield the leaves under some deals, level by level, numbering new information states.

    An information state is a view together with its seat's previous sequence: perfect recall.
    """
    sequences = np.zeros((len(states), 2), np.int64)
    games = _holding(rules, states, np.arange(len(states)))
    while True:
        views, seats = games.views(), games.to_move
        mask = views.mask
        # With no stock a seat learns nothing in private, so a forced card need not be recalled.
        recalled = (mask.sum(axis=1) > 1) | (views.records["table"]["stock_size"] > 0)
        recalled &= ~games.over
        previous = sequences[recalled, seats[recalled]].tolist()
        keys = zip(previous, raw(views.records)[recalled].tolist(), strict=True)
        infostates = np.zeros(len(games), np.int64)
        infostates[recalled] = [numbers.setdefault(key, len(numbers)) for key in keys]

        nodes, actions = np.nonzero(mask)
        if not len(nodes):
            return
        sequences, chances = sequences[nodes], chances[nodes]
        chosen = np.flatnonzero(recalled[nodes])
        made = 1 + infostates[nodes] * ACTION_COUNT + actions
        sequences[chosen, seats[nodes[chosen]]] = made[chosen]
        games = _holding(rules, games.states, nodes)
        done = games.advance(None, actions).done
        yield sequences[done], chances[done] * games.results().margins[done, 0]


def _holding(rules: Rules, states: Array, rows: Array) -> GameArray:
    games = GameArray(rules, len(rows), 0)
    games.states = raw(states)[rows].view(STATE)
    return games


def _layers(parents: Array) -> list[Array]:
    depths = np.zeros(len(parents), np.int64)
    for state, parent in enumerate(parents.tolist()):  # parents are numbered first
        depths[state] = depths[(parent - 1) // ACTION_COUNT] + 1 if parent else 0
    return [np.flatnonzero(depths == depth) for depth in range(depths.max() + 1)]


def _decks(rules: Rules) -> Iterator[tuple[str, ...]]:
    """Every equally likely deal, with each hand sorted. Twins make some of them alike."""
    places = range(len(rules.deck))
    for first in combinations(places, rules.hand_size):
        others = [place for place in places if place not in first]
        for second in combinations(others, rules.hand_size):
            for stock in permutations(place for place in others if place not in second):
                yield tuple(rules.deck[place] for place in (*first, *second, *stock))


def _checked_size(rules: Rules) -> int:
    """Roughly the leaves under one deal, if the whole tree is small enough to build."""
    if rules.players != 2:
        raise BeziqueError(f"exploitability is for two players, not {rules.players}")
    cards, hand = len(rules.deck), rules.hand_size
    stock = cards - 2 * hand
    deals = comb(cards, hand) * comb(cards - hand, hand) * factorial(stock)
    leaves = hand**stock * factorial(hand) ** 2
    if deals * leaves > MOST_LEAVES:
        raise BeziqueError(
            f"{rules.name} is too large to solve exactly: use mini, or rules as small "
            f"(a tree of up to {MOST_LEAVES:,} endings)"
        )
    return leaves
