"""The features of one legal action. `layout` says what each means."""

import math

import numpy as np

from bezique_env.core.card_sets import has, rank_of, suit_cards, suit_of
from bezique_env.core.hands import most_worn
from bezique_env.core.intrinsics import bit_count, copy_into, scratch
from bezique_env.core.jit import helper, inlined
from bezique_env.core.layout import FAMILIES, HAND, NONE, TABLE, Record
from bezique_env.core.melds import declare, menu_of
from bezique_env.core.tricks import beating
from bezique_env.observations.features.prospects import GOALS, assess, goal_of, new_prospects
from bezique_env.observations.features.reading import overtake_chance, void_chance
from bezique_env.rules.actions import EXCHANGE_SEVEN, PASS
from bezique_env.rules.cards import card_id

QUEEN_OF_SPADES, JACK_OF_DIAMONDS = card_id("QS"), card_id("JD")
_HONOURS = 0x1F1F1F1F
_new_table, _new_hand = scratch(TABLE), scratch(HAND)


@inlined
def squash(points: float) -> float:
    """Keeps 20 points visible beside 4,500."""
    return math.copysign(math.sqrt(np.float32(abs(points) * 0.0025)), points)


@inlined
def total_worth(prospects: Record) -> float:
    total = 0.0
    for goal in range(GOALS):
        total += prospects.worth[goal]
    return total


@helper
def _describe_suit(table: Record, hand: Record, reading: Record, suit: int, row: Record) -> None:
    own = rivals = 0
    for card in range(8 * suit, 8 * suit + 8):
        own += hand.count[card]
        rivals += reading.rival_known[card]
    unseen = reading.unseen_in_suit[suit]
    row.trump = suit == table.trump
    row.suit_length = own / 4
    row.suit_honours = bit_count(hand.held & suit_cards(suit) & _HONOURS) / 4
    row.suit_outstanding = math.sqrt(unseen + rivals) / 3
    expected = unseen * reading.waiting_hidden / max(reading.unseen_total, 1)
    row.rival_suit_length = (rivals + expected) / 4


@helper
def describe_card(
    spec: Record,
    table: Record,
    seat: int,
    hand: Record,
    legal: int,
    reading: Record,
    prospects: Record,
    card: int,
    row: Record,
) -> None:
    suit = suit_of(card)
    _describe_suit(table, hand, reading, suit, row)
    row.rank[rank_of(card)] = 1
    row.bezique_card = card == QUEEN_OF_SPADES or card == JACK_OF_DIAMONDS
    row.twins = hand.count[card] - 1
    place = table.seats[seat]
    played_copy = most_worn(place, card)
    if played_copy != NONE:
        row.known = 1
        for family in range(FAMILIES):
            row.used[family] = place.shown[played_copy].level[family] > 0
    row.unseen_copies = reading.unseen[card] / 2
    row.rival_copies = reading.rival_known[card]

    own_higher = rival_higher = 0
    for higher in range(8 * suit, card):
        own_higher += hand.count[higher]
        rival_higher += reading.rival_known[higher]
    row.own_higher = own_higher / 2
    row.higher_outstanding = math.sqrt(reading.unseen_above[card] + rival_higher) / 2
    row.rival_higher = reading.waiting_known & suit_cards(suit) & ((1 << card) - 1) != 0
    row.overtake_chance = overtake_chance(reading, card)
    row.void_chance = void_chance(reading, suit)
    if spec.sides < spec.players:
        partner = table.seats[spec.seat_after[seat + 2]]
        row.partner_void = partner.lacks & suit_cards(suit) == suit_cards(suit)

    row.stake = (table.trick_points + spec.card_points[card]) / 20
    row.declarable = squash(prospects.declarable[card])
    row.declarable_drop = squash(prospects.ready_best - prospects.declarable[card])
    if table.trick_size > 0:
        winners = beating(spec, table.trump, table.best_card) & legal
        row.follows = suit == suit_of(table.trick[0])
        if has(winners, card):
            row.beats_best = 1
            row.cheapest_winner = (winners & suit_cards(suit)) >> card == 1
            row.declarable_if_beats = row.declarable
        elif spec.side[table.best_seat] != spec.side[seat]:
            row.stake = -row.stake
    for goal in range(GOALS):
        row.loss[goal] = squash(prospects.loss[card, goal])
        row.chance[goal] = prospects.chance[card, goal]
        row.total_loss += prospects.loss[card, goal] / 100


@helper
def describe_declaration(
    spec: Record,
    table: Record,
    seat: int,
    hand: Record,
    reading: Record,
    prospects: Record,
    share: int,
    action: int,
    row: Record,
) -> None:
    if action == PASS:
        row.is_pass = 1
        row.points_below_best = squash(prospects.ready_best)
        row.ready_after = squash(prospects.ready_total)
        return
    row.is_seven = action == EXCHANGE_SEVEN
    menu = menu_of(spec, table)
    for index in range(menu.size):
        if menu.rows[index].action == action:
            row.goal[goal_of(menu.rows[index])] = 1
            if menu.rows[index].suit != NONE:
                _describe_suit(table, hand, reading, menu.rows[index].suit, row)

    table_after, hand_after, after = _new_table(), _new_hand(), new_prospects()
    copy_into(table_after, table)
    copy_into(hand_after, hand)
    points = declare(spec, table_after, seat, hand_after, action)
    assess(spec, table_after, seat, hand_after, reading.unseen, share, after)
    row.points = squash(points)
    row.points_below_best = squash(prospects.ready_best - points)
    row.worth_after = squash(total_worth(after) + points - total_worth(prospects))
    row.ready_after = squash(after.ready_total)
    shown_before = table.seats[seat].shown_count
    row.cards_revealed = (table_after.seats[seat].shown_count - shown_before) / 4
