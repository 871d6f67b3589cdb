"""Workers on a Ray cluster. Each Ray worker keeps a `Worker` process, as a local job does."""

import contextlib
import hashlib
import logging
import os
import pickle
import socket
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from functools import cache, partial
from pathlib import Path
from typing import Generic
from urllib.parse import urlsplit

import cloudpickle
import ray

from agents._support.references.ownership import PROJECT
from agents._support.runtime.process import Launcher, close_all
from agents._support.runtime.worker import Lost, Outcome, Task, Worker
from bezique_env import BeziqueError

_IDLE_SECONDS = 10.0  # nothing tells a Ray worker that the work is over
_RETRIES = 10  # of a task whose Ray worker or node is lost
_ATTEMPTS_ON_A_NODE = 3


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """Join a running cluster, unless this process already has."""
    if ray.is_initialized():
        yield
        return
    _check_address(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise BeziqueError(f"cannot join Ray at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


@cache
def release_digest() -> str:
    """A hash of this installation's code and weights. A version number misses an edited copy."""
    root, digest = PROJECT, hashlib.sha256()
    files = (file for name in ("agents", "bezique_env") for file in (root / name).rglob("*.*"))
    for file in sorted(files, key=Path.as_posix):
        if file.suffix in (".py", ".safetensors"):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


class RayWorkers(Generic[Task, Outcome]):
    """The workers of the cluster that is connected."""

    def __init__(self, packed: bytes, needs: Callable[[Task], Mapping[str, int]] | None) -> None:
        ours = release_digest()

        # Being local, this is sent as code. So it runs on a node that has any release, or none.
        def run(work: str, packed: bytes, folder: str, task: bytes) -> bytes | str:
            try:
                from agents._support.runtime.cluster import KEPT, release_digest
            except ImportError:
                return socket.gethostname()
            is_ours = release_digest() == ours
            return KEPT.run(work, packed, folder, task) if is_ours else socket.gethostname()

        self._on_cpu = ray.remote(max_retries=_RETRIES)(run)
        # A Ray worker that is used again would keep its hold on the GPU's memory.
        self._on_gpu = ray.remote(max_retries=_RETRIES, max_calls=1)(run)
        self._shared, self._needs = (uuid.uuid4().hex, ray.put(packed), os.getcwd()), needs
        self._unfinished: set[ray.ObjectRef[bytes | str]] = set()

    @property
    def size(self) -> int:
        return max(int(ray.cluster_resources().get("CPU", 1)), 1)

    def submit(self, task: Task) -> Future[Outcome | Lost]:
        needs, outcome = {"num_cpus": 1, "num_gpus": 0}, Future[Outcome | Lost]()
        if self._needs:  # Ray would wait for ever for more than a node has
            needs |= self._needs(task)
            most = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
            needs["num_cpus"] = min(needs["num_cpus"], max(int(most), 1))
            if needs["num_gpus"] and "GPU" not in ray.cluster_resources():
                outcome.set_result(Lost("it needs a GPU, and the Ray cluster has none"))
                return outcome
        remote = (self._on_gpu if needs["num_gpus"] else self._on_cpu).options(**needs)
        reference = remote.remote(*self._shared, cloudpickle.dumps(task))
        self._unfinished.add(reference)
        reference.future().add_done_callback(partial(self._deliver, reference, outcome))
        return outcome

    def close(self) -> None:
        for reference in list(self._unfinished):
            ray.cancel(reference, force=True)

    def _deliver(
        self,
        reference: "ray.ObjectRef[bytes | str]",
        outcome: Future[Outcome | Lost],
        ended: Future[bytes | str],
    ) -> None:
        self._unfinished.discard(reference)
        try:
            reply = ended.result()
            if isinstance(reply, bytes):
                outcome.set_result(pickle.loads(reply))
                return
            cause = (
                f"the Ray node {reply} has another release of bezique, or none: install this one"
            )
        except ray.exceptions.RayTaskError as error:
            cause = f"it failed on Ray: {error.cause}"
        except Exception as error:
            cause = f"it was lost on Ray: {error}"
        outcome.set_result(Lost(cause))


class _KeptWorker:
    """In a Ray worker: the latest work's `Worker`, until it has been idle for a while."""

    def __init__(self) -> None:
        self._work = ""
        self._launcher = Launcher()
        self._worker: Worker[object, object] | None = None
        self._timer = threading.Timer(0, self._close)

    def run(self, work: str, packed: bytes, folder: str, task: bytes) -> bytes:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._worker is None or work != self._work:
            self._close()
            self._launcher = Launcher(folder if os.path.isdir(folder) else None)
            self._work, self._worker = work, Worker(packed, self._launcher, _ATTEMPTS_ON_A_NODE)
        try:
            return pickle.dumps(self._worker.run(_Unopened(task)))
        finally:
            self._timer = threading.Timer(_IDLE_SECONDS, self._close)
            self._timer.daemon = True
            self._timer.start()

    def _close(self) -> None:
        if self._worker:
            close_all([self._worker.process])
            self._launcher.close()
        self._worker = None


class _Unopened:
    """A pickled task on its way. It is opened only in the worker, which can import its code."""

    def __init__(self, task: bytes) -> None:
        self._task = task

    def __reduce__(self) -> tuple[Callable[[bytes], object], tuple[bytes]]:
        return pickle.loads, (self._task,)


KEPT = _KeptWorker()


def _check_address(address: str) -> None:
    """Ray retries a wrong address for minutes, and starts a cluster of its own for some."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except ValueError:
        raise BeziqueError(f"a Ray address is HOST:PORT or auto, not {address!r}") from None
    except OSError as error:
        raise BeziqueError(f"no Ray cluster answers at {address}: {error}") from None
