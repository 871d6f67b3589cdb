"""An entry beside the stored references: its differences from them, in words and in files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agents._support.reports.text import some_of
from agents._support.statistics.estimates import Estimate, as_json
from agents._support.statistics.seeds import over_seeds
from agents.benchmark.stored import reference, rows_of
from agents.benchmark.tasks import SEQUENCES, Task
from agents.experiments import Experiment, wording
from agents.experiments.measures import direction_of, title_of
from agents.experiments.result import as_csv, spelled
from bezique_env.files import write_atomically, write_json

FORMAT, VERSION = "bezique-benchmark", 1
SUMMARY = "benchmark.json"
Json = dict[str, Any]


def difference(arm: Json, other: Json, metric: str) -> Estimate:
    """The first less the second, paired by seed and by batch of deals, as in an experiment."""
    return over_seeds(np.subtract(arm["batches"][metric], other["batches"][metric]))


def titles(task: Task) -> dict[str, str]:
    """Of each of a task's metrics."""
    own = {SEQUENCES: "Sequences declared per deal, against heuristic"}
    return {metric: own.get(metric) or title_of(metric) for metric in task.metrics}


def compared(task: Task, entry: Json, references: list[Json], experiment: Json) -> Json:
    """What `benchmark.json` holds. `experiment` is the summary of the entry's own runs."""

    def without_batches(arm: Json) -> Json:
        return {key: value for key, value in arm.items() if key != "batches"}

    return {
        "format": FORMAT,
        "version": VERSION,
        "task": task.name,
        "metrics": titles(task),
        "entry": without_batches(entry),
        "references": list(map(without_batches, references)),
        "differences": [
            {
                "metric": metric,
                "reference": other["name"],
                **as_json(difference(entry, other, metric)),
            }
            for metric in task.metrics
            for other in references
        ],
        "notices": list(wording.notices(experiment)),
        "versions": experiment["versions"],
    }


def answer(summary: Json) -> str:
    """How the entry stands against each reference, by the task's first metric."""
    if not summary["references"]:
        return f"{summary['task']} has no stored reference results to compare with."
    metric = next(iter(summary["metrics"]))
    verdicts: dict[str, list[str]] = {
        "is better than": [],
        "is worse than": [],
        "cannot be told from": [],
    }
    better, worse, tied = verdicts.values()
    for row in summary["differences"]:
        if row["metric"] == metric:
            is_clear = row["low"] is not None and row["low"] * row["high"] > 0
            is_ahead = row["mean"] * direction_of(metric) > 0
            (tied if not is_clear else better if is_ahead else worse).append(row["reference"])
    said = [f"{verdict} {some_of(names, 'and', 4)}" for verdict, names in verdicts.items() if names]
    return f"On {summary['task']}, {summary['entry']['name']} {', and '.join(said)}."


def table(summary: Json, metric: str) -> list[list[str]]:
    """A heading, the entry, and then each reference."""
    entry = summary["entry"]
    gaps = {row["reference"]: row for row in summary["differences"] if row["metric"] == metric}
    rows = [["Method", "Final", "The entry's difference from it", "CPU seconds per run"]]
    for arm in (entry, *summary["references"]):
        gap = "" if arm is entry else wording.figure(gaps[arm["name"]], "+")
        final = wording.figure(arm["metrics"][metric]["final"])
        rows.append([arm["name"], final, gap, f"{arm['cpu_seconds']:,.0f}"])
    return rows


def markdown(summary: Json) -> str:
    """The tables and the answer, for the terminal or a notebook."""

    def parts() -> Iterator[str]:
        for metric, title in summary["metrics"].items():
            yield f"{title}. {wording.direction(metric)}".rstrip()
            yield wording.markdown_table(table(summary, metric))
        yield from map(wording.escaped, [answer(summary), *summary["notices"]])

    return "\n\n".join(parts())


def write(task: Task, summary: Json, done: Experiment) -> None:
    """Add the comparison's files to the experiment's folder, and replace its report."""
    from agents._support.reports.charts import as_address
    from agents._support.reports.page import report_page
    from agents.experiments.plots import curves

    group = {"name": "", "clock": "cpu_seconds", "metrics": summary["metrics"]}
    group["arms"] = [summary["entry"], *summary["references"]]
    charts = {metric: as_address(curves([(group, metric)], "svg")) for metric in task.metrics}
    values = {"answer": answer(summary), "table": table, "say": wording, "spell": spelled}
    page = report_page(
        "benchmark/report.html.jinja",
        f"Bezique benchmark: {task.name}",
        summary,
        task=task,
        charts=charts,
        **values,
    )
    folder, panels = done.folder, [(group, metric) for metric in task.metrics]
    rows = rows_of(task, done)
    if summary["references"]:
        rows += reference(task)
        write_atomically(folder / "differences.csv", as_csv(summary["differences"]))
    write_atomically(folder / "curves.csv", as_csv(rows))
    write_atomically(folder / "curves.svg", curves(panels, "svg"))
    write_atomically(folder / "report.html", page.encode())
    write_json(folder / SUMMARY, summary)
