import json
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import torch
from training_helpers import (
    ALGORITHMS,
    DEVICES,
    NEEDS_TORCHRUN,
    ROOT,
    SMALL,
    SMALL_FLAGS,
    same_weights,
    torchrun,
    train,
    weights,
)

import agents
import bezique_env as bz
from agents._app.cli import main
from agents.arena.duel import duel
from agents.policy.checkpoint import checkpoints_of

OWN_NETWORK = """
import torch

class Net(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.layer = torch.nn.Linear(size, 60)

    def forward(self, observation):
        out = self.layer(observation)
        return out[:, :59], out[:, 59]

class Exploding(Net):
    def forward(self, observation):
        logits, values = super().forward(observation)
        return logits, values * torch.exp(1e6 * (self.layer.weight.abs().max() - 0.1).relu())
"""


@pytest.mark.parametrize("device", DEVICES)
def test_self_play_learns_to_beat_greedy(tmp_path, device):
    sizes = {"games": 64, "minibatch": 1024, "width": 32, "threads": 2}
    run = train(tmp_path, steps=120_000, device=device, **sizes)
    assert duel(agents.load(run.folder), "greedy", deals=300, seed=9).points.low > 50


def test_a_policy_trained_on_deals_ignores_the_score_of_a_match(tmp_path):
    train(tmp_path)
    games = [bz.Game(seed=0, episode=episode) for episode in ("deal", "match")]
    views = [game.view(game.to_move).as_batch() for game in games]
    np.testing.assert_array_equal(*map(agents.load(tmp_path).probabilities, views))


def test_training_leaves_the_global_generators_alone(tmp_path):
    before = torch.get_rng_state(), torch.get_num_threads()
    train(tmp_path)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_the_run_folder(tmp_path):
    run = train(tmp_path, rules="mini", steps=300, games=32, eval_deals=10)
    config = json.loads((tmp_path / "config.json").read_text())
    assert (config["config"]["seed"], config["versions"]["bezique"]) == (0, bz.__version__)
    assert {"greedy", "heuristic", "exploitability", "entropy"} <= set(run.metrics[-1])
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert any((tmp_path / "tensorboard").iterdir())
    assert checkpoints_of(tmp_path)[-1].stem == f"step_{run.steps:012}"
    with pytest.raises(bz.BeziqueError, match="already exists"):
        train(tmp_path)


@pytest.mark.parametrize("how", ["killed", "interrupted"])
@pytest.mark.parametrize("device", DEVICES)
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, how, device):
    if how == "interrupted" and sys.platform == "win32":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    flags = [*SMALL_FLAGS, "--steps", "16000", "--opponents", "self", "pool", "random"]
    flags += ["--device", device]
    broken = tmp_path / "broken"
    process = subprocess.Popen([sys.executable, ROOT / "train.py", *flags, "--out", broken])
    while process.poll() is None and len(list(broken.glob("checkpoints/*.json"))) < 3:
        time.sleep(0.005)
    if how == "killed":
        process.kill()
        assert process.wait() == (1 if sys.platform == "win32" else -signal.SIGKILL)
    else:
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert main(["train", "--resume", "--out", str(broken)]) == 0
    assert main(["train", *flags, "--out", str(tmp_path / "whole")]) == 0
    assert same_weights(broken, tmp_path / "whole")
    updates = [json.loads(line)["updates"] for line in (broken / "metrics.jsonl").open()]
    assert updates == list(range(1, len(updates) + 1))


def test_resume_may_extend_the_budget_but_not_change_the_run(tmp_path):
    train(tmp_path)
    assert agents.train(resume=True, out=tmp_path, steps=2000).steps >= 2000
    with pytest.raises(bz.BeziqueError, match="seed 0, which --resume cannot change"):
        agents.train(resume=True, out=tmp_path, seed=4)


@NEEDS_TORCHRUN
@pytest.mark.parametrize("device", DEVICES)
def test_two_processes_train_together(tmp_path, device):
    flags = [*SMALL_FLAGS, "--steps", "3000", "--threads", "1", "--out", tmp_path / "run"]
    torchrun(ROOT / "train.py", *flags, "--device", device)
    first = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    alone = train(tmp_path / "alone", steps=1, exact_steps=False).steps
    assert 1.8 * alone < first["steps"] < 2.2 * alone
    assert agents.load(tmp_path / "run").name == "run"


def test_a_non_finite_loss_stops_the_run_and_keeps_good_weights(tmp_path):
    (tmp_path / "net.py").write_text(OWN_NETWORK)
    with pytest.raises(bz.BeziqueError, match="stopped being finite"):
        train(tmp_path / "run", network=f"{tmp_path}/net.py:Exploding", steps=100_000)
    assert 0 < np.abs(weights(tmp_path / "run")["layer.weight"]).max() <= 0.1


@pytest.mark.parametrize("device", DEVICES)
def test_a_users_network_trains_and_plays_only_when_named(tmp_path, device):
    (tmp_path / "net.py").write_text(OWN_NETWORK)
    network = f"{tmp_path}/net.py:Net"
    train(tmp_path / "run", network=network, device=device)
    with pytest.raises(bz.BeziqueError, match="if you trust it"):
        agents.load(tmp_path / "run")
    result = agents.evaluate([f"{tmp_path}/run,network={network}", "random"], deals=8)
    assert len(result.ranking) == 2


def test_init_takes_a_checkpoints_weights(tmp_path):
    train(tmp_path / "first", width=12)
    train(tmp_path / "second", init=str(tmp_path / "first"), steps=0)
    assert same_weights(tmp_path / "first", tmp_path / "second")


