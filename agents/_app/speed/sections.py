"""The sections of `bezique bench`. Each yields its figures as they are measured."""

import os
import platform
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import agents
import bezique_env as bz
from agents._app.speed.workloads import (
    aec_decisions,
    agent_deals,
    batch_decisions,
    gymnasium_steps,
    rate,
    vector_steps,
)
from agents._support.runtime.pool import usable_cores
from agents.arena.duel import duel
from bezique_env.core.layout import STATE
from bezique_env.errors import require
from bezique_env.observations.encodings import NAMES as ENCODINGS
from bezique_env.rules.presets import BY_PLAYER_COUNT, PRESETS

EVERY_PRESET = (*PRESETS, *(f"{name}:players={players}" for name, players in BY_PLAYER_COUNT))
LARGE_BATCH = 65_536
DECISIONS = "decisions/s"
STEPS = "steps/s"  # of the learner, with the opponent's moves between them

_TIMED_MOVES = 6
_FIRST_STEP = (
    "import bezique_env as bz; batch = bz.Batch('two_player', 1024, seed=0); "
    "batch.reset(); batch.step(batch.random_actions())"
)


class Figure(NamedTuple):
    name: str
    value: float
    unit: str


def presets(seconds: float) -> Iterator[Figure]:
    for rules in EVERY_PRESET:
        yield Figure(rules, rate(batch_decisions(rules), seconds), DECISIONS)


def sizes(seconds: float) -> Iterator[Figure]:
    for size in (4**power for power in range(9)):
        yield Figure(f"batch of {size:,}", rate(batch_decisions(size=size), seconds), DECISIONS)


def encodings(seconds: float) -> Iterator[Figure]:
    for name in ENCODINGS:
        yield Figure(name, rate(batch_decisions(encoding=name), seconds), DECISIONS)


def threads(seconds: float) -> Iterator[Figure]:
    for count in (2**power for power in range(max(usable_cores(), 2).bit_length())):
        work = batch_decisions(size=LARGE_BATCH, threads=count)
        yield Figure(f"threads={count}", rate(work, seconds), DECISIONS)


def bots(seconds: float, players: Sequence[bz.Agent]) -> Iterator[Figure]:
    for agent in players:
        # An agent that searches would take minutes over a full batch.
        size, work = 4, agent_deals(agent, 4)
        while size < 1024 and rate(work, 0) > 4 * size:
            size *= 4
            work = agent_deals(agent, size)
        yield Figure(f"{agent.name}, {size:,} at once", rate(work, seconds), "deals/s")


def environment(seconds: float) -> Iterator[Figure]:
    yield Figure("AEC, one game", rate(aec_decisions(), seconds), DECISIONS)
    for opponent in ("heuristic", "pretrained"):
        work = gymnasium_steps(opponent)
        yield Figure(f"gym.make, against {opponent}", rate(work, seconds), STEPS)
    for size in (8, 64, 1024):
        yield Figure(f"gym.make_vec, {size:,} games", rate(vector_steps(size), seconds), STEPS)


def training(seconds: float) -> Iterator[Figure]:
    require("train", "torch")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "run")
        run = agents.train(minutes=seconds / 60, out=out, threads=2, eval_deals=0, quiet=True)
        lead = duel(agents.load(out), agents.load("greedy"), deals=2000).points
    yield Figure("two threads", run.steps / run.seconds, DECISIONS)
    yield Figure(f"lead over greedy after {seconds:g} s", lead.mean, "points per deal")
    yield Figure("its 95% interval, either way", (lead.high - lead.low) / 2, "points per deal")


def start() -> Iterator[Figure]:
    """From launching Python to a batch's first step: with no compiled kernels, then with them."""
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first use, compiling", "later start"):
            began = time.perf_counter()
            child = subprocess.run(
                [sys.executable, "-c", _FIRST_STEP],
                env={**os.environ, "NUMBA_CACHE_DIR": cache},
                capture_output=True,
                text=True,
            )
            if child.returncode:
                raise bz.BeziqueError(f"a new process could not step a batch: {child.stderr}")
            yield Figure(name, time.perf_counter() - began, "s")


def memory(counts: Sequence[int] = (10_000, 100_000, 1_000_000)) -> Iterator[Figure]:
    """Costs per game, which stay level if time and memory are linear."""
    yield Figure("state", STATE.itemsize, "bytes per game")
    batch_decisions(size=1)  # loading kernels must not count
    for count in counts:
        peak, seconds = _cost_of(count)
        yield Figure(f"memory, {count:,} games", peak / count, "bytes per game")
        yield Figure(f"time, {count:,} games", 1e9 * seconds / count, "ns per decision")


def _cost_of(count: int) -> tuple[int, float]:
    """The peak bytes of a batch with its outputs, and the seconds of one of its first steps."""
    tracemalloc.start()  # NumPy reports its arrays, and kernels allocate nothing
    try:
        batch = bz.Batch("two_player", count, seed=0)
        step = batch.reset()
        batch.step(batch.random_actions(), out=step)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    began = time.perf_counter()
    for _ in range(_TIMED_MOVES):
        batch.step(batch.random_actions(), out=step)
    return peak, (time.perf_counter() - began) / _TIMED_MOVES


def machine() -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.processor() or platform.machine()),
        "cores": usable_cores(),
        "system": platform.system(),
        "OPENBLAS_CORETYPE": os.environ.get("OPENBLAS_CORETYPE", "unset"),
        "python": platform.python_version(),
        "bezique": bz.__version__,
        **{package: version(package) for package in ("numpy", "numba")},
    }
