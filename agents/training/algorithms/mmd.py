"""Magnetic mirror descent (Sokota et al. 2023).

Each update seeks the policy p that maximises, in every view,

    E[advantage] - entropy * KL(p, magnet) - proximity * KL(p, the policy that played).

The pull of the magnet makes self-play settle, where plain policy gradients circle. With a uniform
magnet and a fixed `entropy`, p ends in proportion to exp(action value / entropy).

Departures from the paper:
- Its deep version adds the divergences to PPO. Here there is no clipping, both divergences are
  exact sums over the legal actions, and advantages are not standardised, so that `entropy` is a
  true temperature, in units of the spread of returns.
- The temperature falls in a line over the budget.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from agents._support.setting_types import Amount, Share
from agents.training import Algorithm, Decisions, Learner

_VALUE_WEIGHT = 0.5


class MMD(Algorithm):
    """Magnetic mirror descent. Play its result at temperature 1 to get the mixed strategy.

    Attributes:
        gae_lambda: How far advantages look past the next decision.
        entropy: The magnet's weight at the start and at the end.
        proximity: The weight of the divergence from the policy that played: one over the step.
        magnet: `uniform`; or `start`, to stay near the weights that the run starts from.
    """

    gae_lambda: Share = 0.7
    entropy: tuple[Amount, Amount] = (0.015, 0.002)
    proximity: Amount = 0.05
    magnet: Literal["uniform", "start"] = "uniform"
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.0005,
        "entropy": (0.001, 0.0003),
        "minibatch": 8192,
    }

    def setup(self, learner: Learner) -> None:
        self.optimizer = learner.optimizer(network=learner.network)
        if self.magnet == "start":
            self.start = learner.new_network()
            self.start.load_state_dict(learner.network.state_dict())

    def update(self, learner: Learner) -> dict[str, float]:
        played = learner.play()
        played.add(targets=played.lambda_returns(played.values, self.gae_lambda, self.gamma))
        pulls = torch.zeros_like(played.logits)  # the magnet's logits
        if self.magnet == "start" and len(played):
            pulls = learner.map(lambda rows: learner.predict(rows, self.start)[0], played)
        played.add(pulls=pulls)
        temperature = learner.annealed(*self.entropy)

        def loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            logits, values = learner.predict(batch)
            policy, log_policy = logits.softmax(1), logits.log_softmax(1)
            chosen = log_policy.gather(1, batch.actions[:, None])[:, 0]
            ratio = (chosen - batch.log_probabilities).exp()
            policy_loss = -(ratio * (batch.targets - batch.values)).mean()
            entropy = -(policy * log_policy).sum(1).mean()
            divergence = -(policy * batch.logits.log_softmax(1)).sum(1).mean() - entropy
            value_loss = (values - batch.targets).square().mean()
            from_magnet = -(policy * batch.pulls).sum(1).mean() - entropy  # less a constant
            total = policy_loss + temperature * from_magnet + self.proximity * divergence
            return total + _VALUE_WEIGHT * value_loss, {
                "policy_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "divergence": divergence,
            }

        return learner.fit(self.optimizer, played, loss)
