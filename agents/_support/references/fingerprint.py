"""A fingerprint, and the one comparison that says whether a thing is the same as before."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TypeAlias

from bezique_env import BeziqueError

# Each part that decides what a thing does, by its name: a short value, or "#" and a digest.
Fingerprint: TypeAlias = dict[str, str]

SOURCE = "it"  # the part that says what kind of thing it is
WHOLE = "what it holds"  # differs whenever anything does, so it is named only as a last resort
MOVES = "its play"  # which only a thing that repeats itself has
PYTHON = "Python"  # its version, for an object that reaches a user's bytecode
STATEMENTS = "the other statements"  # of a file: those that define nothing
UNKNOWN = "what is not known"  # why a change to it might not show
# How the names of some parts begin. A module's value is its path, and is not compared.
FILE, VARIABLE, MODULE, OPTION = "the file ", "the variable ", "the module ", "the option "
MISSING, WRITTEN = "missing", "written"  # a file that it writes is its log, and may hold anything
EARLIER = "an earlier release stored less of it"  # as the value of `UNKNOWN`
_MOST_NAMED = 3


@dataclass(kw_only=True)
class History:
    """What stored work says of the things that it names, in the order in which it was found.

    Attributes:
        changes: What changed, and was allowed to.
        doubts: What could not be identified in full when the work went on.
    """

    changes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def refuse_or_note(
        self, what: str, before: Fingerprint, now: Fingerprint, when: str, cure: str, allow: bool
    ) -> None:
        """Refuse to go on with a thing that has changed, unless that is allowed."""
        if change := what_changed(before, now):
            if not allow:
                raise BeziqueError(
                    f"{what} has changed ({change}): {cure}, or pass --allow-changes"
                )
            self.changes.append(f"{what} changed {when} ({change}), and --allow-changes let it")
        else:
            self.note_doubt(what, now | before)

    def note_doubt(self, what: str, fingerprint: Fingerprint) -> None:
        """Say so, if a thing that is being taken for unchanged cannot be identified in full."""
        if cause := fingerprint.get(UNKNOWN):
            doubt = f"a change to {what} may not have been seen, because {cause}"
            if doubt not in self.doubts:
                self.doubts.append(doubt)


def refuse_change_under_way(what: str, before: Fingerprint, now: Fingerprint) -> None:
    """Weights and data may be read at any moment, so work cannot go on once they have changed."""
    if change := what_changed(before, now):
        raise BeziqueError(f"{what} has changed since this work began: {change}")


def what_changed(before: Fingerprint, now: Fingerprint) -> str | None:
    """In words; or None for the same thing."""
    before = _with_files_moved(before, now)
    is_partial = before.get(UNKNOWN) == EARLIER
    names = [
        name for name in before | now if _differs(name, before.get(name), now.get(name), is_partial)
    ]
    if SOURCE in names:
        names = [SOURCE]
    names = [name for name in names if name not in (WHOLE, MOVES)] or names
    said = [_change(name, before.get(name), now.get(name)) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        said.append(f"and {len(names) - _MOST_NAMED:,} more")
    return "; ".join(said) or None


def digest(data: object) -> str:
    """Of bytes, or of anything that JSON can hold."""
    text = data if isinstance(data, bytes) else json.dumps(data, sort_keys=True).encode()
    return f"#{hashlib.sha256(text).hexdigest()[:16]}"


def under(name: str, fingerprint: Fingerprint) -> Fingerprint:
    """The parts of something that another thing holds as `name`."""
    return {
        name if part == SOURCE else f"{part} in {name}": value
        for part, value in fingerprint.items()
    }


def sha256_of(file: str | Path) -> str | None:
    """Of a file's bytes, or None if there is no such file."""
    if not os.path.isfile(file):
        return None
    status = os.stat(file)
    return _sha256(os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def content_of(file: Path) -> str:
    """A file's digest, or `MISSING`."""
    found = sha256_of(file)
    return f"#{found[:16]}" if found else MISSING


def _differs(name: str, before: str | None, now: str | None, is_partial: bool) -> bool:
    if before == now or WRITTEN in (before, now) or name == UNKNOWN or name.startswith(MODULE):
        return False
    if before is not None and now is not None:
        return not (is_partial and now == MISSING)
    if name.startswith((OPTION, "word ")):
        return True
    if is_partial or name == MOVES:
        return False
    # A new definition is no change, since whatever came to use it has changed too.
    return now is None or name.startswith((FILE, STATEMENTS))


def _with_files_moved(before: Fingerprint, now: Fingerprint) -> Fingerprint:
    """A file that is gone is taken for a new one of its name, as when its folder has moved."""
    new = {_file_name(name): name for name in now.keys() - before.keys() if name.startswith(FILE)}
    moved = {
        name: new[_file_name(name)]
        for name in before
        if name.startswith(FILE) and now.get(name, MISSING) == MISSING and _file_name(name) in new
    }
    left_behind = {name: now[name] for name in moved.keys() & now.keys()}
    return {moved.get(name, name): value for name, value in before.items()} | left_behind


def _file_name(part: str) -> str:
    return PurePath(part.removeprefix(FILE)).name


def _change(name: str, before: str | None, now: str | None) -> str:
    if before in (None, MISSING) or now in (None, MISSING):
        return f"{name} is {'gone' if now in (None, MISSING) else 'new'}"
    if f"{before}".startswith("#") or f"{now}".startswith("#"):
        return f"{name} {'differ' if name.startswith(STATEMENTS) else 'differs'}"
    return f"{name} was {before:.200}, and is now {now:.200}"


@lru_cache(maxsize=4096)
def _sha256(file: str, *state: int) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
