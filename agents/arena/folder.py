"""A tournament's `--out` folder, written so that a kill at any moment can be resumed.

Games are appended. Then `state.json` is replaced in one step, with the number of games and what
their rows do not show. Going on reads that many rows back, cuts off the rest, and appends again.
"""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from agents._support.migrations.tournaments import EntrantNow
from agents._support.references.fingerprint import Fingerprint, History
from agents._support.references.observing import Touch, completed, extended
from agents._support.reports.text import csv_cell
from agents._support.runtime.output_folder import OutputFolder, read_stored
from agents.arena.blocks import Block, Outcomes, Played
from agents.arena.entrants import Entrant
from agents.arena.plan import TournamentPlan, block_size
from agents.arena.tally import Notes, Tally
from agents.arena.transcripts import TRANSCRIPTS
from bezique_env import BeziqueError, Rules, files
from bezique_env.core.layout import NONE, Array

STATE_FORMAT, STATE_VERSION = "bezique-tournament", 4
GAMES, RECORDS, STATE = "games.csv", "games.jsonl", "state.json"
SUMMARY, REPORT, REPLAY_PREFIX, LOGS = "summary.json", "report.html", "replay_", "logs"
_REPLAYS = ("widest_win", "closest_win", "best_losing_score", "first_forfeit*")
_RESULTS = (
    *(GAMES, SUMMARY, REPORT, f"{LOGS}/[0-9]*_*.log"),
    *(f"{REPLAY_PREFIX}{why}.html" for why in _REPLAYS),
)
_PLAY_TO_SAVING = 20  # a save waits so many times as long as the last one took


@dataclass
class _StoredAgent:
    name: str
    version: int | None
    sha256: str | None


@dataclass
class _Settings:
    format: str
    agents: list[_StoredAgent]
    against: list[str]
    rules: dict[str, Any]
    episode: str
    deals: int
    seed: int
    cross_play: bool
    sprt: dict[str, float] | None
    records: bool
    same_deals: bool
    sealed: bool
    own_deals: bool


@dataclass
class _State(History):
    """With no `pairings`, they are those that the settings give."""

    settings: _Settings
    tally: Notes
    fingerprints: dict[str, Fingerprint]
    contestants: tuple[tuple[int, ...], ...] = ()
    pairings: tuple[tuple[int, ...], ...] = ()


