"""The Gymnasium environment: `gym.make("Bezique-v0")`."""

from typing import Any

import gymnasium
import numpy as np

from bezique_env.core.layout import Array
from bezique_env.envs.common import RENDER_FPS, RENDER_MODES, box_of
from bezique_env.envs.one_seat import OneSeatGames
from bezique_env.errors import BeziqueError
from bezique_env.game.game import Game
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT, action_id


class BeziqueEnv(gymnasium.Env[Array, Any]):
    """One seat's game. The other seats are played inside; docs/libraries.md lists the settings."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, rules: RulesLike = "two_player", **settings: Any) -> None:
        self._table = OneSeatGames(1, rules, **settings)
        self.rules, self.encoding = self._table.rules, self._table.encoding
        self.render_mode = self._table.renderer.mode
        self.observation_space = box_of(self.encoding)
        self.action_space = gymnasium.spaces.Discrete(ACTION_COUNT)

    @property
    def game(self) -> Game:
        """A copy of the game in progress, with the referee's sight."""
        self._table.check_started()
        return self._table.games.game(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start a seed's first episode, or the next one. Options: `seat`, `deck`, `dealer`."""
        self._table.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self._observation(), self._info(illegal=False)

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        table = self._table
        table.check_started()
        if table.games.over[0]:
            raise BeziqueError("the game is over: call reset()")
        turn = table.step(table.games.all_rows, [action_id(action)])
        reward, done = float(turn.rewards[0]), bool(turn.done[0])
        return self._observation(), reward, done, False, self._info(turn.illegal[0])

    def action_masks(self) -> Array:
        return self._table.masks()[0]

    def render(self) -> Any:
        return self._table.render(0)

    def _observation(self) -> Array:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()[0]

    def _info(self, illegal: bool) -> dict[str, Any]:
        return {
            "action_mask": self._table.masks(np.int8)[0],
            "illegal": int(illegal),
            "seat": int(self._table.seats[0]),
        }
