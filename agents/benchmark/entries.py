"""Entering a method: checking it against a task's rules, and running it as an experiment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import bezique_env as bz
from agents._support.references.labels import short_name
from agents._support.references.reference import loaded
from agents._support.runtime.output_folder import read_stored
from agents.benchmark import comparison
from agents.benchmark.stored import arms_of, reference_arms, reference_set
from agents.benchmark.tasks import OVERSHOOT, Task, task_named
from agents.experiments import Experiment
from agents.experiments.driver import announce, conduct, stored_basis
from agents.experiments.measures import EXPLOITABILITY
from agents.experiments.plan import Basis
from agents.policy.agent import checked_temperature
from agents.policy.opening import encoding_of
from bezique_env.errors import require, whole_number

_FROM_SCRATCH = "training starts from scratch"
# The trainer's settings that an entry may not give, and why.
_FORBIDDEN = {
    **dict.fromkeys(("rules", "episode"), "the task fixes the game"),
    **dict.fromkeys(("steps", "minutes", "exact_steps"), "the task fixes the budget"),
    **dict.fromkeys(("seed", "seeds"), "the task fixes the seeds"),
    **dict.fromkeys(("evaluate", "grid"), "an entry is one method, which the task measures"),
    **dict.fromkeys(("init", "imitate"), _FROM_SCRATCH),
    "starts": "every game is played from its deal, since other moves would escape the budget",
    "allow_changes": "every run of an entry must come from the same code, so use a new folder",
    "partner": "training is self-play",
    "eval_deals": "training never meets the opponents that it is measured against",
}


@dataclass(frozen=True)
class BenchmarkEntry:
    """What `enter` found. Printing it gives the tables.

    Attributes:
        experiment: The entry's own runs, with their `folder`, `rows` and `unfinished`.
        summary: What `benchmark.json` holds: the entry beside each reference, and its
            `differences` from them. It is None until every run has finished.
    """

    experiment: Experiment
    summary: dict[str, Any] | None = field(repr=False)

    def __str__(self) -> str:
        return comparison.markdown(self.summary) if self.summary else str(self.experiment)

    _repr_markdown_ = __str__


def enter(
    task: str | Task,
    out: str | os.PathLike[str] | None = None,
    *,
    name: str | None = None,
    temperature: float | None = None,
    tries: int | None = None,
    jobs: int = 1,
    ray: str | None = None,
    check: bool = False,
    quiet: bool = False,
    **settings: Any,
) -> BenchmarkEntry:
    """Train a method with each of a task's seeds, and compare it with the stored references.

    Called again with the same `out`, it does only what is missing.

    Args:
        task: A name in `TASKS`.
        out: The folder for the runs and the report; by default `runs/TASK`.
        name: What to call the entry; by default, after its algorithm.
        temperature: At which its policy is measured. It is 0 by default, but must be stated where
            the measure is exploitability. It cannot be changed afterwards.
        tries: How many settings you tried in all, this one included, for the report.
        jobs, ray, check, quiet: As for `agents.experiment`.
        settings: The trainer's, such as `algorithm=Mine`. One that breaks the rules is refused.

    Example:
        benchmark.enter("planes-v1", algorithm="dmc", exploration=0.03, jobs=2)
    """
    require("train", "torch")
    task = task_named(task)
    tries = None if tries is None else whole_number("tries", tries, 1, None)
    folder, references = Path(out or Path("runs", task.name)).expanduser(), reference_arms(task)
    name = name or short_name(settings.get("algorithm", "ppo")).rpartition(":")[2]
    if name in (arm["name"] for arm in references):
        name = f"my {name}"
    arm, basis = checked_settings(task, settings), stored_basis(folder)
    if basis is None:
        shared = reference_set(task)
        basis = Basis({"width": shared["network"]["width"]} if shared else {})
    stated = _stated_temperatures(folder) | basis.temperatures
    stated[name] = _temperature(task, name, temperature, stated.get(name))
    tables = {"arms": {name: arm | {"evaluate": {"temperature": stated[name]}}}}
    basis = replace(basis, temperatures=stated)
    done = conduct(
        task.plan(), folder, jobs, ray, check, quiet, False, tables, basis, task.metrics[0]
    )
    entry = BenchmarkEntry(done, None if check or done.unfinished else _compared(task, done, tries))
    if not (check or quiet):
        announce(done, str(entry))
    return entry


def _compared(task: Task, done: Experiment, tries: int | None) -> dict[str, Any]:
    if (most := max(row["steps"] for row in done.rows)) > task.steps * (1 + OVERSHOOT):
        raise bz.BeziqueError(
            f"a run made {most:,} decisions, over {OVERSHOOT:.0%} more than the {task.steps:,} "
            f"that {task.name} allows: play fewer games in each update"
        )
    summary = comparison.compared(task, arms_of(task, done)[0] | {"tries": tries}, done.summary)
    comparison.write(task, summary, done)
    return summary


def checked_settings(task: Task, settings: Mapping[str, Any]) -> dict[str, Any]:
    """An entry's settings with the task's default network, if they keep to the task's rules."""
    from torch import nn

    from agents.training import check

    def refuse(what: str, why: str) -> None:
        raise bz.BeziqueError(f"{task.name} does not allow {what}: {why}")

    for key in sorted(settings.keys() & _FORBIDDEN.keys()):
        refuse(key, _FORBIDDEN[key])
    given = ({"network": "cards"} if task.encoding == "planes" else {}) | dict(settings)
    network = loaded(given.get("network"))
    if isinstance(network, nn.Module):
        refuse("an instance of a network", f"{_FROM_SCRATCH}, so give its class")
    for reads in filter(None, (loaded(given.pop("encoding", None)), encoding_of(network))):
        layout = bz.encoding(reads, task.rules)
        if task.encoding and not (layout.built_in and layout.name == task.encoding):
            refuse(f"the encoding {layout.name}", f"its learners read {task.encoding}")
    if not task.encoding and "encoding" in settings:
        given["encoding"] = settings["encoding"]
    config = check(**task.plan()["train"] | given | {"device": "cpu"})
    for opponent in config.opponents:
        if not isinstance(opponent, str) or opponent.strip().lower() not in ("self", "pool"):
            refuse(
                f"the opponent {short_name(opponent)}", "training is self-play, with self or pool"
            )
    if (config.games or 0) > task.most_games:
        refuse(f"games above {task.most_games:,}", "the last update would run far past the budget")
    return given


def _temperature(task: Task, name: str, given: float | None, stated: float | None) -> float:
    """Choosing it after seeing the results would be tuning on the task's own deals."""
    if given is not None and stated not in (None, checked_temperature(given)):
        raise bz.BeziqueError(
            f"{name} was entered at temperature {stated}, and an entry states its temperature "
            "beforehand: tune it in an experiment, on other seeds"
        )
    if given is None and stated is None and task.metrics[0] == EXPLOITABILITY:
        used = ", ".join(
            f"{one['temperature']:g} for {one['name']}" for one in reference_arms(task)
        )
        raise bz.BeziqueError(
            f"exploitability depends much on the temperature, so an entry to {task.name} must "
            "state one with --temperature" + (f". The references have {used}" if used else "")
        )
    return float((stated if given is None else given) or 0)


def _stated_temperatures(folder: Path) -> dict[str, float]:
    """That of the latest entry to finish, which is all that an earlier release kept."""
    if not (file := folder / comparison.SUMMARY).is_file():
        return {}
    entry = read_stored(file, comparison.FORMAT, comparison.VERSION)["entry"]
    return {entry["name"]: entry["temperature"]}
