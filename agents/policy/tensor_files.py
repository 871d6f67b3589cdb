"""Safetensors files with a versioned JSON header and a checksum, written atomically."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from agents._support.migrations import upgraded
from bezique_env import BeziqueError
from bezique_env.core.layout import Array
from bezique_env.files import check_format, write_atomically


class CheckpointError(BeziqueError):
    """A file of weights that is damaged, foreign, or from a later release."""


def write_tensors(path: Path, tensors: Mapping[str, Array], header: Mapping[str, Any]) -> None:
    tensors = {name: np.require(array, requirements="C") for name, array in tensors.items()}
    metadata = {"bezique": json.dumps({**header, "sha256": _checksum(tensors)})}
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Array], dict[str, Any]]:
    if not path.is_file():
        raise CheckpointError(f"there is no file {path}")
    try:
        # Python opens it too, so that it counts among the files that a user's bot reads.
        with path.open("rb"), safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get("bezique", "null"))
            check_format(path, header, kind, version, CheckpointError)
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, json.JSONDecodeError) as error:
        raise CheckpointError(f"{path} is damaged, or is no safetensors file: {error}") from None
    if header.pop("sha256", None) != _checksum(tensors):
        raise CheckpointError(f"{path} is damaged: its weights do not match their checksum")
    return tensors, upgraded(path, kind, header, tensors)


def _checksum(tensors: Mapping[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
