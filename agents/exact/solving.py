"""An equilibrium, by discounted counterfactual regret minimisation (Brown and Sandholm 2019)."""

from dataclasses import dataclass, field

import numpy as np

from agents.exact import kernels
from agents.exact.tree import Tree, tree_of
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
            kernels.match_regrets(tree.states, seat, values, regrets, strategy, kept)
    average = tree.normalised(played)
    as_leader, as_dealer = tree.best_response(average)[1]
    return Solution(tree, average, -as_dealer, as_leader)
