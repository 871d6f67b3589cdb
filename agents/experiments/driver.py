"""`agents.experiment`: check a plan, do what is left of it, and report."""

import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console

from agents._support.reports.pacing import Pace
from agents._support.runtime.output_folder import OutputFolder, read_stored
from agents.experiments import wording
from agents.experiments.carrying import carried_out
from agents.experiments.measures import title_of
from agents.experiments.plan import TENTHS, Basis, ExperimentPlan, read_plan
from agents.experiments.result import Experiment, write
from agents.experiments.runs import PlannedRun, RunRecord, rehearse
from agents.experiments.summary import batches_of, rows_of, summarise
from bezique_env import BeziqueError
from bezique_env.errors import require, whole_number
from bezique_env.files import validated, write_json

FORMAT, VERSION = "bezique-experiment", 2
MOST_JOBS = 1024
_MARKER = "experiment.json"
_SETTLED = ("finished", "diverged")  # a failed run is tried again, since its cause may be mended


def experiment(
    plan: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] = "runs/experiment",
    *,
    jobs: int = 1,
    ray: str | None = None,
    check: bool = False,
    quiet: bool = False,
    allow_changes: bool = False,
    **tables: Any,
) -> Experiment:
    """Train every arm with every seed, measure the checkpoints, and write the report.

    Called again with the same `out`, it does only what is missing.

    Args:
        plan: A TOML file, or a dict of the same shape, which may hold objects.
        out: The folder for the runs, `results.csv`, `summary.json` and `report.html`.
        jobs: Runs at a time, each in a process of its own. With 1 they run in this process.
        ray: The address of a Ray cluster to run on instead, or "auto".
        check: Only check the plan and list the runs that are left. Nothing is written.
        quiet: Print nothing.
        allow_changes: Pool an arm's stored runs with new ones, although its settings, code or
            weights have changed. The summary says so from then on.
        tables: `seeds`, `train`, `arms`, `grid`, `evaluate` or `groups`, laid over the plan's.

    Example:
        agents.experiment(
            seeds=3,
            train={"steps": 500_000},
            arms={"scorer": {}, "mine": {"network": Net}},
            evaluate={"against": ["heuristic"]},
        )
    """
    found = conduct(plan, out, jobs, ray, check, quiet, allow_changes, tables)
    if not (check or quiet):
        announce(found, str(found))
    return found


def announce(result: Experiment, tables: str) -> None:
    """Print what was found, and where the rest is."""
    print(f"\n{tables}\n\nReport: {result.folder / 'report.html'}", flush=True)
    if result.interrupted:
        print("Interrupted: the same command goes on from here", flush=True)


def conduct(
    plan: str | os.PathLike[str] | Mapping[str, Any] | None,
    out: str | os.PathLike[str],
    jobs: int,
    ray: str | None,
    check: bool,
    quiet: bool,
    allow_changes: bool,
    tables: Mapping[str, Any],
    basis: Basis | None = None,
    headline: str | None = None,
) -> Experiment:
    """All of `experiment` but printing its result.

    `basis` stands in for the folder's, and `headline` is the metric that progress shows.
    """
    require("train", "torch")
    require("reports", "jinja2", "matplotlib")
    jobs = whole_number("jobs", jobs, 1, MOST_JOBS)
    if ray is not None:
        require("ray", "ray")
        if jobs > 1:
            raise BeziqueError("give jobs or ray, not both: a cluster runs as many as it can")

    def say(line: str) -> None:
        if not quiet:
            print(line, flush=True)

    with OutputFolder(out, "experiment", _MARKER) as folder:
        if not (check and folder.marker.is_file()):  # a check takes no lock
            folder.claim(go_on=True)
        basis = basis or stored_basis(folder.path) or Basis()
        checked = read_plan({} if plan is None else plan, basis, **tables)
        # Seed by seed, so that an experiment cut short has treated its arms alike.
        runs = [
            PlannedRun.under(folder.path, arm, seed)
            for seed in checked.seeds
            for arm in checked.arms
        ]
        stored = [run for run in runs if run.record_file.exists()]
        # Runs that were trained in different ways are not pooled. One with no figure starts again.
        anew = {run: run.change() for run in stored if not run.record().measured and run.change()}
        adopted = {run: run.adopted(allow_changes) for run in stored if run not in anew}
        left = [run for run in runs if run in anew or run.status() not in _SETTLED]
        for arm in dict.fromkeys(run.arm for run in left):
            rehearse(arm, **({} if ray is None else {"device": "cpu"}))
        say(f"{len(left):,} of {len(runs):,} runs to do")
        for run in left:
            if run in anew:
                say(f"  {run.label}: starts again, as {anew[run]}")
            elif check:
                say(f"  {run.label}: {run.status()}")
        if check:
            return _result(checked, folder.path, False)

        interrupted = False
        try:
            with _sigterm_interrupts(), carried_out(left, jobs, ray) as ended:
                folder.create()
                write_json(folder.marker, {"format": FORMAT, "version": VERSION, **vars(basis)})
                for run in anew:
                    run.set_aside()
                for run, record in adopted.items():
                    record.save(run.record_file)
                pace = Pace(Console())
                for number, run in enumerate(ended, 1):
                    is_news = number == len(left) or run.status() != "finished"
                    if is_news or pace.is_live or pace.is_due():
                        latest = f"{run.label}: {_outcome(run, headline)}"
                        say(f"[{number}/{len(left)}] done; latest is {latest}")
        except KeyboardInterrupt:
            if not folder.marker.is_file():
                raise
            interrupted = True
        write(found := _result(checked, folder.path, interrupted))
    return found


def stored_basis(folder: Path) -> Basis | None:
    """That of the experiment in a folder, if it holds one."""
    if not (marker := folder / _MARKER).is_file():
        return None
    return validated(marker, read_stored(marker, FORMAT, VERSION), Basis)


def _result(plan: ExperimentPlan, folder: Path, interrupted: bool) -> Experiment:
    runs = [PlannedRun.under(folder, arm, seed) for arm in plan.arms for seed in plan.seeds]
    others = set(folder.glob("runs/**/seed_*.json")) - {run.record_file for run in runs}
    summary = summarise(plan, runs, [RunRecord.load(file) for file in sorted(others)])
    return Experiment(folder, summary, list(rows_of(runs)), interrupted, batches_of(runs))


def _outcome(run: PlannedRun, headline: str | None) -> str:
    status, record = run.status(), run.record()
    if status != "finished":
        return f"{status}: {record.error}" if record.error else status
    metrics = run.metrics(record, TENTHS[-1])
    values = metrics[metric := headline or next(iter(metrics))]
    return f"{wording.number(sum(values) / len(values))} ({title_of(metric)})"


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """A scheduler's SIGTERM stops an experiment as Ctrl-C does, with a report."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
