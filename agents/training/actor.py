"""A network that plays for the learner, exploring as it goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import bezique_env as bz
from agents.policy.calling import Caller, Outputs
from agents.policy.modules import as_tensor, kernels_of
from agents.policy.scorer_kernels import ILLEGAL
from agents.policy.torch_policy import Memory
from agents.training.decisions import Store
from bezique_env.compiler.intrinsics import bit_count, lowest_bit
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array


@dataclass(frozen=True)
class Actor:
    """How a network plays in `learner.play`.

    Args:
        network: `learner.network`, or one from `learner.new_network()`.
        temperature: It draws from the softmax of its logits over this; 0 plays the best.
        epsilon: The probability that it plays a uniformly random legal action instead.
        share: Each of the learner's seats draws an actor for the episode, by these weights.
    """

    network: nn.Module
    temperature: float = 1.0
    epsilon: float = 0.0
    share: float = 1.0

    def __post_init__(self) -> None:
        if not (self.temperature >= 0 and 0 <= self.epsilon <= 1 and self.share >= 0):
            raise bz.BeziqueError("an actor's settings are 0 or more, and epsilon at most 1")


class Explorer(bz.Agent):
    """An actor in one thread's rollout. `run` calls a torch network in the run's precision."""

    name = "learner"

    def __init__(
        self,
        actor: Actor,
        encoding: bz.Encoding,
        store: Store,
        run: Callable[..., Outputs],
        seed: int,
    ) -> None:
        super().__init__(seed)
        self._actor, self._encoding, self._store, self._run = actor, encoding, store, run
        self._call, self._kernels = Caller(actor.network), kernels_of(actor.network)
        self._memory = Memory(self._call)

    def decide(self, views: bz.Views, _: None) -> tuple[Array, dict[str, Array]]:
        places, observations = self._store.add(self._encoding, views)
        logits, values = self._predict(views, observations)
        actions = np.empty(len(views), np.int64)
        log_probabilities = np.empty(len(views), np.float32)
        settings = float(self._actor.temperature), float(self._actor.epsilon)
        legal, uniform = views.records["legal"].copy(), self.rng.random(len(views))
        _draw(logits, legal, uniform, *settings, actions, log_probabilities)
        found = {"logits": logits, "values": values, "log_probabilities": log_probabilities}
        return actions, {"places": places, **found}

    def _predict(self, views: bz.Views, observations: Array) -> tuple[Array, Array]:
        if self._kernels is not None:
            return self._kernels(observations)
        with torch.no_grad():
            state = self._memory.recall(views)
            found = self._run(self._call, as_tensor(observations), state)
            self._memory.remember(views, found.state)
        return found.logits.cpu().numpy().copy(), found.values.cpu().numpy()


@kernel
def _draw(
    logits: Array,
    legal: Array,
    uniform: Array,
    temperature: float,
    epsilon: float,
    actions: Array,
    log_probabilities: Array,
) -> None:
    """Mask the logits, and draw an action: a legal one, even if they are not finite."""
    inverse_temperature = 1 / max(temperature, 1e-30)
    for row in range(len(logits)):
        best = -np.inf
        for action in range(logits.shape[1]):
            if legal[row] >> action & 1:
                best = max(best, logits[row, action])
            else:
                logits[row, action] = ILLEGAL
        total, left = 0.0, legal[row]
        while left:
            total += math.exp((logits[row, lowest_bit(left)] - best) * inverse_temperature)
            left &= left - 1
        rest, left = uniform[row], legal[row]
        while left and rest >= 0:
            weight = math.exp((logits[row, lowest_bit(left)] - best) * inverse_temperature)
            probability = (1 - epsilon) * weight / total + epsilon / bit_count(legal[row])
            if probability != 0:
                actions[row], log_probabilities[row] = lowest_bit(left), math.log(probability)
            rest -= probability
            left &= left - 1
