"""An equilibrium, by discounted counterfactual regret minimisation (Brown and Sandholm 2019)."""

from dataclasses import dataclass, field

import numpy as np

from agents.exact import kernels
from agents.exact.tree import Tree, tree_of
from bezique_env.compiler.intrinsics import bit_count
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number
from bezique_env.rules import RulesLike


@dataclass(frozen=True)
class Solution:
    """A strategy near equilibrium. `TabularPolicy(solution.tree, solution.strategy)` plays it.

    The game's value, the points per deal by which the first leader wins under perfect play, is
    proved to lie from `low` to `high`: they are what best responses to each seat's strategy leave.
    """

    tree: Tree
    strategy: Array = field(repr=False)
    low: float
    high: float

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2

    @property
    def exploitability(self) -> float:
        return (self.high - self.low) / 2


def solve(rules: RulesLike = "mini", iterations: int = 1000) -> Solution:
    """Find an equilibrium of a small two-player game. Nothing in it is random.

    Args:
        rules: A game as small as `midi`.
        iterations: Updates of both seats. Ten times as many leave under a tenth of the error.
    """
    iterations = whole_number("iterations", iterations, 1, None)
    tree = tree_of(rules)
    strategy = tree.normalised(np.ones(tree.sequences))
    regrets, played = np.zeros((2, tree.sequences))
    values = np.empty(tree.sequences)
    for iteration in range(1, iterations + 1):
        kept = iteration**1.5 / (iteration**1.5 + 1)
        for seat in range(2):
            reach = tree.reach(strategy, 1 - seat)
            played += iteration**2 * reach
            kernels.gather(tree.leaves, seat, reach, values)
            _match_regrets(tree.states, seat, values, regrets, strategy, kept)
    average = tree.normalised(played)
    as_leader, as_dealer = tree.best_response(average)[1]
    return Solution(tree, average, -as_dealer, as_leader)


@kernel
def _match_regrets(
    states: Array, seat: int, values: Array, regrets: Array, strategy: Array, kept: float
) -> None:
    """Back gathered values up under a seat's strategy, and move that by its discounted regrets.

    `kept` is the share of a positive regret that stays; half of a negative one does.
    """
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        if state.seat != seat:
            continue
        first, stop = state.first, state.first + bit_count(state.legal)
        expected = total = 0.0
        for sequence in range(first, stop):
            expected += strategy[sequence] * values[sequence]
        values[state.parent] += expected
        for sequence in range(first, stop):
            regret = regrets[sequence] + values[sequence] - expected
            regrets[sequence] = regret * (kept if regret > 0 else 0.5)
            total += max(regrets[sequence], 0.0)
        for sequence in range(first, stop):
            share = max(regrets[sequence], 0.0) / total if total > 0 else 1 / (stop - first)
            strategy[sequence] = share
