"""Rules as text: TOML and JSON files, and the one-line form `preset:key=value,...`."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bezique_env.errors import BeziqueError, RulesError, did_you_mean
from bezique_env.files import read_text, write_atomically
from bezique_env.options import pairs, value_of
from bezique_env.rules.combinations import DEFAULT_VALUES

_SUFFIXES = (".toml", ".json")
LONGEST = 100_000  # bytes of a file, or characters of the one-line form; every setting takes 2,000


def is_path(text: str) -> bool:
    return text.lower().endswith(_SUFFIXES) or os.sep in text or "/" in text


def read(path: str | os.PathLike[str]) -> Any:
    # Text pasted from a web page may have no-break spaces.
    text = read_text(path, RulesError, LONGEST).replace("\xa0", " ")
    if not text.strip():
        raise RulesError("the file is empty")
    is_json = Path(path).suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        return json.loads(text, object_pairs_hook=_each_once) if is_json else _from_toml(text)
    except RulesError:
        raise
    except (ValueError, RecursionError) as error:
        raise RulesError(f"not valid {'JSON' if is_json else 'TOML'}: {error}") from None


def write(path: str | os.PathLike[str], settings: Mapping[str, Any]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise RulesError(f"{os.fspath(path)}: a rules file ends in .toml or .json")
    text = json.dumps(settings, indent=2) if suffix == ".json" else _as_toml(settings)
    write_atomically(Path(path).resolve(), f"{text}\n".encode())


def read_inline(text: str) -> dict[str, Any]:
    if len(text) > LONGEST:
        raise RulesError(f"rules may have at most {LONGEST:,} characters, not {len(text):,}")
    preset, _, changes = text.partition(":")
    settings: dict[str, Any] = {"preset": preset, "values": {}}
    try:
        words = pairs(filter(str.strip, changes.lower().split(",")), "four_pack:players=3")
    except BeziqueError as error:
        raise RulesError(str(error)) from None
    if "values" in words:
        raise RulesError("set a combination's points as values.NAME=POINTS")
    for key, word in words.items():
        value = value_of(word)
        is_text = key == "ranks" or not isinstance(value, int | float)
        table = settings["values"] if key.startswith("values.") else settings
        table[key.removeprefix("values.")] = word.replace("+", " ") if is_text else value
    return settings


def spell(value: object) -> str:
    """One value as `read_inline` reads it."""
    if isinstance(value, list):
        return "+".join(value)
    return value if isinstance(value, str) else str(value).lower()


def lower_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    return _each_once(table.items())


def _each_once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table = {}
    for key, value in pairs:
        name = str(key).strip().lower().replace("-", "_").replace(" ", "_")
        if name in table:
            raise RulesError(f"{name!r} is set twice")
        table[name] = lower_keys(value) if isinstance(value, Mapping) else value
    return table


def _from_toml(text: str) -> dict[str, Any]:
    settings = lower_keys(tomllib.loads(text))
    # A line added at the end of the file lands in this table, which is easy to miss.
    for name in settings["values"] if isinstance(settings.get("values"), dict) else ():
        if name not in DEFAULT_VALUES:
            raise RulesError(
                f"{name!r} is not a combination, and other settings go above [values]: "
                + did_you_mean(name, DEFAULT_VALUES)
            )
    return settings


def _as_toml(settings: Mapping[str, Any]) -> str:
    # TOML has no null; its strings, numbers, booleans and lists are spelled as JSON's are.
    lines = [
        f"{key} = {json.dumps('none' if value is None else value)}"
        for key, value in settings.items()
        if key != "values"
    ]
    if "values" in settings:
        lines += ["", "[values]", *(f"{k} = {v}" for k, v in settings["values"].items())]
    return "\n".join(lines)
