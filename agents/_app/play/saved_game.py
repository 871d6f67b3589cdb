"""The file in which `bezique play` keeps a game: an ordinary record, with a note of the seating."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

from agents._support.migrations import upgraded
from agents._support.references.fingerprint import Fingerprint
from bezique_env import BeziqueError, records
from bezique_env.errors import whole_number
from bezique_env.files import check_format, validated
from bezique_env.records import Record

_FOLDER = Path("runs", "play")
NOTE, FORMAT, VERSION = "play", "bezique-seating", 2


@dataclass(frozen=True)
class Seating:
    """The record's note."""

    agent: str
    seat: int  # the person's
    seed: int | None
    hints: tuple[int, ...] = ()  # the indices of the moves before which a hint was given
    visitor: str | None = None  # tells apart people of one name, in a browser
    agent_version: int | None = None  # of a shipped agent, whose name outlives its versions
    fingerprint: Fingerprint | None = None  # of any other agent
    changed_at: int = 0  # the moves before this one were played against another agent
    number: int | None = None  # among the visitor's games: two may be dealt and played alike
    version: int = VERSION  # of this note


class SaveFile:
    """Replaces only what it has itself written, or has been resumed from."""

    def __init__(self, path: Path | None = None, resumed: bool = False) -> None:
        unused = (p for n in count(1) if not (p := _FOLDER / f"game-{n}.jsonl").exists())
        self.path = path or next(unused)
        self._whole = self.path.absolute()  # a user's bot may change the working folder
        self._content = self.path.read_bytes() if resumed else None

    def write(self, record: Record) -> None:
        is_new = not self._whole.exists()
        if not is_new and not self._is_ours():
            raise BeziqueError(f"{self.path} exists and is not this game: choose another file")
        try:
            records.write(self._whole, record, overwrite=True)
        except BaseException:
            if is_new:  # a part of it would be in the way of the next try
                with suppress(OSError):
                    self._whole.unlink()
            raise
        self._content = self._whole.read_bytes()

    def _is_ours(self) -> bool:
        return self._content is not None and self._whole.read_bytes() == self._content


def seating_of(record: Record, source: object) -> Seating | None:
    """A game's seating, if `bezique play` saved it."""
    if NOTE not in record.notes:
        return None
    where = f"{source}, in the note {NOTE!r}"
    note = {"format": FORMAT, "version": 1} | validated(where, record.notes[NOTE], dict[str, Any])
    check_format(where, note, FORMAT, VERSION)
    seating = validated(where, upgraded(where, FORMAT, note) | {"version": VERSION}, Seating)
    whole_number(f"{where}: seat", seating.seat, 0, record.rules.players - 1)
    return seating


def read_saved(path: Path) -> tuple[Record, Seating | None]:
    """A file's one game, and its seating."""
    found = list(islice(records.read(path), 2))
    if len(found) != 1:
        raise BeziqueError(f"{path} holds {'several games' if found else 'no game'}, not one")
    return found[0], seating_of(found[0], path)
