"""The folder that a run, a tournament, an experiment or a web table writes to."""

import contextlib
import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from agents._support.migrations import upgraded
from bezique_env import BeziqueError, __version__, files


class OutputFolder(contextlib.ExitStack):
    """Refuses a folder that holds something else, and keeps it to one writer within `with`.

    `claim` looks and creates nothing, so that all that can be refused is refused before `create`.

    Args:
        path: The folder.
        work: What it holds, as in "tournament".
        marker: The file which shows that it holds such work. With none, it may hold anything.
    """

    def __init__(self, path: str | os.PathLike[str], work: str, marker: str = "") -> None:
        super().__init__()
        self.path, self.work = Path(path).expanduser(), work
        self.marker, self._is_locked = self.path / marker, False

    def claim(self, go_on: bool, advice: str = "", shared: bool = False) -> bool:
        """Whether it holds earlier work, which is then locked.

        Args:
            go_on: Whether earlier work may be resumed or replaced. If not, it is refused.
            advice: What to tell the user then.
            shared: Whether a folder that holds only other files may be used.
        """
        if self.path.exists() and not self.path.is_dir():
            raise BeziqueError(f"{self.path} already exists, and is a file: name a folder")
        if self.marker.is_file():
            self._lock()
            if not go_on:
                raise BeziqueError(
                    f"{self.path} already exists, with an earlier {self.work}: {advice}"
                )
            return True
        if not shared and not all(map(_is_litter, self.path.glob("*"))):
            raise BeziqueError(
                f"{self.path} already exists, is not empty and holds no {self.work}: "
                "choose another folder"
            )
        return False

    def create(self) -> None:
        """Make and lock the folder, unless `claim` found earlier work in it."""
        if not self._is_locked:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock()
            if self.marker.is_file():
                raise BeziqueError(f"another {self.work} has just used {self.path}")

    def _lock(self) -> None:
        self.enter_context(files.locked(self.path, self.work))
        self._is_locked = True
        if os.name == "posix":  # elsewhere the lock removes its own file
            self.callback((self.path / files.LOCK_FILE).unlink, missing_ok=True)


def read_stored(
    path: Path,
    kind: str,
    latest: int,
    error: type[BeziqueError] = BeziqueError,
    is_labelled: bool = True,
    now: object = None,
) -> dict[str, Any]:
    """A JSON file of the format `kind`, brought from any version up to `latest`.

    Unless `is_labelled`, the file may leave out the name of its format. `now` is for migrations.
    """
    try:
        stored = json.loads(files.read_text(path))
    except (ValueError, RecursionError) as cause:
        raise error(f"{path} is damaged: {cause}") from None
    if isinstance(stored, dict) and not is_labelled:
        stored.setdefault("format", kind)
    files.check_format(path, stored, kind, latest, error)
    return upgraded(path, kind, stored, now)


def versions(*libraries: str) -> dict[str, str]:
    """Of this project, Python, NumPy, Numba and any other libraries, to store with results."""
    found = {name: version(name) for name in ("numpy", "numba", *libraries)}
    return {"bezique": __version__, "python": platform.python_version(), **found}


def _is_litter(file: Path) -> bool:
    """A lock, a draft that a crash left, or what a file manager or git puts in an empty folder."""
    return file.name.startswith(".") or file.name == "state.json.tmp"
