"""What the environments share: spaces, reset options, rendering and the illegal-move warning."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from gymnasium import spaces

from bezique_env.errors import BeziqueError, one_of, whole_number
from bezique_env.game.game import Game, checked_deck
from bezique_env.observations.encodings import Encoding
from bezique_env.rules import Rules

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
NOT_RESET = "call reset() first"


def box_of(encoding: Encoding) -> spaces.Box:
    return spaces.Box(encoding.low, encoding.high, dtype=encoding.dtype.type)


class Opening(NamedTuple):
    """What a reset's options fix about the episode. Unknown keys are ignored, as the APIs ask."""

    deck: bytes | None = None
    dealer: int | None = None
    seat: int | None = None

    @classmethod
    def read(cls, rules: Rules, options: Mapping[str, Any] | None) -> "Opening":
        if options is None:
            return cls()
        if not isinstance(options, Mapping):
            raise BeziqueError(f"options must be a dict, not {options!r}")
        deck = options.get("deck")
        return cls(
            None if deck is None else checked_deck(rules, deck),
            optional_seat("dealer", options.get("dealer"), rules),
            optional_seat("seat", options.get("seat"), rules),
        )

    def start(self, game: Game) -> None:
        """Move a game on to the next episode of its stream."""
        game._planned_decks = [] if self.deck is None else [self.deck]
        game._start_episode(self.dealer)


def optional_seat(name: str, seat: Any, rules: Rules) -> int | None:
    return None if seat is None else whole_number(name, seat, 0, rules.players - 1)


class Renderer:
    """Shows a game from a seat's view, or with all hands open."""

    def __init__(self, rules: Rules, mode: str | None, seat: int | str | None) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        self._all_open = isinstance(seat, str) and bool(one_of("render_seat", seat, ["all"]))
        self._seat = None if self._all_open else optional_seat("render_seat", seat, rules)

    def __call__(self, game: Game, usual_seat: int) -> Any:
        if self.mode is None:
            return None
        from bezique_env import render

        seat = usual_seat if self._seat is None else self._seat
        sight = game if self._all_open else game.view(seat)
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

    def __init__(self, illegal: str, mask: str) -> None:
        outcome = "forfeited the game" if illegal == "forfeit" else "was fined"
        self._message = (
            f"bezique: an illegal action {outcome}. Choose among the actions that {mask} allows. "
            'From now on only info["illegal"] will tell.'
        )
        self._given = False

    def __call__(self) -> None:
        if not self._given:
            self._given = True
            logging.getLogger("bezique").warning(self._message)
