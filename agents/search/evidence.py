"""What the play so far says about another seat's hidden cards: the belief network's inputs.

A player who throws a king had nothing cheaper to throw, and one who lets an ace go could not take
it. Each such clue is about a set of cards, and fades as the seat draws new ones.
"""

import numpy as np

from bezique_env import Views
from bezique_env.compiler.intrinsics import lowest_bit, overlay, scratch
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.card_sets import ACES, ALL_CARDS, has, rank_of, suit_cards, suit_of
from bezique_env.core.hands import unseen_by
from bezique_env.core.layout import (
    DECLARING,
    NONE,
    Array,
    Record,
    Spec,
    TableRecord,
    ViewRecord,
    record,
)
from bezique_env.core.past import split_event
from bezique_env.core.tricks import beating
from bezique_env.rules.actions import FIRST_COMBINATION
from bezique_env.rules.cards import JACK, KINDS, KING, NINE, QUEEN, SEVEN, TEN, card_id
from bezique_env.rules.combinations import COMBINATIONS

(
    _PLAYED,
    _CHEAPER_THAN_LEAD,
    _DEARER_THAN_LEAD,
    _CHEAPER_THAN_WASTE,
    _CHEAPER_THAN_SACRIFICE,
    _WOULD_HAVE_TAKEN,
    _WOULD_HAVE_TAKEN_BRISQUE,
    _CHEAPER_TAKER,
    _DEARER_TAKER,
    _SAME_RANK,
    _SAME_SUIT,
    _COMBINES,
    _CLUES,
) = range(13)
_LED, _YIELDED, _TOOK, _SITUATIONS = range(4)
_CLASSES = 8  # of a card played: see `_class_of`
_FADE = 0.75  # what is left of a clue after a trick
_BEZIQUE = 1 << card_id("QS") | 1 << card_id("JD")
_SEQUENCE = (1 << NINE) - 1  # in the first suit
_SUIT_DECLARED = np.array([*(combination.suit for combination in COMBINATIONS), NONE])

CARD_INPUTS = record(
    ("clue_weight", "f4", (_CLUES,)),
    ("clue_freshness", "f4", (_CLUES,)),  # of the latest clue of each sort
    ("rank", "f4", (8,)),
    *(
        (name, "f4")
        for name in (
            "trump",
            "bezique",
            "unplaced",  # copies that the observer cannot place
            "unseen",  # copies that the table has not seen
            "shown",  # copies seen in this seat's hand
            "shown_partners",
            "shown_of_rank",
            "unseen_partners",
            "unplaced_partners",
            "unseen_of_rank",
            "unplaced_of_suit",
        )
    ),
)
SEAT_INPUTS = record(
    ("plays", "f4", (_SITUATIONS, _CLASSES)),
    ("recent_plays", "f4", (_SITUATIONS, _CLASSES)),
    ("replies", "f4", (3, 3)),  # yielded, took or trumped; a brisque, a court or a low card
    ("declared", "f4", (2,)),  # the weight and the freshness of its declarations
    ("declined", "f4", (2,)),  # the same for the tricks that it took and declared nothing
    *(
        (name, "f4")
        for name in (
            "has_history",
            "settled",  # how far the first hand has been sorted out
            "tricks",
            "rounds",
            "lateness",
            "hidden",
            "in_trick",
            "no_trumps",
            "seven_is_up",
            "partner",
            "extra_players",
            "packs",
            "rescoring",
            "king_points",
        )
    ),
)
CARD_WIDTH, SEAT_WIDTH = CARD_INPUTS.itemsize // 4, SEAT_INPUTS.itemsize // 4
_card_at, _seat_at = overlay(CARD_INPUTS), overlay(SEAT_INPUTS)
_new_counts = scratch(record(("unplaced", "i1", (KINDS,)), ("shown", "i1", (KINDS,))))


