"""Whom the learner plays: itself, its past selves, or other agents; and how it has fared."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import bezique_env as bz
from agents._support.references.labels import label
from agents._support.references.ownership import described
from agents._support.references.reference import Reference, loaded
from agents.loading import load
from agents.policy.copying import copied
from agents.training.config import Config
from bezique_env.core.layout import Array

POOL_SIZE = 12
UPDATES_A_SNAPSHOT = 20
_FADING = 0.9  # of the results so far, at each update

Weights = Mapping[str, Array]


@dataclass(frozen=True)
class Opponent:
    """What a schedule knows of one opponent. Results fade by a tenth at each update.

    Attributes:
        name: `self`, an agent's name, or `pool:N` for the learner as it was at update N.
        weight: How often `opponents` lists it. The past selves share the pool's.
        games: How many games the results stand for.
        win_rate: The learner's, with a tie as a share. It starts out even.
        lead: The learner's mean margin, in points an episode.
    """

    name: str
    weight: float
    games: float
    win_rate: float
    lead: float


def uniform(opponents: Sequence[Opponent]) -> list[float]:
    """Each as often as it is listed."""
    return [one.weight for one in opponents]


def prioritised(opponents: Sequence[Opponent]) -> list[float]:
    """Prioritised fictitious self-play: by the square of the probability of not beating each."""
    return [one.weight * (1 - one.win_rate) ** 2 for one in opponents]


@dataclass
class _Rival:
    name: str
    weight: float
    agents: list[bz.Agent] = field(default_factory=list)  # one a thread; none for the learner
    weights: Weights | None = None  # of a past self
    results: Array = field(default_factory=lambda: np.zeros(3))  # games, wins, margins
    latest: Array = field(default_factory=lambda: np.zeros(3))  # the same, of this update alone


@dataclass(frozen=True)
class Lineup:
    """One thread's games: for each, the index of the opponent, and the learner's side."""

    players: list[bz.Agent]  # which come after the actors
    seating: Array
    rivals: Array
    sides: Array


class Opponents:
    """The opponents and the partner of a run. `past_self` makes an agent of some weights."""

    def __init__(
        self, config: Config, sets: list[bz.Rules], past_self: Callable[[Weights], bz.Agent]
    ) -> None:
        self.rules, self._sets = sets[0], sets  # of this update, and of the run
        self._threads, self._past_self = config.threads, past_self
        named = {"uniform": uniform, "prioritised": prioritised}
        schedule = loaded(config.schedule)
        self._schedule = named[schedule] if isinstance(schedule, str) else schedule
        self._objects: list[list[bz.Agent]] = []
        self._pool: list[_Rival] = []
        self._pool_weight = sum(_is_word(one, "pool") for one in config.opponents)
        listed: dict[object, _Rival] = {}
        for one in config.opponents:
            key = str(one) if isinstance(one, str | Reference) else id(one)
            if key not in listed and not _is_word(one, "pool"):
                listed[key] = _Rival(label(one).strip("<>"), 0, self._agents(one))
            if key in listed:
                listed[key].weight += 1
        self._listed, self._partners = list(listed.values()), self._agents(config.partner)

    def standings(self) -> list[Opponent]:
        found = []
        for rival in self._listed + self._pool:
            weight = rival.weight or self._pool_weight / len(self._pool)
            games, wins, margins = rival.results.tolist()
            win_rate = (wins + 1 / self.rules.sides) / (games + 1)
            found.append(Opponent(rival.name, weight, games, win_rate, margins / (games + 1)))
        return found

    def begin_update(self, number: int, weights: Callable[[], Weights]) -> None:
        if self._pool_weight and number % UPDATES_A_SNAPSHOT == 0:
            if len(self._pool) == POOL_SIZE:  # a random one goes, so that some stay for long
                del self._pool[np.random.default_rng(number).integers(POOL_SIZE)]
            self._pool.append(_Rival(f"pool:{number}", 0, weights=weights()))
        for rival in self._listed + self._pool:
            rival.results, rival.latest = rival.results * _FADING, np.zeros(3)
        self._copy_objects()

    def probabilities(self) -> Array:
        """The schedule's answer, checked and summing to 1."""
        standings = self.standings()
        answer = self._schedule(standings)
        try:
            weights = np.array(answer, float).reshape(len(standings))
        except (TypeError, ValueError):
            weights = np.zeros(1)
        if not ((weights >= 0).all() and 0 < weights.sum() < np.inf):
            raise bz.BeziqueError(
                f"the schedule must give each of {len(standings)} opponents a weight of 0 or "
                f"more, and not all 0; it gave {answer!r}"
            )
        return weights / weights.sum()

    def lineup(
        self, probabilities: Array, actors: Array, count: int, thread: int, rng: np.random.Generator
    ) -> Lineup:
        """Seat `count` games. `actors` has each actor's probability of taking a learner's seat."""
        rules, everybody, first = self.rules, self._listed + self._pool, len(self._listed)
        rivals = rng.choice(len(everybody), count, p=probabilities)
        if (is_past := rivals >= first).any():  # one past self, since each costs a call a move
            rivals[is_past] = rivals[is_past][0]
        sides, seats = rng.integers(rules.sides, size=count), np.arange(rules.players)
        seating = rng.choice(len(actors), (count, rules.players), p=actors)
        players: list[bz.Agent] = []
        if self._partners:
            players.append(self._partners[thread])
            seating[seats // rules.sides == rng.integers(2, size=(count, 1))] = len(actors)
        for number in np.unique(rivals).tolist():
            rival = everybody[number]
            if rival.agents or rival.weights:
                theirs = (rivals == number)[:, None] & (seats % rules.sides != sides[:, None])
                seating[theirs] = len(actors) + len(players)
                players.append(
                    self._past_self(rival.weights) if rival.weights else rival.agents[thread]
                )
        for player in players:
            player.reset(int(rng.integers(1 << 32)))
        return Lineup(players, seating, rivals, sides)

    def tally(self, lineup: Lineup, results: Any) -> Array:
        """[opponents, 3] the games, the learner's wins and its margins, in one thread's games."""
        games, count = np.arange(len(lineup.sides)), len(self._listed + self._pool)
        is_top = results.margins == results.margins.max(axis=1, keepdims=True)
        ties = is_top[games, lineup.sides] / is_top.sum(axis=1)
        wins = np.where(results.winner < 0, ties, results.winner == lineup.sides)
        columns = None, wins, results.margins[games, lineup.sides]
        return np.stack([np.bincount(lineup.rivals, one, count) for one in columns], axis=1)

    def record(self, tallies: Array) -> None:
        for rival, tally in zip(self._listed + self._pool, tallies, strict=True):
            rival.results, rival.latest = rival.results + tally, rival.latest + tally

    def metrics(self) -> dict[str, float]:
        """This update's results against each that it met. The past selves count as one."""
        tallies: dict[str, Array] = {}
        for rival in self._listed:
            names = (f"{rival.name}#{copy}".removesuffix("#1") for copy in itertools.count(1))
            tallies[next(name for name in names if name not in tallies)] = rival.latest
        if self._pool:
            tallies["pool"] = np.sum([rival.latest for rival in self._pool], axis=0)
        found: dict[str, float] = {}
        for name, tally in tallies.items():
            games, wins, margins = tally.tolist()
            if games:
                figures = {"games": games, "win_rate": wins / games, "lead": margins / games}
                found |= {f"against/{name}/{key}": value for key, value in figures.items()}
        return found

    def state_dict(self) -> dict[str, Any]:
        pool = [{"name": one.name, "weights": one.weights} for one in self._pool]
        return {"pool": pool, "results": [one.results for one in self._listed + self._pool]}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._pool = [_Rival(one["name"], 0, weights=one["weights"]) for one in state["pool"]]
        for rival, results in zip(self._listed + self._pool, state["results"], strict=False):
            rival.results = results

    def _agents(self, player: object) -> list[bz.Agent]:
        if _is_word(player, "self"):
            return []
        agents = [load(player, seed=0)]
        for rules in self._sets:
            agents[0].check_rules(rules)
        if isinstance(player, str | Reference):
            return agents + [load(player, seed=0) for _ in range(self._threads - 1)]
        self._objects.append(agents)
        self._copy_objects()
        return agents

    def _copy_objects(self) -> None:
        """The first thread has the caller's own object; the others, a copy of it as it now is."""
        for agents in self._objects:
            try:
                agents[1:] = [copied(agents[0]) for _ in range(self._threads - 1)]
            except Exception as error:
                raise bz.BeziqueError(
                    f"each thread needs a copy of {agents[0].name}, so train it with threads=1: "
                    f"{described(error)}"
                ) from error


def _is_word(player: object, word: str) -> bool:
    return isinstance(player, str) and player.strip().lower() == word
