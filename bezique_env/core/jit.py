"""How kernels are compiled and cached.

Numba's disk cache watches only the file that defines a function, not its callees or constants.
So the cache lives in a folder named by a hash of every source file that kernels are made from,
and an edit or an upgrade can never find stale code.
"""

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

import numba
import numpy as np
from numba import types
from numba.core import event

P = ParamSpec("P")

_PACKAGE = Path(__file__).parent.parent
_ENGINE_SOURCES = (
    *(_PACKAGE / f"rules/{name}.py" for name in ("cards", "actions", "combinations", "settings")),
    *sorted(_PACKAGE.glob("core/*.py")),
    *sorted(_PACKAGE.glob("observations/**/*.py")),
)
# Kernels never allocate, so reference counting would be pure cost.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def helper(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a function that only kernels call."""
    return _widening(numba.njit(**_HELPER_OPTIONS)(function))


def inlined(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a small, hot helper into each of its callers."""
    return _widening(numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


def _widening(dispatcher: Any) -> Any:
    """Pass every small integer as an int64, so that a helper compiles once, not once a width."""
    resolve = dispatcher.get_call_template

    def widen(kind: Any) -> Any:
        kind = types.unliteral(kind)
        return types.int64 if kind in types.integer_domain and kind.bitwidth < 64 else kind

    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(widen, args)), kws)
    return dispatcher


class KernelCompiler:
    """A decorator for kernels that Python calls, built from the engine and `sources`."""

    def __init__(self, *sources: Path) -> None:
        digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
        for path in (*_ENGINE_SOURCES, *sources):
            digest.update(path.read_bytes())
        self.folder = _cache_root() / digest.hexdigest()[:16]

    def __call__(self, function: Callable[P, Any]) -> Callable[P, Any]:
        dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
        _NOTICE.kernels.add(dispatcher)
        config: Any = numba.config
        usual, config.CACHE_DIR = config.CACHE_DIR, str(self.folder)
        try:
            # With nowhere to write, compile each time: Numba's fallback folders could go stale.
            with contextlib.suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                if os.access(self.folder, os.W_OK):
                    dispatcher.enable_caching()
        finally:
            config.CACHE_DIR = usual
        return dispatcher


def _cache_root() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache")) / "bezique"


class _CompileNotice(event.Listener):
    """Explains the pause, the first time that one of our kernels has to be compiled."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self.shown = False

    def on_start(self, event: Any) -> None:
        if not self.shown and event.data["dispatcher"] in self.kernels:
            self.shown = True
            print("bezique: compiling kernels; later runs reuse them", file=sys.stderr, flush=True)

    def on_end(self, event: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
kernel = KernelCompiler()
