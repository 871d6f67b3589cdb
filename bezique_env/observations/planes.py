"""The `planes` encoding: int8 counts of each kind of card, then a block for each seat.

Seats are counted from the observer: block 0 is its own, block 1 the next to play.
"""

import numpy as np

from bezique_env.compiler.intrinsics import clear, copy_into, expand_bits, lowest_bit, overlay
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.layout import DECLARING, FAMILIES, NONE, OVER, Array, Record
from bezique_env.observations.pieces import Piece, record_of, total_size
from bezique_env.rules import MAX_HAND, MAX_PACKS
from bezique_env.rules.actions import ACTION_COUNT
from bezique_env.rules.cards import KINDS
from bezique_env.rules.combinations import MARRIAGES

VERSION = 1
_PLANE = (KINDS,)

COMMON_PIECES = (
    Piece("hand", _PLANE, 0, MAX_PACKS, "the observer's cards"),
    Piece("played", _PLANE, 0, MAX_PACKS, "cards played in this deal, this trick's included"),
    Piece("turn_up", _PLANE, 0, 1, "the turn-up"),
    Piece("trump", (4,), 0, 1, "the trump suit, if any"),
    Piece("declaring", (), 0, 1, "a trick's winner is choosing a declaration"),
    Piece("endgame", (), 0, 1, "the stock is gone"),
    Piece("stock", (2,), 0, 31, "cards left with the turn-up: tens, units"),
    Piece("target", (2,), 0, 127, "thousands and hundreds of a match's target; 0 for one deal"),
)
SEAT_PIECES = (
    Piece("known", _PLANE, 0, MAX_PACKS, "its cards that everybody has seen"),
    Piece("face_up", _PLANE, 0, MAX_PACKS, "its declared cards"),
    Piece("used", (FAMILIES, KINDS), 0, MAX_PACKS, "copies used in marriages, beziques, fours"),
    Piece("raised", _PLANE, 0, 6 * MAX_PACKS, "levels above the first at which they served"),
    Piece("renewable", _PLANE, 0, 3 * MAX_PACKS, "re-scoring: uses in broken combinations"),
    Piece("lacks", _PLANE, 0, 1, "cards that the endgame's duties prove it does not hold"),
    Piece("trick", _PLANE, 0, 1, "its card in this trick"),
    Piece("score", (4,), 0, 127, "its side's thousands (at most 127), hundreds, tens, units"),
    Piece("brisques", (2,), 0, 9, "aces and tens that its side has taken: tens, units"),
    Piece("hand_size", (), 0, MAX_HAND, "cards in its hand"),
    Piece("to_move", (), 0, 1, "it must decide now"),
    Piece("leads", (), 0, 1, "it led, or leads, this trick"),
    Piece("deals", (), 0, 1, "it is the dealer"),
    Piece("carte_blanche", (), 0, 1, "its carte blanche is running"),
)
_COMMON_SIZE, _SEAT_SIZE = total_size(COMMON_PIECES), total_size(SEAT_PIECES)
_common_at = overlay(record_of(COMMON_PIECES, np.int8))
_seat_at = overlay(record_of(SEAT_PIECES, np.int8))
_digits_at = overlay(np.dtype([("pair", np.int16)]))
_DIGIT_PAIRS = (
    np.array([divmod(number, 10) for number in range(400)], np.int8).view(np.int16).ravel()
)


def pieces(players: int) -> tuple[Piece, ...]:
    blocks = (p._replace(name=f"{p.name}_{seat}") for seat in range(players) for p in SEAT_PIECES)
    return (*COMMON_PIECES, *blocks)


