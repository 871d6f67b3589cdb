"""`GameArray`: many games side by side, moved row by row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.compiler.jit import kernel
from bezique_env.compiler.memory import aligned, empty_records
from bezique_env.core import kernels
from bezique_env.core.layout import NONE, OVER, STATE, VIEW, Array
from bezique_env.core.rng import Seed, seed_key
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, IllegalAction, check_memory, one_of, whole_number
from bezique_env.fixed import Fixed
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import DRAWS, EPISODES, ILLEGAL_MODES, Game
from bezique_env.game.refusals import refusal
from bezique_env.game.rewards import REWARDS, RewardLike, Transition, checked_reward, shaped
from bezique_env.game.view import Origin, Views, raw
from bezique_env.observations import privileged
from bezique_env.observations.encodings import BuiltIn, built_in
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT, action_id

Rows: TypeAlias = ArrayLike | slice | None  # numbers, a mask or a slice; None is all
_INT64 = np.dtype(np.int64)
_OVER = np.array(OVER, np.int8)  # NumPy would convert a plain number at each comparison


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
    """Games that move only where told, and stay finished until `restart` is called.

    Row `i` has the stream that `(seed, first_row + i)` names, and row 0 that of `Game(seed=seed)`.
    The rows are undealt until their first `restart`. Wherever a method takes `rows`, that is row
    numbers, a boolean mask, a slice, or None for all.

    Args:
        rules, seed, episode, reward, draw, illegal: as for `Batch`.
        size: the number of games.
        first_row: lets several arrays share out one seed's games.
        extra_bytes: what the caller will hold for each game, so that too many are refused at once.

    `specs` and `states` are the rules and the whole games as compiled code reads them.
    """

    rules: Fixed[Rules] = Fixed()

    def __init__(
        self,
        rules: RulesLike,
        size: int,
        seed: int | None = None,
        *,
        episode: str = "deal",
        reward: RewardLike = "win",
        draw: str = "order",
        illegal: str = "raise",
        first_row: int = 0,
        extra_bytes: int = 0,
    ) -> None:
        single_deal = one_of("episode", episode, EPISODES) == "deal"
        draw_by_seat = one_of("draw", draw, DRAWS) == "seat"
        self._allocate(as_rules(rules), size, reward, illegal, extra_bytes, np.zeros)
        self.states["table"]["single_deal"] = single_deal
        self.states["table"]["phase"] = OVER
        self.states["draw_by_seat"] = draw_by_seat
        self.reseed(seed, first_row)

    def _allocate(
        self,
        rules: Rules,
        size: int,
        reward: RewardLike,
        illegal: str,
        extra_bytes: int,
        make: Callable[..., Array],
    ) -> None:
        self.rules, self.specs, self.origin = rules, spec_of(rules), Origin()
        self.reward = checked_reward(reward)
        self.by_points = self.reward != "win"  # a function is given the points
        self.on_illegal = ILLEGAL_MODES.index(one_of("illegal", illegal, ILLEGAL_MODES))
        size = whole_number("the number of games", size, 1, None)
        check_memory(size, "games", STATE.itemsize + VIEW.itemsize + extra_bytes)
        self.states = aligned((size,), STATE, make)
        self._earlier_episodes = np.zeros(size, np.int64)

    def __len__(self) -> int:
        return len(self.states)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, specs=spec_of(saved["rules"]))

    @classmethod
    def from_games(
        cls, games: Sequence[Game], *, reward: RewardLike = "win", illegal: str = "raise"
    ) -> GameArray:
        """Copies of `games`, which share their rules, to be played on from where they stand."""
        if not len(games) or not all(isinstance(game, Game) for game in games):
            raise BeziqueError("games must be a list of at least one Game")
        array = cls(games[0].rules, len(games), 0, reward=reward, illegal=illegal)
        for row, game in enumerate(games):
            array.put(row, game)
        return array

    @classmethod
    def of_worlds(
        cls, views: Views, n: int, seed: Seed, draw: str, deal: Callable[[Array, Array], None]
    ) -> GameArray:
        """`n` games for each view, whose states `deal` fills from a key for each."""
        by_seat, games = one_of("draw", draw, DRAWS) == "seat", object.__new__(cls)
        size = len(views) * whole_number("n", n, 1, None)
        games._allocate(views.rules, size, "win", "raise", 0, np.empty)
        deal(np.random.default_rng(seed_key(seed)).bit_generator.random_raw(size), games.states)
        games.states["draw_by_seat"] = by_seat
        return games

    @property
    def all_rows(self) -> Array:
        """Every row's number."""
        return np.arange(len(self))

    def reseed(self, seed: int | None, first_row: int = 0) -> None:
        """Make each row's next `restart` the first episode of this seed."""
        first_row = whole_number("first_row", first_row, 0, 1 << 62)
        kernels.seed_streams(self.states, seed_key(seed), first_row)
        self.origin = Origin()

    def reseed_rows(self, rows: Rows, seeds: int | Sequence[int | None] | None) -> None:
        """As `reseed`, for some rows.

        Given a list with a seed for each of `rows`, a row gets the deals of `Game(seed=...)`, and
        None leaves it its stream.
        """
        numbers = self.checked_rows(rows).tolist()
        if isinstance(seeds, Sequence | np.ndarray):
            if len(seeds) != len(numbers):
                raise BeziqueError(f"give one seed or {len(numbers)} of them, not {len(seeds)}")
            paired = zip(numbers, seeds, strict=True)
            streams = [(row, seed_key(seed), 0) for row, seed in paired if seed is not None]
        else:
            key = seed_key(seeds)
            streams = [(row, key, row) for row in numbers]
        for row, key, index in streams:
            # Its episodes count from 0 again, and bots must still be able to tell them apart.
            self._earlier_episodes[row] += self.states["episode"][row] + 1
            kernels.seed_streams(self.states[row : row + 1], key, index)

    def restart(self, rows: Rows = None) -> None:
        """Deal each row's next episode."""
        kernels.start_episodes(self.specs, self.states, self.checked_rows(rows), True)

    def copy_rows(self, sources: Rows, targets: Rows) -> None:
        """Overwrite some games with others, streams and all: this is how deals are mirrored."""
        records = raw(self.states)
        records[self.checked_rows(targets)] = records[self.checked_rows(sources)]

    def take(self, rows: Rows) -> GameArray:
        """A new array with copies of some games. A row may be named more than once."""
        rows, games = self.checked_rows(rows), object.__new__(type(self))
        illegal = ILLEGAL_MODES[self.on_illegal]
        games._allocate(self.rules, len(rows), self.reward, illegal, 0, np.empty)
        raw(self.states).take(rows, out=raw(games.states), mode="clip")  # which spares a copy
        return games

    def put(self, row: int, game: Game) -> None:
        """Overwrite a row with a copy of a game under the same rules."""
        if game.rules is not self.rules and game.rules != self.rules:
            raise BeziqueError(f"the game is {game.rules.name}, not {self.rules.name}")
        if game.states["outside_draws"][0]:
            raise BeziqueError('a game with draw="outside" cannot join others')
        row = whole_number("row", row, 0, len(self) - 1)
        before = self.states["episode"][row]
        raw(self.states)[row : row + 1] = raw(game.states)
        self._earlier_episodes[row] += before + 1 - self.states["episode"][row]

    @property
    def to_move(self) -> Array:
        """Each game's mover."""
        return self.states["table"]["to_move"].astype(np.int64)

    @property
    def over(self) -> Array:
        """Which games are finished, or not yet dealt."""
        return self.states["table"]["phase"] == _OVER

    def advance(self, rows: Rows, actions: ArrayLike) -> Moved:
        """Make one move in each of `rows`; if any action is refused, in none of them."""
        rows = self._distinct_rows(rows)
        return Moved(*self._move(rows, self._checked_actions(rows, actions, self.states["legal"])))

    def rewards(self, reward: str = "points", rows: Rows = None) -> Array:
        """Each seat's total so far of the reward `points` or `win`, as [rows, players]."""
        by_points, rows = one_of("reward", reward, REWARDS) == "points", self.checked_rows(rows)
        totals = np.empty((len(rows), self.rules.players))
        kernels.read_rewards(self.specs, self.states, rows, by_points, totals)
        return totals

    def forfeit(self, row: int, seat: int) -> None:
        """End a game against a seat that cannot go on."""
        seat = whole_number("seat", seat, 0, self.rules.players - 1)
        kernels.forfeit_seat(self.specs, self.states, int(self.checked_rows([row])[0]), seat)

    def results(self) -> Results:
        """Every game's scores, margins and winner."""
        shape = (len(self), self.rules.sides)
        results = Results(np.empty(shape, np.int64), np.empty(shape), np.empty(len(self), np.int64))
        kernels.read_results(self.specs, self.states, *results)
        return results

    def views(self, rows: Rows = None, seats: ArrayLike | None = None) -> Views:
        """The views of `seats`, by default of the movers."""
        rows = self.checked_rows(rows)
        return self._views(rows, self._seats_or_movers(seats, len(rows)))

    def encode(
        self,
        encoding: EncodingLike,
        rows: Rows = None,
        seats: ArrayLike | None = None,
        out: Array | None = None,
    ) -> Array:
        """The same as `views(rows, seats).encode(encoding)`, but with no copy of the views.

        `out` is an array to write into.
        """
        rows = self.checked_rows(rows)
        if isinstance(encoding, BuiltIn) and encoding.rules is not self.rules:
            encoding = built_in(encoding.name, self.rules, encoding.version)
        elif not callable(encoding):
            encoding = built_in(encoding, self.rules)
        if not isinstance(encoding, BuiltIn):
            observations = self.views(rows, seats).encode(encoding)
            if out is not None:
                check_buffer("out", out, observations.shape, observations.dtype)[...] = observations
            return observations if out is None else out
        form = (len(rows), encoding.size), encoding.dtype
        out = np.empty(*form) if out is None else check_buffer("out", out, *form)
        seats = self._seats_or_movers(seats, len(rows))
        encoding.write_seats(self.specs, self.states, rows, seats, out)
        return out

    def masks(self, rows: Rows = None, seats: ArrayLike | None = None) -> Array:
        """The legal actions of `seats`, by default of the movers, as [rows, 59]."""
        rows = self.checked_rows(rows)
        masks = np.empty((len(rows), ACTION_COUNT), np.bool_)
        kernels.write_seat_masks(self.states, rows, self._seats_or_movers(seats, len(rows)), masks)
        return masks

    def privileged(self, seats: ArrayLike | None = None) -> Array:
        """Every game's whole state, relative to `seats` (the movers). For critics only."""
        seats = self.to_move if seats is None else self._checked_seats(seats, len(self))
        out = np.empty((len(self), privileged.state_encoding(self.rules).size), np.int8)
        privileged.encode_states(self.specs, self.states, seats, out)
        return out

    def game(self, row: int) -> Game:
        """A copy of one game. It can be recorded if it is copied before its first move."""
        row = whole_number("row", row, -len(self), len(self) - 1) % len(self)
        return Game.from_states(self.rules, raw(self.states)[row : row + 1].copy().view(STATE))

    def checked_rows(self, rows: Rows) -> Array:
        """Row numbers fit for a kernel, from None (all), a slice, a mask or a list."""
        if rows is None:
            return self.all_rows
        if isinstance(rows, slice):
            return self.all_rows[rows].copy()
        array = _as_array("rows", rows)
        if array.dtype == np.bool_ and array.shape == (len(self),):
            return np.flatnonzero(array)
        return _checked_integers("rows", array, len(self.states))

    # These trust their arrays, so that a loop which made them need not check them again.

    def _move(self, rows: Array, actions: Array) -> tuple[Array, Array, Array]:
        count, function = len(rows), self.reward
        done, illegal = np.empty(count, np.bool_), np.empty(count, np.bool_)
        move = self.specs, self.states, rows, actions, self.on_illegal
        if not (callable(function) and count):
            earned = np.empty((count, self.rules.players))
            kernels.advance(*move, self.by_points, True, earned, done, illegal)
            return earned.astype(np.float32), done, illegal
        # One block for both, since freeing two makes the allocator give their pages back each time.
        seen = empty_records(2 * count, VIEW).reshape(2, count)
        earned = np.empty((2, count, self.rules.players), np.float32)
        kernels.advance_watched(*move, seen, earned, done, illegal)
        before, after = self._as_views(seen[0], rows), self._as_views(seen[1], rows)
        made = Transition(before, actions.copy(), after, before.seats, done.copy(), *earned)
        return shaped(function, made), done, illegal

    def _views(self, rows: Array, seats: Array) -> Views:
        records = empty_records(len(rows), VIEW)
        kernels.take_views(self.states, rows, seats, records)
        return self._as_views(records, rows)

    def _as_views(self, records: Array, rows: Array) -> Views:
        episodes = self.states["episode"][rows] + self._earlier_episodes[rows]
        return Views(self.rules, self.specs, records, self.origin, rows.copy(), episodes)

    def _checked_actions(self, rows: Array, actions: ArrayLike, legal_sets: Array) -> Array:
        try:
            given = np.asarray(actions)
        except ValueError:
            raise IllegalAction("actions must be a flat array of ids") from None
        if given.shape != rows.shape:
            raise IllegalAction(f"actions must have shape {rows.shape}, not {given.shape}")
        if given.dtype.kind not in "iu" and given.size:
            raise IllegalAction(f"actions must be integer ids, not {given.dtype}")
        array = _for_kernel(given)
        index = kernels.first_refused(legal_sets, rows, array, self.on_illegal)
        if index != NONE:
            row, action = int(rows[index]), int(given[index])
            try:
                reason = refusal(self.views([row])[0], action_id(action))
            except IllegalAction as error:
                reason = str(error)
            raise IllegalAction(f"row {row}: {reason}")
        return array

    def _distinct_rows(self, rows: Rows) -> Array:
        if rows is None:
            return np.arange(len(self.states))
        array = self.checked_rows(rows)
        if not _rising(array) and len(np.unique(array)) < len(array):
            raise BeziqueError("a row can be moved only once in a call")
        return array

    def _seats_or_movers(self, seats: ArrayLike | None, count: int) -> Array:
        if seats is not None:
            return self._checked_seats(seats, count)
        movers = np.empty(count, np.int64)
        movers.fill(NONE)
        return movers

    def _checked_seats(self, seats: ArrayLike, count: int) -> Array:
        array = _as_array("seats", seats)
        if array.shape not in ((), (count,)):
            raise BeziqueError(f"seats must be one seat or {count} of them, not {array.shape}")
        return _checked_integers(
            "seats", array if array.ndim else np.full(count, array), self.rules.players
        )


