"""Pieces of work to time. Each is warmed up when made, and a call returns how much it did.

They use only what every release offers, so that this file can time another checkout too.
"""

import random
import time
from collections import deque
from collections.abc import Callable

import gymnasium as gym
import numpy as np

import bezique_env as bz
from bezique_env.core.layout import Array

Work = Callable[[], int]

_VECTOR_STEPS = 128


def rate(work: Work, seconds: float) -> float:
    """Units per second of wall clock, over whole calls that last at least `seconds`."""
    start, units = time.perf_counter(), 0
    while True:
        units += work()
        if (elapsed := time.perf_counter() - start) >= seconds:
            return units / elapsed


def batch_decisions(
    rules: str = "two_player", size: int = 1024, encoding: str = "planes", threads: int = 1
) -> Work:
    """Random actions, the step, masks, observations and restarts."""
    batch = bz.Batch(rules, size, seed=0, encoding=encoding, threads=threads)
    step = batch.reset()
    batch.step(batch.random_actions(), out=step)

    def work() -> int:
        # A deal a game, since the games move in step and some stages cost more than others.
        decisions = finished = 0
        while finished < size:
            batch.step(batch.random_actions(), out=step)
            decisions += size
            finished += int(np.count_nonzero(step.done))
        return decisions

    return work


def agent_deals(agent: bz.Agent, size: int) -> Work:
    """An agent in both seats of `size` deals."""
    games = bz.GameArray("two_player", size, seed=0)
    seating = np.zeros((size, 2), np.int64)

    def work() -> int:
        games.restart()
        deque(bz.turns(games, [agent], seating), maxlen=0)
        return size

    work()
    return work


def aec_decisions() -> Work:
    """PettingZoo's usual loop over one deal, with a random legal action from the mask."""
    env, choose = bz.env(episode="deal"), random.Random(0).choice
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(choose(observation["action_mask"].nonzero()[0].tolist()))
                decisions += 1
        return decisions

    work()
    return work


def gymnasium_steps(opponent: str = "heuristic") -> Work:
    """One match of `gym.make`, with a random legal action from the mask. Resets are timed too."""
    env, choose = gym.make("Bezique-v0", opponent=opponent), random.Random(0).choice
    env.reset(seed=0)

    def work() -> int:
        (_, info), terminated, steps = env.reset(), False, 0
        while not terminated:
            action = choose(info["action_mask"].nonzero()[0].tolist())
            _, _, terminated, _, info = env.step(action)
            steps += 1
        return steps

    work()
    return work


def vector_steps(size: int, opponent: str = "heuristic") -> Work:
    """The same in `gym.make_vec`. A step that only restarts a game is not counted."""
    envs, priorities = gym.make_vec("Bezique-v0", size, opponent=opponent), _priorities(size)
    info, ended = envs.reset(seed=0)[1], 0

    def work() -> int:
        nonlocal info, ended
        steps = 0
        for priority in priorities:
            _, _, terminated, _, info = envs.step((priority * info["action_mask"]).argmax(axis=1))
            steps, ended = steps + size - ended, int(np.count_nonzero(terminated))
        return steps

    work()
    return work


def sb3_steps(size: int, opponent: str = "heuristic") -> Work:
    """The same in the `VecEnv` of Stable-Baselines3."""
    from bezique_env.envs.sb3 import BeziqueVecEnv

    envs, priorities = BeziqueVecEnv(size, opponent=opponent, seed=0), _priorities(size)
    envs.reset()

    def work() -> int:
        for priority in priorities:
            envs.step((priority * envs.action_masks()).argmax(axis=1))
        return size * len(priorities)

    work()
    return work


def _priorities(size: int) -> Array:
    """A random order of the actions, for each step and game. The first legal one is played."""
    ranks = np.tile(np.arange(1, len(bz.ACTIONS) + 1, dtype=np.int8), (_VECTOR_STEPS, size, 1))
    return np.random.default_rng(0).permuted(ranks, axis=2)
