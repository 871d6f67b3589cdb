"""`lambda_returns`, against sums worked by hand and the textbook's sum of temporal differences."""

import numpy as np
import pytest
import torch

import bezique_env as bz
from agents.training import Decisions

# Seat 0 moves three times running (takes a trick, declares, leads), then seat 1, then seat 0.
# Seat 0 earns 1, 4, 0, -2 and 3 after the five moves, and seat 1 the opposite.
ONE_GAME = Decisions(
    games=torch.zeros(5, dtype=torch.int64),
    seats=torch.tensor([0, 0, 0, 1, 0]),
    next=torch.tensor([1, 2, 4, -1, -1]),
    rewards=torch.tensor([1.0, 4, -2, -1, 3]),
    returns=torch.tensor([6.0, 5, 1, -1, 3]),
)
VALUES = torch.tensor([2.0, 6, 1, 7, 2])


def test_each_seat_bootstraps_from_its_own_next_decision():
    # Seat 0's errors, last first: 3 - 2 = 1; -2 + 2 - 1 = -1; 4 + 1 - 6 = -1; 1 + 6 - 2 = 5.
    # With lambda 0.5 they add up to 1; -0.5; -1.25; 4.375. Seat 1 gets -1 and expected 7.
    advantages = ONE_GAME.lambda_returns(VALUES, 0.5) - VALUES
    assert advantages.tolist() == [4.375, -1.25, -0.5, -8, 1]


@pytest.mark.parametrize("by_mover", [False, True])
def test_lambda_one_gives_the_rewards_to_come(by_mover):
    assert ONE_GAME.lambda_returns(VALUES, 1, by_mover=by_mover).tolist() == [6, 5, 1, -1, 3]


def test_by_mover_bootstraps_from_whoever_moves_next():
    returns = ONE_GAME.lambda_returns(VALUES, 0, by_mover=True)
    assert returns.tolist() == [1 + 6, 4 + 1, 0 - 7, 2 - 2, 3]


def textbook(rewards, values, taken, gae_lambda, gamma):
    """Along one chain of decisions: each estimate, plus the fading sum of the later errors."""
    errors = rewards + gamma * np.append(values[1:], 0) - taken
    return [
        taken[now] + sum((gamma * gae_lambda) ** k * error for k, error in enumerate(errors[now:]))
        for now in range(len(errors))
    ]


def random_games(rng, count=60):
    """Zero-sum games of two seats in any order, and what seat 0 earns after each move."""
    games, seats = np.sort(rng.integers(6, size=count)), rng.integers(2, size=count)
    earned, columns = rng.normal(size=count), {"next": [], "rewards": [], "returns": []}
    for row in range(count):
        rest = [later for later in range(row, count) if games[later] == games[row]]
        own = [later for later in rest[1:] if seats[later] == seats[row]]
        sign = 1 - 2 * seats[row]
        columns["next"].append(own[0] if own else -1)
        columns["rewards"].append(sign * earned[row : own[0] if own else rest[-1] + 1].sum())
        columns["returns"].append(sign * earned[rest].sum())
    columns |= {"games": games, "seats": seats}
    return Decisions(**{name: torch.tensor(one) for name, one in columns.items()}), earned


@pytest.mark.parametrize("off_policy", [False, True])
@pytest.mark.parametrize(("gae_lambda", "gamma"), [(0, 1), (0.85, 1), (0.7, 0.9), (1, 0.5)])
def test_the_returns_are_the_textbooks(gae_lambda, gamma, off_policy):
    rng = np.random.default_rng(0)
    played, _ = random_games(rng)
    values, taken = rng.normal(size=(2, len(played)))
    given = {"taken": torch.tensor(taken)} if off_policy else {}
    found = played.lambda_returns(torch.tensor(values), gae_lambda, gamma, **given).numpy()
    chains = (2 * played.games + played.seats).numpy()
    for rows in (chains == chain for chain in set(chains)):
        estimates = (taken if off_policy else values)[rows]
        due = textbook(played.rewards.numpy()[rows], values[rows], estimates, gae_lambda, gamma)
        np.testing.assert_allclose(found[rows], due, atol=1e-5)


def test_the_returns_by_mover_are_the_textbooks_from_one_sides_point_of_view():
    rng = np.random.default_rng(1)
    played, earned = random_games(rng)
    values, signs = rng.normal(size=len(played)), 1 - 2 * played.seats.numpy()
    found = played.lambda_returns(torch.tensor(values), 0.7, 0.9, by_mover=True).numpy()
    for rows in (played.games.numpy() == game for game in range(6)):
        for_seat_0 = (signs * values)[rows]
        due = textbook(earned[rows], for_seat_0, for_seat_0, 0.7, 0.9)
        np.testing.assert_allclose((signs * found)[rows], due, atol=1e-5)


@pytest.mark.parametrize(("played", "values"), [(ONE_GAME[:3], VALUES[:3]), (ONE_GAME, VALUES[:3])])
def test_a_part_of_what_was_played_is_refused(played, values):
    with pytest.raises(bz.BeziqueError, match="all that was played"):
        played.lambda_returns(values, 0.5)
