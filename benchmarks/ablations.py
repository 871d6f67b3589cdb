"""The trainer with one thing changed at a time: `plans/ablations.toml`, at any budget."""

import tempfile
from pathlib import Path

import tyro

from agents.experiments import experiment

PLAN = Path(__file__).parent / "plans" / "ablations.toml"


def main(minutes: float = 0.5, seeds: int = 3, deals: int = 2000, out: Path | None = None) -> None:
    """Print each change's points per deal against `heuristic`. Runs are kept only with `out`."""
    train, evaluate = {"minutes": minutes}, {"deals": deals}
    with tempfile.TemporaryDirectory() as scratch:
        print(
            experiment(
                PLAN, out or scratch, quiet=True, seeds=seeds, train=train, evaluate=evaluate
            )
        )


if __name__ == "__main__":
    tyro.cli(main)
