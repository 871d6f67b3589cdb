"""Views as plain named arrays, from which to build an encoding with NumPy alone."""

from typing import NamedTuple

import numpy as np

from bezique_env.core.layout import DECLARING, NONE, Array
from bezique_env.observations import planes
from bezique_env.observations.encodings import built_in
from bezique_env.observations.pieces import record_of, total_size
from bezique_env.rules import Rules
from bezique_env.rules.cards import KINDS

_SEAT_BLOCK = record_of(planes.SEAT_PIECES, np.int8)


class ViewArrays(NamedTuple):
    """A row a view. Seats count from the observer, which is 0, and cards are ids from 0 to 31.

    Attributes:
        hand: [views, 32] the observer's copies of each card.
        unseen: [views, 32] copies in the stock, or hidden in another hand.
        played: [views, 32] copies played in this deal, this trick's included.
        known: [views, players, 32] each seat's cards that everybody has seen.
        face_up: [views, players, 32] each seat's declared cards.
        used: [views, players, 3, 32] copies used in marriages, beziques and fours.
        lacks: [views, players, 32] cards that the endgame's duties prove a seat does not hold.
        trick: [views, players] each seat's card in this trick, or -1.
        hand_sizes: [views, players].
        scores: [views, players] the score of each seat's side.
        brisques: [views, players] the aces and tens that each seat's side has taken.
        trump: [views] a suit, which is a card's id // 8, or -1.
        turn_up: [views] a card, or -1.
        stock_size: [views] with the turn-up.
        declaring: [views] whether a trick's winner is choosing a declaration.
        to_move: [views] a seat.
        leader: [views] a seat.
        dealer: [views] a seat.
    """

    hand: Array
    unseen: Array
    played: Array
    known: Array
    face_up: Array
    used: Array
    lacks: Array
    trick: Array
    hand_sizes: Array
    scores: Array
    brisques: Array
    trump: Array
    turn_up: Array
    stock_size: Array
    declaring: Array
    to_move: Array
    leader: Array
    dealer: Array


def arrays_of(rules: Rules, specs: Array, views: Array) -> ViewArrays:
    """Every array is a fresh copy, and the whole numbers are int32, so that sums do not wrap."""
    flat = np.empty((len(views), built_in("planes", rules).size), np.int8)
    planes.encode_views(specs, views, flat)
    blocks = flat[:, total_size(planes.COMMON_PIECES) :].view(_SEAT_BLOCK)
    table, observer, hand = views["table"], views["seat"], views["hand"]["count"]
    sides = (observer[:, None] + np.arange(rules.players)) % rules.sides
    numbers = {
        "hand": hand,
        "unseen": table["unseen"] - hand + blocks["known"][:, 0],
        "trick": blocks["trick"] @ np.arange(1, KINDS + 1) + NONE,
        "hand_sizes": blocks["hand_size"],
        **{name: blocks[name] for name in ("known", "face_up", "used", "lacks")},
        **{name: table[name] for name in ("played", "trump", "turn_up", "stock_size")},
        **{name: np.take_along_axis(table[name], sides, 1) for name in ("scores", "brisques")},
        **{
            name: (table[name] - observer) % rules.players
            for name in ("to_move", "leader", "dealer")
        },
    }
    whole = {name: array.astype(np.int32) for name, array in numbers.items()}
    return ViewArrays(declaring=table["phase"] == DECLARING, **whole)
