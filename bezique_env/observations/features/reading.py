"""A seat's reading of the table: card counting shared by the features and the bots."""

import numpy as np

from bezique_env.compiler.intrinsics import scratch
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.words import count_in, running_totals, set_word, word_at
from bezique_env.core.card_sets import suit_cards
from bezique_env.core.hands import unseen_by
from bezique_env.core.layout import PLAYING, Hand, Record, Spec, TableRecord, record
from bezique_env.observations.features.prospects import MOST_COPIES, at_least, share_step
from bezique_env.rules.cards import KINDS

new_reading = scratch(
    record(
        ("unseen_total", "i8"),
        ("waiting_known", "i8"),  # cards seen with the opponents who have yet to play
        ("waiting_hidden", "i8"),  # how many more those opponents hold
        ("waiting_share", "i8"),
        ("waiting_lack", "i8"),  # cards that none of them can hold
        ("one_lacks", "i8"),  # cards that some one of them cannot hold
        ("unseen", "i1", (KINDS,)),
        ("unseen_above", "i1", (KINDS,)),  # higher cards of the same suit
        ("unseen_in_suit", "i1", (4,)),
        ("rival_known", "i1", (KINDS,)),
    )
)


@helper
def read_table(spec: Spec, table: TableRecord, seat: int, hand: Hand, out: Record) -> None:
    unseen_by(table, seat, hand, out.unseen)
    out.waiting_lack = -1
    still_to_play = spec.players - table.trick_size * (table.phase == PLAYING)
    for steps in range(1, spec.players):
        other = spec.seat_after[seat + steps]
        if spec.side[other] == spec.side[seat]:
            continue
        place, known = table.seats[other], 0
        for index in range(place.shown_count):
            out.rival_known[place.shown[index].card] += 1
            known |= 1 << place.shown[index].card
        if_waiting = -np.int64(steps < still_to_play)  # every bit, or none
        out.waiting_known |= known & if_waiting
        out.waiting_hidden += (place.hand_size - place.shown_count) & if_waiting
        out.waiting_lack &= place.lacks | ~if_waiting
        out.one_lacks |= place.lacks & if_waiting
    total = 0
    for suit in range(4):
        running = running_totals(word_at(out.unseen, suit))
        set_word(out.unseen_above, suit, running << 8)
        out.unseen_in_suit[suit] = count_in(running, 7)
        total += count_in(running, 7)
    out.unseen_total = total
    out.waiting_share = share_step(out.waiting_hidden, total)


@inlined
def _probability_held(reading: Record, cards: int, unseen: int, is_ruled_out: bool) -> float:
    """Certainty is a need for no copies, and impossibility a need for one of none."""
    is_possible = (cards & ~reading.waiting_lack != 0) & (not is_ruled_out)
    wanted = (reading.waiting_known & cards == 0) | is_ruled_out
    return np.float64(
        at_least(reading.waiting_share, min(unseen, MOST_COPIES) * is_possible, wanted)
    )


@inlined
def overtake_probability(reading: Record, card: int) -> float:
    """That an opponent yet to play holds a higher card of the suit."""
    higher = suit_cards(card >> 3) & ((1 << card) - 1)
    return _probability_held(reading, higher, reading.unseen_above[card], False)


@inlined
def suit_probability(reading: Record, suit: int) -> float:
    """That an opponent yet to play holds the suit; 0 for no suit."""
    return _probability_held(reading, suit_cards(suit), reading.unseen_in_suit[suit], False)


@inlined
def void_probability(reading: Record, suit: int) -> float:
    """That an opponent yet to play has none of the suit."""
    cards = suit_cards(suit)
    is_void = reading.one_lacks & cards == cards
    return 1 - _probability_held(reading, cards, reading.unseen_in_suit[suit], is_void)
