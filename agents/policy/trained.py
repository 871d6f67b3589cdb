"""A trained network as an agent, and opening one from a checkpoint."""

from pathlib import Path

import numpy as np

import bezique_env as bz
from agents.policy import checkpoint
from agents.policy.agent import Policy
from agents.policy.checkpoint import Description
from agents.policy.inference import Forward, NumpyNetwork, observe
from agents.policy.tensor_files import CheckpointError
from bezique_env.core.layout import NONE, Array
from bezique_env.errors import require
from bezique_env.rules.actions import ACTION_COUNT

BUILT_IN_NETWORKS = {"scorer": "features", "mlp": "planes"}  # and their encodings


class TrainedPolicy(Policy):
    """A network with the description that its checkpoint stores."""

    def __init__(
        self,
        forward: Forward,
        description: Description,
        seed: int | None = None,
        temperature: float = 0.0,
    ) -> None:
        super().__init__(seed, temperature)
        self.forward, self.description = forward, description
        self.trained_on, self.reward = description.rules, description.reward
        self.encoding = description.encoding

    def predict(self, views: bz.Views) -> tuple[Array, Array]:
        seen = observe(views, self.description.network, self.description.encoding)
        scores, values = self.forward(*seen.inputs)
        # Spare slots have action NONE, so they land in one extra column at the end.
        logits = np.zeros((len(views), ACTION_COUNT + 1), np.float32)
        np.put_along_axis(logits, seen.actions.astype(np.intp), scores, axis=1)
        return logits[:, :NONE], values * self.description.value_scale


def load_policy(
    path: Path, seed: int | None = None, temperature: float = 0.0, network: str | None = None
) -> TrainedPolicy:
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
    policy = TrainedPolicy(forward, description, seed, temperature)
    policy.path, policy.name = file, path.resolve().name.removesuffix(".safetensors")
    game = bz.Game(description.rules, seed=0)
    try:
        policy.evaluate(game.view(game.to_move).as_batch())
    except (KeyError, ValueError, TypeError) as error:
        raise CheckpointError(f"{file} does not fit the network that it names: {error}") from None
    return policy
