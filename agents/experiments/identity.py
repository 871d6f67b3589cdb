"""The user's objects: copied for each run, and described so that a change to one can be seen."""

import ast
import hashlib
import inspect
import json
import os
import pickle
import sys
import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

import cloudpickle
import numpy as np

from agents import user_code
from bezique_env import Rules

T = TypeVar("T")
_DEPTH = 6


def describe(value: Any, depth: int = _DEPTH) -> Any:
    """Plain data as itself, code by its name and source, and an object by its class and its plain
    public attributes. Weights and random streams are left out: they differ at every start."""
    if isinstance(value, str) and user_code.is_reference(value) and ".py:" in value:
        return {"name": value, "code": describe(user_code.resolve(value), depth - 1)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Rules):
        return value.name
    if depth < 1:
        return name_of(value)
    if isinstance(value, Mapping):
        return {str(key): describe(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item, depth - 1) for item in value]
    if isinstance(value, partial):
        given = describe([value.func, value.args, value.keywords], depth - 1)
        return {"name": name_of(value), "with": given}
    if inspect.isclass(value):
        return {"name": value.__name__, "code": _source_digest(value)}
    if inspect.isfunction(value):
        bound = [*(value.__defaults__ or ()), *inspect.getclosurevars(value).nonlocals.values()]
        given = describe([item for item in bound if _is_plain(item)])
        return {"name": value.__name__, "code": _source_digest(value), "with": given}
    attributes = getattr(value, "__dict__", {}).items()
    plain = {key: item for key, item in attributes if key[0] != "_" and _is_plain(item)}
    return {**describe(type(value)), "with": describe(plain)}


def name_of(value: Any) -> str:
    """A short label for a setting's value."""
    if isinstance(value, Rules):
        return value.name
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple):
        return "+".join(map(name_of, value))
    if isinstance(value, Mapping):
        return ",".join(f"{key}={name_of(item)}" for key, item in value.items())
    if value is None or isinstance(value, str | int | float | np.generic | os.PathLike):
        return str(value)
    if isinstance(value, partial):
        return f"{name_of(value.func)}({name_of(value.keywords or value.args)})"
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    return (
        name if isinstance(name, str) and name not in ("agent", "policy") else type(value).__name__
    )


def fresh(value: T) -> T:
    """Copies of the user's objects, so that no run is touched by those before it."""
    return pickle.loads(cloudpickle.dumps(value))


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def _is_plain(value: Any) -> bool:
    """Lists and dicts are not: they are where callbacks and agents keep what they have seen."""
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic | os.PathLike)


def _source_digest(code: Any) -> str:
    """Of the user's own code, less its comments and layout. Upgrading a library is no change."""
    owners = code.__mro__ if inspect.isclass(code) else [code]
    sources = []
    for owner in owners:
        if _is_library(str(owner.__module__).partition(".")[0]):
            continue
        # A class made in a notebook has no source of its own, but its methods have.
        for member in vars(owner).values() if inspect.isclass(owner) else [owner]:
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member):
                sources.append(_source(member))
    return digest(sources)


def _source(function: Any) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of a statement
        return str(function.__name__)


def _is_library(package: str) -> bool:
    return package in ("agents", "bezique_env", "torch", "numpy", *sys.stdlib_module_names)
