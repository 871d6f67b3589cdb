"""What a tournament remembers of its games. Its size does not grow with their number."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from agents._support.statistics.estimates import Estimate, Sums, power_sums, rate, ratio
from agents._support.statistics.ratings import Meetings
from agents.arena.blocks import SOURCES, Block, Outcomes, Played
from agents.arena.plan import Pairing, TournamentPlan
from agents.language import Usage
from bezique_env.core.layout import NONE, Array
from bezique_env.rules.actions import ACTION_COUNT

BATCHES = 256  # shuffles are dealt round into so many, which stay independent across pairings
FORFEIT = "first forfeit"  # with an entrant's number, the reason for a highlight
UNRECORDED = "unrecorded"  # the source of points from games whose sources were not kept

# `points` or `wins` of a contestant, perhaps in one position; `lead` or `ahead` of one contestant
# over a later one. Each is a total over a total, such as points over deals.
Figure = tuple[str, *tuple[int, ...]]
_RATES = ("wins", "ahead")


@dataclass
class Place:
    """Which game."""

    pairing: int
    deal: int
    seating: int


@dataclass
class Incident(Place):
    detail: str
    number: int | None = None  # among the tournament's games, from 1, if that was kept


@dataclass
class Forfeits:
    games: int
    first: Incident


@dataclass
class Conduct:
    """What one entrant did."""

    actions: list[int] = field(default_factory=lambda: [0] * ACTION_COUNT)
    seconds: float = 0.0
    deals: int = 0  # counted once for each seat that it held
    forfeits: dict[str, Forfeits] = field(default_factory=dict)  # by cause
    model: Usage | None = None  # if it asks a language model


@dataclass
class Moves(Place):
    moves: list[int]
    forfeited: int


@dataclass
class Highlight:
    """The game that best deserves a replay, for one reason."""

    merit: float
    scores: list[int]
    game: Moves
    number: int | None = None  # as for an `Incident`


@dataclass
class Notes:
    """All that is counted of the games and is not in their rows of `games.csv`."""

    counts: tuple[int, int, int] = (0, 0, 0)  # blocks, shuffles and games
    agents: list[Conduct] = field(default_factory=list)
    telling: dict[str, Highlight] = field(default_factory=dict)  # by reason
    sources: dict[str, dict[str, float]] = field(default_factory=dict)  # by figure
    transcript_bytes: int = 0  # how much of the transcripts is of the games counted


class Tally:
    """Running sums of every figure, and `notes`, which a stored tournament may supply."""

    def __init__(self, plan: TournamentPlan, notes: Notes | None = None) -> None:
        self.plan, self.notes = plan, notes or Notes()
        self.notes.agents += [Conduct() for _ in plan.entrants[len(self.notes.agents) :]]
        self.done = [0] * len(plan.pairings)  # shuffles
        self.games = 0
        self._squares = 0.0  # of each game's margin, in points per deal
        self.scores: Counter[float] = Counter()  # of a sequential test: shuffles by the first's
        self._sums: dict[Figure, dict[int, Array]] = defaultdict(dict)  # by pairing
        self._batches: dict[Figure, Array] = defaultdict(lambda: np.zeros((2, BATCHES)))

    def add(self, played: Played) -> None:
        """Count a block that has just been played."""
        self.add_outcomes(played.outcomes)
        self.notes.counts = self.notes.counts[0] + 1, sum(self.done), self.games
        self._add_sources(played)
        self._add_conduct(played)
        self._add_highlights(played)

    def add_outcomes(self, ended: Outcomes) -> None:
        """Count what `games.csv` holds of a block."""
        block, plan = ended.block, self.plan
        self.done[block.pairing] += block.deals
        self.games += len(ended.winner)
        self._squares += float(((ended.margins[:, 0] / ended.deals) ** 2).sum())
        samples = _samples(plan.pairings[block.pairing], ended)
        xs, ys = np.array(list(samples.values()), float).transpose(1, 0, 2)
        batch = (block.first + np.arange(block.deals)) % BATCHES
        for figure, x, y, powers in zip(samples, xs, ys, power_sums(xs, ys), strict=True):
            sums = self._sums[figure]
            sums[block.pairing] = sums.get(block.pairing, 0) + powers
            if plan.same_deals or figure[0] == "ahead" or len(figure) == 2:
                self._batches[figure] += [np.bincount(batch, one, BATCHES) for one in (x, y)]
        if plan.sprt:
            won, games = samples["ahead", 0, 1]
            self.scores.update((won / games).round(9).tolist())

    def has(self, figure: Figure) -> bool:
        return figure in self._sums

    def totals(self, figure: Figure) -> Sums:
        return Sums(np.sum(list(self._sums[figure].values()), axis=0))

    def estimate(self, figure: Figure) -> Estimate:
        """Pairings are independent, unless they share their shuffles: then only batches are."""
        groups = [Sums(powers) for _, powers in sorted(self._sums[figure].items())]
        if self.plan.same_deals and len(groups) > 1:
            groups = [Sums().adding(*self._filled(figure))]
        if figure[0] not in _RATES:
            met = (self.plan.pairings[number].contestants for number in self._sums[figure])
            unseen = self._unseen("points", {one for group in met for one in group})
            return ratio(
                *groups, unseen=unseen * sum(one.n for one in groups) / max(self.done) / len(groups)
            )
        totals = self.totals(figure)
        return rate(*groups, sweep=totals.y / totals.n)

    def contrast(self, kind: str, weights: dict[int, float]) -> Estimate:
        """A weighted sum of contestants' `points` or `wins`, paired batch by batch."""
        mean, errors = 0.0, np.zeros(1)
        for contestant, weight in weights.items():
            x, y = self._filled((kind, contestant))
            own = x.sum() / y.sum()
            mean, errors = mean + weight * own, errors + weight * (x - own * y) / y.sum()
        _, low, high = ratio(
            Sums().adding(errors.round(12) * len(errors)),
            unseen=self._unseen(kind, weights) * len(errors) / max(self.done),
        )
        half = (high - low) / 2
        return Estimate(float(mean), float(mean - half), float(mean + half))

    def sources(self, figure: Figure) -> dict[str, float]:
        """The parts of a `points` or `lead`, which sum to it."""
        totals, booked = self.totals(figure), self.notes.sources.get(_name(figure), {})
        parts = {name: booked[name] for name in SOURCES if name in booked}
        if abs(rest := totals.x - sum(parts.values())) > 0.01:
            parts[UNRECORDED] = rest
        return {name: points / totals.y for name, points in parts.items()}

    def meetings(self) -> Meetings:
        figures = sorted(figure for figure in self._sums if figure[0] == "ahead")
        won, games = np.stack([self._filled(figure) for figure in figures], axis=2)
        sweep = [(sums := self.totals(figure)).y / sums.n for figure in figures]
        return Meetings([figure[1:] for figure in figures], won, games, np.array(sweep))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.notes)

    def _unseen(self, kind: str, contestants: Iterable[int]) -> float:
        """How far a shuffle might lie from others that are all alike: 0 between copies."""
        numbers = {one for team in contestants for one in self.plan.contestants[team]}
        first, *others = (self.plan.entrants[number].fingerprint for number in numbers)
        if first and all(other == first for other in others):
            return 0.0
        return 1.0 if kind in _RATES else max(math.sqrt(self._squares / self.games), 1.0)

    def _filled(self, figure: Figure) -> Array:
        return self._batches[figure][:, : max(self.done)]

    def _add_sources(self, played: Played) -> None:
        pairing, margins = self.plan.pairings[played.outcomes.block.pairing], played.sources
        parts: dict[Figure, Array] = {
            ("points", one): margins[pairing.sides == one].sum(axis=0)
            for one in pairing.contestants
        }
        for a, b in pairing.pairs:
            parts["lead", a, b] = np.einsum("ts,tsk->k", _lead_weights(pairing, a, b), margins)
        for figure, points in parts.items():
            booked = self.notes.sources.setdefault(_name(figure), {})
            for source in np.flatnonzero(points.round(6)).tolist():
                booked[SOURCES[source]] = booked.get(SOURCES[source], 0) + float(points[source])

    def _add_conduct(self, played: Played) -> None:
        ended = played.outcomes
        seated = np.tile(self.plan.pairings[ended.block.pairing].seatings, (ended.block.deals, 1))
        for number, actions in played.actions.items():
            agent = self.notes.agents[number]
            agent.actions = (agent.actions + actions).tolist()
            agent.seconds += played.seconds[number]
            agent.deals += int((ended.deals * (seated == number).sum(axis=1)).sum())
        for number, usage in played.usage.items():
            agent = self.notes.agents[number]
            agent.model = (agent.model or Usage()) + usage
        for row, fault in sorted(played.faults.items()):
            forfeits = self.notes.agents[seated[row, ended.forfeited[row]]].forfeits
            first = Incident(*self._place(ended.block, row), fault.detail, self._number(ended, row))
            forfeits.setdefault(fault.cause, Forfeits(0, first)).games += 1

    def _add_highlights(self, played: Played) -> None:
        ended, kept = played.outcomes, self.notes.telling
        is_forfeit, best = ended.forfeited != NONE, ended.margins.max(axis=1)
        is_won = ~is_forfeit & (ended.winner != NONE)
        merits = {
            "widest win": np.where(is_won, best, -np.inf),
            "closest win": np.where(is_won, -best, -np.inf),
            "best losing score": np.where(is_won, np.sort(ended.scores)[:, -2], -np.inf),
        }
        seated = np.tile(self.plan.pairings[ended.block.pairing].seatings, (ended.block.deals, 1))
        offenders = np.where(is_forfeit, seated[np.arange(len(seated)), ended.forfeited], NONE)
        for entrant in np.unique(offenders[is_forfeit]).tolist():
            merits[f"{FORFEIT} {entrant}"] = np.where(offenders == entrant, 0, -np.inf)
        for why, merit in merits.items():
            row = int(merit.argmax())
            if merit[row] > (kept[why].merit if why in kept else -np.inf):
                moves = [move for move in played.moves[row].tolist() if move != NONE]
                game = Moves(*self._place(ended.block, row), moves, int(ended.forfeited[row]))
                scores, number = ended.scores[row].tolist(), self._number(ended, row)
                kept[why] = Highlight(float(merit[row]), scores, game, number)

    def _number(self, ended: Outcomes, row: int) -> int:
        """Of a game in the block that has just been counted."""
        return self.games - len(ended.winner) + row + 1

    def _place(self, block: Block, row: int) -> tuple[int, int, int]:
        deal, seating = divmod(row, len(self.plan.pairings[block.pairing].seatings))
        return block.pairing, block.first + deal, seating


