"""`bezique experiment`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from agents.experiments import Experiment, experiment


@dataclass(frozen=True)
class ExperimentFlags:
    """Train arms over seeds, measure their checkpoints, and compare them with intervals."""

    plan: tyro.conf.Positional[Path]
    """A TOML file with seeds, [train], [arms.NAME] or [grid], and [evaluate]."""
    out: Path | None = None
    """The experiment's folder; runs/PLAN by default. Given again, only what is missing is run."""
    jobs: int = 1
    """Runs at a time. Each uses as many cores as its threads setting."""
    ray: str | None = None
    """Run on a Ray cluster instead: HOST:PORT, or auto."""
    check: bool = False
    """Only check the plan, and list the runs that are left."""
    allow_changes: bool = False
    """Pool an arm's stored runs with new ones, although it has changed. The summary will say so."""
    quiet: bool = False
    """Print nothing."""


def main(arguments: Sequence[str]) -> int:
    flags = tyro.cli(
        ExperimentFlags,
        args=arguments,
        prog="bezique experiment",
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    out = flags.out or Path("runs", flags.plan.stem)
    return exit_status(experiment(**{**vars(flags), "out": out}), flags.check)


def exit_status(result: Experiment, was_only_checked: bool) -> int:
    """A run that diverged is a result, but one that failed or is missing is an error."""
    if result.interrupted:
        return 130
    is_incomplete = any(run["status"] != "diverged" for run in result.unfinished)
    return int(is_incomplete and not was_only_checked)
