"""Whom the learner plays: itself, its past selves, or other agents."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import nn

import bezique_env as bz
from agents.loading import load
from agents.policy.checkpoint import Description
from agents.policy.networks import TorchForward, load_weights
from agents.policy.trained import TrainedPolicy as Policy
from bezique_env.core.layout import Array

POOL_SIZE = 12
UPDATES_A_SNAPSHOT = 20


class Opponents:
    """One thread's opponents."""

    def __init__(self, names: Sequence[str], network: nn.Module, description: Description) -> None:
        self._past_network = copy.deepcopy(network)
        past_self = Policy(TorchForward(self._past_network), description, temperature=1.0)
        loaded: dict[str, bz.Agent | None] = {"self": None, "pool": past_self}
        for name in set(names) - set(loaded):
            agent = load(name, seed=0)
            agent.check_rules(description.rules)
            loaded[name] = agent
        self._agents = [loaded[name] for name in names]

    def draw(
        self, pool: Sequence[dict[str, Array]], rng: np.random.Generator
    ) -> list[bz.Agent | None]:
        """The opponents for one rollout, with None for the learner itself."""
        if pool:
            load_weights(self._past_network, pool[int(rng.integers(len(pool)))], "the pool")
        for agent in self._agents:
            if agent is not None:
                agent.reset(int(rng.integers(1 << 32)))
        return self._agents


def add_to_pool(pool: list[dict[str, Array]], weights: dict[str, Array], update: int) -> None:
    """Keep the newest snapshot, and drop a random older one so that some stay for long."""
    if len(pool) == POOL_SIZE:
        del pool[np.random.default_rng(update).integers(POOL_SIZE)]
    pool.append(weights)
