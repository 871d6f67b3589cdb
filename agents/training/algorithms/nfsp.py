"""Neural fictitious self-play (Heinrich and Silver 2016).

One network learns a best response by Q-learning. Another, which is the result, learns the average
of all the best responses so far, from a reservoir of their moves. In each episode a seat plays the
first with probability `anticipation`, and otherwise the second.

Departures from the paper:
- The best response learns Q(lambda) from each update's games, with no replay buffer or target
  network. It is a duelling network, as in `dmc.py`, and explores by a softmax.
- The reservoir holds its best action in each view, not the one that exploring drew.
- Every seat shares the two networks.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor

import bezique_env as bz
from agents._support.setting_types import Positive, RowCount, Share
from agents.policy.calling import is_recurrent
from agents.training import Actor, Algorithm, Decisions, Learner


class NFSP(Algorithm):
    """Neural fictitious self-play. Play its result at temperature 1 to get the average policy.

    Attributes:
        gae_lambda: How far the best response's returns look past the next decision.
        exploration: Its softmax's temperature, as a share of the spread of returns.
        anticipation: The share of seats that play it.
        reservoir: How many of its decisions are kept, as an even sample of them all.
    """

    gae_lambda: Share = 0.7
    exploration: Positive = 0.03
    anticipation: Annotated[float, Meta(gt=0, le=1)] = 0.25
    reservoir: RowCount = 100_000
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {"learning_rate": 0.0002, "minibatch": 8192}

    def setup(self, learner: Learner) -> None:
        if is_recurrent(learner.network):
            raise bz.BeziqueError(
                "nfsp learns from single decisions, so its network cannot keep a state: "
                "give it the history encoding instead"
            )
        self.response = learner.new_network()
        self.response.load_state_dict(learner.network.state_dict())
        self.response_optimizer = learner.optimizer(network=self.response)
        self.average_optimizer = learner.optimizer(network=learner.network)
        self.kept: dict[str, Tensor] = {}
        self.offered = 0

    def update(self, learner: Learner) -> dict[str, float]:
        average = Actor(learner.network, share=1 - self.anticipation)
        played = learner.play([average, Actor(self.response, share=self.anticipation)])
        responded = played[played.actors == 1]
        self.keep(learner, responded)

        def action_values(batch: Decisions) -> tuple[Tensor, Tensor]:
            """The value of each view, and the advantage in it of the action played."""
            logits, values = learner.predict(batch, self.response)
            mean = (logits.detach().softmax(1) * logits).sum(1)
            return values, self.exploration * (
                logits.gather(1, batch.actions[:, None])[:, 0] - mean
            )

        values, advantages = learner.map(lambda rows: torch.stack(action_values(rows), 1), played).T
        taken = values + advantages
        played.add(targets=played.lambda_returns(values, self.gae_lambda, self.gamma, taken=taken))

        def response_loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            values, advantages = action_values(batch)
            value_loss = (values + advantages.detach() - batch.targets).square().mean()
            action_loss = (values.detach() + advantages - batch.targets).square().mean()
            return value_loss + action_loss / self.exploration, {"value_loss": value_loss}

        def average_loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            logits, values = learner.predict(batch)
            policy_loss = torch.nn.functional.cross_entropy(logits, batch.actions)
            entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()
            total = policy_loss + (values - batch.returns).square().mean()
            return total, {"policy_loss": policy_loss, "entropy": entropy}

        metrics = learner.fit(self.response_optimizer, played, response_loss)
        sample = Decisions(**self.kept)
        return metrics | learner.fit(
            self.average_optimizer, sample, average_loss, limit=len(played) // 2 + 1
        )

    def keep(self, learner: Learner, moves: Decisions) -> None:
        """Reservoir sampling: each decision ever offered is as likely to be held."""
        observations = moves.observations
        if observations.dtype == torch.float32 and learner.encoding.built_in:
            observations = observations.half()  # the reservoir is saved with the run
        new = {"observations": observations, "masks": moves.masks, "returns": moves.returns}
        new = {name: learner.gather(rows) for name, rows in new.items()}
        new["actions"] = learner.gather(moves.logits.argmax(1))
        count = len(new["actions"])
        room = min(max(self.reservoir - self.offered, 0), count)
        places = learner.rng.integers(self.offered + np.arange(room, count) + 1)
        # Of the rows that draw one place, the last keeps it, as if they had come one by one.
        places, from_end = np.unique(places[::-1], return_index=True)
        places, rows = (
            places[places < self.reservoir],
            count - 1 - from_end[places < self.reservoir],
        )
        for name, column in new.items():
            held = self.kept.get(name, column[:0]).to(learner.device)
            self.kept[name] = torch.cat([held, column[:room]]) if room else held
            self.kept[name][places] = column[rows]
        self.offered += count
