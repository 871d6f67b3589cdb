import math

import numpy as np
import pytest
from arena_simulations import Edited, coverage, population, sequential_trials, variance_saved

from agents._support.statistics.estimates import Sprt, Sums, expected_score, rate, ratio, t_quantile
from agents._support.statistics.ratings import Meetings, find_cycle, ratings


@pytest.mark.parametrize(
    ("freedom", "tabled"), [(1, 12.706), (5, 2.571), (30, 2.042), (999, 1.962)]
)
def test_t_quantiles_match_the_tables(freedom, tabled):
    assert t_quantile(freedom) == pytest.approx(tabled, abs=1e-3)


def test_intervals_cover_a_known_truth():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1000):
        deals = rng.integers(2, 9, size=(2, 40))
        points = rng.normal([[10], [50]] * deals, 100 * np.sqrt(deals))
        lead = ratio(*(Sums().adding(x, y) for x, y in zip(points, deals, strict=True)))
        wins = rate(Sums().adding(rng.choice(3, size=100, p=[0.05, 0.5, 0.45]), 2))
        hits.append([lead.low <= 30 <= lead.high, wins.low <= 0.7 <= wins.high])
    assert np.mean(hits, axis=0) == pytest.approx([0.95, 0.95], abs=0.02)


@pytest.mark.slow
def test_a_summary_of_real_games_covers_the_truth():
    plan, blocks = population(["heuristic", "greedy", "heuristic"], "three_player", 1000)
    covered = coverage(plan, blocks, deals=400, trials=300)
    assert len(covered) == 7
    assert covered == pytest.approx(dict.fromkeys(covered, 0.95), abs=0.025)


@pytest.mark.slow
def test_shared_deals_are_allowed_for():
    edits = {"heuristic": "heuristic", "edited": Edited(10)}
    field = ["greedy", "greedy", "greedy"]  # as alike as can be, so ignoring the sharing fails
    plan, blocks = population(edits, "two_player", 2000, against=field, same_deals=True)
    covered = coverage(plan, blocks, deals=400, trials=300)
    assert len(covered) == 9
    assert covered == pytest.approx(dict.fromkeys(covered, 0.95), abs=0.03)


@pytest.mark.parametrize("split", [0.6, 0.9, 0.94, 0.96, 0.97, 0.98, 0.99])
def test_intervals_hold_however_many_shuffles_split(split):
    """Exactly, in the worst case: every sweep goes one way."""
    shuffles, truth = 100, 1 - split / 2
    held = np.zeros(2)
    for sweeps in range(60):
        chance = math.comb(shuffles, sweeps) * (1 - split) ** sweeps * split ** (shuffles - sweeps)
        won = 1.0 + (np.arange(shuffles) < sweeps)
        wins = rate(Sums().adding(won, 2))
        met = Meetings([(0, 1)], won[:, None], np.full((shuffles, 1), 2.0), np.array([2.0]))
        if chance > 0.001:
            elo = expected_score(np.array(ratings(met, 2, 1, seed=0)[0]))
            held += chance * np.array([wins.low <= truth <= wins.high, elo[1] <= truth <= elo[2]])
    assert held.min() >= 0.93


def test_one_sweep_does_not_narrow_an_interval():
    none, one = (rate(Sums().adding(1 + (np.arange(100) < sweeps), 2)) for sweeps in (0, 1))
    assert 0.02 < none.high - none.low < one.high - one.low < 0.05


def test_an_interval_of_points_holds_when_few_shuffles_differ():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1000):
        gains = rng.normal(60, 100, 200) * (rng.random(200) < 0.03)
        lead = ratio(Sums().adding(gains))
        hits.append(lead.low <= 1.8 <= lead.high)
    assert np.mean(hits) >= 0.93


def test_the_likelihood_ratio_is_that_of_the_best_fitting_distributions():
    def best(counts, mean):
        split = np.linspace(0, 2 - 2 * mean, 200_001)[1:-1]
        probabilities = 1 - mean - split / 2, split, mean - split / 2
        return sum(
            n * np.log(chance) for n, chance in zip(counts, probabilities, strict=True)
        ).max()

    for counts in [(20, 55, 25), (0, 97, 3), (2, 98, 0), (0, 50, 0)]:
        found = Sprt(20, 0.05).log_likelihood_ratio(dict(zip((0, 0.5, 1), counts, strict=True)))
        assert found == pytest.approx(
            best(counts, expected_score(20)) - best(counts, 0.5), abs=0.01
        )


@pytest.mark.parametrize(
    ("elo", "split"),
    [(20, 0.94), *(pytest.param(*one, marks=pytest.mark.slow) for one in [(30, 0.6), (3, 0.99)])],
)
def test_the_sequential_test_keeps_its_error_rates(elo, split):
    test = Sprt(elo, error=0.05)
    false_yes, _ = sequential_trials(test, 0.5, 10_000, split)
    true_yes, _ = sequential_trials(test, float(expected_score(elo)), 10_000, split)
    assert 0.01 < false_yes <= 0.06
    assert 0.01 < 1 - true_yes <= 0.06


def test_tying_the_stock_to_seats_saves_variance():
    by_order, by_seat = (
        variance_saved(["heuristic", "greedy"], "two_player", 1500, draw)[0]
        for draw in ("order", "seat")
    )
    assert by_seat > 1.25 * by_order


def meetings(scores, games=10_000):
    each = np.full((10, len(scores)), games / 10)
    return Meetings(list(scores), each * list(scores.values()), each, np.full(len(scores), 2))


def test_ratings_recover_strengths_through_common_opponents():
    truth = [120.0, 0.0, -300.0, 450.0]
    met = meetings(
        {(a, b): expected_score(truth[a] - truth[b]) for a, b in [(0, 1), (1, 2), (0, 3)]}
    )
    assert [one.mean for one in ratings(met, 4, 1, seed=0)] == pytest.approx(truth, abs=1)
    assert sum(one.mean for one in ratings(met, 4, None, seed=0)) == pytest.approx(0, abs=0.01)


def test_a_clean_sweep_has_a_finite_rating_and_intervals_with_a_width():
    sweeps = meetings({(a, b): 1.0 for a in range(5) for b in range(a + 1, 5)}, games=10**6)
    found = ratings(sweeps, 5, 4, seed=0)
    assert all(0 < one.low < one.mean < one.high < math.inf for one in found[:4])
    assert found == sorted(found, reverse=True)
    swept = rate(Sums().adding(np.full(50, 2), 2))
    assert 0.9 < swept.low < swept.mean == swept.high == 1


def test_a_cycle_is_found_in_the_order_of_its_wins():
    beats = [(0, 1), (1, 2), (2, 3), (3, 1), (0, 2)]
    cycle = find_cycle(beats)
    assert sorted(cycle) == [1, 2, 3]
    assert set(zip(cycle, cycle[1:] + cycle[:1], strict=True)) <= set(beats)
    assert find_cycle([(0, 1), (1, 2), (0, 2)]) == []
