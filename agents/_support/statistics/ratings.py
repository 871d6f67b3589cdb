"""Bradley-Terry ratings on the Elo scale, and the cycles that no rating can describe."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from agents._support.statistics.estimates import ELO, Estimate, Z, t_quantile, unseen_sweeps
from bezique_env.core.layout import Array

RESAMPLES = 1000
_CELLS_AT_ONCE = 1 << 21  # of the matrices of the resamples that are fitted together
_LONGEST_STEP = 2.0  # in log odds; Newton's method overshoots on lopsided results
_FEWEST_BATCHES = 8  # for which an interval is widened; with fewer, the drawn game rules


class Meetings(NamedTuple):
    """Each pair's results, in batches of shuffles that are independent of each other."""

    pairs: list[tuple[int, ...]]
    won: Array  # [batches, pairs]: games in which the first of the pair finished ahead
    games: Array  # [batches, pairs]
    sweep: Array  # [pairs]: the games of one shuffle


def ratings(meetings: Meetings, count: int, anchor: int | None, seed: int) -> list[Estimate]:
    """A rating for each of `count` contestants. The anchor's is 0, or else the mean is.

    Each pair is credited with one drawn game, so that a clean sweep has a finite rating. The
    intervals are Rubin's Bayesian bootstrap, which reweights that game too: resampling a clean
    sweep in the plain way would give an interval of no width. A batch has one weight in all the
    pairs, since they may have played the same shuffles.
    """

    def centred(strengths: Array) -> Array:
        origin = strengths.mean(axis=1) if anchor is None else strengths[:, anchor]
        return (strengths - origin[:, None]) * ELO

    rng = np.random.default_rng(seed)
    won, games = meetings.won.sum(axis=0)[None], meetings.games.sum(axis=0)[None]
    best = _fit(_matrices(meetings, count, won + 0.5, games - won + 0.5), np.zeros((1, count)))
    size = min(max(_CELLS_AT_ONCE // count**2, 1), RESAMPLES)
    resampled = [
        _fit(_matrices(meetings, count, *_reweighted(meetings, size, rng)), best)
        for _ in range(math.ceil(RESAMPLES / size))
    ]
    mean = centred(best)[0]
    bounds = np.quantile(centred(np.concatenate(resampled)), [0.025, 0.975], axis=0)
    # A bootstrap of few batches is too narrow, by the factor that Student's t makes good.
    batches = max(len(meetings.won), _FEWEST_BATCHES)
    widening = t_quantile(batches - 1) / Z * math.sqrt((batches + 1) / (batches - 1))
    # Rounding hides the last digits, which vary with the BLAS.
    rows = np.column_stack([mean, *(mean + (bounds - mean) * widening)]).round(3) + 0.0
    return [Estimate(*row) for row in rows.tolist()]


def find_cycle(beats: Iterable[tuple[int, int]]) -> list[int]:
    """Contestants of whom each beats the next and the last beats the first, if there are any."""
    order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
    for winner, loser in beats:
        order.add(loser, winner)
    try:
        order.prepare()
    except graphlib.CycleError as error:
        return list(error.args[1][:-1])
    return []


def _reweighted(meetings: Meetings, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """`[resample, pair]`: the games that the first of each pair won, and that it lost."""
    _, won, games, sweep = meetings
    weights = rng.standard_exponential((size, len(won)))
    weights /= weights.mean(axis=1, keepdims=True)
    share = won.sum(axis=0) / games.sum(axis=0)
    variance = ((won - share * games) ** 2).sum(axis=0)
    unseen = np.sqrt(unseen_sweeps(share, variance, games.sum(axis=0), sweep))
    wins, losses = weights @ won, weights @ (games - won)
    swing = (unseen * rng.standard_normal(wins.shape)).clip(-wins / 2, losses / 2)
    drawn = rng.gamma(0.5, size=(2, *wins.shape))
    return wins + swing + drawn[0], losses - swing + drawn[1]


def _matrices(meetings: Meetings, count: int, wins: Array, losses: Array) -> Array:
    """`[resample, a, b]`: how often a finished ahead of b."""
    matrices = np.zeros((len(wins), count, count))
    first, second = np.transpose(meetings.pairs)
    matrices[:, first, second], matrices[:, second, first] = wins, losses
    return matrices


def _fit(wins: Array, start: Array) -> Array:
    """The most likely strengths, in log odds, for each matrix of wins."""
    games = wins + wins.transpose(0, 2, 1)
    strengths = np.broadcast_to(start, wins.shape[:2]).copy()
    identity = np.eye(wins.shape[1])
    for _ in range(100):
        probability = 1 / (1 + np.exp(strengths[:, None, :] - strengths[:, :, None]))
        gradient = (wins - games * probability).sum(axis=2)
        weight = games * probability * (1 - probability)
        # Adding one to every entry pins the sum of the strengths, which the results leave free.
        curvature = (weight.sum(axis=2, keepdims=True) + 1e-9) * identity - weight + 1
        step = np.linalg.solve(curvature, gradient[:, :, None])[:, :, 0]
        spread = np.ptp(step, axis=1, keepdims=True)
        strengths += step / np.maximum(spread / _LONGEST_STEP, 1)
        if spread.max() < 1e-7:
            break
    return strengths
