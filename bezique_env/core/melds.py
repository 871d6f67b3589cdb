"""Which declarations a hand may make, and which copies each one takes.

A copy is named by its place among the seat's shown cards, or by `HIDDEN + card` if unseen.
"""

from bezique_env.compiler.intrinsics import bit_count, highest_bit, lowest_bit
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.words import places_with
from bezique_env.core.card_sets import COURTS, has, rank_of, rank_total, suit_of, sum_of_suits
from bezique_env.core.hands import add_shown, give_up, reveal, shown_copies, take, wear
from bezique_env.core.layout import NONE, Hand, MenuRow, Record, Seat, ShownCard, Spec, TableRecord
from bezique_env.rules import MAX_HAND
from bezique_env.rules.actions import EXCHANGE_SEVEN
from bezique_env.rules.cards import KINDS, SEVEN

HIDDEN = MAX_HAND


@inlined
def menu_of(spec: Spec, table: TableRecord) -> Record:
    return spec.menus[table.trump + 1]


@inlined
def may_serve(spec: Spec, shown: ShownCard, row: MenuRow) -> bool:
    """Only at a higher level; under re-scoring also at its own, once its combination is broken."""
    level = shown.level[row.family]
    if level == row.level:
        return spec.rescoring and (row.by_pairing or shown.group[row.family] == 0)
    return level < row.level


@helper
def declarations(spec: Spec, table: TableRecord, seat: int, hand: Hand) -> int:
    """The set of declarations open to this hand if it wins a trick, without `pass`."""
    place, menu = table.seats[seat], menu_of(spec, table)
    found, holding = 0, hand.held | places_with(sum_of_suits(hand.count), 4) << KINDS
    candidates = 0
    for index in range(menu.size):
        candidates |= (menu.needs[index] & ~holding == 0) << index
    while candidates:
        row = menu.rows[lowest_bit(candidates)]
        candidates &= candidates - 1
        found |= can_declare(spec, place, hand, row) << row.action
    if can_exchange(spec, table, place, hand):
        found |= 1 << EXCHANGE_SEVEN
    return found


@helper
def can_declare(spec: Spec, place: Seat, hand: Hand, row: MenuRow) -> bool:
    any_new = False
    for number in range(row.part_count):
        part = row.parts[number]
        usable = new = rank_total(hand.count, part.rank, part.cards)
        for index in range(place.shown_count):
            shown = place.shown[index]
            if has(part.cards, shown.card):
                usable -= not may_serve(spec, shown, row)
                new -= shown.level[row.family] > 0
        if usable < part.copies:
            return False
        any_new |= new > 0
    return any_new or (row.by_pairing and _couple(place, hand, row)[0] != NONE)


@inlined
def can_exchange(spec: Spec, table: TableRecord, place: Seat, hand: Hand) -> bool:
    if table.turn_up == NONE or spec.seven_points == 0:
        return False
    unscored = hand.count[8 * table.trump + SEVEN]
    if unscored > 0:
        for index in range(place.shown_count):
            unscored -= place.shown[index].scored_seven
    return unscored > 0


@helper
def declare(spec: Spec, table: TableRecord, seat: int, hand: Hand, action: int) -> int:
    """Make a legal declaration and return its points."""
    place, menu = table.seats[seat], menu_of(spec, table)
    if action == EXCHANGE_SEVEN:
        _exchange(table, place, hand)
        return spec.seven_points
    index = 0
    while menu.rows[index].action != action:
        index += 1
    row = menu.rows[index]
    if row.by_pairing:
        chosen = _marry(table, place, hand, row)
    else:
        chosen = _choose_copies(spec, table, place, hand, row)
    for index in range(place.shown_count):
        if has(chosen, index):
            shown = place.shown[index]
            shown.face_up = True
            shown.level[row.family] = row.level
            spouses = shown.group[row.family] if row.by_pairing else 0
            shown.group[row.family] = chosen | spouses
    if table.trump == NONE:
        table.trump = row.suit
    return row.points


@helper
def _exchange(table: TableRecord, place: Seat, hand: Hand) -> None:
    seven, taken = 8 * table.trump + SEVEN, table.turn_up
    given = NONE
    for index in range(place.shown_count - 1, -1, -1):
        if place.shown[index].card == seven and not place.shown[index].scored_seven:
            given = index
    give_up(table, place, hand, seven, given)
    take(place, hand, taken)
    place.shown[add_shown(place, taken)].scored_seven = rank_of(taken) == SEVEN
    place.carte_blanche = place.carte_blanche and not has(COURTS, taken)
    table.turn_up = seven


