"""`bezique bench` and the comparison with peers: what they count, never how fast it is."""

import json
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
from presets import PRESETS

import bezique_env as bz
from agents._app.cli import main
from agents._app.speed import sections, workloads

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT))
from benchmarks import devices, measuring, paths, peers, race, report  # noqa: E402


def test_a_rate_covers_whole_calls(monkeypatch):
    monkeypatch.setattr(workloads.time, "perf_counter", count(10, 2).__next__)
    assert workloads.rate(iter([6, 6, 24]).__next__, 5) == 36 / 6


def test_a_batch_counts_the_decisions_that_it_makes(monkeypatch):
    work, done, step = workloads.batch_decisions("mini", 8), [], bz.Batch.step

    def counting(batch, actions, out):
        done.extend(step(batch, actions, out).done)

    monkeypatch.setattr(bz.Batch, "step", counting)
    assert work() == len(done)
    assert sum(done) >= 8


def test_the_aec_loop_counts_only_decisions(monkeypatch):
    env = bz.env(episode="deal")
    monkeypatch.setattr(bz, "env", lambda **_: env)
    decisions = workloads.aec_decisions()()
    assert decisions == len(bz.records.Record.from_game(env.unwrapped.game).actions)


@pytest.mark.parametrize("form", ["gymnasium_steps", "vector_steps", "sb3_steps"])
def test_a_gymnasium_loop_counts_the_learners_legal_moves(monkeypatch, form):
    if form == "sb3_steps":
        pytest.importorskip("stable_baselines3")
    work = getattr(workloads, form)(*([] if form == "gymnasium_steps" else [8]))
    advance, illegal = bz.GameArray.advance, []

    def counting(games, rows, actions):
        moved = advance(games, rows, actions)  # the opponent's moves do not come this way
        illegal.extend(moved.illegal)
        return moved

    monkeypatch.setattr(bz.GameArray, "advance", counting)
    assert work() + work() == len(illegal)
    assert not any(illegal)


def test_chosen_sections_as_json(capsys):
    assert main(["bench", "presets", "bots", "environment", "--seconds", "0.001", "--json"]) == 0
    measured = json.loads(capsys.readouterr().out)["sections"]
    assert list(measured) == ["presets", "bots", "environment"]
    assert sorted(figure["name"] for figure in measured["presets"]) == sorted(PRESETS)
    names = " ".join(figure["name"] for figure in measured["environment"])
    assert "gym.make, against heuristic" in names and "gym.make_vec, 64 games" in names


@pytest.mark.parametrize("arguments", ["presets treads", "--seconds nan", "--agents nobody"])
def test_mistakes_are_refused_before_measuring(capsys, arguments):
    assert main(["bench", *arguments.split()]) == 2
    assert capsys.readouterr().out == ""


def test_memory_is_counted_and_linear():
    state, small, _, large, _ = (figure.value for figure in sections.memory((500, 5000)))
    assert state + bz.encoding().size < large < 1.1 * small


def test_rounds_alternate():
    turns = []
    timers = {name: lambda _, name=name: turns.append(name) or len(turns) for name in "abc"}
    rounds = measuring.interleave(timers, measuring.QUICK)
    assert rounds == {"a": [1, 6], "b": [2, 5], "c": [3, 4]}


def test_the_report_takes_ratios_within_rounds(tmp_path):
    ours = (measuring.AEC, measuring.HEURISTIC, measuring.ONE_THREAD, measuring.TWO_THREADS)
    ours += (measuring.GYMNASIUM, measuring.VECTOR, peers.JAX, *paths.PATHS)
    rounds = {name: [1.0, 2.0, 3.0] for name in (*PRESETS, *ours, *peers.PEERS)}
    rounds |= {"two_player": [30.0, 14.0, 3.0], "compact": [1.0, 1.0, 1.0]}
    start = [{"name": "later start", "value": 1.5, "unit": "s"}]
    results = {"machine": sections.machine(), "peers": {}, "rounds": rounds}
    table = report.markdown(results | {"start": start, "memory": []})
    assert "| Bezique two_player, planes | 14 | 3 to 30 | 7 |" in table
    assert "| Bezique two_player, compact | 1 | 1 to 1 | 0.5 |" in table
    assert "later start: 1.5 s" in table
    report.draw_chart(results, tmp_path / "speed.png")
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")

    page = tmp_path / "docs" / "results.md"
    start.append({"name": "first use, compiling", "value": 9})
    (page.parent / "images").mkdir(parents=True)
    before = shutil.copy(ROOT / "docs" / "results.md", page).read_text(encoding="utf-8")
    memory = [figure._asdict() for figure in sections.memory((500,))]
    budget = measuring.QUICK._replace(game_counts=(500,))._asdict()
    report.refresh_page(results | {"start": start, "memory": memory, "budget": budget}, page)
    after = page.read_text(encoding="utf-8")
    assert "`planes` | 14 decisions per second; 7.0 times Pgx |" in after
    assert after.partition(" decision |")[2] == before.partition(" decision |")[2] != ""
    assert (page.parent / "images" / "speed.png").exists()


def test_a_devices_rate_leaves_out_the_first_update(monkeypatch):
    def train(callbacks, **_):
        for seconds, steps in (50, 1000), (51, 1300), (52, 1600):
            monkeypatch.setattr(devices, "time", mock.Mock(perf_counter=lambda now=seconds: now))
            update = mock.Mock(steps=steps)
            callbacks[0](update)
            assert update.stop.called == (steps == 1600)

    monkeypatch.setattr(devices.agents, "train", train)
    assert devices.rate(2) == 300


@pytest.mark.slow
def test_the_race_measures_each_learner(capsys):
    race.main(seconds=1, seeds=1, deals=20, against=Path(__file__).parents[2])
    rows = capsys.readouterr().out.splitlines()
    for name in ("bezique train", "the other checkout", "stock MaskablePPO"):
        assert any(row.startswith(f"| {name}") for row in rows)
    assert "times the other checkout's" in rows[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="it pins processes to a core")
@pytest.mark.slow
def test_the_regression_run_gives_a_ratio_for_each_path(capsys):
    from benchmarks import regression

    assert regression.line(("a", [2, 9, 8], [1, 3, 8])) == "| a | 8.0 | 3.0 | 2.00 | 1.00 to 3.00 |"
    regression.main(ROOT, parts=("environments", "training"), quick=True)
    printed = capsys.readouterr().out
    for name in (*regression.WORKLOADS, "Default training"):
        assert f"| {name}, decisions per second |" in printed
    assert printed.count("Lead over `heuristic`") == 2


@pytest.mark.slow
def test_compiling_ahead_leaves_the_demo_only_small_kernels(tmp_path):
    def cached_after(*arguments):
        variables = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, *arguments], cwd=ROOT, env=variables, check=True)
        return sum(path.stat().st_size for path in tmp_path.glob("bezique/*/*.bin"))

    ahead, out = cached_after("-m", "scripts.compile_kernels"), tmp_path / "run"
    cached_after("train.py", "--steps", "1", "--eval-deals", "2", "--out", out)
    flags = "--deals", "2", "--records", "--out", tmp_path / "cup"
    assert ahead > 0.75 * cached_after("evaluate.py", out, "random", "heuristic", *flags)
