"""The engine's run: rounds in which every contestant takes a turn, then start-up and memory."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import agents
import bezique_env as bz
from agents._app.speed import sections
from agents._app.speed.workloads import (
    aec_decisions,
    agent_deals,
    batch_decisions,
    gymnasium_steps,
    rate,
    vector_steps,
)
from benchmarks import peers
from benchmarks.paths import PATHS

AEC, HEURISTIC, ONE_THREAD, TWO_THREADS = "AEC", "heuristic", "one thread", "two threads"
COMPACT, GYMNASIUM, VECTOR = "compact", "Gymnasium", "Gymnasium vector"
VECTOR_GAMES = 64


class Budget(NamedTuple):
    rounds: int
    seconds: float  # of each turn
    large_batch: int
    game_counts: tuple[int, ...]


FULL = Budget(7, 0.5, sections.LARGE_BATCH, (10_000, 100_000, 1_000_000))
QUICK = Budget(2, 0.1, 8192, (10_000, 100_000))

Timer = Callable[[float], float]


def measure(peers_python: Path, budget: Budget) -> dict[str, Any]:
    with ExitStack() as stack:
        progress("warming up")
        timers: dict[str, Timer] = {}
        versions: dict[str, str] = {}
        for name in peers.PEERS:
            timers[name] = stack.enter_context(peer(peers_python, name, versions))
        timers[peers.JAX] = stack.enter_context(peer(Path(sys.executable), peers.JAX, versions))
        rounds = interleave(timers | _our_timers(budget), budget)
    progress("start-up and memory")
    return {
        "machine": sections.machine(),
        "peers": versions,
        "budget": budget._asdict(),
        "rounds": rounds,
        "start": [figure._asdict() for figure in sections.start()],
        "memory": [figure._asdict() for figure in sections.memory(budget.game_counts)],
    }


def interleave(timers: dict[str, Timer], budget: Budget) -> dict[str, list[float]]:
    """Turns alternate in order, so that a machine's drift falls on everybody alike."""
    rates: dict[str, list[float]] = {name: [] for name in timers}
    for number in range(budget.rounds):
        progress(f"round {number + 1} of {budget.rounds}")
        for name in reversed(timers) if number % 2 else timers:
            rates[name].append(timers[name](budget.seconds))
    return rates


def _our_timers(budget: Budget) -> dict[str, Timer]:
    works = {rules: batch_decisions(rules) for rules in sections.EVERY_PRESET}
    works[COMPACT] = batch_decisions(encoding="compact")
    works[AEC] = aec_decisions()
    works[GYMNASIUM], works[VECTOR] = gymnasium_steps(), vector_steps(VECTOR_GAMES)
    works[HEURISTIC] = agent_deals(agents.load("heuristic", seed=0), 1024)
    works |= {name: make() for name, make in PATHS.items()}
    for work in works.values():
        work()
    timers: dict[str, Timer] = {
        name: _on_one_core()(partial(rate, work)) for name, work in works.items()
    }
    for threads, name in enumerate((ONE_THREAD, TWO_THREADS), 1):
        timers[name] = partial(rate, batch_decisions(size=budget.large_batch, threads=threads))
    return timers


@contextmanager
def _on_one_core() -> Iterator[None]:
    """Pin this thread, and for good any process that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def served(command: Sequence[str | Path], **variables: str) -> Iterator[Callable[[object], Any]]:
    """A program on one core, as a function from a line of JSON, or None, to its next line."""
    with _on_one_core():
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, **variables},
        )

    def ask(question: object) -> Any:
        if question is not None:
            print(json.dumps(question), file=process.stdin, flush=True)
        if process.stdout and (line := process.stdout.readline()):
            return json.loads(line)
        words = " ".join(map(str, command))
        raise bz.BeziqueError(f"{words} stopped. Are all its libraries installed?")

    with process:
        yield ask


@contextmanager
def peer(python: Path, name: str, versions: dict[str, str]) -> Iterator[Timer]:
    settings = {"JAX_PLATFORMS": "cpu", "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
    with served([python, peers.__file__, name], **settings) as ask:
        versions.update(ask(None))
        yield ask


def progress(words: str) -> None:
    print(words, file=sys.stderr, flush=True)
