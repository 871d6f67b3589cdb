"""How folders from before fingerprints knew a user's code. They are still checked in that way.

Neither check sees every change, so whoever relies on one says so.
"""

import ast
import hashlib
import inspect
import json
import os
import sys
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType

import numpy as np

from agents._support.references.fingerprint import digest, sha256_of
from agents._support.references.labels import short_name
from agents._support.references.ownership import FILE_MODULES
from agents._support.references.reference import PART_OF_A_BOT, Reference
from agents._support.references.sources import helpers_of
from agents._support.references.spec import file_of, names_code, words_of
from bezique_env import Rules


def entrant_digest(reference: Reference, is_users: bool, name: str, weights: str | None) -> str:
    """As version 2 of a tournament's state had it. `name` and `weights` are the loaded agent's."""
    spec, given = reference.spec, reference.given
    files = [Path(weights)] if weights else []
    traits: list[object] = []
    if reference.kind == "object":
        with suppress(OSError, TypeError):
            code = given if isinstance(given, type | FunctionType) else type(given)
            traits = [inspect.getsource(code)] if is_users else []
    else:
        if reference.kind == "program":
            words = words_of(spec.source)
        else:
            options = {key.lower(): word for key, word in spec.options.items()}
            keys = sorted(options.keys() - {"version"})
            words, traits = [options[key] for key in keys], [spec.prefix, spec.built_in, keys]
            traits += [name] * (reference.kind == "code")
        files += filter(None, [reference.chief_file])
        files += [file for file in map(file_of, words) if file.suffix.lower() in PART_OF_A_BOT]
        traits = [traits, [os.path.basename(word) for word in words]]
    helpers = [helpers_of(file) for file in files if file.suffix == ".py"]
    files += [file for found in helpers for key in sorted(found) for file in found[key]]
    hashes = {os.path.abspath(file): found for file in files if (found := sha256_of(file))}
    return hashlib.sha256(json.dumps([traits, *hashes.values()]).encode()).hexdigest()


def setting_outline(value: object, depth: int = 6) -> object:
    """As an experiment's summary shows it, and version 1 of its run records compared it."""
    if isinstance(value, str) and names_code(value) and ".py:" in value:
        value = Reference.of(value)
    if isinstance(value, Reference):
        if value.kind == "code" and ".py:" in value.label and not value.spec.options:
            return {"name": value.label, "code": setting_outline(value.load(), depth - 1)}
        value = value.given
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Rules):
        return value.name
    if depth < 1:
        return short_name(value)
    if isinstance(value, Mapping):
        return {str(key): setting_outline(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [setting_outline(item, depth - 1) for item in value]
    if isinstance(value, partial):
        given = setting_outline([value.func, value.args, value.keywords], depth - 1)
        return {"name": short_name(value), "with": given}
    if isinstance(value, type):
        return {"name": value.__name__, "code": _methods_digest(value)}
    if isinstance(value, FunctionType):
        bound = [*(value.__defaults__ or ()), *inspect.getclosurevars(value).nonlocals.values()]
        given = setting_outline([item for item in bound if _is_plain(item)])
        return {"name": value.__name__, "code": _methods_digest(value), "with": given}
    attributes = getattr(value, "__dict__", {}).items()
    plain = {key: item for key, item in attributes if key[0] != "_" and _is_plain(item)}
    kind = type(value)
    return {"name": kind.__name__, "code": _methods_digest(kind), "with": setting_outline(plain)}


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int | float | np.generic | os.PathLike)


def _methods_digest(code: type | FunctionType) -> str:
    libraries = ("agents", "bezique_env", "torch", "numpy", *sys.stdlib_module_names)
    sources = []
    for owner in code.__mro__ if isinstance(code, type) else [code]:
        module = str(owner.__module__)
        if module.startswith(FILE_MODULES) or module.partition(".")[0] not in libraries:
            members = vars(owner).values() if isinstance(owner, type) else [owner]
            unbound = (getattr(member, "__func__", member) for member in members)
            sources += [_source(one) for one in unbound if isinstance(one, FunctionType)]
    return digest(sources).removeprefix("#")


def _source(function: FunctionType) -> str:
    try:
        return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):  # typed at a prompt, or a lambda in the middle of a statement
        return function.__name__
