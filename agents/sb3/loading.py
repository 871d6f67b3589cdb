"""Opens an SB3 zip as an agent.

SB3's own `load` unpickles the file and reseeds the global generators. This reads only tensors and
JSON, and rebuilds the network from their shapes.
"""

import io
import json
import math
import os
import pickle
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor, nn

from agents._support.references.probes import encoding_probe
from agents._support.references.reference import loaded
from agents.policy.agent import checked_temperature
from agents.policy.card_pass import PLAYERS_BY_SIZE
from agents.policy.modules import uncompiled
from agents.policy.opening import check_probe
from agents.sb3.agent import SB3Agent, stated_encoding
from agents.sb3.description import ZIP_MEMBER, SB3Description, digest
from agents.sb3.networks import (
    FEATURES_SIZE,
    ActionScorer,
    ActorCritic,
    CardExtractor,
    MlpBody,
    compact_slots,
)
from bezique_env import ACTIONS, BeziqueError, Rules
from bezique_env.game.encodings import EncodingLike

__all__ = ["load"]

_ACTIVATIONS = (
    nn.Tanh,
    nn.ReLU,
    nn.LeakyReLU,
    nn.ELU,
    nn.SELU,
    nn.GELU,
    nn.SiLU,
    nn.Mish,
    nn.Sigmoid,
)
_MLP_KEY = re.compile(r"(mlp_extractor\.(policy|value)_net\.\d+|(action|value)_net)\.(weight|bias)")
_BODY = "mlp_extractor."
_FLATTEN = "<class 'stable_baselines3.common.torch_layers.FlattenExtractor'>"
_KNOWN_POLICIES = ("stable_baselines3.", "sb3_contrib.", "agents.sb3.")
_PLAYABLE = (
    "only an MlpPolicy of PPO, MaskablePPO or A2C, an ActionScoringPolicy or a CardPolicy can be "
    "played"
)


def load(
    path: str | os.PathLike[str],
    seed: int | None = None,
    temperature: float = 1.0,
    encoding: EncodingLike | None = None,
    allow_changes: bool = False,
) -> SB3Agent:
    """The agent in a model's zip, or in a folder's `model.zip`.

    Args:
        path: the zip or the folder.
        seed: fixes the moves that are drawn.
        temperature: 1 samples as SB3 does, and 0 is its `deterministic=True`.
        encoding: for a model of your own encoding, the function or `file.py:function`. For a zip
            from plain `model.save`, whichever encoding it read, with no wrapper.
        allow_changes: load it, with a warning, although that function no longer gives the numbers
            that it gave when the model was exported.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        path /= "model.zip"
    try:
        weights, data, description = read_model(path)
        beside = path.with_suffix(".json")
        agent = rebuilt(weights, data, description, loaded(encoding), beside, allow_changes)
    except BeziqueError as error:
        raise BeziqueError(f"{path}: {error}") from None
    if description and agent.trained_on and (probe := description.encoding.probe):
        check_probe(
            probe,
            encoding_probe(agent.encoding, agent.trained_on),
            f"the encoding {agent.encoding.name}",
            path,
            allow_changes,
        )
    agent.temperature = checked_temperature(temperature)
    agent.reset(seed)
    agent.name, agent.path = path.resolve().parent.name if path.stem == "model" else path.stem, path
    agent.reward = description.reward if description else agent.reward
    return agent


def read_model(path: Path) -> tuple[dict[str, Tensor], dict[str, Any], SB3Description | None]:
    """A zip's tensors, the readable part of its settings, and its description if it has one."""
    try:
        weights, data, description = read_zip(path)
    except OSError as error:
        raise BeziqueError(f"cannot be read: {error.strerror}") from None
    beside = path.with_suffix(".json")
    if description is None and beside.exists():
        description = SB3Description.read(beside)
    if description is not None:
        steps = data.get("num_timesteps", description.steps)
        # SB3 drops the prefix of a compiled policy, which the digest in an older export covers.
        compiled = {f"_orig_mod.{name}": tensor for name, tensor in weights.items()}
        digests = None, digest(weights), digest(compiled)
        if steps != description.steps or description.weights not in digests:
            raise BeziqueError(
                f"{beside.name} is another model's: save it with export(), not model.save()"
            )
    return weights, data, description


def read_zip(
    file: Path | IO[bytes],
) -> tuple[dict[str, Tensor], dict[str, Any], SB3Description | None]:
    try:
        with zipfile.ZipFile(file) as archive:
            stored, data = archive.read("policy.pth"), json.loads(archive.read("data"))
            inside = archive.read(ZIP_MEMBER) if ZIP_MEMBER in archive.namelist() else None
    except (zipfile.BadZipFile, KeyError, ValueError):
        raise BeziqueError("is not a whole Stable-Baselines3 model") from None
    try:
        weights = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        weights = None
    if not isinstance(weights, dict) or not all(isinstance(w, Tensor) for w in weights.values()):
        raise BeziqueError("its weights are damaged, or hold more than tensors")
    description = None if inside is None else SB3Description.parse(ZIP_MEMBER, inside)
    return {key: tensor.float() for key, tensor in weights.items()}, data, description


