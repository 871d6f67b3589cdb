"""Runs each example of this folder in a scratch folder, and prints its tournament."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tyro

HERE = Path(__file__).resolve()


def run(example: Path, minutes: float, deals: int) -> bool:
    """Whether the example ran as far as its tournament."""
    command = [sys.executable, str(example), f"--minutes={minutes}", f"--deals={deals}"]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    _, headline, table = done.stdout.partition("Gauntlet")
    passed = done.returncode == 0 and bool(table)
    print(f"== {example.name}\n{headline + table if passed else done.stdout + done.stderr}")
    return passed


def main(minutes: float = 0.05, deals: int = 100, jobs: int = 2) -> None:
    """Give each example `minutes` of CPU time and `deals` against each bot, `jobs` at a time."""
    examples = sorted(set(HERE.parent.glob("*.py")) - {HERE})
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(partial(run, minutes=minutes, deals=deals), examples))
    sys.exit(not all(passed))


if __name__ == "__main__":
    tyro.cli(main)
