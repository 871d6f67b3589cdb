"""Prefetches the parts of a state that are needed next: a large batch outgrows the cache."""

import numpy as np

from bezique_env.compiler.jit import inlined
from bezique_env.compiler.memory import CACHE_LINE, prefetch
from bezique_env.core.layout import (
    DECLARING,
    HAND,
    MEMORY,
    SEAT,
    STATE,
    Spec,
    State,
    offset_of,
)

_HANDS, _HAND_BYTES = offset_of(STATE, "hands"), HAND.itemsize
_TABLE, _EVENTS = offset_of(STATE, "table"), offset_of(STATE, "table", "events")
_SEATS, _SEAT_BYTES = offset_of(STATE, "table", "seats"), SEAT.itemsize
_MEMORIES, _MEMORY_BYTES = offset_of(STATE, "memories"), MEMORY.itemsize
_RECEIVED, _DECK = offset_of(MEMORY, "cards"), offset_of(STATE, "deck")
_REVEALS = offset_of(STATE, "reveals")


@inlined
def prefetch_head(spec: Spec, state: State) -> None:
    """The hands, and the table up to its seats."""
    prefetch(state, 0)
    prefetch(state, CACHE_LINE)
    prefetch(state, _HANDS + spec.players * _HAND_BYTES - 1)
    for offset in range(_TABLE, _SEATS + CACHE_LINE - 1, CACHE_LINE):
        prefetch(state, offset)


@inlined
def prefetch_for_move(spec: Spec, state: State) -> None:
    """The rest of what a move reads. It reads the head, so prefetch that earlier.

    What this move will not need gets the offset 0, which is cheaper than a branch.
    """
    table, players = state.table, spec.players
    declares = table.phase == DECLARING
    draws = (declares | (table.trick_size == players - 1)) & (table.stock_size > 0)
    received = _RECEIVED + np.uint32(state.next_card) // np.uint32(players)
    for seat in range(players):
        prefetch(state, _SEATS + seat * _SEAT_BYTES)
        prefetch(state, draws * (_MEMORIES + seat * _MEMORY_BYTES))
        prefetch(state, draws * (_MEMORIES + seat * _MEMORY_BYTES + received))
    prefetch(state, _EVENTS + table.event_count)
    prefetch(state, draws * (_DECK + state.next_card))
    prefetch(state, declares * _REVEALS)
    prefetch(state, declares * (_REVEALS + CACHE_LINE))


@inlined
def prefetch_table(spec: Spec, state: State) -> None:
    """What an encoding reads of a usual game."""
    prefetch_head(spec, state)
    for seat in range(spec.players):
        prefetch(state, _SEATS + seat * _SEAT_BYTES)
    prefetch(state, _EVENTS)
    prefetch(state, _EVENTS + CACHE_LINE)