class TournamentFolder(OutputFolder):
    """Reads and checks what is there. Nothing changes before `open`.

    Args:
        mode: What to do with a tournament that is there: "resume", "extend", "overwrite" or None.
        allow_changes: Whether an agent that has changed may go on under its name.
    """

    def __init__(self, path: str | os.PathLike[str], mode: str | None, allow_changes: bool) -> None:
        super().__init__(path, "tournament", STATE)
        self.mode, self._allow_changes = mode, allow_changes
        self._ends: dict[str, int] = {}  # of the games that count, in each file
        self._newline, self._next_save = "\n", 0.0
        self._files: dict[str, IO[bytes]] = {}
        self._was_tournament = False
        self.state: _State | None = None
        self.history = History()  # which the summary reports from then on
        self._fingerprints: dict[str, Fingerprint] = {}  # which grow as bots touch more
        self._touched: dict[int, set[Touch]] = defaultdict(set)

    def read(self) -> None:
        """Take the folder, and the state of any tournament that is to go on."""
        advice = "pass --resume to go on, --extend to add to it or --overwrite to start again"
        self._was_tournament = self.claim(bool(self.mode), advice, shared=self.mode == "overwrite")
        if self.mode == "overwrite":
            self._check_replaceable()
        elif self._was_tournament:
            self.state = self._stored_state()

    def _check_replaceable(self) -> None:
        """Other files may share the folder, but none under a name that a tournament writes."""
        try:
            earlier = self._stored_state() if self._was_tournament else None
        except BeziqueError as error:
            raise BeziqueError(f"{error}, so --overwrite leaves {self.path} alone") from None
        foreign = [] if earlier else self._files_named(_RESULTS)
        if not (earlier and earlier.settings.records):
            foreign += self._files_named((RECORDS, TRANSCRIPTS))
        if foreign:
            raise BeziqueError(
                f"{foreign[0]} was not written by a tournament: move it, or choose another folder"
            )

    def _files_named(self, patterns: Iterable[str]) -> list[Path]:
        return [file for pattern in patterns for file in self.path.glob(pattern)]

    @property
    def earlier(self) -> dict[str, tuple[int | None, bool]]:
        """By name, each stored entrant's version, and whether it is in the field."""
        if self.state is None:
            return {}
        settings = self.state.settings
        return {one.name: (one.version, one.name in settings.against) for one in settings.agents}

    def tally_for(self, plan: TournamentPlan, entrants: Mapping[str, EntrantNow]) -> Tally:
        """The stored games counted, under the plan as it must be to follow on from them."""
        self._fingerprints = {entrant.name: entrant.fingerprint for entrant in plan.entrants}
        if self.state is None:
            return Tally(plan)
        self.history = self.state = self._stored_state(entrants)
        try:
            tally = Tally(self._continued(plan, self.state), self.state.tally)
            self._read_games(tally, self.state)
        except BeziqueError as error:
            raise BeziqueError(f"cannot {self.mode} {self.path}: {error}") from None
        return tally

    def open(self, tally: Tally) -> None:
        """Make the folder ready for the games that `tally` has yet to count."""
        self._tally, plan = tally, tally.plan
        self.create()
        self._write_state()
        if self._was_tournament and self.state is None:
            for file in self._files_named((*_RESULTS, RECORDS, TRANSCRIPTS)):
                file.unlink()
        for name in [GAMES, RECORDS] if plan.records else [GAMES]:
            stream = self._files[name] = self.enter_context((self.path / name).open("a+b"))
            stream.truncate(end := self._ends.get(name, 0))
            stream.seek(max(end - 1, 0))
            if end and stream.read(1) != b"\n":
                stream.write(self._newline.encode())
        if not self._ends:
            self._write_rows([_header(plan)])

    def append(self, played: Played) -> None:
        """Store a block that the tally has just counted."""
        self._write_rows(_rows(self._tally.plan, played))
        for number, touched in played.touched.items():
            if not touched <= self._touched[number]:
                self._touched[number] |= touched
                entrant = self._tally.plan.entrants[number]
                more = entrant.parts_of(self._touched[number])
                self._fingerprints[entrant.name] = extended(self._fingerprints[entrant.name], more)
        if played.records:
            self._files[RECORDS].write("".join(f"{line}\n" for line in played.records).encode())
        if time.monotonic() >= self._next_save:
            self.save()

    def save(self) -> None:
        """Make the games so far safe from a kill."""
        started = time.monotonic()
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        self._write_state()
        self._next_save = started + (time.monotonic() - started) * _PLAY_TO_SAVING

    def write(self, name: str, text: str) -> None:
        files.write_atomically(self.path / name, text.encode())

    def _stored_state(self, entrants: Mapping[str, EntrantNow] | None = None) -> _State:
        stored = read_stored(
            self.marker, STATE_FORMAT, STATE_VERSION, is_labelled=False, now=entrants
        )
        return files.validated(f"{self.marker} is damaged", stored, _State)

    def _write_rows(self, rows: Iterable[Iterable[object]]) -> None:
        text = io.StringIO()
        csv.writer(text, lineterminator=self._newline).writerows(rows)
        self._files[GAMES].write(text.getvalue().encode())

    def _write_state(self) -> None:
        plan = self._tally.plan
        state = {
            "format": STATE_FORMAT,
            "version": STATE_VERSION,
            "settings": plan.to_dict(),
            "fingerprints": self._fingerprints,
            "changes": self.history.changes,
            "doubts": self.history.doubts,
            "contestants": plan.contestants,
            "pairings": [pairing.contestants for pairing in plan.pairings],
            "tally": self._tally.to_dict(),
        }
        self.write(STATE, json.dumps(state) + "\n")

    def _continued(self, plan: TournamentPlan, state: _State) -> TournamentPlan:
        was, now = state.settings, plan.to_dict()
        if (rules := Rules.from_dict(was.rules)) != plan.rules:
            raise BeziqueError(f"it began with rules {rules.name}, not {plan.rules.name}")
        for name in sorted(now.keys() - {"agents", "against", "rules", "deals"}):
            if (old := getattr(was, name)) != now[name]:
                raise BeziqueError(
                    f"it began with {name} {json.dumps(old)}, not {json.dumps(now[name])}"
                )
        if plan.deals < was.deals or (plan.deals > was.deals and self.mode != "extend"):
            hint = ": pass --extend" if plan.deals > was.deals else ""
            raise BeziqueError(f"it began with deals {was.deals}, not {plan.deals}{hint}")

        given = {entrant.name: entrant for entrant in plan.entrants}
        kept = [given.pop(agent.name, None) for agent in was.agents]
        for agent, entrant in zip(was.agents, kept, strict=True):
            if entrant is None:
                instead = f", not {next(iter(given))}" if given else ""
                raise BeziqueError(f"it began with {agent.name}{instead}: name every agent again")
            self._compare(agent, entrant, state)
        if given and self.mode != "extend":
            raise BeziqueError(f"it began without {next(iter(given))}: pass --extend")
        entrants = tuple(filter(None, kept))
        if plan.sprt and entrants != plan.entrants:
            raise BeziqueError(f"it began as a test of {entrants[0].name}: name that first")

        before = replace(plan, entrants=entrants, pairs=(), earlier_contestants=state.contestants)
        teams = tuple(before.contestants)
        groups = state.pairings or tuple(pairing.contestants for pairing in before.pairings)
        if not (_within(teams, len(entrants)) and _within(groups, len(teams))):
            raise BeziqueError(f"{STATE} is damaged")
        everybody = (*entrants, *given.values())
        plan = replace(plan, entrants=everybody, earlier_contestants=teams, earlier_pairings=groups)
        if len(plan.contestants) > len(teams) and self.mode != "extend":
            raise BeziqueError(f"it began without {plan.names[len(teams)]}: pass --extend")
        return plan

    def _compare(self, was: _StoredAgent, now: Entrant, state: _State) -> None:
        before = state.fingerprints.get(was.name, {})
        parts = self._fingerprints[was.name] = completed(now.fingerprint, before)
        if was.version != now.version:  # which a user's own agent may have too
            before = before | {"its version": str(was.version)}
            parts = parts | {"its version": str(now.version)}
        when, cure = f"after {state.tally.counts[2]:,} games", "give it a new name"
        state.refuse_or_note(was.name, before, parts, when, cure, self._allow_changes)

    def _read_games(self, tally: Tally, state: _State) -> None:
        plan, games = tally.plan, state.tally.counts[2]
        if not games:
            return
        lines = _Lines(self.path / GAMES)
        rows = csv.reader(line.decode(errors="replace") for line in lines)
        header, last = _header(plan), None
        try:
            if [cell.strip().lower() for cell in next(rows, header)[: len(header)]] != header:
                raise BeziqueError(f"{GAMES} must keep its columns, in UTF-8 and with commas")
            self._newline = "\r\n" if lines.last.endswith(b"\r\n") else "\n"
            for _, run in itertools.groupby(itertools.islice(rows, games), _block_of):
                tally.add_outcomes(last := _outcomes(tally, list(run)))
        except (ValueError, IndexError, OverflowError, csv.Error) as error:
            if isinstance(error, BeziqueError):
                raise
            raise BeziqueError(
                f"{GAMES} has lost games, or been sorted or edited, by line {lines.number:,}"
            ) from None
        if last is None or tally.games < games:
            raise BeziqueError(f"{GAMES} has lost games")
        self._ends[GAMES] = lines.end
        earlier = tally.done[: len(plan.earlier_pairings)]
        if min(earlier) == state.settings.deals and next(lines, None):
            raise BeziqueError(f"{GAMES} has lines after its last game: move them elsewhere")
        if plan.records:
            self._ends[RECORDS] = _end_of_records(self.path / RECORDS, games, last.block)


