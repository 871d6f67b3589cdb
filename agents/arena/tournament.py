"""`evaluate`: a tournament from its settings to its result."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
import os
import sys
from collections.abc import Generator
from numbers import Real
from typing import Any

from agents.arena import pools, terminal
from agents.arena.blocks import MOST_DEALS, Played
from agents.arena.entrants import enter, listed, with_checkpoints
from agents.arena.folder import REPORT, SUMMARY, Folder
from agents.arena.plan import Plan
from agents.arena.result import Result
from agents.arena.sprt import Sprt
from agents.arena.summary import sprt_scores, summarise
from agents.arena.supervisor import pack
from agents.arena.tally import Tally
from bezique_env.errors import BeziqueError, MissingExtra, one_of, require, whole_number
from bezique_env.game.game import EPISODES
from bezique_env.rules import RulesLike, as_rules

DEALS, SPRT_DEALS = 1000, 100_000
SPRT_ERROR = 0.05
TIME_LIMIT = 10.0


def evaluate(
    agents: Any,
    rules: RulesLike = "two_player",
    deals: int | None = None,
    seed: int = 0,
    *,
    episode: str = "deal",
    against: Any = (),
    checkpoints: bool = False,
    cross_play: bool = False,
    sprt: float | None = None,
    sprt_error: float = SPRT_ERROR,
    jobs: int = 1,
    ray: str | None = None,
    time_limit: float | None = TIME_LIMIT,
    out: str | os.PathLike[str] | None = None,
    records: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = False,
) -> Result:
    """Play a tournament between names, paths, agents or bots' classes.

    Each pairing plays `deals` shuffles (1,000; for a sequential test, at most 100,000) in every
    seating. The other arguments are the flags of `bezique evaluate`: see docs/tournaments.md.
    """
    rules = as_rules(rules)
    episode = one_of("episode", episode, EPISODES)
    if deals is None:
        deals = DEALS if sprt is None else SPRT_DEALS
    deals = whole_number("deals", deals, 1, MOST_DEALS)
    seed = whole_number("seed", seed, 0, None)
    jobs = whole_number("jobs", jobs, 1, None)
    if time_limit is not None:
        time_limit = _between("time_limit", time_limit, 0, math.inf)
    test = None
    if sprt is not None:
        test = Sprt(_between("sprt", sprt, 0, 1000), _between("sprt_error", sprt_error, 0, 0.5))
    if out is None and (records or resume or overwrite):
        raise BeziqueError("records, resume and overwrite need a folder: pass --out")
    if resume and overwrite:
        raise BeziqueError("pass --resume or --overwrite, not both")
    if cross_play and not rules.teams:
        raise BeziqueError(f"cross-play mixes partners, and {rules.name} has none")
    if ray is not None:
        require("ray", "ray")

    players, field = listed(agents), listed(against)
    if checkpoints:
        players = with_checkpoints(players)
    if not players or len(players) + len(field) < 2:
        raise BeziqueError("a tournament needs two agents or more, such as: heuristic greedy")
    if test and (len(players) + len(field) != 2 or cross_play):
        raise BeziqueError("a sequential test is between two agents, with no cross-play")
    entrants = enter(players + field, rules)
    plan = Plan(
        entrants, len(field), rules, episode, deals, seed, cross_play, test, records, time_limit
    )
    folder = None if out is None else Folder(out, plan, resume=resume, overwrite=overwrite)
    return _run(plan, folder, jobs, ray, progress)


def _run(plan: Plan, folder: Folder | None, jobs: int, ray: str | None, progress: bool) -> Result:
    tally = folder.tally if folder else Tally(plan)
    with contextlib.ExitStack() as stack:
        games = stack.enter_context(contextlib.closing(_games(tally, jobs, ray, stack)))
        if folder:
            folder.open(stack)
        with terminal.progress(tally, progress) as show:
            while not _is_decided(tally) and (played := next(games, None)):
                tally.add(played)
                if folder:
                    folder.append(played)
                show()
        games.close()
        if folder:
            folder.save()
        result = Result(summarise(tally))
        if folder:
            folder.write(SUMMARY, json.dumps(result.summary, indent=2) + "\n")
            _write_report(folder, result)
    return result


def _games(
    tally: Tally, jobs: int, ray: str | None, stack: contextlib.ExitStack
) -> Generator[Played, None, None]:
    """The blocks that are still to be counted. What can go wrong beforehand goes wrong here."""
    plan = tally.plan
    blocks = itertools.islice(plan.blocks(), tally.blocks, None)
    if ray is not None:
        from agents.arena import cluster

        packed = pack(plan)
        stack.enter_context(cluster.connected(ray))
        return cluster.on_ray(packed, plan.time_limit, blocks)
    is_watched = plan.time_limit is not None and any(one.is_users for one in plan.entrants)
    if jobs == 1 and not is_watched:
        return pools.in_this_process(plan, blocks)
    jobs = min(jobs, os.cpu_count() or jobs)  # more would only cost memory and bots' time
    return pools.in_processes(pack(plan), plan.time_limit, blocks, jobs)


def _is_decided(tally: Tally) -> bool:
    test = tally.plan.sprt
    return test is not None and test.verdict(sprt_scores(tally)) != "undecided"


def _write_report(folder: Folder, result: Result) -> None:
    try:
        require("reports", "jinja2", "matplotlib")
    except MissingExtra as error:
        print(f"no {REPORT}: {error}, then add --resume", file=sys.stderr)
        return
    from agents.arena.report import pages

    for name, page in pages(result.summary, folder.tally):
        folder.write(name, page)


def _between(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" + (f" and below {high:g}" if high < math.inf else "")
        raise BeziqueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)
