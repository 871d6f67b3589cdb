"""One game with every seat played from outside: the common part of the PettingZoo forms."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from bezique_env.batch.game_array import ILLEGAL_MODES, REWARDS
from bezique_env.core.intrinsics import expand_bits
from bezique_env.core.jit import KernelCompiler
from bezique_env.core.layout import Array
from bezique_env.envs.common import NOT_RESET, MaskReminder, Opening, Renderer, box_of
from bezique_env.errors import BeziqueError, did_you_mean, one_of
from bezique_env.game.game import EPISODES, Game
from bezique_env.observations import encodings
from bezique_env.observations.planes import write_planes
from bezique_env.observations.privileged import state_encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, action_id

kernel = KernelCompiler(Path(__file__))


@kernel
def _observe(specs: Array, states: Array, seat: int, planes: Array, mask: Array) -> None:
    """A seat's planes and mask in one call: building a view would cost more than the move."""
    state = states[0]
    write_planes(specs[0], state.table, seat, state.hands[seat], planes, 0)
    expand_bits(mask, 0, state.legal if seat == state.table.to_move else 0, ACTION_COUNT)


class AllSeats:
    """Seat `i` is the agent `player_i`."""

    def __init__(
        self,
        rules: Rules,
        episode: str,
        reward: str,
        encoding: str,
        illegal: str,
        render_mode: str | None,
        render_seat: int | str,
    ) -> None:
        self.rules = rules
        self.encoding = encodings.encoding(encoding, rules)
        self._episode = one_of("episode", episode, EPISODES)
        self._by_points = one_of("reward", reward, REWARDS) == "points"
        illegal = one_of("illegal", illegal, ILLEGAL_MODES)
        self._on_illegal = ILLEGAL_MODES.index(illegal)
        self._remind = MaskReminder(illegal, 'observation["action_mask"]')
        self._renderer = Renderer(rules, render_mode, render_seat)
        self.render_mode = self._renderer.mode
        self._game: Game | None = None

        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.state_space = box_of(state_encoding(rules))
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(ACTION_COUNT) for agent in self.possible_agents
        }
        self.observation_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Dict(
                observation=box_of(self.encoding),
                action_mask=spaces.Box(0, 1, (ACTION_COUNT,), np.int8),
            )
            for agent in self.possible_agents
        }

    @property
    def game(self) -> Game:
        """The game in progress, with the referee's sight. Read it; move only through `step`."""
        if self._game is None:
            raise BeziqueError(NOT_RESET)
        return self._game

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def observe(self, agent: str) -> dict[str, Array]:
        game, seat = self.game, self._seat_of(agent)
        if self.encoding.name != "planes":
            view = game.view(seat)
            observation, mask = view.encode(self.encoding.name), view.mask.astype(np.int8)
        else:
            observation = np.empty(self.encoding.size, np.int8)
            mask = np.empty(ACTION_COUNT, np.int8)
            _observe(game._specs, game._states, seat, observation, mask)
        return {"observation": observation, "action_mask": mask}

    def state(self) -> Array:
        """The whole state, hidden cards included, relative to seat 0. For critics only."""
        return self.game.state()

    def render(self) -> Any:
        return self._renderer(self.game, 0)

    def close(self) -> None:
        """Nothing is held open."""

    def _seat_of(self, agent: str) -> int:
        if agent not in self._seats:
            raise BeziqueError(f"unknown agent {agent!r}: {did_you_mean(agent, self._seats)}")
        return self._seats[agent]

    def _start(self, seed: int | None, options: dict[str, Any] | None) -> None:
        """Deal a new `Game`, so that one kept from an earlier episode stays as it was."""
        opening = Opening.read(self.rules, options)
        if seed is None and self._game is not None:
            game = self._game.copy()
            opening.start(game)
        else:
            deck = options.get("deck") if options else None
            game = Game(self.rules, seed, episode=self._episode, deck=deck, dealer=opening.dealer)
        self._game = game
        self.agents = list(self.possible_agents)
        if self.render_mode == "human":
            self.render()

    def _move(self, game: Game, action: Any) -> tuple[dict[str, float], int]:
        """Each agent's reward for a move, and 1 if the action was illegal."""
        is_illegal = game._move(action_id(action), self._on_illegal)
        if is_illegal:
            self._remind()
        if self.render_mode == "human":
            self.render()
        if self._by_points or game.over:
            earned = game._collect_rewards(self._by_points)
            return dict(zip(self.possible_agents, earned, strict=True)), int(is_illegal)
        return dict.fromkeys(self.possible_agents, 0.0), int(is_illegal)

    def _check_running(self) -> None:
        if not self.agents:
            raise BeziqueError(
                NOT_RESET if self._game is None else "the game is over: call reset()"
            )
