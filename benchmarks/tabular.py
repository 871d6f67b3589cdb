"""A strategy of a tree, as an agent that can sit at any table."""

import numpy as np

from agents.exact.tree import Tree
from agents.policy import Policy
from bezique_env import BeziqueError, Rules, Views
from bezique_env.core.layout import Array


class TabularPolicy(Policy):
    """Plays a strategy by looking each view's `history` up.

    Args:
        tree: The game. No other rules can be played.
        strategy: A probability for each of its sequences: an equilibrium or a best response.
        seed: Fixes the moves that are drawn.
    """

    name, temperature, encoding = "tabular", 1.0, "history"

    def __init__(self, tree: Tree, strategy: Array, seed: int | None = None) -> None:
        super().__init__(seed)
        self.trained_on = tree.rules
        with np.errstate(divide="ignore"):
            self._logits = np.log(tree.checked(strategy))
        keys = np.concatenate([_keys(views) for views in tree.views()])
        order = keys.argsort()
        self._keys, self._firsts = keys[order], tree.states["first"][order]

    def check_rules(self, rules: Rules) -> None:
        if self.trained_on is not None and rules != self.trained_on:
            raise BeziqueError(f"{self.name} plays only {self.trained_on.name}, not {rules.name}")

    def predict(self, views: Views) -> Array:
        mask, keys = views.mask, _keys(views)
        found = np.searchsorted(self._keys, keys) % len(self._keys)
        has_choice = mask.sum(axis=1) > 1
        if (self._keys[found] != keys)[has_choice].any():
            raise BeziqueError(f"{self.name} plays only deals that were played from their start")
        sequences = self._firsts[found, None] + mask.cumsum(axis=1) - 1
        return self._logits[np.where(mask & has_choice[:, None], sequences, 0)]


def _keys(views: Views) -> Array:
    """A 64-bit hash of each history."""
    history = views.encode("history")
    weights = np.random.default_rng(0).integers(1 << 63, size=history.shape[1]) * 2 + 1
    return history.astype(np.int64) @ weights
