"""The figures of an experiment, from its runs' records: the rows and the summary."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agents._support.runtime.output_folder import versions
from agents._support.statistics.estimates import Estimate, as_json, mean_of
from agents._support.statistics.seeds import over_seeds
from agents.experiments.measures import WINS, direction_of, title_of
from agents.experiments.plan import TENTHS, Arm, ExperimentPlan
from agents.experiments.runs import PlannedRun, RunRecord

FORMAT, VERSION = "bezique-experiment-summary", 2
CLOCKS = ("steps", "seconds", "cpu_seconds")
COLUMNS = ("group", "arm", "seed", "status", "share", *CLOCKS, "metric", "value", "low", "high")
_UNEQUAL = 0.02  # of the decisions
Json = dict[str, Any]


def rows_of(runs: Sequence[PlannedRun]) -> Iterator[Json]:
    """A row for each run, checkpoint and metric; and one for each run that did not finish."""
    axes = dict.fromkeys(name for run in runs for name in run.arm.varied)
    for run in runs:
        status, record = run.status(), run.record()
        row = dict.fromkeys(COLUMNS) | {f"grid.{name}": run.arm.varied.get(name) for name in axes}
        row |= {"group": run.arm.group, "arm": run.arm.name, "seed": run.seed, "status": status}
        if status != "finished":
            yield row
            continue
        for tenth in run.arm.tenths:
            when = {clock: vars(record.checkpoints[tenth - 1])[clock] for clock in CLOCKS}
            for metric, values in run.metrics(record, tenth).items():
                figure = _figure(mean_of(np.array(values)), metric)
                figure["value"] = figure.pop("mean")
                yield row | {"share": tenth / 10, **when, "metric": metric, **figure}


def batches_of(runs: Sequence[PlannedRun]) -> dict[str, dict[str, list[list[float]]]]:
    """By arm and metric, the final values of each finished run."""
    found: dict[str, dict[str, list[list[float]]]] = {}
    for run in runs:
        metrics = run.metrics(run.record(), TENTHS[-1]) if run.status() == "finished" else {}
        for metric, values in metrics.items():
            found.setdefault(run.arm.label, {}).setdefault(metric, []).append(values)
    return found


def summarise(
    plan: ExperimentPlan, runs: Sequence[PlannedRun], left_out: Sequence[RunRecord]
) -> Json:
    """What `summary.json` holds, given the runs arm by arm. Only finished runs enter a figure."""
    groups: dict[str, list[_Finished]] = {}
    unfinished = []
    for _, alike in itertools.groupby(runs, lambda run: run.arm):
        own = [(run, run.status(), run.record()) for run in alike]
        arm = own[0][0].arm
        finished = [(run, record) for run, status, record in own if status == "finished"]
        groups.setdefault(arm.group, []).append(_Finished(arm, finished))
        unfinished += [
            {**_place(record), "status": status, "error": record.error}
            for _, status, record in own
            if status != "finished"
        ]
    counted = [record for arms in groups.values() for one in arms for record in one.records]
    return {
        "format": FORMAT,
        "version": VERSION,
        "seeds": list(plan.seeds),
        "groups": [_group(name, arms) for name, arms in groups.items()],
        "best": [found for name, arms in groups.items() if (found := _best(name, arms))],
        "unfinished": unfinished,
        "stopped_early": [_place(record) for record in counted if record.stopped],
        "changes": [{**_place(one), "change": note} for one in counted for note in one.changes],
        "doubts": [{**_place(one), "doubt": note} for one in counted for note in one.doubts],
        "not_in_plan": [{**_place(record), "status": record.status} for record in left_out],
        "versions": versions("torch"),
    }


class _Finished:
    """An arm's finished runs."""

    def __init__(self, arm: Arm, runs: list[tuple[PlannedRun, RunRecord]]) -> None:
        self.arm, self.records = arm, [record for _, record in runs]
        # By tenth, then metric, then seed.
        self.values: dict[int, dict[str, dict[int, list[float]]]] = {t: {} for t in TENTHS}
        for run, record in runs:
            for tenth in arm.tenths:
                for metric, values in run.metrics(record, tenth).items():
                    self.values[tenth].setdefault(metric, {})[run.seed] = values
        self.final = self.values[TENTHS[-1]]

    def clocks(self, tenth: int) -> Json:
        kept = [record.checkpoints[tenth - 1] for record in self.records]
        return {
            clock: float(np.mean([vars(one)[clock] for one in kept])) if kept else None
            for clock in CLOCKS
        }

    def less(self, other: "_Finished", metric: str) -> Estimate | None:
        """Runs of one seed share their first weights and their deals, so they are paired."""
        own, base = self.final[metric], other.final.get(metric, {})
        paired = [np.subtract(own[seed], base[seed]) for seed in own if seed in base]
        return over_seeds(np.array(paired)) if paired and other is not self else None

    def did_less_than(self, other: "_Finished") -> bool:
        """Whether it made fewer decisions on the same budget, as when updates are kept whole."""
        budget, theirs = (one.arm.identity["steps"] for one in (self, other))
        made, more = (one.clocks(TENTHS[-1])["steps"] for one in (self, other))
        return budget is not None and budget == theirs and more > made * (1 + _UNEQUAL)

    def figures(self, metric: str, first: "_Finished") -> Json:
        own, difference = self.final[metric], self.less(first, metric)
        curve = [
            {
                "share": tenth / 10,
                **self.clocks(tenth),
                **_figure(over_seeds(np.array(list(found[metric].values()))), metric),
            }
            for tenth, found in self.values.items()
            if metric in found
        ]
        return {
            "final": {key: curve[-1][key] for key in Estimate._fields},
            "difference": _figure(difference) if difference else None,
            "by_seed": {str(seed): float(np.mean(values)) for seed, values in own.items()},
            "curve": curve,
        }


