"""A trained network as an agent, and opening one from a checkpoint."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bezique_env as bz
from agents import user_code
from agents.policy import checkpoint
from agents.policy.agent import Policy
from agents.policy.checkpoint import Description
from agents.policy.inference import NUMPY_NETWORKS
from agents.policy.tensor_files import CheckpointError
from bezique_env.core.layout import Array
from bezique_env.errors import require


class TrainedPolicy(Policy):
    """A network with the description that its checkpoint stores."""

    def __init__(
        self, description: Description, encoding: bz.Encoding, seed: int | None, temperature: float
    ) -> None:
        super().__init__(seed, temperature)
        self.description, self.encoding = description, encoding
        self.trained_on, self.reward = description.rules, description.reward

    def weights(self) -> Mapping[str, Array]:
        """The network's arrays, under their names in its `state_dict`."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a checkpoint that `agents.load` opens, and return the path of its weights.

        Args:
            path: A name ending in `.safetensors`, or a folder.
        """
        file = Path(path).expanduser()
        if file.suffix != ".safetensors":
            file /= checkpoint.LATEST
        file.parent.mkdir(parents=True, exist_ok=True)
        checkpoint.save(file, self.weights(), self.description)
        return file


class NumpyPolicy(TrainedPolicy):
    """A built-in network, run without torch."""

    def __init__(
        self,
        weights: Mapping[str, Array],
        description: Description,
        encoding: bz.Encoding,
        seed: int | None = None,
        temperature: float = 0.0,
    ) -> None:
        super().__init__(description, encoding, seed, temperature)
        self._weights, self._network = weights, NUMPY_NETWORKS[description.network](weights)

    def weights(self) -> Mapping[str, Array]:
        return {name: array.copy() for name, array in self._weights.items()}

    def predict(self, views: bz.Views) -> tuple[Array, Array]:
        logits, values = self._network(self.encoding(views))
        return logits, values * self.description.value_scale

    def check_encoding(self, rules: bz.Rules) -> None:
        if self.description.network != "scorer":  # which takes any number of slots
            super().check_encoding(rules)


def load_policy(
    path: str | os.PathLike[str],
    seed: int | None = None,
    temperature: float = 0.0,
    network: Any = None,
    encoding: Any = None,
) -> TrainedPolicy:
    """Open a run folder or a checkpoint. A file never chooses code to run: the caller names it.

    Args:
        path: A run folder, or a `.safetensors` file or its `.json`.
        seed: Fixes the moves that are drawn.
        temperature: 0 plays the best action; above 0, one is drawn.
        network: For a checkpoint of your own network: its class, `file.py:Class`, or an instance,
            which is copied. A class gets the arguments that it was trained with.
        encoding: For one of your own encoding: the function, or `file.py:function`. A network
            that has it as its attribute `encoding` brings it along.
    """
    path = Path(path).expanduser()
    file = checkpoint.weights_file(path)
    weights, description = checkpoint.read(file)
    is_built_in = description.network in NUMPY_NETWORKS
    if not is_built_in and network is None:
        raise CheckpointError(
            f"{path} uses its own network, which is code: "
            f"if you trust it, load {path},network={_how_to_name(description.network)}"
        )
    network = None if is_built_in else resolved(network)
    layout = _layout(path, description, resolved(encoding) or encoding_of(network))
    policy: TrainedPolicy
    try:
        if is_built_in:
            policy = NumpyPolicy(weights, description, layout, seed, temperature)
        else:
            require("train", "torch")
            from agents.policy.networks import TorchPolicy, restored_network

            module = restored_network(network, weights, description, layout, file)
            policy = TorchPolicy(module, layout, description.rules, seed, temperature)
            policy.description, policy.reward = description, description.reward
        game = bz.Game(description.rules, seed=0)
        policy.evaluate(game.view(game.to_move))
    except bz.BeziqueError:
        raise
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise CheckpointError(f"{file} does not fit the network that it names: {error}") from None
    policy.path, policy.name = file, path.resolve().name.removesuffix(".safetensors")
    return policy


def resolved(value: Any) -> Any:
    """The object that `file.py:Name` refers to, which runs that file. Any other value as it is."""
    is_reference = isinstance(value, str) and user_code.is_reference(value)
    return user_code.resolve(value) if is_reference else value


def encoding_of(network: Any) -> Any:
    """The attribute `encoding` of a network or its class, never bound as a method; or None."""
    found = getattr(getattr(network, "func", network), "encoding", None)
    is_bound = getattr(found, "__self__", None) is network is not None
    return found.__func__ if found is not None and is_bound else found


def _layout(path: Path, description: Description, function: Any) -> bz.Encoding:
    stored = description.encoding
    if stored.built_in:
        return bz.encoding(stored.name, description.rules, stored.version)
    if not callable(function):
        raise CheckpointError(
            f"{path} uses its own encoding, which is code: "
            f"if you trust it, load {path},encoding=FILE.py:{stored.name}"
        )
    layout = bz.encoding(function, description.rules)
    if (layout.size, layout.version) != (stored.size, stored.version):
        raise CheckpointError(
            f"{path} reads version {stored.version} of {stored.name}, with {stored.size} numbers; "
            f"{layout.name} is version {layout.version}, with {layout.size}"
        )
    return layout


def _how_to_name(stored: str) -> str:
    return f"FILE.py:{stored[1:-1]}" if checkpoint.holds_label(stored) else stored
