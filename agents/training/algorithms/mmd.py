"""Magnetic mirror descent (Sokota et al. 2023), with a uniform magnet.

Each update seeks the policy p that maximises, in every view,

    E[advantage] - entropy * KL(p, uniform) - proximity * KL(p, the policy that played).

The pull of the magnet makes self-play settle, where plain policy gradients circle. At a fixed
`entropy` it settles on the logit equilibrium: p in proportion to exp(action value / entropy).

Departures from the paper:
- Its deep version adds the divergences to PPO. Here there is no clipping, both divergences are
  exact sums over the legal actions, and advantages are not standardised, so that `entropy` is a
  true temperature, in units of the spread of returns.
- The temperature falls in a line over the budget.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from agents.training import Algorithm, Decisions, Learner

_VALUE_WEIGHT = 0.5


class MMD(Algorithm):
    """Magnetic mirror descent. Play its result at temperature 1 to get the mixed strategy.

    Attributes:
        gae_lambda: How far advantages look past the next decision.
        entropy: The magnet's weight at the start and at the end.
        proximity: The weight of the divergence from the policy that played: one over the step.
    """

    gae_lambda = 0.7
    entropy = (0.015, 0.002)
    proximity = 0.05
    gentle: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.0005,
        "entropy": (0.001, 0.0003),
        "minibatch": 8192,
    }

    def setup(self, learner: Learner) -> None:
        self.optimizer = learner.optimizer(network=learner.network)

    def update(self, learner: Learner) -> dict[str, float]:
        played = learner.play()
        played.add(targets=played.lambda_returns(played.values, self.gae_lambda, self.gamma))
        temperature = learner.annealed(*self.entropy)

        def loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            logits, values = learner.predict(batch)
            policy, log_policy = logits.softmax(1), logits.log_softmax(1)
            chosen = log_policy.gather(1, batch.actions[:, None])[:, 0]
            ratio = (chosen - batch.log_probabilities).exp()
            policy_loss = -(ratio * (batch.targets - batch.values)).mean()
            # The divergence from the uniform magnet is a constant less the entropy.
            entropy = -(policy * log_policy).sum(1).mean()
            divergence = -(policy * batch.logits.log_softmax(1)).sum(1).mean() - entropy
            value_loss = (values - batch.targets).square().mean()
            total = policy_loss - temperature * entropy + self.proximity * divergence
            return total + _VALUE_WEIGHT * value_loss, {
                "policy_loss": policy_loss,
                "value_loss": value_loss,
                "entropy": entropy,
                "divergence": divergence,
            }

        return learner.fit(self.optimizer, played, loss)
