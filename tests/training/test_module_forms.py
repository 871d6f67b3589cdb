"""Every form of module that torch offers trains, or is refused beforehand with its true cause."""

import copy
from types import MethodType

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.optim.swa_utils import AveragedModel
from training_helpers import legal, train, views_in_play

import bezique_env as bz
from agents.policy import load_policy
from agents.policy.networks import TorchPolicy
from agents.training import PPO

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TINY = {"rules": "mini", "encoding": legal, "minibatch": 32, "threads": 2, "steps": 150}


class Plain(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.first, self.last = nn.Linear(size, 8), nn.Linear(8, 60)

    def body(self, observation):
        return self.first(observation).relu()

    def forward(self, observation):
        out = self.last(self.body(observation))
        return out[:, :59], out[:, 59]


def changed(change):
    def make(size):
        change(network := Plain(size))
        return network

    return make


def with_body(make):
    return changed(lambda net: setattr(net, "body", make(net)))


def with_buffer(tensor):
    return changed(lambda net: net.register_buffer("kept", tensor))


def compiled(thing):
    return torch.compile(thing, backend="eager")


OVER_ITSELF = with_body(lambda net: lambda seen: net.first(seen))
PRUNED = changed(lambda net: prune.l1_unstructured(net.first, "weight", 0.3))
TRAINING = {
    "a lambda over self": OVER_ITSELF,
    "an instance with one": OVER_ITSELF(59),
    "a default argument": with_body(lambda net: lambda seen, layer=net.first: layer(seen)),
    "a hook": changed(
        lambda net: net.first.register_forward_hook(lambda *call: call[2] + net.last.bias[:8])
    ),
    "a causal mask": with_buffer(nn.Transformer.generate_square_subsequent_mask(3)),
    "traced": lambda size: torch.jit.trace(Plain(size), torch.zeros(2, size)),
    "lazy": changed(lambda net: setattr(net, "first", nn.LazyLinear(8))),
    "parametrised": changed(lambda net: parametrizations.weight_norm(net.first)),
    "averaged": lambda size: AveragedModel(Plain(size)),
    "pruned": PRUNED,
}
COMPILED = {
    "a compiled method": with_body(lambda net: compiled(net.body)),
    "a compiled layer": changed(lambda net: setattr(net, "first", compiled(net.first))),
}


@pytest.mark.parametrize(
    "form", [*TRAINING, *(pytest.param(name, marks=pytest.mark.slow) for name in COMPILED)]
)
def test_it_trains_resumes_and_loads_and_its_snapshots_stay_as_they_were(tmp_path, form):
    network, views, seen = (TRAINING | COMPILED)[form], views_in_play("mini", 4, 0), []

    def snapshot(update):
        seen.append((update.policy, update.policy.predict(views)[0]))

    settings = TINY | {"network": network, "opponents": ["self", "pool"], "callbacks": [snapshot]}
    settings["threads"] = 1 if network is PRUNED else 2
    train(tmp_path, **settings)
    run = train(tmp_path, resume=True, **settings | {"steps": 300})
    assert all(np.array_equal(policy.predict(views)[0], then) for policy, then in seen)
    assert not np.array_equal(seen[0][1], seen[-1][1])
    again = load_policy(tmp_path, network=network, encoding=legal)
    np.testing.assert_array_equal(again.predict(views)[0], run.policy.predict(views)[0])


def doubled(layer, seen):
    weights = {name: 2 * weight for name, weight in layer.named_parameters()}
    return torch.func.functional_call(layer, weights, (seen,))


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (PRUNED, "replaces self.first.weight .* threads=1"),
        (with_body(lambda net: lambda seen: doubled(net.first, seen)), "replaces self.first."),
        (
            with_body(lambda net: MethodType(lambda _, seen: net.first(seen), net)),
            "would compute with the original's weights",
        ),
        (changed(lambda net: setattr(net, "odd", nn.Linear(1, 1).half())), "torch.float16"),
        (with_buffer(torch.ones(2).bfloat16()), "kept of Plain cannot be saved"),
        (with_buffer(torch.ones(2, dtype=torch.cfloat)), "kept of Plain cannot be saved"),
        (with_buffer(torch.eye(2).to_sparse()), "kept of Plain cannot be saved"),
    ],
)
def test_it_is_refused_before_the_folder_is_made(tmp_path, network, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        train(tmp_path / "run", network=network, **TINY)
    assert not (tmp_path / "run").exists()


def test_an_algorithms_own_copy_may_not_follow_the_live_weights(tmp_path):
    class WithTarget(PPO):
        def setup(self, learner):
            super().setup(learner)
            self.target = copy.deepcopy(learner.network)

    train(tmp_path / "plain", network=Plain, algorithm=WithTarget, **TINY)
    with pytest.raises(bz.BeziqueError, match=r"self\.target is a deep copy"):
        train(tmp_path / "run", network=OVER_ITSELF, algorithm=WithTarget, **TINY)


@pytest.mark.parametrize("wrap", [nn.DataParallel, pytest.param(compiled, marks=pytest.mark.slow)])
def test_weights_load_whether_or_not_their_module_was_wrapped(tmp_path, wrap):
    views = views_in_play("mini", 4, 0)
    for saved, given in ((wrap(Plain(59)), Plain), (Plain(59), wrap(Plain(59)))):
        policy = TorchPolicy(saved, legal, "mini")
        again = load_policy(policy.save(tmp_path), network=given, encoding=legal)
        np.testing.assert_array_equal(again.predict(views)[0], policy.predict(views)[0])
