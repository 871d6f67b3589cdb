"""A recurrent policy on `history`: a GRU follows the deal, and corrects the scorer's logits.

`compact` forgets the order of the play. The GRU is there to learn what that order tells.
"""

import numpy as np
import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz
from agents.policy.networks import Scorer

HISTORY = bz.encoding("history", "two_player")
LATEST = 6  # events read at each decision: more than usually pass between two of them


def history_and_compact(views: bz.Views) -> np.ndarray:
    return np.hstack([views.encode("history"), views.encode("compact")])


class Recurrent(nn.Module):
    """With `initial_state`, the trainer and tournaments keep a state for each seat of each game."""

    def __init__(self, size: int, width: int = 32) -> None:
        super().__init__()
        self.events = nn.Embedding(6 * 2 * len(bz.ACTIONS), 8)  # by kind, seat, and card or action
        self.cell = nn.GRUCell(8 * LATEST, width)
        self.correction = nn.Linear(width, len(bz.ACTIONS) + 1)
        self.scorer = Scorer(sparse=True)
        nn.init.zeros_(self.correction.weight)

    def initial_state(self, count: int) -> Tensor:
        return torch.zeros(count, self.cell.hidden_size)

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        events = HISTORY.split(observations)["events"]  # [n, events, 3], with zeros after the last
        places = events[:, :, 0].count_nonzero(1)[:, None] + torch.arange(
            -LATEST, 0, device=events.device
        )
        kind, seat, card = (
            events.take_along_dim(places[:, :, None] % events.shape[1], 1).long().unbind(2)
        )
        tokens = (kind * 2 + seat) * len(bz.ACTIONS) + card
        state = self.cell(self.events(tokens).flatten(1), state)
        logits, values = self.scorer(observations[:, HISTORY.size :])
        correction = 0.1 * self.correction(state)
        return logits + correction[:, 1:], values + correction[:, 0], state


def main(minutes: float = 2, deals: int = 2000, out: str = "runs/recurrent") -> None:
    """Train for some CPU-minutes, then play `deals` against each bot."""
    run = agents.train(
        network=Recurrent,
        encoding=history_and_compact,
        minibatch=4096,
        precision="float32",
        minutes=minutes,
        clock="cpu",
        threads=1,
        out=out,
    )
    entrant = {"recurrent": run.policy}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
