"""95% intervals and the sequential test. One sample is one shuffle, played in every seating."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bezique_env.core.layout import Array

ELO = 400 / math.log(10)  # points of Elo in a unit of log odds
FEWEST_SAMPLES = 32  # a sequential test never stops sooner
Z = NormalDist().inv_cdf(0.975)
_EXACT_T = {1: 12.7062, 2: 4.3027, 3: 3.1824, 4: 2.7764}
_POWERS = 5  # sums are kept up to the fourth
_UNSEEN_SWEEPS = 3  # the "rule of three": so many of a rare event can hide behind none


class Estimate(NamedTuple):
    """A figure and its 95% interval.

    Args:
        mean: The figure.
        low: The interval's lower end; minus infinity if there were too few samples.
        high: Its upper end.
    """

    mean: float
    low: float
    high: float


def as_json(estimate: Estimate) -> dict[str, float | None]:
    """JSON has no infinity: an end that too few samples cannot give is null."""
    return {name: x if math.isfinite(x) else None for name, x in estimate._asdict().items()}


def mean_of(samples: Array, unseen: float = math.inf) -> Estimate:
    """The mean of independent samples, with Student's interval. `unseen` is as for `ratio`."""
    mean, count = float(samples.mean()), len(samples)
    if count < 2:
        half = math.inf
    elif np.ptp(samples) <= 1e-12 * abs(mean):
        half = _UNSEEN_SWEEPS * unseen / count
    else:
        half = t_quantile(count - 1) * samples.std(ddof=1) / count**0.5
    return Estimate(mean, float(mean - half), float(mean + half))


def power_sums(x: Array, y: Array) -> Array:
    """`[..., i, j]`: the sum of `x**i * y**j` along the last axis."""
    xs, ys = (np.ones((_POWERS, *x.shape)) for _ in range(2))
    for power in range(1, _POWERS):
        xs[power], ys[power] = xs[power - 1] * x, ys[power - 1] * y
    # Not a matrix product: its rounding depends on the BLAS and on its number of threads.
    return np.einsum("i...n,j...n->...ij", xs, ys)


class Sums:
    """All that is kept of samples `(x, y)` whose ratio is wanted: points and deals, say."""

    def __init__(self, powers: Array | None = None) -> None:
        self.powers = np.zeros((_POWERS, _POWERS)) if powers is None else powers
        self.n, self.x, self.y = (float(self.powers[place]) for place in ((0, 0), (1, 0), (0, 1)))

    def adding(self, x: Array, y: Array | float = 1.0) -> Sums:
        """These sums with more samples."""
        xs, ys = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        return Sums(self.powers + power_sums(xs, ys))

    def spread(self, ratio: float) -> tuple[float, float]:
        """The sums of the squares and fourth powers of `x - ratio * y`, about its mean."""
        sums = self.powers.tolist()
        raw = [
            sum(math.comb(k, j) * (-ratio) ** j * sums[k - j][j] for j in range(k + 1))
            for k in range(_POWERS)
        ]
        squares, fourths = (
            sum(math.comb(k, j) * (-raw[1] / self.n) ** j * raw[k - j] for j in range(k + 1))
            for k in (2, 4)
        )
        is_rounding = squares <= 1e-13 * sums[2][0]
        return (0.0, 0.0) if is_rounding else (squares, max(fourths, 0.0))


def ratio(*groups: Sums, unseen: float = math.inf) -> Estimate:
    """The total of x over the total of y, across independent groups, with Student's interval.

    Where a few samples hold all the variation, as when two bots seldom differ, the variance is
    poorly known. So the degrees of freedom follow from the fourth moment, as Satterthwaite's do.

    Samples that are all alike do not show that every sample would be. `unseen` is then how far
    a different one might lie, and the interval allows for three of those. By default there is no
    telling, and so no interval; 0 says that the figure is exact.
    """
    mean, variance, freedom = _pooled(groups)
    if not freedom:
        return Estimate(mean, -math.inf, math.inf)
    spreads = [(group.n, *group.spread(mean)) for group in groups]
    unsteadiness = sum(fourths - squares**2 / n for n, squares, fourths in spreads)
    if unsteadiness > 0:
        squares = sum(squares for _, squares, _ in spreads)
        freedom = min(freedom, max(int(2 * squares**2 / unsteadiness), 1))
    half = t_quantile(freedom) * math.sqrt(variance)
    half = half or _UNSEEN_SWEEPS * unseen / sum(group.n for group in groups)
    return Estimate(mean, mean - half, mean + half)


