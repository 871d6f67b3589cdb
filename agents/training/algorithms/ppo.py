"""Proximal policy optimisation (Schulman et al. 2017), with illegal actions masked.

Departures from the paper:
- An update plays whole episodes, so no return is cut short, and there is no discount by default.
- Advantages run from a seat's decision to its own next one, and are standardised.
- With `critic="state"`, a second network corrects the values from the hidden cards.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from agents._support.setting_types import Amount, Positive, Share
from agents.training import Algorithm, Decisions, Learner
from agents.training.critic import PrivilegedCritic, hidden_features
from agents.training.gradients import AnyOptimizer
from bezique_env import BeziqueError

_VALUE_WEIGHT = 2.0


class PPO(Algorithm):
    """Masked PPO.

    Attributes:
        gae_lambda: How far advantages look past the next decision.
        entropy: The entropy bonus at the start and at the end.
        clip: The limit on the change in an action's probability.
        critic: `view`, or `state` for a critic that also sees every hand and the stock.
        advantages: `seat`, or `mover` to take the next value from whoever moves next.
    """

    games = 768
    minibatch = 4096
    learning_rate = 0.025
    gae_lambda: Share = 0.85
    entropy: tuple[Amount, Amount] = (0.04, 0.005)
    clip: Positive = 0.2
    critic: Literal["view", "state"] = "view"
    advantages: Literal["seat", "mover"] = "seat"
    budget_defaults: ClassVar[Mapping[int, Mapping[str, Any]]] = {
        least: {**row, "entropy": (0.08, 0.005), "gae_lambda": gae_lambda}
        for (least, row), gae_lambda in zip(
            Algorithm.budget_defaults.items(), (0.6, 0.7, 0.85, 0.85, 0.9), strict=True
        )
    }
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {
        "learning_rate": 0.0005,
        "entropy": (0.003, 0.001),
        "minibatch": 8192,
    }

    def setup(self, learner: Learner) -> None:
        self._check(learner)
        modules = {"network": learner.network}
        if self.critic == "state":
            modules["critic"] = self.privileged_critic = PrivilegedCritic(learner.encoding)
        self.optimizer: AnyOptimizer = learner.optimizer(**modules)

    def update(self, learner: Learner) -> dict[str, float]:
        return learner.fit(self.optimizer, self._play(learner), partial(self._loss, learner))

    def _check(self, learner: Learner) -> None:
        if self.advantages == "mover" and (
            learner.rules.sides != 2 or learner.config.reward not in ("points", "win")
        ):
            raise BeziqueError("advantages from the next mover need two sides, and points or win")

    def _play(self, learner: Learner) -> Decisions:
        """An update's decisions, with their targets and advantages."""
        self._check(learner)  # again, since the rules may vary
        sees_all = self.critic == "state"
        played = learner.play(privileged=hidden_features if sees_all else None)
        values = played.values
        if sees_all and len(played):
            values = learner.map(lambda rows: self.privileged_critic(rows, rows.values), played)
        by_mover = self.advantages == "mover"
        targets = played.lambda_returns(values, self.gae_lambda, self.gamma, by_mover=by_mover)
        advantages = targets - values - (targets - values).mean()
        played.add(
            targets=targets, advantages=advantages / (advantages.square().mean().sqrt() + 1e-8)
        )
        return played

    def _loss(self, learner: Learner, batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
        logits, values = learner.predict(batch)
        log_policy = logits.log_softmax(1)
        chosen = log_policy.gather(1, batch.actions[:, None])[:, 0]
        ratio = (chosen - batch.log_probabilities).exp()
        clipped = ratio.clamp(1 - self.clip, 1 + self.clip)
        policy_loss = -torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
        penalty, metrics = self._penalty(learner, batch, logits.softmax(1), log_policy)
        value_loss = (values - batch.targets).square().mean()
        total = policy_loss + _VALUE_WEIGHT * value_loss + penalty
        if self.critic == "state":
            corrected = self.privileged_critic(batch, values.detach())
            value_loss = (corrected - batch.targets).square().mean()
            total = total + _VALUE_WEIGHT * value_loss
        return total, {
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            **metrics,
            "clipped_share": (ratio != clipped).float().mean(),
        }

    def _penalty(
        self, learner: Learner, batch: Decisions, policy: Tensor, log_policy: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """What regularises the policy, and its metrics."""
        entropy = -(policy * log_policy).sum(1).mean()
        return -learner.annealed(*self.entropy) * entropy, {"entropy": entropy}
