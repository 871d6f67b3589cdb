import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import agents
import bezique_env as bz
from agents.export import to_onnx
from agents.policy.networks import Scorer, TorchPolicy
from agents.sb3.export import export
from agents.sb3.policy import ActionScoringPolicy
from bezique_env.envs.sb3 import BeziqueVecEnv

FORMATS = Path(__file__).parents[1] / "formats"


def check_same_moves(agent, path, rules):
    session = onnxruntime.InferenceSession(path)
    about = session.get_modelmeta().custom_metadata_map
    assert about["rules"] == rules
    for size in (1, 40):
        batch = bz.Batch(rules, size, seed=0)
        batch.reset()
        for _ in range(40):
            views = batch.views()
            observation = views.encode(about["encoding"]).astype(np.float32)
            action, _, value = session.run(None, {"observation": observation, "mask": views.mask})
            logits, values = agent.evaluate(views)
            # Two cards with the same features tie, and rounding may pick either.
            assert (logits[np.arange(size), action] >= logits.max(axis=1) - 1e-4).all()
            np.testing.assert_allclose(value, values, atol=1e-3)
            batch.step(batch.random_actions())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rules"),
    [("pretrained", "partnership"), (FORMATS / "sb3_model.zip", "mini")],
    ids=["pretrained", "sb3"],
)
def test_onnxruntime_makes_the_same_moves(tmp_path, name, rules):
    check_same_moves(agents.load(name), to_onnx(name, tmp_path / "new" / "a.onnx", rules), rules)


@pytest.mark.slow
def test_an_sb3_scorer_with_normalised_features(tmp_path):
    env = VecNormalize(BeziqueVecEnv(8, "mini", encoding="features", seed=0))
    model = MaskablePPO(ActionScoringPolicy, env, 0.01, n_steps=8, seed=0).learn(64)
    agent = agents.load(export(model, tmp_path / "model"))
    check_same_moves(agent, to_onnx(agent, tmp_path / "a.onnx"), "mini")


def interface(path):
    session = onnxruntime.InferenceSession(path)
    ports = session.get_inputs() + session.get_outputs()
    about = session.get_modelmeta().custom_metadata_map
    return about, [(port.name, port.type, port.shape) for port in ports]


@pytest.mark.slow
def test_an_export_has_the_interface_of_the_stored_sample_and_names_no_source_file(tmp_path):
    path = to_onnx(TorchPolicy(Scorer(width=2), "compact", "mini"), tmp_path / "a.onnx")
    assert interface(path) == interface(FORMATS / "onnx_1.onnx")
    assert b"networks.py" not in path.read_bytes()


class Counts(torch.nn.Module):
    """Prefers another action at each decision."""

    def __init__(self):
        super().__init__()
        self.step = torch.nn.Parameter(torch.arange(59.0))

    def initial_state(self, count):
        return torch.ones(count, 59)

    def forward(self, observations, state):
        return state.sin(), observations.sum(1), state + self.step


@pytest.mark.slow
def test_a_recurrent_network_carries_its_state(tmp_path):
    agent, game = TorchPolicy(Counts(), "planes"), bz.Game(seed=0, episode="deal")
    session = onnxruntime.InferenceSession(to_onnx(agent, tmp_path / "a.onnx"))
    first = json.loads(session.get_modelmeta().custom_metadata_map["initial_state"])
    states = [np.array([first], np.float32)] * 2
    for _ in range(20):
        views = game.view(game.to_move).as_batch()
        inputs = {"observation": views.observation.astype(np.float32), "mask": views.mask}
        action, _, _, states[game.to_move] = session.run(
            None, inputs | {"state": states[game.to_move]}
        )
        assert action == agent.act(views)
        game.play(action[0])


class Lstm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = torch.nn.LSTMCell(59, 8), torch.nn.Linear(8, 60)

    def initial_state(self, count):
        return torch.zeros(1, count, 8), torch.ones(1, count, 8)

    def forward(self, observations, state):
        hidden, cell = self.cell(observations, (state[0][0], state[1][0]))
        out = self.head(hidden)
        return out[:, :59], out[:, 59], (hidden[None], cell[None]), {"extra": hidden}


@pytest.mark.slow
def test_a_state_of_several_tensors_has_an_input_for_each(tmp_path):
    agent, game = TorchPolicy(Lstm(), lambda views: views.mask), bz.Game(seed=0, episode="deal")
    session = onnxruntime.InferenceSession(to_onnx(agent, tmp_path / "a.onnx"))
    assert {port.shape[0] for port in session.get_inputs()} == {"n"}
    about, names = session.get_modelmeta().custom_metadata_map, ("state_0", "state_1")
    states = [[np.array([json.loads(about[f"initial_{name}"])], np.float32) for name in names]] * 2
    for _ in range(12):
        views = game.view(game.to_move).as_batch()
        inputs = {"observation": views.mask.astype(np.float32), "mask": views.mask}
        inputs |= zip(names, states[game.to_move], strict=True)
        _, _, value, *states[game.to_move] = session.run(None, inputs)
        np.testing.assert_allclose(value, agent.values(views), atol=1e-5)
        game.play(agent.act(views)[0])


def test_another_file_is_never_overwritten(tmp_path):
    checkpoint = TorchPolicy(Scorer(width=2), "compact").save(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for path in (*before, tmp_path):
        with pytest.raises(bz.BeziqueError, match=r"not an earlier ONNX export|is a folder"):
            to_onnx(checkpoint, path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.slow
def test_an_earlier_export_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path, before = tmp_path / "a.onnx", (FORMATS / "onnx_1.onnx").read_bytes()
    path.write_bytes(before)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("os.fsync", interrupt)
        to_onnx("pretrained", path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
    assert to_onnx("pretrained", path).read_bytes() != before


def test_only_a_network_can_be_exported(tmp_path):
    with pytest.raises(bz.BeziqueError, match="not a network"):
        to_onnx("greedy", tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_network_cards_is_exported(tmp_path):
    settings = {"network": "cards", "width": 8, "games": 8, "steps": 200, "eval_deals": 0}
    policy = agents.train(out=tmp_path / "run", quiet=True, **settings).policy
    check_same_moves(policy, to_onnx(policy, tmp_path / "a.onnx"), "two_player")