class _Lines(Iterator[bytes]):
    """A file's lines that are not blank, and where the latest one ends."""

    def __init__(self, path: Path) -> None:
        self.number, self.end, self.last = 0, 0, b""
        self._lines = self._read(path) if path.is_file() else iter(())

    def __next__(self) -> bytes:
        return next(self._lines)

    def _read(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            for self.number, line in enumerate(file, 1):
                if line.strip(b" \t\r\n,"):
                    self.end, self.last = file.tell(), line.removeprefix(b"\xef\xbb\xbf")
                    yield self.last


def _within(groups: Iterable[tuple[int, ...]], stop: int) -> bool:
    return all(len(group) > 1 and min(group) >= 0 and max(group) < stop for group in groups)


def _end_of_records(path: Path, games: int, last: Block) -> int:
    lines = _Lines(path)
    line = next(itertools.islice(lines, games - 1, None), b"")
    with contextlib.suppress(ValueError, KeyError, TypeError):
        notes = json.loads(line)["notes"]
        if (notes["pairing"], notes["deal"]) == (last.pairing, last.first + last.deals - 1):
            return lines.end
    raise BeziqueError(f"{RECORDS} has lost games, or been edited")


def _header(plan: TournamentPlan) -> list[str]:
    sides = range(plan.rules.sides)
    return [
        *("pairing", "deal", "seating", "dealer"),
        *(f"agent_{seat}" for seat in range(plan.rules.players)),
        *(f"score_{side}" for side in sides),
        *(f"margin_{side}" for side in sides),
        *("winner", "deals", "forfeit_seat", "forfeit_cause"),
    ]


def _rows(plan: TournamentPlan, played: Played) -> Iterable[Iterable[object]]:
    ended = played.outcomes
    block, games = ended.block, len(ended.winner)
    seatings = plan.pairings[block.pairing].seatings
    names = [[csv_cell(plan.entrants[one].name) for one in seating] for seating in seatings]
    deal, seating = np.divmod(np.arange(games), len(seatings))
    columns = [
        [block.pairing] * games,
        (block.first + deal).tolist(),
        seating.tolist(),
        ended.dealer.tolist(),
        *zip(*names * block.deals, strict=True),
        *ended.scores.T.tolist(),
        *(ended.margins.round(3) + 0.0).T.tolist(),
        [None if side == NONE else side for side in ended.winner.tolist()],
        ended.deals.tolist(),
        [None if seat == NONE else seat for seat in ended.forfeited.tolist()],
        [played.faults[row].cause if row in played.faults else None for row in range(games)],
    ]
    return zip(*columns, strict=True)


def _block_of(row: list[str]) -> tuple[str, int]:
    deal = int(row[1])
    return row[0], deal - deal % block_size(deal)


def _outcomes(tally: Tally, rows: list[list[str]]) -> Outcomes:
    """Read back what `_rows` wrote. A `ValueError` if these are not the pairing's next games."""
    plan = tally.plan
    players, sides = plan.rules.players, plan.rules.sides
    cells = [[*row[:4], *row[4 + players : 7 + players + 2 * sides]] for row in rows]
    numbers = np.array([[float(cell.strip() or NONE) for cell in row] for row in cells])
    if not np.isfinite(numbers).all():
        raise ValueError
    whole: Array = numbers.astype(np.int64)
    pairing, first = whole[0, :2].tolist()
    seatings = len(plan.pairings[pairing].seatings)
    block = Block(pairing, first, len(rows) // seatings)
    due = np.divmod(np.arange(block.deals * seatings) + tally.done[pairing] * seatings, seatings)
    if pairing < 0 or not np.array_equal(whole[:, 1:3].T, due):
        raise ValueError
    margins = np.rint(numbers[:, 4 + sides : -3] * (sides - 1)) / (sides - 1)  # thirds were cut
    return Outcomes(block, whole[:, 3], whole[:, 4 : 4 + sides], margins, *whole[:, -3:].T)
