"""What stands for a user's object in a stored file, and in a table."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from agents._support.references.reference import Reference
from bezique_env import Agent, Encoding, Rules


def label(value: object) -> Any:
    """A value as JSON can hold it. A class, a function or another object becomes `<its name>`."""
    if isinstance(value, Reference):
        return label(value.given)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Rules):
        return value.name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): label(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [label(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, partial):
        return label(value.func)
    return f"<{value.name if isinstance(value, Agent | Encoding) else Reference.of(value).label}>"


def holds_label(stored: object) -> bool:
    """Whether some of what `label` gave stands for an object."""
    if isinstance(stored, dict | list | tuple):
        return any(map(holds_label, stored.values() if isinstance(stored, dict) else stored))
    return isinstance(stored, str) and stored.startswith("<") and stored.endswith(">")


def short_name(value: object) -> str:
    """A setting's value in a few words, as an arm or an opponent is named after it."""
    if isinstance(value, Rules):
        return value.name
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "+".join(map(short_name, value))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={short_name(item)}" for key, item in value.items())
    if value is None or isinstance(value, str | int | float | np.generic | os.PathLike):
        return str(value)
    if isinstance(value, partial):
        return f"{short_name(value.func)}({short_name(value.keywords or value.args)})"
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    is_telling = isinstance(name, str) and name not in ("agent", "policy")
    return str(name) if is_telling else type(value).__name__
