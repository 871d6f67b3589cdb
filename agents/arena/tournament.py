"""`evaluate`: a tournament from its settings to its result."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from agents._support.reports.pacing import Pace
from agents._support.runtime.pool import Pool, delivered, usable_cores
from agents._support.runtime.process import Launcher, Limits
from agents._support.statistics.estimates import Sprt
from agents.arena.blocks import MOST_DEALS
from agents.arena.entrants import Registrar, entries_of, with_checkpoints
from agents.arena.folder import LOGS, REPORT, SUMMARY, TournamentFolder
from agents.arena.plan import TournamentPlan
from agents.arena.referee import refereeing
from agents.arena.result import Result
from agents.arena.summary import summarise
from agents.arena.tally import Tally
from agents.arena.transcripts import append_calls, drop_uncounted
from agents.loading import rules_for
from bezique_env.errors import BeziqueError, MissingExtra, one_of, require, whole_number
from bezique_env.game.game import EPISODES
from bezique_env.rules import Rules, RulesLike, as_rules

DEALS, SPRT_DEALS = 1000, 100_000
SPRT_ERROR = 0.05
TIME_LIMIT, LOAD_LIMIT = 10.0, 30.0


def evaluate(
    agents: object,
    rules: RulesLike | None = None,
    deals: int | None = None,
    seed: int = 0,
    *,
    episode: str = "deal",
    against: object = (),
    checkpoints: bool = False,
    cross_play: bool = False,
    pairs: Iterable[Sequence[str]] = (),
    same_deals: bool = False,
    sealed: bool | None = None,
    sprt: float | None = None,
    sprt_error: float = SPRT_ERROR,
    jobs: int = 1,
    ray: str | None = None,
    time_limit: float | None = TIME_LIMIT,
    load_limit: float = LOAD_LIMIT,
    out: str | os.PathLike[str] | None = None,
    records: bool = False,
    resume: bool = False,
    extend: bool = False,
    overwrite: bool = False,
    allow_changes: bool = False,
    progress: bool = False,
) -> Result:
    """Play a tournament on mirrored (duplicate) deals. See docs/tournaments.md.

    Args:
        agents: Specs as for `agents.load`, folders of bots, agents, or bots' classes. A dict, or
            `NAME=SPEC`, gives them display names.
        rules: A preset's name, a rules file or a `Rules`. By default, those on which the agents
            were trained, or else `two_player`.
        deals: Mirrored deals per pairing: 1,000, or with `sprt` at most
            100,000. A stored tournament keeps its own unless told.
        seed: Fixes every shuffle and every agent's choices.
        episode: `deal`, or `match` to play each game to the target.
        against: A gauntlet's field. Neither group plays within itself.
        checkpoints: Enter every checkpoint of each run folder.
        cross_play: With partners, also enter each mixed pair.
        pairs: Enter only these mixed pairs, each as the names of two of the agents.
        same_deals: Give every pairing the same mirrored deals, and report paired differences.
        sealed: Never show one shuffle twice to one process of a user's bot. It is on by default.
        sprt: Stop once the first of two agents is shown stronger, or not this many Elo stronger.
        sprt_error: The chance of either wrong verdict.
        jobs: Processes to play in. The games do not depend on it.
        ray: The address of a Ray cluster to play on instead, or `auto`.
        time_limit: The seconds that a user's bot may take over a move. With None, one job and
            `sealed=False`, its Python runs in this process.
        load_limit: The seconds that it may take to load; at least `time_limit`.
        out: A folder for the games, the summary and the report.
        records: Also keep every game's moves there, and the transcripts of any language model.
        resume: Go on with the tournament in `out`, or start it.
        extend: Add agents or deals to the tournament in `out`.
        overwrite: Replace the tournament in `out`.
        allow_changes: Go on although an agent has changed since its stored games. The summary
            says so from then on.
        progress: Show a progress bar.
    """
    chosen, episode = (
        None if rules is None else as_rules(rules),
        one_of("episode", episode, EPISODES),
    )
    if deals is not None:
        deals = whole_number("deals", deals, 1, MOST_DEALS)
    seed, jobs = whole_number("seed", seed, 0, None), whole_number("jobs", jobs, 1, None)
    limits, load_limit = Limits(None, None), _between("load_limit", load_limit, 0, math.inf)
    if time_limit is not None:
        time_limit = _between("time_limit", time_limit, 0, math.inf)
        limits = Limits(time_limit, max(load_limit, time_limit))
    test = None
    if sprt is not None:
        test = Sprt(_between("sprt", sprt, 0, 1000), _between("sprt_error", sprt_error, 0, 0.5))
    mode = "overwrite" if overwrite else "extend" if extend else "resume" if resume else None
    if out is None and (records or mode):
        raise BeziqueError("records, resume, extend and overwrite need a folder: pass --out")
    if overwrite and (resume or extend):
        raise BeziqueError(f"pass --{'resume' if resume else 'extend'} or --overwrite, not both")
    teams = tuple((pair,) if isinstance(pair, str) else tuple(pair) for pair in pairs)
    if any(len(set(pair)) != 2 or len(pair) != 2 for pair in teams):
        raise BeziqueError("a pair is the names of two different agents")
    if ray is not None:
        require("ray", "ray")
    entries = with_checkpoints(entries_of(agents)) if checkpoints else entries_of(agents)
    entries += entries_of(against, in_field=True)

    with contextlib.ExitStack() as stack:
        folder = None
        if out is not None:
            folder = stack.enter_context(TournamentFolder(out, mode, allow_changes))
            folder.read()
        stored = folder.state if folder else None
        if extend and not (resume or stored):
            raise BeziqueError(f"{out} holds no tournament to extend")
        deals = deals or (stored.settings.deals if stored else SPRT_DEALS if test else DEALS)
        if stored:
            chosen = chosen or Rules.from_dict(stored.settings.rules)
        rules = rules_for([one.source for one in entries if not one.is_script], chosen)
        if sealed is None:
            sealed = stored.settings.sealed if stored else True
        if (cross_play or teams) and not rules.teams:
            raise BeziqueError(f"cross-play mixes partners, and {rules.name} has none")
        if len(entries) < 2 and not stored:
            raise BeziqueError("a tournament needs two agents or more, such as: heuristic greedy")
        if test and (len(entries) != 2 or cross_play or teams):
            raise BeziqueError("a sequential test is between two agents, with no cross-play")

        isolate = time_limit is not None or sealed or jobs > 1 or ray is not None
        earlier = folder.earlier if folder else {}
        with contextlib.closing(Launcher()) as launcher:
            registrar = Registrar(rules, launcher, limits, isolate, earlier, bool(folder), stack)
            entrants, left_out = registrar.enter(entries)
        for entrant in () if chosen else entrants:
            if entrant.trained_on and entrant.is_users:  # which only loading it could tell
                raise BeziqueError(
                    f"{entrant.name} was trained on {entrant.trained_on}, not {rules.name}: "
                    "choose the game with --rules"
                )
        roles = {entrant.in_field for entrant in entrants}
        if not stored and (len(entrants) < 2 or roles != {False, entries[-1].in_field}):
            causes = "".join(f"; {name} cannot play: {why}" for name, why in left_out.items())
            raise BeziqueError(f"a tournament needs two agents or more{causes[:1000]}")
        manner = {"cross_play": cross_play, "same_deals": same_deals, "sealed": sealed}
        manner["own_deals"] = stored.settings.own_deals if stored else True
        flags: Any = {name: bool(flag) for name, flag in (manner | {"records": records}).items()}
        plan = TournamentPlan(
            tuple(entrants),
            rules,
            episode,
            deals,
            seed,
            pairs=teams,
            sprt=test,
            limits=limits,
            **flags,
        )
        tally = folder.tally_for(plan, registrar.loaded) if folder else Tally(plan)

        _play(tally, folder, jobs, ray, progress)
        result = Result(summarise(tally, left_out, folder.history if folder else None))
        if folder:
            folder.write(SUMMARY, json.dumps(result.summary, indent=2) + "\n")
            _write_report(folder, result, tally)
    return result


def _play(
    tally: Tally, folder: TournamentFolder | None, jobs: int, ray: str | None, progress: bool
) -> None:
    """Play the blocks that are missing. The folder is left alone until nothing can be refused."""
    plan, test = tally.plan, tally.plan.sprt
    logs = folder.path.absolute() / LOGS if folder and ray is None else None
    # More jobs than cores would only cost memory, and bots their time.
    pool = Pool(partial(refereeing, plan, logs), min(jobs, usable_cores()) if jobs > 1 else 1, ray)
    with pool.running(plan.blocks(list(tally.done))) as blocks, _progress(tally, progress) as show:
        if folder:
            folder.open(tally)
            drop_uncounted(folder.path, tally)
        while not test or test.verdict(tally.scores) == "undecided":
            if (outcome := next(blocks, None)) is None:
                break
            tally.add(played := delivered(outcome[1]))
            if folder:
                append_calls(folder.path, tally, played)
                folder.append(played)
            show()
    if folder:
        folder.save()


@contextlib.contextmanager
def _progress(tally: Tally, wanted: bool) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each block. A log gets at most ten lines, spaced in time."""
    if not wanted:
        yield lambda: None
        return
    plan, console = tally.plan, Console(stderr=True, markup=False, highlight=False, emoji=False)
    total, done = plan.deals * len(plan.pairings), sum(tally.done)
    pace = Pace(console)
    columns = BarColumn(), MofNCompleteColumn(), "deals{task.description}", TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=total, completed=done)
    announced: set[tuple[str, str]] = set()
    logged = done * 10 // total

    def update() -> None:
        nonlocal logged
        note, done = "", tally.notes.counts[1]
        if plan.sprt:
            evidence = plan.sprt.log_likelihood_ratio(tally.scores)
            note = f", evidence {evidence:+.2f} of ±{plan.sprt.bound:.2f}"
        bar.update(task, completed=done, description=note)
        if not pace.is_live and done * 10 // total > logged and (done == total or pace.is_due()):
            logged = done * 10 // total
            console.print(f"{done:,} of {total:,} deals{note}")
        for entrant, agent in zip(plan.entrants, tally.notes.agents, strict=True):
            for cause, forfeits in agent.forfeits.items():
                if (entrant.name, cause) not in announced:
                    announced.add((entrant.name, cause))
                    line = f"{entrant.name} forfeits a game: {forfeits.first.detail}"
                    console.print(line, soft_wrap=True)

    with bar if pace.is_live else contextlib.nullcontext():
        yield update


def _write_report(folder: TournamentFolder, result: Result, tally: Tally) -> None:
    try:
        require("reports", "jinja2", "matplotlib")
    except MissingExtra as error:
        print(f"no {REPORT}: {error}, then add --resume", file=sys.stderr)
        return
    from agents.arena.report import pages

    for name, page in pages(result.summary, tally):
        folder.write(name, page)


def _between(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" + (f" and below {high:g}" if high < math.inf else "")
        raise BeziqueError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)
