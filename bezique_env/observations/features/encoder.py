"""The `features` encoding: a row for each action, the table, and the memory of the deal."""

import numpy as np

from bezique_env.compiler.intrinsics import overlay
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import NONE, Array
from bezique_env.observations.features import compact
from bezique_env.observations.features.compact import clip
from bezique_env.observations.features.layout import ACTION_WIDTH, MEMORY_PIECES, TABLE_WIDTH
from bezique_env.observations.features.table_row import describe_memory
from bezique_env.observations.pieces import record_of
from bezique_env.rules.actions import ACTION_COUNT

_memory_at = overlay(record_of(MEMORY_PIECES, np.float32))


def encode_compact(specs: Array, views: Array, rows: Array, tables: Array, actions: Array) -> None:
    """Write the pieces of `compact` as three arrays, with as many slots as they have."""
    slots = actions.shape[1]
    flat = np.empty((len(views), slots * (ACTION_WIDTH + 1) + TABLE_WIDTH), np.float32)
    compact.encode_views(specs, views, flat)
    rows[:] = flat[:, : slots * ACTION_WIDTH].reshape(rows.shape)
    actions[:] = flat[:, slots * ACTION_WIDTH : -TABLE_WIDTH]
    tables[:] = flat[:, -TABLE_WIDTH:]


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
        clip(flat[table_start + TABLE_WIDTH :])