def evidence(views: Views) -> tuple[Array, Array]:
    """The inputs about each other seat, from the observer's next on.

    They are [views, others, kinds, CARD_WIDTH] and [views, others, SEAT_WIDTH].
    """
    shape = (len(views), views.rules.players - 1)
    cards = np.zeros((shape[0] * shape[1], KINDS * CARD_WIDTH), np.float32)
    seats = np.zeros((shape[0] * shape[1], SEAT_WIDTH), np.float32)
    _describe_all(views.specs, views.records, cards, seats)
    return cards.reshape(*shape, KINDS, CARD_WIDTH), seats.reshape(*shape, SEAT_WIDTH)


@kernel
def _describe_all(specs: Array, views: Array, cards: Array, seats: Array) -> None:
    spec = specs[0]
    for row in range(len(views)):
        for steps in range(1, spec.players):
            index, view = row * (spec.players - 1) + steps - 1, views[row]
            seat, about_seat = spec.seat_after[view.seat + steps], _seat_at(seats[index], 0)
            _describe_table(spec, view, seat, cards[index], about_seat)
            _read_play(spec, view.table, seat, cards[index], about_seat)


@helper
def _describe_table(spec: Spec, view: ViewRecord, seat: int, cards: Array, out: Record) -> None:
    table, counts = view.table, _new_counts()
    place = table.seats[seat]
    unseen_by(table, view.seat, view.hand, counts.unplaced)
    for index in range(place.shown_count):
        counts.shown[place.shown[index].card] += 1
    packs = spec.deck_size / KINDS
    for card in range(KINDS):
        one, partners = _card_at(cards, card * CARD_WIDTH), _partners(table.trump, card)
        one.rank[rank_of(card)] = 1
        one.trump, one.bezique = suit_of(card) == table.trump, has(_BEZIQUE, card)
        one.unplaced, one.unseen = counts.unplaced[card] / packs, table.unseen[card] / packs
        one.shown = counts.shown[card]
        one.shown_partners = _total(counts.shown, partners) / 2
        one.shown_of_rank = _total(counts.shown, ACES << rank_of(card)) / 2
        one.unseen_partners = min(_total(table.unseen, partners), 4) / 2
        one.unplaced_partners = min(_total(counts.unplaced, partners), 4) / 2
        one.unseen_of_rank = min(_total(table.unseen, ACES << rank_of(card)), 8) / 4
        one.unplaced_of_suit = min(_total(counts.unplaced, suit_cards(suit_of(card))), 16) / 8
    rounds = table.stock_size / spec.players
    tricks = spec.deck_size / spec.players - spec.hand_size - rounds
    out.has_history = table.event_count >= tricks * spec.players
    out.settled, out.tricks = min(tricks / 8, 1), min(tricks / 24, 1.5)
    out.rounds, out.lateness = min(rounds / 24, 1.5), 1 / max(rounds, 1)
    out.hidden = (place.hand_size - place.shown_count) / 8
    out.in_trick = place.hand_size < table.seats[view.seat].hand_size
    out.no_trumps = table.trump == NONE
    out.seven_is_up = table.turn_up != NONE and rank_of(table.turn_up) == SEVEN
    out.partner = spec.side[seat] == spec.side[view.seat]
    out.extra_players, out.packs = (spec.players - 2) / 2, packs / 4
    out.rescoring, out.king_points = spec.rescoring, spec.card_points[KING] / 4


@helper
def _read_play(spec: Spec, table: TableRecord, seat: int, cards: Array, out: Record) -> None:
    age = 0  # of the trick being read, in tricks
    for index in range(table.event_count):
        age += split_event(table.events[index])[1] < FIRST_COMBINATION
    age //= spec.players
    trump = table.trump if spec.has_turn_up or not out.has_history else NONE
    position, best, best_seat, is_silent = 0, 0, NONE, False
    for index in range(table.event_count):
        mover, action = split_event(table.events[index])
        if action >= FIRST_COMBINATION:
            if trump == NONE:
                trump = _SUIT_DECLARED[action - FIRST_COMBINATION]
            if mover == seat:
                _remember(out.declared, age)
            is_silent = False
            continue
        if is_silent:
            _remember(out.declined, age)
        takers = beating(spec, trump, best) if position else ALL_CARDS
        if mover == seat:
            _note_card(trump, action, best if position else NONE, takers, age, cards, out)
        if has(takers, action):
            best, best_seat = action, mover
        position = (position + 1) % spec.players
        age -= position == 0
        is_silent = position == 0 and best_seat == seat
    if is_silent and table.phase != DECLARING:
        _remember(out.declined, 0)


