"""Who takes part: folders of bots, names, fingerprints, and the check that each one can play."""

from __future__ import annotations

import contextlib
import hashlib
import inspect
import itertools
import json
import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from agents import loading, user_code
from agents.arena.players import About, Hosted, Local, Player, warm_up
from agents.bots.greedy import Greedy
from agents.loading import EXEC, checkpoints_of, is_user_code, load
from agents.protocol.client import Program, ProgramAgent, words_of
from agents.protocol.process import Failure, Launcher, Limits, Sink, one_line
from bezique_env import Agent, BeziqueError, Rules
from bezique_env.agent import RandomAgent
from bezique_env.errors import MissingExtra

MOST_ENTRANTS = 500
_NAMED = re.compile(r"(?P<name>[^=:,/\\]+)=(?P<source>.+)", re.DOTALL)
_RUN_FILES = ("policy.safetensors", "resume.safetensors", "model.zip", "checkpoints")
_POLICY_FILES = (".safetensors", ".zip")
_OTHER_CODE = (".js", ".mjs", ".jar", ".exe", ".wasm", ".ipynb")
# A file of these kinds among a bot's arguments is part of the bot. Any other may be its log.
_PART_OF_A_BOT = (*_POLICY_FILES, *_OTHER_CODE, ".py", ".pt", ".pth", ".npz", ".npy", ".onnx")


class Entry(NamedTuple):
    """An agent as it was given, not yet loaded."""

    source: Any  # a spec, an agent, or a bot's class
    name: str | None = None
    in_field: bool = False  # of a gauntlet
    is_optional: bool = False  # it was found in a folder, so the rest may play without it
    checkpoint: tuple[str, int] | None = None  # its run, and the steps trained
    problem: str | None = None  # why it cannot be loaded, if that is plain already


@dataclass(frozen=True)
class Entrant:
    name: str  # unique in its tournament
    source: Any  # a spec or an object; if hosted, a spec or a pickle; for a program, its words
    runs: str  # "here", "hosted" in a process of its own, or as a "program"
    in_field: bool
    is_users: bool
    is_anchor: bool
    version: int | None
    sha256: str | None  # of its weights, or of the file that holds its class
    files: dict[str, str]  # the hash of every file that it is made from
    fingerprint: str  # of those files and its options
    checkpoint: tuple[str, int] | None
    folder: str | None  # in which its process starts, if not the working one

    def player(self, rules: Rules, launcher: Launcher, limits: Limits, sink: Sink) -> Player:
        """A new player for this entrant. A process is started by its first `reset`."""
        if self.runs == "program":
            return Program(self.source, launcher, limits, sink)
        if self.runs == "hosted":
            return Hosted(self.source, rules, launcher, limits, sink, self.folder)
        self.check_files()
        agent = load(self.source)
        with warnings.catch_warnings(action="ignore"):  # entering it has shown them
            agent.check_rules(rules)
        if not self.is_users:
            warm_up(agent, rules)
        return Local(agent)

    def check_files(self) -> None:
        """Refuse to load it again if that would give another agent."""
        for file, digest in self.files.items():
            if _sha256(file) != digest:
                raise BeziqueError(f"{self.name} has changed since the tournament began: {file}")

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, "version": self.version, "sha256": self.sha256}


