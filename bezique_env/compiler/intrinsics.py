"""Machine-level operations that Numba does not offer: bit counts, rounding and raw records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsInt, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import templates

# An intrinsic takes its arguments' types, and gives a signature and a function that writes code.
Context: TypeAlias = "BaseContext"
Signature: TypeAlias = "templates.Signature"
Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Values: TypeAlias = Sequence[Value]
Overload: TypeAlias = tuple[Signature, Callable[[Context, Builder, Signature, Values], Value]]

# Numba gives a record's fields as attributes, which no static type describes.
Record: TypeAlias = Any

# Casts. To a type checker they give the plain numbers that kernels are annotated with.
int64: Callable[[SupportsInt], int] = np.int64  # type: ignore[assignment]
float32: Callable[[SupportsFloat], float] = np.float32  # type: ignore[assignment]
boolean: Callable[[bool], bool] = np.bool_  # type: ignore[assignment]


def intrinsic(definition: Callable[..., Overload | None]) -> Callable[..., Any]:
    """Numba's decorator. Kernels call the result with values, and not with their types."""
    return extending.intrinsic(definition)


def sized_intrinsic(definition: Callable[..., Overload | None]) -> Callable[..., Any]:
    """As `intrinsic`, for one that takes a size as a constant."""
    return extending.intrinsic(prefer_literal=True)(definition)


@intrinsic
def lowest_bit(_: object, bits: types.Integer) -> Overload:
    """The position of the lowest set bit; 64 if there is none."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def highest_bit(_: object, bits: types.Integer) -> Overload:
    """The position of the highest set bit."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.sub(ir.IntType(64)(63), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(_: object, bits: types.Integer) -> Overload:
    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def clear(_: object, record: types.Record) -> Overload:
    """Set every byte of a record to zero."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        cgutils.memset(builder, args[0], ir.IntType(64)(record.size), 0)
        return context.get_dummy_value()

    return types.void(record), generate


@intrinsic
def fused_multiply_add(
    _: object, one: types.Float, other: types.Float, addend: types.Float
) -> Overload:
    """`one * other + addend` in float32, rounded only once, and so alike on every processor."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        return builder.fma(*args)

    return types.float32(types.float32, types.float32, types.float32), generate


@intrinsic
def copy_into(_: object, target: types.Record | types.NestedArray, source: types.Type) -> Overload:
    """Copy a record, or an array field of one, over another of the same size."""
    if isinstance(target, types.Record):
        size = target.size
    else:
        size = target.nitems * target.dtype.bitwidth // 8

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        if not isinstance(target, types.Record):
            args = [
                context.make_array(kind)(context, builder, value).data
                for kind, value in zip(signature.args, args, strict=True)
            ]
        cgutils.raw_memcpy(builder, args[0], args[1], ir.IntType(64)(size), 1)
        return context.get_dummy_value()

    return types.void(target, source), generate


@sized_intrinsic
def expand_bits(
    _: object,
    array: types.Array,
    start: types.Integer,
    bits: types.Integer,
    count: types.IntegerLiteral,
) -> Overload:
    """Write `count` bits, from 32 to 64, as bytes of 0 and 1."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        data = context.make_array(array)(context, builder, args[0]).data
        flags, flag_bytes = (ir.VectorType(ir.IntType(width), 32) for width in (1, 8))
        # Two stores of 32 bytes, which overlap unless there are 64 bits.
        for first in {0, count.literal_value - 32}:
            half = builder.trunc(builder.lshr(args[2], args[2].type(first)), ir.IntType(32))
            target = builder.gep(data, [builder.add(args[1], args[1].type(first))])
            spread = builder.zext(builder.bitcast(half, flags), flag_bytes)
            builder.store(spread, builder.bitcast(target, flag_bytes.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(array, types.int64, types.int64, count), generate


def scratch(dtype: np.dtype[np.void]) -> Callable[[], Record]:
    """A function that gives a zeroed record on its caller's stack. Never return that record."""
    record = numba.from_dtype(dtype)

    @intrinsic
    def allocate(_: object) -> Overload:
        def generate(
            context: Context, builder: Builder, signature: Signature, args: Values
        ) -> Value:
            words = cgutils.alloca_once(builder, ir.IntType(64), size=dtype.itemsize // 8 + 1)
            cgutils.memset(builder, words, ir.IntType(64)(dtype.itemsize), 0)
            return builder.bitcast(words, context.get_value_type(record))

        return record(), generate

    return allocate


def overlay(dtype: np.dtype[np.void]) -> Callable[[np.ndarray, int], Record]:
    """A function that reads a flat array, from an index on, as a record with named fields."""
    record = numba.from_dtype(dtype)

    @intrinsic
    def at(_: object, array: types.Array, start: types.Integer) -> Overload:
        def generate(
            context: Context, builder: Builder, signature: Signature, args: Values
        ) -> Value:
            data = context.make_array(array)(context, builder, args[0]).data
            return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(record))

        return record(array, types.int64), generate

    return at
