"""Finds a user's class from `package.module:Class` or `file.py:Class`. This runs their code."""

import ast
import hashlib
import importlib
import importlib.util
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from bezique_env import Agent, BeziqueError
from bezique_env.errors import did_you_mean

_REFERENCE = re.compile(r"(?P<source>.+\.py|[\w.]+):(?P<name>[^\W\d]\w*)", re.DOTALL)
_PROJECT = Path(__file__).resolve().parents[1]
_PACKAGES = ("agents", "bezique_env")
_NOT_THE_USERS = (
    *(f"{_PROJECT / package}{os.sep}" for package in _PACKAGES),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)


def is_reference(text: str) -> bool:
    """Whether the text has the form `file.py:Name` or `package.module:Name`."""
    return _REFERENCE.fullmatch(text) is not None


def resolve(reference: str) -> Any:
    """Import the file or module of a reference, and return the object that it names."""
    match = _REFERENCE.fullmatch(reference)
    if match is None:
        raise BeziqueError(f"expected file.py:Class or package.module:Class, not {reference!r}")
    module, name = _imported(match["source"]), match["name"]
    if not hasattr(module, name):
        if match["source"] in _PACKAGES and os.path.isfile(file := f"{match['source']}.py"):
            raise BeziqueError(f"{match['source']} is this project's package: write {file}:{name}")
        classes = [key for key, value in vars(module).items() if isinstance(value, type)]
        hint = did_you_mean(name, classes) if classes else "it defines no class"
        raise BeziqueError(f"{match['source']} has no {name}: {hint}")
    return getattr(module, name)


def only_bot(file: str) -> type:
    """The class with `choose` or `act` that a file defines, leaving out the bases of others."""
    module = _imported(file)
    bots = {
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and (issubclass(value, Agent) or hasattr(value, "choose") or hasattr(value, "act"))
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


def described(error: BaseException) -> str:
    """An error's type and message, with the last file and line of a user's that it came through."""
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(_NOT_THE_USERS)]
    if not own or isinstance(error, SyntaxError):  # whose message has its place
        return text
    return f"{text} ({os.path.basename(own[-1].filename)}, line {own[-1].lineno})"


def helpers_of(file: Path) -> dict[str, list[Path]]:
    """The modules beside a file that it imports, at any depth, with their files. Runs no code."""
    found: dict[str, list[Path]] = {}
    unread = [file]
    while unread:
        for name in _names_imported(unread.pop()):
            if name not in found and (files := _files_of(name, file.parent)):
                found[name] = files
                unread += files
    return found


class _Helpers:
    """Finds each helper module in the folder of the file that imports it, whatever `sys.path`."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}

    def claim(self, file: Path) -> None:
        """A name means one module in a process, so refuse one that means another already."""
        names = helpers_of(file)
        for name in names:
            if name in _PACKAGES:
                raise BeziqueError(
                    f"{file} imports {name}, which is both this project's package and a module "
                    "in its own folder: rename that one"
                )
            other = self.folders.get(name) or _folder_of(sys.modules.get(name)) or file.parent
            if other != file.parent:
                raise BeziqueError(
                    f"{file} imports its own {name}, and this process has the one in {other}: "
                    "rename one, or play them in a tournament with a time limit, "
                    "where each bot has a process of its own"
                )
        self.folders |= dict.fromkeys(names, file.parent)
        if names and self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.folders:
            return PathFinder.find_spec(name, [str(self.folders[name])])
        return None


_HELPERS = _Helpers()


def _imported(source: str) -> ModuleType:
    is_file = source.endswith(".py")
    path = Path(source).expanduser().resolve()
    if is_file and not path.is_file():
        raise BeziqueError(f"there is no file {source}")
    if is_file:
        _HELPERS.claim(path)
    try:
        return _import_file(path) if is_file else _import_module(source)
    except (Exception, SystemExit) as error:
        raise BeziqueError(f"cannot import {source}: {described(error)}") from error


def _import_module(name: str) -> ModuleType:
    _make_importable(os.getcwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    # Named by its content too, so that an edited bot is read afresh and two `bot.py` can meet.
    source = path.read_bytes()
    name = f"_user_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        _make_importable(str(path.parent))
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        cloudpickle.register_pickle_by_value(module)  # no other process can import this name
    return sys.modules[name]


def _make_importable(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _names_imported(file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return  # importing it will say what is wrong
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(name), level=0):
                yield name.partition(".")[0]
            case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                if ast.unparse(called).endswith(("import_module", "__import__")):
                    yield name.partition(".")[0]


def _files_of(name: str, folder: Path) -> list[Path]:
    """The source of a module or package in a folder. The standard library's names stay its own."""
    if not name.isidentifier() or name in sys.stdlib_module_names:
        return []
    package, module = folder / name, folder / f"{name}.py"
    if name in _PACKAGES and folder.resolve() == _PROJECT:
        return []
    if module.is_file():
        return [module]
    if not package.is_dir():
        return []
    # As in Python, a folder with no __init__.py gives way to an installed package.
    installed = None if (package / "__init__.py").is_file() else PathFinder.find_spec(name)
    return [] if installed and installed.origin else sorted(package.rglob("*.py"))


def _folder_of(module: ModuleType | None) -> Path | None:
    """The folder from which a top-level module was imported."""
    places = [*getattr(module, "__path__", ()), getattr(module, "__file__", None)]
    return Path(places[0]).resolve().parent if places[0] else None
