"""Runs in other processes and on Ray give the same results, whatever is killed."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from experiment_helpers import PLAN, TRAIN, figures
from ray_cluster import ray_address  # noqa: F401

from agents.experiments import experiment

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    return figures(experiment(PLAN, tmp_path_factory.mktemp("here"), quiet=True).rows)


def dies_once():
    def measure(policy, rules):
        try:
            os.remove("die")
        except FileNotFoundError:
            return {}
        psutil.Process().kill()

    Path("die").touch()
    return {"measures": measure}


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_jobs_give_the_same_results_and_a_death_costs_one_run(here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluate = dies_once()
    [lost] = experiment(PLAN, "out", jobs=2, evaluate=evaluate, quiet=True).unfinished
    assert lost["status"] == "failed"
    assert lost["error"].startswith("the process was ended by signal 9")
    assert figures(experiment(PLAN, "out", evaluate=evaluate, quiet=True).rows) == here


def test_ray_gives_the_same_results_though_a_worker_dies(here, request, tmp_path, monkeypatch):
    address = request.getfixturevalue("ray_address")
    monkeypatch.chdir(tmp_path)
    found = experiment(PLAN, "out", ray=address, evaluate=dies_once(), quiet=True)
    assert not Path("die").exists()
    assert figures(found.rows) == here
    assert len(list(Path("out").glob("runs/*/*/policy.safetensors"))) == 4


def test_a_killed_command_leaves_no_worker_and_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train = {**TRAIN, "steps": 20_000}
    lines = [f"{key} = {json.dumps(value)}" for key, value in train.items()]
    text = "\n".join(["seeds = 1", "[train]", *lines, "[evaluate]", 'against = "greedy"'])
    Path("plan.toml").write_text(text)
    program = "import sys, agents._app.cli; sys.exit(agents._app.cli.main())"
    command = [sys.executable, "-c", program, "experiment", "plan.toml", "--jobs", "2"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: any(Path("runs/plan").glob("runs/*/*/checkpoints/step_*")))
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert workers
    wait_until(lambda: all(not one.is_running() or one.status() == "zombie" for one in workers))
    [cut] = experiment("plan.toml", "runs/plan", check=True, quiet=True).unfinished
    assert cut["status"] == "interrupted"
    resumed, unbroken = (experiment("plan.toml", out, quiet=True) for out in ("runs/plan", "whole"))
    assert figures(resumed.rows) == figures(unbroken.rows)
