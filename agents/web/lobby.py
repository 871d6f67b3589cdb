"""Every visitor's games. The files are the truth: what is in memory can be dropped at any time."""

import logging
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agents.play.saved_game import SaveFile, Seating, read_saved
from agents.play.sitting import Sitting, seated
from bezique_env import BeziqueError, Game, Rules
from bezique_env.records import Record

MOST_GAMES = 20_000  # in a folder
MOST_GAMES_EACH = 1_000
LONGEST_NAME = 40
_MOST_IN_MEMORY = 200
_FILE_NAME = re.compile(r"(?P<visitor>[0-9a-f]{16})-(?P<number>[0-9]{4})\.jsonl")

log = logging.getLogger("bezique.web")


class Refused(Exception):
    """A request that changed nothing. Unlike other errors' text, this is fit for the visitor."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True)
class Terms:
    """What the command fixed for every visitor."""

    rules: Rules
    episode: str
    seating: Seating  # its seed is that of the folder's first game, and each later one adds 1
    hints: bool = True
    review: bool = True


class Lobby:
    """Serves many visitors at once, but each must be served by one thread at a time."""

    def __init__(self, folder: Path, terms: Terms) -> None:
        self.folder, self.terms = folder, terms
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._sittings: OrderedDict[str, Sitting] = OrderedDict()  # the latest used is last
        names = sorted(path.name for path in folder.iterdir())
        found = [match for name in names if (match := _FILE_NAME.fullmatch(name))]
        self._numbers = {match["visitor"]: int(match["number"]) for match in found}
        self._count = len(found)

    def number(self, visitor: str) -> int:
        """Of a visitor's latest game, counting from 1; or 0."""
        return self._numbers.get(visitor, 0)

    def record(self, visitor: str, number: int) -> tuple[Record, Seating]:
        """One of a visitor's own games, as saved."""
        if not 1 <= number <= self.number(visitor):
            raise Refused(404, f"You have no game {number}.")
        path = self._path(visitor, number)
        record, seating = read_saved(path)
        if seating is None:
            raise BeziqueError(f"{path} was not saved by bezique play")
        return record, seating

    @contextmanager
    def sitting(self, visitor: str) -> Iterator[Sitting | None]:
        """A visitor's game with the agent's moves made, if they have one on these terms.

        After any failure it is read again, so nobody is shown a move that was not saved.
        """
        with self._lock:
            sitting = self._sittings.pop(visitor, None)
        if sitting := sitting or self._resumed(visitor):
            sitting.let_agent_play()
        try:
            yield sitting
        except Refused:
            self._remember(visitor, sitting)
            raise
        self._remember(visitor, sitting)

    def start(self, visitor: str, name: str) -> None:
        """Deal a visitor's next game, and save it."""
        name, number, terms = " ".join(name.split()), self.number(visitor) + 1, self.terms
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            raise Refused(400, f"A name is 1 to {LONGEST_NAME} printable characters.")
        if number > MOST_GAMES_EACH:
            raise Refused(403, f"One visitor may play at most {MOST_GAMES_EACH:,} games.")
        with self._lock:
            if (earlier := self._count) >= MOST_GAMES:
                raise Refused(403, f"This server holds its limit of {MOST_GAMES:,} games.")
            self._count += 1
        seed = None if terms.seating.seed is None else terms.seating.seed + earlier
        seating = replace(terms.seating, seed=seed, visitor=visitor)
        start = Record.from_game(Game(terms.rules, seed, episode=terms.episode))
        file = SaveFile(self._path(visitor, number))
        sitting = self._sitting(start, seating, name, file)
        file.write(sitting.record())
        self._numbers[visitor] = number
        self._remember(visitor, sitting)

    def _resumed(self, visitor: str) -> Sitting | None:
        if not (number := self.number(visitor)):
            return None
        try:
            record, seating = self.record(visitor, number)
        except BeziqueError as error:
            log.warning("%s; its visitor will start a new game", error)
            return None
        # Only the command's agent is ever loaded: a file never chooses code to run.
        terms = self.terms
        if (record.rules, record.episode, seating.agent, seating.seat) != (
            (terms.rules, terms.episode, terms.seating.agent, terms.seating.seat)
        ):
            return None
        file = SaveFile(self._path(visitor, number), resumed=True)
        name = record.players[seating.seat]
        return self._sitting(record, seating, name, file)

    def _sitting(self, start: Record, seating: Seating, name: str, file: SaveFile) -> Sitting:
        """With an agent of its own, so that no memory or random stream is shared."""
        with self._loading:
            seating, agent = seated(seating)
        return Sitting(start, seating, name, agent, file.write)

    def _remember(self, visitor: str, sitting: Sitting | None) -> None:
        if sitting and not sitting.game.over:  # its agent may be holding a process
            with self._lock:
                self._sittings[visitor] = sitting
                if len(self._sittings) > _MOST_IN_MEMORY:
                    self._sittings.popitem(last=False)

    def _path(self, visitor: str, number: int) -> Path:
        return self.folder / f"{visitor}-{number:04}.jsonl"
