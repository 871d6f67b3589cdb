"""The `features` encoding: a row for each action, the table, and the memory of the deal.

The compact form holds only the legal actions' rows and the table, which is what a network that
scores actions needs, in a tenth of the space.
"""

import numpy as np

from bezique_env.core.intrinsics import clear, lowest_bit, overlay
from bezique_env.core.jit import helper, inlined, kernel
from bezique_env.core.layout import NONE, Array, Record
from bezique_env.observations.features.action_rows import describe_card, describe_declaration
from bezique_env.observations.features.layout import (
    ACTION_PIECES,
    ACTION_WIDTH,
    LIMIT,
    MEMORY_PIECES,
    TABLE_PIECES,
    TABLE_WIDTH,
)
from bezique_env.observations.features.prospects import (
    assess,
    new_prospects,
    share_step,
    useful_draws,
)
from bezique_env.observations.features.reading import new_reading, read_table
from bezique_env.observations.features.table_row import describe_memory, describe_table
from bezique_env.observations.pieces import record_of
from bezique_env.rules.actions import ACTION_COUNT, FIRST_COMBINATION

_row_at = overlay(record_of(ACTION_PIECES, np.float32))
_table_at = overlay(record_of(TABLE_PIECES, np.float32))
_memory_at = overlay(record_of(MEMORY_PIECES, np.float32))


@helper
def write_compact(spec: Record, view: Record, rows: Array, table: Array, actions: Array) -> None:
    """Fill a row and an id for each legal action, in order; spare rows get zeros and NONE."""
    reading, prospects = new_reading(), new_prospects()
    read_table(spec, view.table, view.seat, view.hand, reading)
    share = share_step(useful_draws(spec, view.table), reading.unseen_total)
    assess(spec, view.table, view.seat, view.hand, reading.unseen, share, prospects)
    clear(_table_at(table, 0))
    describe_table(spec, view, reading, prospects, _table_at(table, 0))
    _clip(table)
    legal = view.legal
    for slot in range(len(actions)):
        row = _row_at(rows, slot * ACTION_WIDTH)
        clear(row)
        action = actions[slot] = lowest_bit(legal) if legal else NONE
        legal &= legal - 1
        if action == NONE:
            continue
        row.legal = 1
        if action < FIRST_COMBINATION:
            describe_card(spec, view, reading, prospects, action, row)
        else:
            describe_declaration(spec, view, reading, prospects, share, action, row)
        _clip(rows[slot])


@inlined
def _clip(numbers: Array) -> None:
    limit = np.float32(LIMIT)
    for index in range(len(numbers)):
        number = numbers[index]
        numbers[index] = limit if number > limit else -limit if number < -limit else number


@kernel
def encode_compact(specs: Array, views: Array, rows: Array, tables: Array, actions: Array) -> None:
    for index in range(len(views)):
        write_compact(specs[0], views[index], rows[index], tables[index], actions[index])


@kernel
def spread_compact(
    specs: Array, views: Array, rows: Array, tables: Array, actions: Array, out: Array
) -> None:
    """Lay the compact form out as the flat encoding, and add the memory of the deal."""
    table_start = ACTION_COUNT * ACTION_WIDTH
    for index in range(len(views)):
        flat = out[index]
        for position in range(len(flat)):
            flat[position] = 0
        for slot in range(actions.shape[1]):
            if actions[index, slot] != NONE:
                for column in range(ACTION_WIDTH):
                    flat[actions[index, slot] * ACTION_WIDTH + column] = rows[index, slot, column]
        for column in range(TABLE_WIDTH):
            flat[table_start + column] = tables[index, column]
        describe_memory(specs[0], views[index], _memory_at(flat, table_start + TABLE_WIDTH))
        _clip(flat[table_start + TABLE_WIDTH :])
