"""A user's Python files, read once and imported from those bytes. Importing runs their code.

So an edit on disk never reaches work that is under way, and what is fingerprinted is what runs.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cloudpickle

from agents._support.references.definitions import parsed
from agents._support.references.observing import Observation, Touch, report
from agents._support.references.ownership import (
    FILE_MODULES,
    PACKAGES,
    PROJECT,
    described,
    is_users_file,
    is_users_module,
)
from bezique_env import BeziqueError

# A user's `file.py` is a submodule of this one, with its path in its name. So two `bot.py` can
# meet, and a process that a bot spawns can import the file by that name alone.
__path__: list[str] = []
_TOUCHED_ON_IMPORT: WeakKeyDictionary[ModuleType, set[Touch]] = WeakKeyDictionary()


class SourceFile(NamedTuple):
    path: Path
    text: bytes

    @classmethod
    def read(cls, path: Path) -> SourceFile:
        return cls(path, path.read_bytes())


@dataclass(frozen=True)
class Sources:
    """A `file.py` or a `package.module`, and the modules beside it that it imports.

    Attributes:
        typed: How the user named it.
        module: The name that it is imported under.
        folder: From which it and its helpers are imported.
        files: By module. One that is installed as a library has none.
    """

    typed: str
    module: str
    folder: Path
    files: dict[str, SourceFile]

    @classmethod
    def read(cls, typed: str) -> Sources:
        """Read the files, and run none of them."""
        if not typed.endswith(".py"):
            _make_importable(Path.cwd())
            package = typed.partition(".")[0]
            folder = _folder_on_path(package)
            if folder is None or not is_users_file(folder / package / "*"):
                return cls(typed, typed, Path.cwd(), {})
            return cls(typed, typed, folder, _read_all(folder, _reached([package], folder)))
        path = Path(typed).expanduser().resolve()
        if not path.is_file():
            raise BeziqueError(f"there is no file {typed}")
        main, files = SourceFile.read(path), _read_all(path.parent, helpers_of(path))
        content = hashlib.sha256(b"\0".join(one.text for one in (main, *files.values())))
        place = base64.b32encode(os.fsencode(path)).decode().rstrip("=")
        name = f"{FILE_MODULES}{content.hexdigest()[:12]}_{place}"
        return cls(typed, name, path.parent, {name: main, **files})

    @property
    def helpers(self) -> set[str]:
        """The top-level names under which its files are imported, but for a `file.py` itself."""
        return {name.partition(".")[0] for name in self.files if not name.startswith(FILE_MODULES)}

    @property
    def main(self) -> SourceFile | None:
        """The file that was named, unless it is a library's."""
        return self.files.get(self.module)

    def imported(self) -> ModuleType:
        """The module, which is run if this process has not run these very bytes."""
        _IMPORTER.take(self)
        try:
            with Observation() as seen:
                module = importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            raise BeziqueError(f"cannot import {self.typed}: {described(error)}") from error
        # Python runs a module once, so a later observation is told what happened then.
        touched = _TOUCHED_ON_IMPORT.setdefault(module, set())
        touched |= seen.touched
        touched |= {("ran", f"{k} {v.path}") for k, v in self.files.items() if k in sys.modules}
        report(touched)
        if self.module.startswith(FILE_MODULES):
            cloudpickle.register_pickle_by_value(module)  # the file may be edited, or not be there
        return module


@contextlib.contextmanager
def imported_anew(sources: Iterable[Sources]) -> Iterator[None]:
    """Within the block these files are run again, so that nothing is left of their earlier use."""
    names = {name for one in sources if one.files for name in (one.module, *one.helpers)}
    aside, served, loaded = _unloaded(names), dict(_IMPORTER.files), set(sys.modules)
    try:
        yield
    finally:
        found_elsewhere = filter(is_users_module, sys.modules.keys() - loaded) if names else ()
        _unloaded(names.union(found_elsewhere))
        sys.modules.update(aside)
        _IMPORTER.files |= served


def helpers_of(file: Path) -> dict[str, list[Path]]:
    """The modules beside a file that it imports, at any depth, with their files."""
    return _reached(_names_imported(file), file.parent)


