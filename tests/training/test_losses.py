"""Each algorithm's loss and its gradient, worked by hand for two decisions between two actions.

One seat makes both, and earns 1 and then 2. The network that played gave them the values 0.5 and 1,
so with lambda 0.5 and gamma 0.8 the targets are 1 + 0.8 * (1 + 0.5 * (2 - 1)) = 2.2, and 2.
"""

from math import log
from typing import NamedTuple

import numpy as np
import pytest
import torch
from pytest import approx

import bezique_env as bz
from agents.training import DMC, MMD, NFSP, PPO, Decisions, Learner
from agents.training.config import Config

RETURNS = {"gae_lambda": 0.5, "gamma": 0.8}
TARGETS = np.array([2.2, 2.0])
PLAYED = np.eye(2)  # the first action, and then the second
OLD, OLD_VALUES = np.array([[0.5, 0.5], [0.8, 0.2]]), [0.5, 1.0]
NEW, VALUES = np.array([[0.75, 0.25], [0.6, 0.4]]), np.array([1.2, 2.5])
VALUE_LOSS = (1.0**2 + 0.5**2) / 2


class Table(torch.nn.Module):
    """A network whose outputs are its parameters. An observation is a row's number."""

    def __init__(self, policy):
        super().__init__()
        self.logits = torch.nn.Parameter(torch.tensor(policy).log())
        self.values = torch.nn.Parameter(torch.tensor(VALUES))


class Fit(NamedTuple):
    loss: float
    metrics: dict
    by_logits: np.ndarray
    by_values: np.ndarray


class Worksheet:
    """Stands in for the learner: it plays the two decisions, and notes each loss."""

    progress, device, encoding = 0.25, "cpu", bz.encoding()
    annealed, rules, config = Learner.annealed, bz.Rules(), Config()

    def __init__(self, algorithm, policy=NEW, **columns):
        self.network, self.rng, self.fits = Table(policy), np.random.default_rng(0), []
        self.columns = {
            "observations": [0, 1],
            "masks": [[True, True]] * 2,
            "actions": [0, 1],
            "logits": np.log(OLD),
            "log_probabilities": np.log([0.5, 0.2]),
            "values": OLD_VALUES,
            "rewards": [1.0, 2.0],
            "returns": [3.0, 2.0],
            "next": [1, -1],
            **columns,
        }
        self.algorithm = algorithm
        algorithm.setup(self)

    def update(self):
        self.algorithm.update(self)
        return self.fits

    def new_network(self):
        return Table(OLD)

    def optimizer(self, network, **_):
        return network

    def play(self, actors=(), privileged=None):
        return Decisions(**{name: torch.tensor(one) for name, one in self.columns.items()})

    def predict(self, batch, network=None):
        network = network or self.network
        return network.logits[batch.observations], network.values[batch.observations]

    def map(self, function, decisions):
        return function(decisions).detach()

    def gather(self, rows):
        return rows

    def fit(self, network, decisions, loss, **_):
        total, metrics = loss(decisions)
        gradients = torch.autograd.grad(total, [network.logits, network.values])
        metrics = {name: value.item() for name, value in metrics.items()}
        self.fits.append(Fit(total.item(), metrics, *(one.numpy() for one in gradients)))
        return metrics


def close(expected):
    return approx(expected, abs=1e-5)


def divergence(policy, other):
    """The mean of KL(policy, other), and its gradient by the logits. From 1, it is -entropy."""
    log_ratios = np.log(policy / other)
    each = (policy * log_ratios).sum(axis=1, keepdims=True)
    return each.mean(), policy * (log_ratios - each) / len(policy)


@pytest.mark.parametrize(
    ("policy", "policy_loss", "by_logits"),
    [
        # The advantages, 1.7 and 1, are standardised to 1 and -1. A clipped row has no gradient,
        # and another has -advantage * ratio * (played - policy) / 2.
        ([[0.55, 0.45], [0.82, 0.18]], -(1.1 - 0.9) / 2, [[-0.2475, 0.2475], [-0.369, 0.369]]),
        ([[0.75, 0.25], [0.6, 0.4]], -(1.2 - 2.0) / 2, [[0, 0], [-0.6, 0.6]]),
        ([[0.25, 0.75], [0.9, 0.1]], -(0.5 - 0.8) / 2, [[-0.1875, 0.1875], [0, 0]]),
    ],
    ids=["ratios 1.1 and 0.9", "ratios 1.5 and 2", "ratios 0.5 and 0.5"],
)
def test_ppo(policy, policy_loss, by_logits):
    [fit] = Worksheet(PPO(**RETURNS, entropy=(0.4, 0.0)), np.array(policy)).update()
    negentropy, by_negentropy = divergence(np.array(policy), 1)
    assert fit.loss == close(policy_loss + 2 * VALUE_LOSS + 0.3 * negentropy)
    assert fit.by_logits == close(by_logits + 0.3 * by_negentropy)
    assert fit.by_values == close([-2, 1])
    due = {"policy_loss": policy_loss, "value_loss": VALUE_LOSS, "entropy": -negentropy}
    assert fit.metrics == close(due | {"clipped_share": float(policy[0][0] != 0.55)})


