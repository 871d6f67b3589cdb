"""What a PyTorch user would naturally write as a network works, or is refused with the cure."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from training_helpers import (
    Linear,
    Lstm,
    Recurrent,
    legal,
    same_weights,
    stop_after,
    train,
    views_in_play,
    weights,
)

import agents
import bezique_env as bz
from agents import training
from agents.policy.networks import TorchPolicy
from agents.training import recipe

ONE_STEP = {"steps": 1, "exact_steps": False, "minibatch": 1 << 20}


class Transformer(nn.Module):
    """It averages over padded places too, where torch's fast path would give zeros."""

    encoding, batch_first = "history", True

    def __init__(self, size, layout):
        super().__init__()
        self.layout, self.embedding, self.head = layout, nn.Embedding(64, 8), nn.Linear(8, 60)
        layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=self.batch_first)
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=self.batch_first)

    def forward(self, observation):
        events = self.layout.split(observation)["events"].long()
        padding = events[..., 0] == 0 if self.batch_first else None
        hidden = self.encoder(self.embedding(events).sum(2), src_key_padding_mask=padding)
        out = 5 * self.head(hidden.mean(1))
        return out[:, :59], out[:, 59]


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_a_stock_transformer_acts_as_it_learns(tmp_path, monkeypatch, has_bfloat16):
    monkeypatch.setattr(recipe, "has_bfloat16", lambda: has_bfloat16)
    run = train(tmp_path, network=Transformer, rules="mini", **ONE_STEP)
    assert run.metrics[0]["clipped_share"] == 0
    precision = json.loads((tmp_path / "config.json").read_text())["config"]["precision"]
    assert precision == ("bfloat16" if has_bfloat16 else "float32")
    views, policy = views_in_play("mini", moves=2), agents.load(tmp_path, network=Transformer)
    learning = policy.network(torch.tensor(views.encode("history")).float())[0].detach()
    np.testing.assert_allclose(policy.predict(views)[0], learning, atol=1e-5)
    assert torch.backends.mha.get_fastpath_enabled()


