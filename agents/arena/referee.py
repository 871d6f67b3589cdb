"""Playing a plan's blocks, so that a fault costs the offender one game and no more."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from agents._support.references.fingerprint import PYTHON
from agents._support.references.observing import Observation, Touch
from agents._support.runtime.process import (
    MOST_OUTPUT,
    Failure,
    Fault,
    Launcher,
    close_all,
    to_stderr,
)
from agents.arena.blocks import SOURCES, Block, Ledger, Outcomes, Played
from agents.arena.plan import TournamentPlan
from agents.arena.players import NO_ANSWER, Hosted, Local, Player
from agents.language import Call, ModelError, Usage
from bezique_env import GameArray, IllegalAction, View, Views, action_id, turns
from bezique_env.core.layout import NONE, Array
from bezique_env.game.refusals import refusal
from bezique_env.rules import MAX_PLAYERS
from bezique_env.rules.actions import ACTION_COUNT

_MOST_PROCESSES = 160  # a referee keeps so many; each holds five file handles


@contextlib.contextmanager
def refereeing(plan: TournamentPlan, logs: Path | None) -> Iterator[Callable[[Block], Played]]:
    """The service that plays blocks. After an error, the bots get no time in which to finish."""
    with contextlib.closing(Launcher()) as launcher:
        referee = Referee(plan, launcher, logs)
        try:
            yield referee.play
        except BaseException:
            referee.close(at_once=True)
            raise
        referee.close()


class Referee:
    """Makes each entrant's players when they are first needed, and keeps them.

    Args:
        logs: A folder for the bots' output, which otherwise goes to standard error.
    """

    def __init__(self, plan: TournamentPlan, launcher: Launcher, logs: Path | None = None) -> None:
        self.plan, self.launcher, self.logs = plan, launcher, logs
        # By entrant and copy, the latest used last. Only a sealed bot has several copies.
        self._players: dict[tuple[int, int], Player] = {}
        self._shown_up_to: dict[tuple[int, int], int] = {}  # the shuffles that each has seen

    def play(self, block: Block) -> Played:
        """Play every game of a block to its end."""
        plan, table = self.plan, _BlockInPlay(self.plan, block)
        keys, seating = self._seating(block)
        seats = [_Seat(self._player(key, block), key, table) for key in keys]
        self._close_spare(keys)
        games, seated = plan.deal(block), np.tile(seating, (block.deals, 1))
        ledger, forfeited = Ledger(games), np.full(len(games), NONE)
        told = [n for n, seat in enumerate(seats) if seat.entrant.runs == "program"]
        for turn in turns(games, seats, seated):
            table.moves.append(np.full(len(games), NONE, np.int8))
            table.moves[-1][turn.rows] = turn.actions
            forfeited[turn.rows[turn.illegal]] = turn.seats[turn.illegal]
            ledger.add(turn)
            if told and turn.done.any():
                results = _results(games, turn.rows[turn.done], forfeited)
                for number in told:
                    seats[number].end(results, seated == number)

        outcomes, moves = Outcomes.of(block, games, forfeited), np.stack(table.moves, axis=1)
        sources = ledger.margins(outcomes).reshape(block.deals, len(seating), -1, len(SOURCES))
        played = Played(outcomes, moves, sources.sum(axis=0), {}, {}, table.faults)
        for (entrant, _), seat in zip(keys, seats, strict=True):
            played.actions[entrant] = played.actions.get(entrant, 0) + seat.actions[1:]
            played.seconds[entrant] = played.seconds.get(entrant, 0) + seat.seconds
            if seat.usage.calls:
                played.usage[entrant] = played.usage.get(entrant, Usage()) + seat.usage
            played.calls += [(entrant, call) for call in seat.calls]
            played.touched.setdefault(entrant, set()).update(seat.touched)
        if plan.records:
            for row, its_moves in enumerate(moves.tolist()):
                deal, order = divmod(row, len(seating))
                place = block.pairing, block.first + deal, order
                played.records.append(plan.record(*place, its_moves, int(forfeited[row])).to_line())
        return played

    def close(self, at_once: bool = False) -> None:
        """End every bot's process; unless `at_once`, after a moment in which to finish."""
        if not at_once:
            close_all(player.process for player in self._players.values())
        while self._players:
            self._players.popitem()[1].stop()

    def _seating(self, block: Block) -> tuple[list[tuple[int, int]], Array]:
        """The block's players, and `[seatings, seats]` indices into them."""
        seatings = np.array(self.plan.pairings[block.pairing].seatings)
        copies: Counter[int] = Counter()
        places = []
        for entrant in seatings.ravel().tolist():
            places.append((entrant, copies[entrant]))
            copies[entrant] += self.plan.sealed and self.plan.entrants[entrant].is_users
        keys = sorted(set(places))
        return keys, np.reshape([keys.index(place) for place in places], seatings.shape)

    def _player(self, key: tuple[int, int], block: Block) -> Player:
        plan, entrant = self.plan, self.plan.entrants[key[0]]
        player = self._players.pop(key, None)
        if player is None:
            sink = partial(_log, self.logs, key[0], entrant.name) if self.logs else to_stderr
            player = entrant.player(plan.rules, self.launcher, plan.limits, sink)
        elif plan.sealed and plan.same_deals and block.first < self._shown_up_to[key]:
            close_all([player.process])  # it has met these shuffles at another table
            player.stop()
        self._players[key], self._shown_up_to[key] = player, block.first + block.deals
        return player

    def _close_spare(self, needed: list[tuple[int, int]]) -> None:
        running = [key for key, player in self._players.items() if player.process]
        for key in running[:-_MOST_PROCESSES]:
            if key not in needed:
                self._players[key].stop()


