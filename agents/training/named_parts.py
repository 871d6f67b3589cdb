"""The code, agents and files that a run's settings name: read once, and known again later."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import bezique_env as bz
from agents._support.identity import agent_fingerprint, code_fingerprint, versioned
from agents._support.references.fingerprint import EARLIER, SOURCE, UNKNOWN, Fingerprint
from agents._support.references.labels import holds_label, label
from agents._support.references.live_objects import object_fingerprint
from agents._support.references.observing import Touch, completed, parts_of
from agents._support.references.probes import fixed_views
from agents._support.references.reference import Reference, word_fingerprint
from agents._support.references.spec import SHIPPED, file_of, names_code
from agents.training.config import AGENTS, CODE, KINDS, SEVERAL, Config, flattened, is_schedule
from bezique_env.rules import as_rules

FILES = ("init", "imitate")
# Beside the fingerprints of the settings: whatever else the user's code touches as it trains.
TOUCHED = "code"
_NAMING = (*CODE, *AGENTS, *FILES, "rules")
_ARGUMENTS = ("network_args", "algorithm_args")
_TRIAL_DEALS, _TRIAL_VIEWS = 8, 64


class Comparison(NamedTuple):
    """One item of the settings, as it was stored and as it is. A plain one has only its value."""

    name: str
    before: Fingerprint
    now: Fingerprint
    is_plain: bool


def with_references(config: Config) -> Config:
    """The settings, with a `Reference` for each text that names code, an agent or a file."""

    def read(name: str, value: object) -> object:
        is_text = isinstance(value, str | os.PathLike) and not _is_built_in(name, value)
        return Reference.of(value) if is_text else value

    return _mapped(config, read)


def as_given(config: Config) -> Config:
    """The settings with each reference as its text again, as users' code expects to find them."""
    return _mapped(config, lambda _, value: value.given if isinstance(value, Reference) else value)


