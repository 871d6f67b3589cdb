"""Tunes, runs and stores the benchmark's reference results, and prints their tables.

    python -m benchmarks.references tune planes-v1 --jobs 2    # every try, on other seeds and deals
    python -m benchmarks.references run planes-v1 --jobs 2     # the best tries, at the full budget
    python -m benchmarks.references show planes-v1             # the tables of docs/benchmark.md

The first two go on from where they were stopped.
"""

import itertools
import platform
import subprocess
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

import agents
from agents._support.statistics.estimates import as_json, t_quantile
from agents.benchmark import TASKS, Task
from agents.benchmark.comparison import difference, titles
from agents.benchmark.entries import checked_settings
from agents.benchmark.paper import figure
from agents.benchmark.stored import reference_arms, store
from agents.benchmark.tasks import task_named
from agents.experiments import wording
from benchmarks.tune import STARTS, TRIES, TUNING, Settings, plan_text, score_of, tries_of, tune
from bezique_env.files import write_atomically

ROOT = Path(__file__).parents[1]
_T_FOR_POWER = 0.941  # the 80% point of Student's t with four degrees of freedom


def best_tries(task: Task) -> dict[str, Settings]:
    """Each algorithm's best settings among the stored tries, with any temperature."""
    tries = tries_of(task)
    best = {one["settings"]["algorithm"]: one for one in sorted(tries, key=score_of(task))}
    return {
        name: checked_settings(task, best[name]["settings"])
        | {"evaluate": {"temperature": best[name].get("temperature", 0)}}
        for name in dict.fromkeys(one["settings"]["algorithm"] for one in tries)
    }


def run(task: Task, out: Path, jobs: int) -> None:
    """Make the reference runs, and store them in the package once they are all there."""
    if len(tries_of(task)) < TRIES * len(STARTS[task.name]):
        raise SystemExit(f"{task.name} has not had all its tries: take the step `tune` first")
    git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, check=True)
    done = agents.experiment(task.plan(), out / task.name, jobs=jobs, arms=best_tries(task))
    if not done.interrupted:
        about = {"commit": git.stdout.decode().strip(), "processor": _processor()}
        store(task, done, about | {"tries": TRIES})


def show(task: Task) -> None:
    """Print the final figures and the differences, draw the curves, and write the tries' plan."""
    arms, headline = reference_arms(task), task.metrics[0]
    rows = [["Algorithm", *titles(task).values(), "CPU seconds per run"]]
    for arm in arms:
        finals = (wording.figure(arm["metrics"][name]["final"]) for name in task.metrics)
        rows.append([f"`{arm['name']}`", *finals, f"{arm['cpu_seconds']:,.0f}"])
    print(wording.markdown_table(rows), end="\n\n")
    errors = []
    for arm, other in itertools.combinations(arms, 2):
        gap = difference(arm, other, headline)
        verdict = "significant" if gap.low * gap.high > 0 else "a tie"
        print(f"{arm['name']} less {other['name']}: {wording.figure(as_json(gap), '+')}, {verdict}")
        errors.append((gap.high - gap.mean) / t_quantile(len(task.seeds) - 1))
    least = (t_quantile(len(task.seeds) - 1) + _T_FOR_POWER) * np.sqrt(np.mean(np.square(errors)))
    print(f"The smallest difference that is found four times in five: {least:.2g}")
    for arm in arms if task.opponents else ():
        table = np.array(arm["batches"][headline])
        by_seed, by_deals = (
            table.mean(axis=n).std(ddof=1) / len(table.mean(axis=n)) ** 0.5 for n in (1, 0)
        )
        print(f"{arm['name']}: standard error {by_seed:.2f} from seeds, {by_deals:.2f} from deals")
    picture = figure(arms, {headline: titles(task)[headline]}, "svg", width=7)
    write_atomically(ROOT / f"docs/images/{task.name}.svg", picture)
    write_atomically(TUNING / f"{task.name}.toml", plan_text(task).encode())


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.is_file() else []
    named = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(named, platform.processor())


def main(
    step: tyro.conf.Positional[Literal["tune", "run", "show"]],
    names: tyro.conf.Positional[tuple[str, ...]] = tuple(TASKS),
    out: Path = Path("runs/references"),
    jobs: int = 1,
) -> None:
    """Take one step for some tasks.

    Args:
        step: What to do.
        names: The tasks; by default, all.
        out: A folder for the experiments.
        jobs: Runs at a time.
    """
    for task in map(task_named, names):
        if step == "show":
            show(task)
        else:
            (tune if step == "tune" else run)(task, out, jobs)


if __name__ == "__main__":
    tyro.cli(main)
