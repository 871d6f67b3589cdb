"""The features of one legal action. `layout` says what each means."""

import math

import numpy as np

from bezique_env.compiler.intrinsics import (
    bit_count,
    clear,
    copy_into,
    float32,
    lowest_bit,
    overlay,
    scratch,
)
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.simd import write_roots
from bezique_env.compiler.words import count_in, running_totals, word_at
from bezique_env.core.card_sets import has, rank_of, suit_cards, suit_of
from bezique_env.core.hands import wear
from bezique_env.core.layout import (
    FAMILIES,
    HAND,
    NONE,
    TABLE,
    Array,
    Hand,
    Record,
    Seat,
    Spec,
    TableRecord,
    record,
)
from bezique_env.core.melds import declare, menu_of
from bezique_env.core.tricks import beating
from bezique_env.observations.features.layout import ACTION_PIECES, ACTION_WIDTH
from bezique_env.observations.features.prospects import GOALS, assess_whole, goal_of, new_prospects
from bezique_env.observations.features.reading import overtake_probability, void_probability
from bezique_env.observations.pieces import record_of
from bezique_env.rules.actions import EXCHANGE_SEVEN, PASS
from bezique_env.rules.cards import KINDS, card_id

QUEEN_OF_SPADES, JACK_OF_DIAMONDS = card_id("QS"), card_id("JD")
BEZIQUE_CARDS = 1 << QUEEN_OF_SPADES | 1 << JACK_OF_DIAMONDS
SQUASH = float32(1 / 400)
_FLAGS = np.array([0, 1], np.float32)
_QUARTERS = np.arange(256, dtype=np.float32) / 4
_HALF_ROOTS = np.sqrt(_QUARTERS)
_HONOURS = 0x1F

row_at = overlay(record_of(ACTION_PIECES, np.float32))
_new_table, _new_hand = scratch(TABLE), scratch(HAND)
_new_wear = scratch(record(("most", "i2", (KINDS,))))


@inlined
def squash(points: float) -> float:
    """Keeps 20 points visible beside 4,500."""
    scaled = float32(points) * SQUASH
    return math.copysign(math.sqrt(abs(scaled)), scaled)


@inlined
def ratio(count: int, divisor: int) -> float:
    """In single precision. By a constant divisor, it compiles to one multiplication."""
    return float32(count) * (float32(1) / float32(divisor))


@inlined
def flag(truth: bool) -> float:
    """1 or 0, looked up: a conversion would compile to a branch, which is often guessed wrong."""
    return _FLAGS[np.uint8(truth)]


@inlined
def _quarters(count: int) -> float:
    return _QUARTERS[np.uint8(count)]


@inlined
def total_worth(prospects: Record) -> float:
    """In double precision, since two of them are subtracted."""
    total = 0.0
    for goal in range(GOALS):
        total += prospects.worth[goal]
    return total


@helper
def describe_cards(
    spec: Spec,
    table: TableRecord,
    seat: int,
    hand: Hand,
    cards: int,
    reading: Record,
    prospects: Record,
    rows: Array,
) -> None:
    """Write a row for each of the legal `cards`, at the start of `rows`."""
    winners = led = behind = partner_lacks = 0
    if table.trick_size > 0:
        winners = beating(spec, table.trump, table.best_card) & cards
        led = suit_cards(suit_of(table.trick[0]))
        behind = ~winners if spec.side[table.best_seat] != spec.side[seat] else 0
    if spec.sides < spec.players:
        partner_lacks = table.seats[spec.seat_after[seat + 2]].lacks
    hidden_share = ratio(reading.waiting_hidden, max(reading.unseen_total, 1))
    left, start = cards, 0
    while left:
        card, row = lowest_bit(left) & (KINDS - 1), row_at(rows, start)
        left &= left - 1
        start += ACTION_WIDTH
        suit, rank, its_suit = suit_of(card), rank_of(card), suit_cards(suit_of(card))
        clear(row)
        row.legal = row.rank[rank] = 1
        row.bezique_card = flag(has(BEZIQUE_CARDS, card))
        row.twins = _quarters(4 * (hand.count[card] - 1))
        row.unseen_copies = _quarters(2 * reading.unseen[card])
        row.rival_copies = _quarters(4 * reading.rival_known[card])
        own, rivals = _describe_suit(table, hand, reading, hidden_share, suit, row)
        row.own_higher = _quarters(2 * count_in(own << 8, rank))
        outstanding = reading.unseen_above[card] + count_in(rivals << 8, rank)
        row.higher_outstanding = _HALF_ROOTS[np.uint8(outstanding)]
        row.rival_higher = flag(reading.waiting_known & its_suit & ((1 << card) - 1) != 0)
        row.overtake_chance = overtake_probability(reading, card)
        row.void_chance = void_probability(reading, suit)
        if partner_lacks:
            row.partner_void = partner_lacks & its_suit == its_suit

        row.beats_best = flag(has(winners, card))
        row.follows = flag(has(led, card))
        row.cheapest_winner = flag((winners & its_suit) >> card == 1)
        stake = table.trick_points + spec.card_points[card]
        row.stake = ratio(-stake if has(behind, card) else stake, 20)
        if table.stock_size > 0:
            _describe_prospects(prospects, card, row)
    if table.seats[seat].shown_count:
        _describe_shown(table.seats[seat], cards, rows)


