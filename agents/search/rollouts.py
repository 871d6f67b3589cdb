"""A policy's rollouts in sampled worlds, many at once so that its network sees large batches."""

from collections.abc import Callable, Sequence
from typing import Protocol, cast

import numpy as np

import bezique_env as bz
from agents.search.beliefs import Beliefs
from agents.search.fixed_odds import FixedOdds
from agents.search.solver import new_memory, solvable, solve_rows
from bezique_env.core.layout import PLAYING, STATE, Array
from bezique_env.core.scoring import POINTS_A_REWARD
from bezique_env.game.protocols import (
    SupportsAct,
    SupportsProbabilities,
    SupportsValues,
    supports,
)
from bezique_env.game.view import raw

_MOST_GAMES = 8192  # played side by side
_ROUNDS_WORTH_FINISHING = 3  # with no more stock than this beyond the horizon, play to the end
_GOLDEN = (5**0.5 - 1) / 2


class SearchPolicy(SupportsAct, SupportsProbabilities, SupportsValues, Protocol):
    """An agent that search can improve. Only rollouts that stop early need its values."""

    name: str

    @property
    def version(self) -> int | None: ...

    def evaluate(self, views: bz.Views | bz.View) -> tuple[Array, Array]: ...

    def reset(self, seed: int | None = None) -> None: ...

    def check_rules(self, rules: bz.Rules) -> None: ...


def checked_policy(policy: object) -> SearchPolicy:
    name = policy.name if isinstance(policy, bz.Agent) else policy
    if not (isinstance(policy, bz.Agent) and supports(policy, SupportsProbabilities)):
        raise bz.BeziqueError(
            f"search needs a policy, such as agents.load('pretrained'), and {name!r} is none"
        )
    if getattr(policy, "recurrent", False):
        raise bz.BeziqueError(
            f"{name} is recurrent, and search and analysis cannot carry a memory into the "
            "games that they imagine: use a policy without one, such as one that reads `history`"
        )
    return cast(SearchPolicy, policy)


class Watcher(Protocol):
    """Follows the games of some rollouts. It is made from them before their first move."""

    def moved(self, rows: Array, seats: Array, actions: Array) -> None:
        """These seats have just made these moves."""

    def ended(self, margins: Array, is_solved: Array) -> Array:
        """Given each game's margin, all that is to be kept of it: [games, numbers]."""


