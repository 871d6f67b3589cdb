"""Pieces of work to time. Each is warmed up when made, and a call returns how much it did."""

import random
import time
from collections import deque
from collections.abc import Callable

import numpy as np

import bezique_env as bz

Work = Callable[[], int]


def rate(work: Work, seconds: float) -> float:
    """Units a second of wall clock, over whole calls that last at least `seconds`."""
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