class _BlockInPlay:
    """What the seats of one block share: the moves so far, and the faults."""

    def __init__(self, plan: TournamentPlan, block: Block) -> None:
        self.plan, self.block = plan, block
        self.size = block.deals * len(plan.pairings[block.pairing].seatings)
        self.moves: list[Array] = []  # for each turn, every game's
        self.faults: dict[int, Fault] = {}

    def past(self, rows: Array, seats: Array) -> Iterator[Views]:
        """Turn by turn, the views that these seats of these games have been shown."""
        games = self.plan.deal(self.block)
        for moves in self.moves:
            if (is_theirs := games.to_move[rows] == seats).any():
                yield games.views(rows[is_theirs])
            games.advance(rows, moves[rows])


class _Seat:
    """One player in one block, as `turns` wants it: every answer is legal, or is a forfeit.

    A *game* here is one seat of one row. If the player's process is lost, a new one is shown each
    game's earlier views before it is asked for a move in it, so that a bot keeps its memory.
    """

    def __init__(self, player: Player, key: tuple[int, int], table: _BlockInPlay) -> None:
        self.player, self.table, self.entrant = player, table, table.plan.entrants[key[0]]
        self.actions, self.seconds = np.zeros(1 + ACTION_COUNT, np.int64), 0.0  # forfeits first
        self.usage = Usage()
        self.calls: list[Call] = []
        self._block_seeds = table.plan.seeds(table.block, *key)
        self._rng = np.random.default_rng(self._block_seeds[0])
        self._seeds = np.full(table.size * MAX_PLAYERS, NONE)  # by game
        self._is_forgotten = np.zeros(len(self._seeds), np.bool_)
        self._out: Fault | None = None  # why it cannot play any more of the block
        is_here = isinstance(player, Local) and (
            self.entrant.is_users or PYTHON in self.entrant.fingerprint
        )
        self._seen = Observation() if is_here else None
        self._reset()

    @property
    def touched(self) -> set[Touch]:
        """What a user's Python has touched, here or in its own process."""
        watcher = self.player if isinstance(self.player, Hosted) else self._seen
        return watcher.touched if watcher else set()

    def act(self, views: Views) -> Array:
        """An action for each view, or NONE where the player forfeits."""
        started, rows = time.perf_counter(), views.rows.copy()
        legal = views.records["legal"].copy()
        with self._seen or contextlib.nullcontext():
            actions, faults = self._ask(views)
        if isinstance(self.player, Local | Hosted) and self.player.calls:
            self.usage += Usage.of(self.player.calls)
            self.calls += self.player.calls if self.table.plan.records else []
            self.player.calls.clear()
        is_legal = (actions >= 0) & (actions < ACTION_COUNT) & (legal >> (actions & 63) & 1 == 1)
        if faults or not is_legal.all():
            for index in np.flatnonzero(~is_legal).tolist():
                faults[index] = faults.get(index) or _illegal(views[index], int(actions[index]))
            self.table.faults |= {int(rows[index]): fault for index, fault in faults.items()}
            actions[list(faults)] = NONE
        self.actions += np.bincount(actions + 1, minlength=len(self.actions))
        self.seconds += time.perf_counter() - started
        return actions

    def end(self, results: dict[int, dict[str, object]], is_its: Array) -> None:
        """Tell the player how the games in these rows ended."""
        its = ((row, seat) for row in results for seat in np.flatnonzero(is_its[row]).tolist())
        self.player.end({row * MAX_PLAYERS + seat: results[row] for row, seat in its})

    def _reset(self) -> None:
        if not self.player.is_running:
            self.entrant.check_unchanged()
        try:
            self.player.reset(*self._block_seeds)
        except Failure as failure:
            self._check_is_play(failure.fault, is_loading=True)
            self._out = failure.fault

    def _check_is_play(self, fault: Fault, is_loading: bool = False) -> None:
        """A model that cannot be loaded or reached has made no move, so it must lose no game."""
        name = self.entrant.name
        is_lost = self.entrant.has_model and (is_loading or fault.cause == "died")
        if fault.cause == NO_ANSWER or is_lost:
            raise ModelError(
                f"{name} cannot go on: {fault.detail}. No game was counted against it, and a "
                "tournament that has a folder can be resumed."
            )

    def _ask(self, views: Views) -> tuple[Array, dict[int, Fault]]:
        """After a failure that shows no culprit, the views are put one at a time to find it."""
        games = views.rows * MAX_PLAYERS + views.seats
        if self.entrant.is_users and len(new := games[self._seeds[games] == NONE]):
            self._seeds[new] = self._rng.integers(1 << 32, size=len(new))
        actions, waiting = np.full(len(views), NONE), np.arange(len(views))
        faults: dict[int, Fault] = {}
        size, growth, unexplained = len(views), 1, None
        while len(waiting):
            if not self.player.is_running and not self._out:
                self._is_forgotten[:] = True
                self._reset()
            if self._out:
                return actions, dict.fromkeys(waiting.tolist(), self._out) | faults
            asked, waiting = waiting[:size], waiting[size:]
            is_done, is_reminded = np.zeros(len(asked), np.bool_), False
            try:
                self._remind(games[asked])
                is_reminded = True
                shown = self._shown(views, asked), games[asked], self._seeds[games[asked]]
                for index, answer in self.player.answers(*shown):
                    is_done[index] = True
                    if isinstance(answer, Fault):
                        self._check_is_play(answer)
                        faults[int(asked[index])] = answer
                    else:
                        actions[asked[index]] = answer
                size *= growth
            except Failure as failure:
                left, fault = asked[~is_done], failure.fault
                self._check_is_play(fault)
                is_plain = len(left) == 1 or (self.player.in_order and is_reminded)
                is_crash = not self.player.is_running and fault.cause != "timeout"
                if is_plain:
                    faults[int(left[0])], unexplained = fault, None
                elif is_crash:
                    unexplained = unexplained or {int(left[0]): fault}
                # Doubling spares reminders one by one; but a hang found twice is waited for twice.
                size, growth = 1, 2 if is_crash or self.player.in_order else 1
                waiting = np.concatenate([left[is_plain:], waiting])
        return actions, (unexplained or {}) | faults  # a crash that did not recur still costs

    def _shown(self, views: Views, asked: Array) -> Views:
        """A user's code gets a copy, since it may be asked about the same views again."""
        is_exposed = self.entrant.is_users and self.entrant.runs == "here"
        return views.select(asked) if is_exposed or len(asked) < len(views) else views

    def _remind(self, games: Array) -> None:
        if len(forgotten := games[self._is_forgotten[games]]):
            for views in self.table.past(*np.divmod(forgotten, MAX_PLAYERS)):
                earlier = views.rows * MAX_PLAYERS + views.seats
                list(self.player.answers(views, earlier, self._seeds[earlier]))
            self._is_forgotten[forgotten] = False


def _illegal(view: View, action: int) -> Fault:
    try:
        return Fault("illegal", refusal(view, action_id(action)))
    except IllegalAction as error:
        return Fault("illegal", str(error))


def _results(games: GameArray, rows: Array, forfeited: Array) -> dict[int, dict[str, object]]:
    columns = (*games.results(), forfeited)
    return {
        row: {
            "scores": scores,
            "margins": margins,
            "winner": None if winner == NONE else winner,
            "forfeit_seat": None if seat == NONE else seat,
        }
        for row, scores, margins, winner, seat in zip(
            rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
        )
    }


def log_name(number: int, name: str) -> str:
    """The file for an entrant's output, whatever its name holds."""
    words = "_".join(re.findall(r"[^\W_]+", name))[-48:]
    return f"{number}_{words}.log"


def _log(folder: Path, number: int, name: str, output: bytes) -> None:
    folder.mkdir(exist_ok=True)
    with open(folder / log_name(number, name), "ab") as file:
        if os.fstat(file.fileno()).st_size < MOST_OUTPUT:
            file.write(output)
