"""The PettingZoo environments, with every seat played from outside: `bz.env`, `bz.parallel_env`."""

from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from bezique_env.compiler.intrinsics import expand_bits
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array
from bezique_env.envs.common import (
    NOT_RESET,
    RENDER_FPS,
    RENDER_MODES,
    MaskReminder,
    Observation,
    ObservationForm,
    Opening,
    Renderer,
    Rendering,
    box_of,
    checked_switch,
    result_info,
)
from bezique_env.errors import BeziqueError, IllegalAction, did_you_mean, one_of
from bezique_env.fixed import Fixed
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import EPISODES, ILLEGAL_MODES, Game
from bezique_env.game.rewards import RewardLike, checked_reward
from bezique_env.observations.encodings import Encoding
from bezique_env.observations.planes import write_planes
from bezique_env.observations.privileged import state_encoding
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT, PASS

Infos = dict[str, dict[str, Any]]  # by agent


@kernel
def _observe(specs: Array, states: Array, seat: int, planes: Array, mask: Array) -> None:
    """A seat's planes and mask in one call: building a view would cost more than the move."""
    state = states[0]
    write_planes(specs[0], state.table, seat, state.hands[seat], planes, 0)
    expand_bits(mask, 0, state.legal if seat == state.table.to_move else 0, ACTION_COUNT)


class AllSeats:
    """One game, in which seat `i` is the agent `player_i`.

    Args:
        rules: a `Rules`, a preset's name or a rules file.
        episode: `match` or `deal`.
        reward: `win`, `points`, or a function of a `Transition`.
        encoding: a name, or a function of `Views`.
        observation: `dict`, with the keys `observation` and `action_mask`; or `flat`, which
            leaves the mask to the info. `tianshou` and `rllib` are dicts with their keys.
        illegal: `raise`, `penalize` or `forfeit`.
        render_mode: `ansi`, `human` or `rgb_array`.
        render_seat: the seat whose view is drawn, or `all` for open hands.
        full_info: whether every info has `winner` (a side, or -1) and `scores` (one a side).
    """

    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[Encoding] = Fixed()

    def __init__(
        self,
        rules: RulesLike = "two_player",
        *,
        episode: str = "match",
        reward: RewardLike = "win",
        encoding: EncodingLike = "planes",
        observation: str = "dict",
        illegal: str = "raise",
        render_mode: str | None = None,
        render_seat: int | str = 0,
        full_info: bool = False,
    ) -> None:
        self.rules = rules = as_rules(rules)
        self._full_info = checked_switch("full_info", full_info)
        self.encoding = encodings.encoding(encoding, rules)
        self._is_planes = self.encoding == encodings.encoding("planes", rules, 1)
        self.observation_form = form = ObservationForm(observation, self.encoding)
        self._episode = one_of("episode", episode, EPISODES)
        self._reward = checked_reward(reward)
        self._illegal = one_of("illegal", illegal, ILLEGAL_MODES)
        mask = f'observation["{form.keys[1]}"]' if form.keys else 'info["action_mask"]'
        self._remind = MaskReminder(self._illegal, f"Choose among the actions that {mask} allows.")
        self._renderer = Renderer(rules, render_mode, render_seat)
        self.render_mode = self._renderer.mode
        self._game: Game | None = None
        self._mover = -1  # kept by the environment that takes turns

        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.state_space = box_of(state_encoding(rules))
        self.action_spaces: dict[str, spaces.Space[Any]] = {
            agent: spaces.Discrete(ACTION_COUNT) for agent in self.possible_agents
        }
        self.observation_spaces = {agent: form.space() for agent in self.possible_agents}

    @property
    def game(self) -> Game:
        """The game in progress, with the referee's sight. Read it; move only through `step`."""
        if self._game is None:
            raise BeziqueError(NOT_RESET)
        return self._game

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        """The space of an agent's observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The space of an agent's actions: the ids of `ACTIONS`."""
        return self.action_spaces[agent]

    def observe(self, agent: str) -> Any:
        """What an agent sees now."""
        return self.observation_form(*self._seen(self._seat_of(agent)))

    def state(self) -> Array:
        """The whole state, hidden cards included, relative to seat 0. For critics only."""
        return self.game.state()

    def render(self) -> Rendering:
        """The table as `render_seat` sees it: text, an RGB array, or None once printed."""
        seat = self._renderer.seat(0)
        return self._renderer(self.game if seat is None else self._game_for(seat), 0)

    def close(self) -> None:
        """Nothing is held open."""

    def _seen(self, seat: int) -> tuple[Array, Array]:
        """A seat's encoding and mask."""
        game = self._game_for(seat)
        if not self._is_planes:
            views = game.view(seat).as_batch()
            return self.encoding(views)[0], views.mask[0].view(np.int8)
        planes, mask = np.empty(self.encoding.size, np.int8), np.empty(ACTION_COUNT, np.int8)
        _observe(game.specs, game.states, seat, planes, mask)
        return planes, mask

    def _game_for(self, seat: int) -> Game:
        """While another seat is asked to declare, the game as it would be if that had nothing."""
        game = self.game
        if seat != self._mover and not self.rules.always_ask and game.phase == "declare":
            game = game.copy()
            game.play(PASS)
        return game

    def _seat_of(self, agent: str) -> int:
        if agent not in self._seats:
            raise BeziqueError(f"unknown agent {agent!r}: {did_you_mean(agent, self._seats)}")
        return self._seats[agent]

    def _start(self, seed: int | None, options: Mapping[str, object] | None) -> None:
        """Deal a new `Game`, so that one kept from an earlier episode stays as it was."""
        deck, dealer, _ = Opening.read(self.rules, options)
        if seed is None and self._game is not None:
            game = self._game.copy()
            game.restart(deck, dealer)
        else:
            game = Game(self.rules, seed, episode=self._episode, deck=deck, dealer=dealer)
        self._game = game
        self.agents = list(self.possible_agents)
        if self.render_mode == "human":
            self.render()

    def _move(self, game: Game, action: str | SupportsIndex) -> tuple[dict[str, float], int]:
        """Each agent's reward for a move, and 1 if the action was illegal."""
        try:
            earned, is_illegal = game.step(action, self._reward, self._illegal)
        except IllegalAction:
            raise
        except BaseException:  # a reward function failed after the move: only a reset can go on
            self.agents = []
            raise
        if is_illegal:
            self._remind()
        if self.render_mode == "human":
            self.render()
        return dict(zip(self.possible_agents, earned)), int(is_illegal)  # noqa: B905 (it is slow)

    def _check_running(self) -> None:
        if not self.agents:
            raise BeziqueError(
                NOT_RESET if self._game is None else "the game is over: call reset()"
            )


