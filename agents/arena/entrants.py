"""Who takes part: folders of bots, names, fingerprints, and the check that each one can play."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import cloudpickle

from agents._support.identity import agent_fingerprint, agent_reference, is_users, versioned
from agents._support.migrations.tournaments import EntrantNow
from agents._support.protocol.client import Program
from agents._support.references.fingerprint import Fingerprint, sha256_of
from agents._support.references.observing import Touch, parts_of
from agents._support.references.reference import OTHER_CODE, POLICY_FILES, Reference
from agents._support.references.sources import helpers_of
from agents._support.references.spec import file_of, parse, words_of
from agents._support.reports.text import printable
from agents._support.runtime.process import Failure, Launcher, Limits, Sink, one_line
from agents.arena.players import About, Hosted, Local, Player, warm_up
from agents.bots.greedy import Greedy
from agents.loading import load
from agents.policy.checkpoint import checkpoints_of
from bezique_env import BeziqueError, Rules
from bezique_env.errors import MissingExtra

MOST_ENTRANTS = 500
MOST_SCRIPTS = 4 * MOST_ENTRANTS  # in a folder of bots, with their helpers
_NAMED = re.compile(r"(?P<name>[^=:,/\\]+)=(?P<source>.+)", re.DOTALL)
_RUN_FILES = ("policy.safetensors", "resume.safetensors", "model.zip", "checkpoints")


class Entry(NamedTuple):
    """An agent as it was given, not yet loaded."""

    source: object  # a spec, an agent, or a bot's class
    name: str | None = None
    in_field: bool = False  # of a gauntlet
    is_optional: bool = False  # it was found in a folder, so the rest may play without it
    checkpoint: tuple[str, int] | None = None  # its run, and the steps trained
    problem: str | None = None  # why it cannot be loaded, if that is plain already

    @property
    def is_script(self) -> bool:
        """Whether it is a Python file in a folder of bots."""
        return self.is_optional and Path(str(self.source)).suffix == ".py"


@dataclass(frozen=True)
class Entrant:
    name: str  # unique in its tournament
    source: Reference | bytes  # a user's object is pickled, and opened only in its own process
    runs: Literal["here", "hosted", "program"]  # a hosted one has a process of its own
    in_field: bool
    is_users: bool
    is_anchor: bool
    version: int | None
    sha256: str | None  # of its weights, or of the file that holds its class
    fingerprint: Fingerprint  # in a tournament that is not stored, only what needs no trial
    checkpoint: tuple[str, int] | None
    folder: str | None  # in which its process starts, if not the working one
    has_model: bool  # it is a language model, in a process of its own
    trained_on: str | None = None  # if those are other rules than the tournament's

    def player(self, rules: Rules, launcher: Launcher, limits: Limits, sink: Sink) -> Player:
        """A new player for this entrant. A process is started by its first `reset`."""
        if self.runs == "hosted" or isinstance(self.source, bytes):
            return Hosted(self.source, rules, launcher, limits, sink, self.folder)
        if self.runs == "program":
            return Program(words_of(self.source.spec.source), launcher, limits, sink)
        self.check_unchanged()
        agent = load(self.source)
        with warnings.catch_warnings(action="ignore"):  # entering it has shown them
            agent.check_rules(rules)
        if not self.is_users:
            warm_up(agent, rules)
        return Local(agent)

    def check_unchanged(self) -> None:
        """Refuse to load it again if that would give another agent."""
        if isinstance(self.source, Reference):
            self.source.check_unchanged(self.fingerprint)

    def parts_of(self, touched: Iterable[Touch]) -> Fingerprint:
        """What its code has touched, as parts of a fingerprint."""
        if isinstance(self.source, Reference):
            return self.source.parts_of(touched)
        return parts_of(touched, Path.cwd())

    def to_dict(self) -> dict[str, object]:
        return {"name": self.name, "version": self.version, "sha256": self.sha256}


def entries_of(players: object, in_field: bool = False) -> list[Entry]:
    """From one player, a list, or a dict by display name. A folder of bots gives one for each."""
    if isinstance(players, Mapping):
        given = [Entry(source, str(name), in_field) for name, source in players.items()]
    else:
        listed = (
            [players] if isinstance(players, str) or not isinstance(players, Iterable) else players
        )
        given = [_named(source, in_field) for source in islice(listed, MOST_ENTRANTS + 1)]
    if len(given) > MOST_ENTRANTS:
        raise BeziqueError(f"at most {MOST_ENTRANTS} agents can play, and more were given")
    return [each for entry in given for each in _bots_in(entry) or [entry]]


def with_checkpoints(entries: Sequence[Entry]) -> list[Entry]:
    """Each run folder replaced by its checkpoints, which keep its options."""
    expanded = [each for entry in entries for each in _checkpoints_in(entry) or [entry]]
    if not any(entry.checkpoint for entry in expanded):
        raise BeziqueError("checkpoints needs a run folder among the agents")
    return expanded


@dataclass
class Registrar:
    """Loads every entry once, so that one that cannot play is refused before any game.

    Attributes:
        isolate: whether users' Python gets processes of its own.
        earlier: by name, the version of each entrant so far, and whether it is in the field.
        stored: whether the results are kept, so that each entrant needs a fingerprint.
        uses: where an object that plays in this process is marked as being in use.
        loaded: by name, what the migrations need to know of each entrant.
    """

    rules: Rules
    launcher: Launcher
    limits: Limits
    isolate: bool
    earlier: Mapping[str, tuple[int | None, bool]]
    stored: bool = False
    uses: contextlib.ExitStack | None = None
    loaded: dict[str, EntrantNow] = field(default_factory=dict)

    def enter(self, entries: Sequence[Entry]) -> tuple[list[Entrant], dict[str, str]]:
        """The entrants; and by name, why each bot of a folder that is left out cannot play."""
        if len(entries) > MOST_ENTRANTS:
            raise BeziqueError(f"at most {MOST_ENTRANTS} agents can play, not {len(entries):,}")
        entrants: dict[str, Entrant] = {}
        left_out = {}
        for entry in entries:
            try:
                entrant, now = self._loaded(entry)
            except (BeziqueError, MissingExtra) as error:
                if not entry.is_optional or entry.name in self.earlier:
                    raise
                left_out[printable(str(entry.name))] = one_line(str(error))
                continue
            name = self._free_name(entrant, entrants)
            entrant, self.loaded[name] = self._as_before(entry, entrant, name) or (entrant, now)
            entrants[name] = replace(entrant, name=name)
        return list(entrants.values()), left_out

    def _free_name(self, entrant: Entrant, taken: Mapping[str, Entrant]) -> str:
        names = (f"{entrant.name}#{copy}".removesuffix("#1") for copy in itertools.count(1))
        role = entrant.in_field
        free = (name for name in names if name not in taken)
        return next(name for name in free if self.earlier.get(name, (None, role))[1] == role)

    def _as_before(self, entry: Entry, entrant: Entrant, name: str) -> _Loaded | None:
        """A shipped agent goes on in the version that it began with, if that is still offered."""
        version = self.earlier.get(name, (None,))[0]
        if version in (None, entrant.version) or entrant.is_users:
            return None
        if isinstance(entry.source, str) and "version" not in parse(entry.source).options:
            with contextlib.suppress(BeziqueError):
                return self._loaded(entry._replace(source=f"{entry.source},version={version}"))
        return None

    def _loaded(self, entry: Entry) -> _Loaded:
        if entry.problem:
            raise BeziqueError(entry.problem)
        source, folder = entry.source, None
        if entry.is_script:
            # Its author could not know where the tournament would be run.
            source = Path(str(source)).absolute()
            folder = str(source.parent)
        reference = agent_reference(source)
        is_object, is_own, is_anchor = reference.kind == "object", is_users(reference), False
        typed = os.fspath(entry.source) if isinstance(entry.source, str | os.PathLike) else None
        label = entry.name or typed
        # Taken first, so that a file which changes while it is being loaded does not pass.
        fingerprint = versioned(reference) if self.stored or not is_object else {}
        runs: Literal["here", "hosted", "program"]
        kept: Reference | bytes = reference
        if reference.kind == "program":
            runs, about = "program", About(str(reference.spec), None, None)
            program = Program(words_of(reference.spec.source), self.launcher, self.limits, None)
            with _running(program, about.name):
                program.start()
        elif is_own and self.isolate:
            runs, kept = "hosted", _pickled(reference) if is_object else reference
            hosted = Hosted(kept, self.rules, self.launcher, self.limits, None, folder)
            with _running(hosted, label or reference.label):
                about = hosted.start()
                if self.stored:
                    fingerprint |= hosted.play() | reference.parts_of(hosted.touched)
        else:
            if self.stored and self.uses:
                self.uses.enter_context(reference.in_use())
            runs, agent = "here", load(reference)
            about, is_anchor = About.of(agent, self.rules), type(agent) is Greedy
            try:
                agent.check_rules(self.rules)
            except BeziqueError as error:
                name = label or about.name
                raise BeziqueError(f"{name} cannot play {self.rules.name}: {error}") from None
            if not is_own:
                warm_up(agent, self.rules)  # compile once here, not once in every worker
        if self.stored and runs != "hosted":
            fingerprint = agent_fingerprint(reference, self.rules, self.limits)
        chief = about.weights or reference.chief_file
        entrant = Entrant(
            name=printable(entry.name or _short(label or about.name)),
            source=kept,
            runs=runs,
            in_field=entry.in_field,
            is_users=is_own,
            is_anchor=is_anchor,
            version=about.version,
            sha256=sha256_of(chief) if chief else None,
            fingerprint=fingerprint,
            checkpoint=entry.checkpoint,
            folder=folder,
            has_model=runs == "hosted" and about.has_model,
            trained_on=about.trained_on,
        )
        now = EntrantNow(reference, is_own, about.name, about.weights, entrant.sha256, fingerprint)
        return entrant, now


_Loaded = tuple[Entrant, EntrantNow]


@contextlib.contextmanager
def _running(player: Hosted | Program, label: str) -> Iterator[None]:
    """Stop a player after the block, and refuse one that fails in it."""
    try:
        yield
    except Failure as failure:
        cause, detail = failure.fault
        if cause != "raised":
            raise BeziqueError(f"cannot load {label}: {detail}") from None
        is_unnamed = detail.startswith("cannot play")
        raise BeziqueError(f"{label} {detail}" if is_unnamed else detail) from None
    finally:
        player.stop()


def _named(source: object, in_field: bool) -> Entry:
    """`alice=bot.py:Bot` has a display name, unless that is all a path, as `lr=0.1` may be."""
    match = _NAMED.fullmatch(source) if isinstance(source, str) else None
    if match is None or os.path.exists(file_of(parse(match.string).source)):
        return Entry(source, None, in_field)
    return Entry(match["source"].strip(), match["name"].strip(), in_field)


def _bots_in(entry: Entry) -> list[Entry]:
    """An entry for each bot in a folder; none if it is no such folder."""
    if not isinstance(entry.source, str | os.PathLike) or parse(entry.source).built_in:
        return []
    folder = Path(os.path.expanduser(entry.source))
    if not os.path.isdir(folder) or _is_run(folder):
        return []
    entry = entry._replace(is_optional=True)
    prefix = f"{entry.name}/" if entry.name else ""
    return [
        entry._replace(source=source, name=prefix + name, problem=problem)
        for name, source, problem in _candidates(folder)
    ]


def _candidates(folder: Path) -> Iterator[tuple[str, Path, str | None]]:
    scripts, helpers = _scripts_in(folder)
    for path in sorted(folder.iterdir()):
        suffix = path.suffix.lower()
        if path.name.startswith((".", "_")):
            continue
        if path in scripts or (path.is_file() and suffix in POLICY_FILES):
            yield path.stem, path, None
        elif path.is_file() and suffix in OTHER_CODE:
            yield path.name, path, "it is not a .py file: enter a program as exec:COMMAND"
        elif path.is_dir() and _is_run(path):
            yield path.name, path, None
        elif path.is_dir() and path.name not in helpers and (inner := _scripts_in(path)[0]):
            main = [file for file in inner if file.name == "bot.py"] or inner
            problem = None if len(main) == 1 else "it has several scripts: call the bot's bot.py"
            yield path.name, main[0], problem


def _scripts_in(folder: Path) -> tuple[list[Path], set[str]]:
    """A folder's Python files, but for those that others import and that hold no bot."""
    files = [file for file in sorted(folder.glob("[!._]*.py")) if file.is_file()]
    if len(files) > MOST_SCRIPTS:
        raise BeziqueError(
            f"{folder} has {len(files):,} Python files: a folder of bots may have {MOST_SCRIPTS:,}"
        )
    helpers = {name for file in files for name in helpers_of(file)}

    def is_helper(file: Path) -> bool:
        return file.stem in helpers and not re.search(rb"def (choose|act)\b", file.read_bytes())

    return [file for file in files if file.name == "bot.py" or not is_helper(file)], helpers


