"""The same games however they are run: in any number of jobs, after a kill, or on Ray."""

import itertools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import cloudpickle
import psutil
import pytest
from arena_helpers import ROOT, bot, contents, figures, games_of, rows_of, wait_until
from arena_simulations import plan_of

from agents._support.runtime import pool
from agents._support.runtime.process import Launcher
from agents.arena import entrants, evaluate
from agents.arena.referee import Referee
from agents.arena.tally import BATCHES, Tally
from bezique_env import BeziqueError

pytestmark = pytest.mark.usefixtures("no_report")
STALLING = {"agents": [bot("Stalls"), "random"], "rules": "mini", "deals": 240, "records": True}


def test_jobs_do_not_change_a_game_and_the_seed_does(tmp_path):
    players = ["random", "heuristic", bot("Noisy")]
    one = evaluate(players, "mini", 24, seed=1, jobs=1, out=tmp_path / "one")
    two = evaluate(players, "mini", 24, seed=1, jobs=2, out=tmp_path / "two")
    assert games_of(tmp_path / "one") == games_of(tmp_path / "two")
    assert figures(one) == figures(two)
    for seed in (1, 2):  # with no class of a user's, one job is this process
        evaluate(players[:2], "mini", 24, seed=seed, out=tmp_path / str(seed))
    first_pairing = [row for row in rows_of(tmp_path / "two") if row["pairing"] == "0"]
    assert rows_of(tmp_path / "1") == first_pairing != rows_of(tmp_path / "2")


def test_jobs_keep_to_the_processors_that_are_allowed(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0}, raising=False)
    monkeypatch.setattr(pool, "_LocalWorkers", lambda *arguments: pytest.fail("two jobs"))
    assert evaluate(["greedy", "random"], "mini", 2, jobs=64).summary["games"] == 4


def test_a_killed_tournament_resumes_with_every_game_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    whole = evaluate(**STALLING, time_limit=None, out="whole")
    Path("stall").touch()
    flags = ["--rules=mini", "--deals=240", "--records", "--time-limit=600", "--out=cut"]
    command = [sys.executable, ROOT / "evaluate.py", *STALLING["agents"], *flags]
    with subprocess.Popen(command) as process:
        try:
            wait_until(Path("pids").exists)
            wait_until(lambda: json.loads(Path("cut/state.json").read_text())["tally"]["counts"][0])
            with pytest.raises(BeziqueError, match="another tournament is using"):
                evaluate(**STALLING, out="cut", overwrite=True)
        finally:
            process.kill()
    Path("stall").unlink()
    assert 0 < len(rows_of(Path("cut"))) < whole.summary["games"]
    for name in ("games.csv", "games.jsonl"):
        with open(f"cut/{name}", "a") as file:
            file.write("0,57,half a li")

    for _ in range(2):  # the second time there is nothing left to play
        resumed = evaluate(**STALLING, time_limit=None, out="cut", resume=True)
        for name in ("games.csv", "games.jsonl"):
            assert contents(Path("cut"))[name] == contents(Path("whole"))[name]
        assert figures(resumed) == figures(whole)


def test_a_folder_is_not_changed_unasked(tmp_path):
    settings = {"agents": ["random", "greedy"], "rules": "mini", "deals": 10, "out": tmp_path}
    evaluate(**settings, records=True)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for changes, message in [
        ({}, "--resume to go on"),
        ({"resume": True, "records": True, "seed": 5}, "seed 0, not 5"),
        ({"resume": True, "records": True, "agents": ["random", "heuristic"]}, "heuristic"),
        ({"overwrite": True, "agents": ["random", "gready"]}, "did you mean"),
        ({"out": tmp_path / "notes.txt"}, "is a file"),
    ]:
        with pytest.raises(BeziqueError, match=message):
            evaluate(**settings | changes)
        assert contents(tmp_path) == before
    evaluate(**settings | {"deals": 3}, overwrite=True)
    assert len(rows_of(tmp_path)) == 6
    assert set(contents(tmp_path)) == set(before) - {"games.jsonl"}

    (tmp_path / "games.csv").write_text("")
    with pytest.raises(BeziqueError, match="has lost games"):
        evaluate(**settings | {"deals": 3}, resume=True)
    (tmp_path / "state.json").write_text("[")
    with pytest.raises(BeziqueError, match="is damaged"):
        evaluate(**settings, resume=True)


def test_what_is_kept_does_not_grow_with_the_games():
    def bytes_kept(deals):
        plan = plan_of(["random", "greedy"], "mini", deals)
        tally = Tally(plan)
        for played in map(Referee(plan, Launcher()).play, plan.blocks([0])):
            tally.add(played)
        return len(cloudpickle.dumps(tally))

    assert bytes_kept(20 * BATCHES) == pytest.approx(bytes_kept(BATCHES), abs=500)


@pytest.mark.slow
def test_ray_gives_the_same_games_though_a_worker_is_killed(ray_address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluate(**STALLING, time_limit=None, sealed=False, out="local")
    Path("stall").touch()
    killed = []

    def kill_the_stalled_worker():
        wait_until(Path("pids").exists)
        bot = psutil.Process(int(Path("pids").read_text().split()[0]))
        killed.append(next(one for one in bot.parents() if one.cmdline()[0].startswith("ray::")))
        killed[0].kill()
        bot.wait(60)
        Path("stall").unlink()

    threading.Thread(target=kill_the_stalled_worker, daemon=True).start()
    evaluate(**STALLING, time_limit=600, ray=ray_address, out="ray")
    assert killed
    assert games_of(Path("ray")) == games_of(Path("local"))

    monkeypatch.setattr("agents._support.runtime.cluster.release_digest", lambda: "another")
    with pytest.raises(BeziqueError, match="has another release"):
        evaluate(["greedy", "random"], "mini", 4, ray=ray_address)


def test_too_many_agents_are_refused_before_any_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(entrants, "helpers_of", pytest.fail)
    monkeypatch.setattr(entrants, "MOST_SCRIPTS", 2)
    for name in "abc":
        (tmp_path / f"{name}.py").touch()
    with pytest.raises(BeziqueError, match="has 3 Python files"):
        evaluate(tmp_path)
    with pytest.raises(BeziqueError, match="at most 500 agents"):
        evaluate(itertools.repeat("random"))
