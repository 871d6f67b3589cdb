"""Every visitor's games. The files are the truth: what is in memory can be dropped at any time."""

import logging
import re
import threading
import unicodedata
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agents._app.play.saved_game import SaveFile, Seating, read_saved
from agents._app.play.sitting import Sitting, seated
from agents._app.web.ledger import TableLedger
from agents._app.web.pricing import Pricer
from bezique_env import BeziqueError, Game, Rules
from bezique_env.records import Record
from bezique_env.render.scene import printable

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

    def admit(self, record: Record, seating: Seating) -> bool:
        """Whether a saved game can go on. It keeps its own episode and seat."""
        # Only the command's agent is ever loaded: a file never chooses code to run.
        return (record.rules, seating.agent) == (self.rules, self.seating.agent)


def checked_name(typed: str) -> str:
    """A visitor's name as it is saved."""
    name = unicodedata.normalize("NFC", " ".join(typed.split()))
    is_visible = any(unicodedata.category(letter) not in ("Cf", "Zs") for letter in name)
    if not (is_visible and len(name) <= LONGEST_NAME and printable(name) == name):
        raise Refused(400, f"A name is 1 to {LONGEST_NAME} printable characters.")
    return name


class Lobby:
    """Serves many visitors at once, but each must be served by one thread at a time."""

    def __init__(self, folder: Path, terms: Terms) -> None:
        self.folder, self.terms = folder, terms
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._latest = terms.seating  # the last for which an agent was loaded
        self._sittings: OrderedDict[str, Sitting] = OrderedDict()  # the latest used is last
        self._files: defaultdict[str, list[int]] = defaultdict(list)  # each visitor's numbers
        self._in_hand: dict[str, int] = {}
        found = [match for path in folder.iterdir() if (match := _FILE_NAME.fullmatch(path.name))]
        for match in sorted(found, key=lambda match: match[0]):
            self._files[match["visitor"]].append(int(match["number"]))
        self._count = len(found)
        self.ledger = TableLedger(folder)
        if terms.seating.seed is not None:
            self.ledger.learn_seeds(folder / match[0] for match in found)
        self.pricer = Pricer()

    def has_played(self, visitor: str) -> bool:
        return visitor in self._files

    def number(self, visitor: str) -> int:
        """Of the game at a visitor's table, counting from 1; or 0.

        After a restart it is their latest unfinished game that can go on, or else their latest.
        """
        if not self.has_played(visitor):
            return 0
        if visitor not in self._in_hand:
            waiting = (
                number
                for number, record, seating in self.games(visitor)
                if not record.result.over and self.terms.admit(record, seating)
            )
            self._in_hand[visitor] = next(waiting, self._files[visitor][-1])
        return self._in_hand[visitor]

    def games(self, visitor: str) -> Iterator[tuple[int, Record, Seating]]:
        """Those of a visitor's games that can be read, with their numbers, the latest first."""
        for number in reversed(self._files.get(visitor, [])):
            try:
                yield number, *self.record(visitor, number)
            except (BeziqueError, Refused):
                continue

    def record(self, visitor: str, number: int) -> tuple[Record, Seating]:
        """One of a visitor's own games, as saved."""
        path = self._path(visitor, number)
        if number not in self._files.get(visitor, []) or not path.exists():
            raise Refused(404, f"You have no game {number}.")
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
        number, terms = self._files.get(visitor, [0])[-1] + 1, self.terms
        if number > MOST_GAMES_EACH:
            raise Refused(403, f"One visitor may play at most {MOST_GAMES_EACH:,} games.")
        with self._counted() as seed:
            seating = replace(terms.seating, seed=seed, visitor=visitor, number=number)
            start = Record.from_game(Game(terms.rules, seed, episode=terms.episode))
            file = SaveFile(self._path(visitor, number))
            sitting = self._sitting(start, seating, name, file)
            file.write(sitting.record())
        self._files[visitor].append(number)
        self._in_hand[visitor] = number
        self._remember(visitor, sitting)

    @contextmanager
    def _counted(self) -> Iterator[int | None]:
        """Make room for a game, and give its seed. Both are taken back if it cannot begin."""
        first = self.terms.seating.seed
        with self._lock:
            if self._count >= MOST_GAMES:
                raise Refused(403, f"This server holds its limit of {MOST_GAMES:,} games.")
            seed = None if first is None else self.ledger.take_seed(first + self._count)
            self._count += 1
        try:
            yield seed
        except BaseException:
            with self._lock:
                self._count -= 1
                self.ledger.give_back(seed)
            raise

    def _resumed(self, visitor: str) -> Sitting | None:
        if not (number := self.number(visitor)):
            return None
        try:
            record, seating = self.record(visitor, number)
        except Refused:  # it has been deleted
            return None
        except BeziqueError as error:
            log.warning("%s; its visitor will start a new game", error)
            return None
        if not self.terms.admit(record, seating):
            return None
        file = SaveFile(self._path(visitor, number), resumed=True)
        name = record.players[seating.seat]
        return self._sitting(record, seating, name, file)

    def _sitting(self, start: Record, seating: Seating, name: str, file: SaveFile) -> Sitting:
        """With an agent of its own, so that no memory or random stream is shared."""
        with self._loading:
            is_alike = self._latest.agent == seating.agent
            seating, agent = seated(seating, start.rules, self._latest if is_alike else None)
            self._latest = seating
        return Sitting(start, seating, name, agent, file.write)

    def _remember(self, visitor: str, sitting: Sitting | None) -> None:
        if sitting and not sitting.game.over:  # its agent may be holding a process
            with self._lock:
                self._sittings[visitor] = sitting
                if len(self._sittings) > _MOST_IN_MEMORY:
                    self._sittings.popitem(last=False)

    def _path(self, visitor: str, number: int) -> Path:
        return self.folder / f"{visitor}-{number:04}.jsonl"