def rate(*groups: Sums, sweep: float | None = None) -> Estimate:
    """A ratio between 0 and 1, with Wilson's interval on the effective number of games.

    `sweep` is the y of one shuffle, if a sample holds several.
    """
    mean, variance, freedom = _pooled(groups)
    if not freedom:
        return Estimate(mean, 0.0, 1.0)
    total = sum(group.y for group in groups)
    sweep = sweep or total / sum(group.n for group in groups)
    variance += float(unseen_sweeps(mean, variance * total**2, total, sweep)) / total**2
    # So many independent games would have given this variance.
    games = mean * (1 - mean) / variance if 0 < mean < 1 and variance > 0 else total / sweep
    pull = t_quantile(freedom) ** 2 / games
    centre = (mean + pull / 2) / (1 + pull)
    half = math.sqrt(max(pull * mean * (1 - mean), 0) + pull**2 / 4) / (1 + pull)
    return Estimate(mean, max(min(centre - half, mean), 0.0), min(max(centre + half, mean), 1.0))


def unseen_sweeps(
    share: Array | float, variance: Array | float, games: Array | float, sweep: Array | float
) -> Array:
    """What a total of wins would gain in variance if a few of its shuffles had been sweeps.

    Between near equals almost every shuffle splits, and a sample then says little of how rare a
    sweep is. With this allowance an interval still holds. Where sweeps are common it is slight.
    """
    each = share * (1 - share) * sweep**2 - variance * sweep / games
    return np.asarray(_UNSEEN_SWEEPS * np.maximum(each, 0))


def t_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, to three decimals, by the Cornish-Fisher series."""
    if freedom in _EXACT_T:
        return _EXACT_T[freedom]
    z = Z
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


def _pooled(groups: Sequence[Sums]) -> tuple[float, float, int]:
    """The ratio, its variance by the delta method, and the degrees of freedom (0 if unknown)."""
    total = sum(group.y for group in groups)
    mean = sum(group.x for group in groups) / total
    if any(group.n < 2 for group in groups):
        return mean, math.inf, 0
    scatter = sum(group.spread(mean)[0] * group.n / (group.n - 1) for group in groups)
    return mean, scatter / total**2, int(sum(group.n - 1 for group in groups))


def widening_for_a_stop(samples: int) -> float:
    """By how much an interval must grow to hold after every sample at once, and so at a stop.

    This is Robbins's normal mixture (Waudby-Smith et al. 2024), at its narrowest near 500 samples.
    """
    spread = samples * 8 / 500
    return math.sqrt((1 + 1 / spread) * math.log((1 + spread) / 0.05**2)) / Z


def expected_score(elo: Array | float) -> Array:
    """The share of games won by a player so much stronger."""
    return 1 / (1 + np.exp(-np.asarray(elo) / ELO))


class Sprt(NamedTuple):
    """The generalised sequential probability ratio test of "A is `elo` stronger" against "equal".

    Its data are `counts`: how many shuffles gave A each score from 0 to 1.
    """

    elo: float
    error: float  # the probability of either wrong verdict

    @property
    def bound(self) -> float:
        return math.log((1 - self.error) / self.error)

    def log_likelihood_ratio(self, counts: Mapping[float, int]) -> float:
        """Between the likeliest distributions of scores that have each hypothesis's mean."""
        return _misfit(counts, 0.5) - _misfit(counts, float(expected_score(self.elo)))

    def verdict(self, counts: Mapping[float, int]) -> str:
        evidence = self.log_likelihood_ratio(counts)
        if sum(counts.values()) < FEWEST_SAMPLES or abs(evidence) < self.bound:
            return "undecided"
        return "stronger" if evidence > 0 else "not stronger"


def _misfit(counts: Mapping[float, int], mean: float) -> float:
    """The log likelihood that is lost by holding a distribution of scores to this mean.

    The best one divides each frequency by `1 + tilt * (score - mean)`. At either end of the
    tilt's range it puts what is left over on a sweep that has not been seen.
    """
    gaps = [(score - mean, count) for score, count in sorted(counts.items()) if count]
    low, high = -1 / (1 - mean), 1 / mean
    for _ in range(44):
        tilt = (low + high) / 2
        derivative = sum(count * gap / (1 + tilt * gap) for gap, count in gaps)
        low, high = (tilt, high) if derivative > 0 else (low, tilt)
    return sum(count * math.log1p(tilt * gap) for gap, count in gaps)
