"""A finished or interrupted experiment, and the files that present it."""

import csv
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from agents._support.reports.text import csv_cell
from agents.experiments import wording
from bezique_env.files import write_atomically, write_json

_MOST_PANELS = 12  # in curves.png; the report has them all


@dataclass(frozen=True)
class Experiment:
    """What `agents.experiment` found. Printing it gives the final figures' tables.

    Attributes:
        folder: Where the runs and the report are.
        summary: What `summary.json` holds.
        rows: The rows of `results.csv`, as dicts: fit for `pandas.DataFrame`.
        interrupted: Whether it was stopped with runs still to do.
        batches: By arm and metric, each finished seed's final figure in each batch of deals, from
            which the intervals are made. An arm of a group is named as in `group: arm`.
    """

    folder: Path
    summary: dict[str, Any] = field(repr=False)
    rows: list[dict[str, Any]] = field(repr=False)
    interrupted: bool
    batches: dict[str, dict[str, list[list[float]]]] = field(default_factory=dict, repr=False)

    @property
    def unfinished(self) -> list[dict[str, Any]]:
        """The runs that are in no figure, each with its `status` and `error`."""
        return self.summary["unfinished"]

    def __str__(self) -> str:
        return wording.markdown(self.summary)

    _repr_markdown_ = __str__


def write(result: Experiment) -> None:
    """Write results.csv, summary.json, curves.png and report.html."""
    from agents._support.reports.charts import as_address
    from agents._support.reports.page import report_page
    from agents.experiments import plots

    folder, summary = result.folder, result.summary
    write_atomically(folder / "results.csv", as_csv(result.rows))
    write_json(folder / "summary.json", summary)
    panels = [(one, name) for one in summary["groups"] for name in wording.leading_metrics(one)]
    if panels:
        write_atomically(folder / "curves.png", plots.curves(panels[:_MOST_PANELS], "png"))
    else:
        (folder / "curves.png").unlink(missing_ok=True)

    def chart(group: dict[str, Any], metric: str) -> str:
        return as_address(plots.curves([(group, metric)], "svg"))

    values = {"say": wording, "chart": chart, "spell": spelled}
    page = report_page("experiments/report.html.jinja", "Bezique experiment", summary, **values)
    write_atomically(folder / "report.html", page.encode())


def as_csv(rows: list[dict[str, Any]]) -> bytes:
    """Rows that all have the same keys, in the same order."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(csv_cell, row) for row in (rows[0], *map(dict.values, rows)))
    return text.getvalue().encode()


def spelled(settings: dict[str, Any]) -> str:
    """Settings on one line."""
    pairs = ((key, value) for key, value in settings.items() if value is not None)
    return ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in pairs)
