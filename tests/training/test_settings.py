"""An algorithm owns its settings, and a user's are treated like the built-in ones."""

import json
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pytest
from training_helpers import SMALL_FLAGS, same_weights, stop_after, train, weights

import agents
import bezique_env as bz
from agents import training
from agents._app.cli import main
from agents.training import PPO
from bezique_env.options import value_of

IN_A_FILE = """
from agents.training import PPO

class Mine(PPO):
    decay, layers, limit, is_bold = 0.9, [1], None, False

    def update(self, learner):
        return super().update(learner) | {"decay": self.decay}
"""


class Mine(PPO):
    decay: float = 0.9
    kind: Literal["plain", "fancy"] = "plain"
    limit = None
    layers: ClassVar = [1, 2]
    table: ClassVar = {1: (2, 3)}
    classes: ClassVar = [int]
    seed = 5  # which is also one of the trainer's

    def update(self, learner):
        assert (self.table, self.classes) == ({1: (2, 3)}, [int])
        own = {"decay": self.decay, "limit": self.limit or 0, "layers": sum(self.layers)}
        return super().update(learner) | own | {"own_seed": self.seed}


def stored(folder):
    return json.loads(Path(folder, "config.json").read_text())


def test_they_are_given_by_name_stored_and_brought_back(tmp_path):
    given = {"decay": 0.5, "limit": 3, "layers": [4, 5]}
    train(tmp_path, algorithm=Mine, algorithm_args={"seed": 6}, **given)
    assert stored(tmp_path)["config"].items() >= {**given, "seed": 0, "kind": "plain"}.items()
    row = agents.train(out=tmp_path, resume=True, algorithm=Mine, steps=2000).metrics[-1]
    assert [row[name] for name in (*given, "own_seed")] == [0.5, 3, 9, 6]
    for name, other in {"decay": 0.6, "limit": None, "layers": [4]}.items():
        with pytest.raises(bz.BeziqueError, match=f"{name} .*cannot change"):
            agents.train(out=tmp_path, resume=True, algorithm=Mine, **{name: other})


def test_an_object_among_them_must_be_given_again(tmp_path):
    class Shaped(PPO):
        shape = staticmethod(abs)

    train(tmp_path, algorithm=Shaped, shape=round, steps=1)
    with pytest.raises(bz.BeziqueError, match="give shape again"):
        train(tmp_path, algorithm=Shaped, resume=True)
    assert train(tmp_path, algorithm=Shaped, shape=round, resume=True).steps >= 1000


