"""How kernels and their helpers are compiled."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, ParamSpec

import numba
from llvmlite import ir
from numba import types
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from bezique_env.core.kernel_cache import KernelCache
from bezique_env.errors import BeziqueError

P = ParamSpec("P")


class _Library(JITCodeLibrary):
    """Optimises a kernel and its helpers as one program, once.

    Numba would optimise and assemble each helper with all its callees, and again in each caller.
    """

    is_helper = has_short_loops = False

    def add_ir_module(self, ir_module: ir.Module) -> None:
        if self.has_short_loops:
            _keep_loops_plain(ir_module)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        module = self._final_module
        if self.is_helper:
            self._shared_module = module.clone()
            _relink(self._shared_module, "external", "linkonce_odr")
            for linkage in ("external", "linkonce_odr"):
                _relink(module, linkage, "available_externally")  # which is never assembled
        else:
            _relink(module, "linkonce_odr", "internal")
            super()._optimize_final_module()


def _keep_loops_plain(module: ir.Module) -> None:
    """Stop LLVM from vectorising loops, or unrolling those of unknown length.

    Both are for long loops. Over the few cards of a hand they cost time, and treble the code.
    """
    hints = [
        module.add_metadata(["llvm.loop.vectorize.width", ir.IntType(32)(1)]),
        module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(1)]),
        module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
    ]
    loop = module.add_metadata(hints)
    loop.operands = (loop, *hints)  # LLVM knows a loop's hints by their referring to themselves
    for function in module.functions:
        for block in function.blocks:
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)


def _relink(module: Any, old: str, new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name == old:
            function.linkage = new


class _Compiler(Compiler):
    """Numba's usual passes, into a `_Library`."""

    has_short_loops = False

    def compile_extra(self, func: Any) -> Any:
        library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        library.is_helper = self.state.flags.no_cpython_wrapper
        library.has_short_loops = self.has_short_loops
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(func)


class _ShortLoopCompiler(_Compiler):
    has_short_loops = True


# Kernels never allocate, so reference counting would be pure cost.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _Compiler,
}
_CALLEE_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True}
_HELPER_OPTIONS = {**_CALLEE_OPTIONS, "pipeline_class": _ShortLoopCompiler}


def kernel(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a function that Python calls, at its first call, and keep the code on disk."""
    if vars(config)["DISABLE_JIT"]:
        return functools.wraps(function)(lambda *args, **keywords: _refuse_to_interpret())
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = KernelCache(dispatcher)
    return dispatcher


def helper(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a function that only kernels call, and whose loops are short."""
    return _widening(numba.njit(**_HELPER_OPTIONS)(function))


def inlined(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a small, hot helper into each of its callers."""
    return _widening(numba.njit(forceinline=True, **_HELPER_OPTIONS)(function))


def vectorised(function: Callable[P, Any]) -> Callable[P, Any]:
    """Compile a helper whose loops run over many numbers in a row."""
    return _widening(numba.njit(**_CALLEE_OPTIONS)(function))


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
