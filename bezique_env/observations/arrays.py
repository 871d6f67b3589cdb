"""Views as plain named arrays, from which to build an encoding with NumPy alone."""

from typing import NamedTuple

import numpy as np

from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import DECLARING, FAMILIES, NONE, Array
from bezique_env.rules import Rules
from bezique_env.rules.cards import KINDS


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
    count, empty = len(views), np.empty
    cards = empty((3, count, KINDS), np.int32)
    cards_by_seat = empty((3, count, rules.players, KINDS), np.int32)
    used = empty((count, rules.players, FAMILIES, KINDS), np.int32)
    by_seat, numbers = empty((4, count, rules.players), np.int32), empty((6, count), np.int32)
    declaring = empty(count, np.bool_)
    _write_arrays(specs, views, cards, cards_by_seat, used, by_seat, numbers, declaring)
    # Indexing, since a loop over an array ends in an exception, which costs more than all this.
    return ViewArrays(
        *(cards[0], cards[1], cards[2], cards_by_seat[0], cards_by_seat[1], used, cards_by_seat[2]),
        *(by_seat[0], by_seat[1], by_seat[2], by_seat[3], numbers[0], numbers[1], numbers[2]),
        *(declaring, numbers[3], numbers[4], numbers[5]),
    )


@kernel
def _write_arrays(
    specs: Array,
    views: Array,
    cards: Array,
    cards_by_seat: Array,
    used: Array,
    by_seat: Array,
    numbers: Array,
    declaring: Array,
) -> None:
    """Arrays of one shape lie along a first axis, in the order of `ViewArrays`."""
    spec = specs[0]
    for row in range(len(views)):
        view = views[row]
        table, observer = view.table, view.seat
        for steps in range(spec.players):
            seat = spec.seat_after[observer + steps]
            place = table.seats[seat]
            for card in range(KINDS):
                cards_by_seat[0, row, steps, card] = cards_by_seat[1, row, steps, card] = 0
                cards_by_seat[2, row, steps, card] = place.lacks >> card & 1
            for family in range(FAMILIES):
                for card in range(KINDS):
                    used[row, steps, family, card] = 0
            for index in range(place.shown_count):
                shown = place.shown[index]
                cards_by_seat[0, row, steps, shown.card] += 1
                cards_by_seat[1, row, steps, shown.card] += shown.face_up
                for family in range(FAMILIES):
                    used[row, steps, family, shown.card] += shown.level[family] > 0
            position = spec.seat_after[seat + spec.players - table.leader]
            by_seat[0, row, steps] = table.trick[position] if position < table.trick_size else NONE
            by_seat[1, row, steps] = place.hand_size
            by_seat[2, row, steps] = table.scores[spec.side[seat]]
            by_seat[3, row, steps] = table.brisques[spec.side[seat]]
        for card in range(KINDS):
            held = view.hand.count[card]
            cards[0, row, card], cards[2, row, card] = held, table.played[card]
            cards[1, row, card] = table.unseen[card] - held + cards_by_seat[0, row, 0, card]
        numbers[0, row], numbers[1, row] = table.trump, table.turn_up
        numbers[2, row], declaring[row] = table.stock_size, table.phase == DECLARING
        numbers[3, row] = spec.seat_after[table.to_move + spec.players - observer]
        numbers[4, row] = spec.seat_after[table.leader + spec.players - observer]
        numbers[5, row] = spec.seat_after[table.dealer + spec.players - observer]