def items_of(settings: Mapping[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each key, setting and value. A thing in a list or a table has a key like `opponents[1]`."""
    for name, value in flattened(settings).items():
        if name in SEVERAL and isinstance(value, list | tuple):
            yield from ((f"{name}[{number}]", name, one) for number, one in enumerate(value))
        elif name in _ARGUMENTS and isinstance(value, Mapping):
            yield from ((f"{name}[{key}]", name, one) for key, one in value.items())
        else:
            yield name, name, value


def references_in(config: Config) -> dict[str, Reference]:
    """By key, all that the settings name or hold, be that text or an object."""
    return {
        key: Reference.of(value)
        for key, name, value in items_of(vars(config))
        if name in _NAMING and value is not None and not _is_built_in(name, value)
    }


def fingerprints_of(config: Config, to_resume: bool = False) -> dict[str, Fingerprint]:
    """By key. A run that is resumed may change its callbacks, and brings its network's weights."""
    rules, found = config.first_rules, {}
    trials: dict[str, Callable[[Any], Any]] = {
        "encoding": lambda code: bz.encoding(code, rules)(fixed_views(rules, _TRIAL_VIEWS)),
        "reward": lambda code: bz.rollout(rules, "random", _TRIAL_DEALS, 0, "deal", code).rewards,
    }
    for key, reference in references_in(config).items():
        name = key.partition("[")[0]
        if name in AGENTS:
            found[key] = agent_fingerprint(reference, rules)
        elif name in FILES:
            found[key] = versioned(reference)
        elif to_resume and name == "network" and reference.kind == "object":
            found[key] = {SOURCE: "an object", **object_fingerprint(reference.given, False)}
        elif not (to_resume and name == "callbacks"):
            found[key] = code_fingerprint(reference, trials.get(name))
    return found


def fingerprints_of_arguments(config: Config) -> dict[str, Fingerprint]:
    """Of the objects and files among the network's arguments and the algorithm's settings."""
    found = {}
    for key, name, value in items_of(vars(config)):
        if name in _ARGUMENTS or name not in KINDS:
            text = label(value)
            if holds_label(text):
                found[key] = object_fingerprint(value)
            elif isinstance(text, str) and os.path.exists(file_of(text)):
                parts = word_fingerprint(text, Path.cwd())
                found |= {} if parts == {SOURCE: text} else {key: parts}
    return found


def running_code(config: Config) -> dict[Path, bytes | None]:
    """As `Reference.running`, for all that the settings name."""
    return {k: v for one in references_in(config).values() for k, v in one.running.items()}


def other_parts(
    config: Config, touched: Iterable[Touch], fingerprints: Mapping[str, Fingerprint]
) -> Fingerprint:
    """What was touched, less what the fingerprints of the settings hold already."""
    known = {name for key, parts in fingerprints.items() if key != TOUCHED for name in parts}
    parts = parts_of(touched, Path.cwd(), running_code(config))
    return {name: value for name, value in parts.items() if name not in known}


def carried_on(
    known: Mapping[str, Fingerprint], found: Mapping[str, Fingerprint]
) -> dict[str, Fingerprint]:
    """The present fingerprints, with a fresh look at all that the stored ones had touched."""
    found = {TOUCHED: {}, **found} if TOUCHED in known else found
    return {key: completed(parts, known.get(key, {})) for key, parts in found.items()}


def comparisons(
    before: Mapping[str, Any],
    known: Mapping[str, Fingerprint],
    now: Mapping[str, Any],
    found: Mapping[str, Fingerprint],
    ignored: Collection[str],
) -> Iterator[Comparison]:
    """Of stored settings and their fingerprints with the present ones, `carried_on`.

    What has a fingerprint is known by that, and not by how it is spelt.
    """
    old, new = ({key: value for key, _, value in items_of(one)} for one in (before, now))
    for key in old | new:
        name, was, value = key.partition("[")[0], old.get(key), new.get(key)
        stored, present = known.get(key), found.get(key)
        # An algorithm that has gained or lost a setting has changed, and is named for that.
        if name in ignored or name not in before or not (name in now or holds_label(was)):
            continue
        if stored and present and not _names_the_object(was, value):
            yield Comparison(name, stored, present, False)
        elif present and (was == value or _names_the_object(was, value)):
            cause = "it is now given in another form" if stored else EARLIER
            doubt = {} if present.get(SOURCE) in SHIPPED else {UNKNOWN: cause}
            yield Comparison(name, present | doubt, present, False)
        elif was != value and not (name == "rules" and _are_same_rules(was, value)):
            part = SOURCE if key == name else key
            was, value = ({part: str(one)} for one in (was, value))
            yield Comparison(name, was, value, not present)
    if stored := known.get(TOUCHED):
        yield Comparison(TOUCHED, stored, found[TOUCHED], False)


def _are_same_rules(*settings: Any) -> bool:
    """However they are spelt."""
    if any(is_schedule(one) or holds_label(one) for one in settings):
        return False
    listed = (one if isinstance(one, list) else [one] for one in settings)
    return len({tuple(map(as_rules, one)) for one in listed}) == 1


def _names_the_object(one: object, other: object) -> bool:
    """Whether one is an object's label, and the other a reference to something of its name."""
    if not (isinstance(one, str) and isinstance(other, str)):
        return False
    names = {text.strip("<>").rpartition(":")[2] for text in (one, other)}
    return holds_label(one) != holds_label(other) and len(names) == 1


def _mapped(config: Config, convert: Callable[[str, object], object]) -> Config:
    changes: dict[str, Any] = {}
    for name in _NAMING:
        value = vars(config)[name]
        changes[name] = (
            [convert(name, one) for one in value] if name in SEVERAL else convert(name, value)
        )
    return replace(config, **changes)


def _is_built_in(name: str, value: object) -> bool:
    if name == "rules":
        return not is_schedule(value)
    if not isinstance(value, str):  # a built-in algorithm's settings are compared one by one
        kind = value if isinstance(value, type) else type(value)
        return kind.__module__.startswith("agents.training.algorithms.")
    if name in AGENTS:
        return value.strip().lower() in ("self", "pool")
    return name in CODE and not names_code(value)
