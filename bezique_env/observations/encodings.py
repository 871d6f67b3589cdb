"""The encodings of a view, by name: their layouts, bounds and versions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bezique_env.core.layout import Array
from bezique_env.errors import one_of
from bezique_env.observations import planes
from bezique_env.observations.features import encoder as features
from bezique_env.observations.features import layout as feature_pieces
from bezique_env.observations.pieces import Piece, total_size
from bezique_env.rules import RulesLike, as_rules


@dataclass(frozen=True)
class Encoding:
    """The layout of a flat observation."""

    name: str
    version: int
    dtype: np.dtype[Any]
    pieces: tuple[Piece, ...]

    @cached_property
    def size(self) -> int:
        return total_size(self.pieces)

    @property
    def low(self) -> Array:
        return np.concatenate([np.full(p.size, p.low, self.dtype) for p in self.pieces])

    @property
    def high(self) -> Array:
        return np.concatenate([np.full(p.size, p.high, self.dtype) for p in self.pieces])

    def split(self, observation: Any) -> dict[str, Any]:
        """The named pieces of an observation, or of a batch of them, without copying."""
        named, start = {}, 0
        for piece in self.pieces:
            flat = observation[..., start : start + piece.size]
            named[piece.name] = flat.reshape((*observation.shape[:-1], *piece.shape))
            start += piece.size
        return named


class LegalFeatures(NamedTuple):
    """The `features` of the legal actions alone, padded with zero rows whose action is -1."""

    rows: Array  # [views, slots, action features]
    table: Array  # [views, table features]
    actions: Array  # [views, slots]

    @classmethod
    def empty(cls, shape: tuple[int, ...], slots: int) -> "LegalFeatures":
        return cls(
            np.zeros((*shape, slots, feature_pieces.ACTION_WIDTH), np.float32),
            np.zeros((*shape, feature_pieces.TABLE_WIDTH), np.float32),
            np.zeros((*shape, slots), np.int8),
        )


def legal_features(specs: Array, views: Array) -> LegalFeatures:
    slots = int(np.bitwise_count(views["legal"]).max(initial=1))
    compact = LegalFeatures.empty((len(views),), slots)
    features.encode_compact(specs, views, *compact)
    return compact


def _encode_features(specs: Array, views: Array, out: Array) -> None:
    features.spread_compact(specs, views, *legal_features(specs, views), out)


# Each writes (specs, views, out).
ENCODERS: dict[str, Callable[[Array, Array, Array], None]] = {
    "planes": planes.encode_views,
    "features": _encode_features,
}


def encoding(name: str = "planes", rules: RulesLike = "two_player") -> Encoding:
    """The layout of the encoding `planes` or `features` under some rules."""
    return layout_of(one_of("encoding", name, ENCODERS), as_rules(rules).players)


@lru_cache
def layout_of(name: str, players: int) -> Encoding:
    if name == "planes":
        return Encoding(name, planes.VERSION, np.dtype(np.int8), planes.pieces(players))
    return Encoding(name, feature_pieces.VERSION, np.dtype(np.float32), feature_pieces.PIECES)
