"""An entry's table and figure, fit for a paper."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from agents._support.reports.charts import chart_style, saved
from agents.experiments import wording
from agents.experiments.plots import draw, style_of

Json = dict[str, Any]
COLUMN = 3.25  # inches, in a paper with two columns
_ESCAPES = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
}


def figure(
    arms: Sequence[Json], titles: Mapping[str, str], kind: str, width: float = COLUMN
) -> bytes:
    """A panel for each metric, by decisions: the arms' CPU times are from different machines."""
    styles = {arm["name"]: style_of(number) for number, arm in enumerate(arms)}
    letters, size = int(width * 15), 8 if width == COLUMN else 10
    labels = [textwrap.fill(name, letters - 8) for name in styles]
    columns = max(1, min(len(labels), letters // (max(map(len, styles)) + 8)))
    lines = -(-len(labels) // columns) + sum(label.count("\n") for label in labels)
    with chart_style(), matplotlib.rc_context({"font.size": size, "axes.titlesize": size}):
        height = (1.3 + 0.22 * width) * len(titles) + 0.2 * lines + 0.3
        picture = Figure(figsize=(width, height), layout="constrained")
        panels = picture.subplots(len(titles), squeeze=False, sharex=True)[:, 0]
        for axes, (metric, title) in zip(panels, titles.items(), strict=True):
            draw(axes, arms, metric, "steps", styles)
            axes.set_title(textwrap.fill(title, letters), loc="left")
            axes.label_outer()
        handles = [Line2D([], [], **style) for style in styles.values()]
        picture.legend(handles, labels, loc="outside lower left", ncols=columns, frameon=False)
        return saved(picture, kind, dpi=300)


def latex(summary: Json, caption: str) -> str:
    """A `table` with the task's headline measure. It needs the package `booktabs`."""
    metric, title = next(iter(summary["metrics"].items()))
    gaps = {row["reference"]: row for row in summary["differences"] if row["metric"] == metric}

    def number(estimate: Json | None, sign: str = "") -> str:
        said = wording.figure(estimate, sign).replace("±", r"\pm").replace(",", "{,}")
        return f"${said}$" if said else ""

    rows = [
        f"    {_escaped(arm['name'])} & {number(arm['metrics'][metric]['final'])} & "
        f"{number(gaps.get(arm['name']), '+')} \\\\"
        for arm in (summary["entry"], *summary["references"])
    ]
    seeds, temperature = len(summary["entry"]["seeds"]), summary["entry"]["temperature"]
    about = (
        f"{title}, on {summary['task']}: means of {seeds} seeds, with 95% intervals. "
        f"The entry plays at temperature {temperature:g}. {caption}"
    )
    lines = [
        r"\begin{table}",
        r"  \centering",
        f"  \\caption{{{_escaped(about)}}}",
        r"  \begin{tabular}{lrr}",
        r"    \toprule",
        r"    Method & Final & Entry's difference \\",
        r"    \midrule",
        *rows,
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))
