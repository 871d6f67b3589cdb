"""A block: a run of shuffles, each dealt once for every seating. These are duplicate deals."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from agents._support.references.observing import Touch
from agents._support.runtime.process import Fault
from agents.language import Call, Usage
from bezique_env import ACTIONS, GameArray, Rules
from bezique_env.batch.rollout import Turn
from bezique_env.core.layout import NONE, Array
from bezique_env.rules.actions import FIRST_COMBINATION, PASS
from bezique_env.rules.cards import CARDS

LARGEST_BLOCK = 512
MOST_DEALS = 1 << 32  # each pairing has a range of this many shuffles to itself
# Added to a user's seed. A seed of over 64 bits is hashed, so these deals are no game's or batch's.
TOURNAMENT_DEALS, EXPERIMENT_DEALS = 1 << 200, 1 << 201

Seating = tuple[int, ...]  # an entrant's number for each seat

DECLARATIONS = [name.partition(":")[0] for name in ACTIONS[FIRST_COMBINATION:PASS]]
# Where a lead comes from. "tricks" are those played while there is a stock.
SOURCES = (
    "tricks",
    "endgame",
    *dict.fromkeys(DECLARATIONS),
    "carte_blanche",
    "fines",
    "settlement",
)
_SEVEN, _CARTE_BLANCHE, _FINES, _SETTLEMENT = map(SOURCES.index, ("seven", *SOURCES[-3:]))
# By action. A pass or a forfeit (the last two) scores nothing of its own.
_SOURCE_OF = np.array([0] * FIRST_COMBINATION + [*map(SOURCES.index, DECLARATIONS), 0, 0])
_IS_SEVEN = np.array([*(card[0] == "7" for card in CARDS), False])  # the last is no turn-up


class Block(NamedTuple):
    pairing: int
    first: int
    deals: int


@dataclass
class Outcomes:
    """How a block's games ended, in order of deal and then of seating."""

    block: Block
    dealer: Array  # of the first deal
    scores: Array  # [games, sides]
    margins: Array  # [games, sides]
    winner: Array  # a side, or NONE
    deals: Array  # how many each game took
    forfeited: Array  # a seat, or NONE

    @classmethod
    def of(cls, block: Block, games: GameArray, forfeited: Array | None = None) -> Outcomes:
        """Read off finished games."""
        table = games.states["table"]
        number = table["deal_number"].astype(np.int64)
        dealer = (table["dealer"] - number) % games.rules.players
        forfeited = np.full(len(games), NONE) if forfeited is None else forfeited
        return cls(block, dealer, *games.results(), number + 1, forfeited)

    def shares(self) -> Array:
        """Each side's share of the win. All split a draw, and the others split a forfeit."""
        sides = self.scores.shape[1]
        each = np.arange(sides)
        shares = np.where(self.winner[:, None] == NONE, 1 / sides, self.winner[:, None] == each)
        lost = self.forfeited != NONE
        shares[lost] = (self.forfeited[lost, None] % sides != each) / (sides - 1)
        return shares


@dataclass
class Played:
    """A block of a tournament: its outcomes, and all else that is counted of it."""

    outcomes: Outcomes
    moves: Array  # [games, turns], padded with NONE
    sources: Array  # [seatings, sides, SOURCES]: the margins, summed over the shuffles
    actions: dict[int, Array]  # how often each entrant took each action
    seconds: dict[int, float]
    faults: dict[int, Fault]  # by game
    records: list[str] = field(default_factory=list)
    usage: dict[int, Usage] = field(default_factory=dict)  # of the entrants that asked a model
    calls: list[tuple[int, Call]] = field(default_factory=list)  # by whom, if records are kept
    touched: dict[int, set[Touch]] = field(default_factory=dict)  # by each user's code


def agent_seed(seed: int, block: Block, *agent: int) -> int:
    """An agent's seed for one block, whichever process plays it and whatever that played before."""
    sequence = np.random.SeedSequence(seed, spawn_key=(block.pairing, block.first, *agent))
    return int(sequence.generate_state(1)[0])


def deal_block(
    rules: Rules, episode: str, seed: int, block: Block, copies: int, illegal: str = "raise"
) -> GameArray:
    """The block's shuffles, each repeated for so many seatings."""
    games = GameArray(
        rules,
        block.deals * copies,
        seed,
        episode=episode,
        draw="seat",
        illegal=illegal,
        first_row=block.pairing * MOST_DEALS + block.first,
    )
    shuffles = np.arange(block.deals)
    games.restart(shuffles)
    games.copy_rows(shuffles.repeat(copies), None)
    return games


class Ledger:
    """Watches games being played, and books each point that is scored to its source."""

    def __init__(self, games: GameArray) -> None:
        self.rules, self.table = games.rules, games.states["table"]
        self.scores = self.table["scores"][:, : self.rules.sides]
        self.points = np.zeros((len(games), len(SOURCES), self.rules.sides), np.int64)
        self.booked = np.zeros(self.scores.shape, np.int64)
        self.stock, self.deal = self.table["stock_size"].copy(), self.table["deal_number"].copy()
        self._book_seven(games.all_rows)
        self._book_carte_blanche(games.all_rows)

    def add(self, turn: Turn) -> None:
        """Book a turn's points. A move also brings about the draws and the deal that follow it."""
        rows, table = turn.rows, self.table
        stock, deal = table["stock_size"].copy(), table["deal_number"].copy()
        is_dealt = deal != self.deal
        if is_dealt.any():
            self._book_seven(np.flatnonzero(is_dealt))
        if self.rules.carte_blanche:
            self._book_carte_blanche(np.flatnonzero(is_dealt | (stock != self.stock)))
        sources = _SOURCE_OF[turn.actions] + (self.stock[rows] == 0)
        scores = self.scores.astype(np.int64)
        self.points[rows, sources] += (scores - self.booked)[rows]
        self.booked, self.stock, self.deal = scores, stock, deal

    def margins(self, outcomes: Outcomes) -> Array:
        """`[games, sides, SOURCES]`, summing to each margin.

        A settlement or a forfeit takes the place of the lead, and is booked as the difference.
        """
        sides = self.rules.sides
        leads = self.points * sides - self.points.sum(axis=2, keepdims=True)
        rest = np.rint(outcomes.margins * (sides - 1)).astype(np.int64) - leads.sum(axis=1)
        ending = np.where(outcomes.forfeited == NONE, _SETTLEMENT, _FINES)
        leads[np.arange(len(leads)), ending] = rest
        return leads.transpose(0, 2, 1) / (sides - 1)

    def _book_seven(self, rows: Array) -> None:
        rows = rows[_IS_SEVEN[self.table["turn_up"][rows]]]
        self._book(rows, self.table["dealer"][rows], _SEVEN, self.rules.values["seven"])

    def _book_carte_blanche(self, rows: Array) -> None:
        for seat in range(self.rules.players):
            still = rows[self.table["seats"]["carte_blanche"][rows, seat]]
            self._book(still, seat, _CARTE_BLANCHE, self.rules.carte_blanche)

    def _book(self, rows: Array, seats: Array | int, source: int, points: int) -> None:
        sides = seats % self.rules.sides
        self.points[rows, source, sides] += points
        self.booked[rows, sides] += points
