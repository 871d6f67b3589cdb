"""A policy on disk: `NAME.safetensors`, described by `NAME.json`.

The description is in the weights' own header too, so that file still opens on its own.
"""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import bezique_env as bz
from agents._support.references.probes import Probe
from agents._support.runtime.output_folder import read_stored
from agents.policy.tensor_files import CheckpointError, read_tensors, write_tensors
from bezique_env.core.layout import Array
from bezique_env.files import check_replaceable, validated, write_json

FORMAT, VERSION = "bezique-policy", 3
LATEST = "policy.safetensors"


@dataclass(frozen=True)
class StoredEncoding:
    """What a checkpoint says of its encoding. A user's function is only named, never kept."""

    name: str
    version: int
    size: int | None = None  # which a built-in one may leave out
    built_in: bool = True
    probe: Probe | None = None  # of a user's function

    @classmethod
    def of(cls, layout: bz.Encoding) -> "StoredEncoding":
        return cls(layout.name, layout.version, layout.size, layout.built_in)


@dataclass(frozen=True)
class Description:
    """All that a checkpoint holds beside its weights."""

    rules: bz.Rules
    network: str  # "scorer", "mlp", a user's `file.py:Class`, or the label of an object
    encoding: StoredEncoding
    reward: str
    value_scale: float  # the reward that a value output of 1 stands for
    network_args: dict[str, Any] = field(default_factory=dict)  # of a user's class
    training: dict[str, Any] = field(default_factory=dict)  # how it was made, for the reader
    probe: Probe | None = None  # of a user's network


@dataclass(frozen=True)
class _Header:
    rules: dict[str, Any]
    network: str
    encoding: StoredEncoding
    reward: str
    value_scale: float
    network_args: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    probe: Probe | None = None


def save(path: Path, weights: Mapping[str, Array], description: Description) -> None:
    header = {
        "format": FORMAT,
        "version": VERSION,
        **vars(description),
        "rules": description.rules.to_dict(),
        "encoding": asdict(description.encoding),
    }
    write_tensors(path, weights, header)
    try:
        write_json(path.with_suffix(".json"), header)
    except BaseException:
        # An earlier description would be taken for that of these weights.
        with suppress(OSError):
            path.with_suffix(".json").unlink()
        raise


def check_target(path: Path) -> None:
    """Refuse to save where the weights or their description would replace some other file."""
    check_replaceable(path, "a checkpoint", lambda file: read_tensors(file, FORMAT, VERSION))
    beside, read = path.with_suffix(".json"), partial(read_stored, kind=FORMAT, latest=VERSION)
    check_replaceable(beside, "a checkpoint's description", read)


def weights_file(path: Path) -> Path:
    """The weights that a run folder, a description or the weights' own path stands for."""
    if path.is_dir():
        if not (path / LATEST).is_file():
            raise CheckpointError(f"{path} is not a run folder: it has no {LATEST}")
        return path / LATEST
    return path.with_suffix(".safetensors") if path.suffix == ".json" else path


def checkpoints_of(run_folder: str | os.PathLike[str]) -> list[Path]:
    """A run's checkpoints, oldest first."""
    found = sorted(Path(run_folder, "checkpoints").expanduser().glob("step_*.safetensors"))
    if not found:
        raise bz.BeziqueError(f"{os.fspath(run_folder)} is not a run folder: it has no checkpoints")
    return found


def read(path: Path) -> tuple[dict[str, Array], Description]:
    weights, header = read_tensors(path, FORMAT, VERSION)
    if any(np.isnan(array).any() for array in weights.values()):  # a mask may well hold -inf
        raise CheckpointError(f"{path} is damaged: some weights are not numbers")
    if path.with_suffix(".json").is_file():
        path = path.with_suffix(".json")
        header = read_stored(path, FORMAT, VERSION, CheckpointError)
    stored = validated(f"{path} is damaged", header, _Header, CheckpointError)
    try:
        rules = bz.Rules.from_dict(stored.rules)
    except bz.RulesError as error:
        raise CheckpointError(f"{path} is damaged: {error}") from None
    encoding = stored.encoding
    if encoding.built_in:
        try:
            layout = bz.encoding(encoding.name, rules, encoding.version)
        except bz.BeziqueError as error:
            raise CheckpointError(
                f"{path} needs version {encoding.version} of the {encoding.name} encoding: {error}"
            ) from None
        encoding = StoredEncoding.of(layout)
    return weights, Description(**{**vars(stored), "rules": rules, "encoding": encoding})
