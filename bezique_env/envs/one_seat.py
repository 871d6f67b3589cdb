"""Many games, each with one seat played from outside and the others by agents inside.

The Gymnasium and Stable-Baselines3 environments are all forms of this.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bezique_env.agent import Agent, as_agent
from bezique_env.batch.game_array import ILLEGAL_MODES, GameArray
from bezique_env.core import kernels
from bezique_env.core.intrinsics import expand_bits
from bezique_env.core.jit import KernelCompiler
from bezique_env.core.layout import NONE, OVER, Array
from bezique_env.core.rng import below, branch, seed_key
from bezique_env.envs.common import NOT_RESET, MaskReminder, Opening, Renderer, optional_seat
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.observations import encodings, planes
from bezique_env.rules import RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

kernel = KernelCompiler(Path(__file__))

# Branches of an episode's random stream. Its shuffles use those from 0 up.
_SEAT_LOT, _OPPONENT_LOT, _PARTNER_LOT = -1, -2, -3


@kernel
def _draw_lots(states: Array, rows: Array, lot: int, choices: int, drawn: Array) -> None:
    """Lots come from each game's own stream, so they do not depend on the number of games."""
    for row in rows:
        episode_key = branch(states[row].stream, states[row].episode)
        drawn[row] = below(branch(episode_key, lot), choices)


@kernel
def _find_movers(states: Array, rows: Array, cast: Array, movers: Array) -> None:
    """The inside agent to move in each of `rows`: NONE if the learner is, or nobody."""
    for index in range(len(rows)):
        table = states[rows[index]].table
        movers[index] = NONE if table.phase == OVER else cast[rows[index], table.to_move]


@kernel
def _write_masks(states: Array, masks: Array) -> None:
    for row in range(len(states)):
        expand_bits(masks, row * ACTION_COUNT, states[row].legal, ACTION_COUNT)


class Turn(NamedTuple):
    """What followed the learner's move, in every game."""

    rewards: Array  # earned until its next decision
    done: Array
    illegal: Array


