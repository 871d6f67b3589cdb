"""Playing blocks here or in worker processes. Either way they come back in the order given."""

from __future__ import annotations

import base64
import contextlib
import math
import pickle
import queue
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import cloudpickle

from agents.arena.blocks import Block, Played
from agents.arena.plan import Plan
from agents.arena.players import prepare
from agents.arena.referee import Referee
from agents.protocol.process import (
    Failure,
    Launcher,
    Process,
    close_all,
    take_standard_streams,
    to_stderr,
)
from bezique_env import BeziqueError
from bezique_env.errors import MissingExtra

__all__ = ["main", "prepare"]  # what the launcher calls

T = TypeVar("T")
AHEAD = 8  # blocks under way or waiting, a job: keeps jobs busy past a slow block, and memory flat
_ATTEMPTS = 3  # at a block whose worker dies


def pack(plan: Plan, logs: Path | None) -> bytes:
    """A plan as a worker takes it, objects from a script or a notebook included."""
    try:
        return cloudpickle.dumps((plan, logs))
    except Exception as error:
        raise BeziqueError(
            f"an agent cannot be sent to a worker process ({error}): play with jobs=1"
        ) from None


def in_this_process(
    plan: Plan, launcher: Launcher, logs: Path | None, blocks: Iterable[Block]
) -> Generator[Played, None, None]:
    referee = Referee(plan, launcher, logs)
    try:
        yield from map(referee.play, blocks)
    except GeneratorExit:
        pass  # a sequential test has ended
    except BaseException:
        referee.close(at_once=True)
        raise
    referee.close()


def in_workers(
    packed: bytes, launcher: Launcher, blocks: Iterable[Block], jobs: int
) -> Generator[Played, None, None]:
    workers = [Worker(packed, launcher) for _ in range(jobs)]
    idle: queue.LifoQueue[Worker] = queue.LifoQueue()
    for worker in workers:
        idle.put(worker)

    def play(block: Block) -> Played:
        worker = idle.get()
        try:
            return worker.play(block)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(jobs)
    try:
        futures = (threads.submit(play, block) for block in blocks)
        for future in started_ahead(futures, lambda: jobs * AHEAD):
            yield future.result()
        close_all(filter(None, (worker.process for worker in workers)))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.kill()
        launcher.close()  # a thread may be waiting on it
        threads.shutdown()
        close_all(filter(None, (worker.process for worker in workers)))


def started_ahead(tasks: Iterator[T], how_many: Callable[[], int]) -> Iterator[T]:
    """The tasks in order, each given out once so many later ones have been started."""
    waiting: deque[T] = deque()
    for task in tasks:
        waiting.append(task)
        while waiting and len(waiting) >= how_many():
            yield waiting.popleft()
    yield from waiting


class Worker:
    """A referee in another process, which is started when first needed and replaced if it dies."""

    def __init__(self, packed: bytes, launcher: Launcher) -> None:
        self.packed, self.launcher = packed, launcher
        self.process: Process | None = None
        self._is_killed = False

    def play(self, block: Block) -> Played:
        detail = ""
        for _ in range(_ATTEMPTS):
            if self.process is None and not self._is_killed:
                self.process = self.launcher.run_module(__name__, to_stderr)
                self.process.send(self.packed)
            if self.process is None or self._is_killed:
                raise BeziqueError("the tournament has stopped")
            self.process.send(pickle.dumps(block))
            try:
                reply = pickle.loads(base64.b64decode(self.process.line(None, math.inf)))
            except Failure as failure:
                self.process, detail = None, failure.fault.detail
                continue
            if isinstance(reply, str):
                raise BeziqueError(reply)
            return reply
        raise BeziqueError(f"a worker keeps dying: {detail}")

    def kill(self) -> None:
        """Stop it at once, with its bots. Any thread may call this."""
        self._is_killed = True
        if process := self.process:
            process.kill()


def main() -> None:
    """The other end of `Worker`: it reads a plan and then blocks, and writes back the games."""
    requests, replies = take_standard_streams()

    def reply(message: Played | str) -> None:
        replies.write(base64.b64encode(pickle.dumps(message)) + b"\n")
        replies.flush()

    def blocks() -> Iterator[Block]:
        with contextlib.suppress(EOFError):
            while True:
                yield pickle.load(requests)

    try:
        plan, logs = pickle.load(requests)
    except Exception as error:
        return reply(f"a worker could not rebuild the agents: {error!r}")
    try:
        for played in in_this_process(plan, Launcher(), logs, blocks()):
            reply(played)
    except (BeziqueError, MissingExtra, OSError) as error:
        reply(str(error))
