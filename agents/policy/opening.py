"""From a checkpoint to the policy that was saved in it, and to no other."""

import os
import warnings
from functools import partial
from pathlib import Path
from types import MethodType

import bezique_env as bz
from agents._support.references.labels import holds_label
from agents._support.references.probes import EXACT, Probe, agrees, encoding_probe
from agents._support.references.reference import loaded
from agents.policy import checkpoint
from agents.policy.checkpoint import Description
from agents.policy.inference import NUMPY_NETWORKS
from agents.policy.tensor_files import CheckpointError
from agents.policy.trained import NumpyPolicy, TrainedPolicy
from bezique_env.errors import require
from bezique_env.game.encodings import EncodingLike

_ROUNDING = 0.005  # of a network's outputs, which a GPU may have computed with short mantissas


def load_policy(
    path: str | os.PathLike[str],
    seed: int | None = None,
    temperature: float = 0.0,
    network: object = None,
    encoding: object = None,
    allow_changes: bool = False,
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
        allow_changes: Load it, with a warning, although your network or encoding no longer gives
            the numbers that it gave when the checkpoint was saved.
    """
    path = Path(path).expanduser()
    file = checkpoint.weights_file(path)
    weights, description = checkpoint.read(file)
    rules, is_built_in = description.rules, description.network in NUMPY_NETWORKS
    if not is_built_in and network is None:
        raise CheckpointError(
            f"{path} uses its own network, which is code: "
            f"if you trust it, load {path},network={_how_to_name(description.network)}"
        )
    network = None if is_built_in else loaded(network)
    layout = _layout(path, description, loaded(encoding) or encoding_of(network))
    if probe := description.encoding.probe:
        now = encoding_probe(layout, rules)
        check_probe(probe, now, f"the encoding {layout.name}", path, allow_changes)
    policy: TrainedPolicy
    try:
        if is_built_in:
            policy = NumpyPolicy(weights, description, layout, seed, temperature)
        else:
            require("train", "torch")
            from agents.policy.modules import restored_network
            from agents.policy.torch_policy import TorchPolicy

            module = restored_network(network, weights, description, layout, file)
            policy = TorchPolicy(module, layout, rules, seed, temperature)
            policy.description, policy.reward = description, description.reward
        game = bz.Game(rules, seed=0)
        policy.evaluate(game.view(game.to_move))
    except bz.BeziqueError:
        raise
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise CheckpointError(f"{file} does not fit the network that it names: {error}") from None
    if probe := description.probe:
        what = f"the network {policy.name}"
        check_probe(probe, policy.probe(), what, path, allow_changes, _ROUNDING)
    policy.path, policy.name = file, path.resolve().name.removesuffix(".safetensors")
    return policy


def check_probe(
    stored: Probe,
    now: Probe | None,
    what: str,
    path: Path,
    allow_changes: bool,
    tolerance: float = EXACT,
) -> None:
    """Refuse code that is not what a stored model was made with; or if that is allowed, warn."""
    if not agrees(stored, now, tolerance):
        change = f"{what} does not give the numbers that it gave when {path} was saved"
        if not allow_changes:
            raise CheckpointError(f"{change}: restore that code, or load {path},allow_changes=true")
        warnings.warn(change, stacklevel=3)


def encoding_of(network: object) -> EncodingLike | None:
    """The attribute `encoding` of a network or its class, never bound as a method; or None."""
    found = getattr(network.func if isinstance(network, partial) else network, "encoding", None)
    return found.__func__ if isinstance(found, MethodType) and found.__self__ is network else found


def _layout(path: Path, description: Description, function: object) -> bz.Encoding:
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
    return f"FILE.py:{stored[1:-1]}" if holds_label(stored) else stored