@helper
def _shown_place(table: TableRecord, place: Seat, copy: int) -> int:
    if copy < HIDDEN:
        return copy
    reveal(table, place, copy - HIDDEN)
    return add_shown(place, copy - HIDDEN)


@helper
def _choose_copies(spec: Spec, table: TableRecord, place: Seat, hand: Hand, row: MenuRow) -> int:
    """Show the copies that a combination takes, and return the set of their places."""
    # If used copies could fill every part, the first part that has a new one must take it.
    short_part = NONE
    for number in range(row.part_count - 1, -1, -1):
        part = row.parts[number]
        if _best_copy(spec, table, place, hand, row, part, ~_used(spec, place, row, part)) != NONE:
            short_part = number
    for number in range(row.part_count):
        if bit_count(_used(spec, place, row, row.parts[number])) < row.parts[number].copies:
            short_part = NONE
    chosen = 0
    for number in range(row.part_count):
        part = row.parts[number]
        for taken in range(part.copies):
            allowed = ~chosen
            if number == short_part and taken == part.copies - 1:
                allowed &= ~_used(spec, place, row, part)
            copy = _best_copy(spec, table, place, hand, row, part, allowed)
            chosen |= 1 << _shown_place(table, place, copy)
    return chosen


@helper
def _used(spec: Spec, place: Seat, row: MenuRow, part: Record) -> int:
    """The places of the copies that have served in the class and may serve in this part."""
    places = 0
    for index in range(place.shown_count):
        shown = place.shown[index]
        if has(part.cards, shown.card) and shown.level[row.family] and may_serve(spec, shown, row):
            places |= 1 << index
    return places


@helper
def _best_copy(
    spec: Spec,
    table: TableRecord,
    place: Seat,
    hand: Hand,
    row: MenuRow,
    part: Record,
    allowed: int,
) -> int:
    """Highest served in the class, then face up, plain before trump, S H D C, then most worn."""
    best, best_rank = NONE, -1
    cards = part.cards & hand.held
    while cards:
        card = lowest_bit(cards)
        cards &= cards - 1
        suit_order = (suit_of(card) != table.trump) * 4 + 3 - suit_of(card)
        if hand.count[card] > shown_copies(place, card) and suit_order << 16 > best_rank:
            best, best_rank = HIDDEN + card, suit_order << 16
        for index in range(place.shown_count):
            shown = place.shown[index]
            if shown.card == card and has(allowed, index) and may_serve(spec, shown, row):
                service = shown.level[row.family] * 2 + shown.face_up
                rank = (service * 8 + suit_order) << 16 | wear(shown)
                if rank > best_rank:
                    best, best_rank = index, rank
    return best


@helper
def _marry(table: TableRecord, place: Seat, hand: Hand, row: MenuRow) -> int:
    king, queen = _couple(place, hand, row)
    king, queen = _shown_place(table, place, king), _shown_place(table, place, queen)
    return 1 << king | 1 << queen


@helper
def _couple(place: Seat, hand: Hand, row: MenuRow) -> tuple[int, int]:
    """An unmarried pairing: most cards face up, then the most worn king, then queen."""
    kings = _suitors(place, hand, row, highest_bit(row.parts[0].cards))
    all_queens = _suitors(place, hand, row, highest_bit(row.parts[1].cards))
    best_king, best_queen, best_rank = NONE, NONE, -1
    while kings:
        king = lowest_bit(kings)
        kings &= kings - 1
        queens = all_queens & ~(place.shown[king].group[row.family] if king < HIDDEN else 0)
        while queens:
            queen = lowest_bit(queens)
            queens &= queens - 1
            rank = 0
            if king < HIDDEN:
                rank += place.shown[king].face_up << 32 | wear(place.shown[king]) << 16
            if queen < HIDDEN:
                rank += place.shown[queen].face_up << 32 | wear(place.shown[queen])
            if rank > best_rank:
                best_king, best_queen, best_rank = king, queen, rank
    return best_king, best_queen


@helper
def _suitors(place: Seat, hand: Hand, row: MenuRow, card: int) -> int:
    """The set of a card's copies that have served no higher than a marriage."""
    copies = (hand.count[card] > shown_copies(place, card)) << (HIDDEN + card)
    for index in range(place.shown_count):
        shown = place.shown[index]
        if shown.card == card and shown.level[row.family] <= row.level:
            copies |= 1 << index
    return copies
