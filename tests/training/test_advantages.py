import numpy as np
import pytest

from agents.training.advantages import lambda_returns


def returns_of(chain, earned, values, final, gae_lambda, sign=None):
    returns = np.empty(len(chain), np.float32)
    floats = [np.array(x, np.float32) for x in (sign or [1] * len(chain), earned, values, final)]
    lambda_returns(np.array(chain), *floats, gae_lambda, returns)
    return returns


# Seat 0 moves three times running (takes a trick, declares, leads), then seat 1, then seat 0.
# Seat 0 earns 1, 4, 0, -2 (on seat 1's move) and 3 after the five moves.
SEATS = [0, 0, 0, 1, 0]
EARNED = [0, 1, 5, -5, 3]
VALUES = [2, 6, 1, 7, 2]
FINAL = [6, -6]


def test_each_seat_bootstraps_from_its_own_next_decision():
    # Seat 0's errors, last first: 3 - 2 = 1; -2 + 2 - 1 = -1; 4 + 1 - 6 = -1; 1 + 6 - 2 = 5.
    # With lambda 0.5 they add up to 1; -0.5; -1.25; 4.375. Seat 1 gets 2 - 3 and expected 7.
    advantages = returns_of(SEATS, EARNED, VALUES, FINAL, 0.5) - VALUES
    assert advantages == pytest.approx([4.375, -1.25, -0.5, -8, 1])


def test_lambda_one_gives_the_rewards_to_come():
    assert returns_of(SEATS, EARNED, VALUES, FINAL, 1.0) == pytest.approx([6, 5, 1, -1, 3])


def test_one_chain_bootstraps_from_whoever_moves_next():
    returns = returns_of([0] * 5, [0, 1, 5, 5, 3], VALUES, [6], 0.0, sign=[1, 1, 1, -1, 1])
    assert returns == pytest.approx([1 + 6, 4 + 1, 0 - 7, 2 - 2, 3])
