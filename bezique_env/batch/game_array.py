"""Many games side by side, moved row by row. `Batch`, the arena and the adapters build on it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import NONE, OVER, STATE, VIEW, Array
from bezique_env.core.rng import seed_key
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, IllegalAction, one_of, whole_number
from bezique_env.game.game import DRAWS, EPISODES, Game
from bezique_env.game.refusals import refusal
from bezique_env.game.view import Origin, Views, raw
from bezique_env.observations import privileged
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import action_id

REWARDS = ("win", "points")
ILLEGAL_MODES = ("raise", "penalize", "forfeit")  # in the order of the kernels' constants


class Moved(NamedTuple):
    """What a move did in each of the rows moved."""

    rewards: Array  # [rows, players]
    done: Array
    illegal: Array


class Results(NamedTuple):
    """How every game stands."""

    scores: Array  # [games, sides]
    margins: Array  # [games, sides], as `Game.margins`
    winner: Array  # a side, or -1


class GameArray:
    """Games that stay finished until `restart` is called.

    Row `i` has the stream that `(seed, first_row + i)` names, and row 0 that of `Game(seed=seed)`.
    The rows are undealt until their first `restart`.
    """

    def __init__(
        self,
        rules: RulesLike,
        size: int,
        seed: int | None = None,
        *,
        episode: str = "deal",
        reward: str = "win",
        draw: str = "order",
        illegal: str = "raise",
        first_row: int = 0,
        extra_bytes: int = 0,
    ) -> None:
        self.rules: Rules = as_rules(rules)
        self.specs = spec_of(self.rules)
        self.by_points = one_of("reward", reward, REWARDS) == "points"
        self.on_illegal = ILLEGAL_MODES.index(one_of("illegal", illegal, ILLEGAL_MODES))
        single_deal = one_of("episode", episode, EPISODES) == "deal"
        draw_by_seat = one_of("draw", draw, DRAWS) == "seat"
        size = whole_number("the number of games", size, 1, None)
        _check_memory(size, STATE.itemsize + extra_bytes)
        self.states = np.zeros(size, STATE)
        self.states["table"]["single_deal"] = single_deal
        self.states["table"]["phase"] = OVER
        self.states["draw_by_seat"] = draw_by_seat
        self.all_rows = np.arange(size)
        self.reseed(seed, first_row)

    def __len__(self) -> int:
        return len(self.states)

    def reseed(self, seed: int | None, first_row: int = 0) -> None:
        """Make each row's next `restart` the first episode of this seed."""
        kernels.seed_streams(self.states, seed_key(seed), first_row)
        self.origin = Origin()

    def restart(self, rows: Any = None) -> None:
        """Deal each row's next episode."""
        kernels.start_episodes(self.specs, self.states, self.checked_rows(rows), True)

    def copy_rows(self, sources: Any, targets: Any) -> None:
        """Overwrite some games with others, streams and all: this is how deals are mirrored."""
        records = raw(self.states)
        records[self.checked_rows(targets)] = records[self.checked_rows(sources)]

    def put(self, row: int, game: Game) -> None:
        """Overwrite a row with a copy of a game under the same rules."""
        if game.rules != self.rules:
            raise BeziqueError(f"the game is {game.rules.name}, not {self.rules.name}")
        raw(self.states)[self.checked_rows([row])] = raw(game._states)

    @property
    def to_move(self) -> Array:
        return self.states["table"]["to_move"].astype(np.int64)

    @property
    def over(self) -> Array:
        return self.states["table"]["phase"] == OVER

    @property
    def legal_bits(self) -> Array:
        """Each mover's legal actions, one bit an action."""
        return self.states["legal"].copy()

    def advance(self, rows: Any, actions: Any) -> Moved:
        """Make one move in each of `rows`; on an error, in none of them."""
        rows = self.checked_rows(rows)
        if rows is not self.all_rows and not _all_different(rows):
            raise BeziqueError("a row can be moved only once in a call")
        actions = self.checked_actions(rows, actions, self.states["legal"])
        count = len(rows)
        rewards = np.empty((count, self.rules.players), np.float32)
        moved = Moved(rewards, np.empty(count, np.bool_), np.empty(count, np.bool_))
        kernels.advance(
            self.specs, self.states, rows, actions, self.on_illegal, self.by_points, *moved
        )
        return moved

    def forfeit(self, row: int, seat: int) -> None:
        """End a game against a seat that cannot go on."""
        seat = whole_number("seat", seat, 0, self.rules.players - 1)
        kernels.forfeit_seat(self.specs, self.states, int(self.checked_rows([row])[0]), seat)

    def results(self) -> Results:
        shape = (len(self), self.rules.sides)
        results = Results(np.empty(shape, np.int64), np.empty(shape), np.empty(len(self), np.int64))
        kernels.read_results(self.specs, self.states, *results)
        return results

    def views(self, rows: Any = None, seats: Any = None) -> Views:
        """The views of `seats`, by default of the movers."""
        rows = self.checked_rows(rows)
        seats = np.full(len(rows), NONE) if seats is None else self._checked_seats(seats, len(rows))
        records = np.empty(len(rows), VIEW)
        kernels.take_views(self.states, rows, seats, records)
        episodes = self.states["episode"][rows]
        return Views(self.rules, self.specs, records, self.origin, rows.copy(), episodes)

    def privileged(self, seats: Any = None) -> Array:
        """Every game's whole state, relative to `seats` (the movers). For critics only."""
        seats = self.to_move if seats is None else self._checked_seats(seats, len(self))
        out = np.empty((len(self), privileged.state_encoding(self.rules).size), np.int8)
        privileged.encode_states(self.specs, self.states, seats, out)
        return out

    def game(self, row: int) -> Game:
        """A copy of one game. It can be recorded if it is copied before its first move."""
        row = whole_number("row", row, -len(self), len(self) - 1) % len(self)
        return Game._from_state(self.rules, raw(self.states)[row : row + 1].copy().view(STATE))

    def checked_rows(self, rows: Any) -> Array:
        """Row numbers fit for a kernel, from None (all), a slice, a mask or a list."""
        if rows is None or rows is self.all_rows:
            return self.all_rows
        if isinstance(rows, slice):
            return self.all_rows[rows].copy()
        array = np.asarray(rows)
        if array.dtype == np.bool_ and array.shape == (len(self),):
            return np.flatnonzero(array)
        return _checked_integers("rows", array, len(self))

    def checked_actions(self, rows: Array, actions: Any, legal_sets: Array) -> Array:
        """Action ids fit for a kernel, one for each of `rows`, given every game's legal ones."""
        try:
            given = np.asarray(actions)
        except ValueError:
            raise IllegalAction("actions must be a flat array of ids") from None
        if given.shape != rows.shape:
            raise IllegalAction(f"actions must have shape {rows.shape}, not {given.shape}")
        if given.dtype.kind not in "iu" and given.size:
            raise IllegalAction(f"actions must be integer ids, not {given.dtype}")
        array = np.require(given, np.int64, ("C", "A", "W"))
        index = kernels.first_refused(legal_sets, rows, array, self.on_illegal)
        if index != NONE:
            row, action = int(rows[index]), int(given[index])
            try:
                reason = refusal(self.views([row])[0], action_id(action))
            except IllegalAction as error:
                reason = str(error)
            raise IllegalAction(f"row {row}: {reason}")
        return array

    def _checked_seats(self, seats: int | Sequence[int] | Array, count: int) -> Array:
        array = np.asarray(seats)
        if array.shape not in ((), (count,)):
            raise BeziqueError(f"seats must be one seat or {count} of them, not {array.shape}")
        return _checked_integers("seats", np.full(count, array), self.rules.players)


def _checked_integers(name: str, array: Array, stop: int) -> Array:
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise BeziqueError(f"{name} must be a flat list of whole numbers")
    if array.size and (array.min() < 0 or array.max() >= stop):
        raise BeziqueError(f"{name} must be from 0 to {stop - 1}")
    return np.require(array, np.int64, ("C", "A", "W"))


def _all_different(rows: Array) -> bool:
    return bool((rows[1:] > rows[:-1]).all()) or len(np.unique(rows)) == len(rows)


def _check_memory(games: int, bytes_each: int) -> None:
    try:
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, ValueError):  # Windows cannot say
        available = 1 << 40
    if games * bytes_each > available:
        raise BeziqueError(
            f"{games:,} games need {games * bytes_each >> 30:,} GiB, and this machine has "
            f"{available >> 30:,} GiB: use at most {available // bytes_each:,}"
        )
