"""`Reference`: what a user has named, read once where it enters, for every feature to use."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from agents._support.references.definitions import definitions
from agents._support.references.fingerprint import (
    MISSING,
    OPTION,
    SOURCE,
    Fingerprint,
    content_of,
    digest,
    refuse_change_under_way,
    under,
)
from agents._support.references.live_objects import object_fingerprint, use_of
from agents._support.references.observing import Touch, parts_of, reread
from agents._support.references.ownership import PACKAGES
from agents._support.references.sources import Sources
from agents._support.references.spec import EXEC, Spec, file_of, names_code, parse, words_of
from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean
from bezique_env.files import read_text
from bezique_env.game.protocols import (
    SupportsAct,
    SupportsChoose,
    supports,
)

POLICY_FILES = (".safetensors", ".zip")
OTHER_CODE = (".js", ".mjs", ".jar", ".exe", ".wasm", ".ipynb")
# A file of these kinds among a bot's arguments is part of the bot. Any other may be its log.
PART_OF_A_BOT = (*POLICY_FILES, *OTHER_CODE, ".py", ".pt", ".pth", ".npz", ".npy", ".onnx")
_KINDS = {"path": "a file", "code": "code in a file", "program": "a program", "object": "an object"}
_WEIGHTS_IN_A_FOLDER = ("policy.safetensors", "model.zip")


@dataclass(frozen=True, eq=False)
class Reference:
    """A shipped agent's name, a path, `file.py:Name`, `exec:COMMAND` or an object.

    It holds the user's source files as they were, so it stands for the same code in any process
    that it is sent to, however they are edited meanwhile.

    Attributes:
        kind: Which of those it is.
        given: The text or the object.
        spec: The text, taken apart; empty for an object.
        sources: The user's Python, for code.
        code_options: The options that name code for us to load, such as a checkpoint's network.
        folder: The working folder, to which paths are relative.
    """

    kind: Literal["name", "path", "code", "program", "object"]
    given: object
    spec: Spec = field(default_factory=lambda: Spec("", "", {}))
    sources: Sources | None = None
    code_options: dict[str, Reference] = field(default_factory=dict)
    folder: Path = field(default_factory=Path.cwd)

    @classmethod
    def of(cls, given: object) -> Reference:
        """Parse a text and read the code that it names, without running any."""
        if isinstance(given, Reference):
            return given
        if not isinstance(given, str | os.PathLike):
            return cls("object", given)
        spec, text = parse(given), os.fspath(given)
        if spec.prefix == EXEC:
            words_of(spec.source)
            return cls("program", text, spec)
        code = {key: word for key, word in spec.options.items() if names_code(word)}
        if spec.is_class:  # whose own options stay text
            code = {key: word for key, word in code.items() if spec.prefix and key == "beliefs"}
        options = {key: cls.of(word) for key, word in code.items()}
        if spec.built_in:
            return cls("name", text, spec, code_options=options)
        if spec.is_class:
            file = spec.source if spec.source.endswith(".py") else spec.source.rpartition(":")[0]
            return cls("code", text, spec, Sources.read(file), options)
        return cls("path", text, spec, code_options=options)

    @property
    def label(self) -> str:
        """The text as it was typed, or the object's name."""
        if self.kind != "object":
            return str(self.given)
        return str(getattr(self.given, "__name__", type(self.given).__name__))

    def __str__(self) -> str:
        return self.label

    @property
    def is_shipped(self) -> bool:
        """Whether its text and a version say all that there is to know of it."""
        return self.kind == "name" and not self.code_options

    @property
    def path(self) -> Path:
        """The file or folder that the text names."""
        return file_of(self.spec.source)

    @property
    def chief_file(self) -> Path | None:
        """The file that holds its class, or the first that its command names."""
        if self.kind == "program":
            return next(map(Path, _files_named(words_of(self.spec.source), self.folder)), None)
        return self.sources.main.path if self.sources and self.sources.main else None

    def load(self) -> object:
        """The object itself, or the one that `file.py:Name` names. This runs the user's code."""
        if self.sources is None:
            return self.given
        module, name, file = self.sources.imported(), self._name, self.sources.typed
        if name is None:
            return _only_bot(module, file)
        try:
            return getattr(module, name)
        except AttributeError:
            if file in PACKAGES and os.path.isfile(f"{file}.py"):
                raise BeziqueError(
                    f"{file} is this project's package: write {file}.py:{name}"
                ) from None
            classes = [key for key, value in vars(module).items() if isinstance(value, type)]
            hint = did_you_mean(name, classes) if classes else "it defines no class"
            raise BeziqueError(f"{file} has no {name}: {hint}") from None

    def __getstate__(self) -> dict[str, object]:
        """Another process must be able to tell whether its files are the ones that were meant."""
        return vars(self) | {"fingerprint": self.fingerprint}

    @cached_property
    def fingerprint(self) -> Fingerprint:
        """All that is known of it without running it, as that was when this was first asked for."""
        return self._fingerprint_now()

    def parts_of(self, touched: Iterable[Touch]) -> Fingerprint:
        """What it has touched as it ran, as more parts for its fingerprint."""
        return parts_of(touched, self.folder, self.running)

    @property
    def running(self) -> dict[Path, bytes | None]:
        """By path, the bytes that run in place of its helpers, and None for each named file."""
        found: dict[Path, bytes | None] = {}
        for option in self.code_options.values():
            found |= option.running
        for name, file in self.sources.files.items() if self.sources else ():
            found[file.path] = None if name == vars(self.sources)["module"] else file.text
        return found

    def check_unchanged(self, observed: Fingerprint | None = None) -> None:
        """Refuse to use it again if its weights, or any file that it was seen to read, changed."""
        before = self.fingerprint | (observed or {})
        now = reread(before, self.folder, self.running)
        if self.kind != "object":  # which is either a copy, or is meant to be alive
            now |= self._fingerprint_now()
        refuse_change_under_way(self.label, before, now)

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """What an object notes down within the block, such as its count of moves, is no change."""
        return use_of(self.given) if self.kind == "object" else contextlib.nullcontext()

    @property
    def _name(self) -> str | None:
        source = self.spec.source
        return None if source.endswith(".py") else source.rpartition(":")[2]

    def _fingerprint_now(self) -> Fingerprint:
        spec = self.spec
        parts = {SOURCE: spec.prefix.removeprefix(EXEC) + (spec.built_in or _KINDS[self.kind])}
        if self.kind == "object":
            return parts | object_fingerprint(self.given)
        if self.kind == "program":
            return parts | _of_program(words_of(spec.source), self.folder)
        if self.kind == "path":
            parts |= _of_stored(self.folder / self.path)
        if self.sources:
            parts["its name"] = self._name or "Bot"
            if self.sources.main:
                parts |= definitions(self.sources.main.text)
            else:
                parts["its module"] = self.sources.module
        for key, word in spec.options.items():
            option = self.code_options.get(key)
            inner = option._fingerprint_now() if option else word_fingerprint(word, self.folder)
            parts |= under(OPTION + key.lower(), inner)
        return parts


