"""Reading a plan, and refusing a wrong one before any training."""

import os
import sys
from pathlib import Path, PureWindowsPath

import pytest
import torch

import bezique_env as bz
from agents._app.cli import main
from agents.experiments import experiment
from agents.experiments.plan import read_plan
from agents.experiments.runs import PlannedRun

ROOT = Path(__file__).parents[2]
PLAN = """\
seeds = 2
[train]
rules = "mini"
steps = 1000
[arms.Plain]
[arms."wide one"]
width = 96
[evaluate]
against = ["greedy"]
"""
BASE = {"seeds": 2, "train": {"rules": "mini", "steps": 1000}, "evaluate": {"against": "greedy"}}


class Exits(torch.nn.Module):
    def __init__(self, size):
        sys.exit()


@pytest.mark.parametrize(
    "saved",
    [
        PLAN.encode(),
        PLAN.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        PLAN.encode("utf-16"),
        PLAN.replace("[train]", "[Train]").replace("width =", "Width\xa0=").encode(),
    ],
)
def test_a_plan_as_people_save_it(saved, tmp_path):
    (tmp_path / "plan.toml").write_bytes(saved)
    plan = read_plan(tmp_path / "plan.toml")
    assert plan.seeds == (0, 1)
    assert [(arm.name, arm.identity["width"]) for arm in plan.arms] == [
        ("Plain", 64),
        ("wide one", 96),
    ]


@pytest.mark.parametrize("plan", sorted(ROOT.glob("benchmarks/plans/*.toml")), ids=lambda p: p.name)
def test_the_plans_in_the_repository_are_sound(plan):
    assert len(read_plan(plan).arms) > 1


def test_grids_multiply_arms_and_reach_into_rules():
    arms = read_plan(
        BASE,
        grid={"rules": {"values": {"bezique": [0, 90]}}},
        arms={"a": {"rules": {"hand_size": 2}}, "b": {"grid": {"entropy": [[0.1, 0], [0.2, 0]]}}},
    ).arms
    assert [arm.name for arm in arms] == [
        "a rules.values.bezique=0",
        "a rules.values.bezique=90",
        "b rules.values.bezique=0 entropy=0.1+0",
        "b rules.values.bezique=0 entropy=0.2+0",
        "b rules.values.bezique=90 entropy=0.1+0",
        "b rules.values.bezique=90 entropy=0.2+0",
    ]
    assert arms[1].rules == bz.Rules.preset("mini", hand_size=2, values={"bezique": 90})
    assert arms[3].rules == bz.Rules.preset("mini", values={"bezique": 0})
    assert arms[3].identity["entropy"] == [0.2, 0]


def test_no_arm_gets_a_folder_name_that_windows_reserves(tmp_path):
    arms = read_plan(BASE, arms={name: {} for name in ("aux", "AUX", "con", "nul", "com1")}).arms
    names = {PlannedRun.under(tmp_path, arm, 0).folder.parent.name for arm in arms}
    assert len(names) == len(arms)
    assert not any(PureWindowsPath(name).is_reserved() for name in names)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot make the folder")
def test_a_stored_folder_of_such_a_name_still_opens(tmp_path):
    (tmp_path / "runs/aux").mkdir(parents=True)
    [arm] = read_plan(BASE, arms={"aux": {}}).arms
    assert PlannedRun.under(tmp_path, arm, 0).folder == tmp_path / "runs/aux/seed_0"


