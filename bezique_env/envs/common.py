"""What the environments share: observations, reset options, rendering and a warning."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from gymnasium import spaces

from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError, one_of, whole_number
from bezique_env.game.game import Game, checked_deck
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, PASS

Observation: TypeAlias = Array | dict[str, Array]
Rendering: TypeAlias = str | Array | None

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
NOT_RESET = "call reset() first"

# The keys of the numbers and of the mask, and their types. None keeps the encoding's type.
_FORMS: dict[str, tuple[tuple[str, ...], type | None, type]] = {
    "flat": ((), None, np.int8),
    "dict": (("observation", "action_mask"), None, np.int8),
    "tianshou": (("obs", "mask"), None, np.bool_),
    "rllib": (("observations", "action_mask"), np.float32, np.float32),
}


def box_of(encoding: Encoding, dtype: type | None = None) -> spaces.Box:
    dtype = dtype or encoding.dtype.type
    return spaces.Box(encoding.low.astype(dtype), encoding.high.astype(dtype), dtype=dtype)


class ObservationForm:
    """An observation as a library wants it: the encoding alone, or in a dict with the mask."""

    def __init__(self, name: str, encoding: Encoding) -> None:
        self.name, self.encoding = one_of("observation", name, _FORMS), encoding
        self.keys, self._dtype, self._mask_dtype = _FORMS[self.name]

    def space(self) -> spaces.Space[Any]:
        numbers = box_of(self.encoding, self._dtype)
        if not self.keys:
            return numbers
        mask = spaces.Box(0, 1, (ACTION_COUNT,), self._mask_dtype)
        return spaces.Dict({self.keys[0]: numbers, self.keys[1]: mask})

    def __call__(self, numbers: Array, mask: Array) -> Observation:
        """The observation of one game, or of many."""
        if not self.keys:
            return numbers
        return {
            self.keys[0]: numbers if self._dtype is None else numbers.astype(self._dtype),
            self.keys[1]: mask.astype(self._mask_dtype, copy=False),
        }

    def row(self, observations: Observation, index: int) -> Observation:
        """One game's observation out of many."""
        if not isinstance(observations, dict):
            return observations[index]
        return {key: array[index] for key, array in observations.items()}


def or_pass(masks: Array) -> Array:
    """Allow `pass`, in place, wherever nothing is legal: no policy can sample from nothing."""
    masks[..., PASS] |= ~masks.any(axis=-1)
    return masks


def result_info(game: Game) -> dict[str, int | Array]:
    """How a game stands, in numbers, which every library can stack."""
    return {"winner": -1 if game.winner is None else game.winner, "scores": np.array(game.scores)}


def checked_switch(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise BeziqueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


class Opening(NamedTuple):
    """What a reset's options fix about the episode. Unknown keys are ignored, as the APIs ask."""

    deck: Sequence[str] | None = None
    dealer: int | None = None
    seat: int | None = None

    @classmethod
    def read(cls, rules: Rules, options: Mapping[str, Any] | None) -> "Opening":
        if options is None:
            return cls()
        if not isinstance(options, Mapping):
            raise BeziqueError(f"options must be a dict, not {options!r}")
        if (deck := options.get("deck")) is not None:
            checked_deck(rules, deck)
        return cls(
            deck,
            optional_seat("dealer", options.get("dealer"), rules),
            optional_seat("seat", options.get("seat"), rules),
        )


def optional_seat(name: str, seat: object, rules: Rules) -> int | None:
    return None if seat is None else whole_number(name, seat, 0, rules.players - 1)


class Renderer:
    """Shows a game from a seat's view, or with all hands open."""

    def __init__(self, rules: Rules, mode: str | None, seat: int | str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._all_open = isinstance(seat, str) and bool(one_of("render_seat", seat, ["all"]))
        self._seat = None if self._all_open else optional_seat("render_seat", seat, rules)

    def seat(self, usual_seat: int) -> int | None:
        """Whose view is drawn; None for open hands."""
        if self._all_open:
            return None
        return usual_seat if self._seat is None else self._seat

    def __call__(self, game: Game, usual_seat: int) -> Rendering:
        if self.mode is None:
            return None
        from bezique_env import render

        seat = self.seat(usual_seat)
        sight = game if seat is None else game.view(seat)
        if self.mode == "rgb_array":
            return render.picture(sight)
        if self.mode == "ansi":
            return render.text(sight)
        print(render.text(sight))
        return None


class MaskReminder:
    """Says once how to avoid illegal actions.

    It logs rather than calling `warnings.warn`: the libraries' own checkers ignore masks, and
    must still pass where warnings are errors.
    """

    def __init__(self, illegal: str, advice: str) -> None:
        outcome = "forfeited the game" if illegal == "forfeit" else "was fined"
        self._message = (
            f"bezique: an illegal action {outcome}. {advice} "
            'From now on only info["illegal"] will tell.'
        )
        self._given = False

    def __call__(self) -> None:
        if not self._given:
            self._given = True
            logging.getLogger("bezique").warning(self._message)
