"""Runs each example of this folder in a scratch folder, and prints its tournament."""

import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tyro

HERE = Path(__file__).resolve()
STUDIES = {  # which take a while at their own budgets
    "psro.py": "--rounds=2 --steps=4000 --deals=50 --seeds=2",
    "varied_rules.py": "--steps=4000 --deals=10 --seeds=2",
}


def run(example: Path, flags: list[str]) -> bool:
    """Whether the example ran as far as its results, which are a tournament's or a study's."""
    command = [sys.executable, str(example), *flags]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    _, headline, table = done.stdout.partition(
        "| " if example.parent.name == "studies" else "Gauntlet"
    )
    passed = done.returncode == 0 and bool(table)
    print(f"== {example.name}\n{headline + table if passed else done.stdout + done.stderr}")
    return passed


def main(minutes: float = 0.05, deals: int = 100, jobs: int = 2) -> None:
    """Give each example `minutes` of CPU time and `deals` against each bot, `jobs` at a time."""
    usual = [f"--minutes={minutes}", f"--deals={deals}"]
    examples = dict.fromkeys(sorted(set(HERE.parent.glob("*.py")) - {HERE}), usual)
    examples |= {HERE.parent / "studies" / name: flags.split() for name, flags in STUDIES.items()}
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(run, examples, examples.values()))
    sys.exit(not all(passed))


if __name__ == "__main__":
    tyro.cli(main)
