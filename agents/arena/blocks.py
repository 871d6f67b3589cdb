"""Playing a block: a run of shuffles, each in every seating, side by side."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import NONE, Array
from bezique_env.game.view import Views
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT

LARGEST_BLOCK = 512
MOST_DEALS = 1 << 32  # each pairing has a range of this many shuffles to itself

Seating = tuple[int, ...]  # an agent's number for each seat
# (agent, views, step) -> an action for each view, or NONE where the agent forfeits
Ask = Callable[[int, Views, int], Array]


class Block(NamedTuple):
    pairing: int
    first: int
    deals: int


class Fault(NamedTuple):
    """Why a game was forfeited."""

    kind: str  # "raised", "illegal", "timeout" or "died"
    detail: str


@dataclass
class Played:
    """A finished block. Games are in order of deal, then of seating."""

    block: Block
    dealer: Array  # of the first deal
    scores: Array  # [games, sides]
    margins: Array  # [games, sides]
    winner: Array  # a side, or NONE
    deals: Array  # how many each game took
    forfeited: Array  # a seat, or NONE
    moves: Array  # [games, steps], padded with NONE
    actions: dict[int, Array]  # how often each agent took each action
    seconds: dict[int, float]
    faults: dict[int, Fault] = field(default_factory=dict)  # by game
    records: list[str] = field(default_factory=list)

    def shares(self) -> Array:
        """Each side's share of the win. All split a draw, and the others split a forfeit."""
        sides = self.scores.shape[1]
        each = np.arange(sides)
        shares = np.where(self.winner[:, None] == NONE, 1 / sides, self.winner[:, None] == each)
        lost = self.forfeited != NONE
        shares[lost] = (self.forfeited[lost, None] % sides != each) / (sides - 1)
        return shares


def agent_seed(seed: int, block: Block, agent: int) -> int:
    """An agent's seed for one block, whichever process plays it and whatever that played before."""
    sequence = np.random.SeedSequence(seed, spawn_key=(block.pairing, block.first, agent))
    return int(sequence.generate_state(1)[0])


def are_legal(views: Views, actions: Array) -> Array:
    """Which of these answers, one a view, are the ids of legal actions."""
    if actions.dtype.kind not in "iu":
        return np.zeros(len(views), np.bool_)
    exists = (actions >= 0) & (actions < ACTION_COUNT)
    ids = np.where(exists, actions, 0).astype(np.int64)
    return exists & ((views.records["legal"] >> ids) & 1 == 1)


def deal_block(rules: Rules, episode: str, seed: int, block: Block, copies: int) -> GameArray:
    """The block's shuffles, each repeated for so many seatings."""
    first_row = block.pairing * MOST_DEALS + block.first
    games = GameArray(
        rules, block.deals * copies, seed, episode=episode, draw="seat", first_row=first_row
    )
    shuffles = np.arange(block.deals)
    games.restart(shuffles)
    games.copy_rows(shuffles.repeat(copies), None)
    return games


def play_block(
    rules: Rules, episode: str, seed: int, block: Block, seatings: Sequence[Seating], ask: Ask
) -> Played:
    """Play every game to its end. The caller has reseeded the agents."""
    games = deal_block(rules, episode, seed, block, len(seatings))
    dealer = games.states["table"]["dealer"].astype(np.int64)
    seated = np.tile(seatings, (block.deals, 1))
    forfeited = np.full(len(games), NONE)
    seconds = dict.fromkeys(np.unique(seatings).tolist(), 0.0)
    counts = {agent: np.zeros(ACTION_COUNT + 1, np.int64) for agent in seconds}
    steps: list[Array] = []

    live = games.all_rows
    while len(live):
        seats = games.to_move
        movers = seated[live, seats[live]]
        chosen = np.full(len(games), NONE, np.int8)
        for agent in seconds:
            rows = live[movers == agent]
            if len(rows):
                views = games.views(rows)
                started = time.perf_counter()
                chosen[rows] = actions = ask(agent, views, len(steps))
                seconds[agent] += time.perf_counter() - started
                counts[agent] += np.bincount(actions - NONE, minlength=ACTION_COUNT + 1)
        steps.append(chosen)
        failed = chosen[live] == NONE
        for row in live[failed]:
            forfeited[row] = seats[row]
            games.forfeit(row, seats[row])
        live = live[~failed]
        live = live[~games.advance(live, chosen[live]).done]

    deals = games.states["table"]["deal_number"] + 1
    taken = {agent: count[1:] for agent, count in counts.items()}  # less the forfeits
    moves = np.stack(steps, axis=1)
    return Played(block, dealer, *games.results(), deals, forfeited, moves, taken, seconds)
