"""A turn-based `MultiAgentEnv` for RLlib. Importing this imports Ray, and starts nothing."""

import secrets
from collections.abc import Hashable, Mapping
from typing import Any

from gymnasium import spaces

from bezique_env.envs.common import (
    RENDER_FPS,
    RENDER_MODES,
    or_pass,
    result_info,
)
from bezique_env.envs.pettingzoo import BeziqueAECEnv
from bezique_env.errors import BeziqueError, IllegalAction, require
from bezique_env.fixed import Fixed
from bezique_env.game.game import Game
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, action_id

require("rllib", "ray", "tree")

from ray.rllib.env.multi_agent_env import MultiAgentEnv  # noqa: E402

__all__ = ["BeziqueMultiAgentEnv"]

# RLlib resets each new environment with these, and steps it once at random.
_CHECK: tuple[int, dict[str, object]] = 42, {}


class BeziqueMultiAgentEnv(MultiAgentEnv):
    """Each step observes only the agent that is to move, and the last step all that have moved.

    An observation is a dict of `observations` and `action_mask`, as RLlib's masking module reads
    it. An agent's reward comes with its next observation, and is all that it earned meanwhile.

    Args:
        config: the arguments of `bz.env`, as RLlib passes its `env_config`. `illegal` is
            `penalize` by default, since RLlib's own check ignores the mask.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": RENDER_FPS}  # noqa: RUF012
    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[Encoding] = Fixed()

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        settings = {"illegal": "penalize", **(config or {})}
        if settings.setdefault("observation", "rllib") == "flat":
            raise BeziqueError("RLlib needs the mask in the observation, so it cannot be flat")
        self._env = env = BeziqueAECEnv(**settings)
        self.rules, self.encoding, self.render_mode = env.rules, env.encoding, env.render_mode
        self.observation_form = env.observation_form
        self.possible_agents = list(env.possible_agents)
        self.agents = list(env.possible_agents)
        self.observation_spaces: Any = env.observation_spaces
        self.action_spaces: Any = env.action_spaces
        self.observation_space = spaces.Dict(self.observation_spaces)
        self.action_space = spaces.Dict(self.action_spaces)
        self._worker = getattr(config, "worker_index", 0)
        self._is_new, self._in_check = True, False
        self._unpaid: dict[Hashable, float] = {}
        self._moved: set[str] = set()
        super().__init__()

    @property
    def game(self) -> Game:
        """The game in progress, with the referee's sight. Read it; move only through `step`."""
        return self._env.game

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Start a seed's first episode, or the next one. Options: `deck`, `dealer`."""
        was_check, self._in_check = self._in_check, self._is_new and (seed, options) == _CHECK
        self._is_new = False
        if was_check and seed is None:
            # Left on the check's seed, all the environments of a run would get the same deals.
            seed = secrets.randbits(63)
        elif seed is not None and self._worker:
            # RLlib adds both the worker's and the environment's number, so its seeds collide.
            seed = int(seed) + (self._worker << 40)
        self._env.reset(seed, options)
        self._unpaid, self._moved = dict.fromkeys(self.possible_agents, 0.0), set()
        mover = self._env.agent_selection
        return {mover: self._env.observe(mover)}, {mover: dict(self._env.infos[mover])}

    def step(self, action_dict: Mapping[Any, Any]) -> tuple[Any, Any, Any, Any, Any]:
        """Make the move of the agent that was last observed."""
        env, game = self._env, self.game
        mover = env.agent_selection
        if mover not in action_dict:
            raise IllegalAction(f"actions must have an action for {mover}, who is to move")
        action = action_dict[mover]
        if self._in_check and not self._moved and ACTIONS[action_id(action)] not in game.legal():
            action = game.legal()[0]  # the check's mistake is not the user's, and earns no warning
        env.step(action)
        self._moved.add(mover)
        for agent, reward in env.rewards.items():
            self._unpaid[agent] += reward
        over = game.over
        told = sorted(self._moved) if over else [env.agent_selection]
        observations = {agent: env.observe(agent) for agent in told}
        infos = {agent: dict(env.infos[agent]) for agent in told}
        # RLlib credits a reward to the agent's last action, so one that has made none must wait.
        rewards = {agent: self._unpaid[agent] for agent in told if agent in self._moved}
        self._unpaid |= dict.fromkeys(rewards, 0.0)
        if over:
            for agent in told:
                infos[agent] |= result_info(game)
                mask = observations[agent][env.observation_form.keys[1]]
                mask[:] = or_pass(mask > 0)
        terminated = dict.fromkeys([*told, "__all__"], over)
        return observations, rewards, terminated, dict.fromkeys(terminated, False), infos

    def render(self) -> Any:  # RLlib's own returns None
        return self._env.render()
