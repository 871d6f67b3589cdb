"""The `Encoding` base, and the built-in encodings by name and version."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import VIEW, Array
from bezique_env.errors import BeziqueError, one_of
from bezique_env.observations import history, planes
from bezique_env.observations.features import compact
from bezique_env.observations.features import encoder as features
from bezique_env.observations.features import layout as feature_pieces
from bezique_env.observations.pieces import Piece, total_size
from bezique_env.rules import Rules


@dataclass(frozen=True)
class Encoding:
    """The layout of a flat observation, and the way to fill it: `encoding(views)`.

    `bz.encoding` makes one. `pieces` names its parts, which `split` cuts out.
    """

    name: str
    version: int
    dtype: np.dtype[Any]
    pieces: tuple[Piece, ...]

    def __call__(self, views: Any) -> Array:
        """The observations of some `Views`, as [views, size]."""
        raise NotImplementedError

    @property
    def built_in(self) -> bool:
        """Whether its name and version are enough to find it again."""
        return False

    @cached_property
    def size(self) -> int:
        """The length of one observation."""
        return total_size(self.pieces)

    @property
    def low(self) -> Array:
        """The least value of each number."""
        return np.concatenate([np.full(p.size, p.low, self.dtype) for p in self.pieces])

    @property
    def high(self) -> Array:
        """The greatest value of each number."""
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


def _features_of_seats(specs: Array, states: Array, rows: Array, seats: Array, out: Array) -> None:
    views = np.empty(len(rows), VIEW)
    kernels.take_views(states, rows, seats, views)
    _encode_features(specs, views, out)


class _Encoder(NamedTuple):
    dtype: type
    pieces: Callable[[Rules], tuple[Piece, ...]]
    encode_views: Callable[[Array, Array, Array], None]  # specs, views, out
    encode_seats: Callable[..., None]  # specs, states, rows, seats, out


# A version's numbers never change: a change is a new row here, and the old one stays.
_ENCODERS = {
    "planes": {
        1: _Encoder(
            np.int8,
            lambda rules: planes.pieces(rules.players),
            planes.encode_views,
            planes.encode_seats,
        )
    },
    "features": {
        1: _Encoder(
            np.float32, lambda _: feature_pieces.PIECES, _encode_features, _features_of_seats
        )
    },
    "compact": {
        1: _Encoder(np.float32, compact.pieces, compact.encode_views, compact.encode_seats)
    },
    "history": {1: _Encoder(np.int8, history.pieces, history.encode_views, history.encode_seats)},
}
NAMES = tuple(_ENCODERS)


@dataclass(frozen=True)
class BuiltIn(Encoding):
    """A compiled encoding, laid out for some rules."""

    rules: Rules = field(compare=False, repr=False)

    def __call__(self, views: Any) -> Array:
        same = views.rules is self.rules
        layout = self if same else _laid_out(self.name, self.version, views.rules)
        return self.write_views(views, np.empty((len(views), layout.size), self.dtype))

    def write_views(self, views: Any, out: Array) -> Array:
        """Encode into `out`. Like any kernel, it trusts its arguments."""
        _ENCODERS[self.name][self.version].encode_views(views.specs, views.records, out)
        return out

    @property
    def built_in(self) -> bool:
        return True

    def write_seats(
        self, specs: Array, states: Array, rows: Array, seats: Array, out: Array
    ) -> None:
        """Encode straight from the states. Like any kernel, it trusts its arguments."""
        _ENCODERS[self.name][self.version].encode_seats(specs, states, rows, seats, out)


def built_in(name: object, rules: Rules, version: int | None = None) -> BuiltIn:
    """The encoding of this name and version; by default, its first."""
    name = one_of("encoding", name, NAMES)
    if version is not None and version not in _ENCODERS[name]:
        raise BeziqueError(
            f"this release has {name} up to version {max(_ENCODERS[name])}, not {version!r}: "
            "upgrade bezique"
        )
    return _laid_out(name, version or 1, rules)


@lru_cache
def _laid_out(name: str, version: int, rules: Rules) -> BuiltIn:
    recipe = _ENCODERS[name][version]
    return BuiltIn(name, version, np.dtype(recipe.dtype), recipe.pieces(rules), rules)
