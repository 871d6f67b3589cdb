import json

import pytest
from sb3_contrib import MaskablePPO

import agents
import bezique_env as bz
from agents.arena.duel import duel
from agents.sb3.training import train
from bezique_env.files import locked

TRAINING = {
    "rules": bz.Rules(),
    "minutes": None,
    "steps": 256,
    "seed": 0,
    "opponent": "greedy",
    "episode": "deal",
    "reward": "points",
    "device": "cpu",
}


def test_training_against_its_own_snapshots_learns(tmp_path):
    train(**TRAINING | {"out": tmp_path, "steps": 40_000, "opponent": "pool"})
    agent = agents.load(tmp_path)
    assert agent.path == tmp_path / "model.zip"
    assert duel(agent, "random", deals=100).points.low > 50


def test_a_budget_in_minutes_ends_and_an_earlier_model_is_kept(tmp_path):
    train(**TRAINING | {"out": tmp_path, "steps": None, "minutes": 1e-6})
    assert json.loads((tmp_path / "model.json").read_text())["steps"] > 0
    with pytest.raises(bz.BeziqueError, match="already exists"):
        train(**TRAINING | {"out": tmp_path})


def test_resuming_starts_a_new_folder_goes_on_and_leaves_a_finished_run_alone(tmp_path):
    def state():
        stored = MaskablePPO.load(out / "model.zip")
        return stored.num_timesteps, int(next(iter(stored.policy.optimizer.state.values()))["step"])

    out = tmp_path / "run"
    settings = TRAINING | {"out": out, "resume": True}
    train(**settings)
    assert state() == (256, 1)
    train(**settings | {"steps": 512})
    assert state()[0] >= 512 and state()[1] > 1
    before = (out / "model.zip").read_bytes()
    train(**settings | {"steps": 512})
    for change, message in [
        ({"opponent": "random"}, "it was greedy, and is now random"),
        ({"rules": bz.Rules.preset("mini")}, "two_player"),
    ]:
        with pytest.raises(bz.BeziqueError, match=message):
            train(**settings | change)
    with locked(out, "run"), pytest.raises(bz.BeziqueError, match="another run"):
        train(**settings | {"steps": 9000})
    assert (out / "model.zip").read_bytes() == before


def test_several_ranks_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(bz.BeziqueError, match="one process"):
        train(**TRAINING | {"out": tmp_path})


@pytest.mark.parametrize(
    "change", [{"steps": None}, {"minutes": 0}, {"opponent": "gredy"}, {"device": "gpu"}], ids=str
)
def test_bad_training_settings_leave_nothing(tmp_path, change):
    with pytest.raises(bz.BeziqueError):
        train(**TRAINING | {"out": tmp_path / "run"} | change)
    assert not (tmp_path / "run").exists()
