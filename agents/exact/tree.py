"""A small game's whole tree, in sequence form.

A sequence is one of a seat's choices at one of its information states, and a leaf is a payoff with
the last sequence of each seat. A `pass` is private, so an information state's nodes lie at
different depths; in this form that does not matter.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache

import numpy as np

from agents.exact import kernels
from bezique_env import BeziqueError, Rules, Views
from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import STATE, VIEW, Array
from bezique_env.core.spec import spec_of
from bezique_env.rules import RulesLike, as_rules
from bezique_env.rules.cards import card_id

MOST_CARDS = 20
MOST_DEALS = 2_000_000
MOST_LEAVES = 100_000_000  # which take about 4 GB
_SAMPLED_DEALS = 256
_VIEWS_AT_ONCE = 4096


class Tree:
    """Every way that one deal of a two-player game can go. Seat 0 leads.

    A *strategy* is an array with a probability for each sequence, of both seats: the legal actions
    of each information state in turn, after a 1 for the empty sequence. Forced moves have none.
    """

    def __init__(self, rules: RulesLike) -> None:
        self.rules = as_rules(rules)
        self._decks, probabilities = _deals(self.rules)
        room = int(1.2 * _estimated_leaves(self.rules, self._decks))
        while (walked := _walk(self.rules, self._decks, probabilities, room)) is None:
            room *= 2
        self.states, self.leaves, sizes = walked
        self.deals, self.nodes = len(probabilities), int(sizes["nodes"])
        self.sequences = int(sizes["sequences"])

    def __repr__(self) -> str:
        return f"<Tree of {self.rules.name}: {len(self.states):,} information states>"

    def views(self, on_the_way: Callable[[Views], object] | None = None) -> Iterator[Views]:
        """A view for each information state, in order, some thousands at a time.

        `on_the_way` is first shown the seat's earlier turns in those games, for a player that
        remembers them.
        """
        for start in range(0, len(self.states), _VIEWS_AT_ONCE):
            states = self.states[start : start + _VIEWS_AT_ONCE]
            # New games each time, so that no bot takes these views for the sequels of the last.
            games = GameArray(self.rules, len(states), 0)
            for moves in range(states["moves"].max()) if on_the_way else ():
                earlier = states.copy()
                earlier["moves"] = np.minimum(states["moves"], moves)
                kernels.replay(games.specs, self._decks, earlier, games.states)
                turns = (moves < states["moves"]) & (games.to_move == states["seat"])
                if on_the_way and turns.any():
                    on_the_way(games.views(turns))
            kernels.replay(games.specs, self._decks, states, games.states)
            yield games.views()

    def normalised(self, weights: Array) -> Array:
        """The strategy in proportion to a weight for each sequence; uniform where all are 0."""
        firsts = np.append(0, self.states["first"])
        choices = np.diff(firsts, append=self.sequences)
        totals = np.repeat(np.add.reduceat(weights, firsts), choices)
        return np.divide(weights, totals, out=np.repeat(1 / choices, choices), where=totals > 0)

    def reach(self, strategy: Array, seat: int) -> Array:
        """The chance that a seat's own choices follow each of its sequences."""
        reach = np.zeros(self.sequences)
        kernels.realise(self.states, seat, self.checked(strategy), reach)
        return reach

    def payoffs(self, strategy: Array, seat: int) -> Array:
        """What each of a seat's sequences earns where it is the last, against a strategy."""
        values = np.empty(self.sequences)
        kernels.gather(self.leaves, seat, self.reach(strategy, 1 - seat), values)
        return values

    def value(self, leader: Array, dealer: Array) -> float:
        """The margin that seat 0 expects, when the seats follow these two strategies."""
        return float(self.reach(leader, 0) @ self.payoffs(dealer, 0))

    def best_response(self, strategy: Array) -> tuple[Array, tuple[float, float]]:
        """The strategy that wins most against this one, and its margin in each seat."""
        response, margins = np.ones(self.sequences), []
        for seat in range(2):
            values = self.payoffs(strategy, seat)
            kernels.maximise(self.states, seat, values, response)
            margins.append(float(values[0]))
        return response, (margins[0], margins[1])

    def exploitability(self, strategy: Array) -> float:
        """The points per deal that a best response wins, averaged over both seats."""
        return sum(self.best_response(strategy)[1]) / 2

    def checked(self, strategy: Array) -> Array:
        """A strategy fit for a kernel."""
        if np.shape(strategy) != (self.sequences,):
            raise BeziqueError(
                f"a strategy of {self.rules.name} has {self.sequences:,} probabilities, "
                f"not the shape {np.shape(strategy)}"
            )
        return np.require(strategy, np.float64, ("C", "A", "W"))


