"""PPO that is pulled towards a moving average of its own weights (Maidment et al. 2026, EMAgnet).

An entropy bonus pulls towards every action alike, bad ones included. This magnet follows the
policy, so it forgets the bad ones and still damps the circling of self-play.

Departures from the paper:
- The average moves once an update, and is itself the policy that is saved.
- The divergence is an exact sum over the legal actions, and PPO's entropy bonus stays beside it.
"""

import torch
from torch import Tensor, nn

from agents._support.setting_types import Amount, Share
from agents.training import PPO, Decisions, Learner


class EMAgnet(PPO):
    """PPO with a moving magnet. It has all the settings of PPO too.

    Attributes:
        pull: The weight of the divergence from the magnet.
        magnet_decay: The share of the magnet's weights that stays at each update.
    """

    pull: Amount = 0.2
    magnet_decay: Share = 0.8

    def setup(self, learner: Learner) -> None:
        super().setup(learner)
        self.average = learner.new_network()
        self.average.load_state_dict(learner.network.state_dict())

    def update(self, learner: Learner) -> dict[str, float]:
        metrics = super().update(learner)
        # The first weights are random, so the average begins by forgetting quickly.
        decay = min(self.magnet_decay, learner.updates / (learner.updates + 4))
        latest = learner.network.state_dict()
        for name, tensor in self.average.state_dict().items():
            is_number = tensor.is_floating_point() and tensor.isfinite().all()
            tensor.copy_(torch.lerp(latest[name], tensor, decay) if is_number else latest[name])
        return metrics

    def policy_network(self, learner: Learner) -> nn.Module:
        return self.average

    def _play(self, learner: Learner) -> Decisions:
        played = super()._play(learner)
        if len(played):
            logits = learner.map(lambda rows: learner.predict(rows, self.average)[0], played)
            played.add(log_magnet=logits.log_softmax(1))
        return played

    def _penalty(
        self, learner: Learner, batch: Decisions, policy: Tensor, log_policy: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        penalty, metrics = super()._penalty(learner, batch, policy, log_policy)
        divergence = (policy * (log_policy - batch.log_magnet)).sum(1).mean()
        return penalty + self.pull * divergence, metrics | {"divergence": divergence}
