"""The Gymnasium environments: `gym.make("Bezique-v0")` and `gym.make_vec("Bezique-v0", n)`."""

from numbers import Integral
from typing import Any, SupportsIndex

import numpy as np
from gymnasium import Env, spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from bezique_env.core.layout import Array
from bezique_env.envs.common import RENDER_FPS, RENDER_MODES, Observation, result_info
from bezique_env.envs.one_seat import OneSeatEnv, OneSeatGames, Seeds
from bezique_env.errors import BeziqueError, IllegalAction, one_of, whole_number
from bezique_env.game.game import Game
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT, action_id

_MODES = {mode.name.lower(): mode for mode in AutoresetMode}
_MODE_NAMES = {spelling: name for name, mode in _MODES.items() for spelling in (mode, mode.value)}


class BeziqueEnv(OneSeatEnv, Env[Any, Any]):
    """One seat's game. The other seats are played inside; `OneSeatGames` lists the settings."""

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, rules: RulesLike = "two_player", **settings: Any) -> None:
        self._adopt(table := OneSeatGames(1, rules, **settings))
        self.metadata = dict(self.metadata)  # vector environments write to it
        self.render_mode = table.renderer.mode
        self.observation_space = table.form.space()
        self.action_space = spaces.Discrete(ACTION_COUNT)
        self._done = False

    @property
    def game(self) -> Game:
        """A copy of the game in progress, with the referee's sight."""
        return self._table.game(0)

    @property
    def seat(self) -> int:
        """The learner's seat in this episode."""
        return self._table.seats.item()

    @property
    def recent_encodings(self) -> list[Array]:
        """The last few that were handed out, by which an export can tell what wrappers change."""
        return [numbers[0].copy() for numbers in self._table.recent]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start a seed's first episode, or the next one. Options: `seat`, `deck`, `dealer`."""
        self._table.reset(seed, options)
        self._done = False
        super().reset(seed=None if seed is None else int(seed))
        return self._observation(), self._info(illegal=False, done=False)

    def step(self, action: str | SupportsIndex) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Make a move, by its id or name. The others play on to the learner's next decision."""
        table = self._table
        table.check_started()
        if self._done:
            raise BeziqueError("the game is over: call reset()")
        rewards, ended, illegal = table.step([action_id(action)])
        self._done = done = ended.item()
        return self._observation(), rewards.item(), done, False, self._info(illegal.item(), done)

    def action_masks(self) -> Array:
        """The legal actions, as 59 booleans."""
        return self._table.masks()[0]

    def render(self) -> Any:
        """The table as `render_seat` sees it: text, an RGB array, or None once printed."""
        return self._table.render(0)

    def _observation(self) -> Observation:
        if self.render_mode == "human":
            self.render()
        return self._table.form.row(self._table.observe(), 0)

    def _info(self, illegal: bool, done: bool) -> dict[str, Any]:
        mask = self.action_masks().view(np.int8)
        info = {"action_mask": mask, "illegal": int(illegal), "seat": self.seat}
        return info | result_info(self.game) if done or self._table.full_info else info


