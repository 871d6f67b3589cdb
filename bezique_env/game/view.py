"""What one seat may see: all that an agent is ever given."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import STATE, Array, Record
from bezique_env.core.rng import seed_key
from bezique_env.errors import one_of
from bezique_env.game.table import Table
from bezique_env.observations import planes
from bezique_env.observations.encodings import ENCODERS, LegalFeatures, layout_of, legal_features
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, action_names
from bezique_env.rules.cards import counted_names

if TYPE_CHECKING:
    from bezique_env.game.game import Game


class Origin:
    """Marks the views of one `Game` or batch, so that a bot can tell its games apart."""


class Views:
    """Many views as arrays. They are copies: later moves do not change them.

    `specs` and `records` are what compiled bots read. `origin`, `rows` and `episodes` together
    tell which game a view is of.
    """

    def __init__(
        self,
        rules: Rules,
        specs: Array,
        records: Array,
        origin: Origin,
        rows: Array,
        episodes: Array,
    ) -> None:
        self.rules, self.specs, self.records = rules, specs, records
        self.origin, self.rows, self.episodes = origin, rows, episodes

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: SupportsIndex) -> View:
        position = range(len(self))[index]
        return View(self.select(slice(position, position + 1)))

    def __iter__(self) -> Iterator[View]:
        return (self[index] for index in range(len(self)))

    def select(self, which: Array | slice) -> Views:
        """Some of the views, by indices, a boolean mask or a slice."""
        records = raw(self.records)[which].copy().view(self.records.dtype)
        return Views(
            self.rules, self.specs, records, self.origin, self.rows[which], self.episodes[which]
        )

    @property
    def seats(self) -> Array:
        return self.records["seat"].copy()

    @property
    def mask(self) -> Array:
        masks = np.empty((len(self), ACTION_COUNT), np.bool_)
        planes.write_masks(self.records, masks)
        return masks

    @property
    def observation(self) -> Array:
        return self.encode("planes")

    def encode(self, name: str = "planes") -> Array:
        layout = layout_of(one_of("encoding", name, ENCODERS), self.rules.players)
        out = np.empty((len(self), layout.size), layout.dtype)
        ENCODERS[layout.name](self.specs, self.records, out)
        return out

    def legal_features(self) -> LegalFeatures:
        """The `features` encoding without the rows of illegal actions."""
        return legal_features(self.specs, self.records)


class View(Table):
    """The public state and one seat's hand. Hidden cards are not in it."""

    def __init__(self, views: Views) -> None:
        self.rules = views.rules
        self._views = views

    @cached_property
    def _table(self) -> Record:
        return self._views.records[0]["table"]

    @property
    def seat(self) -> int:
        return int(self._views.records[0]["seat"])

    @property
    def hand(self) -> list[str]:
        return counted_names(self._views.records[0]["hand"]["count"])

    @property
    def legal(self) -> list[str]:
        """The legal actions; none unless it is this seat's turn."""
        return action_names(int(self._views.records[0]["legal"]))

    @property
    def mask(self) -> Array:
        return self._views.mask[0]

    @property
    def observation(self) -> Array:
        return self.encode("planes")

    def encode(self, name: str = "planes") -> Array:
        return self._views.encode(name)[0]

    def as_batch(self) -> Views:
        """This view alone, in the form that `Agent.act` takes."""
        return self._views

    def sample(self, seed: int | None = None) -> Game:
        """A game that this seat cannot tell from the real one, with later deals reseeded."""
        from bezique_env.game.game import Game

        states, views = np.empty(1, STATE), self._views
        keys = np.array([seed_key(seed)])
        kernels.sample_worlds(views.specs, views.records, np.zeros(1, np.int64), keys, states)
        return Game._from_state(self.rules, states)

    def __getstate__(self) -> dict[str, Any]:
        return {"rules": self.rules, "_views": self._views}

    def __repr__(self) -> str:
        return f"<View of seat {self.seat}: {' '.join(self.hand)}>"


def raw(records: Array) -> Array:
    """Records as opaque bytes, which NumPy copies far faster than it does field by field."""
    return records.view(f"V{records.dtype.itemsize}")
