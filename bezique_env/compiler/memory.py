"""Arrays that fit the processor's cache lines, and prefetching."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bezique_env.compiler.intrinsics import (
    Builder,
    Context,
    Overload,
    Signature,
    Value,
    Values,
    intrinsic,
)

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Allocator: TypeAlias = Callable[[int, type[np.uint8]], Array]  # `np.empty` or `np.zeros`

CACHE_LINE = 64  # bytes


def aligned(
    shape: tuple[int, ...], dtype: np.dtype[np.generic], make: Allocator = np.empty
) -> Array:
    """As `make(shape, dtype)`, but starting on a cache line, so that its rows straddle fewer."""
    spare = make(math.prod(shape) * dtype.itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, spare, -spare.ctypes.data % CACHE_LINE)


def empty_records(count: int, dtype: np.dtype[np.void]) -> Array:
    """As `np.empty`, which spends microseconds on a walk through every field of the records."""
    return np.ndarray(count, dtype, np.empty(count * dtype.itemsize, np.uint8))


@intrinsic
def prefetch(_: object, record: types.Record, offset: types.Integer) -> Overload:
    """Start bringing one of a record's bytes into the cache."""

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.gep(builder.bitcast(args[0], pointer), [args[1]])
        builder.call(hint, [address, number(0), number(3), number(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.void(record, types.int64), generate
