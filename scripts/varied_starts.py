"""Games under way that good play seldom reaches, so that a policy learns those positions too."""

import numpy as np

import bezique_env as bz
from agents.bots.heuristic import Heuristic
from bezique_env.core.layout import DECLARING, STATE, Array
from bezique_env.core.past import forget_past
from bezique_env.rules.actions import FIRST_COMBINATION, PASS
from bezique_env.rules.combinations import COMBINATIONS

_POOL_MOVES = 4_000_000  # played to fill the pool
_DEALS_AT_ONCE = 4096
_HOARDING = 0.9  # the probability that a hoarder passes
_SURE_POINTS = 1000  # a position with so much to declare is always kept
_ORDINARY = 0.002  # the probability that any other is
_SET_UP = 0.5  # the share that lose their history, as a position that was set up has none


class VariedStarts:
    """For the trainer's `starts`: fresh deals, and positions from games in which one seat hoards.

    Args:
        rules: The game.
        share: Of the games, those that start from such a position.
        seed: Fixes the pool of positions.
    """

    def __init__(self, rules: bz.Rules, share: float, seed: int = 0) -> None:
        self.rules, self.share = rules, share
        rng = np.random.default_rng(seed)
        batches = max(_POOL_MOVES // len(rules.deck) // _DEALS_AT_ONCE, 1)
        self.pool = np.concatenate([self._positions(rng) for _ in range(batches)], dtype=STATE)
        forget_past(self.pool["table"], np.flatnonzero(rng.random(len(self.pool)) < _SET_UP))

    def __call__(self, count: int, rng: np.random.Generator) -> bz.GameArray:
        games = self._dealt(count, rng)
        varied = round(self.share * count)
        games.states[:varied] = self.pool[rng.integers(len(self.pool), size=varied)]
        return games

    def _dealt(self, count: int, rng: np.random.Generator) -> bz.GameArray:
        seed = int(rng.integers(1 << 63))
        games = bz.GameArray(self.rules, count, seed, reward="points", draw="seat")
        games.restart()
        return games

    def _positions(self, rng: np.random.Generator) -> Array:
        """The more that a position offers to declare, the likelier it is kept."""
        points = np.array([self.rules.values[one.trump_value] for one in COMBINATIONS])
        games, kept = self._dealt(_DEALS_AT_ONCE, rng), []
        players = [_Hoarder(int(rng.integers(1 << 63))), *[Heuristic()] * (self.rules.players - 1)]
        for turn in bz.turns(games, players):
            tables = games.states["table"]
            rows = turn.rows[tables["stock_size"][turn.rows] > 0]
            legal = games.masks(rows)[:, FIRST_COMBINATION : FIRST_COMBINATION + len(points)]
            offered = (legal * points).max(axis=1, initial=0) * (tables["phase"][rows] == DECLARING)
            probabilities = _ORDINARY + (offered / _SURE_POINTS) ** 2
            kept.append(games.states[rows[rng.random(len(rows)) < probabilities]])
        return np.concatenate(kept, dtype=STATE)


class _Hoarder(Heuristic):
    def act(self, views: bz.Views) -> Array:
        passes = views.mask[:, PASS] & (self.rng.random(len(views)) < _HOARDING)
        return np.where(passes, PASS, super().act(views))
