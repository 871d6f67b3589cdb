"""An experiment never pools or reuses the figures of different code under one name."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from editing import edit, write

import agents
import bezique_env as bz
from agents._app.cli import main

FORMATS = Path(__file__).parents[1] / "formats"
TRAIN = {"rules": "mini", "steps": 300, "games": 32, "minibatch": 128, "width": 8, "threads": 1}
EVALUATE = {"against": ["greedy"], "deals": 8, "checkpoints": "last"}
MINE = """\
from pathlib import Path
import numpy as np
import torch

SCALE = 1


class Net(torch.nn.Module):
    width = 4

    def __init__(self, size):
        super().__init__()
        self.first, self.out = torch.nn.Linear(size, self.width), torch.nn.Linear(self.width, 60)

    def forward(self, observation):
        out = self.out(self.first(observation))
        return out[:, :59], out[:, 59]


def reward(move):
    return move.points * SCALE


def from_a_table(move):
    return move.points * np.load("table.npy")


class Stop:
    calls = 0

    def __call__(self, update):
        self.calls += 1
        if self.calls >= 3:
            update.stop()


stop = Stop()


def meddle(update):
    file = Path(__file__)
    before = file.read_text()  # empty, if another worker is just writing it
    if (after := before.replace("SCALE = " + "1", "SCALE = -1")) != before:
        file.write_text(after)


def retable(update):
    np.save("table" + ".npy", -1)


def leave(update):
    raise SystemExit(0)


def depth(policy, rules):
    return SCALE
"""
BOT = "class Bot:\n    def choose(self, view):\n        return view.legal[0]\n"
PROGRAM = """\
import json, sys
for message in map(json.loads, sys.stdin):
    if "view" in message:
        print(json.dumps({"id": message["id"], "action": message["view"]["legal"][0]}), flush=True)
