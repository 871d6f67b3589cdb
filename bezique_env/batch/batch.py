"""`Batch`: many games stepped together, for training."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.batch.game_array import GameArray, Rows, check_buffer
from bezique_env.batch.stepping import step_games
from bezique_env.compiler.memory import aligned
from bezique_env.core import kernels
from bezique_env.core.layout import NONE, Array
from bezique_env.errors import BeziqueError, whole_number
from bezique_env.fixed import Fixed
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.game import Game
from bezique_env.game.rewards import RewardLike
from bezique_env.game.view import Views
from bezique_env.observations import planes
from bezique_env.observations.encodings import BuiltIn, Encoding
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

# Games moved and encoded in one go: few enough that they are still in the cache when encoded.
_CHUNK = 2048
_NO_ACTIONS, _NO_PLANES = np.empty(0, np.int64), np.empty((0, 0), np.int8)


@dataclass(frozen=True, eq=False)
class Step:
    """The outcome of a move in every game. Where `done`, the first three are of the next game."""

    observation: Array  # [games, size], the mover's
    mask: Array  # [games, actions]
    to_move: Array  # [games]
    rewards: Array  # [games, players]
    done: Array  # [games]
    illegal: Array  # [games], where an action was fined or forfeited
    final_scores: Array  # [games, sides], 0 unless done
    final_margins: Array  # [games, sides], 0 unless done
    winner: Array  # [games], a side; -1 for a draw or unless done


class Batch:
    """Games that restart as they finish. Results depend on neither `size` nor `threads`.

    Args:
        rules: a `Rules`, a preset's name or a rules file.
        size: the number of games.
        seed: fixes every shuffle. Game 0 has the deals of `Game(seed=seed)`.
        episode: `deal` or `match`.
        reward: `win`, `points`, or a function of a `Transition`.
        encoding: a built-in encoding's name, or a function of `Views`.
        draw: `order` or `seat`, as for `Game`.
        illegal: `raise`, `penalize` or `forfeit`.
        threads: how many share the compiled work.
    """

    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[Encoding] = Fixed()

    def __init__(
        self,
        rules: RulesLike,
        size: int,
        seed: int | None = None,
        *,
        episode: str = "deal",
        reward: RewardLike = "win",
        encoding: EncodingLike = "planes",
        draw: str = "order",
        illegal: str = "raise",
        threads: int = 1,
    ) -> None:
        self.rules = as_rules(rules)
        self.encoding = encodings.encoding(encoding, self.rules)
        self.threads = whole_number("threads", threads, 1, 1024)
        self._games = GameArray(
            self.rules,
            size,
            seed,
            episode=episode,
            reward=reward,
            draw=draw,
            illegal=illegal,
            # Two steps' arrays are alive while one replaces the other.
            extra_bytes=2 * (self.encoding.size * self.encoding.dtype.itemsize + 200),
        )
        size, sides = len(self._games), self.rules.sides
        self._layout: dict[str, tuple[tuple[int, ...], np.dtype[np.generic]]] = {
            "observation": ((size, self.encoding.size), self.encoding.dtype),
            "mask": ((size, ACTION_COUNT), np.dtype(np.bool_)),
            "to_move": ((size,), np.dtype(np.int64)),
            "rewards": ((size, self.rules.players), np.dtype(np.float32)),
            "done": ((size,), np.dtype(np.bool_)),
            "illegal": ((size,), np.dtype(np.bool_)),
            "final_scores": ((size, sides), np.dtype(np.int64)),
            "final_margins": ((size, sides), np.dtype(np.float64)),
            "winner": ((size,), np.dtype(np.int64)),
        }
        self._started = False
        self._one_pass = self.encoding == encodings.encoding("planes", self.rules, planes.VERSION)
        self._rows, self._movers = np.arange(size), np.full(size, NONE)
        # Kept apart from the states, so that choosing and checking need not load each from memory.
        self._legal_sets = np.zeros(size, np.int64)
        self._dice = self._games.states["stream"].copy()

    def __len__(self) -> int:
        return len(self._games)

    def reset(self, seed: int | None = None) -> Step:
        """Deal new games: the next of each row's stream, or the first of a new seed's."""
        if seed is not None:
            self._games.reseed(seed)
            self._dice = self._games.states["stream"].copy()
        self._games.restart()
        self._started = True
        step = self._new_step(np.zeros)
        step.winner.fill(NONE)
        self._run(_NO_ACTIONS, step)
        return step

    def step(self, actions: ArrayLike, out: Step | None = None) -> Step:
        """Make one move in every game. The arrays are fresh, unless `out` is given to be reused."""
        games = self._dealt()
        if out is None:
            out = self._new_step(np.empty)
        else:
            self._check_buffers(out)
        # A copy, since the caller's array might be one of the buffers about to be written.
        actions = games._checked_actions(self._rows, actions, self._legal_sets).copy()
        out.final_scores.fill(0)
        out.final_margins.fill(0)
        out.winner.fill(NONE)
        if callable(games.reward):
            self._step_shaped(actions, out)
            actions = _NO_ACTIONS
        self._run(actions, out)
        return out

    def random_actions(self) -> Array:
        """A uniformly random legal action for every game."""
        actions = np.empty(len(self._dealt()), np.int64)
        kernels.random_actions(self._legal_sets, self._dice, actions)
        return actions

    def views(self, rows: Rows = None) -> Views:
        """The movers' views, in all games or in `rows`."""
        return self._dealt().views(rows)

    def game(self, row: int) -> Game:
        """A copy of one game."""
        return self._dealt().game(row)

    def state(self) -> Array:
        """Every whole state, hidden cards included, relative to its mover. For critics only."""
        return self._dealt().privileged()

    def _dealt(self) -> GameArray:
        if not self._started:
            raise BeziqueError("call reset() first")
        return self._games

    def _new_step(self, make: Callable[..., Array]) -> Step:
        observation, *others = self._layout.values()
        return Step(aligned(*observation, make), *[make(*form) for form in others])

    def _check_buffers(self, out: Step) -> None:
        if not isinstance(out, Step):
            raise BeziqueError(f"out must be a Step from this batch, not {type(out).__name__}")
        for name, (shape, dtype) in self._layout.items():
            array = getattr(out, name)
            is_own = type(array) is np.ndarray and array.dtype is dtype and array.shape == shape
            if not (is_own and array.flags.carray):  # the usual case is spared a call
                check_buffer(f"out.{name}", array, shape, dtype)

    def _step_shaped(self, actions: Array, out: Step) -> None:
        """A reward function must see a finished game before it restarts."""
        games = self._games
        self._started = False  # if the function fails, only a reset can go on from there
        out.rewards[:], out.done[:], out.illegal[:] = games._move(self._rows, actions)
        if len(ended := np.flatnonzero(out.done)):
            finals = out.final_scores, out.final_margins, out.winner
            for final, found in zip(finals, games.results(), strict=True):
                final[ended] = found[ended]
            games.restart(ended)
        self._started = True

    def _run(self, actions: Array, out: Step) -> None:
        size = len(self)
        if (shares := min(self.threads, size)) == 1:
            self._run_share(actions, out, 0, size)
        else:
            edges = [size * share // shares for share in range(shares + 1)]
            pool = _thread_pool(os.getpid(), shares - 1)
            others = [
                pool.submit(self._run_share, actions, out, start, stop)
                for start, stop in pairwise(edges[1:])
            ]
            self._run_share(actions, out, 0, edges[1])
            for other in others:
                other.result()
        if not isinstance(self.encoding, BuiltIn):
            out.observation[...] = self.encoding(self._games._views(self._rows, self._movers))

    def _run_share(self, actions: Array, out: Step, start: int, stop: int) -> None:
        games = self._games
        for first in range(start, stop, _CHUNK):
            last = min(first + _CHUNK, stop)
            step_games(
                games.specs,
                games.states,
                first,
                last,
                actions,
                games.on_illegal,
                games.by_points,
                self._legal_sets,
                out.observation if self._one_pass else _NO_PLANES,
                out.mask,
                out.to_move,
                out.rewards,
                out.done,
                out.illegal,
                out.final_scores,
                out.final_margins,
                out.winner,
            )
            if isinstance(self.encoding, BuiltIn) and not self._one_pass:
                part = slice(first, last)
                movers = self._rows[part], self._movers[part]
                self.encoding.write_seats(games.specs, games.states, *movers, out.observation[part])


@cache
def _thread_pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix="bezique")