def _name(figure: Figure) -> str:
    return "/".join(map(str, figure))


def _facing(pairing: Pairing, a: int, b: int) -> Array:
    """`[seatings, sides, sides]`: equal weights on each side of a's against each of b's."""
    facing = (pairing.sides == a)[:, :, None] & (pairing.sides == b)[:, None, :]
    return facing / facing.sum(axis=(1, 2), keepdims=True)


def _lead_weights(pairing: Pairing, a: int, b: int) -> Array:
    """`[seatings, sides]`: what turns the sides' margins into a's score less b's."""
    facing, sides = _facing(pairing, a, b), pairing.sides.shape[1]
    return (facing.sum(axis=2) - facing.sum(axis=1)) * (sides - 1) / sides


def _samples(pairing: Pairing, ended: Outcomes) -> dict[Figure, tuple[Array, Array]]:
    """Each figure's two totals, for each shuffle of a block."""
    seatings, sides = pairing.sides.shape
    shape = (ended.block.deals, seatings, -1)  # shuffles, seatings, sides
    margins, shares = ended.margins.reshape(shape), ended.shares().reshape(shape)
    deals = ended.deals.reshape(shape)
    positions = (np.arange(sides) - ended.dealer.reshape(shape) - 1) % sides

    def total(values: Array | int, weights: Array) -> Array:
        return (values * weights).sum(axis=(1, 2))

    samples: dict[Figure, tuple[Array, Array]] = {}
    for contestant in pairing.contestants:
        own = np.broadcast_to(pairing.sides == contestant, margins.shape)
        places: dict[tuple[int, ...], Array] = {(contestant,): own}
        places |= {(contestant, place): own & (positions == place) for place in range(sides)}
        for place, mine in places.items():
            samples["points", *place] = total(margins, mine), total(deals, mine)
            samples["wins", *place] = total(shares, mine), total(1, mine)

    # The winner comes first even where a tie-break has passed over a higher score.
    standing = np.where(ended.winner.reshape(shape) == np.arange(sides), np.inf, margins)
    mine, theirs = standing[..., :, None], standing[..., None, :]
    ahead = (mine > theirs) + (mine == theirs) / 2
    for a, b in pairing.pairs:
        won = (ahead * _facing(pairing, a, b)).sum(axis=(1, 2, 3))
        samples["lead", a, b] = total(margins, _lead_weights(pairing, a, b)), total(1, deals)
        samples["ahead", a, b] = won, np.full(len(won), seatings)
    return samples
