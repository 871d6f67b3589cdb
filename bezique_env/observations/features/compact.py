"""The `compact` encoding: the legal actions' rows of `features`, their ids, and the table.

That is all that a network which scores actions needs, in a sixth of the space.
"""

import numpy as np

from bezique_env.compiler.intrinsics import bit_count, clear, float32, lowest_bit, overlay
from bezique_env.compiler.jit import helper, inlined, kernel, vectorised
from bezique_env.compiler.memory import CACHE_LINE, prefetch
from bezique_env.compiler.simd import LANES, any_beyond
from bezique_env.core.card_sets import ALL_CARDS
from bezique_env.core.layout import NONE, Array, Hand, Spec, TableRecord
from bezique_env.core.prefetching import prefetch_table
from bezique_env.observations.features.action_rows import (
    describe_cards,
    describe_declaration,
    row_at,
)
from bezique_env.observations.features.layout import ACTION_WIDTH, LIMIT, TABLE_PIECES, TABLE_WIDTH
from bezique_env.observations.features.prospects import (
    assess,
    larger,
    new_prospects,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import new_reading, read_table
from bezique_env.observations.features.table_row import describe_table
from bezique_env.observations.pieces import Piece, record_of
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT

VERSION = 1

_IDS = np.array([*range(64), NONE], np.float32)  # by `lowest_bit`: 64 for an empty set
_STRIP = ACTION_WIDTH // LANES * LANES  # whole vectors, and no longer than one row
_table_at = overlay(record_of(TABLE_PIECES, np.float32))


def slots(rules: Rules) -> int:
    """The most actions that can be legal at once: as many as a full hand has cards.

    A trick's winner holds one card fewer, and may pass, so it is enough that a hand never has more
    declarations than cards. Charge each to cards of its own. The aces pay for their fours, the
    tens for theirs and for sequences, and a seven for its exchange. The queens and the jacks pay
    for their own fours, and for half of each bezique. The kings pay for marriages and their fours;
    they fall one short only with four marriages, and then the queens have one to spare.
    """
    return rules.hand_size


def pieces(rules: Rules) -> tuple[Piece, ...]:
    """The layout under some rules, all float32."""
    count = slots(rules)
    return (
        Piece("rows", (count, ACTION_WIDTH), -LIMIT, LIMIT, "each legal action's features"),
        Piece("actions", (count,), NONE, ACTION_COUNT - 1, "their ids; -1 for a spare slot"),
        Piece("table", (TABLE_WIDTH,), -LIMIT, LIMIT, "the table features"),
    )


@inlined
def slots_in(size: int) -> int:
    return (size - TABLE_WIDTH) // (ACTION_WIDTH + 1)


@vectorised
def clip(numbers: Array) -> None:
    limit = float32(LIMIT)
    for index in range(len(numbers)):
        number = larger(numbers[index], -limit)
        numbers[index] = number if number < limit else limit


@inlined
def _prefetch_next(out: Array, quarter: int) -> None:
    """Prefetch a quarter of the memory after `out`, so that the next view need not wait."""
    for offset in range((4 + quarter) * len(out), (5 + quarter) * len(out), CACHE_LINE):
        prefetch(row_at(out, 0), offset)


@helper
def _write(spec: Spec, table: TableRecord, seat: int, hand: Hand, legal: int, out: Array) -> None:
    count, table_start = slots_in(len(out)), len(out) - TABLE_WIDTH
    clear(_table_at(out, table_start))
    actions, left = out[table_start - count : table_start], legal
    for slot in range(count):
        actions[slot] = _IDS[lowest_bit(left)]
        left &= left - 1
    legal ^= left  # whatever a state holds, never write beyond the slots

    reading, prospects = new_reading(), new_prospects()
    read_table(spec, table, seat, hand, reading)
    _prefetch_next(out, 0)
    share = share_step(useful_draws(spec, table), reading.unseen_total)
    assess(spec, table, seat, hand, reading.unseen, share, prospects)
    _prefetch_next(out, 1)
    if legal & ALL_CARDS:
        describe_cards(spec, table, seat, hand, legal & ALL_CARDS, reading, prospects, out)
    else:
        for slot in range(bit_count(legal)):
            action, row = int(actions[slot]), row_at(out, slot * ACTION_WIDTH)
            clear(row)
            describe_declaration(spec, table, seat, hand, reading, prospects, share, action, row)
    for slot in range(bit_count(legal), count):
        clear(row_at(out, slot * ACTION_WIDTH))
    _prefetch_next(out, 2)
    describe_table(spec, table, seat, hand, reading, prospects, _table_at(out, table_start))
    _prefetch_next(out, 3)


@inlined
def _is_any_beyond(out: Array, start: int, stop: int) -> bool:
    is_beyond = any_beyond(out, stop - _STRIP, LIMIT, _STRIP)
    for first in range(start, stop - _STRIP, _STRIP):
        is_beyond |= any_beyond(out, first, LIMIT, _STRIP)
    return is_beyond


@helper
def _limit(out: Array) -> None:
    """Numbers seldom need clipping, and looking is faster than writing."""
    count, table_start = slots_in(len(out)), len(out) - TABLE_WIDTH
    if _is_any_beyond(out, 0, count * ACTION_WIDTH) | _is_any_beyond(out, table_start, len(out)):
        clip(out[: count * ACTION_WIDTH])
        clip(out[table_start:])


@inlined
def _limit_lately_written(out: Array, index: int) -> None:
    """A view behind, since numbers that have only just been stored are slow to load together."""
    for written in range(max(index - 1, 0), index + (index == len(out) - 1)):
        _limit(out[written])


@kernel
def encode_views(specs: Array, views: Array, out: Array) -> None:
    """Encode each view into its row of `out`."""
    for index in range(len(views)):
        view = views[index]
        _write(specs[0], view.table, view.seat, view.hand, view.legal, out[index])
        _limit_lately_written(out, index)


@kernel
def encode_seats(specs: Array, states: Array, rows: Array, seats: Array, out: Array) -> None:
    """Encode what `seats` see of the games in `rows`. A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        if index + 1 < len(rows):
            prefetch_table(specs[0], states[rows[index + 1]])
        state = states[rows[index]]
        seat = state.table.to_move if seats[index] == NONE else seats[index]
        legal = state.legal if seat == state.table.to_move else 0
        _write(specs[0], state.table, seat, state.hands[seat], legal, out[index])
        _limit_lately_written(out, index)