@inlined
def _describe_suit(
    table: TableRecord, hand: Hand, reading: Record, hidden_share: float, suit: int, row: Record
) -> tuple[int, int]:
    """Returns the running totals of the suit's cards in the hand, and known with rivals."""
    own = running_totals(word_at(hand.count, suit))
    rivals = running_totals(word_at(reading.rival_known, suit))
    known, unseen = count_in(rivals, 7), reading.unseen_in_suit[suit]
    row.trump = flag(suit == table.trump)
    row.suit_length = _quarters(count_in(own, 7))
    row.suit_honours = _quarters(bit_count(hand.held >> 8 * suit & _HONOURS))
    row.suit_outstanding = _HALF_ROOTS[np.uint8(unseen + known)] * float32(2 / 3)
    row.rival_suit_length = _quarters(known) + _quarters(unseen) * hidden_share
    return own, rivals


@inlined
def _describe_prospects(prospects: Record, card: int, row: Record) -> None:
    write_roots(row.loss, prospects.loss[card], SQUASH, GOALS)
    copy_into(row.chance, prospects.chance[card])
    total = float32(0)
    for goal in range(GOALS):
        total += prospects.loss[card, goal]
    row.total_loss = total * float32(1 / 100)
    if prospects.any_declarable:
        row.declarable = squash(prospects.declarable[card])
        row.declarable_drop = squash(prospects.ready_best - prospects.declarable[card])
        row.declarable_if_beats = row.declarable * row.beats_best


@inlined
def _describe_shown(place: Seat, cards: int, rows: Array) -> None:
    """The copy that would be played is the most worn, as in `hands.most_worn`."""
    worn = _new_wear()
    for index in range(place.shown_count):
        shown = place.shown[index]
        if has(cards, shown.card) and wear(shown) > worn.most[shown.card]:
            worn.most[shown.card] = wear(shown)
            row = row_at(rows, bit_count(cards & ((1 << shown.card) - 1)) * ACTION_WIDTH)
            row.known = 1
            for family in range(FAMILIES):
                row.used[family] = flag(shown.level[family] > 0)


@helper
def describe_declaration(
    spec: Spec,
    table: TableRecord,
    seat: int,
    hand: Hand,
    reading: Record,
    prospects: Record,
    share: int,
    action: int,
    row: Record,
) -> None:
    """Fill a cleared row for a legal declaration, or for `pass`."""
    row.legal = 1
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
                hidden_share = ratio(reading.waiting_hidden, max(reading.unseen_total, 1))
                _describe_suit(table, hand, reading, hidden_share, menu.rows[index].suit, row)

    table_after, hand_after, after = _new_table(), _new_hand(), new_prospects()
    copy_into(table_after, table)
    copy_into(hand_after, hand)
    points = declare(spec, table_after, seat, hand_after, action)
    assess_whole(spec, table_after, seat, hand_after, reading.unseen, share, after)
    row.points = squash(points)
    row.points_below_best = squash(prospects.ready_best - points)
    row.worth_after = squash(total_worth(after) + points - total_worth(prospects))
    row.ready_after = squash(after.ready_total)
    revealed = table_after.seats[seat].shown_count - table.seats[seat].shown_count
    row.cards_revealed = ratio(revealed, 4)
