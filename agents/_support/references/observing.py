"""Noting what a user's code touches as it runs: modules, files and environment variables.

A reader in native code, such as that of safetensors, opens files unseen. Only play shows those.
"""

import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Self, TypeAlias

from agents._support.references.definitions import definitions
from agents._support.references.fingerprint import (
    FILE,
    MODULE,
    UNKNOWN,
    VARIABLE,
    WRITTEN,
    Fingerprint,
    content_of,
    digest,
)
from agents._support.references.ownership import FILE_MODULES, is_users_file

# ("read", path), ("wrote", path), ("variable", name), ("ran", "module path") or ("unknown", why).
Touch: TypeAlias = tuple[str, str]

MOST_TOUCHES = 2000
_SYSTEM = ("/dev/", "/proc/", "/sys/", "/etc/")
_CACHES = ("__pycache__", "torchinductor_")  # how the names of such folders begin
# What these open on the way is a library's own business, or is source that counts as code.
_MACHINERY = ("importlib", "_frozen_importlib", "linecache", "numba", "bezique_env.compiler")
_ACTIVE: list["Observation"] = []


class Observation:
    """Gathers `touched` within `with`, as often as it is entered.

    Only code that is entered inside the block counts, in this thread or in one that is newer.
    """

    def __init__(self) -> None:
        self.touched: set[Touch] = set()
        self._older_threads = set(threading.enumerate())
        _install()

    def __enter__(self) -> Self:
        self._callers = set(_frames(sys._getframe()))
        self._older_threads.discard(threading.current_thread())
        _ACTIVE.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _ACTIVE.remove(self)
        self._callers.clear()


def report(touched: Iterable[Touch], by: FrameType | None = None) -> None:
    """Tell the observations that are under way. `by` is the user's frame that did it."""
    for one in _ACTIVE.copy():
        if by not in one._callers and threading.current_thread() not in one._older_threads:
            is_full = len(one.touched) >= MOST_TOUCHES
            too_many = "unknown", f"it touches over {MOST_TOUCHES:,} files"
            one.touched.update([too_many] if is_full else touched)


def parts_of(
    touched: Iterable[Touch], folder: Path, sources: Mapping[Path, bytes | None] | None = None
) -> Fingerprint:
    """What those things hold now, with files named from `folder`.

    `sources` are the bytes that run in place of some files, or None for a file that counts already.
    """
    parts: Fingerprint = {}
    for kind, what in sorted(touched):  # "wrote" comes last, and so overrules "read"
        if kind == "unknown":
            parts[UNKNOWN] = what
        elif kind == "variable":
            value = os.environ.get(what)
            parts[VARIABLE + what] = digest(value and value.replace(f"{folder}{os.sep}", ""))
        elif kind == "ran":
            module, _, file = what.partition(" ")
            path = Path(file).resolve()
            text = (sources or {}).get(path, path.read_bytes() if path.is_file() else None)
            if text is not None:
                parts |= {MODULE + module: _named(path, folder), **definitions(text, module)}
        elif kind == "read" and not os.path.isdir(what):
            parts[FILE + _named(Path(what), folder)] = content_of(Path(what))
        elif os.path.isfile(what):
            parts[FILE + _named(Path(what), folder)] = WRITTEN
        else:  # it was only temporary
            parts.pop(FILE + _named(Path(what), folder), None)
    return parts


def _recalled(fingerprint: Fingerprint, folder: Path) -> Iterator[Touch]:
    """What was touched when a fingerprint was taken."""
    for name, value in fingerprint.items():
        if name.startswith(FILE):
            yield "wrote" if value == WRITTEN else "read", str(folder / name.removeprefix(FILE))
        elif name.startswith(VARIABLE):
            yield "variable", name.removeprefix(VARIABLE)
        elif name.startswith(MODULE):
            yield "ran", f"{name.removeprefix(MODULE)} {folder / value}"


def completed(now: Fingerprint, before: Fingerprint) -> Fingerprint:
    """`now`, with a fresh look at what the thing touched before and has not yet come to."""
    folder = Path.cwd()
    left = {name: value for name, value in before.items() if name not in now or value == WRITTEN}
    return now | parts_of(_recalled(left, folder), folder)


def extended(known: Fingerprint, more: Fingerprint) -> Fingerprint:
    """With the parts that it has touched since. Each keeps the value at which it was first seen."""
    return more | known | {name: value for name, value in more.items() if value == WRITTEN}


def reread(before: Fingerprint, folder: Path, sources: Mapping[Path, bytes | None]) -> Fingerprint:
    """A fingerprint with its files and modules as they are now."""
    files = (touch for touch in _recalled(before, folder) if touch[0] != "variable")
    now = parts_of(files, folder, sources)
    return {name: now.get(name, value) for name, value in before.items()}


def _named(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


@cache
def _install() -> None:
    """Neither can be undone, so both do nothing between observations."""
    sys.addaudithook(_audit)
    os.environ.__class__ = _WatchedEnviron


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _ACTIVE:
        return
    if event == "open":
        writes = arguments[2] & (os.O_WRONLY | os.O_RDWR)
        _note_file("wrote" if writes else "read", arguments[0])
    elif event == "os.rename":
        _note_file("wrote", arguments[1])
    elif event == "exec" and isinstance(code := arguments[0], CodeType):
        file = code.co_filename
        if _may_count(file) and os.path.isfile(file):
            report([("ran", f"{_module_in(file)} {os.path.abspath(file)}")])


def _note_file(kind: str, path: str | bytes | int) -> None:
    if isinstance(path, int) or not _may_count(file := os.path.abspath(os.fsdecode(path))):
        return
    for frame in _frames(sys._getframe(1)):
        if str(frame.f_globals.get("__name__")).startswith(_MACHINERY):
            return
        if _is_users(frame):
            return report([(kind, file)], frame)


def _may_count(file: str) -> bool:
    is_cached = any(part.startswith(_CACHES) for part in file.split(os.sep))
    return (
        file.isprintable() and is_users_file(file) and not (is_cached or file.startswith(_SYSTEM))
    )


def _module_in(file: str) -> str:
    for name, module in reversed(sys.modules.copy().items()):
        if getattr(module, "__dict__", {}).get("__file__") == file:
            return Path(file).stem if name.startswith(FILE_MODULES) else name
    return Path(file).stem.replace(" ", "_")


def _is_users(frame: FrameType) -> bool:
    return is_users_file(frame.f_code.co_filename)


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


class _WatchedEnviron(type(os.environ)):  # type: ignore[misc]
    """Every way to read a variable ends in `__getitem__`."""

    _copying: tuple[FrameType, int] | None = None  # where the last pass over them all began

    def __iter__(self) -> Iterator[str]:
        if _ACTIVE and (frame := _reader()):
            _WatchedEnviron._copying = frame, frame.f_lineno
            report([("unknown", "it reads the whole environment")], frame)
        return super().__iter__()

    def __getitem__(self, name: str) -> str:
        if _ACTIVE and (frame := _reader()) and self._copying != (frame, frame.f_lineno):
            report([("variable", name)], frame)
        return super().__getitem__(name)


def _reader() -> FrameType | None:
    """The user's frame that is reading the environment; None if a library is."""
    for frame in _frames(sys._getframe(2)):
        if frame.f_globals.get("__name__") not in ("os", "collections.abc", "_collections_abc"):
            return frame if _is_users(frame) else None
    return None
