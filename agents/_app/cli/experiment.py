"""`bezique experiment`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from agents._app.cli.flags import read_flags
from agents.experiments import Experiment, experiment


@dataclass(frozen=True)
class ExperimentFlags:
    """Train several configurations over several seeds, and compare them.

    Each configuration is called an arm. A report gives curves with 95% intervals.

    Example: bezique experiment plan.toml --out runs/plan --jobs 2
    """

    plan: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="PLAN")]
    """A TOML file that gives the seeds, the shared settings in [train], the arms in [arms.NAME]
    or [grid], and what to measure in [evaluate]."""
    out: Path | None = None
    """The folder for the runs and the report. By default it is under runs, and is named after the
    plan. If it holds earlier work, only what is missing is run."""
    jobs: int = 1
    """The number of runs to train at once. Each uses as many cores as its threads setting."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on a Ray cluster that is already up, given as HOST:PORT or auto."""
    check: bool = False
    """Check the plan and list the runs that are left, without training."""
    allow_changes: bool = False
    """Combine an arm's stored runs with new ones even though its code or settings have changed. The
    change is noted in the summary."""
    quiet: bool = False
    """Print nothing."""


def main(arguments: Sequence[str]) -> int:
    flags = read_flags(ExperimentFlags, "experiment", arguments)
    out = flags.out or Path("runs", flags.plan.stem)
    return exit_status(experiment(**{**vars(flags), "out": out}), flags.check)


def exit_status(result: Experiment, was_only_checked: bool) -> int:
    """A run that diverged is a result, but one that failed or is missing is an error."""
    if result.interrupted:
        return 130
    is_incomplete = any(run["status"] != "diverged" for run in result.unfinished)
    return int(is_incomplete and not was_only_checked)
