"""The ways to reach an agent: in this process, or in one of its own, whose other end is here too.

An outside program, `agents._support.protocol.client.Program`, is a third way with the same methods.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import IO, Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numba.core import event

from agents._support.identity import play_of, seed_globals
from agents._support.protocol.client import answer_in
from agents._support.references.fingerprint import UNKNOWN, Fingerprint
from agents._support.references.observing import Observation, Touch
from agents._support.references.ownership import described
from agents._support.references.reference import Reference
from agents._support.runtime.process import (
    Failure,
    Fault,
    Launcher,
    Limits,
    Process,
    Sink,
    one_line,
    take_standard_streams,
)
from agents.language import Call, LanguageAgent, ModelError, witnessed_by
from agents.loading import load, rules_learned
from bezique_env import Agent, BeziqueError, Game, IllegalAction, Rules, Views, action_id
from bezique_env.agent import ChoosingAgent, SubclassAgent
from bezique_env.core.layout import VIEW, Array
from bezique_env.core.spec import spec_of
from bezique_env.errors import MissingExtra
from bezique_env.game.protocols import (
    SupportsChoose,
    SupportsReset,
    supports,
)
from bezique_env.game.view import Origin

# A view's index and its action or fault; or a slice of all the views, and their actions.
Answer = tuple[int | slice, int | Fault | Array]
NO_ANSWER = "model"  # the cause of a fault that is a language model's failure, and not bad play
_LONGEST_SENT = 80_000  # characters of a prompt or an answer, so that a call fits on one line


class Player(Protocol):
    """What the referee asks of an agent. `reset` and `answers` may raise `Failure`."""

    in_order: bool  # it answers view by view, so a failure is that of the first not answered
    process: Process | None

    @property
    def is_running(self) -> bool:
        """False once its process, and so its memory, is lost. `reset` starts another."""

    def reset(self, seed: int, global_seed: int) -> None: ...
    def answers(self, views: Views, games: Array, seeds: Array) -> Iterator[Answer]: ...
    def end(self, results: Mapping[int, Mapping[str, object] | None]) -> None: ...
    def stop(self) -> None: ...


class About(NamedTuple):
    """What a loaded agent says of itself."""

    name: str
    version: int | None
    weights: str | None  # its file
    has_model: bool = False
    trained_on: str | None = None  # if those are other rules than it is to play

    @classmethod
    def of(cls, agent: Agent, rules: Rules) -> About:
        name = type(agent).__name__ if agent.name == Agent.name else str(agent.name)
        path, learned = getattr(agent, "path", None), rules_learned(agent, rules)
        return cls(
            name,
            agent.version if type(agent.version) is int else None,
            os.fspath(path) if isinstance(path, str | os.PathLike) else None,
            isinstance(agent.bot if isinstance(agent, SubclassAgent) else agent, LanguageAgent),
            learned.name if learned and learned != rules else None,
        )


def warm_up(agent: Agent, rules: Rules) -> None:
    """Load a shipped agent's kernels, which would otherwise count as thinking time."""
    if isinstance(agent, LanguageAgent):
        return  # a call may cost money
    game = Game(rules, seed=0)
    agent.choose(game.view(game.to_move))


class Local:
    """An agent in this process. Its errors are caught, but a hang or a crash cannot be.

    `clock` is told when a bot is being made for a new game, which is loading and not a move, and
    when a language model is awaited, which has no limit. `calls` gathers what any model was asked.
    """

    process: Process | None = None
    is_running = True

    def __init__(self, agent: Agent, clock: Callable[[str], None] | None = None) -> None:
        self.agent, self.in_order = agent, not agent.batched
        self._clock = clock or (lambda name: None)
        # In the command's own process, Ctrl-C is the user's and not the bot's.
        self._caught = (BaseException,) if clock else (Exception, SystemExit)
        self._bots: dict[int, SupportsChoose] = {}
        self.calls: list[Call] = []

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._clock("ours")
        try:
            yield
        finally:
            self._clock("move")

    def note(self, call: Call) -> None:
        self.calls.append(call)

    def reset(self, seed: int, global_seed: int) -> None:
        self._bots = {}
        try:
            self.agent.reset(seed)
        except self._caught as error:
            raise Failure(*_fault(error)) from None

    def answers(self, views: Views, games: Array, seeds: Array) -> Iterator[Answer]:
        if not self.in_order:
            yield slice(None), self._act(views)
            return
        for index, (game, seed) in enumerate(zip(games.tolist(), seeds.tolist(), strict=True)):
            answer: int | Fault
            try:
                with witnessed_by(self):
                    answer = action_id(self._bot_for(game, seed).choose(views[index]))
            except self._caught as error:
                answer = _fault(error)
            yield index, answer

    def end(self, results: Mapping[int, Mapping[str, object] | None]) -> None:
        """Only a program is told."""

    def stop(self) -> None:
        """There is no process to end."""

    def _act(self, views: Views) -> Array:
        count = len(views)
        try:
            with witnessed_by(self):
                actions = np.asarray(self.agent.act(views))
        except self._caught as error:
            raise Failure(*_fault(error)) from None
        if actions.shape != (count,) or actions.dtype.kind not in "iu":
            raise Failure("illegal", f"act must give an id a view, not {actions!r}")
        return actions.astype(np.int64)

    def _bot_for(self, game: int, seed: int) -> SupportsChoose:
        if not isinstance(self.agent, ChoosingAgent):
            return self.agent
        if game not in self._bots:
            self._clock("load")
            bot = self.agent.make_bot()
            if supports(bot, SupportsReset):
                bot.reset(seed)
            self._bots[game] = bot
            self._clock("move")
        return self._bots[game]


