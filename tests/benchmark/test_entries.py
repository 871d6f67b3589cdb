"""Entering a method, on a task that is cut down to a few thousand decisions."""

import csv
import dataclasses
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from sb3_contrib import MaskablePPO
from scipy import stats

import agents
import bezique_env as bz
from agents import benchmark
from agents._app.cli import main
from agents.benchmark import comparison, stored, tasks
from agents.experiments import wording
from agents.policy.networks import Cards
from agents.sb3.export import export
from agents.sb3.policy import CardPolicy
from agents.training import PPO
from bezique_env.envs.sb3 import BeziqueVecEnv

FORMATS = Path(__file__).parents[1] / "formats"
SMALL = dataclasses.replace(
    benchmark.TASKS["compact-v1"],
    name="small-v1",
    rules="mini",
    steps=2000,
    seeds=(0, 1, 2),
    checkpoints=(0.5, 1.0),
    opponents=("heuristic",),
    deals=200,
    curve_deals=20,
    metrics=("points:heuristic",),
)
QUICK = {"games": 4, "width": 8}
MINE = """
from agents.training.algorithms.ppo import PPO

class Mine(PPO):
    decay = 0.5
"""


@pytest.fixture
def small(monkeypatch):
    """The task, with the results that were stored when the format was new."""
    monkeypatch.setattr(stored, "FOLDER", FORMATS / "benchmark_reference_1")
    monkeypatch.setattr(tasks, "TASKS", {SMALL.name: SMALL})


def enter(out, **settings):
    return benchmark.enter("small-v1", out, quiet=True, games=16, **settings)


