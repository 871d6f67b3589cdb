"""What a tournament remembers of its games. Its size does not grow with their number."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agents.arena.blocks import Played
from agents.arena.estimates import Sums
from agents.arena.plan import Pairing, Plan
from agents.arena.ratings import Meetings
from bezique_env.core.layout import NONE, Array
from bezique_env.rules.actions import ACTION_COUNT

BATCHES = 256  # shuffles are dealt round into so many batches, which the bootstrap reweights


def key(figure: str, *numbers: int) -> str:
    """The name of a running sum: `points` or `wins` of a contestant, perhaps in one position;
    `lead` or `ahead` of one contestant over a later one."""
    return "/".join([figure, *map(str, numbers)])


@dataclass
class PairingTally:
    batches: Array  # [batches, 1 + pairs]: games, and those that each pair's first finished ahead
    sums: dict[str, Sums] = field(default_factory=dict)

    def add(self, name: str, x: Array, y: Array | float = 1.0) -> None:
        self.sums[name] = self.sums.get(name, Sums()).adding(x, y)


@dataclass
class AgentTally:
    actions: Array = field(default_factory=lambda: np.zeros(ACTION_COUNT, np.int64))
    seconds: float = 0.0
    deals: int = 0  # counted once for each seat that it held
    forfeits: dict[str, dict[str, Any]] = field(default_factory=dict)  # by cause


class Tally:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.blocks = self.shuffles = self.games = 0
        rows = min(BATCHES, plan.deals)
        self.pairings = [
            PairingTally(np.zeros((rows, 1 + len(_pairs(pairing))))) for pairing in plan.pairings
        ]
        self.agents = [AgentTally() for _ in plan.entrants]
        self.telling: dict[str, dict[str, Any]] = {}  # games worth a replay, by why

    def add(self, played: Played) -> None:
        self.blocks += 1
        self.shuffles += played.block.deals
        self.games += len(played.winner)
        self._add_results(played)
        self._add_conduct(played)
        self._add_telling(played)

    def meetings(self) -> list[Meetings]:
        filled = (tally.batches[tally.batches[:, 0] > 0] for tally in self.pairings)
        return [
            Meetings(_pairs(pairing), batches[:, 1:], batches[:, 0])
            for pairing, batches in zip(self.plan.pairings, filled, strict=True)
        ]

    def to_dict(self) -> dict[str, Any]:
        return {
            "counts": [self.blocks, self.shuffles, self.games],
            "pairings": [{"batches": p.batches.tolist(), "sums": p.sums} for p in self.pairings],
            "agents": [{**vars(one), "actions": one.actions.tolist()} for one in self.agents],
            "telling": self.telling,
        }

    @classmethod
    def from_dict(cls, plan: Plan, saved: dict[str, Any]) -> Tally:
        tally = cls(plan)
        tally.blocks, tally.shuffles, tally.games = saved["counts"]
        for pairing, kept in zip(tally.pairings, saved["pairings"], strict=True):
            pairing.batches[:] = kept["batches"]
            pairing.sums = {name: Sums(*sums) for name, sums in kept["sums"].items()}
        tally.agents = [
            AgentTally(**{**kept, "actions": np.array(kept["actions"])}) for kept in saved["agents"]
        ]
        tally.telling = saved["telling"]
        return tally

    def _add_results(self, played: Played) -> None:
        block, sides = played.block, self.plan.rules.sides
        pairing, tally = self.plan.pairings[block.pairing], self.pairings[block.pairing]
        # Each array is [shuffles, seatings, sides].
        shape = (block.deals, len(pairing.seatings), -1)
        margins, shares = played.margins.reshape(shape), played.shares().reshape(shape)
        deals = played.deals.reshape(shape)
        positions = (np.arange(sides) - played.dealer.reshape(shape) - 1) % sides

        def total(values: Array, weights: Array) -> Array:
            return (values * weights).sum(axis=(1, 2))

        for contestant in pairing.contestants:
            own = np.broadcast_to(pairing.sides == contestant, margins.shape)
            places: dict[tuple[int, ...], Array] = {(contestant,): own}
            places |= {(contestant, place): own & (positions == place) for place in range(sides)}
            for place, mine in places.items():
                tally.add(key("points", *place), total(margins, mine), total(deals, mine))
                tally.add(key("wins", *place), total(shares, mine), mine.sum(axis=(1, 2)))

        seatings = len(pairing.seatings)
        batch = (block.first + np.arange(block.deals)) % BATCHES
        np.add.at(tally.batches[:, 0], batch, seatings)
        # The winner comes first even where a tie-break has passed over a higher score.
        standing = np.where(played.winner.reshape(shape) == np.arange(sides), np.inf, margins)
        mine, theirs = standing[..., :, None], standing[..., None, :]
        ahead = (mine > theirs) + (mine == theirs) / 2
        gap = (margins[..., :, None] - margins[..., None, :]) * (sides - 1) / sides
        for column, (a, b) in enumerate(_pairs(pairing), 1):
            facing = (pairing.sides == a)[:, :, None] & (pairing.sides == b)[:, None, :]
            weights = facing / facing.sum(axis=(1, 2), keepdims=True)
            won = (ahead * weights).sum(axis=(1, 2, 3))
            tally.add(key("lead", a, b), (gap * weights).sum(axis=(1, 2, 3)), deals.sum((1, 2)))
            tally.add(key("ahead", a, b), won / seatings)
            np.add.at(tally.batches[:, column], batch, won)

    def _add_conduct(self, played: Played) -> None:
        seatings = self.plan.pairings[played.block.pairing].seatings
        seated = np.tile(seatings, (played.block.deals, 1))
        for number, actions in played.actions.items():
            agent = self.agents[number]
            agent.actions += actions
            agent.seconds += played.seconds[number]
            agent.deals += int((played.deals * (seated == number).sum(axis=1)).sum())
        for row, fault in sorted(played.faults.items()):
            forfeits = self.agents[seated[row, played.forfeited[row]]].forfeits
            first = {"detail": fault.detail, **self._place(played, row)}
            forfeits.setdefault(fault.kind, {"games": 0, "first": first})["games"] += 1

    def _add_telling(self, played: Played) -> None:
        is_forfeit, best = played.forfeited != NONE, played.margins.max(axis=1)
        is_won = ~is_forfeit & (played.winner != NONE)
        merits = {
            "widest win": np.where(is_won, best, -np.inf),
            "closest win": np.where(is_won, -best, -np.inf),
            "best losing score": np.where(is_won, np.sort(played.scores)[:, -2], -np.inf),
            "first forfeit": np.where(is_forfeit, 0, -np.inf),
        }
        for why, merit in merits.items():
            row = int(merit.argmax())
            if merit[row] > self.telling.get(why, {"merit": -np.inf})["merit"]:
                self.telling[why] = {
                    "merit": float(merit[row]),
                    "scores": played.scores[row].tolist(),
                    "game": {
                        **self._place(played, row),
                        "moves": [move for move in played.moves[row].tolist() if move != NONE],
                        "forfeited": int(played.forfeited[row]),
                    },
                }

    def _place(self, played: Played, row: int) -> dict[str, int]:
        block = played.block
        deal, seating = divmod(row, len(self.plan.pairings[block.pairing].seatings))
        return {"pairing": block.pairing, "deal": block.first + deal, "seating": seating}


def _pairs(pairing: Pairing) -> list[tuple[int, int]]:
    return list(itertools.combinations(sorted(pairing.contestants), 2))