def test_ppo_takes_its_targets_from_the_privileged_critic():
    sheet = Worksheet(PPO(**RETURNS, entropy=(0, 0), critic="state"), privileged=[2.0, -0.5])
    sheet.algorithm.privileged_critic = lambda batch, values: values + batch.privileged
    [fit] = sheet.update()
    # The values that played become 2.5 and 0.5, so the targets are 2 and 2, and the advantages
    # -1 and 1. The network's errors are -0.8 and 0.5, and the critic's 1.2 and 0.
    assert fit.loss == close(-(-1.5 + 1.2) / 2 + (0.8**2 + 0.5**2) + 1.2**2)
    assert fit.by_values == close([-1.6, 1])  # none of it comes through the critic


def test_ppo_by_mover_takes_the_other_seats_value_with_its_sign_turned():
    seats = {"games": [0, 0], "seats": [0, 1], "next": [-1, -1], "returns": [-1.0, 2.0]}
    [fit] = Worksheet(PPO(**RETURNS, advantages="mover"), rewards=[-1.0, 2.0], **seats).update()
    targets = np.array([1 - 0.8 * (1 + 0.5 * (2 - 1)), 2])
    assert fit.by_values == close(2 * (VALUES - targets))


@pytest.mark.parametrize(("magnet", "start"), [("uniform", 1), ("start", [[0.1, 0.9], [0.3, 0.7]])])
def test_mmd(magnet, start):
    algorithm = MMD(**RETURNS, entropy=(0.4, 0.0), proximity=0.7, magnet=magnet)
    sheet = Worksheet(algorithm, NEW if magnet == "uniform" else np.array(start))
    sheet.network.load_state_dict(Table(NEW).state_dict())
    [fit] = sheet.update()
    # The ratios are 1.5 and 2, and the advantages 1.7 and 1.
    weights = np.array([[1.5 * 1.7], [2 * 1]])
    (pull, by_pull), (step, by_step) = divergence(NEW, start), divergence(NEW, OLD)
    assert fit.loss == close(-weights.mean() + 0.3 * pull + 0.7 * step + 0.5 * VALUE_LOSS)
    assert fit.by_logits == close(-weights * (PLAYED - NEW) / 2 + 0.3 * by_pull + 0.7 * by_step)
    assert fit.by_values == close([-0.5, 0.25])
    assert fit.metrics["divergence"] == close(step)


def test_dmc():
    [fit] = Worksheet(DMC(**RETURNS, exploration=0.25)).update()
    # The played action's logit, less the mean logit under the policy that played.
    errors = VALUES + 0.25 * np.array([0.5 * log(3), 0.8 * log(2 / 3)]) - TARGETS
    assert fit.loss == close((1 + 4) * (errors**2).mean())
    assert fit.by_logits == close(errors[:, None] * (PLAYED - OLD))
    assert fit.by_values == close(errors)


def test_nfsps_best_response():
    fit, _ = Worksheet(NFSP(**RETURNS, exploration=0.25), actors=[0, 1]).update()
    # The played action's logit, less the mean logit under the best response's own policy.
    taken = VALUES + 0.25 * np.array([0.25 * log(3), 0.6 * log(2 / 3)])
    errors = taken - [1 + 0.8 * (2.5 + 0.5 * (2 - taken[1])), 2]
    assert fit.loss == close((1 + 4) * (errors**2).mean())
    assert fit.by_logits == close(errors[:, None] * (PLAYED - NEW))
    assert fit.by_values == close(errors)


def test_nfsps_average_copies_the_best_responses_best_action():
    _, fit = Worksheet(NFSP(**RETURNS), actors=[0, 1]).update()
    # The best response made only the second decision, where it liked the action not played.
    assert fit.loss == close(-log(0.6) + (2.5 - 2) ** 2)
    assert fit.by_logits == close(np.array([[0, 0], [-0.4, 0.4]]))
    assert fit.by_values == close([0, 1])
