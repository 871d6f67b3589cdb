"""`learner.fit` with torch's own optimisers, against the loop that a user would write by hand."""

import copy
import json

import numpy as np
import pytest
import torch
from torch import nn, optim
from torch.optim.swa_utils import AveragedModel
from training_helpers import (
    NEEDS_TORCHRUN,
    Linear,
    in_one_update,
    legal,
    same_weights,
    stop_after,
    torchrun,
    train,
    weights,
)

import agents
import bezique_env as bz
from agents.training import PPO

LINEAR = {"network": Linear, "encoding": legal, "precision": "float32"}
EVERY = [name for name in optim.__all__ if isinstance(getattr(optim, name), type)]
EVERY.remove("Optimizer")


class Table(nn.Module):
    """Every parameter is a matrix, as Muon asks. The loss never reaches one of them."""

    def __init__(self, size, sparse):
        super().__init__()
        self.rows, self.idle = nn.Embedding(size, 60, sparse=sparse), nn.Embedding(2, 2)

    def forward(self, observation):
        out = self.rows(observation.argmax(1))
        return out[:, :59], out[:, 59]


@pytest.mark.parametrize("name", EVERY)
def test_every_optimiser_takes_the_steps_of_a_plain_loop(tmp_path, name):
    def job(learner):
        def loss(batch, network=None):
            logits, values = learner.predict(batch, network)
            errors = (values - batch.returns).square().mean()
            return errors + nn.functional.cross_entropy(logits, batch.actions)

        played, twin = learner.play()[:240], copy.deepcopy(learner.network)
        start = twin.rows.weight.detach().clone()
        options = {"max_iter": 2} if name == "LBFGS" else {}
        ours, theirs = (
            getattr(optim, name)(one.parameters(), lr=0.05, **options)
            for one in (learner.network, twin)
        )

        def closure():
            theirs.zero_grad()
            (total := loss(played, twin)).backward()
            return total

        learner.fit(ours, played, loss, minibatch=240, epochs=3)
        for _ in range(3):
            theirs.step(closure)
        due, found = twin.rows.weight, learner.network.rows.weight
        assert (found - due).norm() < 0.03 * (due - start).norm()
        assert torch.equal(learner.network.idle.weight, twin.idle.weight)

    own = {"network": Table, "network_args": {"sparse": name == "SparseAdam"}}
    in_one_update(tmp_path, job, threads=3, max_gradient_norm=0, **LINEAR | own)


@pytest.mark.parametrize(("setting", "due"), [({}, 1), ({"max_gradient_norm": 0.25}, 0.25)])
def test_the_gradient_is_clipped_as_the_setting_says(tmp_path, setting, due):
    def job(learner):
        bias, played = learner.network.layer.bias, learner.play()
        before, optimizer = bias.detach().clone(), optim.SGD([bias], 7)
        learner.fit(optimizer, played, lambda _: 9 * bias.sum(), minibatch=9999, learning_rate=1)
        return (bias - before).norm().item(), optimizer.param_groups[0]["lr"]

    assert in_one_update(tmp_path, job, **LINEAR | setting) == pytest.approx((due, 7))


@pytest.mark.parametrize(
    ("optimizer", "given", "due"),
    [("muon", None, 0.02), ("adam", None, 0), ("adam", 0.3, 0.3), ("muon", 0, 0)],
)
def test_weight_decay_is_a_setting_of_both_built_in_optimisers(tmp_path, optimizer, given, due):
    def job(learner):
        layer, stepper = learner.network.layer, learner.optimizer(network=learner.network)
        before = layer.weight.detach().clone()
        learner.fit(stepper, learner.play(), lambda _: 0 * layer.weight.sum(), minibatch=9999)
        torch.testing.assert_close(layer.weight, before * (1 - 0.5 * due))

    in_one_update(
        tmp_path, job, optimizer=optimizer, weight_decay=given, learning_rate=0.5, **LINEAR
    )
    assert json.loads((tmp_path / "config.json").read_text())["config"]["weight_decay"] == due


class Averaged(PPO):
    def setup(self, learner):
        self.optimizer = optim.AdamW(learner.network.parameters(), 0.01)
        self.schedulers = [optim.lr_scheduler.ExponentialLR(self.optimizer, 0.5)]
        self.average, self.seen = AveragedModel(learner.network), []

    def update(self, learner):
        metrics = super().update(learner)
        self.schedulers[0].step()
        self.average.update_parameters(learner.network)
        self.seen.append(learner.network.value.bias.item())
        return metrics | {"mean": np.mean(self.seen), "epoch": self.schedulers[0].last_epoch}

    def policy_network(self, learner):
        return self.average


def test_adamw_with_a_scheduler_and_an_average_resumes_exactly(tmp_path):
    settings = {"algorithm": Averaged, "threads": 2, "steps": 2000}
    whole = train(tmp_path / "whole", **settings)
    train(tmp_path / "parts", callbacks=[stop_after(2)], **settings)
    parts = train(tmp_path / "parts", resume=True, **settings)
    assert same_weights(whole.folder, parts.folder)
    assert [row["epoch"] for row in parts.metrics] == [row["updates"] for row in whole.metrics]


def test_the_network_that_the_algorithm_names_is_saved_and_evaluated(tmp_path):
    seen = []
    run = train(tmp_path, algorithm=Averaged, steps=1500, callbacks=[seen.append])
    policies = run.policy, seen[-1].policy, agents.load(max(tmp_path.glob("checkpoints/*.json")))
    for found in weights(tmp_path), *(policy.weights() for policy in policies):
        assert found["value.bias"] == pytest.approx(run.metrics[-1]["mean"], abs=1e-6)
    assert run.metrics[-1]["mean"] != pytest.approx(run.metrics[0]["mean"], abs=1e-4)


def test_a_policy_network_of_another_kind_is_refused(tmp_path):
    class Other(PPO):
        def policy_network(self, learner):
            return nn.Linear(2, 2)

    with pytest.raises(bz.BeziqueError, match=r"Other.policy_network .* the layers of learner"):
        train(tmp_path / "run", algorithm=Other)
    assert not (tmp_path / "run").exists()


IN_TWO_PROCESSES = """
import os, sys, torch, agents
from agents.training import PPO

class Net(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(size), torch.nn.Linear(size, 60))

    def forward(self, observation):
        out = self.layers(observation)
        return out[:, :59], out[:, 59]

class Mine(PPO):
    def setup(self, learner):
        self.optimizer = torch.optim.AdamW(learner.network.parameters(), 0.01)

    def update(self, learner):
        own = torch.cat([one.reshape(-1) for one in learner.network.state_dict().values()])
        first, second = learner.gather(own[None])
        assert torch.equal(first, second)
        return super().update(learner)

settings = dict(algorithm=Mine, network=Net, network_mode="train", games=4, steps=1500, resume=True)
settings |= dict(eval_deals=0, threads=1, quiet=True)
launch = sys.argv[1]
if launch == "first":
    agents.train(out="parts", callbacks=[lambda update: update.stop()], **settings)
else:
    agents.train(out=launch, **settings)
"""


@NEEDS_TORCHRUN
@pytest.mark.slow
def test_two_processes_keep_the_same_weights_and_resume_exactly(tmp_path):
    (tmp_path / "mine.py").write_text(IN_TWO_PROCESSES)
    for launch in ("first", "parts", "whole"):
        torchrun("mine.py", launch, cwd=tmp_path)
    assert same_weights(tmp_path / "parts", tmp_path / "whole")