def test_an_entry_is_set_beside_the_stored_references(small, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(MINE)
    out = tmp_path / "entry"
    command = ["benchmark", "small-v1", "--algorithm", f"{tmp_path / 'mine.py'}:Mine"]
    command += ["--decay", "0.25", "--learning-rate", "0.1"]
    command += ["--games", "4", "--width", "8", "--out", str(out)]
    assert main(command) == 0
    said = capsys.readouterr().out
    assert "3 of 3 runs to do" in said and "On small-v1, Mine " in said
    assert "those of release 1.1.0" in said and "does not say how many settings" in said

    summary = json.loads((out / "benchmark.json").read_bytes())
    assert summary.keys() >= json.loads((FORMATS / "benchmark_2.json").read_bytes()).keys()
    assert summary["entry"]["settings"]["decay"] == 0.25
    with (out / "curves.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows[0].keys() == benchmark.reference("small-v1")[0].keys()
    finals = {
        name: [float(row["value"]) for row in rows if (row["arm"], row["share"]) == (name, "1.0")]
        for name in ("Mine", "ppo", "dmc")
    }
    for gap in summary["differences"]:
        by_seed = np.subtract(finals["Mine"], finals[gap["reference"]])
        low, high = stats.ttest_1samp(by_seed, 0).confidence_interval()
        assert gap["mean"] == pytest.approx(by_seed.mean(), abs=1e-4)
        assert gap["high"] - gap["low"] > 0.4 * (high - low) > 0
    assert ElementTree.parse(out / "curves.svg").getroot().tag.endswith("svg")
    assert "On small-v1, Mine " in (out / "report.html").read_text(encoding="utf-8")

    # Its last checkpoint gets the same figure from `score`.
    [folder] = out.glob("runs/**/seed_0")
    scored = benchmark.score(folder, "small-v1")["points:heuristic"]
    assert scored.mean == pytest.approx(finals["Mine"][0])

    assert main(command) == 0
    assert "0 of 3 runs to do" in capsys.readouterr().out
    assert main([*command, "--temperature", "0.5"]) == 2
    assert "states its temperature beforehand" in capsys.readouterr().err


def test_a_task_with_no_stored_results_still_measures_an_entry(tmp_path):
    task = dataclasses.replace(SMALL, seeds=(0, 1))
    entry = benchmark.enter(task, tmp_path, quiet=True, **QUICK)
    assert entry.summary["differences"] == [] and "no stored reference" in str(entry)
    with pytest.raises(bz.BeziqueError, match="no stored reference"):
        benchmark.reference(task)


def test_a_run_that_passes_the_budget_is_no_entry(tmp_path):
    less_than_a_game = dataclasses.replace(SMALL, seeds=(0,), steps=2, checkpoints=(1.0,))
    with pytest.raises(bz.BeziqueError, match="over 2% more than the 2 that small-v1 allows"):
        benchmark.enter(less_than_a_game, tmp_path, quiet=True, **QUICK)


def test_games_that_are_played_in_setup_count_towards_the_budget(tmp_path):
    class Early(PPO):
        def setup(self, learner):
            super().setup(learner)
            self.free = len(learner.play(games=100))

        def update(self, learner):
            return super().update(learner) | {"free": self.free, "learned": learner.steps}

    task = dataclasses.replace(SMALL, seeds=(0,))
    entry = benchmark.enter(task, tmp_path, quiet=True, algorithm=Early, games=20, width=8)
    [metrics] = tmp_path.glob("runs/*/seed_0/metrics.jsonl")
    first, *_, last = map(json.loads, metrics.read_text().splitlines())
    assert first["steps"] > first["free"] > 300
    assert last["learned"] == entry.summary["entry"]["steps"] < 1.02 * task.steps


def test_an_entry_inherits_the_network_and_says_how_it_differs(small, tmp_path):
    class Peeking(PPO):
        def update(self, learner):
            learner.play(privileged=lambda games, rows: np.zeros((len(rows), 1), np.float32))
            return super().update(learner)

    plain = enter(tmp_path / "plain", tries=3)
    assert plain.summary["entry"]["network"] == {"network": "scorer", "width": 8}
    assert not plain.summary["notices"] and "The entry is the best of 3 settings" in str(plain)
    other = enter(tmp_path / "other", width=12, algorithm=Peeking, name="50% & x_1")
    for name in ("report.html", "table.tex"):
        text = (tmp_path / "other" / name).read_text(encoding="utf-8")
        assert "scorer of width 12, and the references" in text and "saw hidden cards" in text
    final = wording.figure(other.summary["entry"]["metrics"]["points:heuristic"]["final"])
    assert rf"50\% \& x\_1 & ${final.replace('±', chr(92) + 'pm')}$ &  \\" in text
    assert b"/MediaBox [ 0 0 234 " in (tmp_path / "other/curves.pdf").read_bytes()
    assert Image.open(tmp_path / "other/curves.png").width == 3.25 * 300
    assert "CPU" not in (tmp_path / "other/curves.svg").read_text(encoding="utf-8")


def test_a_stated_temperature_stays_whatever_else_uses_the_folder(small, tmp_path):
    enter(tmp_path, temperature=0.5)
    enter(tmp_path, name="second")
    agents.experiment(SMALL.plan(), tmp_path, quiet=True, seeds=1, arms={"third": {"games": 16}})
    with pytest.raises(bz.BeziqueError, match=r"was entered at temperature 0\.5"):
        enter(tmp_path, temperature=0)
    assert enter(tmp_path).summary["entry"]["temperature"] == 0.5


def test_an_entry_to_midi_must_state_its_temperature(tmp_path):
    with pytest.raises(bz.BeziqueError, match=r"must state one with --temperature.* for dmc"):
        benchmark.enter("midi-v1", tmp_path / "entry")
    assert not (tmp_path / "entry").exists()


@pytest.mark.parametrize("name", ["midi-v1", "MIDI-v1"])
def test_a_changed_task_cannot_keep_a_published_name(tmp_path, name):
    task = dataclasses.replace(benchmark.TASKS["midi-v1"], name=name, steps=100)
    with pytest.raises(bz.BeziqueError, match="a name of its own"):
        benchmark.enter(task, tmp_path, temperature=1)


def test_progress_shows_the_headline_measure(tmp_path, capsys):
    task = dataclasses.replace(SMALL, seeds=(0,), opponents=("greedy", "heuristic"))
    benchmark.enter(task, tmp_path, **QUICK)
    [line] = (one for one in capsys.readouterr().out.splitlines() if "done; latest" in one)
    assert line.endswith("(Lead over heuristic, points per deal)")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"steps": 10}, "fixes the budget"),
        ({"minutes": 10}, "fixes the budget"),
        ({"rules": "mini"}, "fixes the game"),
        ({"seed": 7}, "fixes the seeds"),
        ({"init": "pretrained"}, "from scratch"),
        ({"imitate": "games.jsonl"}, "from scratch"),
        ({"network": Cards(bz.encoding("planes").size)}, "give its class"),
        ({"opponents": ["self", "heuristic"]}, "the opponent heuristic"),
        ({"eval_deals": 100}, "never meets"),
        ({"encoding": "compact"}, "its learners read planes"),
        ({"network": "scorer"}, "planes"),
        ({"games": 2000}, "past the budget"),
        ({"allow_changes": True}, "the same code"),
    ],
)
def test_a_setting_that_breaks_the_rules_is_refused(tmp_path, settings, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        benchmark.enter("planes-v1", tmp_path / "entry", **settings)
    assert not (tmp_path / "entry").exists()


def test_past_selves_are_allowed_and_a_check_writes_nothing(tmp_path, capsys):
    out = tmp_path / "entry"
    flags = ["--opponents", "self", "pool", "--check", "--out", str(out)]
    assert main(["benchmark", "planes-v1", *flags]) == 0
    assert "5 of 5 runs to do" in capsys.readouterr().out and not out.exists()


@pytest.mark.parametrize(
    ("metric", "verdict"),
    [
        ("points:heuristic", "is better than a, and is worse than b, and cannot be told from c."),
        ("exploitability", "is better than b, and is worse than a, and cannot be told from c."),
    ],
)
def test_the_answer_follows_the_intervals_and_the_metric_s_direction(metric, verdict):
    gaps = [
        {"metric": metric, "reference": name, "mean": mean, "low": mean - 1, "high": mean + 1}
        for name, mean in {"a": 2, "b": -2, "c": 0.5}.items()
    ]
    summary = {"task": "t", "entry": {"name": "e"}, "metrics": {metric: ""}, "references": gaps}
    assert comparison.answer(summary | {"differences": gaps}) == f"On t, e {verdict}"


def test_an_sb3_model_is_scored_as_a_tournament_would_find_it(tmp_path):
    model = MaskablePPO(CardPolicy, BeziqueVecEnv(2), policy_kwargs={"hidden": 8}, seed=0)
    agent = agents.load(export(model, tmp_path / "model"), temperature=0)
    task = dataclasses.replace(benchmark.TASKS["planes-v1"], deals=100)
    found = benchmark.score(agent, task)
    assert list(found) == list(task.metrics)
    assert found["points:pretrained:version=2"].high < 0 and found["points:heuristic"].high < 0
    assert 0 <= found["sequences"].mean < found["sequences"].high < 0.1


@pytest.mark.parametrize("sample", ["benchmark_1.json", "benchmark_2.json"])
def test_a_stored_entry_keeps_its_temperature(small, tmp_path, sample):
    shutil.copy(FORMATS / sample, tmp_path / "benchmark.json")
    name = json.loads((FORMATS / sample).read_bytes())["entry"]["name"]
    with pytest.raises(bz.BeziqueError, match="was entered at temperature 0"):
        enter(tmp_path, name=name, temperature=1)
