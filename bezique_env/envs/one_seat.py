"""Many games, each with one seat played from outside and the others by agents inside.

The Gymnasium and Stable-Baselines3 environments are all forms of this.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.agent import Agent, as_agent
from bezique_env.batch.game_array import GameArray, Rows
from bezique_env.batch.rollout import turns
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import NONE, Array
from bezique_env.core.rng import below, branch, seed_key
from bezique_env.envs.common import (
    NOT_RESET,
    MaskReminder,
    Observation,
    ObservationForm,
    Opening,
    Renderer,
    Rendering,
    optional_seat,
    or_pass,
)
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import ILLEGAL_MODES, Game
from bezique_env.game.protocols import (
    AgentLike,
)
from bezique_env.game.rewards import RewardLike
from bezique_env.game.view import name_of
from bezique_env.rules import RulesLike, as_rules

Seeds = int | Sequence[int | None] | None
Players = AgentLike | Sequence[AgentLike]  # of several, one is drawn each episode

# Branches of an episode's random stream. Its shuffles use those from 0 up.
_SEAT_LOT, _OPPONENT_LOT, _PARTNER_LOT = -1, -2, -3
_ADVICE = (
    'Choose among the actions that action_masks() or info["action_mask"] allows. In '
    "Stable-Baselines3, train with MaskablePPO and evaluate with MaskableEvalCallback."
)
# A model's last observation may be followed by a step and a reset that it has not stored yet.
_RECENT_STEPS, _RECENT_GAMES = 3, 8


@kernel
def _draw_lots(states: Array, rows: Array, lot: int, choices: int, drawn: Array) -> None:
    """Lots come from each game's own stream, so they do not depend on the number of games."""
    for index in range(len(rows)):
        state = states[rows[index]]
        drawn[index] = below(branch(branch(state.stream, state.episode), lot), choices)


class Outcome(NamedTuple):
    """What followed the learner's move, in every game."""

    rewards: Array  # earned until its next decision
    done: Array
    illegal: Array


