"""Tunes, runs and stores the benchmark's reference results, and prints their tables.

    python -m benchmarks.references tune planes-v1 --jobs 2    # every try, on other seeds and deals
    python -m benchmarks.references run planes-v1 --jobs 2     # the best tries, at the full budget
    python -m benchmarks.references show planes-v1             # the tables of docs/benchmark.md

The first two go on from where they were stopped.
"""

import itertools
import json
import platform
import subprocess
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tyro

import agents
from agents._support.statistics.estimates import as_json, t_quantile
from agents.benchmark import TASKS, Task
from agents.benchmark.comparison import difference, titles
from agents.benchmark.entries import checked_settings
from agents.benchmark.stored import reference_arms, store
from agents.benchmark.tasks import task_named
from agents.experiments import plots, wording
from agents.experiments.measures import direction_of
from bezique_env.files import write_atomically, write_json

ROOT = Path(__file__).parents[1]
TUNING = Path(__file__).with_name("tuning")
_TUNING_SEED, _TUNING_SHARE, _TUNING_DEALS = 100, 0.2, 4000
_T_FOR_POWER = 0.941  # the 80% point of Student's t with four degrees of freedom
Settings = dict[str, Any]

# What all four algorithms share in each task, and the temperature at which they are measured.
SHARED: dict[str, tuple[Settings, float]] = {
    "compact-v1": ({"games": 512, "minibatch": 2048, "gae_lambda": 0.8}, 0),
    "planes-v1": ({"games": 256, "minibatch": 2048, "gae_lambda": 0.8}, 0),
    "midi-v1": ({"width": 32, "games": 2048, "minibatch": 4096, "gae_lambda": 0.4}, 0.5),
}
# Each algorithm gets four tries: two learning rates, by two values of its setting for exploring.
LEARNING_RATES = {"compact-v1": (0.01, 0.02), "planes-v1": (0.01, 0.02), "midi-v1": (0.02, 0.04)}
_IN_THE_FULL_GAME: dict[str, Settings] = {
    "ppo": {"entropy": ([0.02, 0.003], [0.06, 0.01])},
    "mmd": {"entropy": ([0.005, 0.001], [0.015, 0.002])},
    "dmc": {"exploration": (0.0075, 0.015)},
    "nfsp": {"anticipation": (0.25, 0.75)},
}
EXPLORING: dict[str, dict[str, Settings]] = {
    "compact-v1": _IN_THE_FULL_GAME,
    "planes-v1": _IN_THE_FULL_GAME,
    "midi-v1": {
        "ppo": {"entropy": ([0.25, 0.05], [0.5, 0.1])},
        "mmd": {"entropy": ([0.1, 0.02], [0.25, 0.04])},
        "dmc": {"exploration": (0.06, 0.12)},
        "nfsp": {"anticipation": (0.5, 0.9)},
    },
}


def tries(task: Task) -> dict[str, Settings]:
    """Every try of every algorithm, by a name that begins with the algorithm's."""
    found = {}
    for algorithm, exploring in EXPLORING[task.name].items():
        [(key, values)] = exploring.items()
        for number, (rate, value) in enumerate(
            itertools.product(LEARNING_RATES[task.name], values)
        ):
            own = {"algorithm": algorithm, "learning_rate": rate, key: value}
            found[f"{algorithm}-{number + 1}"] = SHARED[task.name][0] | own
    return found


def plan_of(task: Task, arms: dict[str, Settings]) -> Settings:
    """The task's plan with some arms, each of which must keep to the task's rules."""
    plan = task.plan()
    plan["evaluate"]["temperature"] = SHARED[task.name][1]
    return plan | {"arms": {name: checked_settings(task, arm) for name, arm in arms.items()}}


def tune(task: Task, out: Path, jobs: int) -> None:
    """Try each setting once, at a share of the budget, and keep every result in `tuning/`."""
    arms, metric = tries(task), task.metrics[0]
    evaluate = {"against": task.opponents[:1], "deals": _TUNING_DEALS, "seed": 0, "measures": []}
    done = agents.experiment(
        plan_of(task, arms),
        out / f"{task.name}-tuning",
        jobs=jobs,
        seeds=[_TUNING_SEED],
        train={"steps": round(task.steps * _TUNING_SHARE)},
        evaluate=evaluate | {"checkpoints": "last"},
    )
    if done.interrupted:
        return
    values = {row["arm"]: row["value"] for row in done.rows if row["metric"] == metric}
    found = [{"settings": arms[name], metric: round(values[name], 3)} for name in values]
    TUNING.mkdir(exist_ok=True)
    write_json(TUNING / f"{task.name}.json", {"tries": found})


def best_tries(task: Task) -> dict[str, Settings]:
    """Each algorithm's best settings, among those that `tune` has stored."""
    metric = task.metrics[0]
    found = json.loads((TUNING / f"{task.name}.json").read_bytes())["tries"]
    found.sort(key=lambda one: direction_of(metric) * one[metric])
    best = {one["settings"]["algorithm"]: one["settings"] for one in found}
    return {algorithm: best[algorithm] for algorithm in EXPLORING[task.name]}


def run(task: Task, out: Path, jobs: int) -> None:
    """Make the reference runs, and store them in the package once they are all there."""
    git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, check=True)
    done = agents.experiment(plan_of(task, best_tries(task)), out / task.name, jobs=jobs)
    if not done.interrupted:
        store(task, done, {"commit": git.stdout.decode().strip(), "processor": _processor()})


def show(task: Task) -> None:
    """Print the final figures and the differences, and draw the curves into docs/images."""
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
    group = {"name": task.name, "clock": "cpu_seconds", "metrics": titles(task), "arms": arms}
    write_atomically(
        ROOT / f"docs/images/{task.name}.svg", plots.curves([(group, headline)], "svg")
    )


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
