"""The `features` encoding: a row for each action, the table, and the memory of the deal."""

import numpy as np

from bezique_env.core.intrinsics import clip, overlay
from bezique_env.core.jit import kernel
from bezique_env.core.layout import NONE, Array
from bezique_env.observations.features.compact import describe, list_actions, row_at, table_at
from bezique_env.observations.features.layout import ACTION_WIDTH, LIMIT, MEMORY_PIECES, TABLE_WIDTH
from bezique_env.observations.features.table_row import describe_memory
from bezique_env.observations.pieces import record_of
from bezique_env.rules.actions import ACTION_COUNT

_memory_at = overlay(record_of(MEMORY_PIECES, np.float32))


@kernel
def encode_compact(specs: Array, views: Array, rows: Array, tables: Array, actions: Array) -> None:
    """Write the pieces of `compact` as three arrays, with as many slots as they have."""
    for index in range(len(views)):
        view, ids = views[index], actions[index]
        first, shared = row_at(rows[index], 0), table_at(tables[index], 0)
        describe(specs[0], view.table, view.seat, view.hand, view.legal, len(ids), first, shared)
        list_actions(view.legal, ids)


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
        memory = _memory_at(flat, table_start + TABLE_WIDTH)
        describe_memory(specs[0], views[index], memory)
        clip(memory, LIMIT)
