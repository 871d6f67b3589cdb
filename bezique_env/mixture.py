"""`Mixture`: an agent that draws one of several for each game."""

import weakref
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.agent import Agent, as_agent
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.layout import Array
from bezique_env.core.rng import branch
from bezique_env.errors import BeziqueError
from bezique_env.game.view import Origin, Views
from bezique_env.rules import Rules


class Mixture(Agent):
    """Draws one member for each game, which plays all of the mixture's moves in that game.

    Args:
        members: Agents, bots, or their names or paths.
        weights: In proportion to each one's chance; by default they are equal.
        seed: Fixes the draws, and the members' own choices.

    Example:
        agents.Mixture(["greedy", "heuristic"], [0.3, 0.7])
    """

    name = "mixture"

    def __init__(
        self, members: Sequence[object], weights: ArrayLike | None = None, seed: int | None = None
    ) -> None:
        if isinstance(members, str) or not isinstance(members, Sequence) or not members:
            raise BeziqueError(f"a mixture takes a list of at least one agent, not {members!r}")
        self.weights = _shares(weights, len(members))
        self.members = [as_agent(member) for member in members]
        self._begin(seed)
        if seed is not None:  # otherwise a member that is in use keeps its chance and its memory
            self.reset(seed)

    @property
    def trained_on(self) -> Rules | None:
        """The rules on which its members were trained, if those that tell agree."""
        known = {getattr(member, "trained_on", None) for member in self.members} - {None}
        return known.pop() if len(known) == 1 else None

    @property
    def bounds(self) -> Array:
        """Where each member's share of the lots ends, for `drawn`."""
        return self.weights.cumsum()

    def reset(self, seed: int | None = None) -> None:
        self._begin(seed)
        for member in self.members:
            member.reset(int(self.rng.integers(1 << 32)))

    def check_rules(self, rules: Rules) -> None:
        for member in self.members:
            member.check_rules(rules)

    def act(self, views: Views) -> Array:
        if views.origin not in self._keys:
            self._keys[views.origin] = self.rng.integers(1 << 64, dtype=np.uint64)
        chosen, actions = np.empty((2, len(views)), np.int64)
        _draw_members(self.bounds, self._keys[views.origin], views.rows, views.episodes, chosen)
        for number in np.unique(chosen).tolist():
            actions[chosen == number] = self.members[number].act(views.select(chosen == number))
        return actions

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_keys": None}

    def __setstate__(self, saved: dict[str, object]) -> None:
        vars(self).update(saved, _keys=weakref.WeakKeyDictionary())

    def _begin(self, seed: int | None) -> None:
        super().reset(seed)
        self._keys = weakref.WeakKeyDictionary[Origin, np.uint64]()


@helper
def drawn(bounds: Array, key: np.uint64) -> int:
    """The member that a branched key stands for. One of no weight is never drawn."""
    lot, member = np.float64(key >> np.uint64(16)) / (1 << 48) * bounds[len(bounds) - 1], 0
    while lot >= bounds[member]:
        member += 1
    return member


@kernel
def _draw_members(bounds: Array, key: np.uint64, rows: Array, episodes: Array, out: Array) -> None:
    for index in range(len(rows)):
        out[index] = drawn(bounds, branch(branch(key, rows[index]), episodes[index]))


def _shares(weights: ArrayLike | None, count: int) -> Array:
    try:
        given = np.ones(count) if weights is None else np.array(weights, float)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape != (count,) or not ((given >= 0).all() and 0 < given.sum() < np.inf):
        raise BeziqueError(
            f"a mixture of {count} needs {count} weights of 0 or more, not all 0; not {weights!r}"
        )
    return given / given.sum()
