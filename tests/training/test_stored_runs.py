"""What a run has stored is never lost, whatever is done to it next."""

import json
import shutil
import signal

import numpy as np
import pytest
from training_helpers import ROOT, contents, same_weights, stop_after, train

import agents
import bezique_env as bz
from agents.arena.duel import duel
from agents.training.run_folder import RunFolder


def test_a_run_that_lost_its_state_is_refused_and_left_alone(tmp_path):
    train(tmp_path)
    (tmp_path / "resume.safetensors").unlink()
    before = contents(tmp_path)
    with pytest.raises(bz.BeziqueError, match="--init"):
        train(tmp_path, resume=True, steps=2000)
    assert contents(tmp_path) == before


def test_weights_newer_than_the_state_are_set_aside(tmp_path):
    run = tmp_path / "run"
    train(run, callbacks=[stop_after(1)], steps=2000)
    old_state = (run / "resume.safetensors").read_bytes()
    steps = train(run, resume=True, steps=2000).steps
    latest = (run / "policy.safetensors").read_bytes()
    (run / "resume.safetensors").write_bytes(old_state)
    train(run, resume=True, steps=900)
    assert (run / f"superseded/step_{steps:012}.safetensors").read_bytes() == latest


@pytest.mark.parametrize("write", ["save_state", "save_checkpoint"])
def test_a_kill_between_the_writes_of_a_save_loses_no_checkpoint(write, tmp_path, monkeypatch):
    real = getattr(RunFolder, write)

    def killed(folder, *arguments):
        if len(folder.metrics()) == 2:
            raise SystemExit
        real(folder, *arguments)

    monkeypatch.setattr("agents.training.trainer._MOST_SAVING", np.inf)  # the state, every time
    train(tmp_path / "whole", steps=2000)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(RunFolder, write, killed)
        train(tmp_path / "cut", steps=2000)
    train(tmp_path / "cut", steps=2000, resume=True)
    cut, whole = (
        {file.name for file in (tmp_path / name / "checkpoints").iterdir()}
        for name in ("cut", "whole")
    )
    assert cut == whole


@pytest.mark.parametrize("resume", [False, True])
def test_a_second_trainer_is_kept_out_of_a_live_run(resume, tmp_path):
    def intrude(update):
        with pytest.raises(bz.BeziqueError, match="another"):
            train(update.folder, resume=resume)

    train(tmp_path / "alone")
    train(tmp_path / "visited", callbacks=[intrude])
    assert same_weights(tmp_path / "alone", tmp_path / "visited")


def test_one_command_starts_a_run_and_survives_a_requeue(tmp_path):
    first = train(tmp_path / "new", resume=True)
    assert train(tmp_path / "new", resume=True).steps == first.steps >= 1000


def test_a_run_that_is_cut_short_warns(tmp_path):
    with pytest.warns(UserWarning, match="interrupted"):
        run = train(tmp_path, steps=10**6, callbacks=[lambda _: signal.raise_signal(signal.SIGINT)])
    assert run.interrupted


def test_a_start_from_trained_weights_reports_on_them_and_keeps_their_strength(tmp_path):
    settings = {"episode": "match", "reward": "win", "steps": 100_000, "eval_deals": 4}
    run = agents.train(init="pretrained", out=tmp_path, threads=1, quiet=True, **settings)
    assert run.metrics[0]["steps"] == 0 and "greedy" in run.metrics[0]
    assert (
        duel(run.policy, agents.load("pretrained"), deals=150, episode="match").win_rate.low > 0.4
    )


def test_init_brings_the_width_of_an_mlp(tmp_path):
    train(tmp_path / "first", network="mlp", width=16)
    train(tmp_path / "second", init=str(tmp_path / "first"), steps=0)
    assert same_weights(tmp_path / "first", tmp_path / "second")


def test_the_home_folder_is_understood(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))  # on Windows
    monkeypatch.chdir(tmp_path)
    train("~/runs/a", steps=1, seed=np.int64(1))
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert (tmp_path / "home/runs/a/policy.safetensors").exists()


@pytest.mark.parametrize("sample", ["run_1", "run_2", "run_3", "run_4"])
def test_a_stored_sample_plays_as_it_did_and_resumes_with_its_own_settings(sample, tmp_path):
    run = shutil.copytree(ROOT / "tests/formats" / sample, tmp_path / "run")
    stored = json.loads((run / "values.json").read_text())
    game, agent, values = bz.Game(seed=0, episode="deal"), agents.load(run), []
    for action in stored["actions"]:
        values.append(agent.values(game.view(game.to_move).as_batch())[0])
        game.play(action)
    np.testing.assert_allclose(values, stored["values"], atol=1e-3)
    before = json.loads((run / "config.json").read_text())["config"]
    assert agents.train(resume=True, out=run, steps=3000).metrics[-1]["updates"] > 2
    after = json.loads((run / "config.json").read_text())["config"]
    assert {name for name in before if before[name] != after.get(name)} == {"out", "steps"}
