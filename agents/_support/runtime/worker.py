"""A worker: a process that opens a service, and does one task after another. Both ends are here."""

import _thread
import base64
import contextlib
import math
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import IO, Generic, NamedTuple, TypeAlias, TypeVar

import cloudpickle

from agents._support.runtime.process import (
    Failure,
    Launcher,
    Process,
    take_standard_streams,
    to_stderr,
)
from bezique_env import BeziqueError
from bezique_env.errors import MissingExtra

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Service: TypeAlias = Callable[[], contextlib.AbstractContextManager[Callable[[Task], Outcome]]]


class Lost(NamedTuple):
    """What stands for the outcome of a task whose process kept dying, or could not be had."""

    cause: str


class _Refusal(NamedTuple):
    """A user's mistake that a task met, to be raised again by whoever asked."""

    message: str


def pack(service: Service[Task, Outcome]) -> bytes:
    """A service as a worker takes it, after the folders from which its code is imported."""
    try:
        return pickle.dumps((sys.path, cloudpickle.dumps(service)))
    except Exception as error:
        raise BeziqueError(
            f"an object cannot be sent to a worker process ({error}): run with jobs=1"
        ) from None


class Worker(Generic[Task, Outcome]):
    """The asking end. Its process is started when first needed, and replaced if it dies."""

    def __init__(self, packed: bytes, launcher: Launcher, attempts: int) -> None:
        self.process: Process | None = None
        self._packed, self._launcher, self._attempts = packed, launcher, attempts
        self._is_dismissed = False

    def run(self, task: Task) -> Outcome | Lost:
        """Send a task, and wait for its outcome."""
        cause = "the work has been stopped"
        for _ in range(self._attempts):
            if self.process is None and not self._is_dismissed:
                self.process = self._launcher.run_module(__name__, to_stderr)
                self.process.send(self._packed)
            if self.process is None or self._is_dismissed:
                break
            self.process.send(pickle.dumps(cloudpickle.dumps(task)))
            try:
                reply = pickle.loads(base64.b64decode(self.process.line(None, math.inf)))
            except Failure as failure:
                self.process, cause = None, failure.fault.detail
                continue
            if isinstance(reply, _Refusal):
                raise BeziqueError(reply.message)
            return reply
        return Lost(cause)

    def dismiss(self) -> Process | None:
        """Ask its process to leave, and start no other. Any thread may call this."""
        self._is_dismissed = True
        if process := self.process:
            process.hang_up()
        return process


def prepare() -> None:
    """The launcher calls this. A worker has nothing to load before it knows its service."""


def main() -> None:
    """The working end. Once its input is closed, a task under way is interrupted as by Ctrl-C."""
    requests, replies = take_standard_streams()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have it ignored
    import_path, packed = pickle.load(requests)
    sys.path += [folder for folder in import_path if folder not in sys.path]
    tasks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    is_busy = threading.Event()
    threading.Thread(target=_listen, args=(requests, tasks, is_busy), daemon=True).start()

    def reply(message: object) -> None:
        is_busy.clear()
        replies.write(base64.b64encode(pickle.dumps(message)) + b"\n")
        replies.flush()

    try:
        service = pickle.loads(packed)
    except Exception as error:
        return reply(_Refusal(f"a worker could not rebuild what it was sent: {error!r}"))
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError), service() as serve:
        while (task := tasks.get()) is not None:
            try:
                outcome = serve(pickle.loads(task))
            except (BeziqueError, MissingExtra, OSError) as error:
                outcome = _Refusal(str(error))
            reply(outcome)


def _listen(
    requests: IO[bytes], tasks: queue.SimpleQueue[bytes | None], is_busy: threading.Event
) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            task = pickle.load(requests)
            is_busy.set()
            tasks.put(task)
    tasks.put(None)
    if is_busy.is_set():
        _thread.interrupt_main()