def tree_of(rules: RulesLike) -> Tree:
    """The tree of a game, built once. The last two are kept."""
    return _kept_tree(as_rules(rules))


_kept_tree = lru_cache(maxsize=2)(Tree)


def check_size(rules: Rules) -> None:
    """Refuse rules whose tree cannot be built, without building it."""
    _estimated_leaves(rules, _deals(rules)[0])


def _too_large(rules: Rules) -> BeziqueError:
    return BeziqueError(
        f"{rules.name} is too large to solve exactly: use mini, midi, or rules as small (up to "
        f"{MOST_CARDS} cards, {MOST_DEALS:,} different deals and {MOST_LEAVES:,} endings)"
    )


def _deals(rules: Rules) -> tuple[Array, Array]:
    """Every different deck with both hands sorted, and its chance."""
    if rules.players != 2:
        raise BeziqueError(f"exploitability is for two players, not {rules.players}")
    if len(rules.deck) > MOST_CARDS:
        raise _too_large(rules)
    copies = Counter(map(card_id, rules.deck))
    kinds, left = np.array(list(copies), np.uint8), np.array([list(copies.values())], np.int8)
    decks, probabilities = np.empty((1, 0), np.uint8), np.ones(1)
    for place in range(len(rules.deck)):
        held = place % rules.hand_size if place < 2 * rules.hand_size else 0
        possible = (left > 0) & (kinds >= decks[:, -1:]) if held else left > 0
        if possible.sum() > MOST_DEALS:
            raise _too_large(rules)
        rows, drawn = np.nonzero(possible)
        decks, left = np.column_stack([decks[rows], kinds[drawn]]), left[rows]
        # A sorted hand stands for all its orders, and twins make some of those alike.
        orders = (held + 1) / (decks[:, place - held :] == decks[:, -1:]).sum(axis=1)
        taken = np.arange(len(rows)), drawn
        probabilities = probabilities[rows] * orders * left[taken] / (len(rules.deck) - place)
        left[taken] -= 1
    return decks, probabilities


def _estimated_leaves(rules: Rules, decks: Array) -> float:
    sample = np.random.default_rng(0).permutation(decks)[:_SAMPLED_DEALS]
    share = len(sample) / len(decks)
    # Pages that are never written take no memory, so generous room is free.
    walked = _walk(rules, sample, np.ones(len(sample)), int(MOST_LEAVES * share))
    if walked is None:
        raise _too_large(rules)
    return len(walked[1]) / share


def _walk(
    rules: Rules, decks: Array, probabilities: Array, room: int
) -> tuple[Array, Array, Array] | None:
    """The information states, the leaves and the sizes; None for more than `room` leaves."""
    depth = 2 * len(rules.deck)
    games, nodes = np.zeros(depth, STATE), np.zeros(depth, kernels.NODE)
    view, sizes = np.zeros(1, VIEW), np.zeros(1, kernels.SIZES)
    nodes["digit"], sizes["sequences"] = 1, 1
    # Every information state branches, so there are fewer of them than leaves.
    states, leaves = np.empty(room, kernels.INFORMATION_STATE), np.empty(room, kernels.LEAF)
    slots = np.zeros(1 << room.bit_length(), np.int32)
    words = view.view(np.uint64)
    arrays = decks, probabilities, games, nodes, view, words, slots, states, leaves, sizes
    if not kernels.walk(spec_of(rules), *arrays):
        return None
    return states[: sizes["states"][0]], leaves[: sizes["leaves"][0]], sizes[0]
