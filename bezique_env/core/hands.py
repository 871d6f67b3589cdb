"""Cards entering and leaving a hand, and the public list of those that have been seen."""

from bezique_env.compiler.intrinsics import clear, copy_into
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.words import set_word, word_at
from bezique_env.core.card_sets import COURTS, has
from bezique_env.core.layout import (
    FAMILIES,
    NONE,
    Array,
    Hand,
    Seat,
    ShownCard,
    TableRecord,
)
from bezique_env.rules.combinations import MARRIAGES


@inlined
def take(place: Seat, hand: Hand, card: int) -> None:
    hand.count[card] += 1
    hand.held |= 1 << card
    place.hand_size += 1


@inlined
def reveal(table: TableRecord, place: Seat, card: int) -> None:
    """Everybody sees a card that was hidden in this hand."""
    table.unseen[card] -= 1
    place.hides_court &= not has(COURTS, card)


@helper
def add_shown(place: Seat, card: int) -> int:
    index = place.shown_count
    clear(place.shown[index])
    place.shown[index].card = card
    place.shown_count += 1
    return index


@helper
def shown_copies(place: Seat, card: int) -> int:
    copies = 0
    for index in range(place.shown_count):
        copies += place.shown[index].card == card
    return copies


@helper
def unseen_by(table: TableRecord, seat: int, hand: Hand, counts: Array) -> None:
    """Count the cards that a seat cannot place."""
    copy_into(counts, table.unseen)
    place = table.seats[seat]
    for index in range(place.shown_count):
        counts[place.shown[index].card] += 1
    for suit in range(4):
        set_word(counts, suit, word_at(counts, suit) - word_at(hand.count, suit))


@helper
def wear(shown: ShownCard) -> int:
    """Orders twins by how much they have been shown and used. Always above 0."""
    classes = int(shown.scored_seven)
    levels = 0
    for family in range(FAMILIES):
        classes += shown.level[family] > 0
        levels = levels * 8 + shown.level[family]
    return 1 + (shown.face_up * 8 + classes) * 512 + levels


@inlined
def most_worn(place: Seat, card: int) -> int:
    """Which shown copy is played first; of equals, the one shown earliest. NONE for no copy."""
    chosen, most = NONE, 0
    for index in range(place.shown_count):
        if place.shown[index].card == card and wear(place.shown[index]) > most:
            chosen, most = index, wear(place.shown[index])
    return chosen


@inlined
def give_up(table: TableRecord, place: Seat, hand: Hand, card: int, index: int) -> None:
    """Remove the shown copy at `index` from a hand, or a hidden copy for NONE."""
    hand.count[card] -= 1
    hand.held ^= (hand.count[card] == 0) << card
    place.hand_size -= 1
    if index == NONE:
        reveal(table, place, card)
    else:
        _remove_shown(place, index)


@helper
def _remove_shown(place: Seat, gone: int) -> None:
    earlier = (1 << gone) - 1
    for index in range(place.shown_count):
        other = place.shown[index]
        for family in range(FAMILIES):
            group = other.group[family]
            only_married = family == MARRIAGES and other.level[family] == 1
            if has(group, gone) and not only_married:
                group = 0
            other.group[family] = (group & earlier) | (group >> 1 & ~earlier)
    place.shown_count -= 1
    for index in range(gone, place.shown_count):
        copy_into(place.shown[index], place.shown[index + 1])
    clear(place.shown[place.shown_count])
