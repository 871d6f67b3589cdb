"""`bezique benchmark`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from agents._app.cli.experiment import exit_status
from agents._app.cli.flags import read_known_flags
from agents._app.cli.train import other_settings
from agents.benchmark import enter
from agents.training.config import read_settings


@dataclass(frozen=True)
class BenchmarkFlags:
    """Train your method on a benchmark task, and compare it with reference results.

    A task fixes the game, the encoding, the budget, the seeds and the measurement.

    Other settings of the trainer or algorithm are flags too, if the task allows.

    Example: bezique benchmark planes-v1 --algorithm dmc --gae-lambda 0.8 --jobs 2
    """

    task: tyro.conf.Positional[str]
    """The task: compact-v1, planes-v1 or midi-v1."""
    algorithm: str | None = None
    """The algorithm: ppo, emagnet, mmd, dmc, nfsp, or your own as file.py:Class. The default is
    ppo."""
    network: str | None = None
    """The network: a built-in one, or your own torch module as file.py:Class. By default it is the
    one that the task's references have, at their width."""
    config: Path | None = None
    """Read the trainer's settings from a TOML file. Flags override the file."""
    temperature: float | None = None
    """The softmax temperature at which the trained policy is measured. At the default of 0 it takes
    its most likely action. An entry to midi-v1 must state one. It cannot be changed afterwards."""
    tries: int | None = None
    """How many settings you tried in all, for the report."""
    name: str | None = None
    """The entry's name in the report. By default it is named after its algorithm."""
    out: Path | None = None
    """The folder for the runs and the report, by default runs/TASK. If it holds earlier work, only
    what is missing is run."""
    jobs: int = 1
    """The number of runs to train at once, each on one core."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on a Ray cluster that is already up, given as HOST:PORT or auto."""
    check: bool = False
    """Check the entry against the task's rules and list the runs that are left, without
    training."""
    quiet: bool = False
    """Print nothing."""


def main(arguments: Sequence[str]) -> int:
    flags, unknown = read_known_flags(BenchmarkFlags, "benchmark", arguments)
    given = {name: value for name, value in vars(flags).items() if value is not None}
    stored = read_settings(given.pop("config")) if flags.config else {}
    settings: dict[str, Any] = stored | other_settings(unknown, "benchmark") | given
    return exit_status(enter(**settings).experiment, flags.check)
