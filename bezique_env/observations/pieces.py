"""Named, bounded pieces of an encoding. One list gives the kernel's record and the space."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Piece(NamedTuple):
    name: str
    shape: tuple[int, ...]
    low: float
    high: float
    meaning: str

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def record_of(pieces: Iterable[Piece], dtype: type) -> np.dtype[np.void]:
    """The pieces, packed end to end, as fields that a kernel writes by name."""
    return np.dtype([(piece.name, dtype, piece.shape) for piece in pieces], align=True)


def total_size(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)
