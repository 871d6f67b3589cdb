"""The whole state, hidden cards included. It is for critics, and never for a policy."""

from typing import Any

import numpy as np

from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError
from bezique_env.observations import planes
from bezique_env.observations.encodings import Encoding
from bezique_env.observations.pieces import Piece
from bezique_env.observations.planes import write_planes
from bezique_env.rules import MAX_PACKS, Rules
from bezique_env.rules.cards import KINDS

VERSION = 1


class StateEncoding(Encoding):
    """A layout alone. No view holds enough to fill it."""

    def __call__(self, views: Any) -> Array:
        raise BeziqueError(
            "the encoding state holds hidden cards, so no view can give it and no policy can read "
            "it: for a critic or for labels, call game.state() or games.privileged()"
        )


def state_encoding(rules: Rules) -> Encoding:
    stock = len(rules.deck) - rules.players * rules.hand_size
    hidden = (
        Piece("hands", (rules.players, KINDS), 0, MAX_PACKS, "every hand, from the observer's on"),
        Piece("stock_order", (stock,), 0, KINDS, "the hidden stock from the top: card id + 1"),
    )
    pieces = *planes.pieces(rules.players), *hidden
    return StateEncoding("state", VERSION, np.dtype(np.int8), pieces)


@kernel
def encode_states(specs: Array, states: Array, seats: Array, out: Array) -> None:
    spec = specs[0]
    stock_start = out.shape[1] - (spec.deck_size - spec.players * spec.hand_size)
    hands_start = stock_start - spec.players * KINDS
    for row in range(len(states)):
        state, seat = states[row], seats[row]
        write_planes(spec, state.table, seat, state.hands[seat], out, row * out.shape[1])
        for steps in range(spec.players):
            hand = state.hands[spec.seat_after[seat + steps]]
            for card in range(KINDS):
                out[row, hands_start + steps * KINDS + card] = hand.count[card]
        for depth in range(out.shape[1] - stock_start):
            place = state.next_card + depth
            out[row, stock_start + depth] = state.deck[place] + 1 if place < spec.deck_size else 0
