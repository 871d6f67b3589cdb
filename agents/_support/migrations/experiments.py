"""Earlier experiment folders."""

import ast
import inspect
import json
import os
import sys
import textwrap
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from agents._support.migrations.players import Json, upgraded_fingerprint
from agents._support.migrations.runs import AS_RELEASE_3, by_item, with_own_settings
from agents._support.references.fingerprint import (
    EARLIER,
    UNKNOWN,
    Fingerprint,
    digest,
)
from agents._support.references.labels import short_name
from agents._support.references.ownership import FILE_MODULES
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents._support.references.spec import names_code
from bezique_env import Rules


class MeasureNow(NamedTuple):
    """One of a plan's measures that is the user's own, or is against an agent of theirs."""

    key: str
    name: str
    terms: Any
    fingerprint: Fingerprint
    is_final: bool  # or is it for the earlier checkpoints?


class ArmNow(NamedTuple):
    """The arm of a stored run, as the plan has it now."""

    settings: Snapshot[Json]
    identity: Json
    measures: list[MeasureNow]
    key_of: Callable[[object], str]  # a measure's terms
    terms: Json  # `evaluate`, `temperature` and `measured_in`, as a summary has them
    summary_file: Path


def keep_defaults(stored: Json, _: None) -> None:
    stored["defaults"] = AS_RELEASE_3 | {"network_mode": "eval", "width": 48, "rules": "two_player"}
    stored["first_seed"], stored["sealed"], stored["pretrained"] = 0xE7A1_0000_0000, False, 2


def check_outlines(stored: Json, arm: ArmNow | None) -> None:
    """A user's object stood among the settings as its name, with a digest of its methods."""
    settings = stored["settings"] = with_own_settings(stored["settings"])
    stored["fingerprints"] = {}
    outlined = [name for name in settings if '"name": ' in json.dumps(settings[name])]
    if arm and outlined:
        with arm.settings.copy() as given:
            given = given.get("algorithm_args", {}) | given
            for name in outlined:
                now = _outline(given.get(name, settings[name]))
                is_same = settings[name] in (now, [now])
                settings[name] = arm.identity.get(name) if is_same else "other code"


def of_record(stored: Json, arm: ArmNow | None) -> None:
    stored["settings"] |= AS_RELEASE_3
    stored["privileged"] = stored["settings"].get("critic") == "state"
    stored["fingerprints"] = by_item(stored["settings"], stored["fingerprints"] or {})
    if arm and arm.measures and stored["checkpoints"]:
        _rekey_measures(stored, arm)


def of_references(stored: Json, _: None) -> None:
    stored["tries"] = 4
    for arm in stored["arms"]:
        given = {"network": "scorer", "width": 48} | arm["settings"]
        arm["network"] = {name: given[name] for name in ("network", "width")}
        arm["privileged"] = False


def _rekey_measures(stored: Json, arm: ArmNow) -> None:
    """A figure's key held its measure's fingerprint, which for code can no longer be worked out.

    So where the last summary shows the same terms, the figure is found by its metric's name. One
    that cannot be told from another is measured again.
    """
    has_same_terms = _summarised_terms(stored, arm.summary_file) == _terms(arm.terms)
    last = stored["checkpoints"][-1]["file"]
    for file, figures in stored["measured"].items():
        measures = [one for one in arm.measures if one.is_final == (file == last)]
        for measure in measures:
            known = measure.fingerprint
            key = arm.key_of([measure.name, known, *measure.terms[2:]])
            keys = [key] if key in figures else []
            if not keys and has_same_terms and UNKNOWN in upgraded_fingerprint(known):
                keys = _keys_by_name(figures, measure.name, [one.name for one in measures])
                known = known | {UNKNOWN: EARLIER}
            if len(keys) == 1:
                figures[measure.key] = figures[keys[0]]
                stored["fingerprints"][f"measure {measure.key}"] = known


def _keys_by_name(figures: dict[str, Json], name: str, names: list[str]) -> list[str]:
    """A measure that gives a dict names its metrics itself, so it is the one that is left."""

    def keys_of(one: str) -> list[str]:
        return [key for key in figures if {one, f"points:{one}"} & figures[key].keys()]

    if [one for one in names if not keys_of(one)] != [name]:
        return keys_of(name)
    taken = {key for one in (*names, "exploitability") for key in keys_of(one)}
    own = (key for key in figures if not any(one.startswith("wins:") for one in figures[key]))
    return [key for key in own if key not in taken]


def _summarised_terms(record: Json, file: Path) -> Json | None:
    with suppress(OSError, ValueError, KeyError, StopIteration):
        groups = json.loads(file.read_bytes())["groups"]
        group = next(one for one in groups if one["name"] == record["group"])
        arm = next(one for one in group["arms"] if one["name"] == record["arm"])
        return _terms(arm | {"evaluate": group["evaluate"]})
    return None


def _terms(arm: Json) -> Json:
    of_deals = {
        key: arm["evaluate"].get(key) for key in ("deals", "curve_deals", "seed", "episode")
    }
    return of_deals | {key: arm[key] for key in ("temperature", "measured_in")}


def _outline(value: object, depth: int = 6) -> object:
    if isinstance(value, str) and names_code(value) and ".py:" in value:
        value = Reference.of(value)
    if isinstance(value, Reference):
        if value.kind == "code" and ".py:" in value.label and not value.spec.options:
            return {"name": value.label, "code": _outline(value.load(), depth - 1)}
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
        return {str(key): _outline(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_outline(item, depth - 1) for item in value]
    if isinstance(value, partial):
        given = _outline([value.func, value.args, value.keywords], depth - 1)
        return {"name": short_name(value), "with": given}
    if isinstance(value, type):
        return {"name": value.__name__, "code": _methods_digest(value)}
    if isinstance(value, FunctionType):
        bound = [*(value.__defaults__ or ()), *inspect.getclosurevars(value).nonlocals.values()]
        given = _outline([item for item in bound if _is_plain(item)])
        return {"name": value.__name__, "code": _methods_digest(value), "with": given}
    attributes = getattr(value, "__dict__", {}).items()
    plain = {key: item for key, item in attributes if key[0] != "_" and _is_plain(item)}
    kind = type(value)
    return {"name": kind.__name__, "code": _methods_digest(kind), "with": _outline(plain)}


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
