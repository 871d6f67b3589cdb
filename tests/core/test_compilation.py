"""Kernels are compiled once for all rules, and again whenever what they are made from changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import event
from presets import PRESETS

import bezique_env as bz
from bezique_env.batch.stepping import step_games
from bezique_env.compiler import kernel_cache, simd
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core import kernels, rng
from bezique_env.observations import planes
from bezique_env.observations.features import compact, prospects

SEED_A_STREAM = """
import numpy as np
from bezique_env.core import kernels, layout
states = np.zeros(1, layout.STATE)
kernels.seed_streams(states, np.uint64(1), 0)
print(states["stream"][0])
"""
PLAY_A_DEAL = """
import numpy as np
import bezique_env as bz
planes, compact = (bz.Batch("two_player", 8, 0, encoding=name) for name in ("planes", "compact"))
planes.reset(), compact.reset()
seen = []
for _ in range(80):
    actions = planes.random_actions()
    one, other = planes.step(actions), compact.step(actions)
    seen.append(np.hstack([one.observation, one.mask, one.rewards, other.observation]))
"""
# The difference is negative only if the helper gets its bytes as signed numbers.
SUBTRACT = """
import numpy as np
from bezique_env.compiler.jit import helper, kernel
less = helper(lambda one, other: one - other)
def subtract(numbers):
    return less(numbers[0], numbers[1])
print(kernel(subtract)(np.array([1, 3], np.uint8)))
"""
OVERRUN = """
import numpy as np
from bezique_env.compiler.jit import kernel
print(kernel(lambda numbers: numbers[2])(np.arange(9)[:2]))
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
    loaded = len(step_games.signatures)
    with event.install_recorder("numba:compile") as compiled:
        for rules in (*PRESETS, "six_pack:packs=10,hand_size=16,values.bezique=7"):
            use(rules)
    assert compiled.buffer == []
    assert len(step_games.signatures) == loaded


def run(script, folder, **variables):
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=folder,
        env={**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), **variables},
        capture_output=True,
        text=True,
    )


@pytest.mark.slow
def test_the_cache_is_reused_until_a_callee_in_another_file_changes(tmp_path):
    package = shutil.copytree(Path(bz.__file__).parent, tmp_path / "bezique_env")
    first, second = run(SEED_A_STREAM, tmp_path), run(SEED_A_STREAM, tmp_path)
    assert "compiling" in first.stderr and (second.stdout, second.stderr) == (first.stdout, "")
    source = package / "core" / "rng.py"
    source.write_text(source.read_text() + "\n_GOLDEN += np.uint64(2)\n")
    changed = run(SEED_A_STREAM, tmp_path)
    assert "compiling" in changed.stderr and changed.stdout not in ("", first.stdout)


def test_an_edit_recompiles_the_kernels_that_it_reaches_and_no_others(monkeypatch):
    def files():
        all_three = (kernels.advance, planes.encode_views, compact.encode_views)
        return np.array([kernel_cache.KernelCache(one).path(()) for one in all_three])

    before = files()
    for module, name, value, reached in (
        (prospects, "_PROBABILITIES", prospects._PROBABILITIES[::-1], [False, False, True]),
        (compact, "new_prospects", compact.new_reading, [False, False, True]),
        (simd.Vector, "broadcast", doubled, [False, False, True]),
        (rng, "_mix", helper(lambda bits: bits), [True, False, False]),
        (planes, "_SEAT_SIZE", 1, [False, True, False]),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(module, name, value)
            assert (files() != before).tolist() == reached
    assert (files() == before).all()


def doubled(number):
    return 2 * number


def is_compiled_again():
    with event.install_recorder("numba:compile") as compiled:
        assert kernel(doubled)(21) == 42
    return bool(compiled.buffer)


@pytest.mark.parametrize(
    "damage",
    [
        lambda code: b"",
        lambda code: code[:-99],
        lambda code: code[:999] + bytes(99) + code[1098:],
    ],
)
def test_a_damaged_file_is_replaced(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    assert is_compiled_again() and not is_compiled_again()
    (path,) = tmp_path.glob("bezique/*/*")
    assert path.parent.name.startswith(kernels.advance.targetctx.codegen().magic_tuple()[1])
    path.write_bytes(damage(path.read_bytes()))
    assert is_compiled_again() and not is_compiled_again()


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch, capsys):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "a file"))
    assert is_compiled_again() and is_compiled_again()
    assert capsys.readouterr().err.count("set NUMBA_CACHE_DIR to another folder") == 1


def test_a_full_disk_costs_only_time(tmp_path, monkeypatch):
    def refuse(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(os, "fsync", refuse)
    assert is_compiled_again() and is_compiled_again()
    assert list(tmp_path.glob("bezique/*/*.bin")) == []


@pytest.mark.slow
def test_bounds_checks_are_honoured_and_cached_apart(tmp_path):
    assert run(OVERRUN, tmp_path, NUMBA_BOUNDSCHECK="0").stdout == "2\n"
    assert "IndexError" in run(OVERRUN, tmp_path, NUMBA_BOUNDSCHECK="1").stderr
    unchecked = run(OVERRUN, tmp_path, NUMBA_BOUNDSCHECK="0")
    assert (unchecked.stdout, unchecked.stderr) == ("2\n", "")


@pytest.mark.slow
def test_a_processor_with_no_vector_extensions_gives_the_same_numbers(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = run(f"{PLAY_A_DEAL}np.save('seen.npy', seen)", tmp_path, **plain)
    assert done.returncode == 0, done.stderr
    here = {}
    exec(PLAY_A_DEAL, here)
    np.testing.assert_allclose(np.load(tmp_path / "seen.npy"), here["seen"], rtol=0, atol=1e-5)


def test_switching_the_compiler_off_is_explained(tmp_path):
    done = run("import agents, bezique_env; bezique_env.Game()", tmp_path, NUMBA_DISABLE_JIT="1")
    assert "BeziqueError: NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]


def test_a_helper_gets_small_integers_as_signed_numbers(tmp_path):
    assert run(SUBTRACT, tmp_path).stdout == "-2\n"
