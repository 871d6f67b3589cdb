"""The code, agents and files that a run's settings name: read once, and known again later."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from agents._support.references.fingerprint import Fingerprint, under
from agents._support.references.labels import holds_label, label
from agents._support.references.live_objects import object_fingerprint
from agents._support.references.reference import Reference, word_fingerprint
from agents._support.references.spec import file_of, names_code
from agents.loading import fingerprint_of
from agents.training.config import AGENTS, CODE, SEVERAL, Config
from bezique_env.rules import as_rules

_FILES = ("init", "imitate")
_NAMING = (*CODE, *AGENTS, *_FILES)
_ARGUMENTS = ("network_args", "algorithm_args")
# What a run that is resumed has done with, or may change.
_NOT_ON_RESUME = (*_FILES, "callbacks")


def with_references(config: Config) -> Config:
    """The settings, with a `Reference` for each text that names code, an agent or a file."""

    def read(name: str, value: object) -> object:
        is_text = isinstance(value, str | os.PathLike) and not _is_built_in(name, value)
        return Reference.of(value) if is_text else value

    return _mapped(config, read)


def as_given(config: Config) -> Config:
    """The settings with each reference as its text again, as users' code expects to find them."""
    return _mapped(config, lambda _, value: value.given if isinstance(value, Reference) else value)


def references_in(
    settings: Mapping[str, object], to_resume: bool = False
) -> Iterator[tuple[str, Reference]]:
    """Each setting's name with all that it names or holds, be that text or an object.

    With `to_resume`, only what bears on the rest of a run that has begun.
    """
    for name in _NAMING:
        value = None if to_resume and name in _NOT_ON_RESUME else settings.get(name)
        for one in value if name in SEVERAL and isinstance(value, list | tuple) else [value]:
            if one is not None and not _is_built_in(name, one):
                yield name, Reference.of(one)


def fingerprints_of(config: Config, to_resume: bool = False) -> dict[str, Fingerprint]:
    """By setting, of what `references_in` gives and of any objects or files among the arguments."""
    found: dict[str, Fingerprint] = {}
    for name, reference in references_in(vars(config), to_resume):
        if (
            to_resume and name == "network" and reference.kind == "object"
        ):  # whose weights are saved
            parts = reference.fingerprint_without_weights()
        else:
            parts = fingerprint_of(reference, as_rules(config.rules))
        _add(found, name, reference.label if name in SEVERAL else "", parts)
    return found | fingerprints_of_arguments(config)


def fingerprints_of_arguments(config: Config) -> dict[str, Fingerprint]:
    """Of the objects and files among the network's arguments and the algorithm's settings."""
    found: dict[str, Fingerprint] = {}
    for name in _ARGUMENTS:
        for key, value in vars(config)[name].items():
            if holds_label(label(value)):
                _add(found, name, key, object_fingerprint(value, Path.cwd()))
            elif isinstance(value, str | os.PathLike) and os.path.exists(file_of(os.fspath(value))):
                _add(found, name, key, word_fingerprint(os.fspath(value), Path.cwd()))
    return found


def _mapped(config: Config, convert: Callable[[str, object], object]) -> Config:
    changes: dict[str, Any] = {}
    for name in _NAMING:
        value = vars(config)[name]
        changes[name] = (
            [convert(name, one) for one in value] if name in SEVERAL else convert(name, value)
        )
    return replace(config, **changes)


def _add(found: dict[str, Fingerprint], name: str, key: str, parts: Fingerprint) -> None:
    """A setting that holds several things has the parts of each under its key."""
    own = found.setdefault(name, {})
    while key and own.keys() & under(key, parts).keys():
        key += "'"
    own |= under(key, parts) if key else parts


def _is_built_in(name: str, value: object) -> bool:
    if not isinstance(value, str):  # a built-in algorithm's settings are compared one by one
        kind = value if isinstance(value, type) else type(value)
        return kind.__module__.startswith("agents.training.algorithms.")
    if name in AGENTS:
        return value.strip().lower() in ("self", "pool")
    return name in CODE and not names_code(value)
