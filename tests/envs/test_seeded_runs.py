"""For a seed, every path gives what release 1.1 gave: numbers, types, and refusals."""

import json
from pathlib import Path

import pytest
from seeded_runs import digest, runs

RELEASED = json.loads(Path(__file__).with_name("seeded_runs.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RELEASED)
def test_a_seed_gives_what_it_gave_in_the_release(name):
    if name.startswith("sb3"):
        pytest.importorskip("stable_baselines3")
    assert digest(runs()[name]) == RELEASED[name]
