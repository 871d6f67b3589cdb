"""The paths that users run most, against another checkout, in one interleaved run."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Literal

import tyro

import agents
from agents.arena.duel import duel
from benchmarks import checkout, measuring
from benchmarks.measuring import Budget, Timer
from benchmarks.peers import PGX
from benchmarks.race import HERE, python_in
from bezique_env import BeziqueError

Part = Literal["environments", "training", "compiling"]
Row = tuple[str, list[float], list[float]]  # what is measured; here, and there, in each round

BATCHES = {
    f"`Batch`, `{name}`": ("batch_decisions", "two_player", 1024, name)
    for name in ("compact", "planes")
}
WORKLOADS: dict[str, tuple[object, ...]] = {
    "`gym.make` against `heuristic`": ("gymnasium_steps", "heuristic"),
    "`gym.make` against `pretrained`": ("gymnasium_steps", "pretrained"),
    **{f"`gym.make_vec`, {size} games": ("vector_steps", size) for size in (8, 64)},
    **{f"SB3 `VecEnv`, {size} games": ("sb3_steps", size) for size in (8, 64)},
    "PettingZoo AEC": ("aec_decisions",),
    **BATCHES,
}
_COMPILING = "scripts.compile_kernels"
_UNSEEN = 2026  # the seed of the measuring deals


def environments(against: Path, peers: Path | None, budget: Budget) -> Iterator[Row]:
    with ExitStack() as stack:
        ask = {side: stack.enter_context(_served(side)) for side in (HERE, against)}
        timers: dict[str, Timer] = {}
        for name, workload in WORKLOADS.items():
            for side, mark in ((HERE, "here"), (against, "there")):
                timers[f"{name} {mark}"] = timer = partial(ask[side], workload)
                timer(0)  # which compiles and warms up
        if peers is not None:
            timers[PGX] = stack.enter_context(measuring.peer(peers, PGX, {}))
        rounds = measuring.interleave(timers, budget)
    for name in WORKLOADS:
        yield f"{name}, decisions per second", rounds[f"{name} here"], rounds[f"{name} there"]
    for name in BATCHES if peers is not None else ():
        yield f"{name}, against Pgx", rounds[f"{name} here"], rounds[PGX]
        yield f"The other's {name}, against Pgx", rounds[f"{name} there"], rounds[PGX]


@contextmanager
def _served(folder: Path) -> Iterator[Callable[[tuple[object, ...], float], float]]:
    with measuring.served([sys.executable, checkout.__file__], PYTHONPATH=str(folder)) as ask:
        if Path(ask(None)) != folder:
            raise BeziqueError(f"{folder} is not a checkout of this project")
        yield lambda workload, seconds: ask([workload[0], workload[1:], seconds])


def training(against: Path, seeds: int, steps: int, deals: int, notes: list[str]) -> Iterator[Row]:
    """The default settings for the same number of decisions, less the reports."""
    sides = HERE, against
    rates: list[list[float]] = [[], []]
    leads: list[list[tuple[float, float]]] = [[], []]
    with tempfile.TemporaryDirectory() as scratch:
        for side, folder in enumerate(sides):
            _train(folder, Path(scratch, f"warm-{side}"), 1, 0)
        for seed in range(seeds):
            for side in (1, 0) if seed % 2 else (0, 1):
                measuring.progress(f"training, seed {seed}, in {sides[side]}")
                out = Path(scratch, f"{seed}-{side}")
                rates[side].append(_train(sides[side], out, steps, seed))
                players = agents.load(out), agents.load("heuristic")
                lead = duel(*players, deals=deals, seed=_UNSEEN).points
                leads[side].append((lead.mean, lead.high - lead.mean))
    yield "Default training, decisions per second", rates[0], rates[1]
    for words, runs in zip(("here", "there"), leads, strict=True):
        each = ", ".join(f"{lead:+.0f} ± {error:.0f}" for lead, error in runs)
        average = mean(lead for lead, _ in runs)
        notes.append(f"Lead over `heuristic` after {steps:,} decisions, {words}: {each}")
        notes[-1] += f"; mean {average:+.1f}"


def _train(folder: Path, out: Path, steps: int, seed: int) -> float:
    flags = "--steps", steps, "--seed", seed, "--out", out, "--eval-deals", 0, "--quiet"
    python_in(folder, "train.py", *flags)
    last = json.loads((out / "metrics.jsonl").read_text(encoding="utf-8").splitlines()[-1])
    return last["steps"] / last["seconds"]


def compiling(against: Path, rounds: int) -> Iterator[Row]:
    """The demo's commands at their least budgets: with an empty cache, less with a filled one."""
    sides = HERE, against
    walls: list[list[float]] = [[], []]
    cpus: list[list[float]] = [[], []]
    for number in range(rounds):
        for side in (1, 0) if number % 2 else (0, 1):
            measuring.progress(f"compiling, round {number + 1}, in {sides[side]}")
            with tempfile.TemporaryDirectory() as scratch:
                first, later = (_demo(sides[side], Path(scratch), run) for run in range(2))
            walls[side].append(first[0] - later[0])
            cpus[side].append(first[1] - later[1])
    yield "A first `make demo`, seconds spent compiling", walls[0], walls[1]
    yield "The same in CPU-seconds", cpus[0], cpus[1]


