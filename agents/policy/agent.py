"""A trained policy as an agent."""

import math
import warnings
from pathlib import Path

import numpy as np

import bezique_env as bz
from agents.policy import checkpoint
from agents.policy.checkpoint import Description
from agents.policy.inference import Forward, NumpyNetwork, observe
from agents.policy.tensor_files import CheckpointError
from bezique_env.core.layout import NONE, Array
from bezique_env.errors import require
from bezique_env.rules.actions import ACTION_COUNT, PASS

BUILT_IN_NETWORKS = {"scorer": "features", "mlp": "planes"}  # and their encodings
_CHUNK = 512  # views at a time, so that the activations stay in the cache


class Policy(bz.Agent):
    """Plays the network's best action; with a `temperature` above 0, draws one from it."""

    path: Path | None = None

    def __init__(
        self,
        forward: Forward,
        description: Description,
        seed: int | None = None,
        temperature: float = 0.0,
    ) -> None:
        super().__init__(seed)
        self.forward, self.description = forward, description
        self.temperature = checked_temperature(temperature)
        self._checked = {description.rules}

    @property
    def reward(self) -> str:
        return self.description.reward

    def check_rules(self, rules: bz.Rules) -> None:
        if rules in self._checked:
            return
        trained, encoding = self.description.rules, self.description.encoding
        if bz.encoding(encoding, rules).size != bz.encoding(encoding, trained).size:
            raise bz.BeziqueError(
                f"{self.name} cannot play {rules.name}: "
                f"it reads the {encoding} of {trained.players} players"
            )
        self._checked.add(rules)
        warnings.warn(f"{self.name} was trained on {trained.name}, not {rules.name}", stacklevel=2)

    def act(self, views: bz.Views) -> Array:
        logits = self.evaluate(views)[0]
        if self.temperature:
            logits = logits / self.temperature + self.rng.gumbel(size=logits.shape)
        return logits.argmax(axis=1)

    def probabilities(self, views: bz.Views) -> Array:
        """The network's distribution over all actions, [views, actions]."""
        logits = self.evaluate(views)[0]
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def values(self, views: bz.Views) -> Array:
        """The further reward that each mover expects."""
        return self.evaluate(views)[1]

    def evaluate(self, views: bz.Views) -> tuple[Array, Array]:
        """Logits over all actions, minus infinity where illegal; and values."""
        self.check_rules(views.rules)
        # Spare slots have action NONE, so they land in one extra column at the end.
        logits = np.full((len(views), ACTION_COUNT + 1), -np.inf, np.float32)
        values = np.empty(len(views), np.float32)
        for start in range(0, len(views), _CHUNK):
            part = slice(start, start + _CHUNK)
            some = views if len(views) <= _CHUNK else views.select(part)
            seen = observe(some, self.description.network, self.description.encoding)
            scores, values[part] = self.forward(*seen.inputs)
            np.put_along_axis(logits[part], seen.actions.astype(np.intp), scores, axis=1)
        logits[views.records["legal"] == 0, PASS] = 0
        return logits[:, :NONE], values * self.description.value_scale


def checked_temperature(temperature: float) -> float:
    if not (math.isfinite(temperature) and temperature >= 0):
        raise bz.BeziqueError(f"temperature must be 0 or more, not {temperature}")
    return temperature


def load_policy(
    path: Path, seed: int | None = None, temperature: float = 0.0, network: str | None = None
) -> Policy:
    """Open a run folder or a checkpoint. A file never chooses code to run: the caller names it."""
    file = checkpoint.weights_file(path)
    weights, description = checkpoint.read(file)
    forward: Forward
    if description.network in BUILT_IN_NETWORKS:
        forward = NumpyNetwork(description.network, weights)
    elif network is None:
        raise CheckpointError(
            f"{path} uses its own network, which is code: "
            f"if you trust it, load {path},network={description.network}"
        )
    else:
        require("train", "torch")
        from agents.policy.networks import TorchForward, build_network, load_weights

        module = build_network(network, description.rules)
        load_weights(module, weights, file)
        forward = TorchForward(module)
    policy = Policy(forward, description, seed, temperature)
    policy.path, policy.name = file, path.resolve().name.removesuffix(".safetensors")
    game = bz.Game(description.rules, seed=0)
    try:
        policy.evaluate(game.view(game.to_move).as_batch())
    except (KeyError, ValueError, TypeError) as error:
        raise CheckpointError(f"{file} does not fit the network that it names: {error}") from None
    return policy
