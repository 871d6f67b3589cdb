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
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecMonitor, VecNormalize

import agents
import bezique_env as bz
from agents.sb3.export import export
from agents.sb3.policy import ActionScoringPolicy, CardPolicy
from bezique_env.envs.sb3 import BeziqueVecEnv

SAMPLE = Path(__file__).parents[1] / "formats" / "sb3_model.zip"
QUICK = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "learning_rate": 0.01, "seed": 0}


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
        assert data_equivalence(native.reset_infos[0], single.reset_infos[0])
    for ours, theirs in steps:  # compared only now, so that an overwritten array would show
        assert all(np.array_equal(ours[part][0], theirs[part][0]) for part in range(3))
        info, due = ours[3][0], theirs[3][0]
        assert np.array_equal(info.get("terminal_observation"), due.get("terminal_observation"))
        if ours[2][0]:
            assert info["episode"]["r"] == pytest.approx(due["episode"]["r"], abs=1e-5)
            assert info["episode"]["l"] == due["episode"]["l"]
            assert info["is_success"] == (due["episode"]["r"] > 0)
            assert (info["winner"], *info["scores"]) == (due["winner"], *due["scores"])
    assert sum(ours[2][0] for ours, _ in steps) >= 4


def test_a_seed_holds_across_resets_and_nearby_seeds_share_no_deal():
    def deals(seed):
        env = BeziqueVecEnv(4, seed=seed)
        return [row.tobytes() for _ in range(2) for row in env.reset()]

    assert deals(0) == deals(0)
    assert len({*deals(0), *deals(1)}) == 16


def test_each_game_has_attributes_of_its_own():
    env = BeziqueVecEnv(16, seed=0)
    observations = env.reset()
    games, seats = env.get_attr("game"), env.get_attr("seat")
    assert set(seats) == {0, 1}
    assert np.array_equal(
        [g.view(s).observation for g, s in zip(games, seats, strict=True)], observations
    )
    assert np.array_equal(env.get_attr("action_masks", 3)[0](), env.action_masks()[3])


def test_the_opponent_can_become_the_model_that_is_learning():
    env = VecMonitor(BeziqueVecEnv(4, "mini", illegal="raise"))
    model = MaskablePPO("MlpPolicy", env, **QUICK)
    env.set_attr("opponent", model)
    agent, views = agents.load(model), some_views("mini")
    before = agent.probabilities(views)
    model.learn(64)
    assert env.get_attr("opponent", 0) == [model]
    assert np.abs(agent.probabilities(views) - before).max() > 0.01
    with pytest.raises(bz.BeziqueError, match="share their players"):
        env.set_attr("opponent", "greedy", indices=0)


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_a_model_that_knows_no_masks_still_plays_legally(algorithm):
    model = algorithm(
        "MultiInputPolicy",
        gym.make("Bezique-v0", rules="mini", observation="dict"),
        **({"buffer_size": 1} if algorithm is DQN else {}),
    )
    assert len(bz.rollout("mini", model, 5)) >= 40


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
        (ActionScoringPolicy, "compact", False, {}),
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
    np.testing.assert_allclose(agents.load(model).probabilities(views), found, atol=1e-5)
    np.testing.assert_allclose(
        agents.load(model).values(views), agents.load(path).values(views), 1e-3, 1e-5
    )
    for each in (model, MaskablePPO.load(path)):
        with torch.no_grad():
            due = each.policy.get_distribution(torch.as_tensor(observations), views.mask)
        np.testing.assert_allclose(found, due.distribution.probs, atol=1e-5)


def test_a_plain_zip_is_not_played_without_its_normalization(tmp_path):
    env = VecNormalize(BeziqueVecEnv(2))
    MaskablePPO("MlpPolicy", env, **QUICK).learn(1).save(path := tmp_path / "mine.zip")
    for model in (path, MaskablePPO.load(path)):
        with pytest.raises(bz.BeziqueError, match="VecNormalize"):
            agents.load(model, encoding="planes")


