"""A *word* is eight small counts as the bytes of one integer, the first lowest.

Words add and subtract as their counts do, while each stays from 0 to 255.
"""

from __future__ import annotations

from llvmlite import ir
from numba import types

from bezique_env.compiler.intrinsics import (
    Builder,
    Context,
    Overload,
    Signature,
    Value,
    Values,
    intrinsic,
)
from bezique_env.compiler.jit import inlined

_EVERY_BYTE = 0x0101010101010101
_GATHER = 0x0102040810204080  # a product with it has each byte's lowest bit in its top byte


def _address(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
    """Of the word that the arguments (counts, number) name."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, ir.IntType(64).as_pointer()), [args[1]])


def _holds_bytes(counts: types.Array) -> bool:
    return counts.dtype in (types.int8, types.uint8)


@intrinsic
def word_at(_: object, counts: types.Array, number: types.Integer) -> Overload | None:
    """Word `number` of an array of bytes."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.load(_address(context, builder, signature, args), align=1)

    return (types.int64(counts, types.int64), generate) if _holds_bytes(counts) else None


@intrinsic
def set_word(
    _: object, counts: types.Array, number: types.Integer, word: types.Integer
) -> Overload | None:
    """Replace word `number` of an array of bytes."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        builder.store(args[2], _address(context, builder, signature, args), align=1)
        return context.get_dummy_value()

    signature = types.void(counts, types.int64, types.int64)
    return (signature, generate) if _holds_bytes(counts) else None


@inlined
def count_in(word: int, place: int) -> int:
    return word >> 8 * place & 0xFF


@inlined
def running_totals(word: int) -> int:
    """The word whose counts are each the sum of this one's up to that place."""
    return word * _EVERY_BYTE


@inlined
def places_with(word: int, least: int) -> int:
    """The set of places whose counts, all below 128, are at least so many."""
    tops = (word + (128 - least) * _EVERY_BYTE) >> 7 & _EVERY_BYTE
    return tops * _GATHER >> 56 & 0xFF