def test_check_gives_every_setting_as_an_attribute():
    found = training.check(algorithm=Mine, decay=0.5, games=9)
    assert (found.decay, found.games, found.layers, found.clip) == (0.5, 9, [1, 2], 0.2)
    assert not hasattr(found, "reservoir")
    assert training.check(algorithm="mmd", magnet="START").magnet == "start"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"decai": 1}, "did you mean 'decay'"),
        ({"minuts": 1}, "did you mean 'minutes'"),
        ({"update": 1}, "unknown setting 'update'"),
        ({"decay": "much"}, "decay must be a number"),
        ({"kind": "fancey"}, "did you mean 'fancy'"),
        ({"entropy": 0.1}, "entropy must be 2 values"),
        ({"gae_lambda": 2}, "at most 1"),
        ({"games": 0}, "at least 1"),
        ({"max_gradient_norm": -1}, "at least 0"),
        ({"advantages": "mover", "rules": "three_player"}, "two sides"),
    ],
)
def test_a_wrong_one_is_refused(settings, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        training.check(algorithm=Mine, **settings)


def test_they_are_flags_and_keys_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(IN_A_FILE)
    Path("run.toml").write_text("decay = 0.1\nLimit = 7\n")
    flags = ["--algorithm", "mine.py:Mine", "--config", "run.toml", "--steps", "1", *SMALL_FLAGS]
    assert main(["train", *flags, "--decay=-0.5", "--layers", "3", "4", "--is-bold"]) == 0
    due = {"decay": -0.5, "limit": 7, "layers": [3, 4], "is_bold": True}
    assert stored("runs/latest")["config"].items() >= due.items()
    assert main(["train", *flags, "--decai", "1", "--out", "other"]) == 2


def test_a_plan_sweeps_one_and_sees_it_change(tmp_path):
    plan = {
        "seeds": 1,
        "train": {"algorithm": Mine, "rules": "mini", "steps": 1, "games": 4, "decay": 0.3},
        "grid": {"decay": [0.1, 0.2]},
        "evaluate": {"against": "greedy", "deals": 2},
    }
    agents.experiment(plan, tmp_path, quiet=True)
    rows = (json.loads(file.read_text()) for file in tmp_path.rglob("metrics.jsonl"))
    assert sorted(row["decay"] for row in rows) == [0.1, 0.2]
    with pytest.raises(bz.BeziqueError, match=r"limit has changed \(it was None, and is now 2"):
        agents.experiment(plan, tmp_path, train={"limit": 2})


def test_imitation_has_a_learning_rate_of_its_own(tmp_path):
    game = bz.Game(seed=0, episode="deal")
    while not game.over:
        game.play(game.legal()[0])
    bz.records.write(tmp_path / "games.jsonl", [bz.records.Record.from_game(game)])
    changes = {"a": {}, "b": {"learning_rate": 0.0003}, "c": {"imitation_learning_rate": 0.0003}}
    for name, change in changes.items():
        train(tmp_path / name, imitate=tmp_path / "games.jsonl", steps=0, **change)
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


def test_imitation_warns_of_a_game_that_it_is_given_twice(tmp_path):
    game = bz.Game(seed=0, episode="deal")
    game.play(game.legal()[0])
    bz.records.write(tmp_path / "games.jsonl", [bz.records.Record.from_game(game)] * 2)
    with pytest.warns(UserWarning, match="of 2 records, 1 only repeat"):
        train(tmp_path / "run", imitate=tmp_path / "games.jsonl", steps=0)


@pytest.mark.parametrize("word", ["{[1]}", "{{}: 1}", "-" * 100_000 + "1", "9" * 5000], ids=len)
def test_a_word_that_python_cannot_evaluate_stays_text(word):
    assert value_of(word) == word


def test_a_union_of_numbers_takes_no_text():
    class Either(PPO):
        size: int | float = 1

    assert [Either(size=size).size for size in (2, 0.5, np.int64(3))] == [2, 0.5, 3]
    with pytest.raises(bz.BeziqueError, match="size must be a number, not 'oops'"):
        Either(size="oops")


READS_ITS_WORDS = """
import torch
class Net(torch.nn.Linear):
    def __init__(self, size, norm=True, free=None, act="relu", count: int = 1):
        assert (norm, free, act, count, type(count)) == (False, False, "no", 1000, int)
        super().__init__(size, 60)
    def forward(self, observation):
        out = super().forward(observation)
        return out[:, :59], out[:, 59]
class Bot:
    def __init__(self, **options):
        Net(1, **options)
    def choose(self, view): ...
"""


def test_a_word_means_the_same_to_a_network_a_bot_a_flag_and_the_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(READS_ITS_WORDS)
    words = ["norm=no", "free=no", "act=no", "count=1e3"]
    flags = ["--network", "mine.py:Net", "--network-args", *words, "--eval-deals", "0"]
    assert main(["train", *flags, "--steps", "1e2", "--games", "1_0", "--minibatch=1e3"]) == 0
    due = {"steps": 100, "games": 10, "minibatch": 1000}
    assert stored("runs/latest")["config"].items() >= due.items()
    agents.load("mine.py:Bot,norm=no,free=no,act='no',count=1e3")
    assert bz.Game("partnership:teams=no,target=1e3").rules.teams is False
    with pytest.raises(SystemExit):
        main(["evaluate", "greedy", "random", "--deals", "1.5"])


@pytest.mark.parametrize("budget", [{"steps": 100}, {"minutes": 1e-9, "clock": "cpu"}])
def test_a_budget_that_is_already_spent_does_not_replace_the_stored_one(tmp_path, budget):
    steps = train(tmp_path, steps=5000, callbacks=[stop_after(2)]).steps
    before, bias = stored(tmp_path), weights(tmp_path)["value.bias"]
    assert agents.train(out=tmp_path, resume=True, **budget).steps == steps
    before["config"]["callbacks"] = []
    assert (stored(tmp_path), weights(tmp_path)["value.bias"]) == (before, bias)
    agents.train(out=tmp_path, resume=True, steps=steps + 1)
    assert stored(tmp_path)["config"]["steps"] == steps + 1