@helper
def write_planes(
    spec: Record, table: Record, observer: int, hand: Record, out: Array, start: int
) -> None:
    """Encode into the flat data of `out`, from `start` on."""
    common = _common_at(out, start)
    clear(common)
    copy_into(common.hand, hand.count)
    copy_into(common.played, table.played)
    if table.turn_up != NONE:
        common.turn_up[table.turn_up] = 1
    if table.trump != NONE:
        common.trump[table.trump] = 1
    common.declaring = table.phase == DECLARING
    common.endgame = table.stock_size == 0
    _write_digits(common.stock, table.stock_size)
    if not table.single_deal:
        _write_digits(common.target, spec.target // 100)
    shown = 0
    for steps in range(spec.players):
        seat = spec.seat_after[observer + steps]
        _write_seat(spec, table, seat, _seat_at(out, start + _COMMON_SIZE + steps * _SEAT_SIZE))
        shown |= ((1 << table.seats[seat].shown_count) - 1) << steps * MAX_HAND
    for position in range(table.trick_size):
        steps = spec.seat_after[spec.seat_after[table.leader + position] + spec.players - observer]
        _seat_at(out, start + _COMMON_SIZE + steps * _SEAT_SIZE).trick[table.trick[position]] = 1
    # One loop for all the seats, and last, since a processor cannot guess where it ends.
    while shown:
        steps, index = lowest_bit(shown) // MAX_HAND, lowest_bit(shown) % MAX_HAND
        shown &= shown - 1
        block = _seat_at(out, start + _COMMON_SIZE + steps * _SEAT_SIZE)
        _write_shown(spec, table.seats[spec.seat_after[observer + steps]].shown[index], block)


@inlined
def _write_seat(spec: Record, table: Record, seat: int, block: Record) -> None:
    place = table.seats[seat]
    clear(block)
    if place.lacks:
        expand_bits(block.lacks, 0, place.lacks, KINDS)
    _write_digits(block.score, table.scores[spec.side[seat]])
    _write_digits(block.brisques, table.brisques[spec.side[seat]])
    block.hand_size = place.hand_size
    block.to_move = (table.to_move == seat) & (table.phase != OVER)
    block.leads = table.leader == seat
    block.deals = table.dealer == seat
    block.carte_blanche = place.carte_blanche


@inlined
def _write_shown(spec: Record, shown: Record, block: Record) -> None:
    card, raised = shown.card, 0
    block.known[card] += 1
    block.face_up[card] += shown.face_up
    for family in range(FAMILIES):
        level = shown.level[family]
        block.used[family, card] += level > 0
        raised += level - (level > 0)
    block.raised[card] += raised
    for family in range(FAMILIES if spec.rescoring else 0):
        if shown.level[family] > (family == MARRIAGES):
            block.renewable[card] += shown.group[family] == 0


@inlined
def _write_digits(digits: Array, number: int) -> None:
    """Two or four decimal digits keep a count exact and every input small."""
    rest = np.uint32(number)
    if len(digits) == 4:
        _digits_at(digits, 2).pair = _DIGIT_PAIRS[rest % np.uint32(100)]
        rest = np.uint32(rest // np.uint32(100))
    if rest < len(_DIGIT_PAIRS):
        _digits_at(digits, 0).pair = _DIGIT_PAIRS[rest]
    else:
        digits[0], digits[1] = min(rest // np.uint32(10), 127), rest % np.uint32(10)


@kernel
def encode_views(specs: Array, views: Array, out: Array) -> None:
    for row in range(len(views)):
        view = views[row]
        write_planes(specs[0], view.table, view.seat, view.hand, out, row * out.shape[1])


@kernel
def encode_seats(specs: Array, states: Array, rows: Array, seats: Array, out: Array) -> None:
    """Encode what `seats` see of the games in `rows`. A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        state = states[rows[index]]
        seat = state.table.to_move if seats[index] == NONE else seats[index]
        write_planes(specs[0], state.table, seat, state.hands[seat], out, index * out.shape[1])


@kernel
def write_masks(views: Array, masks: Array) -> None:
    for row in range(len(views)):
        expand_bits(masks, row * ACTION_COUNT, views[row].legal, ACTION_COUNT)
