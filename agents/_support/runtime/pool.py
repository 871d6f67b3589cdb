"""One way to run tasks: in this process, in local worker processes, or on a Ray cluster."""

import contextlib
import itertools
import queue
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from agents._support.runtime.process import LONGEST_WAIT, Launcher, close_all
from agents._support.runtime.worker import Lost, Outcome, Service, Task, Worker, pack
from bezique_env import BeziqueError

AHEAD = 8  # tasks under way or waiting, a job: keeps jobs busy past a slow task, and memory flat
T = TypeVar("T")


class Workers(Protocol[Task, Outcome]):  # type: ignore[misc]
    """Processes on this machine or on a cluster."""

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> Future[Outcome | Lost]:
        """Start a task, or queue it."""

    def close(self) -> None:
        """Stop every task."""


@dataclass(frozen=True)
class Pool(Generic[Task, Outcome]):
    """Runs tasks through a service, and gives the same outcomes wherever that is.

    Args:
        service: Called once in each process, it opens the function that does a task. It may hold
            objects from a script or a notebook.
        jobs: Local processes. With 1, the tasks run in this one.
        ray: The address of a cluster to run on instead, or `auto`.
        attempts: How often a task is tried here if its process dies. After that it is `Lost`.
        patience: The seconds that a worker gets to save its work when the pool is stopped.
        needs: On Ray, a task's `num_cpus` and `num_gpus`. By default it takes one CPU.
    """

    service: Service[Task, Outcome]
    jobs: int = 1
    ray: str | None = None
    attempts: int = 3
    patience: float = 0.0
    needs: Callable[[Task], Mapping[str, int]] | None = None

    @contextlib.contextmanager
    def running(
        self, tasks: Iterable[Task], in_order: bool = True
    ) -> Iterator[Iterator[tuple[Task, Outcome | Lost]]]:
        """Gives each task with its outcome: in order, or else as they end.

        A wrong address, or a service that cannot be sent, is refused on entry. No task starts
        before the first outcome is asked for, and leaving the block stops every worker.
        """
        if self.ray is None and self.jobs == 1:
            with self.service() as serve:
                yield ((task, serve(task)) for task in tasks)
            return
        with contextlib.ExitStack() as stack:
            packed = pack(self.service)
            workers: Workers[Task, Outcome]
            if self.ray is None:
                workers = _LocalWorkers(packed, self.jobs, self.attempts, self.patience)
            else:
                from agents._support.runtime.cluster import RayWorkers, connected

                stack.enter_context(connected(self.ray))
                workers = RayWorkers(packed, self.needs)
            stack.callback(workers.close)
            yield _gathered(workers, tasks, in_order)


def delivered(outcome: T | Lost) -> T:
    """An outcome that the work cannot do without."""
    if isinstance(outcome, Lost):
        raise BeziqueError(f"a worker failed: {outcome.cause}")
    return outcome


def usable_cores() -> int:
    """The cores that this process may use, within a container's or a scheduler's limits."""
    from joblib import cpu_count

    return cpu_count()


def _gathered(
    workers: Workers[Task, Outcome], tasks: Iterable[Task], in_order: bool
) -> Generator[tuple[Task, Outcome | Lost], None, None]:
    unstarted = iter(tasks)
    started: dict[Future[Outcome | Lost], Task] = {}
    while True:
        room = max(workers.size * AHEAD - len(started), 0)
        started |= {workers.submit(task): task for task in itertools.islice(unstarted, room)}
        if not started:
            return
        awaited = [next(iter(started))] if in_order else started
        while not (ready := wait(awaited, LONGEST_WAIT, FIRST_COMPLETED).done):
            pass
        future = next(iter(ready))
        yield started.pop(future), future.result()


class _LocalWorkers(Generic[Task, Outcome]):
    """A thread here waits on each worker process."""

    def __init__(self, packed: bytes, jobs: int, attempts: int, patience: float) -> None:
        self.size, self._patience, self._launcher = jobs, patience, Launcher()
        self._workers: list[Worker[Task, Outcome]] = [
            Worker(packed, self._launcher, attempts) for _ in range(jobs)
        ]
        self._idle: queue.LifoQueue[Worker[Task, Outcome]] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(jobs)

    def submit(self, task: Task) -> Future[Outcome | Lost]:
        return self._threads.submit(self._run, task)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        is_busy = self._idle.qsize() < self.size
        running = [process for worker in self._workers if (process := worker.dismiss())]
        try:
            for process in running if is_busy else ():
                process.wait(self._patience)
        finally:
            for process in running if is_busy else ():
                process.kill()
            self._launcher.close()  # a thread may be waiting on it
            self._threads.shutdown()
            close_all(worker.process for worker in self._workers)

    def _run(self, task: Task) -> Outcome | Lost:
        worker = self._idle.get()
        try:
            return worker.run(task)
        finally:
            self._idle.put(worker)
