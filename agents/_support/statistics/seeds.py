"""95% intervals for a mean over training runs that were all measured on the same deals.

Two things are random: the seeds and the deals. The spread between runs shows only the first, since
a lucky set of deals lifts every run alike. So a run's figure is kept as one value for each of some
batches of deals, and the table of seeds by batches gives both variances.
"""

import math

import numpy as np

from agents._support.statistics.estimates import Estimate, t_quantile
from bezique_env.core.layout import Array

BATCHES = 100


def batch_values(totals: Array, counts: Array) -> Array:
    """Values whose mean is `totals.sum() / counts.sum()`, and whose spread gives its variance.

    Each array has an entry a shuffle: points and the deals that they took, say.
    """
    mean, batches = totals.sum() / counts.sum(), min(BATCHES, len(totals))
    residuals = np.bincount(np.arange(len(totals)) % batches, totals - mean * counts)
    return mean + residuals * batches / counts.sum()


def over_seeds(table: Array) -> Estimate:
    """The mean of a table of seeds by batches. Without any spread, it has no interval."""
    seeds, batches = table.shape
    if seeds < 2:
        return _around(table.mean(), math.inf)
    by_seed, by_batch = table.mean(axis=1), table.mean(axis=0)
    of_seeds, of_deals = by_seed.var(ddof=1) / seeds, 0.0
    if batches > 1:
        # What differs by both seed and batch is in both spreads, and must count once.
        rest = table - by_seed[:, None] - by_batch + table.mean()
        shared = (rest**2).sum() / ((seeds - 1) * (batches - 1)) / table.size
        of_deals = max(by_batch.var(ddof=1) / batches - shared, 0.0)
    if of_deals + of_seeds <= (1e-12 * table.mean()) ** 2:
        return _around(table.mean(), math.inf)
    if of_deals == 0:
        return _around(table.mean(), t_quantile(seeds - 1) * math.sqrt(of_seeds))
    variance = of_seeds + of_deals
    freedom = variance**2 / (of_seeds**2 / (seeds - 1) + of_deals**2 / (batches - 1))
    # With two or three seeds Satterthwaite's interval is too short, and Banerjee's too long.
    short = _t_between(freedom) * math.sqrt(variance)
    long = math.hypot(
        t_quantile(seeds - 1) * math.sqrt(of_seeds), t_quantile(batches - 1) * math.sqrt(of_deals)
    )
    return _around(table.mean(), (short + long) / 2)


def _t_between(freedom: float) -> float:
    """For degrees of freedom that are not whole: log t is nearly a line in their inverse."""
    below = max(int(freedom), 1)
    ends = math.log(t_quantile(below + 1)), math.log(t_quantile(below))
    return math.exp(np.interp(1 / freedom, (1 / (below + 1), 1 / below), ends))


def _around(mean: float, half: float) -> Estimate:
    return Estimate(float(mean), float(mean - half), float(mean + half))
