"""Exact exploitability, best responses and equilibria in small games, from their whole trees."""

from agents.exact.measuring import exact_exploitability, strategy_of
from agents.exact.solving import Solution, solve
from agents.exact.tabular import TabularPolicy
from agents.exact.tree import Tree, tree_of

__all__ = [
    "Solution",
    "TabularPolicy",
    "Tree",
    "exact_exploitability",
    "solve",
    "strategy_of",
    "tree_of",
]
