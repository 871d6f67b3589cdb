"""`agents.experiment`: check a plan, do what is left of it, and report."""

import json
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from agents.experiments import pools, wording
from agents.experiments.measures import title_of
from agents.experiments.plan import TENTHS, read_plan
from agents.experiments.result import Experiment, write
from agents.experiments.runs import Run, RunRecord, rehearse
from agents.experiments.summary import rows_of, summarise
from bezique_env import BeziqueError
from bezique_env.errors import require, whole_number
from bezique_env.files import check_format, locked, read_text, write_json

FORMAT, VERSION = "bezique-experiment", 1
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
        tables: `seeds`, `train`, `arms`, `grid`, `evaluate` or `groups`, laid over the plan's.

    Example:
        agents.experiment(
            seeds=3,
            train={"steps": 500_000},
            arms={"scorer": {}, "mine": {"network": Net}},
            evaluate={"against": ["heuristic"]},
        )
    """
    require("train", "torch")
    require("reports", "jinja2", "matplotlib")
    jobs = whole_number("jobs", jobs, 1, MOST_JOBS)
    if ray is not None:
        require("ray", "ray")
        if jobs > 1:
            raise BeziqueError("give jobs or ray, not both: a cluster runs as many as it can")
    checked, folder = read_plan({} if plan is None else plan, **tables), Path(out)
    _check_folder(folder)
    # Seed by seed, so that an experiment cut short has treated its arms alike.
    runs = [Run.under(folder, arm, seed) for seed in checked.seeds for arm in checked.arms]
    for run in runs:
        run.check_unchanged()
    left = [run for run in runs if run.status() not in _SETTLED]
    for arm in {id(run.arm): run.arm for run in left}.values():
        rehearse(arm, **({} if ray is None else {"device": "cpu"}))

    def say(line: str) -> None:
        if not quiet:
            print(line, flush=True)

    def result(interrupted: bool) -> Experiment:
        in_order = [Run.under(folder, arm, seed) for arm in checked.arms for seed in checked.seeds]
        others = set(folder.glob("runs/**/seed_*.json")) - {run.record_file for run in runs}
        summary = summarise(checked, in_order, [RunRecord.load(file) for file in sorted(others)])
        return Experiment(folder, summary, list(rows_of(in_order)), interrupted)

    say(f"{len(left):,} of {len(runs):,} runs to do")
    if check:
        for run in left:
            say(f"  {run.label}: {run.status()}")
        return result(False)
    with ExitStack() as stack:
        if ray is not None:
            from agents.arena.cluster import connected

            stack.enter_context(connected(ray))
        folder.mkdir(parents=True, exist_ok=True)
        stack.enter_context(locked(folder, "experiment"))
        write_json(folder / _MARKER, {"format": FORMAT, "version": VERSION})
        interrupted = False
        try:
            with _sigterm_interrupts(), closing(_carry_out(left, jobs, ray)) as ended:
                for number, run in enumerate(ended, 1):
                    say(f"[{number}/{len(left)}] {run.label}: {_outcome(run)}")
        except KeyboardInterrupt:
            interrupted = True
        write(found := result(interrupted))
    say(f"\n{found}\n\nReport: {folder / 'report.html'}")
    if interrupted:
        say("Interrupted: the same command goes on from here")
    return found


def _carry_out(runs: Sequence[Run], jobs: int, ray: str | None) -> pools.Ended:
    if ray is not None:
        return pools.on_ray(runs)
    return pools.in_processes(runs, jobs) if jobs > 1 else pools.in_this_process(runs)


def _outcome(run: Run) -> str:
    status, record = run.status(), run.record()
    if status != "finished":
        return f"{status}: {record.error}" if record.error else status
    metric, values = next(iter(run.metrics(record, TENTHS[-1]).items()))
    return f"{wording.number(sum(values) / len(values))} ({title_of(metric)})"


def _check_folder(folder: Path) -> None:
    if (marker := folder / _MARKER).is_file():
        try:
            check_format(marker, json.loads(read_text(marker)), FORMAT, VERSION)
        except json.JSONDecodeError as error:
            raise BeziqueError(f"{marker} is damaged: {error}") from None
    elif folder.exists() and (
        not folder.is_dir() or any(not one.name.startswith(".") for one in folder.iterdir())
    ):
        raise BeziqueError(f"{folder} holds something that is no experiment: use another folder")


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
