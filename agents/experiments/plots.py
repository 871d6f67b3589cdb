"""Learning curves. No pyplot: a user's own figures and settings are left alone."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FormatStrFormatter, LogLocator, NullFormatter

from agents.experiments.measures import EXPLOITABILITY
from agents.experiments.wording import heading

Json = dict[str, Any]
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "bezique",
    "text.parse_math": False,  # a name may hold dollar signs
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_MARKERS, _DASHES = "os^Dv", ("-", "--", ":")
_AXES = {"steps": "decisions", "seconds": "seconds", "cpu_seconds": "CPU seconds"}
_LONGEST_LABEL = 56


def curves(panels: Sequence[tuple[Json, str]], kind: str) -> bytes:
    """A picture with a row for each group and metric: by decisions, and by time."""
    names = list(dict.fromkeys(arm["name"] for group, _ in panels for arm in group["arms"]))
    styles = {name: _style(number) for number, name in enumerate(names)}
    labels = [n if len(n) <= _LONGEST_LABEL else f"…{n[1 - _LONGEST_LABEL :]}" for n in names]
    columns = max(1, min(len(names), 110 // (max(map(len, labels)) + 8)))
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a browser supplies the fonts
        height = 2.9 * len(panels) + 0.25 * -(-len(names) // columns) + 0.2
        figure = Figure(figsize=(9.5, height), layout="constrained")
        grid = figure.subplots(len(panels), 2, squeeze=False, sharey="row")
        for (group, metric), row in zip(panels, grid, strict=True):
            row[0].set_title(heading(group, metric), loc="left")
            for axes, clock in zip(row, ("steps", group["clock"]), strict=True):
                _draw(axes, group, metric, clock, styles)
        handles = [Line2D([], [], **styles[name]) for name in names]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)
        picture = io.BytesIO()
        figure.savefig(picture, format=kind, dpi=110, metadata={"Date": None})
    return picture.getvalue()


def _draw(axes: Any, group: Json, metric: str, clock: str, styles: dict[str, Json]) -> None:
    means: list[float] = []
    for arm in group["arms"]:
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
    axes.set(xlabel=_AXES[clock], xlim=(0, 1.05 * axes.dataLim.xmax or 1), axisbelow=True)
    axes.grid(color="#e6e6e6")


def _style(number: int) -> Json:
    return {
        "color": _COLOURS[number % len(_COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[number // len(_COLOURS) % len(_DASHES)],
        "markersize": 4,
    }
