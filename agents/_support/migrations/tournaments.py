"""Earlier tournament folders."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from agents._support.migrations.players import Json, upgraded_fingerprint
from agents._support.references.fingerprint import (
    EARLIER,
    UNKNOWN,
    Fingerprint,
    sha256_of,
)
from agents._support.references.reference import PART_OF_A_BOT, Reference
from agents._support.references.sources import helpers_of
from agents._support.references.spec import file_of, words_of


class EntrantNow(NamedTuple):
    """An agent of a stored tournament, as it has just been loaded."""

    reference: Reference
    is_users: bool
    name: str
    weights: str | None
    sha256: str | None
    fingerprint: Fingerprint


def add_manners(stored: Json, _: object) -> None:
    stored["settings"] = {"same_deals": False, "sealed": False} | stored["settings"]
    stored["fingerprints"] = {}


def check_digests(stored: Json, entrants: Mapping[str, EntrantNow] | None) -> None:
    """An agent was known by a digest of its files; or in version 1, of its first file alone."""
    digests, stored["fingerprints"] = stored["fingerprints"], {}
    for agent in stored["settings"]["agents"]:
        if now := (entrants or {}).get(agent["name"]):
            known = digests.get(agent["name"])
            is_same = agent["sha256"] in (None, now.sha256) and known in (None, _files_digest(now))
            parts = dict(now.fingerprint)
            if not is_same:
                parts["its set of files and options"] = "#"
            elif now.is_users or now.reference.kind == "object":
                parts[UNKNOWN] = EARLIER
            if agent["version"] is not None:
                parts["its version"] = str(agent["version"])
            stored["fingerprints"][agent["name"]] = parts


def of_entrants(stored: Json, _: object) -> None:
    stored["settings"]["own_deals"] = False
    if stored["version"] == 3:  # or the last step has given it today's
        stored["fingerprints"] = {
            k: upgraded_fingerprint(v) for k, v in stored["fingerprints"].items()
        }


def of_summary(stored: Json, _: object) -> None:
    """It was ranked by Elo, and has no overall gaps: so the leads head to head stand for them."""
    for name in ("changes", "doubts", "differences", "mixed_pairs", "learning_curves"):
        stored.setdefault(name, [])
    for name, default in {"same_deals": False, "sealed": False, "not_loaded": {}}.items():
        stored.setdefault(name, default)
    stored["agents"] = [{"trained_on": None} | agent for agent in stored["agents"]]
    stored["objective"] = figure = "win_rate" if stored["episode"] == "match" else "points"
    rows = stored["standings"]
    groups = [[row for row in rows if (row["name"] in stored["against"]) == one] for one in (0, 1)]
    ranked = [row for one in groups for row in sorted(one, key=lambda row: -row[figure]["mean"])]
    stored["standings"], stored["first"] = ranked, ranked[0]["name"]
    even = 0.5 if figure == "win_rate" else 0.0
    cells = {one["opponent"]: one for one in stored["matrix"] if one["agent"] == stored["first"]}
    rivals = groups[0] if len(groups[0]) > 1 else ranked

    def gap(row: Json) -> Json:
        if cell := cells.get(row["name"]):
            return {end: None if x is None else x - even for end, x in cell[figure].items()}
        return {"mean": ranked[0][figure]["mean"] - row[figure]["mean"], "low": None, "high": None}

    stored["behind"] = {row["name"]: gap(row) for row in ranked[1:] if row in rivals}


def _files_digest(entrant: EntrantNow) -> str:
    reference = entrant.reference
    spec, given = reference.spec, reference.given
    files = [Path(entrant.weights)] if entrant.weights else []
    traits: list[object] = []
    if reference.kind == "object":
        with suppress(OSError, TypeError):
            code = given if isinstance(given, type | FunctionType) else type(given)
            traits = [inspect.getsource(code)] if entrant.is_users else []
    else:
        if reference.kind == "program":
            words = words_of(spec.source)
        else:
            options = {key.lower(): word for key, word in spec.options.items()}
            keys = sorted(options.keys() - {"version"})
            words, traits = [options[key] for key in keys], [spec.prefix, spec.built_in, keys]
            if reference.kind == "code":
                traits.append(entrant.name)
        files += filter(None, [reference.chief_file])
        files += [file for file in map(file_of, words) if file.suffix.lower() in PART_OF_A_BOT]
        traits = [traits, [os.path.basename(word) for word in words]]
    helpers = [helpers_of(file) for file in files if file.suffix == ".py"]
    files += [file for found in helpers for key in sorted(found) for file in found[key]]
    hashes = {os.path.abspath(file): found for file in files if (found := sha256_of(file))}
    return hashlib.sha256(json.dumps([traits, *hashes.values()]).encode()).hexdigest()