def _fault(error: BaseException) -> Fault:
    if isinstance(error, ModelError):
        return Fault(NO_ANSWER, one_line(str(error)))
    if isinstance(error, IllegalAction):
        return Fault("illegal", one_line(described(error).partition(": ")[2]))
    return Fault("raised", one_line(described(error)))


class Hosted:
    """A user's Python bot in a process of its own.

    Requests are pickled. Replies are JSON, since unpickling them could run the bot's code here.

    Args:
        source: A reference, or a pickled object.
        folder: Its working folder, if not the launcher's.
    """

    def __init__(
        self,
        source: Reference | bytes,
        rules: Rules,
        launcher: Launcher,
        limits: Limits,
        sink: Sink | None,
        folder: str | None,
    ) -> None:
        self.source, self.rules, self.folder = source, rules, folder
        self.launcher, self.limits, self.sink = launcher, limits, sink
        self.process: Process | None = None
        self.in_order = False
        self.calls: list[Call] = []
        self.touched: set[Touch] = set()  # by its code, in any of its processes

    @property
    def is_running(self) -> bool:
        return self.process is not None

    def start(self) -> About:
        """Start its process, and import and make the bot there."""
        self.process = self.launcher.run_module(__name__, self.sink)
        self._send(self.source, self.rules, self.folder)
        try:
            reply = self._reply("ours")
        except Failure:
            self.stop()
            raise
        self.in_order = reply["in_order"]
        return About(*reply["about"])

    def play(self) -> Fingerprint:
        """As `play_of`, in its process."""
        self._send("try")
        try:
            return msgspec.convert(self._reply("load")["play"], Fingerprint)
        except Failure as failure:
            return {UNKNOWN: f"a trial of its play failed ({failure.fault.detail})"}

    def reset(self, seed: int, global_seed: int) -> None:
        if self.process is None:
            self.start()
        self._send("reset", seed, global_seed)
        self._reply("load")

    def answers(self, views: Views, games: Array, seeds: Array) -> Iterator[Answer]:
        self._send("act", views.records.tobytes(), views.rows, games, seeds)
        if not self.in_order:
            yield slice(None), self._reply("move")["actions"]
            return
        for index in range(len(views)):
            reply = self._reply("move")
            yield index, Fault(*reply["fault"]) if "fault" in reply else answer_in(reply)

    def end(self, results: Mapping[int, Mapping[str, object] | None]) -> None:
        """Only a program is told."""

    def stop(self) -> None:
        if self.process is not None:
            self.process.close()
        self.process = None

    def _send(self, *request: object) -> None:
        assert self.process is not None
        self.process.send(pickle.dumps(request))

    def _reply(self, clock: str) -> dict[str, Any]:
        """The next reply. Until it comes, the host says which allowance its work falls under."""
        assert self.process is not None
        allowances = {"move": self.limits.move, "load": self.limits.load, "ours": None}
        try:
            while "clock" in (reply := self.process.message(allowances[clock])):
                clock = reply["clock"]
                if "call" in reply:
                    self.calls.append(_call_in(reply))
                self.touched.update(map(tuple, reply.get("touched", ())))
        except Failure as failure:
            self.stop()
            if failure.fault.cause == "timeout" and clock == "load":
                raise Failure("timeout", f"not loaded within {self.limits.load:g} s") from None
            raise
        if "failure" in reply:
            raise Failure(*reply["failure"])
        return reply


