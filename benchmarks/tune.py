"""Gives each reference algorithm eight tries on a task, and chooses each from the earlier ones.

A try is a point on two logarithmic axes: the learning rate, and the algorithm's setting for
exploring. The search first steps outwards until the best try has another on both sides of it on
both axes, and then looks closer to it.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import agents
from agents.benchmark import Task
from agents.benchmark.entries import checked_settings
from agents.experiments.measures import EXPLOITABILITY, direction_of
from bezique_env.files import write_json

TUNING = Path(__file__).with_name("tuning")
TRIES, SEED, DEALS = 8, 100, 20_000
Settings = dict[str, Any]
Point = tuple[float, float]  # on each axis, the doublings from the first try


class Start(NamedTuple):
    """An algorithm's first try."""

    learning_rate: float
    exploring: str
    value: float | tuple[float, float]
    others: Mapping[str, Any] = {}


# What all the algorithms share in a task.
SHARED: dict[str, Settings] = {
    "compact-v1": {"width": 96, "games": 384, "minibatch": 2048, "gae_lambda": 0.85},
    "planes-v1": {"width": 96, "games": 256, "minibatch": 2048, "gae_lambda": 0.8},
    "midi-v1": {"width": 64, "games": 1024, "minibatch": 2048, "gae_lambda": 0.7},
}
_IN_THE_FULL_GAME = {
    "ppo": Start(0.006, "entropy", (0.08, 0.005)),
    "emagnet": Start(0.006, "entropy", (0.08, 0.005), {"pull": 0.2}),
    "mmd": Start(0.006, "entropy", (0.015, 0.002)),
    "dmc": Start(0.006, "exploration", 0.015),
    "nfsp": Start(0.006, "anticipation", 0.25),
}
STARTS: dict[str, dict[str, Start]] = {
    "compact-v1": _IN_THE_FULL_GAME,
    "planes-v1": _IN_THE_FULL_GAME,
    "midi-v1": {
        "ppo": Start(0.012, "entropy", (0.3, 0.02)),
        "emagnet": Start(0.012, "entropy", (0.25, 0.01), {"pull": 0.5}),
        "mmd": Start(0.012, "entropy", (0.08, 0.008)),
        "dmc": Start(0.012, "exploration", 0.04),
        "nfsp": Start(0.024, "anticipation", 0.5),
    },
}


def next_point(scores: Mapping[Point, float]) -> Point:
    """Where to try next, given each earlier try's score. More is better."""
    if not scores:
        return 0, 0
    best = max(scores, key=scores.__getitem__)

    def moved(axis: int, step: float) -> Point:
        return best[0] + step * (axis == 0), best[1] + step * (axis == 1)

    spans = [sorted({point[axis] for point in scores}) for axis in (0, 1)]
    for axis, span in enumerate(spans):
        for sign, edge in ((1, span[-1]), (-1, span[0])):
            if best[axis] == edge:  # the further it has come, the longer the step
                return moved(axis, sign * max(sign * edge, 1))
    closer = (
        (axis, moved(axis, sign * step))
        for step in (0.5, 0.25, 0.125)
        for axis in (0, 1)
        for sign in (1, -1)
    )
    return next(
        point
        for axis, point in closer
        if point not in scores and spans[axis][0] < point[axis] < spans[axis][-1]
    )


def settings_at(task: Task, algorithm: str, point: Point) -> Settings:
    """All the settings of a try."""
    start, (faster, wider) = STARTS[task.name][algorithm], (2**doublings for doublings in point)
    value: object
    if isinstance(start.value, tuple):
        value = [_rounded(end * wider) for end in start.value]
    elif start.exploring == "anticipation":  # a share, so it is its odds that double
        value = _rounded(1 / (1 + (1 - start.value) / start.value / wider))
    else:
        value = _rounded(start.value * wider)
    own = {"learning_rate": _rounded(start.learning_rate * faster), start.exploring: value}
    return {"algorithm": algorithm, **SHARED[task.name], **start.others, **own}


