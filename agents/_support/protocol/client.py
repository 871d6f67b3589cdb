"""Our side of the protocol in docs/protocol.md: an outside program as a player."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import time
import weakref
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from agents._support.references.fingerprint import digest
from agents._support.references.probes import fixed_views
from agents._support.references.spec import words_of
from agents._support.runtime.process import (
    Failure,
    Fault,
    Launcher,
    Limits,
    Process,
    Sink,
    close_all,
    one_line,
    to_stderr,
)
from bezique_env import ACTIONS, Agent, BeziqueError, IllegalAction, Rules, Views, action_id
from bezique_env.core.layout import Array
from bezique_env.game.refusals import refusal
from bezique_env.game.view import Origin

VERSION = 1
_VIEWS_AT_ONCE = 128  # the program works on these while we write out the next
_VIEWS_PROBED = 48
_LINES = msgspec.json.Encoder()


def plain_number(value: Any) -> Any:
    """2.0 as 2, since JSON has one kind of number. Anything else is left as it is."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 1 << 53
    return int(value) if is_whole else value


def answer_in(message: Mapping[str, Any]) -> int | Fault:
    """The action that a reply names, which may yet be illegal."""
    if "action" not in message and "error" in message:
        return Fault("raised", one_line(str(message["error"])))
    try:
        return action_id(plain_number(message.get("action", "")))
    except IllegalAction as error:
        return Fault("illegal", one_line(str(error)))


def _is_aside(message: Mapping[str, Any]) -> bool:
    """Whether a line is not meant as the answer to a move: it is news, or a reply to `hello`."""
    has_id, has_action = (message.get(key) is not None for key in ("id", "action"))
    if message.get("type") in (None, "move"):
        return not (has_id or has_action)
    return not (has_id and (has_action or "error" in message))


class Program:
    """An outside program that serves many games at once. After a failure it is started anew."""

    in_order = False  # a failure does not show which of the waiting views was to blame

    def __init__(
        self, command: Sequence[str], launcher: Launcher, limits: Limits, sink: Sink | None
    ) -> None:
        self.command, self.launcher, self.limits, self.sink = command, launcher, limits, sink
        self.process: Process | None = None
        self._numbers: dict[int, int] = {}  # the program's number for each game under way
        self._next_game, self._next_id = itertools.count(), 0

    @property
    def is_running(self) -> bool:
        return self.process is not None

    def start(self) -> None:
        """Start the program, and wait until it has loaded."""
        self.process = self.launcher.run(self.command, self.sink)
        hello = {"type": "hello", "protocol": VERSION, "time_limit": self.limits.move}
        try:
            self.process.greet(_LINES.encode_lines([hello]), self.limits.load)
        except Failure:
            self.stop()
            raise

    def reset(self, seed: int, global_seed: int = 0) -> None:
        """Start the program if need be, end its games and give it a seed."""
        if self.process is None:
            self.start()
        self.end(dict.fromkeys(self._numbers))
        self._send([{"type": "seed", "seed": seed}])

    def answers(
        self, views: Views, games: Array, seeds: Array
    ) -> Iterator[tuple[int, int | Fault]]:
        """Each view's index and answer. `games` tells the games apart; a new one gets its seed."""
        assert self.process is not None
        first = self._next_id
        self._next_id += len(views)
        self._ask(views, games.tolist(), seeds.tolist(), first)
        waiting = set(range(first, self._next_id))
        try:
            while waiting:
                message = _next_answer(self.process, self.limits.move)
                number = plain_number(message.get("id"))
                if type(number) is not int or number not in waiting:
                    raise Failure("illegal", f"its answer has no id that is awaited: {message}")
                waiting.remove(number)
                yield number - first, answer_in(message)
        except Failure:
            self.stop()
            raise

    def end(self, results: Mapping[int, Mapping[str, object] | None]) -> None:
        """Tell it that these games are over, and how each ended if that is known."""
        self._send(
            [
                {"type": "end", "game": self._numbers.pop(game), "result": result}
                for game, result in results.items()
                if game in self._numbers
            ]
        )

    def stop(self) -> None:
        """End the process at once."""
        if self.process is not None:
            self.process.close()
        self.process, self._numbers = None, {}

    def _ask(self, views: Views, games: list[int], seeds: list[int], first: int) -> None:
        settings, last = msgspec.Raw(_settings(views.rules)), len(views) - 1
        for start in range(0, len(views), _VIEWS_AT_ONCE):
            lines: list[dict[str, object]] = []
            for index, view in enumerate(views[start : start + _VIEWS_AT_ONCE].to_dicts(), start):
                if (game := self._numbers.get(games[index])) is None:
                    game = self._numbers[games[index]] = next(self._next_game)
                    about = {"seat": view["seat"], "seed": seeds[index], "rules": settings}
                    lines.append({"type": "start", "game": game, **about})
                place = {"id": first + index, "game": game, "more": last - index}
                lines.append({"type": "move", **place, "view": view})
            self._send(lines)

    def _send(self, lines: list[dict[str, object]]) -> None:
        if lines and self.process is not None:
            self.process.send(_LINES.encode_lines(lines))


