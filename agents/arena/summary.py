"""From a tally to the figures of `summary.json`."""

from __future__ import annotations

import math
import platform
from collections import Counter, defaultdict
from importlib.metadata import version
from typing import Any

from agents.arena.estimates import Estimate, Sums, rate, ratio
from agents.arena.ratings import find_cycle, ratings
from agents.arena.tally import AgentTally, Tally, key
from bezique_env import ACTIONS, Rules, __version__
from bezique_env.rules.actions import FIRST_COMBINATION, PASS

SUMMARY_VERSION = 1  # covers games.csv too
_Sums = dict[str, list[Sums]]  # each running sum, from every pairing that has it


def summarise(tally: Tally) -> dict[str, Any]:
    plan = tally.plan
    sums: _Sums = defaultdict(list)
    for pairing in tally.pairings:
        for name, one in pairing.sums.items():
            sums[name].append(one)
    elo = ratings(tally.meetings(), len(plan.names), plan.anchor, plan.seed)
    order = sorted(range(len(plan.names)), key=lambda number: -elo[number].mean)
    matrix = _matrix(sums, order)
    cycle = find_cycle(pair for pair, (_, ahead) in matrix.items() if ahead.low > 0.5)
    settings = plan.to_dict()
    for agent, conduct in zip(settings["agents"], tally.agents, strict=True):
        agent |= _conduct(conduct)
    return {
        "version": SUMMARY_VERSION,
        "versions": {
            "bezique": __version__,
            "python": platform.python_version(),
            **{package: version(package) for package in ("numpy", "numba")},
        },
        **settings,
        "time_limit": plan.time_limit,
        "sprt": _sprt(tally),
        "games": tally.games,
        "pairings": [[plan.names[one] for one in each.contestants] for each in plan.pairings],
        "anchor": None if plan.anchor is None else plan.names[plan.anchor],
        "standings": [
            {
                "name": plan.names[number],
                "games": int(sum(one.y for one in sums[key("wins", number)])),
                "elo": _plain(elo[number]),
                **_results(sums, number),
                "by_seat": {
                    seat: _results(sums, number, position)
                    for position, seat in enumerate(seat_names(plan.rules))
                },
            }
            for number in order
        ],
        "matrix": [
            {
                "agent": plan.names[a],
                "opponent": plan.names[b],
                "points": _plain(lead),
                "win_rate": _plain(ahead),
            }
            for (a, b), (lead, ahead) in matrix.items()
        ],
        "cycle": [plan.names[number] for number in cycle],
    }


def seat_names(rules: Rules) -> list[str]:
    """The sides in playing order at the first deal. Seat numbers mean nothing: lots are drawn."""
    return [*("leader", "second", "third")[: rules.sides - 1], "dealer"]


def sprt_scores(tally: Tally) -> Sums:
    return tally.pairings[0].sums.get(key("ahead", 0, 1), Sums())


def _results(sums: _Sums, *place: int) -> dict[str, Any]:
    return {
        "points": _plain(ratio(*sums[key("points", *place)])),
        "win_rate": _plain(rate(*sums[key("wins", *place)])),
    }


def _matrix(sums: _Sums, order: list[int]) -> dict[tuple[int, int], tuple[Estimate, Estimate]]:
    """For each ordered pair that met: the first's lead a deal, and how often it finished ahead."""
    matrix = {}
    for a in order:
        for b in order:
            pair = min(a, b), max(a, b)
            if key("lead", *pair) in sums:
                lead, ahead = ratio(*sums[key("lead", *pair)]), rate(*sums[key("ahead", *pair)])
                matrix[a, b] = (lead, ahead) if a < b else (_from(0, lead), _from(1, ahead))
    return matrix


def _from(whole: float, part: Estimate) -> Estimate:
    return Estimate(whole - part.mean, whole - part.high, whole - part.low)


def _conduct(agent: AgentTally) -> dict[str, Any]:
    made: Counter[str] = Counter()
    for action in range(FIRST_COMBINATION, PASS):
        made[ACTIONS[action].partition(":")[0]] += int(agent.actions[action])
    moves = int(agent.actions.sum())
    return {
        "moves": moves,
        "seconds_a_move": agent.seconds / moves if moves else None,
        "combinations": {name: count / agent.deals for name, count in made.items() if count},
        "forfeits": agent.forfeits,
    }


def _sprt(tally: Tally) -> dict[str, Any] | None:
    test = tally.plan.sprt
    if test is None:
        return None
    scores = sprt_scores(tally)
    return {
        **test._asdict(),
        "deals": tally.shuffles,
        "llr": test.log_likelihood_ratio(scores),
        "bound": test.bound,
        "verdict": test.verdict(scores),
    }


def _plain(estimate: Estimate) -> dict[str, float | None]:
    """JSON has no infinity: a bound that one shuffle cannot give is null."""
    return {name: x if math.isfinite(x) else None for name, x in estimate._asdict().items()}
