"""From a tally to the figures of `summary.json`."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from agents._support.references.fingerprint import History
from agents._support.runtime.output_folder import versions
from agents._support.statistics.estimates import Estimate, as_json, widening_for_a_stop
from agents._support.statistics.ratings import find_cycle, ratings
from agents.arena.blocks import DECLARATIONS
from agents.arena.plan import TournamentPlan
from agents.arena.tally import Conduct, Tally
from bezique_env import Rules
from bezique_env.rules.actions import FIRST_COMBINATION

SUMMARY_VERSION = 2  # covers games.csv too
_MOST_COMPARED = 100  # more challengers than this are compared with the best one only


def summarise(
    tally: Tally, not_loaded: Mapping[str, str] | None = None, history: History | None = None
) -> dict[str, Any]:
    """Every figure, as plain data.

    `not_loaded` gives the cause for each bot that was left out, and `history` tells of agents that
    may not have been the same in all their games.
    """
    plan = tally.plan
    elo = ratings(tally.meetings(), len(plan.names), plan.anchor, plan.seed)
    order = _ranked(tally)
    matrix = _matrix(tally, order)
    figure, even = ("points", 0) if plan.objective == "points" else ("win_rate", 0.5)
    beats = (pair for pair, cell in matrix.items() if (cell[figure]["low"] or even) > even)
    cycle = find_cycle(beats)
    challengers = [number for number in order if number not in plan.field]
    first, *rivals = challengers if len(challengers) > 1 else order
    settings = plan.to_dict()
    for agent, entrant, conduct in zip(
        settings["agents"], plan.entrants, tally.notes.agents, strict=True
    ):
        agent |= {"trained_on": entrant.trained_on, **_conduct(conduct)}
    summary = {
        "version": SUMMARY_VERSION,
        "versions": versions(),
        **settings,
        "not_loaded": dict(not_loaded or {}),
        "changes": history.changes if history else [],
        "doubts": history.doubts if history else [],
        "time_limit": plan.limits.move,
        "sprt": _sprt(tally),
        "games": tally.games,
        "pairings": [[plan.names[one] for one in each.contestants] for each in plan.pairings],
        "anchor": None if plan.anchor is None else plan.names[plan.anchor],
        "objective": figure,
        "first": plan.names[first],
        "behind": {
            plan.names[one]: as_json(_gap(tally, plan.objective, first, one)) for one in rivals
        },
        "standings": [
            {
                "name": plan.names[number],
                "games": int(tally.totals(("wins", number)).y),
                "elo": as_json(elo[number]),
                **_results(tally, number),
                "by_seat": {
                    seat: _results(tally, number, position)
                    for position, seat in enumerate(_seat_names(plan.rules))
                },
                "sources": tally.sources(("points", number)),
            }
            for number in order
        ],
        "matrix": list(matrix.values()),
        "cycle": [plan.names[number] for number in cycle],
        "differences": _differences(tally, order) if plan.same_deals else [],
        "mixed_pairs": _mixed_pairs(tally, order),
        "learning_curves": _learning_curves(plan),
    }
    return _widened(summary, widening_for_a_stop(tally.done[0])) if plan.sprt else summary


def _ranked(tally: Tally) -> list[int]:
    """By the objective. A field's figures are measured from the challengers' mean."""
    plan = tally.plan
    totals = [tally.totals((plan.objective, one)) for one in range(len(plan.names))]
    means = [one.x / one.y for one in totals]
    challengers = [mean for one, mean in enumerate(means) if one not in plan.field]
    even = 0 if plan.objective == "points" else 1 / plan.rules.sides
    for one in plan.field:
        means[one] += sum(challengers) / len(challengers) - even
    return sorted(range(len(means)), key=lambda one: -means[one])


def _gap(tally: Tally, kind: str, a: int, b: int) -> Estimate:
    """How much better `a` does than `b` would against the same opponents, in points or wins."""
    plan = tally.plan
    if len(plan.names) == 2 or (a in plan.field) != (b in plan.field):
        figure, even = ("lead", 0.0) if kind == "points" else ("ahead", 0.5)
        met = tally.estimate((figure, min(a, b), max(a, b)))
        gap = Estimate(*(end - even for end in met))
        return gap if a < b else _from(0, gap)
    return _contrast(tally, kind, {a: 1, b: -1})


def _contrast(tally: Tally, kind: str, weights: dict[int, float]) -> Estimate:
    """In a round robin each is the others' opponent, so it counts as drawing with itself too."""
    count = len(tally.plan.names)
    scale = 1.0 if tally.plan.field else (count - 1) / count
    return tally.contrast(kind, {one: scale * weight for one, weight in weights.items()})


