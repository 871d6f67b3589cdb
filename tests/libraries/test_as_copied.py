"""Every example, and every block of docs/libraries.md, runs by itself in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import agents

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "libraries.md").read_text(encoding="utf-8")
BLOCKS = {
    f"line {PAGE.count(chr(10), 0, block.start()) + 1}": block[1]
    for block in re.finditer(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
}


def printed_by(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"MINARI_DATASETS_PATH": str(folder)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "an illegal action" not in done.stderr
    return done.stdout


@pytest.mark.parametrize("place", BLOCKS)
def test_a_block_runs_alone(place, tmp_path):
    printed_by(tmp_path, "-c", BLOCKS[place])


@pytest.mark.parametrize(
    "example", sorted(ROOT.glob("examples/libraries/*.py")), ids=lambda path: path.stem
)
def test_an_example_trains_and_enters_a_tournament(example, tmp_path):
    printed = printed_by(tmp_path, example, "--minutes", "0.02", "--deals", "2")
    assert re.search(r"[1-9][\d,]* steps", printed) and "greedy" in printed
    for run in tmp_path.glob("runs/*"):
        assert agents.load(run).trained_on.name == "two_player"
