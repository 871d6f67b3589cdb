"""A whole learner on `bz.rollout`, with no trainer: Deep Monte Carlo, with lambda-returns.

The network gives each action's value, as the view's value plus that action's advantage.
"""

import time

import numpy as np
import torch
import tyro

import agents
import bezique_env as bz
from agents.policy.networks import Scorer, TorchPolicy

TEMPERATURE = 0.03  # of exploration, in hundreds of points. A logit is an advantage over this
LAMBDA = 0.7
RATE = 0.02


class Explorer(bz.Agent):
    """Draws actions from a softmax of their values, and notes what it expected."""

    def __init__(self, network: Scorer, seed: int) -> None:
        super().__init__(seed)
        self.network = network

    @torch.no_grad()
    def decide(self, views: bz.Views, observations: np.ndarray) -> tuple[np.ndarray, dict]:
        logits, values = self.network(torch.from_numpy(observations))
        policy = logits.softmax(1)
        return policy.multinomial(1)[:, 0].numpy(), {"values": values, "policy": policy}


def lambda_returns(t: bz.Trajectories) -> np.ndarray:
    """Each pass looks one more of the seat's own decisions ahead."""
    goes_on, next_values, targets = t.next >= 0, t.extras["values"][t.next], t.returns
    for _ in range(15):
        targets = t.rewards + goes_on * ((1 - LAMBDA) * next_values + LAMBDA * targets[t.next])
    return targets


def learn(network: Scorer, optimizers: list[torch.optim.Optimizer], t: bz.Trajectories) -> None:
    columns = t.observations, t.actions, t.extras["policy"], lambda_returns(t)
    tensors = [torch.from_numpy(column) for column in columns]
    for rows in torch.randperm(len(t)).chunk(8):
        observations, actions, policy, targets = (tensor[rows] for tensor in tensors)
        logits, values = network(observations)
        chosen = logits.gather(1, actions[:, None])[:, 0] - (policy * logits).sum(1)
        errors = values + TEMPERATURE * chosen - targets
        # The squared error's gradient, but as large for the logits as for the values.
        network.zero_grad()
        (errors.detach() * (values + chosen)).mean().backward()
        for optimizer in optimizers:
            optimizer.step()


def main(minutes: float = 2, deals: int = 2000) -> None:
    """Train for some CPU-minutes, then play `deals` against each bot."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    network = Scorer(sparse=True)
    matrices = [p for p in network.parameters() if min(p.shape) > 1 and p.ndim == 2]
    others = [p for p in network.parameters() if min(p.shape) == 1 or p.ndim == 1]
    optimizers = [torch.optim.Muon(matrices, weight_decay=0), torch.optim.Adam(others)]
    player, started, seed = Explorer(network, 0), None, 1_000_000
    while (
        left := 1 if started is None else 1 - (time.process_time() - started) / 60 / minutes
    ) > 0:
        for optimizer, rate in zip(optimizers, (RATE, RATE / 10), strict=True):
            optimizer.param_groups[0]["lr"] = rate * left
        seed += 1
        t = bz.rollout("two_player", player, 256, seed, encoding="compact", forced=False)
        learn(network, optimizers, t)
        started = started or time.process_time()  # the first update compiles

    entrant = {"dmc": TorchPolicy(network, "compact")}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