class OneSeatGames:
    """Between calls, each game is over or waits for the learner. None restarts by itself.

    Args:
        size: the number of games.
        rules: a `Rules`, a preset's name or a rules file.
        opponent: an agent, its name or path, a bot, a function of a view, or a live SB3 model.
            From a list, one is drawn each episode for all the opposing seats.
        partner: the same choices, where the rules have teams; by default the opponent.
        seat: the learner's; by default it is drawn each episode.
        episode: `match` or `deal`.
        reward: `win`, `points`, or a function of a `Transition`.
        encoding: a name, or a function of `Views`.
        observation: `flat`; or `dict`, `tianshou` or `rllib` for a dict that holds the mask too.
        illegal: `raise`, `penalize` or `forfeit`. It applies to the agents inside too.
        render_mode: `ansi`, `human` or `rgb_array`.
        render_seat: the seat whose view is drawn, by default the learner's; `all` opens the hands.
    """

    def __init__(
        self,
        size: int,
        rules: RulesLike = "two_player",
        *,
        opponent: Players = "random",
        partner: Players | None = None,
        seat: int | None = None,
        episode: str = "match",
        reward: RewardLike = "win",
        encoding: EncodingLike = "planes",
        observation: str = "flat",
        illegal: str = "penalize",
        render_mode: str | None = None,
        render_seat: int | str | None = None,
    ) -> None:
        self.rules = rules = as_rules(rules)
        self.encoding = encodings.encoding(encoding, rules)
        self.form = ObservationForm(observation, self.encoding)
        self.renderer = Renderer(rules, render_mode, render_seat)
        self._fixed_seat = optional_seat("seat", seat, rules)
        observation_bytes = self.encoding.size * self.encoding.dtype.itemsize
        self.games = GameArray(
            rules,
            size,
            episode=episode,
            reward=reward,
            illegal=illegal,
            extra_bytes=2 * observation_bytes,
        )
        self._remind = MaskReminder(ILLEGAL_MODES[self.games.on_illegal], _ADVICE)
        size = len(self.games)
        self.seats = np.zeros(size, np.int64)  # the learner's
        self.recent: deque[Array] = deque(maxlen=_RECENT_STEPS)
        self._seating = np.zeros((size, rules.players), np.int64)  # opponents, then partners
        self._unpaid = np.zeros(size, np.float32)
        self._started = False
        self._agent_seeds: np.random.SeedSequence | None = None
        self.given: dict[str, Players | None] = {}
        self._agents: dict[str, list[Agent]] = {"opponent": [], "partner": []}
        self.set_players("opponent", opponent)
        self.set_players("partner", partner)

    def set_players(self, role: str, players: Players | None) -> None:
        """Change the `opponent` or the `partner`, from the next move on."""
        listed = list(players) if isinstance(players, list | tuple) else [players]
        if role == "partner" and players is None:
            listed = []
        elif role == "partner" and not self.rules.teams:
            raise BeziqueError(f"{self.rules.name} has no partners, so leave partner out")
        elif not listed:
            raise BeziqueError(f"the {role} list is empty")
        agents = [as_agent(player) for player in listed]
        for agent in agents:
            agent.check_rules(self.rules)
        # An agent that stays keeps its chance and its memory.
        kept = {id(agent) for agent in self._players}
        self._seed_agents([agent for agent in agents if id(agent) not in kept])
        self.given[role], self._agents[role] = players, agents
        self._seat_agents(self.games.all_rows)

    def reset(
        self, seed: Seeds, options: Mapping[str, object] | None = None, rows: Rows = None
    ) -> None:
        """Start an episode in `rows`, by default all. A list of seeds has one for each game."""
        opening = Opening.read(self.rules, options)
        rows = self.games.checked_rows(rows)
        if len(rows) < len(self.games):
            self.check_started()
        if seed is not None:
            self._reseed(seed, rows)
        self.restart(rows, opening)

    def restart(self, rows: Array, opening: Opening = Opening()) -> None:  # noqa: B008
        """Deal each row's next episode, and play on to the learner's first decision."""
        # An agent inside may forfeit before the learner has moved. That is no episode.
        for _ in range(1000):
            self._deal(rows, opening)
            rows = rows[self.games.over[rows]]
            if not len(rows):
                return
        self._started = False
        raise BeziqueError("the opponent forfeits every game before the learner's first move")

    def step(self, rows: Array, actions: ArrayLike) -> Outcome:
        """Move for the learner in `rows`, then for the others until it must decide again."""
        self.check_started()
        try:
            moved = self.games.advance(rows, actions)
        except IllegalAction:
            raise
        except BaseException:  # a reward function failed after the move
            self._started = False
            raise
        self._credit(rows, moved.rewards, moved.illegal)
        self._play_others(rows)
        size = len(self.games)
        rewards, done, illegal = np.zeros(size, np.float32), *np.zeros((2, size), np.bool_)
        rewards[rows], self._unpaid[rows] = self._unpaid[rows], 0
        done[rows], illegal[rows] = self.games.over[rows], moved.illegal
        return Outcome(rewards, done, illegal)

    def observe(self, rows: Array | None = None) -> Observation:
        """The learner's observations in `rows`, by default in all."""
        # Until a game is over the learner is its mover, and seats need no checking.
        seats = self.seats[rows] if rows is not None else None
        if rows is None and self.games.over.any():
            seats = self.seats
        numbers = self.games.encode(self.encoding, rows, seats)
        if rows is None:
            self.recent.append(numbers[:_RECENT_GAMES].copy())
        return self.form(numbers, or_pass(self.games.masks(rows))) if self.form.keys else numbers

    def masks(self, rows: Rows = None) -> Array:
        """The learner's legal actions; none in a game that is over."""
        self.check_started()
        return self.games.masks(rows)

    def game(self, row: int) -> Game:
        """A copy of one game."""
        self.check_started()
        return self.games.game(row)

    def render(self, row: int) -> Rendering:
        return self.renderer(self.game(row), int(self.seats[row]))

    def check_started(self) -> None:
        if not self._started:
            raise BeziqueError(NOT_RESET)

    @property
    def _players(self) -> list[Agent]:
        return self._agents["opponent"] + self._agents["partner"]

    def _reseed(self, seed: Any, rows: Array) -> None:
        size, is_list = len(self.games), isinstance(seed, list | tuple) or np.ndim(seed) > 0
        if is_list and len(seed) != size:
            raise BeziqueError(f"give one seed or {size} of them, not {len(seed)}")
        seeds = list(seed) if is_list else [seed]
        keys = [int(seed_key(each)) for each in seeds if each is not None]
        self.games.reseed_rows(rows, [seeds[row] for row in rows] if is_list else keys[0])
        if keys and len(rows) == size:
            self._agent_seeds = np.random.SeedSequence(keys[0])
            self._seed_agents(self._players)

    def _seed_agents(self, agents: list[Agent]) -> None:
        if self._agent_seeds is not None:
            for agent, seeds in zip(agents, self._agent_seeds.spawn(len(agents)), strict=True):
                agent.reset(int(seeds.generate_state(1)[0]))

    def _deal(self, rows: Array, opening: Opening) -> None:
        games = self.games
        if opening.deck is None and opening.dealer is None:
            games.restart(rows)
        else:
            for row in rows.tolist():
                game = games.game(row)
                game.restart(opening.deck, opening.dealer)
                games.put(row, game)
        seat = self._fixed_seat if opening.seat is None else opening.seat
        self.seats[rows] = self._lots(rows, _SEAT_LOT, self.rules.players) if seat is None else seat
        self._seat_agents(rows)
        self._unpaid[rows] = 0
        self._play_others(rows)

    def _seat_agents(self, rows: Array) -> None:
        seats, (opponents, partners) = self.seats[rows], map(len, self._agents.values())
        self._seating[rows] = self._lots(rows, _OPPONENT_LOT, opponents)[:, None]
        if partners:
            across = (seats + self.rules.sides) % self.rules.players
            self._seating[rows, across] = opponents + self._lots(rows, _PARTNER_LOT, partners)
        self._seating[rows, seats] = NONE

    def _lots(self, rows: Array, lot: int, choices: int) -> Array:
        drawn = np.empty(len(rows), np.int64)
        _draw_lots(self.games.states, rows, lot, choices, drawn)
        return drawn

    def _play_others(self, rows: Array) -> None:
        # If an agent fails, a game is left on its turn, and only a reset can go on from there.
        self._started = False
        for turn in turns(self.games, self._players, self._seating, rows):
            self._credit(turn.rows, turn.rewards, turn.illegal)
        self._started = True

    def _credit(self, rows: Array, rewards: Array, illegal: Array) -> None:
        self._unpaid[rows] += rewards[np.arange(len(rows)), self.seats[rows]]
        if illegal.any():
            self._remind()


class OneSeatEnv:
    """The settings that every form shows, and those that can be changed while it runs."""

    _table: OneSeatGames

    def _adopt(self, table: OneSeatGames) -> None:
        self._table, self.rules, self.encoding = table, table.rules, table.encoding
        self.observation_form, self.reward_name = table.form, name_of_reward(table.games.reward)

    @property
    def opponent(self) -> Players | None:
        """The opponent as it was given. Assigning to it is `set_opponent`."""
        return self._table.given["opponent"]

    @opponent.setter
    def opponent(self, players: Players) -> None:
        self.set_opponent(players)

    @property
    def partner(self) -> Players | None:
        """The partner as it was given. Assigning to it is `set_partner`."""
        return self._table.given["partner"]

    @partner.setter
    def partner(self, players: Players | None) -> None:
        self.set_partner(players)

    def set_opponent(self, players: Players) -> None:
        """Change the opponent from its next move on, to anything that `opponent=` takes."""
        self._table.set_players("opponent", players)

    def set_partner(self, players: Players | None) -> None:
        """Change the partner from its next move on. With None it is the opponent again."""
        self._table.set_players("partner", players)


def name_of_reward(reward: RewardLike) -> str:
    return reward if isinstance(reward, str) else name_of(reward)
