"""Arithmetic on several float32 numbers at once, which Numba does not find by itself in short rows.

A kernel may `load` a `Vector`, work on it in registers and `store` it; or apply one of the whole
operations at the end of this file to the first `size` numbers of flat arrays. Arrays are
C-contiguous, and `lanes` and `size` are constants.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from bezique_env.compiler.intrinsics import (
    Builder,
    Context,
    Overload,
    Signature,
    Value,
    Values,
    intrinsic,
    sized_intrinsic,
)

LANES = 8  # the numbers in one of AVX2's registers
_INDEX = ir.IntType(32)


class Vector(types.Type):
    """Numba's type for some float32 numbers in registers. Its methods write LLVM's instructions."""

    def __init__(self, lanes: int) -> None:
        # LLVM would widen one vector of 48 or 96 numbers to a power of two, and spill it.
        count = next(count for count in (2 * LANES, LANES, lanes) if lanes % count == 0)
        self.piece = ir.VectorType(ir.FloatType(), count)
        self.pieces = ir.ArrayType(self.piece, lanes // count)
        super().__init__(f"Vector({lanes})")

    def split(self, builder: Builder, vector: Value) -> list[Value]:
        return [builder.extract_value(vector, index) for index in range(self.pieces.count)]

    def join(self, builder: Builder, pieces: Values) -> Value:
        vector = self.pieces(None)
        for index, piece in enumerate(pieces):
            vector = builder.insert_value(vector, piece, index)
        return vector

    def map(self, builder: Builder, operation: Callable[..., Value], *vectors: Value) -> Value:
        """Apply an operation to the vectors, a piece of each at a time."""
        operands = zip(*(self.split(builder, vector) for vector in vectors), strict=True)
        return self.join(builder, [operation(*pieces) for pieces in operands])

    def call(self, builder: Builder, name: str, *vectors: Value) -> Value:
        """Apply one of LLVM's own functions, such as `sqrt`."""
        kind = ir.FunctionType(self.piece, [self.piece] * len(vectors))
        name = f"llvm.{name}.v{self.piece.count}f32"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return self.map(builder, lambda *pieces: builder.call(function, pieces), *vectors)

    def broadcast(self, builder: Builder, number: Value) -> Value:
        first = builder.insert_element(self.piece(None), number, _INDEX(0))
        piece = builder.shuffle_vector(first, first, ir.VectorType(_INDEX, self.piece.count)(None))
        return self.join(builder, [piece] * self.pieces.count)

    def load(self, builder: Builder, address: Value) -> Value:
        places = self._places(builder, address)
        return self.join(builder, [builder.load(place, align=4) for place in places])

    def store(self, builder: Builder, vector: Value, address: Value) -> None:
        places = self._places(builder, address)
        for piece, place in zip(self.split(builder, vector), places, strict=True):
            builder.store(piece, place, align=4)

    def _places(self, builder: Builder, address: Value) -> list[Value]:
        first = builder.bitcast(address, self.piece.as_pointer())
        return [builder.gep(first, [_INDEX(index)]) for index in range(self.pieces.count)]


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: object, kind: Vector) -> None:
        super().__init__(manager, kind, kind.pieces)


def _start(context: Context, builder: Builder, kind: types.Array, array: Value) -> Value:
    """The address of an array's first number."""
    return context.make_array(kind)(context, builder, array).data