class Rollouts:
    """Tries actions in the worlds that some movers believe in.

    Args:
        beliefs: The movers' views, and where they take the hidden cards to be.
        keys: One for each view. With a world's number, it fixes that world.
        policy: Plays on for every seat, until the solver can.
        horizon: Stop after so many tricks, and add the policy's value. None plays to the end.
        stand_ins: An agent for each of the `STYLES` after the first. In each world, another seat
            is played by one of them as often as the beliefs say that it plays that way.
    """

    def __init__(
        self,
        beliefs: Beliefs | FixedOdds,
        keys: Array,
        policy: SearchPolicy,
        horizon: int | None = None,
        stand_ins: Sequence[bz.Agent] = (),
    ) -> None:
        self.beliefs, self.keys, self.policy = beliefs, keys, policy
        self.horizon, self.stand_ins = horizon, stand_ins
        self.views, self.rules = beliefs.views, beliefs.views.rules
        self._memory = new_memory(self.rules.hand_size)

    def margins(self, rows: Array, actions: Array, worlds: range) -> Array:
        """The mover's final margin after `actions[i]` in view `rows[i]`, as [actions, worlds].

        All the actions of one view meet the same worlds.
        """
        return self.watched(rows, actions, worlds, None)

    def watched(
        self,
        rows: Array,
        actions: Array,
        worlds: range,
        watch: Callable[[bz.GameArray], Watcher] | None,
    ) -> Array:
        """The same rollouts, with what a watcher keeps of each: [actions, worlds, numbers].

        Where the view itself is an endgame that the solver takes, the watcher sees its best line.
        """
        step = max(_MOST_GAMES // len(rows), 1)
        parts = (worlds[start : start + step] for start in range(0, len(worlds), step))
        return np.hstack([self._play(rows, actions, part, watch) for part in parts])

    def _play(
        self,
        rows: Array,
        actions: Array,
        worlds: range,
        watch: Callable[[bz.GameArray], Watcher] | None,
    ) -> Array:
        games = self._games(rows, worlds)
        watcher = watch(games) if watch else None
        tables, seats = games.states["table"], games.to_move
        seating, last_stock = self._seating(rows, worlds), self._last_stock(tables["stock_size"])
        all_play_well = ~seating.any(axis=1)
        solved, still_to_come = np.full(len(games), np.nan), np.zeros(len(games))

        def settle(live: Array) -> Array:
            """Value those of the games that need no more play, and tell which they are."""
            is_exact = (solvable(self.rules, tables) & all_play_well)[live]
            found = np.empty(is_exact.sum())
            solve_rows(games.specs, games.states, live[is_exact], self._memory, found)
            solved[live[is_exact]] = found * (1 - 2 * seats[live[is_exact]])
            # Only the mover's own value knows what the cards that it has kept are worth.
            is_far = (tables["stock_size"] <= last_stock) & (tables["to_move"] == seats)
            is_far = (is_far & (tables["phase"] == PLAYING))[live]
            if is_far.any():
                values = self.policy.values(games.views(live[is_far]))
                still_to_come[live[is_far]] = POINTS_A_REWARD * values
            return is_exact | is_far

        is_shown = solvable(self.rules, tables) & (watcher is not None)
        first = np.repeat(actions, len(worlds))
        is_live = ~games.advance(None, first).done
        if watcher:
            watcher.moved(games.all_rows, seats, first)
            solver = _BestLine(games, self._memory)
            for turn in bz.turns(games, [solver], rows=np.flatnonzero(is_live & is_shown)):
                watcher.moved(turn.rows, turn.seats, turn.actions)
        live = np.flatnonzero(is_live & ~is_shown)
        players: list[SupportsAct] = [self.policy, *self.stand_ins]
        for turn in bz.turns(games, players, seating, rows=live[~settle(live)]):
            if watcher:
                watcher.moved(turn.rows, turn.seats, turn.actions)
            live = turn.rows[~turn.done]
            turn.stop(live[settle(live)])
        reached = games.results().margins[np.arange(len(games)), seats % self.rules.sides]
        margins = np.where(np.isnan(solved), reached + still_to_come, solved)
        kept = watcher.ended(margins, ~np.isnan(solved)) if watcher else margins
        return kept.reshape(len(rows), len(worlds), *kept.shape[1:])

    def _games(self, rows: Array, worlds: range) -> bz.GameArray:
        different, place = np.unique(rows, return_inverse=True)
        states = np.empty(len(different) * len(worlds), STATE)
        self.beliefs.deal(different, self.keys, worlds, states)
        games = bz.GameArray(self.rules, len(rows) * len(worlds), 0)
        by_view = states.view(np.uint8).reshape(len(different), -1)
        games.states.view(np.uint8).reshape(len(rows), -1)[:] = by_view[place]
        return games

    def _last_stock(self, stock: Array) -> Array:
        """The size of the stock at which each rollout stops; -1 for never."""
        if self.horizon is None:
            return np.full(len(stock), -1)
        left = stock - self.horizon * self.rules.players
        return np.where(left > _ROUNDS_WORTH_FINISHING * self.rules.players, left, -1)

    def _seating(self, rows: Array, worlds: range) -> Array:
        """[games, seats]: 0 for the policy, and from 1 on the stand-ins."""
        players = self.rules.players
        seating = np.zeros((len(rows), len(worlds), players), np.int64)
        if self.stand_ins and isinstance(self.beliefs, Beliefs):
            bounds = self.beliefs.styles[rows].cumsum(axis=-1)[:, None, :, :-1]
            for steps in range(1, players):
                # Multiples of the golden ratio spread the styles evenly over any run of worlds.
                luck = (np.array(worlds) * steps * _GOLDEN + 0.5) % 1
                styles = (luck[:, None] > bounds[:, :, steps - 1]).sum(axis=-1)
                seats = (self.views.seats[rows] + steps) % players
                seating[np.arange(len(rows)), :, seats] = styles
        return seating.reshape(-1, players)


class _BestLine:
    """Plays solved endgames as the solver would. In them, each seat knows both hands."""

    def __init__(self, games: bz.GameArray, memory: Array) -> None:
        self._games, self._memory = games, memory

    def act(self, views: bz.Views) -> Array:
        rows, cards = np.nonzero(views.mask)
        tried = bz.GameArray(views.rules, len(rows), 0)
        raw(tried.states)[:] = raw(self._games.states)[views.rows[rows]]
        live = np.flatnonzero(~tried.advance(None, cards).done)
        margins, solved = tried.results().margins[:, 0], np.empty(len(live))
        solve_rows(tried.specs, tried.states, live, self._memory, solved)
        margins[live] = solved
        by_card = np.full(views.mask.shape, -np.inf)
        by_card[rows, cards] = margins * (1 - 2 * views.seats[rows].astype(np.int64))
        return by_card.argmax(axis=1)