@pytest.mark.slow
@pytest.mark.parametrize("part", ["policy", "mlp_extractor"])
def test_a_compiled_policy_is_exported(tmp_path, part):
    model, views = MaskablePPO("MlpPolicy", BeziqueVecEnv(1)), some_views()
    due, holder = (
        agents.load(model).probabilities(views),
        model if part == "policy" else model.policy,
    )
    setattr(holder, part, torch.compile(getattr(holder, part), backend="eager"))
    found = agents.load(export(model, tmp_path / "m")).probabilities(views)
    np.testing.assert_allclose(found, due, atol=1e-6)


def test_a_plain_zip_is_played_once_its_encoding_is_named(tmp_path):
    PPO("MlpPolicy", gym.make("Bezique-v0", rules="three_player")).save(tmp_path / "mine.zip")
    with pytest.raises(bz.BeziqueError, match="nothing says what it reads"):
        agents.load(tmp_path / "mine.zip")
    agent = agents.load(f"{tmp_path / 'mine.zip'},encoding=planes", seed=0)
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


@pytest.mark.parametrize(
    ("version", "due"), [(2, [0.32746, 0.33466, 0.33789]), (3, [0.33323, 0.33336, 0.33341])]
)
def test_a_later_sample_is_whole_without_a_json_beside_it(version, due):
    agent, game = agents.load(SAMPLE.with_name(f"sb3_model_{version}.zip")), bz.Game("mini", 0)
    assert (agent.trained_on.name, agent.reward) == ("mini", "points")
    view = game.view(game.to_move)
    found = agent.probabilities(view)[view.mask]
    np.testing.assert_allclose(found, due, atol=2e-5)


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
        ({"version": 99}, "upgrade"),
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


def test_the_scoring_policy_says_what_it_cannot_use():
    with pytest.raises(bz.BeziqueError, match="features"):
        MaskablePPO(ActionScoringPolicy, BeziqueVecEnv(1))
    env = VecNormalize(BeziqueVecEnv(4, encoding="compact"))
    with pytest.raises(bz.BeziqueError, match="no use for net_arch"):
        MaskablePPO(ActionScoringPolicy, env, policy_kwargs={"net_arch": [8]})
    model = MaskablePPO(ActionScoringPolicy, env, **QUICK)
    with pytest.raises(bz.BeziqueError, match="norm_obs=False"):
        model.learn(1)


class Doubled(gym.Wrapper):
    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return observation * 2, info

    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation * 2, *rest


class DoubledAfterAMove(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, *rest = self.venv.step_wait()
        return observations * 2, *rest


def single():
    return gym.make("Bezique-v0", rules="mini")


@pytest.mark.parametrize("steps", [0, 8])
@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.wrappers.NormalizeObservation(single()),
        lambda: Doubled(single()),
        lambda: VecNormalize(DummyVecEnv([lambda: Doubled(single())])),
        lambda: DoubledAfterAMove(VecNormalize(BeziqueVecEnv(2, "mini"))),
    ],
)
def test_a_model_behind_an_observation_wrapper_is_saved_but_not_played(tmp_path, make, steps):
    model = MaskablePPO("MlpPolicy", make(), **QUICK | {"batch_size": 8})
    if steps:
        model.learn(steps)
    for refused in (
        lambda: export(model, tmp_path / "m"),
        lambda: agents.load(tmp_path / "m.zip"),
        lambda: agents.load(model),
    ):
        with pytest.raises(bz.BeziqueError, match="a wrapper changes the planes"):
            refused()
    assert MaskablePPO.load(tmp_path / "m.zip").num_timesteps == model.num_timesteps


def test_exporting_from_a_callback_leaves_the_training_as_it_was(tmp_path):
    def trained(callback):
        env = gym.wrappers.TransformReward(gym.wrappers.FlattenObservation(single()), abs)
        model = MaskablePPO("MlpPolicy", env, **QUICK | {"batch_size": 8})
        model.learn(8, ConvertCallback(lambda *_: bool(callback(model))))
        return model.policy.parameters_to_vector().tolist()

    assert trained(lambda model: export(model, tmp_path / "m")) == trained(id)