def rebuilt(
    weights: dict[str, Tensor],
    data: dict[str, Any],
    description: SB3Description | None,
    function: EncodingLike | None,
    beside: Path,
    allow_changes: bool = False,
) -> SB3Agent:
    """The agent of what `read_model` gives. `function` is the encoding, if it is a user's."""
    if description and description.refusal:
        raise BeziqueError(description.refusal)
    weights = {uncompiled(name): tensor for name, tensor in weights.items()}
    body, inputs = _body(weights, data, description.activation if description else None)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise BeziqueError("its weights are not all finite: the training diverged")
    _check_class(data.get("policy_class", {}), description, allow_changes)
    value = _linear(weights, "value_net")
    if description is None:
        size = inputs or math.prod(data.get("observation_space", {}).get("_shape", [FEATURES_SIZE]))
        is_normalized = data.get("_last_original_obs") is not None  # SB3 keeps it only then
        layout = stated_encoding(size, function, is_normalized)
        return SB3Agent(ActorCritic(body, value), layout, None)
    rules = Rules.from_dict(description.rules)
    layout, scaling = description.layout(rules, function), description.normalization
    fits_a_scorer = layout.size == FEATURES_SIZE or compact_slots(layout.size)
    if not (layout.size == inputs if inputs else fits_a_scorer):
        raise BeziqueError(
            f"it does not read {layout.size} numbers: {beside.name} is another model's"
        )
    if scaling and not len(scaling.mean) == len(scaling.variance) == layout.size:
        raise BeziqueError(f"the statistics in {beside.name} must have {layout.size} numbers each")
    return SB3Agent(ActorCritic(body, value, scaling, description.value_scale), layout, rules)


def _check_class(
    policy_class: dict[str, Any], description: SB3Description | None, allow_changes: bool
) -> None:
    """A subclass's methods may change the play. Only `export` can check that they do not."""
    has_methods = any(str(each).startswith("<function") for each in policy_class.values())
    if not has_methods or str(policy_class.get("__module__")).startswith(_KNOWN_POLICIES):
        return
    doubt = "its policy is a subclass, which may play otherwise than its weights say"
    if description is None:
        raise BeziqueError(f"{doubt}: save it with agents.sb3.export.export(model, path)")
    if description.weights is None and not allow_changes:
        raise BeziqueError(
            f"{doubt}: export it again, which checks that, or add ,allow_changes=true"
        )


def _body(
    weights: dict[str, Tensor], data: dict[str, Any], activation: str | None
) -> tuple[nn.Module, int | None]:
    """The network up to the logits and the critic's last layer, and its one size of input."""
    settings = data.get("policy_kwargs", {})
    if settings.get("features_extractor_class", _FLATTEN) != _FLATTEN:
        raise BeziqueError(f"it has a features extractor of its own: {_PLAYABLE}")
    own = {key.removeprefix(_BODY): w for key, w in weights.items() if key.startswith(_BODY)}
    if "card_in.weight" in own:
        return _card_body(own)
    if "score.weight" in own:
        with torch.device("meta"):  # no weights are drawn, so torch's generator stays as it is
            scorer = ActionScorer(weights[f"{_BODY}score.weight"].shape[1])
        try:
            scorer.load_state_dict(own, assign=True)
        except RuntimeError:
            raise BeziqueError("it reads another version of the features encoding") from None
        return scorer, None
    if "action_net.weight" not in weights or not all(map(_MLP_KEY.fullmatch, weights)):
        raise BeziqueError(_PLAYABLE)
    if len(weights["action_net.weight"]) != len(ACTIONS):
        raise BeziqueError(f"it is not a model of Bezique, which has {len(ACTIONS)} actions")
    spelled = activation or settings.get("activation_fn")

    def layers(net: str) -> list[nn.Module]:
        found: list[nn.Module] = []
        while f"{_BODY}{net}.{len(found)}.weight" in weights:
            found += [_linear(weights, f"{_BODY}{net}.{len(found)}"), _activation(spelled)]
        return found

    actor = nn.Sequential(*layers("policy_net"), _linear(weights, "action_net"))
    return MlpBody(actor, nn.Sequential(*layers("value_net"))), next(actor.parameters()).shape[1]


def _card_body(weights: dict[str, Tensor]) -> tuple[nn.Module, int]:
    """The weights fit the planes of one number of players."""
    for size in PLAYERS_BY_SIZE:
        with torch.device("meta"):
            body = CardExtractor(size, len(weights["card_in.weight"]))
        with suppress(RuntimeError):
            body.load_state_dict(weights, assign=True)
            return body, size
    raise BeziqueError("its weights do not fit a CardPolicy")


def _linear(weights: dict[str, Tensor], layer: str) -> nn.Linear:
    try:
        own = {part: weights[f"{layer}.{part}"] for part in ("weight", "bias")}
    except KeyError:
        raise BeziqueError(_PLAYABLE) from None
    outputs, inputs = own["weight"].shape
    linear = nn.Linear(inputs, outputs, device="meta")
    linear.load_state_dict(own, assign=True)
    return linear


def _activation(spelled: str | None) -> nn.Module:
    for kind in _ACTIVATIONS:
        if spelled in (None, str(kind)):  # SB3's default comes first
            return kind()
    names = ", ".join(kind.__name__ for kind in _ACTIVATIONS)
    raise BeziqueError(f"its activation {spelled} is not one of {names}")