def plan_of(task: Task, arms: Mapping[str, Settings]) -> Settings:
    """A plan that runs some tries at the task's budget, on a seed and deals of their own."""
    evaluate: Settings = {"against": list(task.opponents), "deals": DEALS}
    if task.metrics[0] == EXPLOITABILITY:
        evaluate = {
            "measures": ["benchmarks/tuning/temperatures.py:by_temperature"],
            "temperature": 1,
        }
    return {
        "seeds": [SEED],
        "train": task.plan()["train"],
        "evaluate": evaluate | {"checkpoints": "last"},
        "arms": {name: checked_settings(task, arm) for name, arm in arms.items()},
    }


def plan_text(task: Task) -> str:
    """The stored tries as one plan in TOML, with each one's result in a comment."""
    plan, shared = plan_of(task, {}), checked_settings(task, SHARED[task.name])

    def assigned(table: Settings) -> list[str]:
        return [f"{key} = {json.dumps(value)}" for key, value in table.items()]

    lines = [
        f"# The tries that chose the references of {task.name}. To tune your own method alike,",
        '# copy this file, and replace the arms by yours, with algorithm = "mine.py:Mine".',
        f"seeds = {plan['seeds']}",
        *("", "[train]", *assigned(plan["train"] | shared)),
        *("", "[evaluate]", *assigned(plan["evaluate"])),
        *("", "[arms]"),
    ]
    tries = tries_of(task)
    for name in STARTS[task.name]:
        for number, one in enumerate((t for t in tries if t["settings"]["algorithm"] == name), 1):
            own = {key: value for key, value in one["settings"].items() if key not in shared}
            at = f" at temperature {one['temperature']:g}" if "temperature" in one else ""
            arm = f"{name}_{number} = {{ {', '.join(assigned(own))} }}"
            lines.append(f"{arm}  # {one[task.metrics[0]]:g}{at}")
    return "\n".join(lines) + "\n"


def tries_of(task: Task) -> list[Settings]:
    """The stored tries: each one's settings, its figure and any temperature."""
    file = TUNING / f"{task.name}.json"
    return json.loads(file.read_bytes())["tries"] if file.is_file() else []


def score_of(task: Task) -> Callable[[Settings], float]:
    """Of a stored try. More is better."""
    return lambda one: direction_of(task.metrics[0]) * one[task.metrics[0]]


def tune(task: Task, out: Path, jobs: int) -> None:
    """Make the tries that are missing, a round at a time, and keep their results in `tuning/`."""
    tries, algorithms = tries_of(task), STARTS[task.name]
    for number in range(len(tries) // len(algorithms) + 1, TRIES + 1):
        points = {}
        for name in algorithms:
            earlier = (one for one in tries if one["settings"]["algorithm"] == name)
            points[name] = next_point({tuple(one["point"]): score_of(task)(one) for one in earlier})
        arms = {name: settings_at(task, name, point) for name, point in points.items()}
        done = agents.experiment(plan_of(task, arms), out / f"{task.name}-try-{number}", jobs=jobs)
        if done.interrupted or done.unfinished:
            raise SystemExit(f"{done.folder} is not finished")
        for name, point in points.items():
            found = {row["metric"]: row["value"] for row in done.rows if row["arm"] == name}
            tries.append({"point": point, "settings": arms[name], **_figures(task, found)})
        write_json(TUNING / f"{task.name}.json", {"tries": tries})


def _figures(task: Task, found: Mapping[str, float]) -> Settings:
    if task.metrics[0] != EXPLOITABILITY:
        return {metric: round(found[metric], 2) for metric in task.metrics if metric in found}
    best = min(found, key=found.__getitem__)
    return {EXPLOITABILITY: round(found[best], 4), "temperature": float(best.removeprefix("at "))}


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
