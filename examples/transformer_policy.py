"""A stock `nn.TransformerEncoder` on `history`, with a padding mask.

Attention over all 153 events is slow on a CPU, so the tokens are those that matter most: the cards
that were received and not yet played, the turn-up, and the latest events. Each token scores the
card that it shows.
"""

import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz

DEALT, TURN_UP, MOVE, SHOWN, DRAWN = range(1, 6)  # the kinds of event; 0 is padding
HAND, LATEST = 8, 3
ACTIONS = len(bz.ACTIONS)


class Transformer(nn.Module):
    """A constructor that takes `layout` is given the encoding, which cuts out named pieces."""

    encoding = "history"

    def __init__(self, size: int, layout: bz.Encoding, width: int = 32) -> None:
        super().__init__()
        self.layout = layout
        self.role = nn.Embedding(3 + 12 * LATEST, width)  # copies held; or age, kind and seat
        self.value = nn.Embedding(ACTIONS, width)
        self.rank = nn.Embedding(8 * 4, width)  # also by whether it is a trump, and follows suit
        layer = nn.TransformerEncoderLayer(width, 2, 2 * width, dropout=0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, num_layers=1)
        self.score, self.rest = nn.Linear(width, 1), nn.Linear(width, ACTIONS + 1)
        nn.init.normal_(self.value.weight, std=0.2)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        kind, seat, value = self.layout.split(observations)["events"].long().unbind(2)
        received = (kind == DEALT) | (kind == DRAWN)
        change = received.long() - ((kind == MOVE) & (seat == 0)).long()
        held = value.new_zeros(len(value), ACTIONS).scatter_add(1, value, change)[:, :32]
        copies, hand = held.clamp(0, 2).sort(descending=True, stable=True)
        turn_up = (value * (kind == TURN_UP)).amax(1, keepdim=True)
        ages = torch.arange(LATEST, device=value.device)
        latest = kind.count_nonzero(1)[:, None] - 1 - ages

        shown = torch.cat([hand[:, :HAND], turn_up, value.gather(1, latest)], 1)
        events = 3 + 12 * ages + (2 * kind + seat).gather(1, latest)
        roles = torch.cat([copies[:, :HAND], torch.zeros_like(turn_up), events], 1)
        padding = nn.functional.pad(copies[:, :HAND] == 0, (0, 1 + LATEST))
        is_trump, follows = (shown // 8 == one // 8 for one in (turn_up, shown[:, -LATEST, None]))
        ranks = shown % 8 + 8 * is_trump + 16 * follows
        tokens = self.role(roles) + self.value(shown) + self.rank(ranks)

        tokens = self.encoder(tokens, src_key_padding_mask=padding)
        scores = self.score(tokens[:, :HAND])[:, :, 0] * ~padding[:, :HAND]
        rest = self.rest(tokens[:, HAND])
        return rest[:, :ACTIONS].scatter_add(1, hand[:, :HAND], scores), rest[:, ACTIONS]


def main(minutes: float = 2, deals: int = 2000, out: str = "runs/transformer") -> None:
    """Train for some CPU-minutes, then play `deals` against each bot."""
    run = agents.train(
        network=Transformer,
        games=128,
        minibatch=1024,
        learning_rate=0.01,
        eval_deals=20,
        minutes=minutes,
        clock="cpu",
        threads=1,
        out=out,
    )
    entrant = {"transformer": run.policy}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
