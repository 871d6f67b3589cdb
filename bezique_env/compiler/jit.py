"""The decorators of kernels and their helpers.

Compiling quickly (`pipeline`) and only once (`kernel_cache`) takes some of Numba's private parts.
Where those are not as expected we do without them, so a new Numba is slow, and never broken.
"""

import functools
import sys
from collections.abc import Callable
from typing import NoReturn, ParamSpec, TypeVar

import numba
import numpy as np

from bezique_env.compiler.portable import PortableCompiler
from bezique_env.errors import BeziqueError

P = ParamSpec("P")
R = TypeVar("R")

_NEWEST_TESTED = (0, 68)  # a later Numba is tried on a small kernel before it is trusted
_IS_DISABLED = vars(numba.config).get("DISABLE_JIT")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls, at its first call, and keep the code on disk."""
    if _IS_DISABLED:
        return functools.wraps(function)(lambda *args, **keywords: _refuse_to_interpret())
    return _COMPILER.kernel(function)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call, and whose loops are short.

    Every helper takes its arguments by position, and gets each small integer as an int64.
    """
    return _COMPILER.helper(function, inline=False, short_loops=True)


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a small, hot helper into each of its callers."""
    return _COMPILER.helper(function, inline=True, short_loops=True)


def vectorised(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a helper whose loops run over many numbers in a row."""
    return _COMPILER.helper(function, inline=False, short_loops=False)


def _best_compiler() -> PortableCompiler:
    compiler = PortableCompiler()
    try:
        from bezique_env.compiler.pipeline import WholeProgramCompiler

        compiler = _tried(WholeProgramCompiler())
        from bezique_env.compiler.kernel_cache import CachingCompiler

        compiler = _tried(CachingCompiler())
    except Exception as error:  # a private part can fail in any way
        cause = str(error).strip().partition("\n")[0]
        print(
            f"bezique: Numba {numba.__version__} is not as expected ({type(error).__name__}: "
            f"{cause}), so every run will compile again: upgrade bezique, or install an "
            "earlier Numba",
            file=sys.stderr,
        )
    return compiler


def _tried(compiler: PortableCompiler) -> PortableCompiler:
    """The compiler, once it has shown that it works with this Numba."""
    if numba.version_info.short <= _NEWEST_TESTED or _IS_DISABLED:
        return compiler
    halve = compiler.helper(lambda one, other: (one - other) / 2, inline=True, short_loops=True)

    def trial(numbers: np.ndarray) -> float:
        return halve(numbers[0], numbers[1])

    for _ in range(2):  # the second time, it may come from the disk
        if compiler.kernel(trial)(np.array([1, 3], np.uint8)) != -1:
            raise BeziqueError("a trial kernel gave a wrong answer")
    return compiler


def _refuse_to_interpret() -> NoReturn:
    raise BeziqueError(
        "NUMBA_DISABLE_JIT is set, and the game's kernels run only when compiled: unset it "
        "(to look for a bad index, set NUMBA_BOUNDSCHECK=1)"
    )


_COMPILER = _best_compiler()
