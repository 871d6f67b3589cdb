"""What a folder of games remembers of itself, even when games are deleted from it."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

import msgspec

from agents._app.play.saved_game import seating_of
from agents._support.runtime.output_folder import read_stored
from bezique_env import BeziqueError
from bezique_env.files import read_text, validated, write_json
from bezique_env.records import Record

_FILE, _FORMAT = ".table.json", "bezique-table"


@dataclass
class _Stored:
    table: Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{8}\Z")]
    seeds: set[int]


class TableLedger:
    """The table's name in cookies, and the seeds that it has dealt. For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _FILE
        if self._path.exists():
            stored = validated(self._path, read_stored(self._path, _FORMAT, 1), _Stored)
            self.table, self._seeds = stored.table, stored.seeds
        else:
            self.table, self._seeds = secrets.token_hex(4), set()
            self._write(self._seeds)

    def learn_seeds(self, games: Iterable[Path]) -> None:
        """Add those of games that were saved before the ledger was, or were copied in."""
        seeds = set(self._seeds)
        for path in games:
            with suppress(BeziqueError):  # a damaged game is reported when its visitor comes
                seating = seating_of(Record.from_line(read_text(path)), path)
                if seating and seating.seed is not None:
                    seeds.add(seating.seed)
        if seeds != self._seeds:
            self._write(seeds)

    def take_seed(self, least: int) -> int:
        """The first seed from `least` on that has not been dealt here."""
        seed = next(seed for seed in count(least) if seed not in self._seeds)
        self._write({*self._seeds, seed})
        return seed

    def give_back(self, seed: int | None) -> None:
        """Nobody saw that seed's cards, so the next game may have it."""
        self._seeds -= {seed}

    def _write(self, seeds: set[int]) -> None:
        stored = {"format": _FORMAT, "version": 1, "table": self.table, "seeds": sorted(seeds)}
        write_json(self._path, stored)
        self._seeds = seeds
