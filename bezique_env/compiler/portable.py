"""Compiles with Numba's documented interface alone: slowly, to slower code, with equal results."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba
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

P = ParamSpec("P")
R = TypeVar("R")


class PortableCompiler:
    """Makes kernels and helpers. Its subclasses do the same faster, by Numba's private parts."""

    def kernel(self, function: Callable[P, R]) -> Callable[P, R]:
        return numba.njit(nogil=True, error_model="numpy")(function)

    def helper(self, function: Callable[P, R], inline: bool, short_loops: bool) -> Callable[P, R]:
        """`inline` and `short_loops` are hints, which change no result."""
        compiled: Callable[..., R] = numba.njit(error_model="numpy")(function)
        widening = numba.njit(lambda *args: compiled(*_widen_each(args)))
        widening.__wrapped__ = function
        return cast(Callable[P, R], widening)


def widened(kind: types.Type) -> types.Type:
    """The type as which a helper gets an argument.

    Every small integer is an int64, so that a helper compiles once and not once a width, and so
    that the difference of two unsigned bytes may be negative.
    """
    kind = types.unliteral(kind)
    return types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind


@intrinsic
def _widen_each(_: object, arguments: types.BaseTuple) -> Overload:
    wide = types.Tuple([widened(kind) for kind in arguments.types])

    def generate(context: Context, builder: Builder, signature: Signature, args: Values) -> Value:
        items = [
            context.cast(builder, builder.extract_value(args[0], index), kind, widened(kind))
            for index, kind in enumerate(arguments.types)
        ]
        whole = context.make_tuple(builder, wide, items)
        context.nrt.incref(builder, wide, whole)  # the caller owns what an intrinsic returns
        return whole

    return wide(arguments), generate
