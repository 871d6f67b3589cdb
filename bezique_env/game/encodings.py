"""`bz.encoding`: from a name, or from a user's function, to an `Encoding` for some rules."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError, whole_number
from bezique_env.game.game import Game
from bezique_env.game.view import Views, checked_observations, name_of
from bezique_env.observations import privileged
from bezique_env.observations.encodings import Encoding, built_in
from bezique_env.observations.pieces import Piece
from bezique_env.rules import Rules, RulesLike, as_rules

EncodingLike: TypeAlias = str | Encoding | Callable[[Views], ArrayLike]
_RAGGED = ("inhomogeneous shape", "must have the same shape")  # as np.array and np.stack say it


@dataclass(frozen=True)
class FunctionEncoding(Encoding):
    """A user's function, held to the size and type of its first answer."""

    function: Callable[[Views], ArrayLike] = field(repr=False)

    def __call__(self, views: Views) -> Array:
        if not len(views):
            return np.empty((0, self.size), self.dtype)
        observations = _encoded(self.function, views)
        fits = np.can_cast(observations.dtype, self.dtype, "same_kind")
        if observations.shape[1] != self.size or not fits:
            raise BeziqueError(
                f"the encoding {self.name} gave {self.size} {self.dtype} numbers a view, "
                f"and now gives {observations.shape[1]} {observations.dtype}"
            )
        return observations.astype(self.dtype, copy=False)


def encoding(
    name: EncodingLike = "planes", rules: RulesLike = "two_player", version: int | None = None
) -> Encoding:
    """An encoding's layout under some rules. Calling it encodes views.

    Args:
        name: `planes`, `features`, `compact` or `history`; or a function from `Views` to an array
            [views, size]. The function is called once, to learn its size and type. Its attributes
            `name`, `version`, `low` and `high` are used, if it has them. `state` gives the layout
            of `game.state()`, with the hidden cards: it can `split`, and encodes no view.
        rules: the game, which fixes the size.
        version: of a built-in encoding. A version's numbers never change, and the default is 1.
    """
    rules = as_rules(rules)
    if isinstance(name, Encoding) and name.built_in:
        return built_in(name.name, rules, name.version)
    if isinstance(name, FunctionEncoding):
        return _of_function(name.function, rules)
    if isinstance(name, Encoding):
        return name
    if isinstance(name, str) and name.strip().lower() == "state":
        whole_number("the version of state", version or 1, 1, privileged.VERSION)
        return privileged.state_encoding(rules)
    return _of_function(name, rules) if callable(name) else built_in(name, rules, version)


def _encoded(function: Callable[[Views], ArrayLike], views: Views) -> Array:
    try:
        return checked_observations(function, views)
    except ValueError as error:
        if not any(words in str(error) for words in _RAGGED):
            raise
        place = ""
        if inspect.isfunction(function):
            code = function.__code__
            place = f" ({os.path.basename(code.co_filename)}, line {code.co_firstlineno})"
        raise BeziqueError(
            f"the encoding {name_of(function)}{place} gives rows of different lengths: "
            "pad them all to one size"
        ) from error


def _of_function(function: Callable[[Views], ArrayLike], rules: Rules) -> Encoding:
    game = Game(rules, 0)
    views = Views.concatenate([game.view(seat).as_batch() for seat in range(rules.players)])
    sample = _encoded(function, views)
    least, most = _bounds(sample.dtype)
    low, high = getattr(function, "low", least), getattr(function, "high", most)
    piece = Piece("values", sample.shape[1:], low, high, "the function's numbers")
    version = whole_number("an encoding's version", getattr(function, "version", 1), 1, None)
    return FunctionEncoding(name_of(function), version, sample.dtype, (piece,), function)


def _bounds(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "f":
        return -np.inf, np.inf
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
