"""Kernels are compiled once for all rules, and again whenever their source changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from numba.core import event
from presets import PRESETS

import bezique_env as bz
from bezique_env.core import kernels

SEED_A_STREAM = """
import numpy as np
from bezique_env.core import kernels, layout
states = np.zeros(1, layout.STATE)
kernels.seed_streams(states, np.uint64(1), 0)
print(states["stream"][0])
"""


def use(rules):
    batch = bz.Batch(rules, 2, seed=0)
    batch.reset()
    batch.step(batch.random_actions())
    game = bz.Game(rules, seed=0)
    game.play(game.legal()[0])
    game.view(0).sample(0).view(1).encode("features")


def test_changing_the_rules_compiles_nothing():
    use("two_player")
    loaded = len(kernels.step_all.signatures)
    with event.install_recorder("numba:compile") as compiled:
        for rules in (*PRESETS, "six_pack:packs=10,hand_size=16,values.bezique=7"):
            use(rules)
    assert compiled.buffer == []
    assert len(kernels.step_all.signatures) == loaded


def test_the_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    package = shutil.copytree(Path(bz.__file__).parent, tmp_path / "bezique_env")

    def run():
        done = subprocess.run(
            [sys.executable, "-c", SEED_A_STREAM],
            cwd=tmp_path,
            env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
            check=True,
        )
        return done.stdout, "compiling" in done.stderr

    stream, compiled = run()
    assert compiled and run() == (stream, False)
    source = package / "core" / "rng.py"
    source.write_text(source.read_text() + "\n_GOLDEN += np.uint64(2)\n")
    changed, compiled = run()
    assert compiled and changed != stream