def _element(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
    """The address of the number that the arguments (matrix, row, column) name."""
    matrix = context.make_array(signature.args[0])(context, builder, args[0])
    index = builder.add(builder.mul(args[1], builder.extract_value(matrix.shape, 1)), args[2])
    return builder.gep(matrix.data, [index])


@sized_intrinsic
def load(
    _: object,
    matrix: types.Array,
    row: types.Integer,
    column: types.Integer,
    lanes: types.IntegerLiteral,
) -> Overload:
    """The vector of a row's numbers from a column on."""
    vector = Vector(lanes.literal_value)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return vector.load(builder, _element(context, builder, signature, args))

    return vector(matrix, types.int64, types.int64, lanes), generate


@intrinsic
def store(
    _: object, matrix: types.Array, row: types.Integer, column: types.Integer, vector: Vector
) -> Overload:
    """Write a vector over a row's numbers from a column on."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        vector.store(builder, args[3], _element(context, builder, signature, args))
        return context.get_dummy_value()

    return types.void(matrix, types.int64, types.int64, vector), generate


@intrinsic
def zeros(_: object) -> Overload:
    """A vector of `LANES` zeros."""
    vector = Vector(LANES)
    return vector(), lambda *_: vector.pieces(None)


@intrinsic
def multiply_add(_: object, total: Vector, vector: Vector, factor: types.Type) -> Overload:
    """`total + vector * factor`, where the factor is a vector or one number."""
    is_number = not isinstance(factor, Vector)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        factors = total.broadcast(builder, args[2]) if is_number else args[2]
        return total.call(builder, "fmuladd", args[1], factors, args[0])

    return total(total, vector, types.float32 if is_number else factor), generate


@intrinsic
def where_positive(_: object, gate: Vector, vector: Vector) -> Overload:
    """The vector, with zeros where the gate is 0 or less."""
    none = vector.piece(None)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        def select(gates: Value, numbers: Value) -> Value:
            return builder.select(builder.fcmp_unordered(">", gates, none), numbers, none)

        return vector.map(builder, select, *args)

    return vector(gate, vector), generate


@intrinsic
def total_of(_: object, vector: Vector) -> Overload:
    """The sum of a vector of `LANES` numbers."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        (piece,) = vector.split(builder, args[0])
        terms = [builder.extract_element(piece, _INDEX(index)) for index in range(LANES)]
        while len(terms) > 1:
            terms = [builder.fadd(a, b) for a, b in zip(terms[::2], terms[1::2], strict=True)]
        return terms[0]

    return types.float32(Vector(LANES)), generate


@intrinsic
def nonzero_bits(
    _: object, matrix: types.Array, row: types.Integer, column: types.Integer
) -> Overload:
    """A bit for each of 64 numbers from a place on that is not zero. It may read past the row."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        kind = ir.VectorType(ir.FloatType(), 64)  # in one piece, whose flags make one integer
        address = builder.bitcast(_element(context, builder, signature, args), kind.as_pointer())
        numbers = builder.load(address, align=4)
        flags = builder.fcmp_unordered("!=", numbers, numbers.type(None))
        return builder.bitcast(flags, ir.IntType(64))

    return types.int64(matrix, types.int64, types.int64), generate


@sized_intrinsic
def any_beyond(
    _: object,
    numbers: types.Array,
    start: types.Integer,
    limit: types.Float,
    size: types.IntegerLiteral,
) -> Overload:
    """Whether any of the numbers from `start` on lies further than `limit` from zero."""
    vector = Vector(size.literal_value)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        first = builder.gep(_start(context, builder, numbers, args[0]), [args[1]])
        sizes = vector.call(builder, "fabs", vector.load(builder, first))
        limits = vector.split(builder, vector.broadcast(builder, args[2]))[0]

        def larger(one: Value, other: Value) -> Value:
            return builder.select(builder.fcmp_ordered(">", one, other), one, other)

        flags = builder.fcmp_ordered(">", reduce(larger, vector.split(builder, sizes)), limits)
        bits = ir.IntType(vector.piece.count)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(numbers, types.int64, types.float32, size), generate


@sized_intrinsic
def write_counts(
    _: object,
    target: types.Array,
    word: types.Integer,
    factor: types.Float,
    size: types.IntegerLiteral,
) -> Overload:
    """`target = counts * factor`, where the counts are the first bytes of a word."""
    vector = Vector(size.literal_value)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        counts = builder.bitcast(args[1], ir.VectorType(ir.IntType(8), 8))
        order = ir.VectorType(_INDEX, size.literal_value)(list(range(size.literal_value)))
        piece = builder.uitofp(builder.shuffle_vector(counts, counts, order), vector.piece)
        operands = vector.join(builder, [piece]), vector.broadcast(builder, args[2])
        scaled = vector.map(builder, builder.fmul, *operands)
        vector.store(builder, scaled, _start(context, builder, target, args[0]))
        return context.get_dummy_value()

    return types.void(target, types.int64, types.float32, size), generate


@sized_intrinsic
def write_roots(
    _: object,
    target: types.Array,
    source: types.Array,
    factor: types.Float,
    size: types.IntegerLiteral,
) -> Overload:
    """`target` = the square root of `abs(source * factor)`, with the sign of the product."""
    vector = Vector(size.literal_value)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        call = partial(vector.call, builder)
        numbers = vector.load(builder, _start(context, builder, source, args[1]))
        scaled = vector.map(builder, builder.fmul, numbers, vector.broadcast(builder, args[2]))
        roots = call("copysign", call("sqrt", call("fabs", scaled)), scaled)
        vector.store(builder, roots, _start(context, builder, target, args[0]))
        return context.get_dummy_value()

    return types.void(target, source, types.float32, size), generate


@sized_intrinsic
def scale_and_add(
    _: object,
    target: types.Array,
    factor: types.Float,
    source: types.Array,
    size: types.IntegerLiteral,
) -> Overload:
    """`target = target * factor + source`"""
    vector = Vector(size.literal_value)

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        address = _start(context, builder, target, args[0])
        old, factors = vector.load(builder, address), vector.broadcast(builder, args[1])
        added = vector.load(builder, _start(context, builder, source, args[2]))
        vector.store(builder, vector.call(builder, "fmuladd", old, factors, added), address)
        return context.get_dummy_value()

    return types.void(target, types.float32, source, size), generate