def entries_of(players: Any, in_field: bool = False) -> list[Entry]:
    """From one player, a list, or a dict by display name. A folder of bots gives one for each."""
    if isinstance(players, Mapping):
        given = [Entry(source, str(name), in_field) for name, source in players.items()]
    else:
        is_one = isinstance(players, str | os.PathLike | type) or not hasattr(players, "__iter__")
        given = [_named(source, in_field) for source in ([players] if is_one else players)]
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
    """

    rules: Rules
    launcher: Launcher
    limits: Limits
    isolate: bool
    earlier: Mapping[str, tuple[int | None, bool]]

    def enter(self, entries: Sequence[Entry]) -> tuple[list[Entrant], dict[str, str]]:
        """The entrants; and by name, why each bot of a folder that is left out cannot play."""
        if len(entries) > MOST_ENTRANTS:
            raise BeziqueError(f"at most {MOST_ENTRANTS} agents can play, not {len(entries):,}")
        entrants: dict[str, Entrant] = {}
        left_out = {}
        for entry in entries:
            try:
                entrant = self._loaded(entry)
            except (BeziqueError, MissingExtra) as error:
                if not entry.is_optional or entry.name in self.earlier:
                    raise
                left_out[_printable(str(entry.name))] = one_line(str(error))
                continue
            name = self._free_name(entrant, entrants)
            entrants[name] = replace(self._as_before(entry, entrant, name), name=name)
        return list(entrants.values()), left_out

    def _free_name(self, entrant: Entrant, taken: Mapping[str, Entrant]) -> str:
        names = (f"{entrant.name}#{copy}".removesuffix("#1") for copy in itertools.count(1))
        role = entrant.in_field
        free = (name for name in names if name not in taken)
        return next(name for name in free if self.earlier.get(name, (None, role))[1] == role)

    def _as_before(self, entry: Entry, entrant: Entrant, name: str) -> Entrant:
        """A shipped agent goes on in the version that it began with, if that is still offered."""
        version = self.earlier.get(name, (None,))[0]
        if version in (None, entrant.version) or entrant.is_users:
            return entrant
        if isinstance(entry.source, str) and "version" not in loading.parse(entry.source).options:
            with contextlib.suppress(BeziqueError):
                entrant = self._loaded(entry._replace(source=f"{entry.source},version={version}"))
                warnings.warn(f"{name} goes on in version {version}, as it began", stacklevel=2)
        return entrant

    def _loaded(self, entry: Entry) -> Entrant:
        if entry.problem:
            raise BeziqueError(entry.problem)
        source, folder = entry.source, None
        if entry.is_optional and isinstance(source, Path) and source.suffix == ".py":
            # Its author could not know where the tournament would be run.
            source = Path(source).absolute()
            folder = str(source.parent)
        if isinstance(source, ProgramAgent):
            source = f"{EXEC}{source.command}"
        elif isinstance(source, os.PathLike):
            source = str(loading.parse(source))
        spec = loading.parse(source) if isinstance(source, str) else None
        label = entry.name or (os.fspath(entry.source) if _is_text(entry.source) else None)
        is_users, is_anchor = is_user_code(source) if spec else not _is_ours(source), False
        if spec and spec.prefix == EXEC:
            runs, source = "program", words_of(spec.source)
            about = self._started(Program(source, self.launcher, self.limits, None), str(spec))
        elif is_users and self.isolate:
            runs, source = "hosted", source if spec else _pickled(source)
            hosted = Hosted(source, self.rules, self.launcher, self.limits, None, folder)
            about = self._started(hosted, label or _name_of(entry.source))
        else:
            runs, agent = "here", load(source)
            about, is_anchor = About.of(agent), type(agent) is Greedy
            try:
                agent.check_rules(self.rules)
            except BeziqueError as error:
                name = label or about.name
                raise BeziqueError(f"{name} cannot play {self.rules.name}: {error}") from None
            if not is_users:
                warm_up(agent, self.rules)  # compile once here, not once in every worker
        files, traits = _made_from(spec, entry.source, about)
        return Entrant(
            name=_printable(entry.name or _short(label or about.name)),
            source=source,
            runs=runs,
            in_field=entry.in_field,
            is_users=is_users,
            is_anchor=is_anchor,
            version=about.version,
            sha256=next(iter(files.values()), None),
            files=files,
            fingerprint=hashlib.sha256(json.dumps([traits, *files.values()]).encode()).hexdigest(),
            checkpoint=entry.checkpoint,
            folder=folder,
        )

    def _started(self, player: Hosted | Program, label: str) -> About:
        try:
            if isinstance(player, Hosted):
                return player.start()
            player.start()
            return About(label, None, None, None)
        except Failure as failure:
            cause, detail = failure.fault
            if cause != "raised":
                raise BeziqueError(f"cannot load {label}: {detail}") from None
            is_unnamed = detail.startswith("cannot play")
            raise BeziqueError(f"{label} {detail}" if is_unnamed else detail) from None
        finally:
            player.stop()


def _is_text(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _named(source: Any, in_field: bool) -> Entry:
    """`alice=bot.py:Bot` has a display name, unless that is all a path, as `lr=0.1` may be."""
    match = _NAMED.fullmatch(source) if isinstance(source, str) else None
    if match is None or os.path.exists(loading.file_of(loading.parse(source).source)):
        return Entry(source, None, in_field)
    return Entry(match["source"].strip(), match["name"].strip(), in_field)


def _bots_in(entry: Entry) -> list[Entry]:
    """An entry for each bot in a folder; none if it is no such folder."""
    if not _is_text(entry.source) or loading.parse(entry.source).built_in:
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
        if path in scripts or (path.is_file() and suffix in _POLICY_FILES):
            yield path.stem, path, None
        elif path.is_file() and suffix in _OTHER_CODE:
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
    helpers = {name for file in files for name in user_code.helpers_of(file)}

    def is_helper(file: Path) -> bool:
        return file.stem in helpers and not re.search(rb"def (choose|act)\b", file.read_bytes())

    return [file for file in files if file.name == "bot.py" or not is_helper(file)], helpers


def _is_run(folder: Path) -> bool:
    return any((folder / name).exists() for name in _RUN_FILES)


def _checkpoints_in(entry: Entry) -> list[Entry]:
    spec = loading.parse(entry.source) if _is_text(entry.source) else None
    if spec is None or spec.built_in or not loading.file_of(spec.source).is_dir():
        return []
    run = entry.name or spec.prefix + Path(spec.source).as_posix()
    entries = []
    for file in checkpoints_of(spec.source):
        steps = int(re.sub(r"\D", "", file.stem) or 0)
        source = str(spec._replace(source=str(file)))
        place = {"name": f"{run}/step_{steps}", "checkpoint": (run, steps)}
        entries.append(entry._replace(source=source, **place))  # type: ignore[arg-type]
    return entries


def _is_ours(source: Any) -> bool:
    kind = source if isinstance(source, type) else type(source)
    is_live_model = hasattr(source, "predict") and hasattr(source, "policy")
    is_shipped = issubclass(kind, Agent) and kind.__module__.startswith("agents.")
    return kind is RandomAgent or is_shipped or (is_live_model and not issubclass(kind, Agent))


def _pickled(source: Any) -> bytes:
    try:
        return cloudpickle.dumps(source)
    except Exception as error:
        raise BeziqueError(
            f"{_name_of(source)} cannot be sent to a process of its own ({error}): pass its class "
            "or 'file.py:Class', or play in this process with jobs=1 and time_limit=None"
        ) from None


def _name_of(source: Any) -> str:
    return getattr(source, "__name__", type(source).__name__)


def _short(spec: str) -> str:
    """`runs/a/checkpoints/step_009.safetensors` as `runs/a/step_9`."""
    path = Path(spec)
    if path.suffix == ".safetensors" and path.parent.name == "checkpoints":
        return (path.parent.parent / re.sub(r"^step_0+(?=\d)", "step_", path.stem)).as_posix()
    return spec


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def _made_from(spec: loading.Spec | None, source: Any, about: About) -> tuple[dict[str, str], Any]:
    """The hash of each file behind an agent, the chief one first; and what else decides its play.

    Paths are left out of the latter, so that a bot may be moved.
    """
    files = [Path(about.weights)] if about.weights else []
    traits: list[Any] = []
    if spec is None:
        with contextlib.suppress(OSError, TypeError):
            is_code = isinstance(source, type) or inspect.isfunction(source)
            traits = (
                [] if _is_ours(source) else [inspect.getsource(source if is_code else type(source))]
            )
        return _hashes(files), traits
    if spec.prefix == EXEC:
        words = words_of(spec.source)
        is_own = os.path.dirname(words[0]) not in ("", *os.get_exec_path())
        files = [Path(words[0])] if is_own and "python" not in os.path.basename(words[0]) else []
        files = files or [Path(word) for word in words[1:] if os.path.isfile(word)][:1]
    else:
        options = sorted((key.lower(), word) for key, word in spec.options.items())
        words = [word for key, word in options if key != "version"]
        traits = [spec.prefix, spec.built_in, [key for key, _ in options if key != "version"]]
        if spec.is_class:
            file = loading.file_of(spec.source)
            files.append(file if file.suffix == ".py" else Path(about.code or ""))
            traits.append(about.name)
    named = (loading.file_of(word) for word in words)
    files += [file for file in named if file.suffix.lower() in _PART_OF_A_BOT]
    return _hashes(files), [traits, [os.path.basename(word) for word in words]]


def _hashes(files: list[Path]) -> dict[str, str]:
    scripts = [file for file in files if file.suffix == ".py"]
    helpers = [user_code.helpers_of(script) for script in scripts]
    more = [file for found in helpers for name in sorted(found) for file in found[name]]
    return {str(file): digest for file in (*files, *more) if (digest := _sha256(file))}


def _sha256(file: str | Path) -> str | None:
    if not os.path.isfile(file):
        return None
    status = os.stat(file)
    return _digest(os.path.abspath(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _digest(file: str, *state: int) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