def test_a_group_is_laid_over_the_plan():
    small, large = read_plan(
        BASE,
        arms={"a": {"width": 8, "games": 10, "evaluate": {"temperature": 1}}},
        groups={
            "small": {"train": {"width": 9}, "evaluate": {"against": [], "exploitability": True}},
            "large": {"train": {"rules": "classic", "minutes": 1}, "arms": {"a": {"games": 20}}},
        },
    ).arms
    assert (small.identity["width"], small.identity["games"], small.temperature) == (8, 10, 1)
    assert [type(measure).__name__ for measure in small.measures.values()] == ["Exploitability"]
    assert (large.identity["games"], large.identity["steps"]) == (20, None)
    assert large.rules.name == "classic"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 3}, "did you mean 'seeds'"),
        ({"seeds": 0}, "seeds must be from 1"),
        ({"seeds": [1, 1]}, "twice"),
        ({"seeds": 5000, "grid": {"width": [1, 2, 3]}}, "at most 10,000 runs"),
        ({"version": 2}, "upgrade"),
        ({"train": {"steps": None}}, "budget"),
        ({"train": {"seed": 1}}, "give seeds at the top"),
        ({"train": 3}, "train must be a table"),
        ({"arms": [{}]}, "tables with names"),
        ({"arms": {"a": {}, "b": {"learning_rat": 1}}}, "arm b: .*did you mean 'learning_rate'"),
        ({"arms": {"a": {"evaluate": {"deals": 5}}}}, "only temperature"),
        ({"arms": {"a": {"network": "absent.py:Net"}}}, "arm a: .*no file absent.py"),
        ({"arms": {"a": {"opponents": ["heuristik"]}}}, "arm a: .*heuristic"),
        ({"arms": {"a": {"init": "no/such/run"}}}, "arm a: .*no/such/run"),
        ({"grid": {"width": 8}}, "needs a list for width"),
        ({"grid": {"width": [8, 8]}}, "twice"),
        ({"grid": {"width": [8, -1]}}, "arm width=-1: width"),
        ({"grid": {"rules.hand_size": [3, 9]}}, "hands of 9"),
        ({"groups": {"g": {"seeds": 1}}}, "group g: unknown key"),
        ({"evaluate": {"against": []}}, "say what to measure"),
        ({"evaluate": {"against": ["greedi"]}}, "did you mean 'greedy'"),
        ({"evaluate": {"against": ["greedy", "greedy"]}}, "two opponents of one name"),
        ({"evaluate": {"deals": 1}}, "deals must be from 2"),
        ({"evaluate": {"checkpoints": [5]}}, "shares of the budget"),
        ({"evaluate": {"measures": [3]}}, "a measure is a function"),
        ({"train": {"network": "mlp"}, "evaluate": {"rules": "three_player"}}, "cannot play three"),
        ({"arms": {"a": {"algorithm": "dmc", "clip": 0.1}}}, "arm a: .*clip"),
        ({"arms": {"a": {"encoding": lambda views: 1 / 0}}}, "arm a: .*division by zero"),
        ({"arms": {"a": {"encoding": lambda views: sys.exit()}}}, "arm a: .*SystemExit"),
        ({"arms": {"a": {"network": Exits}}}, "arm a: .*SystemExit"),
        ({"evaluate": {"exploitability": True, "rules": "classic"}}, "too large"),
        ({"jobs": 0}, "jobs must be from 1"),
    ],
)
def test_a_wrong_plan_is_refused_and_leaves_nothing(changes, message, tmp_path):
    with pytest.raises(bz.BeziqueError, match=message):
        experiment(BASE, tmp_path / "out", **changes)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("table", ["arms", "groups"])
def test_too_many_runs_are_refused_before_any_arm_is_built(table, monkeypatch):
    monkeypatch.setattr("agents.training.check", lambda **_: pytest.fail("an arm was built"))
    with pytest.raises(bz.BeziqueError, match="at most 10,000 runs"):
        read_plan(BASE, seeds=4000, **{table: {"a": {}, "b": {}, "c": {}}})


def test_a_huge_file_is_refused_before_it_is_parsed(tmp_path):
    (tmp_path / "plan.toml").write_bytes(b"\xff" * 9_000_000)  # not even text
    with pytest.raises(bz.BeziqueError, match="at most 2,000,000 bytes"):
        read_plan(tmp_path / "plan.toml")


def test_the_command_checks_a_plan_and_names_its_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("plan.toml").write_text(PLAN)
    assert main(["experiment", "plan.toml", "--check"]) == 0
    assert "4 of 4 runs to do" in capsys.readouterr().out
    assert not Path("runs").exists()
    assert main(["experiment", "plan.toml", "--out", "."]) == 2
    assert "no experiment" in capsys.readouterr().err
    Path("plan.toml").write_text(PLAN + "deals = \n")
    assert main(["experiment", "plan.toml"]) == 2
    assert "plan.toml: not valid TOML" in capsys.readouterr().err