def _next_answer(process: Process, seconds: float | None) -> dict[str, Any]:
    """Other lines are passed over, and do not stop the clock."""
    started = time.monotonic()
    message = process.message(seconds)
    while _is_aside(message):
        left = None if seconds is None else started + seconds - time.monotonic()
        try:
            if left is not None and left < 0:
                raise Failure("timeout", "")
            message = process.message(left)
        except Failure as failure:
            if failure.fault.cause != "timeout":
                raise
            detail = f"no move within {seconds:g} s, only lines such as {message}"
            raise Failure("timeout", detail) from None
    return message


def _settings(rules: Rules) -> bytes:
    """Every setting by name, since a bot in another language has no presets to look in."""
    settings = {field.name: getattr(rules, field.name) for field in dataclasses.fields(rules)}
    return msgspec.json.encode(settings, enc_hook=dict)


class ProgramAgent(Agent):
    """`exec:COMMAND` outside a tournament, where a fault raises `BeziqueError`.

    Args:
        command: The program and its arguments.
        seed: Fixes the seeds that the program is given.
        time_limit: The seconds that it may take to load, and over a move; or None.
    """

    # For each origin, by row and seat: the episode, and our number for that game.
    _games: dict[weakref.ref[Origin], dict[tuple[int, int], tuple[int, int]]]

    def __init__(self, command: str, seed: int | None = None, time_limit: float | None = 60.0):
        self.command, self.name = command, f"exec:{command}"
        self._folder, self._limits = os.getcwd(), Limits(time_limit, time_limit)
        self._open(words_of(command))
        super().__init__(seed)

    def reset(self, seed: int | None = None) -> None:
        """Reseed, and end every game."""
        super().reset(seed)
        self._seed = int(np.random.default_rng().integers(1 << 32)) if seed is None else int(seed)
        self._is_seeded = False

    def act(self, views: Views) -> Array:
        """Ask the program, which is started at the first move."""
        actions = np.empty(len(views), np.int64)
        try:
            if not (self._is_seeded and self._program.is_running):
                self._program.reset(self._seed)
                self._games, self._is_seeded = {}, True
            answers = dict(self._program.answers(views, *self._games_of(views)))
        except Failure as failure:
            raise BeziqueError(f"{self.name}: {failure.fault.detail}") from None
        except BaseException:
            self._program.stop()  # its answers would be taken for those to the next views
            raise
        for index, legal in enumerate(views.mask):
            if isinstance(answer := answers[index], Fault):
                error = IllegalAction if answer.cause == "illegal" else BeziqueError
                raise error(f"{self.name}: {answer.detail}")
            if not legal[answer]:
                reason = refusal(views[index], answer) if legal.any() else ACTIONS[answer]
                raise IllegalAction(f"{self.name}: {reason}")
            actions[index] = answer
        return actions

    def close(self) -> None:
        """End the program. That also happens when the agent is dropped, or Python exits."""
        _close(self._program)

    def __getstate__(self) -> dict[str, object]:
        kept = {name: value for name, value in vars(self).items() if name != "_games"}
        return {**kept, "_program": self._program.command, "_is_seeded": False}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self._open(saved["_program"])

    def _open(self, words: Sequence[str]) -> None:
        self._program = Program(words, Launcher(self._folder), self._limits, to_stderr)
        self._games = {}
        self._count = 0
        weakref.finalize(self, _close, self._program)

    def _games_of(self, views: Views) -> tuple[Array, Array]:
        """A number for each view's game, and seeds for the new ones. Those they replace end."""
        gone = [self._games.pop(origin) for origin in list(self._games) if origin() is None]
        ended = [game for places in gone for _, game in places.values()]
        places = self._games.setdefault(weakref.ref(views.origin), {})
        games, seeds = np.zeros((2, len(views)), np.int64)
        keys = zip(views.rows.tolist(), views.seats.tolist(), views.episodes.tolist(), strict=True)
        for index, (row, seat, episode) in enumerate(keys):
            known = places.get((row, seat))
            if known is None or known[0] != episode:
                ended += known[1:] if known else ()
                self._count += 1
                places[row, seat] = known = episode, self._count
                seeds[index] = self.rng.integers(1 << 32)
            games[index] = known[1]
        self._program.end(dict.fromkeys(ended))
        return games, seeds


def digest_of_play(command: str, rules: Rules, limits: Limits) -> str | None:
    """Of a program's moves in some fixed views; None if it fails, or two starts of it disagree."""
    views, plays = fixed_views(rules, _VIEWS_PROBED), []
    numbers = np.arange(len(views))
    with contextlib.closing(Launcher()) as launcher:
        for _ in range(2):
            program = Program(words_of(command), launcher, limits, None)
            try:
                program.reset(0)
                plays.append(dict(program.answers(views, numbers, numbers)))
            except Failure:
                return None
            finally:
                program.stop()
    return digest(sorted(plays[0].items())) if plays[0] == plays[1] else None


def _close(program: Program) -> None:
    close_all([program.process])
    program.stop()
    program.launcher.close()