class OneSeatGames:
    """Between calls, each game is over or waits for the learner. None restarts by itself."""

    def __init__(
        self,
        size: int,
        rules: RulesLike = "two_player",
        *,
        opponent: Any = "random",
        partner: Any = None,
        seat: int | None = None,
        episode: str = "match",
        reward: str = "win",
        encoding: str = "planes",
        illegal: str = "penalize",
        render_mode: str | None = None,
        render_seat: int | str | None = None,
    ) -> None:
        self.rules = rules = as_rules(rules)
        self.encoding = encodings.encoding(encoding, rules)
        self.renderer = Renderer(rules, render_mode, render_seat)
        self._fixed_seat = optional_seat("seat", seat, rules)
        if partner is not None and not rules.teams:
            raise BeziqueError(f"{rules.name} has no partners, so leave partner out")
        observation_bytes = self.encoding.size * self.encoding.dtype.itemsize
        self.games = GameArray(
            rules,
            size,
            episode=episode,
            reward=reward,
            illegal=illegal,
            extra_bytes=2 * observation_bytes,
        )
        self._opponents = self._agents_from("opponent", opponent)
        self._partners = [] if partner is None else self._agents_from("partner", partner)
        self._agents = self._opponents + self._partners
        self._remind = MaskReminder(
            ILLEGAL_MODES[self.games.on_illegal], 'action_masks() or info["action_mask"]'
        )
        size = len(self.games)
        self.seats = np.zeros(size, np.int64)  # the learner's
        self._cast = np.zeros((size, rules.players), np.int64)  # each seat's place in `_agents`
        self._unpaid = np.zeros(size, np.float32)
        self._started = False

    def reset(
        self, seed: int | Sequence[int] | None, options: Any = None, rows: Any = None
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
        self._deal(rows, opening)
        # An agent inside may forfeit before the learner has moved. That is no episode.
        for _ in range(1000):
            rows = rows[self.games.over[rows]]
            if not len(rows):
                return
            self._deal(rows, opening)
        self._started = False
        raise BeziqueError("the opponent forfeits every game before the learner's first move")

    def step(self, rows: Array, actions: Any) -> Turn:
        """Move for the learner in `rows`, then for the others until it must decide again."""
        self.check_started()
        moved = self.games.advance(rows, actions)
        self._credit(rows, moved.rewards, moved.illegal)
        self._play_others(rows)
        size = len(self.games)
        turn = Turn(np.zeros(size, np.float32), np.zeros(size, np.bool_), np.zeros(size, np.bool_))
        turn.rewards[rows], self._unpaid[rows] = self._unpaid[rows], 0
        turn.done[rows], turn.illegal[rows] = self.games.over[rows], moved.illegal
        return turn

    def observe(self, rows: Array | None = None) -> Array:
        games, name = self.games, self.encoding.name
        if rows is None and name == "planes" and not games.over.any():
            # The learner is the mover everywhere, so no views need be copied.
            observations = np.empty((len(games), self.encoding.size), np.int8)
            planes.encode_movers(games.specs, games.states, observations)
            return observations
        return games.views(rows, self.seats if rows is None else self.seats[rows]).encode(name)

    def masks(self, dtype: type = np.bool_) -> Array:
        self.check_started()
        masks: Array = np.empty((len(self.games), ACTION_COUNT), np.int8)
        _write_masks(self.games.states, masks)
        return masks.view(dtype)

    def render(self, row: int) -> Any:
        self.check_started()
        return self.renderer(self.games.game(row), int(self.seats[row]))

    def check_started(self) -> None:
        if not self._started:
            raise BeziqueError(NOT_RESET)

    def _agents_from(self, role: str, players: Any) -> list[Agent]:
        listed = players if isinstance(players, list | tuple) else [players]
        if not listed:
            raise BeziqueError(f"the {role} list is empty")
        agents = [as_agent(player) for player in listed]
        for agent in agents:
            agent.check_rules(self.rules)
        return agents

    def _reseed(self, seed: Any, rows: Array) -> None:
        games = self.games
        if isinstance(seed, list | tuple | np.ndarray):
            if len(seed) != len(games):
                raise BeziqueError(f"give one seed or {len(games)} of them, not {len(seed)}")
            streams = [(seed_key(each), 0) for each in seed]
        else:
            key = seed_key(seed)
            streams = [(key, row) for row in range(len(games))]
        if len(rows) == len(games):
            games.reseed(0)  # to bots that keep memory, these are now other games
            agent_seeds = np.random.SeedSequence(int(streams[0][0])).spawn(len(self._agents))
            for agent, agent_seed in zip(self._agents, agent_seeds, strict=True):
                agent.reset(int(agent_seed.generate_state(1)[0]))
        for row in rows.tolist():
            kernels.seed_streams(games.states[row : row + 1], *streams[row])

    def _deal(self, rows: Array, opening: Opening) -> None:
        games = self.games
        if opening.deck is None and opening.dealer is None:
            games.restart(rows)
        else:
            for row in rows.tolist():
                game = games.game(row)
                opening.start(game)
                games.put(row, game)
        seat = self._fixed_seat if opening.seat is None else opening.seat
        seats = self._lots(rows, _SEAT_LOT, self.rules.players) if seat is None else seat
        self.seats[rows] = seats
        self._cast[rows] = self._lots(rows, _OPPONENT_LOT, len(self._opponents))[:, None]
        if self._partners:
            partners = self._lots(rows, _PARTNER_LOT, len(self._partners))
            across = (seats + self.rules.sides) % self.rules.players
            self._cast[rows, across] = len(self._opponents) + partners
        self._cast[rows, seats] = NONE
        self._unpaid[rows] = 0
        self._play_others(rows)

    def _lots(self, rows: Array, lot: int, choices: int) -> Array:
        drawn = np.empty(len(self.games), np.int64)
        _draw_lots(self.games.states, rows, lot, choices, drawn)
        return drawn[rows]

    def _play_others(self, rows: Array) -> None:
        # If an agent fails, a game is left on its turn, and only a reset can go on from there.
        self._started = False
        while True:
            movers = np.empty(len(rows), np.int64)
            _find_movers(self.games.states, rows, self._cast, movers)
            waiting = movers != NONE
            rows, movers = rows[waiting], movers[waiting]
            if not len(rows):
                break
            for index, agent in enumerate(self._agents):
                if len(its_rows := rows[movers == index]):
                    self._play(agent, its_rows)
        self._started = True

    def _play(self, agent: Agent, rows: Array) -> None:
        try:
            moved = self.games.advance(rows, agent.act(self.games.views(rows)))
        except IllegalAction as error:
            raise IllegalAction(f"the agent {agent.name!r} inside the game: {error}") from None
        self._credit(rows, moved.rewards, moved.illegal)

    def _credit(self, rows: Array, rewards: Array, illegal: Array) -> None:
        self._unpaid[rows] += rewards[np.arange(len(rows)), self.seats[rows]]
        if illegal.any():
            self._remind()
