"""A network with an extra head that predicts the opponent's hand, which search then believes.

The labels come from the hidden state. The network never sees that: it reads views alone.
"""

import numpy as np
import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz
from agents.policy.networks import Scorer, TorchPolicy
from agents.search.champion import Champion
from agents.training import Algorithm, Decisions, Learner

COMPACT, STATE = bz.encoding("compact"), bz.encoding("state")
CARDS = np.arange(32)


def compact_and_cards(views: bz.Views) -> np.ndarray:
    """`compact`, then each card's unseen copies, the trump suit and the size of the stock."""
    seen = views.arrays
    is_trump = np.equal(CARDS // 8, seen.trump[:, None])
    parts = COMPACT(views), seen.unseen, is_trump, seen.stock_size[:, None] / 48
    return np.hstack(parts, dtype=np.float32)


def hidden_hand(games: bz.GameArray, rows: np.ndarray) -> np.ndarray:
    """The copies of each card that the mover's opponent holds, and has not shown."""
    hand = STATE.split(games.privileged()[rows])["hands"][:, 1]
    return hand - games.views(rows).arrays.known[:, 1]


class Guesser(nn.Module):
    """Whatever a network returns after its logits and values is an extra head."""

    def __init__(self, size: int, width: int = 48) -> None:
        super().__init__()
        self.scorer = Scorer(sparse=True)
        self.cards = nn.Sequential(nn.Linear(size - COMPACT.size, width), nn.ReLU())
        self.value, self.hand = nn.Linear(width, 1), nn.Linear(width, 32)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, values = self.scorer(observations[:, : COMPACT.size])
        cards = self.cards(observations[:, COMPACT.size :])
        # For each card, the log-odds that an unseen copy of it is in the opponent's hand.
        return logits, values + 0.1 * self.value(cards)[:, 0], self.hand(cards)


class Guessing(Algorithm):
    """Clipped policy gradients, with a loss for the head."""

    hand_weight = 1.0

    def setup(self, learner: Learner) -> None:
        self.optimizer = learner.optimizer(network=learner.network)

    def update(self, learner: Learner) -> dict[str, float]:
        played = learner.play(privileged=hidden_hand)
        targets = played.lambda_returns(played.values, 0.8)
        advantages = targets - played.values
        played.add(targets=targets, advantages=advantages / advantages.std())
        bonus = learner.annealed(0.04, 0.005)

        def loss(batch: Decisions) -> tuple[Tensor, dict[str, Tensor]]:
            logits, values, odds = learner.predict(batch, heads=True)
            log_policy = logits.log_softmax(1)
            chosen = log_policy.gather(1, batch.actions[:, None])[:, 0]
            ratio = (chosen - batch.log_probabilities).exp()
            gain = torch.minimum(ratio * batch.advantages, ratio.clamp(0.8, 1.2) * batch.advantages)
            entropy = -(logits.softmax(1) * log_policy).sum(1).mean()
            unseen = batch.observations[:, COMPACT.size : COMPACT.size + 32]
            hand_loss = (unseen * nn.functional.softplus(odds) - batch.privileged * odds).mean()
            total = 2 * (values - batch.targets).square().mean() - gain.mean() - bonus * entropy
            return total + self.hand_weight * hand_loss, {"hand_loss": hand_loss}

        return learner.fit(self.optimizer, played, loss)


def main(minutes: float = 2, deals: int = 2000, out: str = "runs/predicted-hand") -> None:
    """Train for some CPU-minutes. The policy then plays `deals`, and search a twentieth of them."""
    policy = agents.train(
        network=Guesser,
        encoding=compact_and_cards,
        algorithm=Guessing,
        precision="float32",
        eval_deals=20,
        minutes=minutes,
        clock="cpu",
        threads=1,
        out=out,
    ).policy
    assert isinstance(policy, TorchPolicy)

    def beliefs(views: bz.Views) -> np.ndarray:
        [odds] = policy.heads(views)
        return views.arrays.unseen / (1 + np.exp(-odds))

    searcher = Champion(policy=policy, beliefs=beliefs, worlds=24)
    for entrant, count in ({"policy": policy}, deals), ({"search": searcher}, deals // 20 + 2):
        bots = ["greedy", "heuristic"]
        print(agents.evaluate(entrant, against=bots, deals=count, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
