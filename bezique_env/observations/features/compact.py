"""The `compact` encoding: the legal actions' rows of `features`, their ids, and the table.

That is all that a network which scores actions needs, in a sixth of the space.
"""

import numpy as np

from bezique_env.core.intrinsics import clear, clip, lowest_bit, overlay, record_after
from bezique_env.core.jit import helper, inlined, kernel
from bezique_env.core.layout import NONE, Array, Record
from bezique_env.observations.features.action_rows import describe_card, describe_declaration
from bezique_env.observations.features.layout import (
    ACTION_PIECES,
    ACTION_WIDTH,
    LIMIT,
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
from bezique_env.observations.features.table_row import describe_table
from bezique_env.observations.pieces import Piece, record_of
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, FIRST_COMBINATION

VERSION = 1

row_at = overlay(record_of(ACTION_PIECES, np.float32))
table_at = overlay(record_of(TABLE_PIECES, np.float32))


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


@helper
def describe(
    spec: Record,
    table: Record,
    seat: int,
    hand: Record,
    legal: int,
    slots: int,
    first_row: Record,
    table_row: Record,
) -> None:
    """Fill the table's features, and a row for each legal action in order; spare rows get zeros."""
    reading, prospects = new_reading(), new_prospects()
    read_table(spec, table, seat, hand, reading)
    share = share_step(useful_draws(spec, table), reading.unseen_total)
    assess(spec, table, seat, hand, reading.unseen, share, prospects)
    clear(table_row)
    describe_table(spec, table, seat, hand, reading, prospects, table_row)
    clip(table_row, LIMIT)
    left = legal
    for slot in range(slots):
        row = record_after(first_row, slot)
        clear(row)
        if left:
            action = lowest_bit(left)
            left &= left - 1
            row.legal = 1
            if action < FIRST_COMBINATION:
                describe_card(spec, table, seat, hand, legal, reading, prospects, action, row)
            else:
                describe_declaration(
                    spec, table, seat, hand, reading, prospects, share, action, row
                )
            clip(row, LIMIT)


@inlined
def list_actions(legal: int, actions: Array) -> None:
    for slot in range(len(actions)):
        actions[slot] = lowest_bit(legal) if legal else NONE
        legal &= legal - 1


@inlined
def _write(spec: Record, table: Record, seat: int, hand: Record, legal: int, out: Array) -> None:
    table_start = len(out) - TABLE_WIDTH
    count = table_start // (ACTION_WIDTH + 1)
    describe(spec, table, seat, hand, legal, count, row_at(out, 0), table_at(out, table_start))
    list_actions(legal, out[table_start - count : table_start])


@kernel
def encode_views(specs: Array, views: Array, out: Array) -> None:
    """Encode each view into its row of `out`."""
    for index in range(len(views)):
        view = views[index]
        _write(specs[0], view.table, view.seat, view.hand, view.legal, out[index])


@kernel
def encode_seats(specs: Array, states: Array, rows: Array, seats: Array, out: Array) -> None:
    """Encode what `seats` see of the games in `rows`. A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        state = states[rows[index]]
        seat = state.table.to_move if seats[index] == NONE else seats[index]
        legal = state.legal if seat == state.table.to_move else 0
        _write(specs[0], state.table, seat, state.hands[seat], legal, out[index])
