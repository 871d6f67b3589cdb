"""Compiles a kernel and its helpers as one program. This leans on Numba's private parts."""

from types import FunctionType

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult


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


def _relink(module: binding.ModuleRef, old: str, new: str) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage.name == old:
            function.linkage = new


class Pipeline(Compiler):
    """Numba's usual passes, into a `_Library`."""

    has_short_loops = False

    def compile_extra(self, func: FunctionType) -> CompileResult:
        library = _Library(self.state.targetctx.codegen(), func.__qualname__)
        library.is_helper = self.state.flags.no_cpython_wrapper
        library.has_short_loops = self.has_short_loops
        library.enable_object_caching()
        self.state.library = library
        return super().compile_extra(func)


class ShortLoopPipeline(Pipeline):
    has_short_loops = True