def _demo(folder: Path, scratch: Path, run: int) -> tuple[float, float]:
    """Its seconds by the clock, and of the processor."""
    out, rivals = scratch / f"run-{run}", ["random", "greedy", "heuristic"]
    commands: list[list[object]] = [
        ["train.py", "--steps", 1, "--out", out, "--eval-deals", 2, "--quiet"],
        ["evaluate.py", out, *rivals, "--deals", 2, "--records", "--out", f"{out}-tournament"],
    ]
    if run == 0 and _COMPILING in (folder / "Makefile").read_text(encoding="utf-8"):
        commands.insert(0, ["-m", _COMPILING])
    variables = {**os.environ, "PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(scratch)}
    began = _clocks()
    for command in commands:
        words = [sys.executable, *map(str, command)]
        done = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise BeziqueError(f"{' '.join(words)} failed: {done.stderr}")
    ended = _clocks()
    return ended[0] - began[0], ended[1] - began[1]


def _clocks() -> tuple[float, float]:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime


def line(row: Row) -> str:
    """Ratios are taken within each round, so that a slow spell of the machine cancels."""
    name, here, there = row
    ratios = [one / other for one, other in zip(here, there, strict=True)]
    figures = [f"{value:,.{int(value < 100)}f}" for value in (median(here), median(there))]
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return f"| {name} | {' | '.join(figures)} | {median(ratios):.2f} | {spread} |"


def main(
    against: Path,
    peers: Path | None = None,
    parts: tuple[Part, ...] = ("environments", "training", "compiling"),
    quick: bool = False,
) -> None:
    """Time this checkout and another in turns, and print the ratios. It takes five minutes.

    Args:
        against: Another checkout of this project, such as an unpacked release.
        peers: The Python of an environment that has Pgx, to compare the batches with it too.
        parts: What to measure.
        quick: Only check that everything runs: the figures will be rough.
    """
    against = against.expanduser().resolve()
    if not (against / "bezique_env").is_dir():
        raise BeziqueError(f"--against must be a checkout of this project, and {against} is not")
    notes: list[str] = []
    budget = measuring.QUICK if quick else measuring.FULL._replace(rounds=9, seconds=0.3)
    seeds, steps, deals, compiles = (1, 20_000, 20, 1) if quick else (3, 1_000_000, 4000, 2)
    every = {
        "environments": environments(against, peers, budget),
        "training": training(against, seeds, steps, deals, notes),
        "compiling": compiling(against, compiles),
    }
    rows = [row for part in parts for row in every[part]]
    print("| | Here | There | Ratio | Its range |\n|---|--:|--:|--:|--:|")
    print(*map(line, rows), "", *notes, sep="\n")


if __name__ == "__main__":
    try:
        tyro.cli(main, prog="python -m benchmarks.regression")
    except (BeziqueError, OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
