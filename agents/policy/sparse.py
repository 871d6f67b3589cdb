"""Matrix products that skip zeros, for the scorer's kernels.

Four fifths of the action features are zero, and so are most activations after a ReLU. Each row of a
result is summed in one fixed order, so it does not depend on the rows beside it, as BLAS's does.

Matrices are C-contiguous float32. The width of a result is a multiple of `LANES`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic
from numba.extending import models, register_model

from bezique_env.core.intrinsics import boolean, int64, intrinsic, lowest_bit
from bezique_env.core.jit import helper, inlined
from bezique_env.core.layout import Array

LANES = 8
_SCAN = 64  # numbers tested for zero at once
_CACHE_LINE = 16  # numbers


def matrices(shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Uninitialised matrices that start on cache lines, with room for a scan past their ends.

    They share one allocation, which `malloc` keeps for the next call; it hands several back.
    """
    sizes = [-(-rows * width // _CACHE_LINE) * _CACHE_LINE for rows, width in shapes]
    block = np.empty(sum(sizes) + _CACHE_LINE + _SCAN, np.float32)
    starts = accumulate(sizes, initial=-block.ctypes.data // 4 % _CACHE_LINE)
    places = zip(starts, shapes, strict=False)
    return [
        block[start : start + rows * wide].reshape(rows, wide) for start, (rows, wide) in places
    ]


class _Vector(types.Type):
    """Some float32 numbers that stay in registers."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        # LLVM would widen one vector of 48 or 96 numbers to a power of two, and spill it.
        self.piece = ir.VectorType(ir.FloatType(), LANES if lanes % 16 else 16)
        self.pieces = ir.ArrayType(self.piece, lanes // self.piece.count)
        super().__init__(f"Vector({lanes})")

    def build(self, builder: Any, make: Callable[..., Any], *vectors: Any) -> Any:
        """A vector whose pieces are `make(index, that piece of each of the vectors)`."""
        whole = self.pieces(None)
        for index in range(self.pieces.count):
            piece = make(index, *(builder.extract_value(vector, index) for vector in vectors))
            whole = builder.insert_value(whole, piece, index)
        return whole


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.pieces)


def _pointer(context: Any, builder: Any, signature: Any, args: Any, kind: Any, skip: int) -> Any:
    """To a vector `skip` vectors on from the place that (matrix, row, column) name."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = builder.add(builder.mul(args[1], builder.extract_value(array.shape, 1)), args[2])
    start = builder.bitcast(builder.gep(array.data, [index]), kind.as_pointer())
    return builder.gep(start, [ir.IntType(64)(skip)])


@_intrinsic(prefer_literal=True)
def _load(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    vector = _Vector(lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = partial(_pointer, context, builder, signature, args, vector.piece)
        return vector.build(builder, lambda index: builder.load(place(index), align=4))

    return vector(array, types.int64, types.int64, lanes), generate


load: Any = _load  # load(matrix, row, column, lanes), where lanes is a constant


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for index in range(vector.pieces.count):
            place = _pointer(context, builder, signature, args, vector.piece, index)
            builder.store(builder.extract_value(args[3], index), place, align=4)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, vector), generate


@intrinsic
def multiply_add(_: Any, total: Any, vector: Any, factor: Any) -> Any:
    """`total + vector * factor`, where the factor is a vector or one number."""
    is_number, piece = not isinstance(factor, _Vector), total.piece

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(piece, [piece] * 3), f"llvm.fmuladd.v{piece.count}f32"
        fused, factors = cgutils.get_or_insert_function(builder.module, kind, name), args[2]
        if is_number:
            first = builder.insert_element(piece(None), factors, ir.IntType(32)(0))
            zeroth = ir.VectorType(ir.IntType(32), piece.count)(None)
            factors = total.build(builder, lambda _: builder.shuffle_vector(first, first, zeroth))
        return total.build(builder, lambda _, *x: builder.call(fused, x), args[1], factors, args[0])

    return total(total, vector, types.float32 if is_number else factor), generate


@intrinsic
def where_positive(_: Any, gate: Any, vector: Any) -> Any:
    """The vector, with zeros where the gate is 0 or less."""
    none = vector.piece(None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def select(_: int, gates: Any, numbers: Any) -> Any:
            return builder.select(builder.fcmp_unordered(">", gates, none), numbers, none)

        return vector.build(builder, select, *args)

    return vector(gate, vector), generate


@intrinsic
def zeros(_: Any) -> Any:
    """A vector of `LANES` zeros."""
    vector = _Vector(LANES)
    return vector(), lambda *_: vector.pieces(None)


@intrinsic
def total_of(_: Any, vector: Any) -> Any:
    """The sum of a vector of `LANES` numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        piece = builder.extract_value(args[0], 0)
        terms = [builder.extract_element(piece, ir.IntType(32)(index)) for index in range(LANES)]
        while len(terms) > 1:
            terms = [builder.fadd(a, b) for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]

    return types.float32(_Vector(LANES)), generate


@intrinsic
def _scan(_: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.FloatType(), _SCAN)
        numbers = builder.load(_pointer(context, builder, signature, args, kind, 0), align=4)
        flags = builder.fcmp_unordered("!=", numbers, numbers.type(None))
        return builder.bitcast(flags, ir.IntType(_SCAN))

    return types.int64(array, types.int64, types.int64), generate


@inlined
def _nonzero(array: Array, row: int, first: int) -> int:
    """A bit for each of a row's numbers from `first` on that is not zero."""
    bits, left = _scan(array, row, first), array.shape[1] - first
    return bits if left >= _SCAN else bits & ~(-1 << left)


def _strips(lanes: int) -> tuple[Callable[..., int], Callable[..., int]]:
    """The two products on strips `lanes` wide, from a column on. Each returns where it stopped."""

    @helper
    def product(x: Array, weights: Array, start: Array, out: Array, relu: bool, at: int) -> int:
        while at + lanes <= out.shape[1]:
            for row in range(len(x)):
                total = load(start, row if len(start) > 1 else 0, at, lanes)
                for first in range(0, x.shape[1], _SCAN):
                    bits = _nonzero(x, row, first)
                    while bits:
                        index = np.uint64(first + lowest_bit(bits))
                        bits &= bits - 1
                        total = multiply_add(total, load(weights, index, at, lanes), x[row, index])
                store(out, row, at, where_positive(total, total) if relu else total)
            at += lanes
        return at

    @helper
    def outer(x: Array, slopes: Array, out: Array, at: int) -> int:
        while at + lanes <= slopes.shape[1]:
            for row in range(len(x)):
                slope = load(slopes, row, at, lanes)
                for first in range(0, x.shape[1], _SCAN):
                    bits = _nonzero(x, row, first)
                    while bits:
                        index = np.uint64(first + lowest_bit(bits))
                        bits &= bits - 1
                        total = multiply_add(load(out, index, at, lanes), slope, x[row, index])
                        store(out, index, at, total)
            at += lanes
        return at

    return product, outer


# The wider a strip, the more additions are in flight; 96 numbers fill 12 of AVX2's 16 registers.
_product_96, _outer_96 = _strips(96)
_product_64, _outer_64 = _strips(64)
_product_48, _outer_48 = _strips(48)
_product_32, _outer_32 = _strips(32)
_product_8, _outer_8 = _strips(LANES)


@helper
def product(x: Array, weights: Array, start: Array, out: Array, relu: bool) -> None:
    """`out = start + x @ weights`. `start` may be one row, or `out`; `x` comes from `matrices`."""
    at = int64(0)
    if out.shape[1] % 64 or out.shape[1] % 96 == 0:
        at = _product_96(x, weights, start, out, boolean(relu), at)
    at = _product_64(x, weights, start, out, boolean(relu), at)
    at = _product_48(x, weights, start, out, boolean(relu), at)
    at = _product_32(x, weights, start, out, boolean(relu), at)
    _product_8(x, weights, start, out, boolean(relu), at)


@helper
def add_outer(x: Array, slopes: Array, out: Array) -> None:
    """`out += x.T @ slopes`, where `x` comes from `matrices`."""
    at = _outer_96(x, slopes, out, int64(0))
    at = _outer_48(x, slopes, out, _outer_64(x, slopes, out, at))
    _outer_8(x, slopes, out, _outer_32(x, slopes, out, at))
