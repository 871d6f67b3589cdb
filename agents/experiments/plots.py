"""Learning curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FormatStrFormatter, LogLocator, NullFormatter

from agents._support.reports.charts import COLOURS, chart_style, saved
from agents._support.reports.text import wrapped
from agents.experiments.measures import EXPLOITABILITY
from agents.experiments.wording import heading

Json = dict[str, Any]
_MARKERS, _DASHES = "os^Dv", ("-", "--", ":")
_AXES = {"steps": "decisions", "seconds": "seconds", "cpu_seconds": "CPU seconds"}
_LINE = 56  # letters of a name in the legend


def curves(panels: Sequence[tuple[Json, str]], kind: str) -> bytes:
    """A picture with a row for each group and metric: by decisions, and by time."""
    names = list(dict.fromkeys(arm["name"] for group, _ in panels for arm in group["arms"]))
    styles = {name: style_of(number) for number, name in enumerate(names)}
    labels = [wrapped(name, _LINE) for name in names]
    columns = max(1, min(len(names), 110 // (min(max(map(len, names)), _LINE) + 8)))
    lines = -(-len(names) // columns) + sum(label.count("\n") for label in labels)
    with chart_style():
        height = 2.9 * len(panels) + 0.25 * lines + 0.2
        figure = Figure(figsize=(9.5, height), layout="constrained")
        grid = figure.subplots(len(panels), 2, squeeze=False, sharey="row")
        for (group, metric), row in zip(panels, grid, strict=True):
            row[0].set_title(heading(group, metric), loc="left")
            for axes, clock in zip(row, ("steps", group["clock"]), strict=True):
                draw(axes, group["arms"], metric, clock, styles)
        handles = [Line2D([], [], **styles[name]) for name in names]
        # At the left, because a phone shows that side of the chart first.
        figure.legend(handles, labels, loc="outside lower left", ncols=columns, frameon=False)
        return saved(figure, kind)


def draw(
    axes: Axes, arms: Sequence[Json], metric: str, clock: str, styles: dict[str, Json]
) -> None:
    """Each arm's curve, with its band."""
    means: list[float] = []
    for arm in arms:
        if metric not in arm["metrics"]:
            continue
        curve, style = arm["metrics"][metric]["curve"], styles[arm["name"]]
        x, mean, low, high = (
            np.array([point[key] for point in curve], float)
            for key in (clock, "mean", "low", "high")
        )
        axes.plot(x, mean, **style)
        if len(curve) > 1:
            axes.fill_between(x, low, high, color=style["color"], alpha=0.17, linewidth=0)
        else:
            axes.vlines(x, low, high, color=style["color"])
        means += mean.tolist()
    if metric == EXPLOITABILITY and min(means) > 0 and max(means) > 5 * min(means):
        axes.set(yscale="log", ylim=(min(means) / 1.6, max(means) * 1.6))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    if clock == "steps":
        axes.xaxis.set_major_formatter(EngFormatter())
    axes.set(xlabel=_AXES[clock], xlim=(0, 1.05 * axes.dataLim.xmax or 1))


def style_of(number: int) -> Json:
    """Of an arm's line."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[number // len(COLOURS) % len(_DASHES)],
        "markersize": 4,
    }
