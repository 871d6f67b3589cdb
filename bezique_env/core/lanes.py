"""Arithmetic on several numbers at once, which Numba does not find by itself in short rows.

A *word* is eight counts, such as those of a suit's ranks, as the bytes of one integer, the first
lowest. Words add and subtract as their counts do, while each stays from 0 to 255.
The float32 operations work on the first `size` numbers of their arrays; `size` is a constant.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from bezique_env.core.intrinsics import intrinsic, sized_intrinsic
from bezique_env.core.jit import inlined
from bezique_env.core.layout import Array

_WORD, _FLOAT = ir.IntType(64), ir.FloatType()
_EVERY_BYTE = 0x0101010101010101
_GATHER = 0x0102040810204080  # a product with it has each byte's lowest bit in its top byte


@intrinsic
def word_at(_: Any, counts: Any, number: Any) -> Any:
    """Word `number` of an array of bytes: for counts of cards, a suit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _pointer(context, builder, counts, args[0], _WORD)
        return builder.load(builder.gep(words, [args[1]]), align=1)

    return (types.int64(counts, types.int64), generate) if counts.dtype.bitwidth == 8 else None


@intrinsic
def set_word(_: Any, counts: Any, number: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _pointer(context, builder, counts, args[0], _WORD)
        builder.store(args[2], builder.gep(words, [args[1]]), align=1)
        return context.get_dummy_value()

    signature = types.void(counts, types.int64, types.int64)
    return (signature, generate) if counts.dtype.bitwidth == 8 else None


@inlined
def count_in(word: int, place: int) -> int:
    return word >> 8 * place & 0xFF


@inlined
def running_totals(word: int) -> int:
    """The word whose counts are each the sum of this one's up to that place."""
    return word * _EVERY_BYTE


@inlined
def sum_of_suits(counts: Array) -> int:
    """The word that counts some cards by rank."""
    return word_at(counts, 0) + word_at(counts, 1) + word_at(counts, 2) + word_at(counts, 3)


@inlined
def places_with(word: int, least: int) -> int:
    """The set of places whose counts, all below 128, are at least so many."""
    tops = (word + (128 - least) * _EVERY_BYTE) >> 7 & _EVERY_BYTE
    return tops * _GATHER >> 56 & 0xFF


@intrinsic
def multiply_add(_: Any, one: Any, other: Any, addend: Any) -> Any:
    """one * other + addend in float32, rounded only once, and so alike on every processor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float32(types.float32, types.float32, types.float32), generate


@sized_intrinsic
def any_beyond(_: Any, numbers: Any, start: Any, limit: Any, size: Any) -> Any:
    """Whether any of the numbers from `start` on lies further than `limit` from zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, size.literal_value)
        first = builder.gep(_pointer(context, builder, numbers, args[0], _FLOAT), [args[1]])
        loaded = builder.load(builder.bitcast(first, lanes.type.as_pointer()), align=4)
        beyond = builder.fcmp_ordered(">", lanes.call("fabs", loaded), lanes.each(args[2]))
        bits = ir.IntType(size.literal_value)
        return builder.icmp_unsigned("!=", builder.bitcast(beyond, bits), bits(0))

    return types.boolean(numbers, types.int64, types.float32, size), generate


@sized_intrinsic
def write_counts(_: Any, target: Any, word: Any, factor: Any, size: Any) -> Any:
    """target = the word's first counts * factor"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, size.literal_value)
        counts = builder.bitcast(args[1], ir.VectorType(ir.IntType(8), 8))
        order = ir.VectorType(ir.IntType(32), size.literal_value)(list(range(size.literal_value)))
        numbers = builder.uitofp(builder.shuffle_vector(counts, counts, order), lanes.type)
        return lanes.store(builder.fmul(numbers, lanes.each(args[2])), target, args[0])

    return types.void(target, types.int64, types.float32, size), generate


@sized_intrinsic
def write_roots(_: Any, target: Any, source: Any, factor: Any, size: Any) -> Any:
    """target = the square root of abs(source * factor), with the sign of source"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, size.literal_value)
        numbers = builder.fmul(lanes.load(source, args[1]), lanes.each(args[2]))
        roots = lanes.call("sqrt", lanes.call("fabs", numbers))
        return lanes.store(lanes.call("copysign", roots, numbers), target, args[0])

    return types.void(target, source, types.float32, size), generate


@sized_intrinsic
def scale_and_add(_: Any, target: Any, factor: Any, source: Any, size: Any) -> Any:
    """target = target * factor + source"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = _Lanes(context, builder, size.literal_value)
        terms = lanes.load(target, args[0]), lanes.each(args[1]), lanes.load(source, args[2])
        return lanes.store(lanes.call("fmuladd", *terms), target, args[0])

    return types.void(target, types.float32, source, size), generate


class _Lanes:
    """Writes LLVM's portable vector instructions for so many float32 numbers."""

    def __init__(self, context: Any, builder: Any, count: int) -> None:
        self.context, self.builder, self.type = context, builder, ir.VectorType(_FLOAT, count)

    def load(self, kind: Any, array: Any) -> Any:
        pointer = _pointer(self.context, self.builder, kind, array, self.type)
        return self.builder.load(pointer, align=4)

    def store(self, numbers: Any, kind: Any, array: Any) -> Any:
        pointer = _pointer(self.context, self.builder, kind, array, self.type)
        self.builder.store(numbers, pointer, align=4)
        return self.context.get_dummy_value()

    def each(self, number: Any) -> Any:
        first = self.builder.insert_element(self.type(None), number, ir.IntType(32)(0))
        zeros = ir.VectorType(ir.IntType(32), self.type.count)(None)
        return self.builder.shuffle_vector(first, first, zeros)

    def call(self, name: str, *args: Any) -> Any:
        kind = ir.FunctionType(self.type, [self.type] * len(args))
        name = f"llvm.{name}.v{self.type.count}f32"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, args)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, element: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(data, element.as_pointer())