def _as_array(name: str, numbers: ArrayLike) -> Array:
    try:
        return np.asarray(numbers)
    except ValueError:
        raise BeziqueError(f"{name} must be a flat list of whole numbers") from None


def _checked_integers(name: str, array: Array, stop: int) -> Array:
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise BeziqueError(f"{name} must be a flat list of whole numbers")
    array = _for_kernel(array)
    if not all_within(array, 0, stop):
        raise BeziqueError(f"{name} must be from 0 to {stop - 1}")
    return array


def _for_kernel(array: Array) -> Array:
    return array if array.dtype is _INT64 and array.flags.carray else array.astype(_INT64)


# Kernels, since NumPy's reductions cost more than a move does in a few games.
@kernel
def all_within(numbers: Array, start: int, stop: int) -> bool:
    fits = True
    for number in numbers:
        fits &= (number >= start) & (number < stop)
    return fits


@kernel
def _rising(rows: Array) -> bool:
    rising = True
    for index in range(1, len(rows)):
        rising &= rows[index - 1] < rows[index]
    return rising


def check_buffer(
    name: str, array: object, shape: tuple[int, ...], dtype: np.dtype[np.generic]
) -> Array:
    """Return a caller's array if a kernel can write into it."""
    if isinstance(array, np.ndarray) and not np.ma.isMaskedArray(array):
        fits = array.shape == shape and array.dtype == dtype
        if fits and array.flags.carray:
            return array
    raise BeziqueError(f"{name} must be a writable {dtype} array of shape {shape}")