"""


@pytest.fixture(autouse=True)
def files(home):
    write(mine=MINE, bot=BOT, program=PROGRAM)


def run(arm=None, out="out", seeds=1, evaluate=None, arms=None, **options):
    tables = {
        "train": TRAIN,
        "arms": arms or {"a": arm or {}},
        "evaluate": EVALUATE | (evaluate or {}),
    }
    return agents.experiment(out=out, seeds=seeds, quiet=True, **tables, **options)


def values(result):
    return {(row["arm"], row["seed"], row["metric"]): row["value"] for row in result.rows}


def weights(folder):
    return Path(folder, "policy.safetensors").read_bytes()


def test_an_edited_class_attribute_is_refused_or_pooled_on_the_record():
    arm = {"network": "mine.py:Net"}
    run(arm)
    edit("mine.py", "class Net", "# A network.\nclass Net")
    edit("mine.py", "def depth", "def new(): pass\ndef depth")
    assert run(arm, seeds=2).summary["changes"] == []
    edit("mine.py", "width = 4", "width = 64")
    with pytest.raises(bz.BeziqueError, match=r"Net\.width was 4, and is now 64.*--allow-changes"):
        run(arm, seeds=3)
    assert not Path("out/runs/a/seed_2.json").exists()
    run(arm, seeds=3, allow_changes=True)
    later = run(arm, seeds=3)
    assert [one["seed"] for one in later.summary["changes"]] == [0, 1]
    for text in (str(later), Path("out/report.html").read_text("utf-8")):
        assert "--allow-changes let it" in text and "Net.width was 4" in text


def test_what_else_an_arm_names_is_compared():
    start = agents.train(out="start", quiet=True, eval_deals=0, **TRAIN).folder
    games = [bz.Game("mini", seed, episode="deal") for seed in (0, 1)]
    for game in games:
        while not game.over:
            game.play(game.legal()[0])
    bz.records.write("games.jsonl", [bz.records.Record.from_game(games[0])])
    arms = {
        "init": {"init": str(start)},
        "imitate": {"imitate": "games.jsonl"},
        "opponents": {"opponents": ["self", "bot.py"]},
        "callbacks": {"callbacks": ["mine.py:stop"]},
    }
    run(arms=arms)
    agents.train(out="start", resume=True, steps=900)
    bz.records.write("games.jsonl", [bz.records.Record.from_game(games[1])], overwrite=True)
    edit("bot.py", "[0]", "[-1]")
    edit("mine.py", ">= 3", ">= 4")
    for name, arm in arms.items():
        with pytest.raises(bz.BeziqueError, match=f"its {name} has changed"):
            run(arms={name: arm}, check=True)


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_an_edit_while_it_runs_reaches_no_seed(jobs):
    run({"reward": "mine.py:reward"}, "calm", 3)
    run({"reward": "mine.py:reward", "callbacks": ["mine.py:meddle"]}, "edited", 3, jobs=jobs)
    assert "SCALE = -1\n" in Path("mine.py").read_text()
    for seed in range(3):
        assert weights(f"edited/runs/a/seed_{seed}") == weights(f"calm/runs/a/seed_{seed}")


def test_data_that_changes_while_it_runs_fails_the_runs():
    np.save("table.npy", 1)
    found = run({"reward": "mine.py:from_a_table", "callbacks": ["mine.py:retable"]}, seeds=2)
    assert [one["status"] for one in found.unfinished] == ["failed"] * 2
    assert all("the file table.npy differs" in one["error"] for one in found.unfinished)


def test_a_callbacks_state_does_not_pass_from_run_to_run():
    arm = {"callbacks": ["mine.py:stop"], "steps": 5000}
    first, second = run(arms={"a": arm, "b": arm}).summary["groups"][0]["arms"]
    assert 300 < first["steps"] == second["steps"] < 5000


@pytest.mark.parametrize("file", ["bot.py", "program.py"])
def test_an_edited_opponent_is_played_again(file):
    named = file if file == "bot.py" else f'exec:"{sys.executable}" {file}'
    evaluate = {"against": {"it": named}, "deals": 30}
    before = values(run(evaluate=evaluate))
    edit(file, "[0]", "[-1]")
    assert before != values(run(evaluate=evaluate)) == values(run(out="new", evaluate=evaluate))


def test_an_edited_measure_is_taken_again():
    evaluate = {"measures": ["mine.py:depth"]}
    assert values(run(evaluate=evaluate))["a", 0, "depth"] == 1
    edit("mine.py", "SCALE = 1\n", "SCALE = 5\n")
    assert values(run(evaluate=evaluate))["a", 0, "depth"] == 5


def test_no_measure_overwrites_another():
    def first(policy, rules):
        return {"depth": 3, "own": 4}

    def second(policy, rules):
        return {"depth": 5}

    measures = [lambda policy, rules: 1, lambda policy, rules: 2, first, second]
    found = run(evaluate={"against": [], "measures": measures}).rows
    due = {"<lambda>": 1, "<lambda>#2": 2, "first.depth": 3, "own": 4, "second.depth": 5}
    assert {row["metric"]: row["value"] for row in found} == due
    named = run(evaluate={"against": [], "measures": {"one": measures[0], "two": measures[1]}})
    assert {row["metric"]: row["value"] for row in named.rows} == {"one": 1, "two": 2}


def test_an_arm_with_no_result_may_be_mended_and_leaving_fails_only_that_arm():
    arms = {"a": {"callbacks": ["mine.py:leave"]}, "b": {}}
    [failed] = run(arms=arms).unfinished
    assert (failed["arm"], failed["status"]) == ("a", "failed")
    assert "SystemExit" in failed["error"] and "mine.py" in failed["error"]
    edit("mine.py", "raise SystemExit(0)", "pass")
    mended = run(arms=arms)
    assert (mended.unfinished, mended.summary["changes"], mended.summary["not_in_plan"]) == (
        [],
    ) * 3
    assert weights("out/runs/a/seed_0") == weights("out/runs/b/seed_0")
    assert Path("out/runs/a/superseded/seed_0-1/policy.safetensors").exists()


@pytest.mark.parametrize("sample", ["experiment_1_with_code", "experiment_2", "experiment_3"])
def test_a_stored_experiment_with_code_extends_and_still_sees_an_edit(sample, capsys):
    shutil.copytree(FORMATS / sample, ".", dirs_exist_ok=True)
    stored = json.loads(Path("out/summary.json").read_text())["groups"][0]["arms"][0]
    edit("mine.py", "out[:, 59]", "-out[:, 59]")
    assert main(["experiment", "plan.toml", "--out", "out"]) == 2
    assert "its network has changed" in capsys.readouterr().err
    edit("mine.py", "-out[:, 59]", "out[:, 59]")
    found = agents.experiment("plan.toml", "out", seeds=2, quiet=True)
    [arm] = found.summary["groups"][0]["arms"]
    assert (arm["settings"]["network"], arm["seeds"]) == ("mine.py:Net", [0, 1])
    for metric, figures in stored["metrics"].items():
        assert arm["metrics"][metric]["by_seed"]["0"] == figures["by_seed"]["0"]
    assert ("an earlier release stored less of it" in str(found)) == (sample != "experiment_3")
