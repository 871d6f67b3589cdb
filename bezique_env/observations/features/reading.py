"""A seat's reading of the table: card counting shared by the features and the bots."""

from bezique_env.core.card_sets import suit_cards
from bezique_env.core.hands import unseen_by
from bezique_env.core.intrinsics import scratch
from bezique_env.core.jit import helper, inlined
from bezique_env.core.layout import PLAYING, Record, record
from bezique_env.observations.features.prospects import AT_LEAST, share_step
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
def read_table(spec: Record, table: Record, seat: int, hand: Record, out: Record) -> None:
    unseen_by(table, seat, hand, out.unseen)
    for suit in range(4):
        running = 0
        for card in range(8 * suit, 8 * suit + 8):
            out.unseen_above[card] = running
            running += out.unseen[card]
        out.unseen_in_suit[suit] = running
        out.unseen_total += running
    out.waiting_lack = -1
    still_to_play = spec.players - (table.trick_size if table.phase == PLAYING else 0)
    for steps in range(1, spec.players):
        other = spec.seat_after[seat + steps]
        if spec.side[other] == spec.side[seat]:
            continue
        place, is_waiting = table.seats[other], steps < still_to_play
        for index in range(place.shown_count):
            out.rival_known[place.shown[index].card] += 1
            out.waiting_known |= is_waiting << place.shown[index].card
        if is_waiting:
            out.waiting_hidden += place.hand_size - place.shown_count
            out.waiting_lack &= place.lacks
            out.one_lacks |= place.lacks
    out.waiting_share = share_step(out.waiting_hidden, out.unseen_total)


@inlined
def _chance_held(reading: Record, cards: int, unseen: int) -> float:
    if reading.waiting_known & cards:
        return 1.0
    if cards & ~reading.waiting_lack == 0:
        return 0.0
    return AT_LEAST[reading.waiting_share, min(unseen, AT_LEAST.shape[1] - 1), 1]


@inlined
def overtake_chance(reading: Record, card: int) -> float:
    """That an opponent yet to play holds a higher card of the suit."""
    higher = suit_cards(card >> 3) & ((1 << card) - 1)
    return _chance_held(reading, higher, reading.unseen_above[card])


@inlined
def suit_chance(reading: Record, suit: int) -> float:
    """That an opponent yet to play holds the suit; 0 for no suit."""
    return _chance_held(reading, suit_cards(suit), reading.unseen_in_suit[suit])


@inlined
def void_chance(reading: Record, suit: int) -> float:
    """That an opponent yet to play has none of the suit."""
    cards = suit_cards(suit)
    return 1.0 if reading.one_lacks & cards == cards else 1 - suit_chance(reading, suit)