class BeziqueAECEnv(AllSeats, AECEnv):
    """Bezique, one decision a step. Turns do not alternate: follow `agent_selection`.

    It takes the arguments of `AllSeats`.
    """

    metadata = {  # noqa: RUF012
        "name": "bezique_v0",
        "render_modes": RENDER_MODES,
        "render_fps": RENDER_FPS,
        "is_parallelizable": False,
    }

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a seed's first episode, or the next one. Options: `deck`, `dealer`."""
        self._start(seed, options)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._begin_turn(self.game, {agent: {"illegal": 0} for agent in self.agents})

    def step(self, action: Any) -> None:
        """Move for the selected agent. Once the game is over, each agent is stepped with None."""
        self._check_running()
        agent, game = self.agent_selection, self.game
        if self.terminations[agent]:
            return self._retire(action)
        self.rewards, illegal = self._move(game, action)
        self._cumulative_rewards[agent] = 0.0
        if any(self.rewards.values()):
            self._accumulate_rewards()
        if game.over:
            self.terminations = dict.fromkeys(self.agents, True)
        self._begin_turn(game, {**self.infos, agent: {"illegal": illegal}})

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The selected agent's observation, reward since it last moved, two flags and info."""
        self._check_running()
        return super().last(observe)

    def agent_iter(self, max_iter: int = 2**63) -> Iterable[str]:
        """Yields the agent that is to step, until all have retired."""
        if self._game is None:
            raise BeziqueError(NOT_RESET)
        return super().agent_iter(max_iter)

    def _begin_turn(self, game: Game, infos: Infos) -> None:
        self._mover = game.to_move
        if not self.observation_form.keys:
            for agent, seat in self._seats.items():
                infos[agent] = infos[agent] | {"action_mask": game.view(seat).mask.view(np.int8)}
        if self._full_info:
            for agent, seat in self._seats.items():
                infos[agent] = infos[agent] | result_info(self._game_for(seat))
        self.infos, self.agent_selection = infos, self.possible_agents[self._mover]

    def _retire(self, action: object) -> None:
        if action is not None:
            raise IllegalAction("the game is over: step(None) retires each agent in turn")
        # PettingZoo edits these in place, and the caller may have kept them.
        for name in ("agents", "rewards", "terminations", "truncations", "infos"):
            setattr(self, name, getattr(self, name).copy())
        self._was_dead_step(None)


class BeziqueParallelEnv(AllSeats, ParallelEnv):
    """Every agent is stepped, and only the mover's action counts.

    It takes the arguments of `AllSeats`. Idle seats watch each step, so the rules get
    `always_ask`: being asked to declare would otherwise give a hand away.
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
        reward: RewardLike = "win",
        encoding: EncodingLike = "planes",
        observation: str = "dict",
        illegal: str = "penalize",
        render_mode: str | None = None,
        render_seat: int | str = 0,
        full_info: bool = False,
    ) -> None:
        super().__init__(
            as_rules(rules).replace(always_ask=True),
            episode=episode,
            reward=reward,
            encoding=encoding,
            observation=observation,
            illegal=illegal,
            render_mode=render_mode,
            render_seat=render_seat,
            full_info=full_info,
        )

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], Infos]:
        """Start a seed's first episode, or the next one. Options: `deck`, `dealer`."""
        self._start(seed, options)
        return self._observations_and_infos(offender=None)

    def step(
        self, actions: Mapping[str, str | SupportsIndex]
    ) -> tuple[dict[str, Any], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        """Make the mover's move. The other agents' actions may be anything, or missing."""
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
        observations, infos = self._observations_and_infos(offender=mover if illegal else None)
        return observations, rewards, terminations, truncations, infos

    def _seen(self, seat: int) -> tuple[Array, Array]:
        numbers, mask = super()._seen(seat)
        if not self._is_to_move(seat):
            mask[PASS] = 1  # learners sample for every agent, and cannot sample from nothing
        return numbers, mask

    def _is_to_move(self, seat: int) -> bool:
        return seat == self.game.to_move and not self.game.over

    def _observations_and_infos(self, offender: str | None) -> tuple[dict[str, Observation], Infos]:
        observations, infos = {}, {}
        for agent, seat in self._seats.items():
            numbers, mask = self._seen(seat)
            observations[agent] = self.observation_form(numbers, mask)
            info: dict[str, int | Array] = {
                "illegal": int(agent == offender),
                "to_move": int(self._is_to_move(seat)),
            }
            if self._full_info:
                info |= result_info(self.game)
            infos[agent] = info if self.observation_form.keys else info | {"action_mask": mask}
        return observations, infos
