"""An entry for the benchmark's `planes-v1`: the network `cards`, with the odds of each combination.

Plain learners find the trump sequence late, because its reward is far off. This network works out
from the planes how many points of future combinations each card is worth. PPO learns how far to
trust those estimates, and everything else. With `--enter`, the script enters the benchmark.
"""

from math import comb
from typing import Any, NamedTuple

import numpy as np
import torch
import tyro
from torch import Tensor, nn

import agents
import bezique_env as bz
from agents import benchmark
from agents.policy.networks import Cards

PLANES = bz.encoding("planes")
SUITS = "SHDC"
KINDS = SEQUENCE, MARRIAGE, BEZIQUE, DOUBLE_BEZIQUE, FOUR = range(5)
FAMILY = (0, 0, 1, 1, 2)  # of each kind; a card may serve once in each family
SETTINGS = {
    "games": 256,
    "minibatch": 2048,
    "learning_rate": 0.006,
    "gae_lambda": 0.8,
    "entropy": (0.16, 0.01),
    "precision": "float32",
}


class Combination(NamedTuple):
    """Something to declare. Each of its parts takes `copies` of the cards that the part lists."""

    kind: int
    points: int
    parts: list[list[str]]
    copies: int = 1
    in_trumps: int = 0  # further points, if the suit of its cards is trumps


COMBINATIONS = [
    *(Combination(SEQUENCE, 0, [[r + s] for r in "ATKQJ"], in_trumps=250) for s in SUITS),
    *(Combination(MARRIAGE, 20, [[r + s] for r in "KQ"], in_trumps=20) for s in SUITS),
    Combination(BEZIQUE, 40, [["QS"], ["JD"]]),
    Combination(DOUBLE_BEZIQUE, 500, [["QS"], ["JD"]], copies=2),
    *(
        Combination(FOUR, points, [[rank + s for s in SUITS]], copies=4)
        for rank, points in {"A": 100, "K": 80, "Q": 60, "J": 40}.items()
    ),
]


def chance_to_draw(draws: int, unseen: int, missing: int) -> float:
    """The chance that a seat's draws bring at least `missing` of some `unseen` cards."""
    pool = 2 * draws + 8  # the stock and the opponent's hand
    counts = range(missing, min(unseen, draws) + 1)
    ways = sum(comb(unseen, got) * comb(pool - unseen, draws - got) for got in counts)
    return ways / comb(pool, draws)


class Odds(nn.Module):
    """What each kind of combination would score if the seat kept every card for it."""

    def __init__(self) -> None:
        super().__init__()
        parts = [(one, cards) for one in COMBINATIONS for cards in one.parts]
        listed, spent = torch.zeros(len(parts), 32), torch.zeros(len(parts), 3, 32)
        for row, (one, cards) in enumerate(parts):
            ids = [bz.action_id(card) for card in cards]
            listed[row, ids] = 1
            # A king and a queen that are married can still go into the sequence.
            spent[row, FAMILY[one.kind], ids] = one.kind != SEQUENCE or cards[0][0] not in "KQ"
        owners = [COMBINATIONS.index(one) for one, _ in parts]
        bonuses = [[c.in_trumps * (c.parts[0][0][1] == s) for c in COMBINATIONS] for s in SUITS]
        chances = torch.tensor([chance_to_draw(*index) for index in np.ndindex(25, 9, 6)])

        def table(values: object) -> Tensor:
            return nn.Buffer(torch.as_tensor(values).float(), persistent=False)

        self.listed, self.spent = table(listed), table(spent.flatten(1))
        self.copies = table([one.copies for one, _ in parts])
        self.owners = table(torch.eye(len(COMBINATIONS))[owners])
        self.kinds = table(torch.eye(len(KINDS))[[one.kind for one in COMBINATIONS]])
        self.points, self.bonuses = table([one.points for one in COMBINATIONS]), table(bonuses)
        self.chances = table(chances.reshape(25, 9, 6).clamp(min=1e-9))

    def forward(self, seen: dict[str, Tensor], draws: Tensor) -> tuple[Tensor, Tensor]:
        """The expected points [n, kinds], and those lost with one card of each part [n, parts]."""
        unseen = 2 - seen["hand"] - seen["played"] - seen["turn_up"] - seen["known_1"]
        held = seen["hand"] @ self.listed.T - seen["used_0"].flatten(1) @ self.spent.T
        to_come, missing = (unseen @ self.listed.T).long(), (self.copies - held).long()
        now, without = (self.chances[draws, to_come, (missing + n).clamp(0, 5)] for n in (0, 1))
        points = (self.points + seen["trump"] @ self.bonuses) * (draws > 0)
        expected = points * (now.log() @ self.owners).exp()
        return expected @ self.kinds, (expected @ self.owners.T) * (1 - without / now)

    def by_card(self, lost: Tensor, weights: Tensor) -> Tensor:
        """The points lost by playing each card [n, 32], with a weight for each kind."""
        return (lost * (weights @ (self.owners @ self.kinds).T)) @ self.listed


class OddsNetwork(nn.Module):
    """`Cards`, whose logits fall by what a card is worth, and whose values add what may come."""

    def __init__(self, size: int, width: int = 96) -> None:
        super().__init__()
        self.cards, self.odds = Cards(size, width), Odds()
        self.hidden = nn.Linear(len(KINDS) + 2, width)
        self.trust = nn.Linear(width, 2 * len(KINDS))
        with torch.no_grad():
            self.trust.weight *= 0.1

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, values = self.cards(observations)
        seen = PLANES.split(observations)
        draws = (10 * seen["stock"][:, :1] + seen["stock"][:, 1:]).long() // 2
        expected, lost = self.odds(seen, draws)
        expected = expected / 100  # about the scale of the values
        situation = torch.cat([expected, draws / 12, (1 - draws / 4).clamp(min=0)], 1)
        in_policy, in_value = (1 + self.trust(self.hidden(situation).relu())).chunk(2, 1)
        costs = nn.functional.pad(self.odds.by_card(lost, in_policy), (0, len(bz.ACTIONS) - 32))
        return logits - 0.15 * costs, values + 0.6 * (expected * in_value).sum(1)


def main(
    minutes: float = 2,
    deals: int = 2000,
    out: str = "runs/combination-odds",
    enter: bool = False,
    jobs: int = 2,
) -> None:
    """Train for some CPU-minutes and play `deals`; or `enter` the benchmark, `jobs` at a time."""
    method: dict[str, Any] = {"network": OddsNetwork, "encoding": "planes", **SETTINGS}
    if enter:
        benchmark.enter("planes-v1", out, name="combination odds", jobs=jobs, **method)
        return
    run = agents.train(minutes=minutes, clock="cpu", threads=1, out=out, **method)
    entrant = {"odds": run.policy}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