def test_the_precision_is_chosen_without_torchs_newer_functions(monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    for flag, due in ("avx512bf16", "bfloat16"), ("amx-bf16", "bfloat16"), ("avx2", "float32"):
        monkeypatch.setattr(recipe, "get_host_cpu_features", lambda flag=flag: {flag: True})
        assert training.check(network=Linear).precision == due
        assert training.check(network="cards").precision == "float32"


class Regularised(Linear):
    def __init__(self, size):
        super().__init__(size)
        self.before = nn.Sequential(nn.BatchNorm1d(size), nn.Dropout(0.5))

    def forward(self, observation):
        return super().forward(self.before(observation))


@pytest.mark.parametrize("skip", [False, True])
def test_layers_that_would_be_off_are_refused_until_a_mode_is_chosen(tmp_path, skip):
    with pytest.raises(bz.BeziqueError, match=r'Regularised has .* network_mode="train"'):
        train(tmp_path / "told", network=Regularised, steps=1, skip_network_check=skip)
    train(tmp_path / "chosen", network=Regularised, steps=1, network_mode="eval")
    assert not weights(tmp_path / "chosen")["before.0.running_mean"].any()


def test_train_mode_trains_them_and_resumes_exactly(tmp_path):
    settings = {"network": Regularised, "network_mode": "train", "threads": 2, "steps": 1500}
    run = train(tmp_path / "whole", minibatch=1 << 20, **settings)
    # One batch for each step, and none from playing.
    assert weights(run.folder)["before.0.num_batches_tracked"] == len(run.metrics)
    assert weights(run.folder)["before.0.running_mean"].any()
    views = views_in_play()
    np.testing.assert_array_equal(run.policy.probabilities(views), run.policy.probabilities(views))
    train(tmp_path / "parts", callbacks=[stop_after(1)], minibatch=1 << 20, **settings)
    train(tmp_path / "parts", resume=True, minibatch=1 << 20, **settings)
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


def test_a_torch_policy_plays_in_eval_mode_and_leaves_the_mode_alone():
    network, views = Regularised(59), views_in_play()
    policy = TorchPolicy(network, legal)
    np.testing.assert_array_equal(policy.probabilities(views), policy.probabilities(views))
    assert network.training and not network.before[0].running_mean.any()


@pytest.mark.parametrize("mode", ["eval", "train"])
def test_a_recurrent_layer_takes_gradients_in_the_mode_that_cudnn_needs(tmp_path, mode):
    class AsWithCudnn(Lstm):
        def forward(self, observation, state):
            assert self.lstm.training or not torch.is_grad_enabled()
            return super().forward(observation, state)

    settings = {"network_mode": mode, "skip_network_check": True, "precision": "float32"}
    assert train(tmp_path, network=AsWithCudnn, encoding=legal, steps=1, **settings).steps


class Cells(Recurrent):
    """A state that is a dict, with a pair in it; and a head after it."""

    def __init__(self, size):
        super().__init__(size)
        self.cell = nn.LSTMCell(size, 16)

    def initial_state(self, count):
        return {"pair": (torch.zeros(count, 16), torch.zeros(count, 16)), "age": torch.zeros(count)}

    def forward(self, observation, state):
        pair = self.cell(observation, state["pair"])
        out = self.head(pair[0])
        return out[:, :59], out[:, 59], {"pair": pair, "age": state["age"] + 1}, state["age"]


@pytest.mark.parametrize("network", [Lstm, Cells])
def test_a_state_of_several_tensors_is_carried_in_acting_and_in_learning(tmp_path, network):
    class Compare(training.Algorithm):
        def update(self, learner):
            played = learner.play()
            first = learner.network.initial_state(len(played))
            alone = learner.network(played.observations, first)[0]
            return {
                "gap": (learner.predict(played)[0] - played.logits).abs().max(),
                "gap_with_no_memory": ((alone - played.logits) * played.masks).abs().max(),
            }

    settings = {"network": network, "encoding": legal, "precision": "float32", "threads": 2}
    row = train(tmp_path, algorithm=Compare, steps=1, exact_steps=False, **settings).metrics[0]
    assert row["gap"] < 1e-5 < 0.01 < row["gap_with_no_memory"]


def test_a_recurrent_networks_heads_come_back_in_the_order_of_the_rows(tmp_path):
    class Ages(training.Algorithm):
        def update(self, learner):
            played = learner.play()
            ages, goes_on = learner.predict(played, heads=True)[2], played.next >= 0
            assert torch.equal(ages[played.next[goes_on]], ages[goes_on] + 1)
            return {"oldest": ages.max()}

    run = train(tmp_path, network=Cells, encoding=legal, algorithm=Ages, steps=1)
    assert run.metrics[0]["oldest"] > 20


class Headed(Linear):
    def __init__(self, size):
        super().__init__(size)
        self.count = nn.Linear(size, 1)

    def forward(self, observation):
        return *super().forward(observation), {"count": self.count(observation)[:, 0]}


def test_an_algorithm_trains_an_extra_head_which_the_policy_then_gives(tmp_path):
    class Counting(training.Algorithm):
        def setup(self, learner):
            self.optimizer = torch.optim.Adam(learner.network.parameters(), 0.05)

        def update(self, learner):
            def loss(batch):
                *_, heads = learner.predict(batch, heads=True)
                return (heads["count"] - batch.masks.sum(1)).square().mean()

            return learner.fit(self.optimizer, learner.play(), loss, epochs=40)

    code, views = {"network": Headed, "encoding": legal}, views_in_play()
    train(tmp_path / "ignored", steps=1, **code)
    train(tmp_path / "read", algorithm=Counting, precision="float32", **code)
    [heads] = agents.load(tmp_path / "read", **code).heads(views)
    assert np.abs(heads["count"] - views.mask.sum(1)).mean() < 0.3


class Listed(Linear):
    def __init__(self, size):
        super().__init__(size)
        self.blocks = [nn.Linear(size, size)]
        nn.init.zeros_(self.layer.weight)

    def forward(self, observation):
        return super().forward(self.blocks[0](observation))


class Projected(Linear):
    def __init__(self, size):
        super().__init__(size)
        self.projection = torch.randn(size, size)

    def forward(self, observation):
        return super().forward(observation @ self.projection)


class AlwaysDropping(Linear):
    def forward(self, observation):
        return super().forward(nn.functional.dropout(observation))


class TwoPaths(Linear):
    def forward(self, observation):
        return super().forward(observation * (1 + torch.is_grad_enabled()))


class BatchSecond(Transformer):
    batch_first = False


class Squeezing(Linear):
    def forward(self, observation):
        return super().forward(observation.squeeze())


class Forgetful(Linear):
    def forward(self, observation, state=None):
        return *super().forward(observation), observation


class Named(Linear):
    def forward(self, observation):
        return dict(zip(("logits", "values"), super().forward(observation), strict=True))


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (Listed, r"Listed has weights .* \(see self.blocks\).*nn.ModuleList"),
        (Listed(59), "neither trained nor saved"),
        (Projected, r"saved and loaded.*self.projection.*register_buffer"),
        (AlwaysDropping, "training=self.training"),
        (TwoPaths, "whether gradients are on"),
        (BatchSecond, "batch_first=True"),
        (Squeezing, r"Squeezing fails .*training_helpers.py, line"),
        (Forgetful, "needs a method initial_state"),
        (Named, "return logits, values"),
    ],
)
def test_a_network_that_would_learn_the_wrong_thing_is_refused(tmp_path, network, cause):
    encoding = None if network is BatchSecond else legal
    with pytest.raises(bz.BeziqueError, match=cause):
        train(tmp_path / "run", network=network, encoding=encoding, rules="mini")
    assert not (tmp_path / "run").exists()


def test_noise_that_is_meant_can_be_trained(tmp_path):
    assert train(tmp_path, network=AlwaysDropping, skip_network_check=True, steps=1).steps
