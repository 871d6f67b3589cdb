"""`bezique benchmark`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from agents.benchmark import enter
from agents.cli.experiment import exit_status
from agents.cli.train import other_settings
from agents.training.config import read_settings


@dataclass(frozen=True)
class BenchmarkFlags:
    """Train a method with each of a task's seeds, and compare it with the stored references.

    Any other setting of the trainer or of the algorithm is a flag too, unless the task forbids it.

    Example: bezique benchmark planes-v1 --algorithm mine.py:Mine --learning-rate 0.01 --jobs 2
    """

    task: tyro.conf.Positional[str]
    """compact-v1, planes-v1 or midi-v1."""
    algorithm: str | None = None
    """ppo, mmd, dmc, nfsp, or file.py:Class. By default ppo."""
    network: str | None = None
    """A built-in one, or file.py:Class. By default cards on planes, and scorer on compact."""
    config: Path | None = None
    """A TOML file of the trainer's settings. Flags override it."""
    temperature: float = 0.0
    """At which the policy is measured. It cannot be changed once there are results."""
    name: str | None = None
    """What the report calls the entry; by default, after its algorithm."""
    out: Path | None = None
    """The entry's folder; runs/TASK by default. Given again, only what is missing is run."""
    jobs: int = 1
    """Runs at a time, each on one core."""
    ray: str | None = None
    """Run on a Ray cluster instead: HOST:PORT, or auto."""
    check: bool = False
    """Only check the entry against the task's rules, and list the runs that are left."""
    quiet: bool = False
    """Print nothing."""


def main(arguments: Sequence[str]) -> int:
    flags, unknown = tyro.cli(
        BenchmarkFlags,
        args=arguments,
        prog="bezique benchmark",
        config=(tyro.conf.FlagCreatePairsOff,),
        return_unknown_args=True,
    )
    given = {name: value for name, value in vars(flags).items() if value is not None}
    stored = read_settings(given.pop("config")) if flags.config else {}
    settings: dict[str, Any] = stored | other_settings(unknown, "benchmark") | given
    return exit_status(enter(**settings).experiment, flags.check)
