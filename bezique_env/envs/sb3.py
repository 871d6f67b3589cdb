"""The native Stable-Baselines3 `VecEnv`. Importing this imports torch."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from bezique_env.core.layout import Array
from bezique_env.core.rng import seed_key
from bezique_env.envs.common import RENDER_FPS, box_of
from bezique_env.envs.one_seat import OneSeatGames
from bezique_env.errors import BeziqueError, require
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT

require("sb3", "stable_baselines3")

from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices  # noqa: E402

__all__ = ["BeziqueVecEnv"]


class BeziqueVecEnv(VecEnv):
    """Many games of one seat, with the settings of `Bezique-v0`. It needs no `Monitor`."""

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "two_player",
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        self._table = OneSeatGames(num_envs, rules, **settings)
        self.rules, self.encoding = self._table.rules, self._table.encoding
        self.render_mode = self._table.renderer.mode
        size = len(self._table.games)
        super().__init__(size, box_of(self.encoding), spaces.Discrete(ACTION_COUNT))
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._returns, self._lengths = np.zeros(size), np.zeros(size, np.int64)
        self._actions: Any = None
        self._began = time.time()
        self._next_seed: int | None = None
        self.seed(seed)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. A game's stream hashes seed and row, so nearby seeds differ."""
        self._next_seed = int(seed_key(seed))
        return [self._next_seed] * self.num_envs

    def reset(self) -> Array:
        table, options = self._table, self._options
        if all(each == options[0] for each in options):
            table.reset(self._next_seed, options[0])
        else:
            table.reset(self._next_seed)  # only a reset of all the games seeds the opponents
            for row, each in enumerate(options):
                table.reset(self._next_seed, each, [row])
        self._next_seed = None
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return self._observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        table = self._table
        turn = table.step(table.games.all_rows, self._actions)
        self._returns += turn.rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [
            {"illegal": flag} for flag in turn.illegal.view(np.int8).tolist()
        ]
        if len(ended := np.flatnonzero(turn.done)):
            self._describe_endings(ended, infos)
            self._returns[ended], self._lengths[ended] = 0, 0
            table.restart(ended)
        return self._observations(), turn.rewards, turn.done, infos

    def action_masks(self) -> Array:
        return self._table.masks()

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render")

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The games share their attributes."""
        value = getattr(self, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise BeziqueError(f"cannot set {attr_name}: settings are fixed when the games are made")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        rows = self._get_indices(indices)
        if method_name == "action_masks":
            masks = self.action_masks()
            return list(masks if indices is None else masks[list(rows)])
        if method_name == "render":
            return [self._table.render(row) for row in rows]
        raise AttributeError(f"the games have action_masks and render, but no {method_name}")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Episode statistics are written as `Monitor` writes them, so evaluation may trust them."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _observations(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()

    def _describe_endings(self, rows: Array, infos: list[dict[str, Any]]) -> None:
        table = self._table
        seats = table.seats[rows]
        won = table.games.results().winner[rows] == seats % self.rules.sides
        elapsed = round(time.time() - self._began, 6)
        columns = (rows, seats, won, self._returns[rows], self._lengths[rows])
        for observation, row, seat, is_won, total, length in zip(
            table.observe(rows), *(column.tolist() for column in columns), strict=True
        ):
            infos[row] |= {
                "terminal_observation": observation,
                "TimeLimit.truncated": False,
                "episode": {"r": total, "l": length, "t": elapsed},
                "is_success": is_won,
                "seat": seat,
            }
