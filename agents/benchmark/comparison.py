"""An entry beside the stored references: its differences from them, in words and in files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from agents._support.reports.text import some_of
from agents._support.statistics.estimates import Estimate, as_json
from agents._support.statistics.seeds import over_seeds
from agents.benchmark.stored import reference, reference_arms, reference_set, rows_of
from agents.benchmark.tasks import SEQUENCES, Task
from agents.experiments import Experiment, wording
from agents.experiments.measures import direction_of, title_of
from agents.experiments.result import as_csv, spelled
from agents.policy.inference import NUMPY_NETWORKS
from bezique_env.files import write_atomically, write_json

FORMAT, VERSION = "bezique-benchmark", 2
SUMMARY = "benchmark.json"
Json = dict[str, Any]


def difference(arm: Json, other: Json, metric: str) -> Estimate:
    """The first less the second, paired by seed and by batch of deals, as in an experiment."""
    return over_seeds(np.subtract(arm["batches"][metric], other["batches"][metric]))


def titles(task: Task) -> dict[str, str]:
    """Of each of a task's metrics."""
    own = {SEQUENCES: "Sequences declared per deal, against heuristic"}
    return {metric: own.get(metric) or title_of(metric) for metric in task.metrics}


def compared(task: Task, entry: Json, experiment: Json) -> Json:
    """What `benchmark.json` holds. `experiment` is the summary of the entry's own runs."""
    references, shared = reference_arms(task), reference_set(task)

    def without_batches(arm: Json) -> Json:
        return {key: value for key, value in arm.items() if key != "batches"}

    return {
        "format": FORMAT,
        "version": VERSION,
        "task": task.name,
        "metrics": titles(task),
        "entry": without_batches(entry),
        "reference_set": shared,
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
        "notices": [*_unlike(entry, shared), *wording.notices(experiment)],
        "versions": experiment["versions"],
    }


def _unlike(entry: Json, shared: Json | None) -> Iterator[str]:
    """What, beside its algorithm, may explain an entry's difference from the references."""

    def said(network: Json) -> str:
        is_built_in = network["network"] in NUMPY_NETWORKS
        return (
            f"{network['network']} of width {network['width']}"
            if is_built_in
            else network["network"]
        )

    if shared and said(entry["network"]) != said(shared["network"]):
        yield (
            f"The entry's network is {said(entry['network'])}, and the references' is "
            f"{said(shared['network'])}."
        )
    if shared and entry["privileged"]:
        yield "The entry saw hidden cards in training, and the references did not."


def provenance(summary: Json) -> str:
    """Which references these are, and how much tuning each side had."""
    tries, shared = summary["entry"]["tries"], summary["reference_set"]
    own = (
        f"is the best of {tries:,} settings" if tries else "does not say how many settings it tried"
    )
    if not shared:
        return f"The entry {own}."
    theirs = f"those of release {shared['release']}, each the best of {shared['tries']} settings"
    return f"The references are {theirs}. The entry {own}."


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
    said = [f"{verdict} {some_of(names, 'and', 5)}" for verdict, names in verdicts.items() if names]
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
        yield from map(wording.escaped, [answer(summary), *summary["notices"], provenance(summary)])

    return "\n\n".join(parts())


def write(task: Task, summary: Json, done: Experiment) -> None:
    """Add the comparison's files to the experiment's folder, and replace its report."""
    from agents._support.reports.charts import as_address
    from agents._support.reports.page import report_page
    from agents.benchmark.paper import figure, latex

    arms, metrics = [summary["entry"], *summary["references"]], summary["metrics"]
    charts = {
        name: as_address(figure(arms, {name: title}, "svg", width=7))
        for name, title in metrics.items()
    }
    values = {"answer": answer(summary), "table": table, "say": wording, "spell": spelled}
    values["provenance"] = provenance(summary)
    page = report_page(
        "benchmark/report.html.jinja",
        f"Bezique benchmark: {task.name}",
        summary,
        task=task,
        charts=charts,
        **values,
    )
    folder, rows = done.folder, rows_of(task, done)
    if summary["references"]:
        rows += reference(task)
        write_atomically(folder / "differences.csv", as_csv(summary["differences"]))
    write_atomically(folder / "curves.csv", as_csv(rows))
    for kind in ("pdf", "svg", "png"):
        write_atomically(folder / f"curves.{kind}", figure(arms, metrics, kind))
    caption = " ".join([provenance(summary), *summary["notices"]])
    write_atomically(folder / "table.tex", latex(summary, caption).encode())
    write_atomically(folder / "report.html", page.encode())
    write_json(folder / SUMMARY, summary)