def loaded(value: object) -> Any:
    """What `file.py:Name` refers to, which runs that file. Any other value as it is."""
    is_code = isinstance(value, Reference) or (isinstance(value, str) and names_code(value))
    return Reference.of(value).load() if is_code else value


def _only_bot(module: ModuleType, file: str) -> type:
    """The class with `choose` or `act` that a file defines, leaving out the bases of others."""
    bots = {
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and any(supports(value, kind) for kind in (SupportsChoose, SupportsAct))
    }
    found = {bot.__name__: bot for bot in bots if not bots & set(bot.__subclasses__())}
    if len(found) == 1 or "Bot" in found:
        return found.get("Bot") or found.popitem()[1]
    if not found:
        raise BeziqueError(f"{file} defines no class with a method choose(view)")
    names = sorted(found)
    raise BeziqueError(
        f"{file} defines {', '.join(names)}: name the bot's class too, as in {file}:{names[0]}"
    )


def _of_stored(path: Path) -> Fingerprint:
    """A checkpoint or a model, with the description that may lie beside it; or any other file."""
    path = _weights_in(path)
    if path.suffix == ".json" and path.with_suffix(".safetensors").is_file():
        path = path.with_suffix(".safetensors")
    is_policy = path.suffix.lower() in POLICY_FILES
    parts = {"its set of weights" if is_policy else "its content": content_of(path)}
    with contextlib.suppress(ValueError):
        if is_policy:
            parts["its description"] = digest(json.loads(read_text(path.with_suffix(".json"))))
    return parts


