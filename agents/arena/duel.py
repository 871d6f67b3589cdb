"""One agent against another, in this process: the quick measure that training uses."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from agents._support.identity import is_users
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents._support.statistics.estimates import Estimate, Sums, rate, ratio
from agents.arena.blocks import (
    LARGEST_BLOCK,
    MOST_DEALS,
    TOURNAMENT_DEALS,
    Block,
    Outcomes,
    agent_seed,
    deal_block,
)
from agents.loading import load
from bezique_env import Agent, BeziqueError, turns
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
    own_deals: bool = True,
) -> Duel:
    """Play each shuffle with `agent` on each side in turn and `opponent` on all the others.

    Both are reseeded, and a user's bot plays as a copy in each seat. Unlike in a tournament, an
    agent's error or illegal move is raised. With `own_deals`, the deals are a tournament's.
    """
    rules = as_rules(rules)
    points = wins = Sums()
    squares = 0.0
    for ended in _outcomes([agent, opponent], rules, deals, seed, episode, own_deals, True):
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
    sealed: bool = True,
    partner: object = None,
) -> Iterator[tuple[Array, Array, Array]]:
    """A duel's samples, a block at a time, on the deals that `seed` gives a `GameArray`.

    For each shuffle, summed over its seatings: the agent's margin, the deals that were played,
    and the agent's share of the wins. With a `partner`, the two change places at each shuffle.
    """
    entrants = [agent, opponent] if partner is None else [agent, opponent, partner]
    ended = _outcomes(entrants, as_rules(rules), deals, seed, episode, False, sealed)
    return map(_by_shuffle, ended)


def _by_shuffle(ended: Outcomes) -> tuple[Array, Array, Array]:
    sides = ended.margins.shape[1]

    def own(by_side: Array) -> Array:
        return by_side.reshape(-1, sides, sides).trace(axis1=1, axis2=2)

    return own(ended.margins), ended.deals.reshape(-1, sides).sum(1), own(ended.shares())


def _outcomes(
    entrants: list[object],
    rules: Rules,
    deals: int,
    seed: int,
    episode: str,
    own_deals: bool,
    sealed: bool,
) -> Iterator[Outcomes]:
    deals = whole_number("deals", deals, 1, MOST_DEALS)
    seed = whole_number("seed", seed, 0, None)
    shuffling = seed + (TOURNAMENT_DEALS if own_deals else 0)
    seat = np.arange(rules.players)
    roles = (seat % rules.sides != np.arange(rules.sides)[:, None]).astype(np.int64)
    if len(entrants) > 2:
        halves = [np.where((roles == 0) & (seat // rules.sides == n), 2, roles) for n in (1, 0)]
        roles = np.concatenate(halves)
    with ExitStack() as stack:
        players: list[Agent] = []
        places: list[tuple[int, ...]] = []  # each one's role, and its number among any copies
        seatings = np.empty(roles.shape, np.int64)
        for role, given in enumerate(map(Reference.of, entrants)):
            seats = roles == role
            is_sealed = sealed and is_users(given)
            made = _copies(given, int(seats.sum()), stack) if is_sealed else [load(given)]
            seatings[seats] = len(players) + np.arange(len(made))
            places += [(role, copy) if copy else (role,) for copy in range(len(made))]
            players += made
        for player in players:
            player.check_rules(rules)

        for first in range(0, deals, LARGEST_BLOCK):
            block = Block(0, first, min(LARGEST_BLOCK, deals - first))
            for place, player in zip(places, players, strict=True):
                player.reset(agent_seed(seed, block, *place))
            games = deal_block(rules, episode, shuffling, block, rules.sides)
            deque(turns(games, players, np.resize(seatings, (len(games), rules.players))), maxlen=0)
            yield Outcomes.of(block, games)


def _copies(bot: Reference, count: int, stack: ExitStack) -> list[Agent]:
    """Each has classes and globals of its own, so none is shown two hands of a shuffle."""
    try:
        snapshot = Snapshot(bot)
    except Exception as error:
        raise BeziqueError(
            f"{bot.label} cannot be copied for each seat ({error}), so it would be shown both "
            "hands of a deal: name it as file.py:Class"
        ) from None
    return [load(stack.enter_context(snapshot.copy())) for _ in range(count)]
