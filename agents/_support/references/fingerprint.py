"""A fingerprint, and the one comparison that says whether a thing is the same as before."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

# Each part that decides what a thing does, by its name: a short value, or "#" and a digest.
Fingerprint: TypeAlias = dict[str, str]

SOURCE = "it"  # the part that says what kind of thing it is
WHOLE = "what it holds"  # differs whenever anything does, so it is named only as a last resort
MOVES = "its play"  # which only a program that repeats itself has
OVERRIDE = "or pass --allow-changes"
WEIGHTS_IN_A_FOLDER = ("policy.safetensors", "model.zip")
_MOST_NAMED = 3
_READS = re.compile(r"load|read|^open$|^fromfile$|^InferenceSession$")
_WRITES = re.compile(r"save|dump|write|^tofile$|^to_csv$|^unlink$|^remove$|^touch$")
_WRITING_MODE = re.compile(r"[bt]?(?:[wax]\+?|r\+)[bt]?\+?")


def what_changed(before: Fingerprint, now: Fingerprint) -> str | None:
    """In words; or None for the same thing."""
    names = [name for name in before | now if before.get(name) != now.get(name)]
    if MOVES in names and not (MOVES in before and MOVES in now):
        names.remove(MOVES)
    if SOURCE in names:
        names = [SOURCE]
    names = [name for name in names if name != WHOLE] or names
    said = [_change(name, before.get(name), now.get(name)) for name in names[:_MOST_NAMED]]
    more = [f"and {len(names) - _MOST_NAMED:,} more"] if len(names) > _MOST_NAMED else []
    return "; ".join(said + more) or None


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


def content_of(path: Path) -> str | None:
    """The digest of a file, or of the weights in a run's folder; None if it is neither."""
    files = [path / name for name in WEIGHTS_IN_A_FOLDER] if os.path.isdir(path) else [path]
    return next((f"#{found[:16]}" for file in files if (found := sha256_of(file))), None)


class FilesRead:
    """Works out, from the words in some code, which files it reads: its weights or its tables.

    A file that the code also writes is its log or its cache, and no part of it.
    """

    def __init__(self) -> None:
        self._held: dict[str, set[str]] = {}
        self._in_readers: set[str] = set()
        self._in_writers: set[str] = set()

    def add_code(self, names: Collection[str], strings: Collection[str]) -> None:
        """One function or statement, by the names and the strings in it."""
        opens_to_write = "open" in names and any(map(_WRITING_MODE.fullmatch, strings))
        if opens_to_write or any(map(_WRITES.search, names)):
            self._in_writers |= {*names, *strings}
        elif any(map(_READS.search, names)):
            self._in_readers |= {*names, *strings}

    def add_value(self, name: str, strings: Iterable[str]) -> None:
        """A variable, an attribute or an option that holds some strings."""
        self._held.setdefault(name, set()).update(strings)

    def parts(self, folders: Iterable[Path]) -> Fingerprint:
        """A part for each such file that is in one of the folders."""

        def strings(words: set[str]) -> set[str]:
            return words.union(*(self._held.get(word, ()) for word in words))

        found = {}
        for folder in folders:
            for text in sorted(strings(self._in_readers) - strings(self._in_writers)):
                path = folder / os.path.expanduser(text)
                is_a_name = text.strip("./") and text.isprintable() and path.suffix != ".py"
                if is_a_name and (content := content_of(path)):
                    found[f"the file {path.name if os.path.isabs(text) else text}"] = content
        return found


def _change(name: str, before: str | None, now: str | None) -> str:
    if before is None or now is None:
        return f"{name} is {'new' if before is None else 'gone'}"
    if before.startswith("#") or now.startswith("#"):
        return f"{name} differs"
    return f"{name} was {before}, and is now {now}"


@lru_cache(maxsize=4096)
def _sha256(file: str, *state: int) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
