"""What one seat may see: all that an agent is ever given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, overload

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.core import kernels
from bezique_env.core.layout import SPEC, STATE, VIEW, Array, TableRecord
from bezique_env.core.rng import Seed, seed_key
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError
from bezique_env.game import view_json, view_reading
from bezique_env.game.table import Table
from bezique_env.observations import planes
from bezique_env.observations.arrays import ViewArrays, arrays_of
from bezique_env.observations.encodings import Encoding, LegalFeatures, built_in, legal_features
from bezique_env.observations.history import EVENT_KINDS
from bezique_env.rules import Rules, as_rules
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS, action_names
from bezique_env.rules.cards import counted_names

if TYPE_CHECKING:
    from bezique_env.batch.game_array import GameArray
    from bezique_env.game.game import Game


class Origin:
    """Marks the views of one `Game` or batch, so that a bot can tell its games apart."""

    __slots__ = ("__weakref__",)  # every seat sees it, so it must not carry messages


class Event(NamedTuple):
    """One thing that a seat has lived through: `dealt`, `turn_up`, `move`, `shown` or `drawn`."""

    kind: str
    seat: int
    name: str  # of the card or the action


class Views:
    """Many views as arrays. They are copies: later moves do not change them.

    `arrays` has them in plain NumPy, and `specs` and `records` are what compiled bots read.
    `origin`, `rows` and `episodes` together tell which game a view is of.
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
        if not (is_array_of(records, VIEW) and is_array_of(specs, SPEC)):
            raise BeziqueError("specs and records must be flat arrays, like those of other Views")
        self.rules, self.specs, self.records = rules, specs.view(), records
        self.origin, self.rows, self.episodes = origin, rows, episodes

    @classmethod
    def concatenate(cls, parts: Sequence[Views | View]) -> Views:
        """The views in `parts` as one batch. They must share their rules.

        Views of different origins become those of new games, one each.
        """
        batches = [part.as_batch() if isinstance(part, View) else part for part in parts]
        if not all(isinstance(batch, Views) for batch in batches):
            raise BeziqueError("concatenate takes a list in which each part is a View or Views")
        if not batches or any(batch.rules != batches[0].rules for batch in batches):
            raise BeziqueError("concatenate needs at least one view, and all under the same rules")
        first = batches[0]
        records = np.concatenate([raw(batch.records) for batch in batches])
        origin, rows = Origin(), np.arange(len(records))
        if all(batch.origin is first.origin for batch in batches):
            origin, rows = first.origin, np.concatenate([batch.rows for batch in batches])
        episodes = np.concatenate([batch.episodes for batch in batches])
        return cls(
            first.rules, first.specs, records.view(first.records.dtype), origin, rows, episodes
        )

    @classmethod
    def from_records(cls, rules: Rules, records: Array) -> Views:
        """Views from records that compiled code made. Each counts as one of a new game."""
        rules, rows = as_rules(rules), np.arange(np.size(records))
        return cls(rules, spec_of(rules), records, Origin(), rows, np.zeros_like(rows))

    @classmethod
    def from_dicts(cls, dicts: Sequence[Mapping[str, object]]) -> Views:
        """Read and check what `to_dicts` gives. Each view counts as one of a new game."""
        return cls.from_records(*view_reading.from_dicts(dicts))

    def to_dicts(self) -> list[dict[str, Any]]:
        """Each view as data fit for JSON."""
        return view_json.to_dicts(self.rules, self.records)

    def __len__(self) -> int:
        return len(self.records)

    @overload
    def __getitem__(self, index: SupportsIndex) -> View: ...
    @overload
    def __getitem__(self, index: slice | list[int]) -> Views: ...
    def __getitem__(self, index: Any) -> View | Views:
        if isinstance(index, slice) or np.ndim(index):
            return self.select(index)
        position = range(len(self))[index]
        return View(self.select(slice(position, position + 1)))

    def __iter__(self) -> Iterator[View]:
        return (self[index] for index in range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuilt, (self.rules, self.records, self.origin, self.rows, self.episodes)

    def select(self, which: Array | Sequence[int] | slice) -> Views:
        """Some of the views; `which` is indices, a boolean mask or a slice."""
        rows = self.rows[which].copy()
        if rows.ndim != 1:
            raise BeziqueError(
                "select takes a flat list of indices, a boolean mask or a slice, and this gives "
                f"views of shape {rows.shape}: for one view write views[i] or select([i]), "
                "and in place of np.argwhere use np.flatnonzero"
            )
        records, episodes = raw(self.records)[which], self.episodes[which].copy()
        records = (records.copy() if isinstance(which, slice) else records).view(self.records.dtype)
        return Views(self.rules, self.specs, records, self.origin, rows, episodes)

    @property
    def seats(self) -> Array:
        """Whose view each is."""
        return self.records["seat"].copy()

    @property
    def mask(self) -> Array:
        """The legal actions, as [views, 59]."""
        masks = np.empty((len(self), ACTION_COUNT), np.bool_)
        planes.write_masks(self.records, masks)
        return masks

    @property
    def observation(self) -> Array:
        """The `planes` encoding."""
        return self.encode("planes")

    @cached_property
    def arrays(self) -> ViewArrays:
        """The hands, the table and the scores as named arrays, to build an encoding from."""
        return arrays_of(self.rules, self.specs, self.records)

    def encode(self, name: str | Callable[[Views], ArrayLike] = "planes") -> Array:
        """Observations, [views, size]. `name` is an encoding's name, or a function of views."""
        if isinstance(name, Encoding):
            return name(self)
        return (
            checked_observations(name, self) if callable(name) else built_in(name, self.rules)(self)
        )

    def sample(self, n: int, seed: Seed = None, draw: str = "order") -> GameArray:
        """`n` determinizations of each view, view by view: games that it cannot tell from its own.

        Args:
            n: How many for each view.
            seed: A number or a NumPy generator. It picks the hidden cards, and any later deals.
            draw: `order` or `seat`, as for `Game`. With `seat`, copies of a world draw alike
                whoever wins the tricks, so moves can be compared with less noise.
        """
        from bezique_env.batch.game_array import GameArray

        def deal(keys: Array, states: Array) -> None:
            sources = np.arange(len(self)).repeat(n)
            kernels.sample_worlds(self.specs, self.records, sources, keys, states)

        return GameArray.of_worlds(self, n, seed, draw, deal)

    def legal_features(self) -> LegalFeatures:
        """The `compact` encoding in three arrays, with only as many slots as these views need."""
        return legal_features(self.specs, self.records)


class View(Table):
    """The public state and one seat's hand. Hidden cards are not in it."""

    def __init__(self, views: Views) -> None:
        self.rules = views.rules
        self._views = views

    @classmethod
    def from_dict(cls, data: Mapping[str, object]) -> View:
        """Read and check what `to_dict` gives."""
        return cls(Views.from_dicts([data]))

    def to_dict(self) -> dict[str, Any]:
        """The whole view as data fit for JSON."""
        return self._views.to_dicts()[0]

    @cached_property
    def _table(self) -> TableRecord:
        return self._views.records[0]["table"]

    @property
    def seat(self) -> int:
        """Whose view it is."""
        return int(self._views.records[0]["seat"])

    @property
    def hand(self) -> list[str]:
        """The seat's cards, sorted, face-up ones included."""
        return counted_names(self._views.records[0]["hand"]["count"])

    @property
    def legal(self) -> list[str]:
        """The legal actions; none unless it is this seat's turn."""
        return action_names(int(self._views.records[0]["legal"]))

    @property
    def recall(self) -> list[Event]:
        """The deal as this seat lived it, in order: the `history` encoding in words."""
        layout, seat, players = built_in("history", self.rules), self.seat, self.rules.players
        events = layout.split(layout(self._views)[0])["events"].tolist()
        return [
            Event(EVENT_KINDS[kind], (seat + steps) % players, ACTIONS[value])
            for kind, steps, value in events
            if kind
        ]

    @property
    def mask(self) -> Array:
        """The legal actions, as 59 booleans."""
        return self._views.mask[0]

    @property
    def observation(self) -> Array:
        """The `planes` encoding."""
        return self.encode("planes")

    def encode(self, name: str | Callable[[Views], ArrayLike] = "planes") -> Array:
        """An observation. `name` is an encoding's name, or a function of `Views`."""
        return self._views.encode(name)[0]

    def as_batch(self) -> Views:
        """This view alone, in the form that `Agent.act` takes."""
        return self._views

    def sample(self, seed: Seed = None) -> Game:
        """A determinization: a game that this seat cannot tell from the real one.

        `seed` picks the hidden cards, and shuffles any later deals.
        """
        from bezique_env.game.game import Game

        states, views = np.empty(1, STATE), self._views
        keys = np.array([seed_key(seed)])
        kernels.sample_worlds(views.specs, views.records, np.zeros(1, np.int64), keys, states)
        return Game.from_states(self.rules, states)

    def __getstate__(self) -> dict[str, object]:
        return {"rules": self.rules, "_views": self._views}

    def __repr__(self) -> str:
        return f"<View of seat {self.seat}: {' '.join(self.hand)}>"


def raw(records: Array) -> Array:
    """Records as opaque bytes, which NumPy copies far faster than it does field by field."""
    return records.view(f"V{records.dtype.itemsize}")


def is_array_of(records: object, layout: np.dtype[np.void]) -> bool:
    """Whether a kernel can take something as its flat array of such records."""
    if type(records) is not np.ndarray or records.ndim != 1:
        return False
    return records.dtype is layout or records.dtype == layout


def name_of(function: object) -> str:
    """What to call a user's function, class or object."""
    return str(getattr(function, "name", getattr(function, "__name__", type(function).__name__)))


def checked_observations(function: Callable[[Views], ArrayLike], views: Views) -> Array:
    """A copy of what a user's encoding gives, if that is a row of finite numbers a view."""
    observations = np.array(function(views), order="C")
    name, shape = name_of(function), observations.shape
    if len(shape) != 2 or shape[0] != len(views) or not shape[1]:
        raise BeziqueError(f"the encoding {name} must give shape ({len(views)}, size), not {shape}")
    if observations.dtype.kind not in "biuf":
        raise BeziqueError(f"the encoding {name} must give numbers, not {observations.dtype}")
    if observations.dtype.kind == "f" and not np.isfinite(observations).all():
        raise BeziqueError(f"the encoding {name} gave a number that is not finite")
    return observations


def _rebuilt(rules: Rules, records: Array, origin: Origin, rows: Array, episodes: Array) -> Views:
    return Views(rules, spec_of(rules), records, origin, rows, episodes)
