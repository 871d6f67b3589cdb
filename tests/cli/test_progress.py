"""Without a terminal, progress is printed by the time that has passed."""

import json
import math
import re

import pytest
from rich.console import Console

from agents._app.cli import main
from agents._support.reports import pacing


@pytest.fixture(params=["short", "long", "watched"])
def kind(request, monkeypatch):
    """A run that ends before a line is due, one that is always late, and one in a terminal."""
    monkeypatch.setattr(pacing, "SECONDS_PER_LINE", 0 if request.param == "long" else math.inf)
    monkeypatch.setattr(Console, "is_terminal", request.param == "watched")
    return request.param


logs = pytest.mark.parametrize("kind", ["short", "long"], indirect=True)


def test_a_line_is_due_once_in_each_period(monkeypatch):
    times = iter([0, 29, 30, 59, 100, 101])
    monkeypatch.setattr(pacing, "time", type("Clock", (), {"monotonic": lambda: next(times)}))
    pace = pacing.Pace(Console())
    assert [pace.is_due() for _ in range(5)] == [False, True, False, True, False]


def test_training_stores_every_report_however_few_it_prints(kind, tmp_path, capsys):
    flags = "--rules mini --steps 600 --games 4 --width 8 --eval-deals 2 --threads 1"
    assert main(["train", *flags.split(), "--out", str(tmp_path / "run")]) == 0
    assert capsys.readouterr().out.count("vs greedy") == (1 if kind == "short" else 10)
    rows = map(json.loads, (tmp_path / "run" / "metrics.jsonl").read_bytes().splitlines())
    assert sum("greedy" in row for row in rows) == 10


@logs
def test_a_tournament(kind, capsys):
    assert main(["evaluate", "random", "greedy", "--rules", "mini", "--deals", "160"]) == 0
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == (1 if kind == "short" else 10) and lines[-1] == "160 of 160 deals"


@logs
def test_an_analysis(kind, tmp_path, capsys):
    flags = ["--rules", "mini", "--deals", "1", "--records", "--json", "--out", str(tmp_path)]
    assert main(["evaluate", "random", "greedy", *flags]) == 0
    assert main(["analyse", str(tmp_path / "games.jsonl"), "--worlds", "2", "--jobs", "1"]) == 0
    assert bool(re.search(r"\d+ of \d+ moves", capsys.readouterr().err)) == (kind == "long")


@logs
def test_an_experiment(kind, tmp_path, capsys):
    plan = tmp_path / "plan.toml"
    plan.write_text(
        'seeds = 2\ntrain = {rules = "mini", steps = 20, games = 4, width = 8, threads = 1}\n'
        'arms.ppo.algorithm = "ppo"\nevaluate = {against = ["greedy"], deals = 2}\n',
        encoding="utf-8",
    )
    assert main(["experiment", str(plan), "--out", str(tmp_path / "out")]) == 0
    numbers = re.findall(r"^\[(\d)/2\]", capsys.readouterr().out, re.MULTILINE)
    assert numbers == (["2"] if kind == "short" else ["1", "2"])
