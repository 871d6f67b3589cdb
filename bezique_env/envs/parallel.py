"""The PettingZoo parallel environment: `bz.parallel_env`."""

from collections.abc import Mapping
from typing import Any

from pettingzoo import ParallelEnv

from bezique_env.core.layout import Array
from bezique_env.envs.all_seats import AllSeats
from bezique_env.envs.common import RENDER_FPS, RENDER_MODES
from bezique_env.errors import IllegalAction
from bezique_env.rules import RulesLike, as_rules
from bezique_env.rules.actions import PASS


class BeziqueParallelEnv(AllSeats, ParallelEnv):
    """Every agent is stepped, and only the mover's action counts.

    Idle seats watch each step, so the rules get `always_ask`: being asked to declare would
    otherwise give a hand away.
    """

    metadata = {  # noqa: RUF012
        "name": "bezique_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
    }

    def __init__(
        self,
        rules: RulesLike = "two_player",
        *,
        episode: str = "match",
        reward: str = "win",
        encoding: str = "planes",
        illegal: str = "penalize",
        render_mode: str | None = None,
        render_seat: int | str = 0,
    ) -> None:
        rules = as_rules(rules).replace(always_ask=True)
        super().__init__(rules, episode, reward, encoding, illegal, render_mode, render_seat)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
        """Start a seed's first episode, or the next one. Options: `deck`, `dealer`."""
        self._start(seed, options)
        return self._observations(), self._infos(offender=None)

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        self._check_running()
        game, agents = self.game, self.possible_agents
        mover = agents[game.to_move]
        if not isinstance(actions, Mapping) or mover not in actions:
            raise IllegalAction(
                f"actions must be a dict with an action for {mover}, who is to move"
            )
        rewards, illegal = self._move(game, actions[mover])
        if game.over:
            self.agents = []
        terminations, truncations = dict.fromkeys(agents, game.over), dict.fromkeys(agents, False)
        infos = self._infos(offender=mover if illegal else None)
        return self._observations(), rewards, terminations, truncations, infos

    def observe(self, agent: str) -> dict[str, Array]:
        seen = super().observe(agent)
        if not self._is_to_move(agent):
            # Learners sample for every agent, and cannot sample from an empty mask.
            seen["action_mask"][PASS] = 1
        return seen

    def _is_to_move(self, agent: str) -> bool:
        return self._seats[agent] == self.game.to_move and not self.game.over

    def _observations(self) -> dict[str, Any]:
        return {agent: self.observe(agent) for agent in self.possible_agents}

    def _infos(self, offender: str | None) -> dict[str, dict[str, Any]]:
        return {
            agent: {"illegal": int(agent == offender), "to_move": int(self._is_to_move(agent))}
            for agent in self.possible_agents
        }
