"""A trained network as an agent."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import bezique_env as bz
from agents._support.references.probes import Probe, encoding_probe
from agents.policy import checkpoint
from agents.policy.agent import Policy
from agents.policy.checkpoint import Description
from agents.policy.inference import NUMPY_NETWORKS
from bezique_env.core.layout import Array


class TrainedPolicy(Policy):
    """A network with the description that its checkpoint stores."""

    def __init__(
        self, description: Description, encoding: bz.Encoding, seed: int | None, temperature: float
    ) -> None:
        super().__init__(seed, temperature)
        self.description, self.encoding = description, encoding
        self.trained_on, self.reward = description.rules, description.reward

    def rules_learned(self, rules: bz.Rules) -> bz.Rules | None:
        varied = self.description.training.get("rules", ())
        if varied == "any":  # a function drew them
            return None
        return rules if rules.name in varied else self.trained_on

    def weights(self) -> Mapping[str, Array]:
        """The network's arrays, under their names in its `state_dict`."""
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a checkpoint that `agents.load` opens, and return the path of its weights.

        Args:
            path: A name ending in `.safetensors`, or a folder. Its description goes beside it.
            overwrite: Whether any files may be replaced, and not only an earlier checkpoint.
        """
        file = Path(path).expanduser()
        if file.suffix != ".safetensors":
            file /= checkpoint.LATEST
        if not overwrite:
            checkpoint.check_target(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        stored, rules = self.description.encoding, self.description.rules
        if not stored.built_in and stored.probe is None:
            stored = replace(stored, probe=encoding_probe(self.encoding, rules))
        description = replace(
            self.description, encoding=stored, probe=None if stored.probe == [] else self.probe()
        )
        checkpoint.save(file, self.weights(), description)
        return file

    def probe(self) -> Probe | None:
        """A user's network's outputs in some fixed views, by which an edit to it will show."""
        return None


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
        if not self._network.takes_any_size:
            super().check_encoding(rules)
