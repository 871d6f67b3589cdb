"""The decorators of kernels and their helpers.

Compiling quickly (`pipeline`) and only once (`kernel_cache`) takes some of Numba's private parts,
which is why pyproject.toml holds Numba below its next minor release.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, ParamSpec, TypeVar

import numba
from numba import types

from bezique_env.compiler.kernel_cache import KernelCache
from bezique_env.compiler.pipeline import Pipeline, ShortLoopPipeline
from bezique_env.errors import BeziqueError

P = ParamSpec("P")
R = TypeVar("R")

# Kernels never allocate, so reference counting would be pure cost.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IS_DISABLED = vars(numba.config).get("DISABLE_JIT")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, at its first call, and keep the code on disk."""
    if _IS_DISABLED:
        return functools.wraps(function)(lambda *args, **keywords: _refuse_to_interpret())
    compiled: Any = numba.njit(nogil=True, pipeline_class=Pipeline, **_OPTIONS)(function)
    compiled._cache = KernelCache(compiled)
    return compiled


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, and whose loops are short.

    Every helper takes its arguments by position, and gets each small integer as an int64.
    """
    return _helper(function, ShortLoopPipeline)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a small, hot helper into each of its callers."""
    return _helper(function, ShortLoopPipeline, inline=True)


def vectorised(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a helper whose loops run over many numbers in a row."""
    return _helper(function, Pipeline)


def _helper(function: Callable[P, R], pipeline: type, inline: bool = False) -> Callable[P, R]:
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
    dispatcher = numba.njit(pipeline_class=pipeline, **options)(function)

    def resolve(args: Sequence[types.Type], keywords: dict[str, types.Type]) -> object:
        wide = tuple(map(_widened, args))
        return type(dispatcher).get_call_template(dispatcher, wide, keywords)

    vars(dispatcher)["get_call_template"] = resolve
    return dispatcher


def _widened(kind: types.Type) -> types.Type:
    """The type as which a helper gets an argument.

    Every small integer is an int64, so that a helper compiles once and not once a width, and so
    that the difference of two unsigned bytes may be negative.
    """
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


def _refuse_to_interpret() -> NoReturn:
    raise BeziqueError(
        "NUMBA_DISABLE_JIT is set, and the game's kernels run only when compiled: unset it "
        "(to look for a bad index, set NUMBA_BOUNDSCHECK=1)"
    )
