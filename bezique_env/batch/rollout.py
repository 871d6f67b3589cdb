"""The one loop that plays many games among several agents, and the trajectories that it leaves."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.agent import as_agent
from bezique_env.batch.game_array import GameArray, Results, Rows, all_within
from bezique_env.compiler.intrinsics import lowest_bit
from bezique_env.compiler.jit import kernel
from bezique_env.core import kernels
from bezique_env.core.layout import NONE, Array
from bezique_env.core.rng import seed_key
from bezique_env.errors import BeziqueError, IllegalAction, check_memory, whole_number
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import Game
from bezique_env.game.protocols import (
    AgentLike,
    SupportsAct,
    SupportsDecide,
    supports,
)
from bezique_env.game.rewards import RewardLike
from bezique_env.game.view import Views, name_of
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

_ROW_BYTES = ACTION_COUNT + 100  # of a trajectory, beside its observation
_DEALS_A_MATCH = 4  # for judging the memory needed


@dataclass(eq=False)
class Turn:
    """One move in each game that is still in play.

    Attributes:
        rows: the games moved.
        seats: their movers.
        actions: what the movers gave; -1 for a forfeit.
        rewards: [rows, players].
        done: where the move ended the episode.
        illegal: where the action was fined or forfeited.
    """

    rows: Array
    seats: Array
    actions: Array
    rewards: Array
    done: Array
    illegal: Array

    def __post_init__(self) -> None:
        self._going_on = ~self.done

    def stop(self, rows: ArrayLike) -> None:
        """Leave some games as they stand. `rows` is their numbers, or a mask over `self.rows`."""
        rows = np.asarray(rows)
        self._going_on &= ~(rows if rows.dtype == np.bool_ else np.isin(self.rows, rows))


def turns(
    games: GameArray,
    players: Sequence[SupportsAct],
    seating: ArrayLike | None = None,
    rows: Rows = None,
    *,
    forced: bool = True,
) -> Iterator[Turn]:
    """Play games on from where they stand, and yield after each round of moves.

    In a round, each player is asked once, for all the games in which it is to move.

    Args:
        games: under `illegal="forfeit"`, a player may give -1 to forfeit.
        players: agents.
        seating: [games, seats] indices into `players`. A game waits at a seat of -1, which is the
            caller's to play. By default one player takes every seat, or each takes its own.
        rows: the games to play; by default all that are not over.
        forced: if False, a move with no alternative is made without asking.
    """
    seating = _checked_seating(seating, games, len(players))
    live = games._distinct_rows(rows)
    while played := play_round(games, players, seating, live, bool(forced)):
        turn = Turn(*played)
        yield turn
        live = played[0][turn._going_on]


def play_round(
    games: GameArray, players: Sequence[SupportsAct], seating: Array, rows: Array, forced: bool
) -> tuple[Array, Array, Array, Array, Array, Array] | None:
    """One round of `turns`, as the fields of a `Turn`; or None if no game can move.

    It trusts that the seating and the rows are fit for a kernel.
    """
    plan = np.empty((4, len(rows)), np.int64)
    count, only = _plan_round(games.states, rows, seating, forced, plan)
    if not count:
        return None
    rows, seats, actions = plan[0, :count], plan[1, :count], plan[3, :count]
    may_forfeit = games.on_illegal == kernels.FORFEIT
    if only != NONE:
        actions[:] = _answer(games, players[only], rows, seats, may_forfeit)
    else:
        movers = plan[2, :count]
        for number in np.bincount(movers + 1)[1:].nonzero()[0].tolist():
            its = movers == number
            actions[its] = _answer(games, players[number], rows[its], seats[its], may_forfeit)
    given = actions
    if may_forfeit and actions.min() == NONE:
        legal = games.states["legal"][rows]
        first_illegal = np.bitwise_count(legal ^ (legal + 1)) - 1
        given = np.where(actions == NONE, first_illegal, actions)
    rewards, done, illegal = games._move(rows, given)
    return rows, seats, actions, rewards, done, illegal


@kernel
def _plan_round(
    states: Array, rows: Array, seating: Array, forced: bool, plan: Array
) -> tuple[int, int]:
    """Write the row, seat, player to ask and forced action of each game that can move.

    Returns their number, and the player to ask if it is one for all of them, or else NONE.
    """
    count, only = 0, NONE
    for row in rows:
        legal, seat = states[row].legal, states[row].table.to_move
        player = seating[min(row, len(seating) - 1), seat]
        if legal and player != NONE:
            player = player if forced or legal & (legal - 1) else NONE
            only = player if count == 0 or player == only else NONE
            plan[0, count], plan[1, count] = row, seat
            plan[2, count], plan[3, count] = player, lowest_bit(legal)
            count += 1
    return count, only


def _answer(
    games: GameArray, player: SupportsAct, rows: Array, seats: Array, may_forfeit: bool
) -> Array:
    try:
        checked = actions = np.asarray(player.act(games._views(rows, seats)))
        if may_forfeit and actions.dtype.kind == "i":
            checked = np.where(actions == NONE, 0, actions)
        games._checked_actions(rows, checked, games.states["legal"])
    except IllegalAction as error:
        raise IllegalAction(f"the agent {name_of(player)!r}: {error}") from None
    return actions


def _checked_seating(seating: ArrayLike | None, games: GameArray, players: int) -> Array:
    """A row for each game, or one for all."""
    shape = len(games.states), games.rules.players
    if seating is None:
        if players not in (1, shape[1]):
            raise BeziqueError(f"give one player, or {shape[1]}, one a seat; not {players}")
        seating = np.arange(shape[1]) % players
    array = np.asarray(seating)
    if array.shape not in (shape, shape[1:]) or array.dtype.kind not in "iu":
        raise BeziqueError(f"seating must be whole numbers of shape {shape}, not {array.shape}")
    array = array.astype(np.int64, order="C").reshape(-1, shape[1])
    if not all_within(array.ravel(), NONE, players):
        raise BeziqueError(f"seating must be from -1 to {players - 1}")
    return array


@dataclass(frozen=True, eq=False, repr=False)
class Trajectories:
    """A row a move: game by game, and in the order played. `len` gives the number of rows.

    Attributes:
        observations: [rows, size] the mover's; the size is 0 with no encoding.
        masks: [rows, 59] its legal actions.
        actions: the ids played.
        seats: the movers.
        games: the game that each row is from.
        players: the mover's index among the players.
        rewards: what the seat earned from this decision up to its own next one.
        next: the row of that next decision, or -1.
        returns: its rewards from here to the end, undiscounted.
        extras: by name, the arrays that the players' `decide` gave.
        privileged: what the function `privileged` gave, or None.
        totals: [games, seats] all that each seat earned.
        results: each game's final scores, margins and winner.
    """

    observations: Array
    masks: Array
    actions: Array
    seats: Array
    games: Array
    players: Array
    rewards: Array
    next: Array
    returns: Array
    extras: dict[str, Array]
    privileged: Array | None
    totals: Array
    results: Results

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Trajectories: {len(self):,} moves of {len(self.totals):,} games>"


def rollout(
    rules: RulesLike,
    players: AgentLike | Sequence[AgentLike],
    games: int | Sequence[Game] | GameArray,
    seed: int | None = 0,
    episode: str = "deal",
    reward: RewardLike = "points",
    encoding: EncodingLike | None = "planes",
    *,
    forced: bool = True,
    seating: ArrayLike | None = None,
    keep: Collection[int] | None = None,
    privileged: Callable[[GameArray, Array], Array] | None = None,
    draw: str = "order",
) -> Trajectories:
    """Play whole episodes, and return every seat's trajectory.

    A player with a method `decide(views, observations)` is asked that way in place of `act`. It
    returns its actions and a dict of arrays with a row a view, such as log-probabilities, which
    come back as `extras`.

    Args:
        rules: a `Rules`, a preset's name or a rules file.
        players: one agent for every seat, or a list with one a seat. Names and bots will do.
        games: how many to deal. Or a list of `Game`s, whose copies are played on; or a
            `GameArray`, which is itself played on, under its own `reward`.
        seed: fixes the deals, and the chance of players that are given by name or class.
            Game 0 has the deals of `Game(seed=seed)`.
        episode: `deal` or `match`.
        reward: `points`, `win`, or a function of a `Transition`.
        encoding: a name, a function of `Views`, or None for no observations.
        forced: if False, a move with no alternative is made without asking, and has no row.
        seating: [games, seats] indices into a list of `players` of any length.
        keep: the indices of the players whose moves get rows; by default all.
        privileged: a function of the `GameArray` and some rows, for a critic to see hidden cards.
        draw: `order` or `seat`, as for `Game`.
    """
    rules, key = as_rules(rules), int(seed_key(seed))
    listed = list(players) if isinstance(players, list | tuple) else [players]
    agents = [as_agent(player, player_seed(key, number)) for number, player in enumerate(listed)]
    for agent in agents:
        agent.check_rules(rules)
    layout = None if encoding is None else encodings.encoding(encoding, rules)
    if isinstance(games, GameArray):
        array = games
    elif isinstance(games, list | tuple):
        array = GameArray.from_games(games, reward=reward)
    else:
        size = whole_number("the number of games", games, 1, None)
        _check_room(rules, size, episode, layout if keep is None or len(keep) else None)
        array = GameArray(rules, size, key, episode=episode, reward=reward, draw=draw)
        array.restart()
    if array.rules != rules:
        raise BeziqueError(f"the games are {array.rules.name}, not {rules.name}")

    book = _Book(array, layout, privileged)
    asked: list[SupportsAct] = list(agents)
    for number in range(len(agents)) if keep is None else keep:
        number = whole_number("a player to keep", number, 0, len(agents) - 1)
        asked[number] = _BookedPlayer(agents[number], number, book)
    for turn in turns(array, asked, seating, forced=forced):
        book.totals[turn.rows] += turn.rewards
    return book.close()


def player_seed(seed: int, number: int) -> int:
    """A seed for an agent, from which it cannot work back to the seed of the shuffles."""
    return int.from_bytes(hashlib.sha256(f"player {number} of {seed}".encode()).digest()[:4])


def _check_room(rules: Rules, games: int, episode: str, layout: Encoding | None) -> None:
    deals = 1 if episode == "deal" or rules.target is None else _DEALS_A_MATCH
    row = _ROW_BYTES + (layout.size * layout.dtype.itemsize if layout else 0)
    # The rows are held twice while they are sorted.
    check_memory(games, "games", 2 * deals * len(rules.deck) * row)


class _Book:
    """The kept decisions so far, in pieces."""

    def __init__(
        self,
        games: GameArray,
        layout: Encoding | None,
        privileged: Callable[[GameArray, Array], Array] | None,
    ) -> None:
        self.games, self.layout, self.privileged = games, layout, privileged
        self.totals = np.zeros((len(games), games.rules.players))
        self.pieces: list[dict[str, Array]] = []
        self.extras: list[dict[str, Array]] = []

    def close(self) -> Trajectories:
        if not self.pieces:
            self.pieces.append(self.seen(np.empty(0, np.int64), np.empty(0, np.int64)))
            self.pieces[0] |= dict.fromkeys(("actions", "players"), np.empty(0, np.int64))
        games = np.concatenate([piece["games"] for piece in self.pieces])
        places = np.empty(len(games), np.int64)
        places[np.argsort(games, kind="stable")] = np.arange(len(games))
        shares = np.split(
            places, np.cumsum([len(piece["games"]) for piece in self.pieces[:-1]], dtype=np.int64)
        )
        columns = _gathered(self.pieces, shares, len(games))
        earned, games, seats = columns.pop("earned"), columns["games"], columns["seats"]

        by_seat = np.lexsort((seats, games))
        earlier, later = by_seat[:-1], by_seat[1:]
        same = (games[earlier] == games[later]) & (seats[earlier] == seats[later])
        following = np.full(len(games), NONE)
        following[earlier[same]] = later[same]
        final = self.totals[games, seats]
        return Trajectories(
            rewards=(np.where(following == NONE, final, earned[following]) - earned).astype(
                np.float32
            ),
            next=following,
            returns=(final - earned).astype(np.float32),
            extras=_gathered(self.extras, shares, len(games)),
            privileged=columns.pop("privileged", None),
            totals=self.totals.astype(np.float32),
            results=self.games.results(),
            **columns,
        )

    def seen(self, rows: Array, seats: Array) -> dict[str, Array]:
        games, layout = self.games, self.layout
        piece = {
            "observations": games.encode(layout, rows)
            if layout
            else np.empty((len(rows), 0), np.int8),
            "masks": games.masks(rows),
            "seats": seats,
            "games": rows,
            "earned": self.totals[rows, seats],
        }
        if self.privileged and len(rows):
            piece["privileged"] = _a_row_each("privileged", self.privileged(games, rows), len(rows))
        return piece


class _BookedPlayer:
    """A player whose decisions go into the book."""

    def __init__(self, agent: SupportsAct, number: int, book: _Book) -> None:
        self.agent, self.name, self.number, self.book = agent, name_of(agent), number, book

    def act(self, views: Views) -> Array:
        count, piece = len(views), self.book.seen(views.rows.copy(), views.seats)
        if supports(self.agent, SupportsDecide):
            observations = piece["observations"] if self.book.layout else None
            actions, extras = self.agent.decide(views, observations)
        else:
            actions, extras = self.agent.act(views), {}
        piece |= {"actions": np.array(actions), "players": np.full(count, self.number)}
        self.book.pieces.append(piece)
        self.book.extras.append({name: _a_row_each(name, extras[name], count) for name in extras})
        return piece["actions"]


def _a_row_each(name: str, given: ArrayLike, count: int) -> Array:
    array = np.array(given)
    if array.shape[:1] != (count,):
        raise BeziqueError(f"{name} must have a row for each of {count} views, not {array.shape}")
    return array


def _gathered(pieces: list[dict[str, Array]], shares: list[Array], count: int) -> dict[str, Array]:
    """Whole columns, with each piece's rows at its share of the places, and zeros elsewhere."""
    columns: dict[str, Array] = {}
    for piece, places in zip(pieces, shares, strict=False):
        for name, rows in piece.items():
            if name not in columns:
                dtype = np.int64 if name == "actions" else rows.dtype
                columns[name] = np.zeros((count, *rows.shape[1:]), dtype)
            columns[name][places] = rows
    return columns