class _Importer:
    """Serves each helper from the folder of the file that imports it, whatever `sys.path` says."""

    def __init__(self) -> None:
        self.folders: dict[str, Path] = {}
        self.files: dict[str, SourceFile] = {}

    def take(self, sources: Sources) -> None:
        """A name means one module in a process, so refuse one that means another already."""
        for name in sources.helpers:
            if name in PACKAGES:
                raise BeziqueError(
                    f"{sources.typed} imports {name}, which is both this project's package and a "
                    "module in its own folder: rename that one"
                )
            other = self.folders.get(name) or _folder_of(sys.modules.get(name)) or sources.folder
            if other != sources.folder:
                raise BeziqueError(
                    f"{sources.typed} imports its own {name}, and this process has the one in "
                    f"{other}: rename one, or play them in a tournament with a time limit, "
                    "where each bot has a process of its own"
                )
        if any(self.files.get(name, file) != file for name, file in sources.files.items()):
            _unloaded(sources.helpers)
        self.folders |= dict.fromkeys(sources.helpers, sources.folder)
        self.files |= sources.files
        _make_importable(sources.folder)
        if sources.helpers and sys.meta_path[0] is not self:
            sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(FILE_MODULES) and name not in self.files:  # in a bot's own process
            place = name.rpartition("_")[2]
            file = os.fsdecode(base64.b32decode(place + "=" * (-len(place) % 8)))
            if (sources := Sources.read(file)).module != name:
                raise ImportError(f"{file} has been edited since it was loaded")
            self.take(sources)
        if source := self.files.get(name):
            loader = _Loader(name, source)
            return importlib.util.spec_from_file_location(name, source.path, loader=loader)
        if name in self.folders:  # a package with no __init__.py
            return PathFinder.find_spec(name, [str(self.folders[name])])
        return None


class _Loader(SourceFileLoader):
    def __init__(self, name: str, source: SourceFile) -> None:
        super().__init__(name, str(source.path))
        self._text = source.text

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)

    def is_package(self, fullname: str) -> bool:
        return Path(self.path).name == "__init__.py"


_IMPORTER = _Importer()
sys.meta_path.append(_IMPORTER)


def _unloaded(names: set[str]) -> dict[str, ModuleType]:
    """Take modules, and those inside them, out of `sys.modules`."""
    found = [name for name in sys.modules if name in names or name.partition(".")[0] in names]
    return {name: sys.modules.pop(name) for name in found}


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _read_all(folder: Path, packages: dict[str, list[Path]]) -> dict[str, SourceFile]:
    def module_of(file: Path) -> str:
        return ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")

    return {module_of(file): SourceFile.read(file) for one in packages.values() for file in one}


def _reached(names: Iterable[str], folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    unread = list(names)
    while unread:
        if (name := unread.pop()) not in found and (files := _files_of(name, folder)):
            found[name] = files
            unread += (inner for file in files for inner in _names_imported(file))
    return found


def _names_imported(file: Path) -> Iterator[str]:
    tree = parsed(file.read_bytes()) if file.is_file() else None
    for node in ast.walk(tree) if tree else ():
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
    if name in PACKAGES and folder.resolve() == PROJECT:
        return []
    if module.is_file():
        return [module]
    if not package.is_dir():
        return []
    # As in Python, a folder with no __init__.py gives way to an installed package.
    installed = None if (package / "__init__.py").is_file() else PathFinder.find_spec(name)
    return [] if installed and installed.origin else sorted(package.rglob("*.py"))


def _folder_on_path(package: str) -> Path | None:
    """From where Python would import a top-level name, unless that is its own or this project's."""
    if not package.isidentifier() or package in (*PACKAGES, *sys.stdlib_module_names, "__main__"):
        return None
    try:
        spec = importlib.util.find_spec(package)
    except ValueError:  # a module that was made by hand
        return None
    place = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(place).resolve().parent if place else None


def _folder_of(module: ModuleType | None) -> Path | None:
    """The folder from which a top-level module was imported."""
    places = [*vars(module).get("__path__", ()), vars(module).get("__file__")] if module else [None]
    return Path(places[0]).resolve().parent if places[0] else None