def _call_in(reply: Mapping[str, object]) -> Call:
    try:
        return msgspec.convert(reply["call"], Call)
    except msgspec.ValidationError as error:
        raise Failure("illegal", f"it reported a call that is none: {error}") from None


def _fit_to_send(text: str) -> str:
    if len(text) > _LONGEST_SENT:
        text = f"{text[: _LONGEST_SENT // 2]} [...] {text[-_LONGEST_SENT // 2 :]}"
    return str(text).encode(errors="replace").decode()  # a model may break off inside a character


@cache
def prepare() -> None:
    """Load what every bot's process needs, once, in the process that they are forked from."""
    game = Game(seed=0)
    view = game.view(game.to_move)
    _ = view.observation, view.mask
    view.sample(0).play(view.legal[0])


def main() -> None:
    """The other end of `Hosted`."""
    requests, replies = take_standard_streams()
    with Observation() as seen:
        _Host(replies, seen).serve(requests)


class _Host(event.Listener):
    """Answers for one bot. It also listens to Numba, whose compiling is not the bot's time."""

    def __init__(self, replies: IO[bytes], seen: Observation) -> None:
        self._replies, self._process = replies, os.getpid()
        self._seen, self._told = seen, set[Touch]()
        self._clock, self._compiling = "load", 0

    def serve(self, requests: IO[bytes]) -> None:
        read, sys.argv = pickle.load, ["bot"]  # an option parser in the bot must find none of ours
        source, rules, folder = read(requests)
        event.register("numba:compiler_lock", self)
        self._set_clock("load")
        seed_globals(0)
        try:
            os.chdir(folder or os.curdir)
            player = Local(_agent_from(source, rules), self._set_clock)
        except BaseException as error:
            is_worded = isinstance(error, BeziqueError | MissingExtra)
            self._reply(failure=("raised", str(error) if is_worded else described(error)))
            return
        self._reply(about=About.of(player.agent, rules), in_order=player.in_order)
        origin, specs = Origin(), spec_of(rules)
        while requests.peek(1):  # type: ignore[attr-defined]
            try:
                match read(requests):
                    case "reset", seed, global_seed:
                        self._clock, origin = "load", Origin()
                        seed_globals(global_seed)
                        player.reset(seed, global_seed)
                        self._reply(ready=True)
                    case ("try",):
                        self._reply(play=play_of(player.agent, rules, self._begin_turn))
                    case "act", records, rows, games, seeds:
                        records = np.frombuffer(bytearray(records), VIEW)
                        views = Views(rules, specs, records, origin, rows, np.zeros_like(rows))
                        self._answer(player, views, games, seeds)
            except Failure as failure:
                self._reply(failure=failure.fault)

    def on_start(self, what: event.Event) -> None:
        self._compiling += 1
        if self._compiling == 1:
            self._reply(clock="ours")

    def on_end(self, what: event.Event) -> None:
        self._compiling -= 1
        if self._compiling == 0:
            self._reply(clock=self._clock)

    def _answer(self, player: Local, views: Views, games: Array, seeds: Array) -> None:
        self._clock = "move"
        for _, answer in player.answers(views, games, seeds):
            self._clock = "move"
            for call in player.calls:
                prompt, said = map(_fit_to_send, (call.prompt, call.answer))
                self._reply(clock="move", call=replace(call, prompt=prompt, answer=said))
            player.calls.clear()
            if isinstance(answer, Fault):
                self._reply(fault=answer)
            elif player.in_order:
                self._reply(action=answer)
            else:
                self._reply(actions=np.asarray(answer).tolist())

    def _begin_turn(self) -> None:
        self._set_clock("load")  # which allows for making the bot

    def _set_clock(self, name: str) -> None:
        self._clock = name
        self._reply(clock=name)

    def _reply(self, **message: object) -> None:
        if os.getpid() != self._process:  # a bot's fork has no say
            if "clock" in message:
                return
            os._exit(0)
        with contextlib.suppress(Exception):  # the bot may have closed or replaced it
            sys.stdout.flush()
        if len(self._seen.touched) > len(self._told):
            news = self._seen.touched - self._told
            self._told |= news
            self._replies.write(
                msgspec.json.encode({"clock": self._clock, "touched": news}) + b"\n"
            )
        self._replies.write(msgspec.json.encode(message) + b"\n")
        self._replies.flush()


def _agent_from(source: Reference | bytes, rules: Rules) -> Agent:
    agent = load(pickle.loads(source) if isinstance(source, bytes) else source)
    try:
        agent.check_rules(rules)
    except BeziqueError as error:
        raise BeziqueError(f"cannot play {rules.name}: {error}") from None
    return agent
