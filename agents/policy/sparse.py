"""Matrix products that skip zeros, for the scorer's kernels.

Four fifths of the action features are zero, and so are most activations after a ReLU. Each row of a
result is summed in one fixed order, so it does not depend on the rows beside it, as BLAS's does.

Matrices are C-contiguous float32. The width of a result is a multiple of `LANES`.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np

from bezique_env.compiler.intrinsics import boolean, int64, lowest_bit
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.memory import CACHE_LINE
from bezique_env.compiler.simd import LANES, load, multiply_add, nonzero_bits, store, where_positive
from bezique_env.core.layout import Array

_SCAN = 64  # the numbers that `nonzero_bits` tests
_ROWS = 128  # take one block of weights in turn, so that it stays in the fastest cache
_LINE = CACHE_LINE // 4  # numbers


def matrices(shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """Uninitialised matrices that start on cache lines, with room for a scan past their ends.

    They share one allocation, which `malloc` keeps for the next call; it hands several back.
    """
    sizes = [-(-rows * width // _LINE) * _LINE for rows, width in shapes]
    block = np.empty(sum(sizes) + _LINE + _SCAN, np.float32)
    starts = accumulate(sizes, initial=-block.ctypes.data // 4 % _LINE)
    places = zip(starts, shapes, strict=False)
    return [
        block[start : start + rows * wide].reshape(rows, wide) for start, (rows, wide) in places
    ]


def as_weights(numbers: Array) -> Array:
    """A copy for `product`, with spare columns that spread its rows evenly over the cache."""
    rows, width = numbers.shape
    (padded,) = matrices([(rows, (-(-width // _LINE) | 1) * _LINE)])
    padded[:, :width] = numbers
    return padded


@inlined
def _nonzero(array: Array, row: int, first: int) -> int:
    """A bit for each of a row's numbers from `first` on that is not zero."""
    bits, left = nonzero_bits(array, row, first), array.shape[1] - first
    return bits if left >= _SCAN else bits & ~(-1 << left)


def _strips(lanes: int) -> tuple[Callable[..., int], Callable[..., int]]:
    """The two products on strips `lanes` wide, from a column on. Each returns where it stopped."""

    @helper
    def product(x: Array, weights: Array, start: Array, out: Array, relu: bool, at: int) -> int:
        while at + lanes <= out.shape[1]:
            for top in range(0, len(x), _ROWS):
                for first in range(0, x.shape[1], _SCAN):
                    so_far, is_last = out if first else start, first + _SCAN >= x.shape[1]
                    for row in range(top, min(top + _ROWS, len(x))):
                        total = load(so_far, row if len(so_far) > 1 else 0, at, lanes)
                        bits = _nonzero(x, row, first)
                        while bits:
                            index = np.uint64(first + lowest_bit(bits))
                            bits &= bits - 1
                            term = load(weights, index, at, lanes)
                            total = multiply_add(total, term, x[row, index])
                        if relu and is_last:
                            total = where_positive(total, total)
                        store(out, row, at, total)
            at += lanes
        return at

    @helper
    def outer(x: Array, gradients: Array, out: Array, at: int) -> int:
        while at + lanes <= gradients.shape[1]:
            for row in range(len(x)):
                gradient = load(gradients, row, at, lanes)
                for first in range(0, x.shape[1], _SCAN):
                    bits = _nonzero(x, row, first)
                    while bits:
                        index = np.uint64(first + lowest_bit(bits))
                        bits &= bits - 1
                        total = multiply_add(load(out, index, at, lanes), gradient, x[row, index])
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
def add_outer(x: Array, gradients: Array, out: Array) -> None:
    """`out += x.T @ gradients`, where `x` comes from `matrices`."""
    at = _outer_96(x, gradients, out, int64(0))
    at = _outer_48(x, gradients, out, _outer_64(x, gradients, out, at))
    _outer_8(x, gradients, out, _outer_32(x, gradients, out, at))
