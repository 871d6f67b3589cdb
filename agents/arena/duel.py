"""One agent against another, in this process: the quick measure that training uses."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from agents.arena.blocks import LARGEST_BLOCK, MOST_DEALS, Block, agent_seed, are_legal, play_block
from agents.arena.estimates import Estimate, Sums, rate, ratio
from bezique_env.agent import as_agent
from bezique_env.core.layout import Array
from bezique_env.errors import IllegalAction, whole_number
from bezique_env.game.view import Views
from bezique_env.rules import RulesLike, as_rules

__all__ = ["Duel", "duel"]


class Duel(NamedTuple):
    points: Estimate  # the lead a deal over the mean of the other sides
    win_rate: Estimate  # between equals, one over the number of sides


def duel(
    agent: Any,
    opponent: Any,
    rules: RulesLike = "two_player",
    deals: int = 1000,
    seed: int = 0,
    episode: str = "deal",
) -> Duel:
    """Play each shuffle with `agent` on each side in turn and `opponent` on all the others.

    Both are reseeded. Unlike in a tournament, an agent's error or illegal move is raised.
    """
    rules = as_rules(rules)
    deals = whole_number("deals", deals, 1, MOST_DEALS)
    seed = whole_number("seed", seed, 0, None)
    players = as_agent(agent), as_agent(opponent)
    for player in players:
        player.check_rules(rules)
    sides = np.arange(rules.sides)
    seatings = [
        tuple(int(rules.side_of(seat) != side) for seat in range(rules.players)) for side in sides
    ]

    def ask(number: int, views: Views, step: int) -> Array:
        actions = np.asarray(players[number].act(views))
        if actions.shape != (len(views),) or not are_legal(views, actions).all():
            raise IllegalAction(f"{players[number].name} did not give a legal action a view")
        return actions.astype(np.int64)

    def own(by_side: Array) -> Array:
        return by_side.reshape(-1, rules.sides, rules.sides)[:, sides, sides].sum(axis=1)

    points = wins = Sums()
    for first in range(0, deals, LARGEST_BLOCK):
        block = Block(0, first, min(LARGEST_BLOCK, deals - first))
        for number, player in enumerate(players):
            player.reset(agent_seed(seed, block, number))
        played = play_block(rules, episode, seed, block, seatings, ask)
        points = points.adding(own(played.margins), played.deals.reshape(-1, rules.sides).sum(1))
        wins = wins.adding(own(played.shares()), rules.sides)
    return Duel(ratio(points), rate(wins))
