"""The reference results that ship in `results/`: a CSV of curves and a JSON file for each task."""

import csv
from pathlib import Path
from typing import Any

import msgspec

from agents._support.runtime.output_folder import read_stored
from agents.benchmark.tasks import Task, is_published, task_named
from agents.experiments import Experiment
from agents.experiments.result import as_csv
from bezique_env import BeziqueError
from bezique_env.files import write_atomically

FORMAT, VERSION = "bezique-benchmark-reference", 2
FOLDER = Path(__file__).with_name("results")
_WHOLE, _TEXT = ("seed", "steps"), ("group", "arm", "status", "metric")
Json = dict[str, Any]


def reference(task: str | Task) -> list[Json]:
    """The stored results of the reference algorithms: a row for each run, checkpoint and metric.

    Each is a dict with the columns of an experiment's `results.csv`, fit for `pandas.DataFrame`.

    Args:
        task: A name in `TASKS`.
    """

    def typed(column: str, cell: str) -> object:
        if column in _TEXT or not cell:
            return cell if column in _TEXT else None
        return int(cell) if column in _WHOLE else float(cell)

    if not is_published(task := task_named(task)):
        raise BeziqueError(f"{task.name} has no stored reference results")
    with (FOLDER / f"{task.name}.csv").open(newline="", encoding="utf-8") as file:
        return [
            {key: typed(key, cell) for key, cell in row.items()} for row in csv.DictReader(file)
        ]


def reference_arms(task: Task) -> list[Json]:
    """Each reference as in an experiment's summary, with its final figures by seed and batch."""
    return _stored(task)["arms"] if is_published(task) else []


def reference_set(task: Task) -> Json | None:
    """What the references share: the `release` that made them, their `network` and `tries`."""
    if not is_published(task):
        return None
    stored = _stored(task)
    about = {"release": stored["versions"]["bezique"], "tries": stored["tries"]}
    return about | {"network": stored["arms"][0]["network"]}


def _stored(task: Task) -> Json:
    return read_stored(FOLDER / f"{task.name}.json", FORMAT, VERSION)


def store(task: Task, done: Experiment, about: Json) -> None:
    """Keep an experiment as a task's reference. `about` says which code and machine made it."""
    if done.unfinished or done.summary["changes"] or done.summary["seeds"] != list(task.seeds):
        raise BeziqueError(f"{done.folder} is not a whole run of {task.name}")
    arms = arms_of(task, done)
    head = {"format": FORMAT, "version": VERSION, "task": task.name, **about}
    content = _rounded({**head, "versions": done.summary["versions"], "arms": arms})
    FOLDER.mkdir(exist_ok=True)
    write_atomically(FOLDER / f"{task.name}.csv", as_csv(_rounded(rows_of(task, done))))
    write_atomically(FOLDER / f"{task.name}.json", msgspec.json.encode(content) + b"\n")


def rows_of(task: Task, done: Experiment) -> list[Json]:
    """An experiment's rows for the task's own metrics."""
    return [row for row in done.rows if row["metric"] in task.metrics]


def arms_of(task: Task, done: Experiment) -> list[Json]:
    """An experiment's arms in the form that is stored."""
    [group] = done.summary["groups"]
    return [
        {
            **arm,
            "metrics": {
                name: {**arm["metrics"][name], "difference": None} for name in task.metrics
            },
            "batches": {name: done.batches[arm["name"]][name] for name in task.metrics},
        }
        for arm in group["arms"]
    ]


def _rounded(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _rounded(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_rounded(value) for value in data]
    return float(f"{data:.7g}") if isinstance(data, float) else data