def _is_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in _RUN_FILES)


def _checkpoints_in(entry: Entry) -> list[Entry]:
    spec = parse(entry.source) if isinstance(entry.source, str | os.PathLike) else None
    if spec is None or spec.built_in or not file_of(spec.source).is_dir():
        return []
    run = entry.name or spec.prefix + Path(spec.source).as_posix()
    entries = []
    for file in checkpoints_of(spec.source):
        steps = int(re.sub(r"\D", "", file.stem) or 0)
        source = str(spec._replace(source=str(file)))
        name = f"{run}/step_{steps}"
        entries.append(entry._replace(source=source, name=name, checkpoint=(run, steps)))
    return entries


def _pickled(reference: Reference) -> bytes:
    try:
        return cloudpickle.dumps(reference.given)
    except Exception as error:
        raise BeziqueError(
            f"{reference.label} cannot be sent to a process of its own ({error}): pass its class "
            "or 'file.py:Class', or play in this process with sealed=False and time_limit=None"
        ) from None


def _short(spec: str) -> str:
    """`runs/a/checkpoints/step_009.safetensors` as `runs/a/step_9`."""
    path = Path(spec)
    if path.suffix == ".safetensors" and path.parent.name == "checkpoints":
        return (path.parent.parent / re.sub(r"^step_0+(?=\d)", "step_", path.stem)).as_posix()
    return spec
