"""Rewards: the two that are built in, and a user's function that shapes them."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError, one_of
from bezique_env.game.view import Views, name_of

REWARDS = ("win", "points")


class Transition(NamedTuple):
    """What a reward function is given: one move in each of some games.

    The function returns each seat's reward, as [games, players]. It sees only the mover's views.

    Attributes:
        before: the movers' views before the move.
        actions: [games] the actions that they gave.
        after: the same seats' views after it, before any restart.
        seats: [games] the movers.
        done: [games] whether the move ended the episode.
        points: [games, players] the built-in `points` reward.
        win: [games, players] the built-in `win` reward.
    """

    before: Views
    actions: Array
    after: Views
    seats: Array
    done: Array
    points: Array
    win: Array


RewardFunction: TypeAlias = Callable[[Transition], ArrayLike]
RewardLike: TypeAlias = str | RewardFunction


def checked_reward(reward: RewardLike) -> RewardLike:
    """A function as it is, or the built-in name that `reward` spells."""
    return reward if callable(reward) else one_of("reward", reward, REWARDS)


def shaped(function: RewardFunction, move: Transition) -> Array:
    """What a user's function gives for a move, if that is a finite number for every seat."""
    name, shape = name_of(function), move.points.shape
    rewards = np.asarray(function(move))
    if rewards.shape != shape or rewards.dtype.kind not in "biuf":
        raise BeziqueError(
            f"the reward {name} must give numbers of shape {shape}, a row a game and a column a "
            f"seat, not {rewards.dtype} of shape {rewards.shape}"
        )
    if not np.isfinite(rewards).all():
        raise BeziqueError(f"the reward {name} gave a number that is not finite")
    return rewards.astype(move.points.dtype, order="C")
