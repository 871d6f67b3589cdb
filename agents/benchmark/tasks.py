"""The tasks. One never changes: a change is a new task, whose name ends in the next number."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

import bezique_env as bz
from agents.experiments.measures import EXPLOITABILITY, POINTS
from agents.experiments.plan import BenchmarkSeed
from agents.loading import load
from bezique_env.core.layout import Array
from bezique_env.errors import did_you_mean

SEQUENCES = "sequences"
OVERSHOOT = 0.02  # the share of the budget by which a run's last update may pass it
_HEURISTIC, _PRETRAINED = "heuristic", "pretrained:version=2"  # the first is at version 1
_SEQUENCE_DEALS, _SEQUENCE_SEED = 2000, 0x5E9_0000_0000  # in each seat


@dataclass(frozen=True)
class Task:
    """All that is fixed about one task.

    Attributes:
        name: Such as `planes-v1`.
        rules: The preset.
        encoding: What the learner reads, or None if it may read any encoding of a view.
        encoding_version: That encoding's version.
        steps: The budget of one run, in decisions that have more than one legal action.
        most_games: The most episodes that one update may play, so that it ends near the budget.
        seeds: An entry is trained once with each.
        checkpoints: The shares of the budget at which it is measured.
        opponents: Whom it is measured against.
        deals: The mirrored deals against each of them, at the end of the budget.
        curve_deals: The first so many of those deals, at the earlier checkpoints.
        deals_seed: Fixes those deals, which no tournament or experiment plays.
        metrics: What is reported. The first is the task's headline figure.
    """

    name: str
    rules: str
    encoding: str | None
    encoding_version: int | None
    steps: int
    most_games: int
    seeds: tuple[int, ...]
    checkpoints: tuple[float, ...]
    opponents: tuple[str, ...]
    deals: int
    curve_deals: int
    deals_seed: int
    metrics: tuple[str, ...]

    def plan(self) -> dict[str, Any]:
        """The task as an experiment's plan, with no arms yet."""
        train: dict[str, object] = {"rules": self.rules, "steps": self.steps, "threads": 1}
        if self.encoding:
            train["encoding"] = self.encoding  # whose name alone means version 1, in every release
        evaluate = {
            "against": list(self.opponents),
            "deals": self.deals,
            "curve_deals": self.curve_deals,
            "seed": BenchmarkSeed(self.deals_seed),
            "exploitability": EXPLOITABILITY in self.metrics,
            "measures": [sequences] if SEQUENCES in self.metrics else [],
            "checkpoints": list(self.checkpoints),
        }
        return {"seeds": list(self.seeds), "train": train, "evaluate": evaluate}


def sequences(policy: bz.Agent, rules: bz.Rules) -> float:
    """The sequences that a policy declares per deal, against `heuristic`."""
    return float(sequences_by_deal(policy, rules).mean())


def sequences_by_deal(policy: bz.Agent, rules: bz.Rules) -> Array:
    """How many it declares in each of the deals, half of them in each seat."""
    is_sequence = np.array([name.startswith("sequence") for name in bz.ACTIONS])
    games = bz.GameArray(rules, 2 * _SEQUENCE_DEALS, _SEQUENCE_SEED, episode="deal")
    games.restart()
    seating, counts = np.tile([[0, 1], [1, 0]], (_SEQUENCE_DEALS, 1)), np.zeros(len(games))
    policy.reset(_SEQUENCE_SEED)
    for turn in bz.turns(games, [policy, load(_HEURISTIC, 0)], seating):
        counts[turn.rows] += is_sequence[turn.actions] & (seating[turn.rows, turn.seats] == 0)
    return counts


def is_published(task: Task) -> bool:
    """Whether it is one of `TASKS`. One that only has the name of one is refused."""
    published = TASKS.get(task.name.strip().lower())
    if published not in (None, task):
        raise bz.BeziqueError(
            f"this is not the benchmark's {task.name}: give a task of your own a name of its own"
        )
    return published is not None


def task_named(task: str | Task) -> Task:
    """A task from its name, in any letter case."""
    if isinstance(task, Task):
        return task
    if (name := str(task).strip().lower()) not in TASKS:
        raise bz.BeziqueError(f"unknown task {task!r}: {did_you_mean(task, TASKS)}")
    return TASKS[name]


_SEEDS = (0, 1, 2, 3, 4)
_TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_LEADS = (f"{POINTS}:{_HEURISTIC}", f"{POINTS}:{_PRETRAINED}")
_FULL_GAME: dict[str, Any] = {
    "rules": "two_player",
    "encoding_version": 1,
    "seeds": _SEEDS,
    "checkpoints": _TENTHS,
    "opponents": (_HEURISTIC, _PRETRAINED),
    "curve_deals": 1000,
    "deals_seed": 2027,
}
_ALL = (
    Task(
        "compact-v1",
        encoding="compact",
        steps=10_000_000,
        most_games=3072,
        deals=100_000,  # its seeds agree closely, so it takes many for their spread to show
        metrics=_LEADS,
        **_FULL_GAME,
    ),
    Task(
        "planes-v1",
        encoding="planes",
        steps=5_000_000,
        most_games=1536,
        deals=20_000,
        metrics=(*_LEADS, SEQUENCES),
        **_FULL_GAME,
    ),
    Task(
        "midi-v1",
        rules="midi",
        encoding=None,
        encoding_version=None,
        steps=5_000_000,
        most_games=8192,
        seeds=_SEEDS,
        checkpoints=(0.2, 0.5, 1.0),
        opponents=(),
        deals=2,
        curve_deals=2,
        deals_seed=0,
        metrics=(EXPLOITABILITY,),
    ),
)
TASKS: Mapping[str, Task] = MappingProxyType({task.name: task for task in _ALL})