class BeziqueVectorEnv(OneSeatEnv, VectorEnv):
    """Many `BeziqueEnv`s in one array, with the opponents moved in batches."""

    def __init__(
        self,
        num_envs: int = 1,
        rules: RulesLike = "two_player",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        name = one_of("autoreset_mode", _MODE_NAMES.get(autoreset_mode, autoreset_mode), _MODES)
        self.autoreset_mode = _MODES[name]
        self._adopt(table := OneSeatGames(num_envs, rules, **settings))
        self.num_envs, self.render_mode = len(table.games), table.renderer.mode
        self._limit = None  # -1 is Gymnasium's word for none
        if max_episode_steps not in (None, -1):
            self._limit = whole_number("max_episode_steps", max_episode_steps, 1, None)
        self._steps = np.zeros(self.num_envs, np.int64)  # of each episode, under a limit
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self.metadata = {
            "autoreset_mode": self.autoreset_mode,
            "render_modes": RENDER_MODES,
            "render_fps": RENDER_FPS,
        }
        self.single_observation_space = table.form.space()
        self.single_action_space = spaces.Discrete(ACTION_COUNT)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start every game, or those in the option `reset_mask`.

        With a list of seeds, each game is that of a single environment with its seed, and a game
        whose seed is None goes on to its next episode.
        """
        mask = options.get("reset_mask") if isinstance(options, dict) else None
        mask = None if mask is None else self._checked_mask(mask)
        self._table.reset(seed, options, mask)
        self._steps[self._everywhere if mask is None else mask] = 0
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))
        return self._observations(), self._info(np.zeros(self.num_envs, np.bool_))

    def step(self, actions: ArrayLike) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Make a move in each game, by its id."""
        table, size = self._table, self.num_envs
        table.check_started()
        over, rows = table.games.over, None
        if self._limit:
            over = over | (self._steps >= self._limit)
        if len(ended := over.nonzero()[0]):
            if self.autoreset_mode == AutoresetMode.DISABLED:
                raise BeziqueError('a game is over: call reset(options={"reset_mask": terminated})')
            if np.shape(actions) != (size,):
                raise IllegalAction(f"actions must have shape {(size,)}, not {np.shape(actions)}")
            # The action that follows an ending is ignored, so it may be anything.
            rows = (~over).nonzero()[0]
            actions = np.asarray(actions)[rows]
        rewards, done, illegal = table.step(actions, rows)
        endings, truncated, is_last = {}, np.zeros(size, np.bool_), done
        if self._limit:
            self._steps += 1
            truncated = (self._steps >= self._limit) & ~over
            is_last = done | truncated
        if np.count_nonzero(is_last):
            endings = self._endings(done) if done.any() else {}
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                endings = self._finals(is_last, self._info(illegal, is_last) | endings)
                ended, illegal = is_last.nonzero()[0], illegal & ~is_last
        if len(ended):
            table.restart(ended)
            self._steps[ended] = 0
        info = self._info(illegal) | endings
        return self._observations(), rewards, done, truncated, info

    def action_masks(self) -> Array:
        """The legal actions, as [games, 59]. An action that will be ignored can only be `pass`."""
        return self._table.masks(or_pass=self.autoreset_mode == AutoresetMode.NEXT_STEP)

    def render(self) -> Any:
        """Each game's rendering, in a tuple."""
        return tuple(self._table.render(row) for row in range(self.num_envs))

    def _checked_mask(self, mask: ArrayLike) -> Array:
        array = np.asarray(mask)
        if array.shape != (self.num_envs,) or not np.isin(array, (0, 1)).all():
            raise BeziqueError(f"reset_mask must have a boolean for each of {self.num_envs} games")
        return array.astype(np.bool_)

    def _observations(self) -> Observation:
        if self.render_mode == "human":
            self.render()
        return self._table.observe()

    def _info(self, illegal: Array, present: Array | None = None) -> dict[str, Any]:
        info = {
            "action_mask": self.action_masks().view(np.int8),
            "illegal": illegal.astype(np.int64),
            "seat": self._table.seats.copy(),
        }
        if self._table.full_info:
            info["scores"], _, info["winner"] = self._table.games.results()
        return _marked(info, self._everywhere if present is None else present)

    def _endings(self, done: Array) -> dict[str, Array]:
        if self._table.full_info:  # which has them already
            return {}
        scores, _, winner = self._table.games.results()
        return _marked({"winner": winner * done, "scores": scores * done[:, None]}, done)

    def _finals(self, done: Array, info: dict[str, Any]) -> dict[str, Any]:
        table, rows = self._table, np.flatnonzero(done)
        observations, seen = np.full(self.num_envs, None, object), table.observe(rows)
        for index, row in enumerate(rows):
            observations[row] = table.form.row(seen, index)
        return _marked({"final_obs": observations, "final_info": info}, done)


def _marked(info: dict[str, Any], present: Array) -> dict[str, Any]:
    """Gymnasium pairs each key with a `_key` that marks the games which have it."""
    return info | {f"_{key}": present.copy() for key in info}