def word_fingerprint(word: str, folder: Path) -> Fingerprint:
    """Of an option or an argument: its text; or its content, if it names a part of a bot."""
    path = _weights_in(folder / file_of(word))
    if path.suffix == ".py" and os.path.isfile(path):
        named = {SOURCE: word.rpartition(":")[2]} if names_code(word) else {}
        return named | _of_script(Sources.read(str(path)), as_program=not named)
    if path.suffix.lower() in PART_OF_A_BOT and content_of(path) != MISSING:
        return {SOURCE: digest(_with_includes(path))}
    with contextlib.suppress(ValueError):
        return {SOURCE: f"{float(word):.15g}" if len(word) < 15 else str(word)}
    return {SOURCE: word.replace(f"{folder}{os.sep}", "")}


def _weights_in(path: Path) -> Path:
    """Those of a run's folder; any other path as it is."""
    inside = (path / name for name in _WEIGHTS_IN_A_FOLDER)
    return next(filter(os.path.isfile, inside), path)


def _of_script(sources: Sources, as_program: bool = True) -> Fingerprint:
    """Python that another process runs is not observed, so every module that it names counts."""
    parts: Fingerprint = {}
    for name, file in sources.files.items():
        is_main = name.removesuffix(".__main__") == sources.module
        parts |= definitions(
            file.text, "" if name == sources.module else name, as_program and is_main
        )
    return parts


def _of_program(words: list[str], folder: Path) -> Fingerprint:
    """The command, and the files that it names: the first of them, and any that are a bot's."""
    chief = _files_named(words, folder)[:1]
    parts: Fingerprint = {}
    is_python = "python" in os.path.basename(words[0]).lower()
    for number, word in enumerate(words):
        if word in chief and not word.endswith(".py"):
            inner = {SOURCE: digest(_with_includes(folder / word))}
        elif number == 0 and word not in chief:
            inner = {SOURCE: "python" if is_python else os.path.basename(word)}
        else:
            inner = word_fingerprint(word, folder)
        parts |= under(
            "its script" if word in chief else f"word {number + 1} of its command", inner
        )
    if is_python and "-m" in words[:-1]:
        parts |= _of_script(Sources.read(words[words.index("-m") + 1]))
    return parts


def _files_named(words: list[str], folder: Path) -> list[str]:
    """Those of a command's words that are files, leaving out an installed interpreter."""
    is_installed = os.path.dirname(words[0]) in ("", *os.get_exec_path())
    is_own = not is_installed and "python" not in os.path.basename(words[0]).lower()
    return [word for word in words[not is_own :] if os.path.isfile(folder / word)]


def _with_includes(path: Path) -> list[str]:
    """A file's digest; and for JavaScript, those of the files that it imports by their paths."""
    found = [path.resolve()]
    for file in found:
        text = file.read_bytes() if file.suffix in (".js", ".mjs", ".cjs") else b""
        for name in re.findall(rb"""(?:require\(|import\(?|from)\s*["'](\.\.?/[^"'\0]+)""", text):
            named = (file.parent / f"{os.fsdecode(name)}{end}" for end in ("", ".js", "/index.js"))
            found += [
                one.resolve() for one in named if one.is_file() and one.resolve() not in found
            ]
    return [content_of(file) for file in found]
