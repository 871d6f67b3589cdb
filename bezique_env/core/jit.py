"""How kernels and their helpers are compiled."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, ParamSpec

import numba
from numba import types
from numba.core import config

from bezique_env.core.kernel_cache import KernelCache
from bezique_env.errors import BeziqueError

P = ParamSpec("P")

# Kernels never allocate, so reference counting would be pure cost.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}


def kernel(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a function that Python calls, at its first call, and keep the code on disk."""
    if vars(config)["DISABLE_JIT"]:
        return functools.wraps(function)(lambda *args, **keywords: _refuse_to_interpret())
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


def helper(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a function that only kernels call."""
    return _widening(numba.njit(**_HELPER_OPTIONS)(function))


def inlined(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a small, hot helper into each of its callers."""
    return _widening(numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


def KernelCompiler(*sources: Path) -> Any:
    """`kernel`, which finds its own sources."""
    return kernel


def _widening(dispatcher: Any) -> Any:
    """Pass every small integer as an int64, so that a helper compiles once, not once a width."""

    def widen(kind: Any) -> Any:
        kind = types.unliteral(kind)
        return types.int64 if kind in types.integer_domain and kind.bitwidth < 64 else kind

    def resolve(args: Any, keywords: Any) -> Any:
        return type(dispatcher).get_call_template(dispatcher, tuple(map(widen, args)), keywords)

    dispatcher.get_call_template = resolve
    return dispatcher


def _refuse_to_interpret() -> NoReturn:
    raise BeziqueError(
        "NUMBA_DISABLE_JIT is set, and the game's kernels run only when compiled: unset it "
        "(to look for a bad index, set NUMBA_BOUNDSCHECK=1)"
    )
