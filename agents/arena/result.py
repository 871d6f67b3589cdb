"""What `evaluate` returns, and its figures in words and tables.

The report uses the same words. In the terminal, names go in as `Text`, so that none is markup.
"""

from __future__ import annotations

import io
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agents._support.migrations import upgraded
from agents._support.reports.text import some_of
from agents._support.statistics.estimates import Estimate
from bezique_env import Rules
from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError, did_you_mean

Summary = dict[str, Any]
Figure = dict[str, Any]  # mean, low and high

_MOST_PAIRS = 30  # more are left to the summary and the report
_MANY_FALLBACKS = 0.05  # from this share of its decisions on, a model gets a warning
_BAR = 24
OBJECTIVES = {"points": "points per deal", "win_rate": "wins"}
_FORMATS = {"round_robin": "Round robin", "gauntlet": "Gauntlet", "sprt": "Sequential test"}
_CAUSES = {
    "raised": "by raising an error",
    "illegal": "by an illegal move",
    "timeout": "on time",
    "died": "by crashing",
}


class Result:
    """A tournament's figures. Agents go by the names in `ranking`.

    Args:
        summary: Every figure, as `summary.json` holds them. It is kept as `summary`.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = upgraded("the summary", "bezique-tournament-summary", dict(summary))

    @property
    def ranking(self) -> list[str]:
        """The names, best first: by points per deal, or in matches by wins."""
        return [row["name"] for row in self.summary["standings"]]

    def points(self, agent: str, opponent: str | None = None) -> Estimate:
        """The lead per deal, over one opponent or in all games.

        Args:
            agent: Its name.
            opponent: One whom it met, or None for all its games.
        """
        return _estimate(self._row(agent, opponent)["points"])

    def win_rate(self, agent: str, opponent: str | None = None) -> Estimate:
        """How often it finished ahead of one opponent, or its share of the wins in all games.

        Args:
            agent: Its name.
            opponent: One whom it met, or None for all its games.
        """
        return _estimate(self._row(agent, opponent)["win_rate"])

    def elo(self, agent: str) -> Estimate:
        """Its rating. `greedy`'s is 0 where that plays, and otherwise the mean is.

        Args:
            agent: Its name.
        """
        return _estimate(self._row(agent, None)["elo"])

    def sources(self, agent: str, opponent: str | None = None) -> dict[str, float]:
        """The parts of `points(agent, opponent)`: `tricks`, `endgame`, `marriage` and so on.

        Args:
            agent: Its name.
            opponent: One whom it met, or None for all its games.
        """
        return dict(self._row(agent, opponent)["sources"])

    def payoffs(self) -> Array:
        """[agents, agents]: the row's lead per deal over the column, in the order of `ranking`.

        The diagonal is 0, and two agents that did not meet have NaN.
        """
        place = {name: number for number, name in enumerate(self.ranking)}
        table = np.where(np.eye(len(place)), 0.0, np.nan)
        for cell in self.summary["matrix"]:
            table[place[cell["agent"]], place[cell["opponent"]]] = cell["points"]["mean"]
        return table

    def coordination(self, agent: str, partner: str) -> Estimate:
        """A mixed pair's lead, less the mean of the leads that its members have beside themselves.

        Args:
            agent: One member's name.
            partner: The other's.
        """
        for row in self.summary["mixed_pairs"]:
            if {*row["members"]} == {agent, partner}:
                return _estimate(row["coordination"])
        raise BeziqueError(f"{agent} and {partner} were no pair: pass cross_play or pairs")

    def difference(self, agent: str, other: str) -> Estimate:
        """Under `same_deals`: one challenger's points per deal less another's.

        Both are taken on the same deals and against the same opponents.

        Args:
            agent: A challenger's name.
            other: That of the one whose points are taken away.
        """
        self._check_names(agent, other)
        for row in self.summary["differences"]:
            if {row["agent"], row["other"]} == {agent, other}:
                mean, low, high = found = _estimate(row["points"])
                return found if row["agent"] == agent else Estimate(-mean, -high, -low)
        raise BeziqueError("a paired difference needs same_deals, and two of the challengers")

    def __repr__(self) -> str:
        text = io.StringIO()
        # Jupyter's kernel sets FORCE_COLOR, and a repr should be plain text.
        console = Console(file=text, width=100, force_jupyter=False, force_terminal=False)
        show(self.summary, console)
        return text.getvalue().rstrip()

    def _check_names(self, *names: str) -> None:
        for name in names:
            if name not in self.ranking:
                raise BeziqueError(f"{name!r} did not play: {did_you_mean(name, self.ranking)}")

    def _row(self, agent: str, opponent: str | None) -> dict[str, Any]:
        self._check_names(agent, opponent or agent)
        if opponent is None:
            return self.summary["standings"][self.ranking.index(agent)]
        for row in self.summary["matrix"]:
            if (row["agent"], row["opponent"]) == (agent, opponent):
                return row
        raise BeziqueError(f"{agent} and {opponent} did not meet")


def _estimate(figure: Figure) -> Estimate:
    if figure["low"] is None:
        return Estimate(figure["mean"], -math.inf, math.inf)
    return Estimate(**figure)


def headline(summary: Summary) -> str:
    deals = summary["sprt"]["deals"] if summary["sprt"] else summary["deals"]
    played = "matches" if summary["episode"] == "match" else "games"
    manner = ", the same for all" if summary["same_deals"] else ""
    if not summary["sealed"]:
        manner += ", not sealed"
    return (
        f"{_FORMATS[summary['format']]}, {Rules.from_dict(summary['rules']).name}: "
        f"{deals:,} mirrored deal{'s' * (deals > 1)} per pairing{manner}, "
        f"{summary['games']:,} {played}, seed {summary['seed']}"
    )


def legend(summary: Summary) -> str:
    origin = f"{summary['anchor']} is" if summary["anchor"] else "the mean is"
    stop = ", and are widened to allow for the early stop" if summary["sprt"] else ""
    ranked = f"Ranked by {OBJECTIVES[summary['objective']]}"
    if summary["against"]:
        ranked += ", the field's being taken from the challengers' mean"
    return f"{ranked}. Intervals are 95%{stop}. In Elo, {origin} 0."


def findings(summary: Summary) -> list[str]:
    """Every warning."""
    lines = []
    if cycle := summary["cycle"]:
        chain = " beats ".join([*cycle, cycle[0]])
        lines.append(
            f"Warning: the results are cyclic ({chain}), so read the matrix, not the ranks."
        )
    lines += [f"Warning: {name} did not play: {why}" for name, why in summary["not_loaded"].items()]
    rules = Rules.from_dict(summary["rules"])
    lines += [
        f"Note: {agent['name']} was trained on {agent['trained_on']}, not {rules.name}."
        for agent in summary["agents"]
        if agent["trained_on"]
    ]
    lines += [f"Note: {note}." for note in (*summary["changes"], *summary["doubts"])]
    for agent in summary["agents"]:
        for cause, forfeits in agent["forfeits"].items():
            games = f"{forfeits['games']:,} game{'s' * (forfeits['games'] > 1)}"
            first = forfeits["first"]
            lines.append(
                f"Warning: {agent['name']} forfeited {games} {_CAUSES[cause]}, first in "
                f"{place_of(first)}: {first['detail']}"
            )
    for agent in summary["agents"]:
        if (usage := agent.get("model")) and _fallback_rate(usage) >= _MANY_FALLBACKS:
            lines.append(
                f"Warning: the fallback made {_fallback_rate(usage):.0%} of {agent['name']}'s "
                "decisions, so its score is partly the fallback's."
            )
    if any(agent["forfeits"] for agent in summary["agents"]):
        fine = rules.forfeit_points
        lines.append(
            f"A forfeited game counts as a loss by {fine:,} points, so a few of them outweigh "
            "any difference in play."
        )
    return lines


def place_of(game: Mapping[str, Any]) -> str:
    """Its number is its row in `games.csv`, and what `bezique replay --game` takes."""
    if number := game.get("number"):
        return f"game {number}"
    return f"pairing {game['pairing']}, deal {game['deal']}"


def answer(summary: Summary) -> str:
    """Who is first, and whether that is clear."""
    if summary["sprt"]:
        return _verdict(summary)
    first, behind, objective = summary["first"], summary["behind"], summary["objective"]
    among = " among the challengers" if len(behind) + 1 < len(summary["standings"]) else ""
    said = f"{first} is first{among} by {OBJECTIVES[objective]}"
    if close := [name for name, figure in behind.items() if (figure["low"] or 0) <= 0]:
        said += f", but it is not clearly better than {some_of(close)}."
    else:
        said += ", and that is clear."
    if behind:
        name = next(iter(close or behind))
        unit = " points per deal" if objective == "points" else " of wins"
        said += f" It is ahead of {name} by {gap(summary, name)}{unit}."
    even = 0 if objective == "points" else 0.5
    for cell in summary["matrix"]:
        is_rival = cell["opponent"] == first and cell["agent"] in behind
        if is_rival and (cell[objective]["low"] or even) > even:
            return f"{said} Head to head, though, {cell['agent']} has clearly beaten it."
    return said


def gap(summary: Summary, name: str) -> str:
    """How far an agent is behind the first, in the figure that ranks; empty if not compared."""
    if (figure := summary["behind"].get(name)) is None:
        return ""
    return points(figure) if summary["objective"] == "points" else f"{points(figure, 100)}%"


def _verdict(summary: Summary) -> str:
    test, (a, b) = summary["sprt"], (agent["name"] for agent in summary["agents"])
    said = {
        "stronger": f"{a} is stronger than {b}",
        "not stronger": f"{a} is not {test['elo']:g} Elo stronger than {b}",
        "undecided": f"Undecided after {test['deals']:,} deals",
    }[test["verdict"]]
    return f"{said} (log-likelihood ratio {test['llr']:+.2f}, bounds ±{test['bound']:.2f})."


def points(figure: Figure, scale: float = 1) -> str:
    half = "?" if figure["low"] is None else f"{scale * (figure['high'] - figure['low']) / 2:.1f}"
    return f"{scale * figure['mean']:+z.1f} ± {half}"


def percent(figure: Figure) -> str:
    return f"{figure['mean']:.1%} [{100 * figure['low']:.1f}, {100 * figure['high']:.1f}]"


def elo(figure: Figure) -> str:
    mean, low, high = (round(figure[name]) for name in ("mean", "low", "high"))
    return "0" if figure["low"] == figure["high"] == 0 else f"{mean:+} [{low:+}, {high:+}]"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.1f} {unit}"


class _Sheet(NamedTuple):
    headers: list[str]
    rows: list[list[str]]
    names: int  # so many of the first columns are


def show(summary: Summary, console: Console) -> None:
    """Print the tables and the findings."""

    def text(words: str, style: str = "") -> Text:
        if not console.encoding.startswith("utf"):
            plain = words.replace("±", "+-").replace("µ", "u").replace("█", "#")
            words = plain.encode(console.encoding, "replace").decode(console.encoding)
        return Text(words, style)

    console.print(text(headline(summary), "bold"), soft_wrap=True)
    for sheet in (_standings, models, _pairs, _differences, mixed_pairs, _learning_curves):
        headers, rows, names = sheet(summary)
        if rows:
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
            for number, header in enumerate(headers):
                is_name = number < names
                table.add_column(
                    text(header),
                    justify="left" if is_name or not header else "right",
                    overflow="fold",
                    no_wrap=not is_name,
                )
            for row in rows:
                table.add_row(*map(text, row))
            console.print(table)
    console.print(text(legend(summary), "dim"), soft_wrap=True)
    console.print(text(answer(summary), "bold"), soft_wrap=True)
    for line in findings(summary):
        console.print(text(line, "yellow"), soft_wrap=True)


def _standings(summary: Summary) -> _Sheet:
    agents = {agent["name"]: agent for agent in summary["agents"]}
    is_foreign = any(agent["trained_on"] for agent in agents.values())
    rows = []
    for row in summary["standings"]:
        agent = agents.get(row["name"], {})
        figures = [points(row["points"]), percent(row["win_rate"]), elo(row["elo"])]
        trained = [agent.get("trained_on") or ""] if is_foreign else []
        rows.append([row["name"], *trained, *figures, duration(agent.get("seconds_a_move"))])
    names = ["agent", "trained on"] if is_foreign else ["agent"]
    return _Sheet([*names, "points per deal", "wins", "Elo", "per move"], rows, len(names))


def models(summary: Summary) -> _Sheet:
    """How much each language model was asked, beside its score."""
    usages = {agent["name"]: agent.get("model") for agent in summary["agents"]}
    rows = [
        [
            row["name"],
            points(row["points"]),
            *(f"{usage[count]:,}" for count in ("decisions", "calls", "retries", "cut_off")),
            f"{usage['fallbacks']:,} ({_fallback_rate(usage):.1%})",
            f"{usage['errors']:,}",
        ]
        for row in summary["standings"]
        if (usage := usages.get(row["name"]))
    ]
    counts = "decisions", "calls", "retries", "cut off", "fallbacks", "errors"
    return _Sheet(["model", "points per deal", *counts], rows, 1)


def _fallback_rate(usage: Mapping[str, int]) -> float:
    return usage["fallbacks"] / max(usage["decisions"], 1)


def _pairs(summary: Summary) -> _Sheet:
    rank = {row["name"]: place for place, row in enumerate(summary["standings"])}
    rows = [
        [row["agent"], row["opponent"], points(row["points"]), percent(row["win_rate"])]
        for row in summary["matrix"]
        if rank[row["agent"]] < rank[row["opponent"]]
    ]
    is_news = len(rows) > 1 or len(summary["standings"][0]["by_seat"]) > 2
    is_shown = is_news and len(rows) <= _MOST_PAIRS and not summary["learning_curves"]
    headers = ["agent", "against", "points per deal", "finishes ahead"]
    return _Sheet(headers, rows if is_shown else [], 2)


def _differences(summary: Summary) -> _Sheet:
    """All the pairs of challengers; of many, each one and the next."""
    found, rank = summary["differences"], [row["name"] for row in summary["standings"]]
    if len(found) > _MOST_PAIRS:
        found = {row["agent"]: row for row in reversed(found)}.values()
    rows = [
        [row["agent"], row["other"], points(row["points"]), f"{points(row['win_rate'], 100)}%"]
        for row in sorted(found, key=lambda row: rank.index(row["agent"]))
    ]
    return _Sheet(["agent", "less", "points per deal", "wins"], rows, 2)


def mixed_pairs(summary: Summary) -> _Sheet:
    """What each pair gains or loses by being mixed."""
    rows = [
        [row["name"], *(points(row[figure]) for figure in ("points", "unmixed", "coordination"))]
        for row in summary["mixed_pairs"]
    ]
    return _Sheet(["pair", "points per deal", "its members' mean", "coordination"], rows, 1)


def _learning_curves(summary: Summary) -> _Sheet:
    by_name = {row["name"]: row["points"] for row in summary["standings"]}
    found = [
        (curve["run"], one["steps"], by_name[one["name"]])
        for curve in summary["learning_curves"]
        for one in curve["checkpoints"]
    ]
    means = [figure["mean"] for *_, figure in found]
    low, span = min(means, default=0), (max(means) - min(means) if means else 0) or 1
    rows = [
        [run, f"{steps:,}", points(one), "█" * (1 + round((one["mean"] - low) / span * _BAR))]
        for run, steps, one in found
    ]
    return _Sheet(["run", "steps", "points per deal", ""], rows, 1)
