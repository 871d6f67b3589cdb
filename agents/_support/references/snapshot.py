"""`Snapshot`: users' objects and code as they are now, from which untouched copies are made."""

import contextlib
import io
import pickle
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, Generic, TypeVar

import cloudpickle

from agents._support.references.ownership import is_users_module
from agents._support.references.sources import Sources, imported_anew

T = TypeVar("T")


class Snapshot(Generic[T]):
    """Holds anything that cloudpickle can, with any references inside it."""

    def __init__(self, value: T) -> None:
        try:
            self._data, self._sources = _Pickler(by_value=True).snapshot(value)
        except Exception:  # a module's global, such as an open file, cannot be copied
            self._data, self._sources = _Pickler(by_value=False).snapshot(value)

    @contextlib.contextmanager
    def copy(self) -> Iterator[T]:
        """New objects, whose files are imported anew: no earlier copy's use has left a mark."""
        with imported_anew(self._sources):
            yield _Unpickler(io.BytesIO(self._data)).load()


class _Pickler(cloudpickle.Pickler):
    """With `by_value`, it copies the classes, functions and globals of the user's modules too."""

    def __init__(self, by_value: bool) -> None:
        self._file, self._by_value = io.BytesIO(), by_value
        self._sources: list[Sources] = []
        self._registered = contextlib.ExitStack()
        super().__init__(self._file)

    def snapshot(self, value: object) -> tuple[bytes, list[Sources]]:
        with self._registered:
            self.dump(value)
        return self._file.getvalue(), self._sources

    def reducer_override(self, value: object) -> object:
        if isinstance(value, Sources):
            self._sources.append(value)
        elif self._by_value and isinstance(value, type | FunctionType | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
            is_new = name not in cloudpickle.list_registry_pickle_by_value()
            if is_new and name in sys.modules and is_users_module(name):
                cloudpickle.register_pickle_by_value(module := sys.modules[name])
                self._registered.callback(cloudpickle.unregister_pickle_by_value, module)
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    """In the process that pickled a class, cloudpickle would give back that very class."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name != "_make_skeleton_class":
            return found
        return lambda *arguments: found(*arguments[:4], None, *arguments[5:])  # no tracking id
