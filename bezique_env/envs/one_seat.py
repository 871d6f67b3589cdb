"""Many games, each with one seat played from outside and the others by agents inside.

The Gymnasium and Stable-Baselines3 environments are all forms of this.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.agent import Agent
from bezique_env.batch.game_array import GameArray, Rows
from bezique_env.batch.rollout import play_round
from bezique_env.compiler.intrinsics import expand_bits
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.layout import NONE, OVER, Array, State
from bezique_env.core.rng import below, branch, seed_key
from bezique_env.envs.common import (
    NOT_RESET,
    MaskReminder,
    Observation,
    ObservationForm,
    Opening,
    Renderer,
    Rendering,
    checked_switch,
    optional_seat,
)
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.fixed import Fixed
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import ILLEGAL_MODES, Game
from bezique_env.game.protocols import (
    AgentLike,
)
from bezique_env.game.rewards import RewardLike
from bezique_env.game.view import name_of
from bezique_env.mixture import Mixture, drawn
from bezique_env.observations.encodings import BuiltIn, Encoding
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT, PASS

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


# Kernels, since each of NumPy's calls costs more than a move does in a few games.
@helper
def _lot(state: State, lot: int) -> np.uint64:
    """Lots come from each game's own stream, so they do not depend on the number of games."""
    return branch(branch(state.stream, state.episode), lot)


@kernel
def _draw_seats(states: Array, rows: Array, players: int, seats: Array) -> None:
    for row in rows:
        seats[row] = below(_lot(states[row], _SEAT_LOT), players)