def test_a_description_is_tied_to_its_weights(tmp_path):
    model = MaskablePPO("MlpPolicy", single(), **QUICK | {"batch_size": 8})
    path = export(model, tmp_path / "m")
    model.save(path)
    assert agents.load(path).trained_on.name == "mini"
    MaskablePPO("MlpPolicy", single(), seed=1).save(path)
    with pytest.raises(bz.BeziqueError, match="another model's"):
        agents.load(path)
    export(model, path).with_suffix(".json").unlink()
    assert agents.load(path).trained_on.name == "mini"


def test_an_old_description_beside_a_newer_zip_is_refused(sample):
    MaskablePPO("MlpPolicy", single(), **QUICK | {"batch_size": 8}).learn(8).save(sample)
    with pytest.raises(bz.BeziqueError, match="another model's"):
        agents.load(sample)


class SetsReLU(MaskableActorCriticPolicy):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options, activation_fn=torch.nn.ReLU, ortho_init=False)


class Halves(SetsReLU):
    def get_distribution(self, observations, *more):
        return super().get_distribution(observations / 2, *more)


class ScaledFlattenExtractor(FlattenExtractor):
    def forward(self, observations):
        return super().forward(observations) / 2


def test_a_subclass_plays_as_it_did_or_is_refused(tmp_path):
    path, views, model = (
        tmp_path / "m.zip",
        some_views("mini"),
        MaskablePPO(SetsReLU, single(), seed=0),
    )
    found = agents.load(export(model, path)).probabilities(views)
    np.testing.assert_allclose(found, agents.load(model).probabilities(views), atol=1e-6)
    model.save(tmp_path / "bare.zip")
    with pytest.raises(bz.BeziqueError, match="subclass"):
        agents.load(tmp_path / "bare.zip")
    with pytest.raises(bz.BeziqueError, match="plays otherwise"):
        export(MaskablePPO(Halves, single(), seed=0), path)
    settings = {"features_extractor_class": ScaledFlattenExtractor}
    with pytest.warns(UserWarning, match="only SB3 can load"):
        export(MaskablePPO("MlpPolicy", single(), policy_kwargs=settings), path)
    with pytest.raises(bz.BeziqueError, match="extractor of its own"):
        agents.load(path)


def test_a_users_encoding_is_named_again_on_loading(tmp_path):
    def hand(views):
        return views.encode("planes")[:, :32]

    model, views = MaskablePPO("MlpPolicy", BeziqueVecEnv(1, encoding=hand)), some_views()
    path = export(model, tmp_path / "m")
    with pytest.raises(bz.BeziqueError, match=r"encoding=FILE\.py:hand"):
        agents.load(path)
    found = agents.load(path, encoding=hand, temperature=0).act(views)
    assert np.array_equal(
        found, model.predict(hand(views), deterministic=True, action_masks=views.mask)[0]
    )


def test_an_export_replaces_only_an_earlier_model(tmp_path):
    model = MaskablePPO("MlpPolicy", BeziqueVecEnv(4, rules="mini"), **QUICK)
    (tmp_path / "config.json").write_text('{"steps": 5}')
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.writestr("cat.png", "a cat")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for name in ("config", "photos"):
        with pytest.raises(bz.BeziqueError, match="exists, and is not an SB3 model"):
            export(model, tmp_path / name)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    path = export(model, tmp_path / "model")
    export(model, path).write_bytes(path.read_bytes()[:1000])
    assert agents.load(export(model, path)).name


@pytest.mark.parametrize("rules", ["two_player", "three_player"])
def test_a_card_policy_plays_from_its_export_as_it_does_in_sb3(tmp_path, rules):
    env = BeziqueVecEnv(4, rules=rules, opponent="random")
    model = MaskablePPO(CardPolicy, env, policy_kwargs={"hidden": 8}, **QUICK).learn(64)
    path, views = export(model, tmp_path / "cards"), some_views(rules)
    for sb3_model in (model, MaskablePPO.load(path)):
        moves = sb3_model.predict(
            views.encode("planes"), deterministic=True, action_masks=views.mask
        )[0]
        assert (agents.load(path, temperature=0).act(views) == moves).all()


def test_a_card_policy_refuses_another_encoding():
    with pytest.raises(bz.BeziqueError, match='encoding="planes"'):
        MaskablePPO(CardPolicy, BeziqueVecEnv(1, encoding="compact"))
