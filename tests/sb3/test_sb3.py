import io
import json
import pickle
import random
import shutil
import warnings
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import agents
import bezique_env as bz
from agents.arena.duel import duel
from agents.sb3.export import export
from agents.sb3.policy import ActionScoringPolicy
from agents.sb3.training import train
from bezique_env.envs.sb3 import BeziqueVecEnv

SAMPLE = Path(__file__).parents[1] / "formats" / "sb3_model.zip"
QUICK = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "learning_rate": 0.01, "seed": 0}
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


@pytest.fixture(autouse=True)
def one_thread():
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


@pytest.fixture
def sample(tmp_path):
    shutil.copy(SAMPLE.with_suffix(".json"), tmp_path)
    return Path(shutil.copy(SAMPLE, tmp_path))


def some_views(rules="two_player"):
    batch = bz.Batch(rules, 50, seed=0)
    batch.reset()
    for _ in range(2):
        batch.step(batch.random_actions())
    return batch.views()


@pytest.mark.parametrize("encoding", ["planes", "features"])
def test_check_env_has_no_complaint(encoding):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make("Bezique-v0", encoding=encoding))


def test_the_vec_env_agrees_with_a_monitored_single_one():
    settings = {"rules": "mini", "opponent": "greedy", "reward": "points"}
    native = BeziqueVecEnv(3, **settings)
    single = DummyVecEnv([lambda: Monitor(gym.make("Bezique-v0", **settings))])
    native.seed(5), single.seed(5)
    assert np.array_equal(native.reset()[0], single.reset()[0])
    steps = []
    for _ in range(25):
        actions = get_action_masks(native).argmax(axis=1)
        steps.append((native.step(actions), single.step(actions[:1])))
    for ours, theirs in steps:  # compared only now, so that an overwritten array would show
        assert all(np.array_equal(ours[part][0], theirs[part][0]) for part in range(3))
        info, due = ours[3][0], theirs[3][0]
        assert np.array_equal(info.get("terminal_observation"), due.get("terminal_observation"))
        if ours[2][0]:
            assert info["episode"]["r"] == pytest.approx(due["episode"]["r"], abs=1e-5)
            assert info["episode"]["l"] == due["episode"]["l"]
            assert info["is_success"] == (due["episode"]["r"] > 0)
    assert sum(ours[2][0] for ours, _ in steps) >= 4


def test_a_seed_holds_across_resets_and_nearby_seeds_share_no_deal():
    def deals(seed):
        env = BeziqueVecEnv(4, seed=seed)
        return [row.tobytes() for _ in range(2) for row in env.reset()]

    assert deals(0) == deals(0)
    assert len({*deals(0), *deals(1)}) == 16


def test_options_for_each_game():
    env = BeziqueVecEnv(2, seed=0)
    env.set_options([{"seat": 0, "dealer": 0}, {"seat": 0, "dealer": 1}])
    assert env.encoding.split(env.reset())["deals_0"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("policy", "encoding", "normalize", "settings"),
    [
        ("MlpPolicy", "planes", True, {}),
        ("MlpPolicy", "features", False, {"activation_fn": torch.nn.ReLU, "net_arch": [8, 9, 7]}),
        (ActionScoringPolicy, "features", False, {"hidden": 16}),
        (ActionScoringPolicy, "features", True, {}),
    ],
)
def test_an_exported_model_plays_as_it_did_in_sb3(tmp_path, policy, encoding, normalize, settings):
    def make():
        env = BeziqueVecEnv(4, "mini", encoding=encoding, illegal="raise", seed=0)
        return VecNormalize(env) if normalize else env

    model = MaskablePPO(policy, make(), policy_kwargs=settings, **QUICK)
    evaluation = MaskableEvalCallback(make(), n_eval_episodes=4, eval_freq=8, verbose=0)
    model.learn(64, evaluation)
    assert -1 <= evaluation.last_mean_reward <= 1
    path, views = export(model, tmp_path / "run.1"), some_views("mini")
    observations = views.encode(encoding)
    if normalize:
        observations = model.get_env().normalize_obs(observations)
    found = agents.load(path).probabilities(views)
    for each in (model, MaskablePPO.load(path)):
        with torch.no_grad():
            due = each.policy.get_distribution(torch.as_tensor(observations), views.mask)
        np.testing.assert_allclose(found, due.distribution.probs, atol=1e-5)


def test_a_model_saved_without_export_has_its_encoding_inferred(tmp_path):
    PPO("MlpPolicy", gym.make("Bezique-v0", rules="three_player")).save(tmp_path / "mine.zip")
    with pytest.warns(UserWarning, match="planes"):
        agent = agents.load(tmp_path / "mine.zip", seed=0)
    views = some_views("three_player")
    assert views.mask[np.arange(len(views)), agent.act(views)].all()
    with pytest.raises(bz.BeziqueError, match="number of players"):
        agent.check_rules(bz.Rules())


def test_the_stored_sample_plays_without_touching_a_global_generator():
    def generators():
        legacy = pickle.dumps(np.random.get_state())  # noqa: NPY002
        return random.getstate(), legacy, torch.get_rng_state().tolist()

    views, before = some_views("mini"), generators()
    moves = [agents.load(SAMPLE, seed=seed).act(views).tolist() for seed in (0, 0, 1)]
    assert moves[0] == moves[1] != moves[2]
    assert generators() == before
    with pytest.warns(UserWarning, match="trained on mini"):
        agents.load(SAMPLE).check_rules(bz.Rules())


class Marker:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_nothing_is_unpickled(tmp_path):
    stored = io.BytesIO()
    torch.save({"action_net.weight": Marker(tmp_path / "unpickled")}, stored)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("policy.pth", stored.getvalue())
        archive.writestr("data", "{}")
    with pytest.raises(bz.BeziqueError, match="more than tensors"):
        agents.load(tmp_path)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"encoding": {"name": "planes", "version": 0}}, "version 0 of the planes"),
        ({"rules": {"preset": "three_player"}, "normalization": None}, "another model's"),
        ({"encoding": None}, "not as export"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(sample, change, message):
    beside = sample.with_suffix(".json")
    beside.write_text(json.dumps(json.loads(beside.read_text()) | change))
    with pytest.raises(bz.BeziqueError, match=message):
        agents.load(sample)


def test_other_files_are_refused(sample):
    sample.write_bytes(sample.read_bytes()[:-100])
    with pytest.raises(bz.BeziqueError, match="not a whole"):
        agents.load(sample)
    DQN("MlpPolicy", gym.make("Bezique-v0"), buffer_size=1).save(sample)
    with pytest.raises(bz.BeziqueError, match="only an MlpPolicy"):
        agents.load(sample)
    PPO("MlpPolicy", "CartPole-v1").save(sample)
    with pytest.raises(bz.BeziqueError, match="not a model of Bezique"):
        agents.load(sample)


def test_the_scoring_policy_needs_features():
    with pytest.raises(bz.BeziqueError, match="features"):
        MaskablePPO(ActionScoringPolicy, BeziqueVecEnv(1))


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


@pytest.mark.parametrize(
    "change", [{"steps": None}, {"minutes": 0}, {"opponent": "gredy"}, {"device": "gpu"}], ids=str
)
def test_bad_training_settings_leave_nothing(tmp_path, change):
    with pytest.raises(bz.BeziqueError):
        train(**TRAINING | {"out": tmp_path / "run"} | change)
    assert not (tmp_path / "run").exists()
