"""A policy on disk: `NAME.safetensors`, described by `NAME.json`.

The description is in the weights' own header too, so that file still opens on its own.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import bezique_env as bz
from agents.policy.tensor_files import (
    CheckpointError,
    check_format,
    read_tensors,
    write_json,
    write_tensors,
)
from bezique_env.core.layout import Array
from bezique_env.files import read_text

FORMAT, VERSION = "bezique-policy", 1
LATEST = "policy.safetensors"


@dataclass(frozen=True)
class Description:
    rules: bz.Rules
    network: str  # "scorer", "mlp", or a user's `file.py:Class`
    encoding: str
    reward: str
    value_scale: float  # the reward that a value output of 1 stands for
    training: dict[str, Any] = field(default_factory=dict)  # how it was made, for the reader


def save(path: Path, weights: dict[str, Array], description: Description) -> None:
    layout = bz.encoding(description.encoding, description.rules)
    header = {
        "format": FORMAT,
        "version": VERSION,
        **vars(description),
        "rules": description.rules.to_dict(),
        "encoding": {"name": layout.name, "version": layout.version},
    }
    write_tensors(path, weights, header)
    write_json(path.with_suffix(".json"), header)


def weights_file(path: Path) -> Path:
    """The weights that a run folder, a description or the weights' own path stands for."""
    if path.is_dir():
        if not (path / LATEST).is_file():
            raise CheckpointError(f"{path} is not a run folder: it has no {LATEST}")
        return path / LATEST
    return path.with_suffix(".safetensors") if path.suffix == ".json" else path


def read(path: Path) -> tuple[dict[str, Array], Description]:
    weights, header = read_tensors(path, FORMAT, VERSION)
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise CheckpointError(f"{path} is damaged: some weights are not finite")
    source = path.with_suffix(".json") if path.with_suffix(".json").is_file() else path
    try:
        if source != path:
            header = json.loads(read_text(source))
            check_format(source, header, FORMAT, VERSION)
        return weights, _described(source, header)
    except CheckpointError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CheckpointError(f"{source} is damaged: {cause}") from None


def _described(source: Path, header: dict[str, Any]) -> Description:
    rules = bz.Rules.from_dict(header["rules"])
    layout = bz.encoding(header["encoding"]["name"], rules)
    if header["encoding"]["version"] != layout.version:
        raise CheckpointError(
            f"{source} needs version {header['encoding']['version']} of the {layout.name} "
            f"encoding, and this release has version {layout.version}"
        )
    return Description(
        rules,
        str(header["network"]),
        layout.name,
        str(header["reward"]),
        float(header["value_scale"]),
        dict(header.get("training", {})),
    )
