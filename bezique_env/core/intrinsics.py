"""Machine-level operations that Numba does not offer: bit counts and raw records."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

CACHE_LINE = 64  # bytes

# Casts. To a type checker they give the plain numbers that kernels are annotated with.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
float32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
boolean: Callable[[Any], bool] = np.bool_  # type: ignore[assignment]

intrinsic: Callable[[Any], Callable[..., Any]] = _intrinsic
# For one that takes a size as a constant.
sized_intrinsic: Callable[[Any], Callable[..., Any]] = _intrinsic(prefer_literal=True)


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def highest_bit(_: Any, bits: Any) -> Any:
    """The position of the highest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(ir.IntType(64)(63), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), generate


@intrinsic
def clear(_: Any, record: Any) -> Any:
    """Set every byte of a record to zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cgutils.memset(builder, args[0], ir.IntType(64)(record.size), 0)
        return context.get_dummy_value()

    return types.void(record), generate


@intrinsic
def prefetch(_: Any, record: Any, offset: Any) -> Any:
    """Start bringing one of a record's bytes into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.gep(builder.bitcast(args[0], pointer), [args[1]])
        builder.call(hint, [address, number(0), number(3), number(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.void(record, types.int64), generate


@intrinsic
def copy_into(_: Any, target: Any, source: Any) -> Any:
    """Copy a record, or an array field of one, over another of the same size."""
    is_record = isinstance(target, types.Record)
    size = target.size if is_record else target.nitems * target.dtype.bitwidth // 8

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not is_record:
            args = [
                context.make_array(kind)(context, builder, value).data
                for kind, value in zip(signature.args, args, strict=True)
            ]
        cgutils.raw_memcpy(builder, args[0], args[1], ir.IntType(64)(size), 1)
        return context.get_dummy_value()

    return types.void(target, source), generate


@sized_intrinsic
def expand_bits(_: Any, array: Any, start: Any, bits: Any, count: Any) -> Any:
    """Write `count` bits, from 32 to 64, as bytes of 0 and 1."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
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


def scratch(dtype: np.dtype[Any]) -> Callable[[], Any]:
    """A function that gives a zeroed record on its caller's stack. Never return that record."""
    record = numba.from_dtype(dtype)

    @intrinsic
    def allocate(_: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            words = cgutils.alloca_once(builder, ir.IntType(64), size=dtype.itemsize // 8 + 1)
            cgutils.memset(builder, words, ir.IntType(64)(dtype.itemsize), 0)
            return builder.bitcast(words, context.get_value_type(record))

        return record(), generate

    return allocate


def overlay(dtype: np.dtype[Any]) -> Callable[[Any, int], Any]:
    """A function that reads a flat array, from an index on, as a record with named fields."""
    record = numba.from_dtype(dtype)

    @intrinsic
    def at(_: Any, array: Any, start: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            data = context.make_array(array)(context, builder, args[0]).data
            return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(record))

        return record(array, types.int64), generate

    return at
