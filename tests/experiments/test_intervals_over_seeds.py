"""The intervals over seeds, by simulation and against textbook cases.

Run as a script, it prints the coverage table of docs/results.md.
"""

import numpy as np
import pytest

from agents._support.statistics.estimates import Sums, mean_of, ratio
from agents._support.statistics.seeds import batch_values, over_seeds

DEALS = 40
# How far a mean over all the deals is moved: by the seed, by the deals, and by the two together.
SPREADS = {
    "seeds alone": (1, 0, 0),
    "mostly seeds": (3, 1, 1),
    "even": (1, 1, 1),
    "mostly deals": (0.3, 1, 0.3),
    "identical seeds": (0, 1, 3),
}


def coverage(seeds, spreads, trials, interval=over_seeds):
    """The true mean is 0. A deal's points have long tails, as with a double bezique."""
    rng, covered = np.random.default_rng(seeds), 0
    of_seeds, of_deals, of_both = spreads
    for _ in range(trials):
        luck = of_deals * rng.laplace(size=DEALS) + of_both * rng.laplace(size=(seeds, DEALS))
        found = interval(of_seeds * rng.normal(size=(seeds, 1)) + luck * (DEALS / 2) ** 0.5)
        covered += found.low <= 0 <= found.high
    return covered / trials


@pytest.mark.parametrize("spreads", SPREADS)
@pytest.mark.parametrize("seeds", [5, *(pytest.param(n, marks=pytest.mark.slow) for n in (3, 10))])
def test_intervals_cover_93_to_97_percent(seeds, spreads):
    assert 0.93 <= coverage(seeds, SPREADS[spreads], 3000 if seeds == 5 else 10_000) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("spreads", SPREADS)
def test_with_two_seeds_they_err_on_the_long_side(spreads):
    assert 0.94 <= coverage(2, SPREADS[spreads], 10_000) <= 0.99


def test_the_spread_between_seeds_alone_would_not():
    def between_seeds(table):
        return over_seeds(table.mean(axis=1, keepdims=True))

    assert coverage(5, SPREADS["even"], 500, between_seeds) < 0.85


def test_exact_figures_get_students_interval():
    found = over_seeds(np.array([[1.0], [2.0], [3.0], [4.0], [5.0]]))
    assert found == pytest.approx((3, 1.0368, 4.9632), abs=1e-3)


def test_one_seed_has_no_interval():
    assert over_seeds(np.array([[1.0, 2.0, 3.0]])) == (2, -np.inf, np.inf)


@pytest.mark.parametrize("shuffles", [7, 100, 1234])
def test_batches_keep_a_ratio_and_its_interval(shuffles):
    rng = np.random.default_rng(0)
    deals = rng.integers(2, 9, shuffles)
    points = rng.normal(30 * deals, 100)
    found, due = mean_of(batch_values(points, deals)), ratio(Sums().adding(points, deals))
    assert found.mean == pytest.approx(due.mean)
    assert found.high - found.low == pytest.approx(
        due.high - due.low, rel=0.15 * (shuffles > 100) + 1e-9
    )


if __name__ == "__main__":
    for name, spreads in SPREADS.items():
        shares = (f"{coverage(seeds, spreads, 10_000):.1%}" for seeds in (2, 3, 5, 10))
        print(f"| {name} | {' | '.join(shares)} |", flush=True)
