"""Playing blocks on a Ray cluster. Each Ray worker keeps a `Worker`, as a local job does."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import socket
import threading
import uuid
from collections.abc import Generator, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray

from agents.arena.blocks import Block, Played
from agents.arena.workers import AHEAD, Worker, started_ahead
from agents.protocol.process import Launcher, close_all
from bezique_env import BeziqueError

_RETRIES = 10  # of a block whose Ray worker or node is lost
_IDLE_SECONDS = 10.0  # nothing tells a Ray worker that a tournament is over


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
    root, digest = Path(__file__).parents[2], hashlib.sha256()
    files = (file for name in ("agents", "bezique_env") for file in (root / name).rglob("*.*"))
    for file in sorted(files, key=Path.as_posix):
        if file.suffix in (".py", ".safetensors"):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def on_ray(packed: bytes, blocks: Iterable[Block]) -> Generator[Played, None, None]:
    """Play blocks on the cluster that is connected, and give them back in order."""
    ours = release_digest()

    # Being local, this is sent as code. So it runs on a node that has any release, or none.
    def play(*task: Any) -> Any:
        try:
            from agents.arena.cluster import KEPT, release_digest
        except ImportError:
            return socket.gethostname()
        return KEPT.play(*task) if release_digest() == ours else socket.gethostname()

    task = ray.remote(num_cpus=1, max_retries=_RETRIES)(play)
    shared = uuid.uuid4().hex, ray.put(packed), os.getcwd()
    unfinished: set[Any] = set()

    def start(block: Block) -> Any:
        reference = task.remote(*shared, *block)
        unfinished.add(reference)
        return reference

    def room() -> int:
        return max(int(ray.cluster_resources().get("CPU", 1)), 1) * AHEAD

    try:
        for reference in started_ahead(map(start, blocks), room):
            played = ray.get(reference)
            unfinished.remove(reference)
            if isinstance(played, str):
                raise BeziqueError(
                    f"the Ray node {played} has another release of bezique, or none: "
                    "install this one there"
                )
            yield played
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", error)
        raise BeziqueError(f"a block failed on Ray: {cause}") from None
    finally:
        for reference in unfinished:
            ray.cancel(reference, force=True)


class _KeptWorker:
    """In a Ray worker: the latest tournament's `Worker`, until it has been idle for a while."""

    def __init__(self) -> None:
        self._tournament = ""
        self._worker: Worker | None = None
        self._timer = threading.Timer(0, self._close)

    def play(self, tournament: str, packed: bytes, folder: str, *block: int) -> Played:
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()
        if self._worker is None or tournament != self._tournament:
            self._close()
            launcher = Launcher(folder if os.path.isdir(folder) else None)
            self._tournament, self._worker = tournament, Worker(packed, launcher)
        try:
            return self._worker.play(Block(*block))
        finally:
            self._timer = threading.Timer(_IDLE_SECONDS, self._close)
            self._timer.daemon = True
            self._timer.start()

    def _close(self) -> None:
        if worker := self._worker:
            close_all(filter(None, [worker.process]))
            worker.launcher.close()
        self._worker = None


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
