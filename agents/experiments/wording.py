"""A summary in words and tables, the same in the terminal, a notebook and the report."""

import math
from collections.abc import Iterator
from typing import Any

from agents._support.reports.text import some_of
from agents.experiments.measures import WINS, direction_of, title_of

Json = dict[str, Any]
_LONGEST_HEADING = 24  # of an arm's name
_LISTED = 12  # runs in a notice


def leading_metrics(group: Json) -> list[str]:
    """Those worth a chart: wins only where an arm trained for them."""
    for_wins = any(arm["settings"].get("reward") == "win" for arm in group["arms"])
    return [name for name in group["metrics"] if for_wins or not name.startswith(f"{WINS}:")]


def table(group: Json, metric: str, seeds: int) -> list[list[str]]:
    """A heading, and a row for each arm. `seeds` is how many each should have."""
    found = [arm["metrics"].get(metric) for arm in group["arms"]]
    time = "CPU seconds" if group["clock"] == "cpu_seconds" else "Seconds"
    first = group["arms"][0]["name"]
    first = first if len(first) <= _LONGEST_HEADING else "the first"
    rows = [["Arm", "Final", f"Difference from {first}", "Seeds", "Decisions", time]]
    for arm, figures in zip(group["arms"], found, strict=True):
        count = len(figures["by_seed"]) if figures else 0
        counted = str(count) if count == seeds else f"{count} of {seeds}"
        if figures is None:
            rows.append([arm["name"], "none", "", counted, "", ""])
            continue
        final, difference = figure(figures["final"]), figure(figures["difference"], "+")
        spent = f"{arm['steps']:,.0f}", f"{arm[group['clock']]:,.1f}"
        rows.append([arm["name"], final, difference, counted, *spent])
    return rows if len(found) > 1 else [row[:2] + row[3:] for row in rows]


def figure(estimate: Json | None, sign: str = "") -> str:
    """A mean and half its interval, to the second digit of that."""
    if estimate is None:
        return ""
    mean, low, high = estimate["mean"], estimate["low"], estimate["high"]
    if low is None:
        return number(mean, sign)
    half = max(high - mean, mean - low)
    places = _places(half, 2) if half > 1e-9 else _places(mean, 3)
    return f"{mean:{sign}z,.{places}f} ± {half:,.{places}f}"


def number(value: float, sign: str = "") -> str:
    return f"{value:{sign}z,.{_places(value, 3)}f}"


def answers(summary: Json) -> Iterator[str]:
    """For each group, which arm is best, and whether that is clear."""
    for best in summary.get("best", ()):
        title = title_of(best["metric"]).partition(", points")[0]
        start = f"In {best['group']}, " * bool(best["group"])
        end = "highest" if direction_of(best["metric"]) > 0 else "lowest"
        start += f"{best['arm']} has the {end} {title[0].lower()}{title[1:]}"
        if short := best.get("did_less"):
            yield f"{start}, but it made more decisions than {some_of(short)} on the same budget."
        elif close := best["not_clearly_worse"]:
            yield f"{start}, but it is not clearly better than {some_of(close)}."
        else:
            yield f"{start}, and that is clear."


def direction(metric: str) -> str:
    return {1: "Higher is better.", -1: "Lower is better.", 0: ""}[direction_of(metric)]


def notices(summary: Json) -> Iterator[str]:
    """What a reader must know before trusting the figures."""
    for status in ("diverged", "failed", "interrupted", "not started"):
        runs = [run for run in summary["unfinished"] if run["status"] == status]
        by_error: dict[str, list[Json]] = {}
        for run in runs:
            by_error.setdefault(run["error"], []).append(run)
        for error, alike in by_error.items():
            cause = f" ({error})" if error else ""
            yield f"{status.capitalize()}, and in no figure: {_listed(alike)}{cause}."
    if any(run["status"] == "diverged" for run in summary["unfinished"]):
        yield "A mean over the runs that did not diverge flatters its arm."
    if summary["stopped_early"]:
        stopped = _listed(summary["stopped_early"])
        yield f"Stopped by a callback, and counted as they stood: {stopped}."
    for key in ("change", "doubt"):
        runs = summary[f"{key}s"]
        for note in dict.fromkeys(run[key] for run in runs):
            yield f"Note on {_listed([run for run in runs if run[key] == note])}: {note}."
    if summary["not_in_plan"]:
        yield f"In this folder, but no longer in the plan: {_listed(summary['not_in_plan'])}."
    if len(summary["seeds"]) == 1:
        yield "One seed shows nothing of the spread between runs, so there are no intervals."


def markdown(summary: Json) -> str:
    """The leading metrics' tables, and the notices."""
    parts = []
    for group in summary["groups"]:
        for metric in leading_metrics(group):
            rows = table(group, metric, len(summary["seeds"]))
            title = f"{heading(group, metric)}. {direction(metric)}".rstrip()
            parts += [escaped(title), markdown_table(rows)]
    return "\n\n".join([*parts, *map(escaped, [*answers(summary), *notices(summary)])])


def markdown_table(rows: list[list[str]]) -> str:
    """The first row is the heading. All columns but the first are set to the right."""
    cells = [[escaped(cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        f"| {row[0]:{widths[0]}} | {' | '.join(map(str.rjust, row[1:], widths[1:]))} |"
        for row in cells
    ]
    return "\n".join(lines)


def heading(group: Json, metric: str) -> str:
    return ": ".join(filter(None, (group["name"], group["metrics"][metric])))


def _listed(runs: list[Json]) -> str:
    names = [
        f"{run['group']}{': ' * bool(run['group'])}{run['arm']}, seed {run['seed']}"
        for run in runs[:_LISTED]
    ]
    more = f"; and {len(runs) - _LISTED:,} more" if len(runs) > _LISTED else ""
    return "; ".join(names) + more


def _places(value: float, digits: int) -> int:
    return min(max(digits - 1 - math.floor(math.log10(abs(value))), 0), 6) if value else 0


def escaped(text: str) -> str:
    return text.replace("|", r"\|").replace("<", r"\<").replace("[", r"\[")
