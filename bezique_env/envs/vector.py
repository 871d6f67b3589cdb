"""The native Gymnasium vector environment: `gym.make_vec("Bezique-v0", num_envs)`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from bezique_env.core.layout import Array
from bezique_env.envs.common import RENDER_FPS, RENDER_MODES, box_of
from bezique_env.envs.one_seat import OneSeatGames
from bezique_env.errors import BeziqueError, IllegalAction, one_of
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT

_MODES = {mode.name.lower(): mode for mode in AutoresetMode}
_MODE_NAMES = {spelling: name for name, mode in _MODES.items() for spelling in (mode, mode.value)}


class BeziqueVectorEnv(VectorEnv):
    """Many `BeziqueEnv`s in one array, with the opponents moved in batches."""

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = "two_player",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **settings: Any,
    ) -> None:
        name = one_of("autoreset_mode", _MODE_NAMES.get(autoreset_mode, autoreset_mode), _MODES)
        self.autoreset_mode = _MODES[name]
        self._table = OneSeatGames(num_envs, rules, **settings)
        self.num_envs = len(self._table.games)
        self.rules, self.encoding = self._table.rules, self._table.encoding
        self.render_mode = self._table.renderer.mode
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": RENDER_MODES,
            "render_fps": RENDER_FPS,
        }
        self.single_observation_space = box_of(self.encoding)
        self.single_action_space = spaces.Discrete(ACTION_COUNT)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """With a list of seeds, each game is that of a single environment with its seed."""
        rows = options.get("reset_mask") if isinstance(options, dict) else None
        self._table.reset(seed, options, rows)
        if isinstance(seed, int):
            super().reset(seed=seed)
        return self._observations(), self._info(np.zeros(self.num_envs, np.bool_))

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        table, games = self._table, self._table.games
        table.check_started()
        ended = games.over
        rows = games.all_rows
        if ended.any():
            if self.autoreset_mode == AutoresetMode.DISABLED:
                raise BeziqueError('a game is over: call reset(options={"reset_mask": terminated})')
            if np.shape(actions) != rows.shape:
                raise IllegalAction(
                    f"actions must have shape {rows.shape}, not {np.shape(actions)}"
                )
            # The action that follows an ending is ignored, so it may be anything.
            rows = np.flatnonzero(~ended)
            actions = np.asarray(actions)[rows]
        turn = table.step(rows, actions)
        finals: dict[str, Any] = {}
        if self.autoreset_mode == AutoresetMode.SAME_STEP and turn.done.any():
            ended = turn.done
            finals = self._finals(ended, turn.illegal)
        if ended.any():
            table.restart(np.flatnonzero(ended))
        info = self._info(turn.illegal & ~ended) | finals
        truncated = np.zeros(self.num_envs, np.bool_)
        return self._observations(), turn.rewards, turn.done, truncated, info

    def action_masks(self) -> Array:
        return self._table.masks()

    def render(self) -> Any:
        return tuple(self._table.render(row) for row in range(self.num_envs))

    def _observations(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()

    def _info(self, illegal: Array, present: Array | None = None) -> dict[str, Any]:
        """Gymnasium pairs each key with a `_key` that marks the games which have it."""
        info = {
            "action_mask": self._table.masks(np.int8),
            "illegal": illegal.astype(np.int64),
            "seat": self._table.seats.copy(),
        }
        present = np.ones(self.num_envs, np.bool_) if present is None else present
        return info | {f"_{key}": present.copy() for key in info}

    def _finals(self, done: Array, illegal: Array) -> dict[str, Any]:
        rows = np.flatnonzero(done)
        observations = np.full(self.num_envs, None, object)
        for row, observation in zip(rows, self._table.observe(rows), strict=True):
            observations[row] = observation
        return {
            "final_obs": observations,
            "_final_obs": done.copy(),
            "final_info": self._info(illegal, done),
            "_final_info": done.copy(),
        }
