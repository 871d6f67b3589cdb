"""Who plays whom, in which seats and on which shuffles. A plan fixes every game."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from agents._support.runtime.process import Limits
from agents._support.statistics.estimates import Sprt
from agents.arena.blocks import (
    LARGEST_BLOCK,
    TOURNAMENT_DEALS,
    Block,
    Seating,
    agent_seed,
    deal_block,
)
from agents.arena.entrants import MOST_ENTRANTS, Entrant
from bezique_env import BeziqueError, GameArray, Rules
from bezique_env.core.layout import NONE, Array
from bezique_env.errors import did_you_mean
from bezique_env.records import Record

SMALLEST_BLOCK = 8
MOST_PAIRINGS = 20_000

Group = tuple[int, ...]


class Pairing(NamedTuple):
    """The contestants that share a table, and every way of seating them."""

    contestants: Group
    seatings: list[Seating]
    sides: Array  # [seatings, sides]: the contestant on each side

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(sorted(self.contestants), 2))


@dataclass(frozen=True)
class TournamentPlan:
    """A *contestant* is what gets ranked: an entrant, or under cross-play a pair of partners.

    An extended tournament keeps the numbers of its earlier contestants and pairings, since a
    pairing's number picks its shuffles.
    """

    entrants: tuple[Entrant, ...]
    rules: Rules
    episode: str
    deals: int
    seed: int
    cross_play: bool = False
    pairs: tuple[tuple[str, ...], ...] = ()  # chosen partners, by name
    same_deals: bool = False
    sealed: bool = True
    own_deals: bool = True  # or those that a `Batch` has under the same seed
    sprt: Sprt | None = None
    records: bool = False
    limits: Limits = Limits(None, None)  # noqa: RUF009
    earlier_contestants: tuple[Group, ...] = ()
    earlier_pairings: tuple[Group, ...] = ()

    @cached_property
    def contestants(self) -> list[Group]:
        """Each as two entrants: partners, or the same one twice."""
        teams: list[Group] = [(number, number) for number in range(len(self.entrants))]
        if self.cross_play:
            mixing = [number for number, one in enumerate(self.entrants) if not one.in_field]
            teams += itertools.combinations(mixing, 2)
        numbers = {one.name: number for number, one in enumerate(self.entrants) if not one.in_field}
        for name in itertools.chain(*self.pairs):
            if name not in numbers:
                hint = did_you_mean(name, numbers)
                raise BeziqueError(f"a pair is two of the agents, and {name!r} is none: {hint}")
        teams += (tuple(sorted(numbers[name] for name in pair)) for pair in self.pairs)
        if len(teams) > MOST_ENTRANTS:
            raise BeziqueError(f"that makes {len(teams):,} pairs, and at most {MOST_ENTRANTS} play")
        return list(dict.fromkeys([*self.earlier_contestants, *teams]))

    @cached_property
    def names(self) -> list[str]:
        name = [entrant.name for entrant in self.entrants]
        return [name[a] if a == b else f"{name[a]} + {name[b]}" for a, b in self.contestants]

    @cached_property
    def field(self) -> list[int]:
        """The contestants whom a gauntlet's challengers play."""
        return [n for n, team in enumerate(self.contestants) if self.entrants[team[0]].in_field]

    @property
    def objective(self) -> str:
        """The figure that ranks: points in a deal, and wins in a match or a sequential test."""
        return "wins" if self.episode == "match" or self.sprt else "points"

    @cached_property
    def anchor(self) -> int | None:
        anchors = ((n, n) for n, entrant in enumerate(self.entrants) if entrant.is_anchor)
        return next(map(self.contestants.index, anchors), None)

    @cached_property
    def pairings(self) -> list[Pairing]:
        met = {frozenset(group) for group in self.earlier_pairings}
        new = (group for group in self._groups() if frozenset(group) not in met)
        groups = [*self.earlier_pairings, *itertools.islice(new, MOST_PAIRINGS + 1)]
        if len(groups) > MOST_PAIRINGS:
            raise BeziqueError(
                f"that makes over {MOST_PAIRINGS:,} pairings: enter fewer agents, "
                "or play them against a fixed field"
            )
        return [self._seated(group) for group in groups]

    def blocks(self, done: Sequence[int]) -> Iterator[Block]:
        """The blocks that are left once each pairing has had `done` shuffles. They go abreast."""
        for first, deals in block_spans(self.deals):
            for pairing, had in enumerate(done):
                if (start := max(first, had)) < first + deals:
                    yield Block(pairing, start, first + deals - start)

    def deal(self, block: Block) -> GameArray:
        """A block's games, before their first move."""
        seatings = len(self.pairings[block.pairing].seatings)
        return self._dealt(block, seatings, "forfeit")

    def seeds(self, block: Block, entrant: int, copy: int) -> tuple[int, int]:
        """For one of an entrant's players: its own seed, and that of the global generators.

        With the same deals a seed goes by the place at the table, so that challengers also share
        the luck of their opponents' choices.
        """
        present = list(dict.fromkeys(self.pairings[block.pairing].seatings[0]))
        users = [number for number in sorted(present) if self.entrants[number].is_users]
        if self.same_deals:
            places = present.index(entrant), len(present) + present.index(entrant)
        else:
            places = entrant, len(self.entrants) + [*users, entrant].index(entrant)
        more, shuffles = (copy,) if copy else (), self._shuffles(block)
        own, shared = (agent_seed(self.seed, shuffles, place, *more) for place in places)
        return own, shared

    def record(
        self, pairing: int, deal: int, seating: int, moves: Iterable[int], forfeited: int
    ) -> Record:
        """One of the games, played again from its moves."""
        game = self._dealt(Block(pairing, deal, 1), 1, "raise").game(0)
        for action in moves:
            if action != NONE:
                game.play(action)
        if forfeited != NONE:
            game.forfeit(forfeited)
        players = [self.entrants[one].name for one in self.pairings[pairing].seatings[seating]]
        notes = {"pairing": pairing, "deal": deal, "seating": seating}
        return Record.from_game(game, players=players, notes=notes)

    def to_dict(self) -> dict[str, Any]:
        """The settings that decide the results."""
        return {
            "format": "sprt" if self.sprt else "gauntlet" if self.field else "round_robin",
            "agents": [entrant.to_dict() for entrant in self.entrants],
            "against": [entrant.name for entrant in self.entrants if entrant.in_field],
            "rules": self.rules.to_dict(),
            "episode": self.episode,
            "deals": self.deals,
            "seed": self.seed,
            "cross_play": self.cross_play,
            "same_deals": self.same_deals,
            "sealed": self.sealed,
            "own_deals": self.own_deals,
            "sprt": self.sprt._asdict() if self.sprt else None,
            "records": self.records,
        }

    def _dealt(self, block: Block, copies: int, illegal: str) -> GameArray:
        seed = self.seed + (TOURNAMENT_DEALS if self.own_deals else 0)
        return deal_block(self.rules, self.episode, seed, self._shuffles(block), copies, illegal)

    def _shuffles(self, block: Block) -> Block:
        return block._replace(pairing=0) if self.same_deals else block

    def _groups(self) -> Iterator[Group]:
        everybody, field = range(len(self.contestants)), self.field
        if not field:
            yield from itertools.combinations(everybody, min(self.rules.sides, len(everybody)))
            return
        for challenger in everybody:
            if challenger not in field:
                for others in itertools.combinations(field, min(self.rules.sides - 1, len(field))):
                    yield (challenger, *others)

    def _seated(self, group: Group) -> Pairing:
        """Every seating that includes the whole group. With seats to spare, some play twice."""
        by_seating: dict[Seating, Group] = {}
        for sides in itertools.product(group, repeat=self.rules.sides):
            if len(set(sides)) == len(group):
                teams = [self.contestants[contestant] for contestant in sides]
                # Mixed partners also change places with each other.
                for partners in itertools.product(*((team, team[::-1]) for team in teams)):
                    seats = (*(pair[0] for pair in partners), *(pair[1] for pair in partners))
                    by_seating[seats[: self.rules.players]] = sides
        return Pairing(group, list(by_seating), np.array(list(by_seating.values())))


def block_spans(deals: int) -> Iterator[tuple[int, int]]:
    """The first shuffle and size of each block. They depend on nothing but the place in the run.

    Early blocks are small, so that slow agents spread over the jobs and a sequential test can
    stop soon. Later ones are large, for speed.
    """
    first = 0
    while first < deals:
        size = block_size(first)
        yield first, min(size, deals - first)
        first += size


def block_size(shuffle: int) -> int:
    """The size of the block that holds a shuffle. It starts at a multiple of that."""
    return min(max((1 << shuffle.bit_length()) // 16, SMALLEST_BLOCK), LARGEST_BLOCK)
