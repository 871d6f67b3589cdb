"""The native Stable-Baselines3 `VecEnv`. Importing this imports torch."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from bezique_env.core.layout import Array
from bezique_env.core.rng import seed_key
from bezique_env.envs.common import RENDER_FPS, Observation, Rendering
from bezique_env.envs.one_seat import OneSeatEnv, OneSeatGames
from bezique_env.errors import BeziqueError, require
from bezique_env.game.game import Game
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT

require("sb3", "stable_baselines3")

from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices  # noqa: E402

__all__ = ["BeziqueVecEnv"]

_SETTERS = {"opponent": "set_opponent", "partner": "set_partner"}


class BeziqueVecEnv(OneSeatEnv, VecEnv):
    """Many games of one seat, with the settings of `Bezique-v0`. It needs no `Monitor`."""

    def __init__(
        self,
        num_envs: int,
        rules: RulesLike = "two_player",
        *,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        self._adopt(table := OneSeatGames(num_envs, rules, **settings))
        self.render_mode, size = table.renderer.mode, len(table.games)
        super().__init__(size, table.form.space(), spaces.Discrete(ACTION_COUNT))
        self.metadata["render_fps"] = RENDER_FPS  # type: ignore[assignment]
        self._returns, self._lengths = np.zeros(size), np.zeros(size, np.int64)
        self._actions: Array = np.empty(0, np.int64)
        self._began = time.time()
        self._next_seed: int | None = None
        self.seed(seed)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. A game's stream hashes seed and row, so nearby seeds differ."""
        self._next_seed = int(seed_key(seed))
        return [self._next_seed] * self.num_envs

    def reset(self) -> Observation:
        table, options = self._table, self._options
        if all(each == options[0] for each in options):
            table.reset(self._next_seed, options[0])
        else:
            table.reset(self._next_seed)  # only a reset of all the games seeds the opponents
            for row, each in enumerate(options):
                table.reset(self._next_seed, each, [row])
        self._next_seed = None
        self._reset_options()
        self._begin(table.games.all_rows)
        return self._observations()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Observation, Array, Array, list[dict[str, Any]]]:
        table = self._table
        rewards, done, illegal = table.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{"illegal": flag} for flag in illegal.view(np.int8).tolist()]
        if table.full_info:
            self._complete(table.games.all_rows, infos)
        if len(ended := done.nonzero()[0]):
            self._describe_endings(ended, infos)
            table.restart(ended)
            self._begin(ended)
        return self._observations(), rewards, done, infos

    def action_masks(self) -> Array:
        """The legal actions, as [games, 59]."""
        return self._table.masks()

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render")

    def close(self) -> None:
        pass

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """A game has its own `game`, `seat`, `action_masks` and `render`, and shares the rest."""
        rows = self._get_indices(indices)
        if attr_name in vars(_OneGame):
            return [getattr(_OneGame(self._table, row), attr_name) for row in rows]
        value = getattr(self, attr_name)
        return [value for _ in rows]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in vars(_OneGame) or hasattr(self, attr_name)

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Change the `opponent` or the `partner`, in all the games."""
        if attr_name not in _SETTERS:
            raise BeziqueError(f"cannot set {attr_name}: only the opponent and partner can change")
        self.env_method(_SETTERS[attr_name], value, indices=indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call `action_masks`, `render`, `set_opponent` or `set_partner`."""
        rows = self._get_indices(indices)
        if method_name == "action_masks":
            masks = self.action_masks()
            return list(masks if indices is None else masks[list(rows)])
        if method_name == "render":
            return [self._table.render(row) for row in rows]
        if method_name not in _SETTERS.values():
            raise AttributeError(f"the games have no method {method_name}")
        if set(rows) != set(range(self.num_envs)):
            raise BeziqueError("the games share their players: give a list to draw from instead")
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Episode statistics are written as `Monitor` writes them, so evaluation may trust them."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _observations(self) -> Observation:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()

    def _begin(self, rows: Array) -> None:
        table = self._table
        self._returns[rows], self._lengths[rows] = 0, 0
        masks, seats = table.masks()[rows].view(np.int8), table.seats[rows].tolist()
        for row, mask, seat in zip(rows.tolist(), masks, seats, strict=True):
            self.reset_infos[row] = {"action_mask": mask, "illegal": 0, "seat": seat}
        if table.full_info:
            self._complete(rows, self.reset_infos)

    def _complete(self, rows: Array, infos: list[dict[str, Any]]) -> None:
        """Add every key but the two by whose presence Stable-Baselines3 knows an ending."""
        table = self._table
        results, masks = table.games.results(), table.masks().view(np.int8)
        for row in rows.tolist():
            infos[row] |= {
                "action_mask": masks[row],
                "seat": int(table.seats[row]),
                "winner": int(results.winner[row]),
                "scores": results.scores[row],
                "is_success": False,
                "TimeLimit.truncated": False,
            }

    def _describe_endings(self, rows: Array, infos: list[dict[str, Any]]) -> None:
        table = self._table
        results, observations = table.games.results(), table.observe(rows)
        elapsed = round(time.time() - self._began, 6)
        columns = rows, table.seats[rows], results.winner[rows], self._returns[rows]
        endings = zip(*(column.tolist() for column in columns), strict=True)
        for index, (row, seat, winner, total) in enumerate(endings):
            infos[row] |= {
                "terminal_observation": table.form.row(observations, index),
                "TimeLimit.truncated": False,
                "episode": {"r": total, "l": int(self._lengths[row]), "t": elapsed},
                "is_success": winner == self.rules.side_of(seat),
                "seat": seat,
                "winner": winner,
                "scores": results.scores[row].copy(),
            }


class _OneGame:
    """What `get_attr` finds in one game, as it would in a `Bezique-v0` of its own."""

    def __init__(self, table: OneSeatGames, row: int) -> None:
        self._table, self._row = table, row

    @property
    def game(self) -> Game:
        return self._table.game(self._row)

    @property
    def seat(self) -> int:
        return int(self._table.seats[self._row])

    @property
    def recent_encodings(self) -> list[Array]:
        return [rows[self._row].copy() for rows in self._table.recent if self._row < len(rows)]

    def action_masks(self) -> Array:
        return self._table.masks()[self._row]

    def render(self) -> Rendering:
        return self._table.render(self._row)
