"""An encoding, a network and a shaped reward of your own, in plain NumPy and torch.

The encoding has a row for each of the 32 cards, and the network scores them all with the same
weights. So what it learns of one suit holds for the others.
"""

import numpy as np
import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz

CARDS = np.arange(32)
SUITS, RANKS = CARDS // 8, CARDS % 8  # the ranks are A T K Q J 9 8 7
BEZIQUE = np.isin(CARDS, [bz.action_id("QS"), bz.action_id("JD")])


def card_rows(views: bz.Views) -> np.ndarray:
    """Sixteen numbers for each card, from what the seat can see."""
    seen = views.arrays
    held = seen.hand.reshape(-1, 4, 8)
    trump, led = seen.trump[:, None], seen.trick[:, 1:]  # -1 when this seat leads
    is_trump, follows = np.equal(SUITS, trump), np.equal(SUITS, led // 8)
    beats = np.where(follows, np.less(RANKS, led % 8), is_trump & (led >= 0))
    of_the_card = [seen.hand, seen.unseen / 2, seen.face_up[:, 0], is_trump, beats, BEZIQUE]
    its_company = [
        held.sum(1)[:, RANKS] / 2,
        (held[:, :, 2] * held[:, :, 3] > 0)[:, SUITS],  # a marriage in its suit
        BEZIQUE * seen.hand[:, BEZIQUE].min(1, keepdims=True),
    ]
    its_rank = [np.equal(RANKS, 0), np.less(RANKS, 2), np.isin(RANKS, (2, 3)), np.greater(RANKS, 4)]
    the_table = [led >= 0, (led >= 0) & (led % 8 < 2), seen.stock_size[:, None] / 48]
    columns = np.broadcast_arrays(*of_the_card, *its_company, *its_rank, *the_table)
    return np.stack(columns, axis=2, dtype=np.float32).reshape(len(views), -1)


def save_trumps(move: bz.Transition) -> np.ndarray:
    """The usual reward, less two points for playing a trump while there is a stock."""
    seen, rewards = move.before.arrays, move.points.copy()
    spent = (move.actions // 8 == seen.trump) & (seen.stock_size > 0)
    rewards[np.arange(len(rewards)), move.seats] -= 0.02 * spent
    return rewards


class CardScorer(nn.Module):
    """Observations to logits and values. The trainer masks the illegal actions."""

    def __init__(self, size: int, width: int = 32) -> None:
        super().__init__()
        self.card = nn.Sequential(nn.Linear(size // 32, width), nn.ReLU())
        self.table = nn.Sequential(nn.Linear(width, 2 * width), nn.ReLU())
        self.query = nn.Linear(2 * width, width)
        self.rest = nn.Linear(2 * width, len(bz.ACTIONS) - 32 + 1)  # declarations, and the value

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        rows = observations.unflatten(1, (32, -1))
        cards = self.card(rows)
        table = self.table((rows[:, None, :, 0] @ cards)[:, 0] / 4)  # the sum over the hand
        scores, rest = (cards @ self.query(table)[:, :, None])[:, :, 0], self.rest(table)
        return torch.cat([scores, rest[:, 1:]], 1), rest[:, 0]


def main(minutes: float = 2, deals: int = 2000, out: str = "runs/own-encoding") -> None:
    """Train for some CPU-minutes, then play `deals` against each bot, for the real points."""
    run = agents.train(
        encoding=card_rows,
        reward=save_trumps,
        network=CardScorer,
        minutes=minutes,
        clock="cpu",
        threads=1,
        out=out,
    )
    entrant = {"own": run.policy}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