def _best(group: str, arms: list[_Finished]) -> Json | None:
    """The best of several arms by the first metric that has a direction, and its near rivals."""
    metric = next((name for one in arms for name in one.final if direction_of(name)), "")
    sign, measured = direction_of(metric), [one for one in arms if metric in one.final]
    if len(measured) < 2:
        return None
    best, *others = sorted(measured, key=lambda one: -sign * np.mean([*one.final[metric].values()]))
    leads = {other.arm.name: best.less(other, metric) for other in others}
    short = [other.arm.name for other in others if other.did_less_than(best)]
    close = [
        name
        for name, lead in leads.items()
        if name in short or not (lead and min(sign * lead.low, sign * lead.high) > 0)
    ]
    verdict = {"arm": best.arm.name, "not_clearly_worse": close, "did_less": short}
    return {"group": group, "metric": metric, **verdict}


def _group(name: str, arms: list[_Finished]) -> Json:
    by_cpu = all(one.arm.identity["clock"] == "cpu" for one in arms)
    return {
        "name": name,
        "clock": "cpu_seconds" if by_cpu else "seconds",
        "metrics": {metric: title_of(metric) for one in arms for metric in one.final},
        "arms": [
            {
                "name": one.arm.name,
                "settings": {name: one.arm.identity.get(name) for name in one.arm.stated},
                "network": {name: one.arm.identity[name] for name in ("network", "width")},
                "privileged": any(record.privileged for record in one.records),
                "measured_in": one.arm.rules.name,
                "temperature": one.arm.temperature,
                "seeds": [record.seed for record in one.records],
                **one.clocks(TENTHS[-1]),
                "metrics": {metric: one.figures(metric, arms[0]) for metric in one.final},
            }
            for one in arms
        ],
        "evaluate": arms[0].arm.evaluation,
    }


def _place(record: RunRecord) -> Json:
    return {"group": record.group, "arm": record.arm, "seed": record.seed}


def _figure(estimate: Estimate, metric: str = "") -> Json:
    """An unknown end of an interval is null, and a share of wins stays from 0 to 1."""
    low, high = (0.0, 1.0) if metric.startswith(f"{WINS}:") else (-math.inf, math.inf)
    return {key: x and min(max(x, low), high) for key, x in as_json(estimate).items()}