def _widened(data: Any, factor: float, name: str = "") -> Any:
    """Every interval, stretched about its mean."""
    if isinstance(data, list):
        return [_widened(item, factor) for item in data]
    if not isinstance(data, dict):
        return data
    if data.keys() != set(Estimate._fields) or data["low"] is None:
        return {key: _widened(value, factor, key) for key, value in data.items()}
    ends = {end: data["mean"] + factor * (data[end] - data["mean"]) for end in ("low", "high")}
    if name == "win_rate" and data["low"] >= 0:  # a difference of two may be negative
        ends = {end: min(max(value, 0.0), 1.0) for end, value in ends.items()}
    return data | ends


def _seat_names(rules: Rules) -> list[str]:
    """The sides in playing order at the first deal. Seat numbers mean nothing: lots are drawn."""
    return [*("leader", "second", "third")[: rules.sides - 1], "dealer"]


def _results(tally: Tally, *place: int) -> dict[str, Any]:
    return {
        "points": as_json(tally.estimate(("points", *place))),
        "win_rate": as_json(tally.estimate(("wins", *place))),
    }


def _matrix(tally: Tally, order: list[int]) -> dict[tuple[int, int], dict[str, Any]]:
    """For each ordered pair that met: the first's lead per deal, and how often it ended ahead."""
    cells, names = {}, tally.plan.names
    for a, b in itertools.permutations(order, 2):
        pair = min(a, b), max(a, b)
        if tally.has(("lead", *pair)):
            lead, ahead = tally.estimate(("lead", *pair)), tally.estimate(("ahead", *pair))
            sources = tally.sources(("lead", *pair))
            if a > b:
                lead, ahead = _from(0, lead), _from(1, ahead)
                sources = {name: -points for name, points in sources.items()}
            cells[a, b] = {
                "agent": names[a],
                "opponent": names[b],
                "points": as_json(lead),
                "win_rate": as_json(ahead),
                "sources": sources,
            }
    return cells


def _from(whole: float, part: Estimate) -> Estimate:
    return Estimate(whole - part.mean, whole - part.high, whole - part.low)


def _differences(tally: Tally, order: list[int]) -> list[dict[str, Any]]:
    """Each challenger's figures less each lower one's, on the same shuffles and opponents."""
    plan = tally.plan
    challengers = [number for number in order if number not in plan.field]
    pairs = itertools.combinations(challengers, 2)
    if len(challengers) > _MOST_COMPARED:
        pairs = itertools.islice(pairs, len(challengers) - 1)  # type: ignore[assignment]
    return [
        {
            "agent": plan.names[a],
            "other": plan.names[b],
            "points": as_json(_gap(tally, "points", a, b)),
            "win_rate": as_json(_gap(tally, "wins", a, b)),
        }
        for a, b in pairs
    ]


def _mixed_pairs(tally: Tally, order: list[int]) -> list[dict[str, Any]]:
    """Each one's lead beside its members' own, so that their skill cancels."""
    plan, rows = tally.plan, []
    team = {pair: number for number, pair in enumerate(plan.contestants)}
    for number in order:
        if len(members := dict.fromkeys(plan.contestants[number])) == 2:
            own = {team[one, one]: 0.5 for one in members}
            figures = {
                "points": _contrast(tally, "points", {number: 1}),
                "unmixed": _contrast(tally, "points", own),
                "coordination": _contrast(tally, "points", {number: 1} | dict.fromkeys(own, -0.5)),
            }
            names = [plan.entrants[one].name for one in members]
            found = {name: as_json(figure) for name, figure in figures.items()}
            rows.append({"name": plan.names[number], "members": names, **found})
    return rows


def _learning_curves(plan: TournamentPlan) -> list[dict[str, Any]]:
    runs: dict[str, list[tuple[int, str]]] = {}
    for entrant in plan.entrants:
        if entrant.checkpoint:
            run, steps = entrant.checkpoint
            runs.setdefault(run, []).append((steps, entrant.name))
    return [
        {"run": run, "checkpoints": [{"steps": steps, "name": name} for steps, name in sorted(its)]}
        for run, its in runs.items()
    ]


def _conduct(agent: Conduct) -> dict[str, Any]:
    made: Counter[str] = Counter()
    for name, count in zip(DECLARATIONS, agent.actions[FIRST_COMBINATION:], strict=False):
        made[name] += count
    moves = sum(agent.actions)
    return {
        "moves": moves,
        "seconds_a_move": agent.seconds / moves if moves else None,
        "combinations": {name: count / agent.deals for name, count in made.items() if count},
        "forfeits": {cause: asdict(forfeits) for cause, forfeits in agent.forfeits.items()},
        **({"model": asdict(agent.model)} if agent.model else {}),
    }


def _sprt(tally: Tally) -> dict[str, Any] | None:
    test = tally.plan.sprt
    if test is None:
        return None
    return {
        **test._asdict(),
        "deals": tally.done[0],
        "llr": test.log_likelihood_ratio(tally.scores),
        "bound": test.bound,
        "verdict": test.verdict(tally.scores),
    }