@helper
def _note_card(
    trump: int, card: int, best: int, takers: int, age: int, cards: Array, out: Record
) -> None:
    """The seat played `card` to a trick that `best` was winning, which is NONE for a lead."""
    cheaper, is_trump = _cheaper(trump, card), suit_of(card) == trump
    dearer = ALL_CARDS & ~cheaper & ~(1 << card)
    situation = _LED if best == NONE else _TOOK if has(takers, card) else _YIELDED
    out.plays[situation, _class_of(trump, card)] += 0.25
    out.recent_plays[situation, _class_of(trump, card)] += _FADE**age
    if situation == _LED:
        _add_clue(cards, _CHEAPER_THAN_LEAD, cheaper, age)
        _add_clue(cards, _DEARER_THAN_LEAD, dearer, age)
    else:
        worth = (rank_of(best) > TEN) + (rank_of(best) > JACK)
        out.replies[(situation == _TOOK) * (1 + is_trump), worth] += 0.25
    if situation == _YIELDED:
        is_waste = rank_of(card) >= NINE and not is_trump
        _add_clue(cards, _CHEAPER_THAN_WASTE if is_waste else _CHEAPER_THAN_SACRIFICE, cheaper, age)
        is_brisque = rank_of(best) <= TEN
        _add_clue(
            cards, _WOULD_HAVE_TAKEN_BRISQUE if is_brisque else _WOULD_HAVE_TAKEN, takers, age
        )
    if situation == _TOOK:
        _add_clue(cards, _CHEAPER_TAKER, takers & cheaper, age)
        _add_clue(cards, _DEARER_TAKER, takers & dearer, age)
    _add_clue(cards, _PLAYED, 1 << card, age)
    _add_clue(cards, _SAME_RANK, ACES << rank_of(card), age)
    _add_clue(cards, _SAME_SUIT, suit_cards(suit_of(card)), age)
    _add_clue(cards, _COMBINES, _partners(trump, card), age)


@helper
def _add_clue(cards: Array, clue: int, about: int, age: int) -> None:
    weight, freshness = _FADE**age, _freshness(age)
    while about:
        one = _card_at(cards, lowest_bit(about) * CARD_WIDTH)
        about &= about - 1
        one.clue_weight[clue] += weight
        one.clue_freshness[clue] = freshness


@inlined
def _remember(weight_and_freshness: Array, age: int) -> None:
    weight_and_freshness[0] += _FADE**age
    weight_and_freshness[1] = _freshness(age)


@inlined
def _freshness(age: int) -> float:
    return 3 / (3 + age)


@inlined
def _class_of(trump: int, card: int) -> int:
    """Plain A, T, K or Q, J and lower; a bezique card; a high trump and a low one."""
    rank = rank_of(card)
    if suit_of(card) == trump:
        return 6 + (rank >= NINE)
    return 5 if has(_BEZIQUE, card) else min(rank, NINE) - (rank >= QUEEN)


@inlined
def _cheaper(trump: int, card: int) -> int:
    """Plain cards are cheaper than trumps, and lower ranks than higher."""
    lower, trumps = ACES * (0xFE << rank_of(card) & 0xFF), suit_cards(trump)
    return lower | ALL_CARDS & ~trumps if has(trumps, card) else lower & ~trumps


@helper
def _partners(trump: int, card: int) -> int:
    """The cards with which this one makes a marriage, a bezique or the trump sequence."""
    suit, found = suit_of(card), _BEZIQUE * has(_BEZIQUE, card)
    if suit == trump and rank_of(card) < NINE:
        found |= _SEQUENCE << 8 * suit
    elif KING <= rank_of(card) <= QUEEN:
        found |= (1 << KING | 1 << QUEEN) << 8 * suit
    return found & ~(1 << card)


@helper
def _total(counts: Array, among: int) -> int:
    total = 0
    while among:
        total += counts[lowest_bit(among)]
        among &= among - 1
    return total
