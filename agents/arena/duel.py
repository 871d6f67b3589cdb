"""One agent against another, in this process: the quick measure that training uses."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agents._support.statistics.estimates import Estimate, Sums, rate, ratio
from agents.arena.blocks import LARGEST_BLOCK, MOST_DEALS, Block, Outcomes, agent_seed, deal_block
from bezique_env import turns
from bezique_env.agent import as_agent
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number
from bezique_env.rules import Rules, RulesLike, as_rules

__all__ = ["Duel", "duel"]


class Duel(NamedTuple):
    points: Estimate  # the lead per deal over the mean of the other sides
    win_rate: Estimate  # between equals, one over the number of sides


def duel(
    agent: object,
    opponent: object,
    rules: RulesLike = "two_player",
    deals: int = 1000,
    seed: int = 0,
    episode: str = "deal",
) -> Duel:
    """Play each shuffle with `agent` on each side in turn and `opponent` on all the others.

    Both are reseeded. Unlike in a tournament, an agent's error or illegal move is raised.
    """
    rules = as_rules(rules)
    points = wins = Sums()
    squares = 0.0
    for ended in _outcomes(agent, opponent, rules, deals, seed, episode):
        margins, played, shares = _by_shuffle(ended)
        points, wins = points.adding(margins, played), wins.adding(shares, rules.sides)
        squares += float(((ended.margins[:, 0] / ended.deals) ** 2).sum())
    is_exact = agent is opponent or (isinstance(agent, str) and agent == opponent)
    unseen = 0.0 if is_exact else max(math.sqrt(squares / wins.y), 1.0)
    return Duel(ratio(points, unseen=unseen), rate(wins))


def shuffles(
    agent: object,
    opponent: object,
    rules: RulesLike = "two_player",
    deals: int = 1000,
    seed: int = 0,
    episode: str = "deal",
) -> Iterator[tuple[Array, Array, Array]]:
    """A duel's samples, a block at a time.

    For each shuffle, summed over its seatings: the agent's margin, the deals that were played,
    and the agent's share of the wins.
    """
    return map(_by_shuffle, _outcomes(agent, opponent, as_rules(rules), deals, seed, episode))


def _by_shuffle(ended: Outcomes) -> tuple[Array, Array, Array]:
    sides = ended.margins.shape[1]

    def own(by_side: Array) -> Array:
        return by_side.reshape(-1, sides, sides).trace(axis1=1, axis2=2)

    return own(ended.margins), ended.deals.reshape(-1, sides).sum(1), own(ended.shares())


def _outcomes(
    agent: object, opponent: object, rules: Rules, deals: int, seed: int, episode: str
) -> Iterator[Outcomes]:
    deals = whole_number("deals", deals, 1, MOST_DEALS)
    seed = whole_number("seed", seed, 0, None)
    players = as_agent(agent), as_agent(opponent)
    for player in players:
        player.check_rules(rules)
    sides = np.arange(rules.sides)
    seatings = (np.arange(rules.players) % rules.sides != sides[:, None]).astype(np.int64)

    for first in range(0, deals, LARGEST_BLOCK):
        block = Block(0, first, min(LARGEST_BLOCK, deals - first))
        for number, player in enumerate(players):
            player.reset(agent_seed(seed, block, number))
        games = deal_block(rules, episode, seed, block, rules.sides)
        deque(turns(games, players, np.tile(seatings, (block.deals, 1))), maxlen=0)
        yield Outcomes.of(block, games)
