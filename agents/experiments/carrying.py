"""Carrying out runs through a pool. On Ray a run's files travel with it: nodes share no disk."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from agents._support.runtime.pool import Pool
from agents._support.runtime.worker import Lost
from agents.experiments.runs import PlannedRun
from bezique_env.files import write_atomically

_SECONDS_TO_SAVE = 600.0  # for a trainer that is told to stop; a second Ctrl-C does not wait
Files = dict[str, bytes]
Task = tuple[PlannedRun, Files | None]


@contextlib.contextmanager
def carried_out(
    runs: Sequence[PlannedRun], jobs: int, ray: str | None
) -> Iterator[Iterator[PlannedRun]]:
    """Gives the runs as they end."""
    pool = Pool(_carrying, jobs, ray, attempts=1, patience=_SECONDS_TO_SAVE, needs=_needs)
    tasks = ((run, None if ray is None else _files_of(run)) for run in runs)
    with pool.running(tasks, in_order=False) as outcomes:
        yield (_received(run, outcome) for (run, _), outcome in outcomes)


def _carrying() -> contextlib.nullcontext[Callable[[Task], Files]]:
    return contextlib.nullcontext(_carry_out)


def _carry_out(task: Task) -> Files:
    run, files = task
    if files is None:
        run.carry_out()
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        run = dataclasses.replace(run, folder=Path(scratch, run.folder.name))
        _received(run, files).carry_out()
        return _files_of(run)


def _needs(task: Task) -> dict[str, int]:
    settings = task[0].arm.identity
    return {"num_cpus": settings["threads"], "num_gpus": int(settings["device"] != "cpu")}


def _files_of(run: PlannedRun) -> Files:
    """The record comes last, so that it never speaks of a file that has not been restored."""
    files = filter(Path.is_file, [*run.folder.rglob("*"), run.record_file])
    return {file.relative_to(run.folder.parent).as_posix(): file.read_bytes() for file in files}


def _received(run: PlannedRun, outcome: Files | Lost) -> PlannedRun:
    if isinstance(outcome, Lost):
        run.fail(outcome.cause)
        return run
    for name, content in outcome.items():
        (run.folder.parent / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(run.folder.parent / name, content)
    return run