@kernel
def _draw_agents(
    states: Array, rows: Array, seats: Array, opponents: Array, partners: Array, seating: Array
) -> None:
    players = seating.shape[1]
    for row in rows:
        for seat in range(players):
            seating[row, seat] = drawn(opponents, _lot(states[row], _OPPONENT_LOT))
        if len(partners):
            across = (seats[row] + players // 2) % players
            seating[row, across] = len(opponents) + drawn(partners, _lot(states[row], _PARTNER_LOT))
        seating[row, seats[row]] = NONE


@kernel
def _add_rewards(rows: Array, seats: Array, rewards: Array, illegal: Array, unpaid: Array) -> bool:
    """Add what a move earned the learner, and tell whether any action was illegal."""
    any_illegal = False
    for index in range(len(rows)):
        unpaid[rows[index]] += rewards[index, seats[rows[index]]]
        any_illegal |= illegal[index]
    return any_illegal


@kernel
def _pay_out(states: Array, rows: Array, unpaid: Array, rewards: Array, done: Array) -> None:
    for row in rows:
        rewards[row], unpaid[row] = unpaid[row], 0
        done[row] = states[row].table.phase == OVER


@kernel
def _write_masks(states: Array, when_over: int, masks: Array) -> None:
    for row in range(len(states)):
        expand_bits(masks, row * ACTION_COUNT, states[row].legal or when_over, ACTION_COUNT)


class OneSeatGames:
    """Between calls, each game is over or waits for the learner. None restarts by itself.

    Args:
        size: the number of games.
        rules: a `Rules`, a preset's name or a rules file.
        opponent: an agent, its name or path, a bot, a function of a view, or a live SB3 model.
            A list is an even `Mixture`: one is drawn each episode for all the opposing seats.
        partner: the same choices, where the rules have teams; by default the opponent.
        seat: the learner's; by default it is drawn each episode.
        episode: `match` or `deal`.
        reward: `win`, `points`, or a function of a `Transition`.
        encoding: a name, or a function of `Views`.
        observation: `flat`; or `dict`, `tianshou` or `rllib` for a dict that holds the mask too.
        illegal: `raise`, `penalize` or `forfeit`. It applies to the agents inside too.
        render_mode: `ansi`, `human` or `rgb_array`.
        render_seat: the seat whose view is drawn, by default the learner's; `all` opens the hands.
        full_info: whether every info has `winner` and `scores`, and not only an episode's last.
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
        full_info: bool = False,
    ) -> None:
        self.full_info = checked_switch("full_info", full_info)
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
        self._all_rows = self.games.all_rows
        self.seats = np.zeros(size, np.int64)  # the learner's
        self.recent: deque[Array] = deque(maxlen=_RECENT_STEPS)
        self._seating = np.zeros((size, rules.players), np.int64)  # opponents, then partners
        self._unpaid = np.zeros(size, np.float32)
        self._started = False
        self._agent_seeds: np.random.SeedSequence | None = None
        self.given: dict[str, Players | None] = {}
        self._agents: dict[str, list[Agent]] = {"opponent": [], "partner": []}
        self._bounds = dict.fromkeys(self._agents, np.empty(0))  # of each role's mixture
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
        agents, bounds = [], np.empty(0)
        if listed:  # the members sit at the table themselves, so that the lots are the games' own
            mixture = players if type(players) is Mixture else Mixture(listed)
            mixture.check_rules(self.rules)
            agents, bounds = list(mixture.members), mixture.bounds
        # An agent that stays keeps its chance and its memory.
        kept = {id(agent) for agent in self._players}
        self._seed_agents([agent for agent in agents if id(agent) not in kept])
        self.given[role], self._agents[role], self._bounds[role] = players, agents, bounds
        self._seat_agents(self._all_rows)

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

    def step(self, actions: ArrayLike, rows: Array | None = None) -> tuple[Array, Array, Array]:
        """Move for the learner, then for the others until it must decide again.

        `rows` are the games that `actions` are for, by default all. For every game, it returns
        what the learner earned meanwhile, whether the game ended and whether the move was illegal.
        """
        self.check_started()
        try:
            earned, _, illegal = self.games.advance(rows, actions)
        except IllegalAction as error:
            if " is illegal: " in str(error):  # and not merely of the wrong form
                raise IllegalAction(f"{error}. {_ADVICE}") from None
            raise
        except BaseException:  # a reward function failed after the move
            self._started = False
            raise
        size, moving = len(self.seats), self._all_rows if rows is None else rows
        if _add_rewards(moving, self.seats, earned, illegal, self._unpaid):
            self._remind()
        self._play_others(moving)
        rewards, done = np.zeros(size, np.float32), np.zeros(size, np.bool_)
        _pay_out(self.games.states, moving, self._unpaid, rewards, done)
        if rows is not None:
            flags, illegal = illegal, np.zeros(size, np.bool_)
            illegal[rows] = flags
        return rewards, done, illegal

    def observe(self, rows: Array | None = None) -> Observation:
        """The learner's observations in `rows`, by default in all."""
        games, encoding = self.games, self.encoding
        seen, seats = (self._all_rows, self.seats) if rows is None else (rows, self.seats[rows])
        if isinstance(encoding, BuiltIn):
            numbers = np.empty((len(seen), encoding.size), encoding.dtype)
            encoding.write_seats(games.specs, games.states, seen, seats, numbers)
        else:
            numbers = games.encode(encoding, seen, seats)
        if rows is None:
            self.recent.append(numbers[:_RECENT_GAMES].copy())
        if not self.form.keys:
            return numbers
        masks = self.masks(or_pass=True)
        return self.form(numbers, masks if rows is None else masks[rows])

    def masks(self, or_pass: bool = False) -> Array:
        """The learner's legal actions. A game that is over has none, or else only `pass`."""
        self.check_started()
        masks = np.empty((len(self.seats), ACTION_COUNT), np.bool_)
        _write_masks(self.games.states, or_pass << PASS, masks)
        return masks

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
        if seat is None:
            _draw_seats(games.states, rows, self.rules.players, self.seats)
        else:
            self.seats[rows] = seat
        self._seat_agents(rows)
        self._unpaid[rows] = 0
        self._play_others(rows)

    def _seat_agents(self, rows: Array) -> None:
        opponents, partners = self._bounds.values()
        _draw_agents(self.games.states, rows, self.seats, opponents, partners, self._seating)

    def _play_others(self, rows: Array) -> None:
        # If an agent fails, a game is left on its turn, and only a reset can go on from there.
        self._started = False
        players = self._players
        while played := play_round(self.games, players, self._seating, rows, True):
            rows, _, _, rewards, _, illegal = played
            if _add_rewards(rows, self.seats, rewards, illegal, self._unpaid):
                self._remind()
        self._started = True


class OneSeatEnv:
    """The settings that every form shows, and those that can be changed while it runs."""

    _table: OneSeatGames
    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[Encoding] = Fixed()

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