@pytest.mark.parametrize("device", DEVICES)
def test_imitation_copies_the_recorded_player(tmp_path, device):
    greedy, games = agents.load("greedy"), [bz.Game(seed=s, episode="deal") for s in range(41)]
    unseen = []
    for game in games:
        unseen.clear()
        while not game.over:
            unseen.append(game.view(game.to_move))
            game.play(greedy.choose(unseen[-1]))
    bz.records.write(tmp_path / "games.jsonl", map(bz.records.Record.from_game, games[:-1]))
    train(tmp_path / "run", imitate=tmp_path / "games.jsonl", steps=0, width=32, device=device)
    pupil = agents.load(tmp_path / "run")
    assert np.mean([pupil.choose(view) == greedy.choose(view) for view in unseen]) > 0.7


def test_flags_override_a_config_file_as_people_save_it(tmp_path):
    text = '\ufeffRules = "MINI"\r\n\r\nminutes = 9\r\nseed = 3\r\nGAE-lambda = 1\r\n'
    (tmp_path / "run.toml").write_text(text, encoding="utf-8")
    flags = ["--config", str(tmp_path / "run.toml"), "--steps", "50", "--seed=4", *SMALL_FLAGS]
    assert main(["train", *flags, "--out", str(tmp_path / "run")]) == 0
    config = json.loads((tmp_path / "run/config.json").read_text())["config"]
    found = [config[name] for name in ("rules", "minutes", "steps", "seed", "gae_lambda")]
    assert found == ["mini", None, 50, 4, 1.0]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--minutes", "-1"], "above 0"),
        (["--minutes", "1", "--steps", "5"], "not both"),
        (["--rules", "rubikon"], "did you mean 'rubicon'"),
        (["--opponents", "gredy"], "did you mean 'greedy'"),
        (["--device", "cuda:99"], "no device"),
        (["--init", "nowhere"], "no nowhere"),
        (["--imitate", "nowhere.jsonl"], "nowhere.jsonl"),
        (["--config", "nowhere.toml"], "cannot be read"),
        (["--network", "json:JSONDecoder"], "must be a torch module"),
        (["--rules", "two_player:hand_size=1,values.seven=0"], "nothing to decide"),
        (["--games", "10000000000"], "at most"),
        (["--width", "1000000"], "at most"),
        (["--rules", "two_player:packs=10,ranks=A,suits=S,hand_size=2"], "nothing to decide"),
        (["--sb3", "--width", "8"], "does not take --width"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(tmp_path, capsys, flags, cause):
    assert main(["train", *flags, "--out", str(tmp_path / "run")]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: b"\x80\x04cos\nsystem\n.", "no safetensors file"),
        (lambda data: safetensors.numpy.save({"w": np.zeros(2)}), "not a bezique-policy"),
    ],
)
def test_a_damaged_or_foreign_checkpoint_is_refused(tmp_path, damage, cause):
    original = (ROOT / "tests/formats/run_1/policy.safetensors").read_bytes()
    (tmp_path / "policy.safetensors").write_bytes(damage(original))
    with pytest.raises(bz.BeziqueError, match=cause):
        agents.load(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 99}, "upgrade bezique"),
        ({"encoding": {"name": "features", "version": 99}}, "version 99 of the features"),
        ({"network": "mlp"}, "does not fit"),
        ({"rules": 3}, "damaged"),
    ],
)
def test_a_checkpoints_description_is_checked(tmp_path, change, cause):
    run = shutil.copytree(ROOT / "tests/formats/run_1", tmp_path / "run")
    description = json.loads((run / "policy.json").read_text())
    (run / "policy.json").write_text(json.dumps(description | change))
    with pytest.raises(bz.BeziqueError, match=cause):
        agents.load(run)


def test_a_checkpoint_is_refused_only_where_its_encoding_does_not_fit(tmp_path):
    train(tmp_path, network="mlp")
    with pytest.warns(UserWarning, match="trained on two_player"):
        agents.load(tmp_path).check_rules(bz.Rules.preset("classic"))
    with pytest.raises(bz.BeziqueError, match="planes of 2 players"):
        agents.load(tmp_path).check_rules(bz.Rules.preset("three_player"))


def test_a_second_thread_may_not_train_beside_a_run_but_a_callback_may(tmp_path):
    def meanwhile(update):
        with ThreadPoolExecutor(1) as other, pytest.raises(bz.BeziqueError, match="another thread"):
            other.submit(train, tmp_path / "beside").result()
        train(tmp_path / f"inside{update.number}", steps=1)

    train(tmp_path / "busy", callbacks=[meanwhile])
    with ThreadPoolExecutor(1) as other:
        other.submit(train, tmp_path / "after").result()
    assert same_weights(tmp_path / "busy", tmp_path / "after")


@pytest.mark.slow
@NEEDS_TORCHRUN
def test_one_script_trains_several_times_under_torchrun(tmp_path):
    script = f"import agents\nfor out in 'abc': agents.train(out=out, steps=500, **{SMALL})"
    (tmp_path / "script.py").write_text(script)
    torchrun("script.py", cwd=tmp_path)
    assert same_weights(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_ends_with_the_game_that_reaches_its_budget(tmp_path, algorithm):
    run = train(tmp_path, algorithm=algorithm, games=64, steps=1000)
    assert 1000 <= run.steps < 1080  # a whole update has about 4,000 decisions


def test_games_that_are_played_in_setup_count_towards_the_budget(tmp_path):
    counts = []

    class Eager(agents.training.PPO):
        def setup(self, learner):
            super().setup(learner)
            counts.append(len(learner.play()))

        def update(self, learner):
            counts.append(len(learner.play()))

    assert train(tmp_path, algorithm=Eager).steps == sum(counts) < 1080
