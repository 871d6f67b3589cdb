"""Deep Monte Carlo (Zha et al. 2021, DouZero): regress each action's value on its return.

Departures from the paper:
- Returns are lambda-returns. `gae_lambda=1` gives the paper's plain ones.
- It explores by a softmax of the action values, not by epsilon-greedy.
- One network plays every seat, and learns from each update's games at once, with no buffer.
- The network is a duelling one, so that its checkpoint is a policy like any other:

      action value = value + exploration * (logit - the mean logit under the softmax).
"""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from agents._support.setting_types import Positive, Share
from agents.training import Algorithm, Decisions, Learner


class DMC(Algorithm):
    """Deep Monte Carlo with a lambda.

    Attributes:
        gae_lambda: How far returns look past the next decision.
        exploration: The softmax's temperature, as a share of the spread of returns.
    """

    gae_lambda: Share = 0.7
    exploration: Positive = 0.015
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {"learning_rate": 0.0002, "minibatch": 8192}

    def setup(self, learner: Learner) -> None:
        self.optimizer = learner.optimizer(network=learner.network)

    def update(self, learner: Learner) -> dict[str, float]:
        played = learner.play()
        played.add(targets=played.lambda_returns(played.values, self.gae_lambda, self.gamma))

        def loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            logits, values = learner.predict(batch)
            policy = batch.logits.softmax(1)
            chosen = logits.gather(1, batch.actions[:, None])[:, 0] - (policy * logits).sum(1)
            advantages = self.exploration * chosen
            value_loss = (values + advantages.detach() - batch.targets).square().mean()
            action_loss = (values.detach() + advantages - batch.targets).square().mean()
            # The same error twice, weighted so that it moves the logits as much as the values.
            total = value_loss + action_loss / self.exploration
            entropy = -batch.log_probabilities.mean()
            return total, {"value_loss": value_loss, "entropy": entropy}

        return learner.fit(self.optimizer, played, loss)
