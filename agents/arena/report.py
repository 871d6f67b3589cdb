"""`report.html`, its charts, and the replays that it links to.

Everything is in the order of the standings.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from agents._support.reports.charts import COLOURS, as_address, chart_style, saved
from agents._support.reports.page import report_page
from agents._support.reports.text import wrapped
from agents.arena import result
from agents.arena.blocks import SOURCES
from agents.arena.folder import REPLAY_PREFIX, REPORT
from agents.arena.result import Summary
from agents.arena.tally import FORFEIT, UNRECORDED, Tally
from bezique_env import BeziqueError
from bezique_env.core.layout import NONE
from bezique_env.render import replay_page

LONGEST_REPLAY = 5_000  # moves: about twenty usual matches
_AHEAD, _BEHIND = "0 114 178", "213 94 0"
_LINE, _MOST_LINES = 28, 3  # of a name in a chart; a longer one goes by its rank


def pages(summary: Summary, tally: Tally) -> Iterator[tuple[str, str]]:
    """Each page's file name and HTML."""
    plan, replays = tally.plan, []
    for why, kept in tally.notes.telling.items():
        game, file = kept.game, None
        if len(game.moves) <= LONGEST_REPLAY:
            with contextlib.suppress(BeziqueError):  # then it is listed without a link
                page = replay_page(plan.record(**asdict(game)))
                yield (file := f"{REPLAY_PREFIX}{why.replace(' ', '_')}.html"), page
        sides = zip(plan.pairings[game.pairing].sides[game.seating], kept.scores, strict=True)
        outcome = ", ".join(f"{plan.names[side]} {score:,}" for side, score in sides)
        if game.forfeited != NONE:
            offender = plan.pairings[game.pairing].seatings[game.seating][game.forfeited]
            why, outcome = f"{FORFEIT} by {plan.entrants[offender].name}", f"it stood at {outcome}"
        place = result.place_of({**asdict(game), "number": kept.number})
        title = why[0].upper() + why[1:]
        replays.append({"title": title, "file": file, "outcome": outcome, "place": place})

    rank = {row["name"]: place for place, row in enumerate(summary["standings"], 1)}
    agents = sorted(summary["agents"], key=lambda agent: rank[agent["name"]])
    made = {name for agent in agents for name in agent["combinations"]}
    scored = {name for row in summary["matrix"] + summary["standings"] for name in row["sources"]}
    page = report_page(
        "arena/report.html.jinja",
        "Bezique tournament",
        summary,
        say=result,
        rank=rank,
        agents=agents,
        field=[name for name in rank if name in summary["against"]],
        challengers=[name for name in rank if name not in summary["against"]],
        cells={(cell["agent"], cell["opponent"]): cell for cell in summary["matrix"]},
        differences=_both_ways(summary["differences"]),
        combinations=[name for name in SOURCES if name in made],
        sources=[name for name in (*SOURCES, UNRECORDED) if name in scored],
        replays=replays,
        shade=_shade,
        tint=_tint,
        charts=_charts(summary),
    )
    yield REPORT, page


def _both_ways(differences: list[dict[str, Any]]) -> dict[tuple[str, str], dict[str, Any]]:
    def negated(figure: dict[str, Any]) -> dict[str, Any]:
        ends = {"mean": "mean", "low": "high", "high": "low"}
        return {end: figure[other] and -figure[other] for end, other in ends.items()}

    cells = {}
    for row in differences:
        cells[row["agent"], row["other"]] = row["points"]
        cells[row["other"], row["agent"]] = negated(row["points"])
    return cells


def _shade(figure: dict[str, Any], even: float, strong: float) -> str:
    """Blue for a lead and orange for a deficit; none where the interval includes even."""
    is_clear = figure["low"] is not None and not figure["low"] <= even <= figure["high"]
    return _tint(figure["mean"] - even, strong, 0.08) if is_clear else "transparent"


def _tint(lead: float, strong: float, least: float = 0.0) -> str:
    depth = least + 0.35 * min(abs(lead) / (strong or 1), 1)
    return f"rgb({_AHEAD if lead > 0 else _BEHIND} / {depth:.2f})"


def _charts(summary: Summary) -> dict[str, str]:
    rows = summary["standings"]
    names = [row["name"] for row in rows]
    seats = {seat: [row["by_seat"][seat]["points"] for row in rows] for seat in rows[0]["by_seat"]}
    objective = summary["objective"]
    title = "points per deal" if objective == "points" else "share of wins"
    with chart_style():
        figures = {
            "standings": _intervals(names, {title: [row[objective] for row in rows]}, title),
            "seats": _intervals(names, seats, "points per deal"),
        }
        if summary["learning_curves"]:
            figures["learning"] = _learning_curves(summary)
        return {name: as_address(saved(figure, "svg")) for name, figure in figures.items()}


def _intervals(names: list[str], series: dict[str, list[dict[str, Any]]], label: str) -> Figure:
    """A row a name, with a dot and its 95% interval for each series."""
    labels = [
        wrapped(name, _LINE) if len(name) <= _LINE * _MOST_LINES else f"number {rank}"
        for rank, name in enumerate(names, 1)
    ]
    lines = max(label.count("\n") for label in labels) + 1
    height = 1.1 + len(names) * (0.17 * lines + 0.07 * len(series))
    figure = Figure(figsize=(5, height), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="#999999", linewidth=0.8)
    for number, (title, estimates) in enumerate(series.items()):
        shift = 0.7 * ((number + 0.5) / len(series) - 0.5)
        rows = [row + shift for row in range(len(names))]
        low, mean, high = _columns(estimates)
        axes.hlines(rows, low, high, color=COLOURS[number])
        axes.plot(mean, rows, "o", markersize=4, color=COLOURS[number], label=title)
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(axis="y", length=0)
    axes.tick_params(axis="x", labeltop=len(names) > 20)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    if len(series) > 1:
        figure.legend(loc="outside upper right", ncols=len(series), frameon=False)
    return figure


def _learning_curves(summary: Summary) -> Figure:
    """Each run's checkpoints by their steps, with 95% bands."""
    by_name = {row["name"]: row for row in summary["standings"]}
    curves = summary["learning_curves"]
    figure = Figure(
        figsize=(8.5, 3.4 + sum(0.1 + len(one["run"]) / 400 for one in curves)),
        layout="constrained",
    )
    panels = {"points": "points per deal", "elo": "Elo"}
    for axes, (name, label) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.axhline(0, color="#999999", linewidth=0.8)
        lines = []
        for number, curve in enumerate(curves):
            steps = [one["steps"] for one in curve["checkpoints"]]
            low, mean, high = _columns([by_name[one["name"]][name] for one in curve["checkpoints"]])
            colour = COLOURS[number % len(COLOURS)]
            axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
            lines += axes.plot(steps, mean, "o-", markersize=3, color=colour)
        axes.set(xlabel="steps of training", ylabel=label)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    runs = [wrapped(curve["run"], _LINE) for curve in curves]
    figure.legend(lines, runs, loc="outside upper right", ncols=min(len(runs), 3), frameon=False)
    return figure


def _columns(estimates: list[dict[str, Any]]) -> Iterator[list[float]]:
    for end in ("low", "mean", "high"):
        yield [one["mean"] if one[end] is None else one[end] for one in estimates]
