"""Who takes a trick, and what a player must play to it."""

import numpy as np

from bezique_env.compiler.intrinsics import int64
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.card_sets import ALL_CARDS, has, rank_of, suit_cards, suit_of
from bezique_env.core.hands import give_up, most_worn
from bezique_env.core.layout import Hand, Spec, TableRecord
from bezique_env.rules.cards import TEN


@inlined
def beating(spec: Spec, trump: int, best: int) -> int:
    """The cards that take a trick from `best`."""
    return int64(spec.beating[np.uint64(trump + 1), np.uint64(best)])


@inlined
def endgame_duty(spec: Spec, trump: int, led: int, best: int, held: int) -> tuple[int, int]:
    """The held cards that may be played, and the cards that would have come before them."""
    winners = beating(spec, trump, best) if spec.must_win else ALL_CARDS
    passed_over = 0
    for duty in (suit_cards(suit_of(led)), suit_cards(trump), ALL_CARDS):
        if held & duty & winners:
            return held & duty & winners, passed_over
        passed_over |= duty & winners
        if held & duty:
            return held & duty, passed_over
        passed_over |= duty
    return 0, passed_over


@inlined
def playable(spec: Spec, table: TableRecord, held: int) -> int:
    if table.stock_size > 0 or table.trick_size == 0:
        return held
    return endgame_duty(spec, table.trump, table.trick[0], table.best_card, held)[0]


@helper
def play_card(spec: Spec, table: TableRecord, hand: Hand, card: int) -> None:
    place = table.seats[table.to_move]
    if table.stock_size == 0 and table.trick_size > 0:
        place.lacks |= endgame_duty(spec, table.trump, table.trick[0], table.best_card, 1 << card)[
            1
        ]
    give_up(table, place, hand, card, most_worn(place, card))
    table.played[card] += 1
    # Both are written either way, since a processor cannot guess who is winning.
    is_best = (table.trick_size == 0) | has(beating(spec, table.trump, table.best_card), card)
    table.best_card += is_best * (card - table.best_card)
    table.best_seat += is_best * (int64(table.to_move) - table.best_seat)
    table.trick[table.trick_size] = card
    table.trick_size += 1
    table.trick_points += spec.card_points[card]


@helper
def award_trick(spec: Spec, table: TableRecord) -> None:
    side = spec.side[table.best_seat]
    table.scores[side] += table.trick_points
    for index in range(spec.players):
        table.brisques[side] += rank_of(table.trick[index]) <= TEN
    if spec.last_trick_is_stock:
        is_last = table.stock_size == spec.players
    else:
        is_last = table.stock_size == 0 and table.seats[0].hand_size == 0
    if is_last:
        table.scores[side] += spec.last_trick_points
    table.leader = table.to_move = table.best_seat
    table.trick_size = 0
    table.trick_points = 0
