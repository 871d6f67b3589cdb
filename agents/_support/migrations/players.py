"""Earlier fingerprints, checkpoints, SB3 models and saved games."""

import re
from typing import Any

from agents._support.references.fingerprint import (
    EARLIER,
    FILE,
    UNKNOWN,
    VARIABLE,
    Fingerprint,
)

Json = dict[str, Any]


def upgraded_fingerprint(parts: Fingerprint) -> Fingerprint:
    """These once held only the definitions that a name reached, and files that were guessed."""
    if not ({"code in a file", "a program"} & {*parts.values()} or "Python" in parts):
        return parts
    holder = re.compile(r" in (the option \w+|its script|word \d+ of its command)$")
    return {
        holder.sub("", name) if name.startswith((FILE, VARIABLE)) else name: value
        for name, value in parts.items()
        if not name.startswith("the import of ") or "Python" in parts
    } | {UNKNOWN: EARLIER}


def read_compact(stored: Json, _: object) -> None:
    """A scorer has always read only that part of `features`."""
    if stored.get("network") == "scorer" and stored["encoding"] == {
        "name": "features",
        "version": 1,
    }:
        stored["encoding"] = {"name": "compact", "version": 1}


def of_sb3_opponent(stored: Json, _: None) -> None:
    if "opponent" in (notes := stored.get("training", {})):
        notes["opponent"] = upgraded_fingerprint(notes["opponent"])


def of_seated_opponent(stored: Json, _: None) -> None:
    if stored.get("fingerprint"):
        stored["fingerprint"] = upgraded_fingerprint(stored["fingerprint"])
