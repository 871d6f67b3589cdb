"""Keeps compiled kernels on disk. Trouble with the disk costs only the time to compile again.

Numba's own cache watches only the file that defines a function, not its callees or constants, and
raises when a file is damaged or cannot be written. Here a file is named by a hash of all that its
kernel is made from, so stale code is never found, and an edit recompiles only what it changes.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import llvmlite
import numba
import numpy as np
from numba import types
from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from bezique_env.compiler.intrinsics import Context
from bezique_env.files import write_atomically

_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}  # known by their versions
_CODE_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(NullCache):
    """One kernel's compiled code: a checksummed file for each list of argument types."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def load_overload(
        self, sig: Sequence[types.Type], target_context: Context
    ) -> CompileResult | None:
        try:
            target_context.refresh()
            stored = self.path(sig).read_bytes()
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():
                return CompileResult._rebuild(target_context, *pickle.loads(code))
        except (OSError, RuntimeError):  # the second is for a user with no home
            pass
        _say_once("compiling kernels; later runs reuse them")
        return None

    def save_overload(self, sig: Sequence[types.Type], cres: CompileResult) -> None:
        try:
            if cres.library.has_dynamic_globals:  # its code holds addresses in this process
                return
            code, path = serialize.dumps(cres._reduce()), self.path(sig)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, hashlib.sha256(code).digest() + code)
        except (OSError, RuntimeError):
            _say_once(
                f"cannot write in {_root()}, so the next run will compile again: make room "
                "there, or set NUMBA_CACHE_DIR to another folder"
            )

    def path(self, signature: Sequence[types.Type]) -> Path:
        """Where the code for these argument types is kept."""
        codegen = self._dispatcher.targetctx.codegen()
        system, processor, instructions = codegen.magic_tuple()
        tools = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
        settings = [getattr(config, name) for name in _CODE_SETTINGS]
        folder = f"{processor}-{_short_hash(system, instructions, tools, settings, _decorators())}"
        made_from = _short_hash(str(signature), *_ingredients(self._dispatcher, (), {}))
        return _root().expanduser() / folder / f"{self._dispatcher.__name__}-{made_from}.bin"


def _root() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or "~/.cache") / "bezique"


@cache
def _decorators() -> list[bytes]:
    """The sources that say how every kernel is compiled."""
    names = ("jit.py", "pipeline.py")
    return [Path(__file__).with_name(name).read_bytes() for name in names]


def _short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def _ingredients(
    value: object, names: tuple[str, ...], seen: dict[object, int]
) -> Iterator[object]:
    """All that compiling `value` reads: code, and the helpers and constants that the code names.

    `names` are those in the code that refers to `value`: it can take only these from a module.
    """
    parts: list[object] = []
    if isinstance(value, Dispatcher):
        parts = [repr(sorted(value.targetoptions.items())), value.py_func]
    elif isinstance(value, _Intrinsic):
        parts = [value._prefer_literal, value._defn]
    elif isinstance(value, FunctionType | ModuleType):
        is_module = isinstance(value, ModuleType)
        home = value.__name__ if is_module else value.__module__
        yield home, value.__name__
        key = (value, names if is_module else ())
        if key in seen or home.partition(".")[0] in _LIBRARIES:
            yield seen.get(key)
            return
        seen[key] = len(seen)
        if isinstance(value, FunctionType):
            names = tuple(_names_in(value.__code__))
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            parts = [value.__code__, value.__defaults__, *cells]
        scope = value.__globals__ if isinstance(value, FunctionType) else vars(value)
        parts += [(name, scope[name]) for name in names if name in scope]
    elif isinstance(value, type) and not issubclass(value, tuple):
        yield value.__module__, value.__name__
        parts = [method for method in vars(value).values() if isinstance(method, FunctionType)]
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable
        parts = list(value.co_consts)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | frozenset):
        parts = list(value) if isinstance(value, tuple) else sorted(value, key=repr)
        yield getattr(value, "_fields", None), len(parts)
    else:
        yield repr(value), getattr(value, "_fields", None)
    for part in parts:
        yield from _ingredients(part, names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


@cache
def _say_once(message: str) -> None:
    print(f"bezique: {message}", file=sys.stderr, flush=True)
