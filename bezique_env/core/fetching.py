"""Brings states into the processor's cache ahead of their turn: a large batch outgrows it."""

from bezique_env.core.intrinsics import CACHE_LINE, prefetch
from bezique_env.core.jit import inlined
from bezique_env.core.layout import MEMORY, SEAT, STATE, Spec, State, offset_of

_SEATS, _SEAT_BYTES = offset_of(STATE, "table", "seats"), SEAT.itemsize
_MEMORIES, _MEMORY_BYTES = offset_of(STATE, "memories"), MEMORY.itemsize
_EVENTS, _DECK = offset_of(STATE, "table", "events"), offset_of(STATE, "deck")


@inlined
def fetch_head(state: State) -> None:
    """The hands, and the table up to its seats."""
    for offset in range(0, _SEATS + CACHE_LINE, CACHE_LINE):
        prefetch(state, offset)


@inlined
def fetch_for_move(spec: Spec, state: State) -> None:
    """The rest of what a move reads. It reads the head, so fetch that earlier."""
    for seat in range(spec.players):
        prefetch(state, _MEMORIES + seat * _MEMORY_BYTES)
        prefetch(state, _SEATS + seat * _SEAT_BYTES)
    prefetch(state, _EVENTS + state.table.event_count)
    prefetch(state, _DECK + state.next_card)


@inlined
def fetch_table(spec: Spec, state: State) -> None:
    """What an encoding reads of a usual game."""
    fetch_head(state)
    for seat in range(spec.players):
        prefetch(state, _SEATS + seat * _SEAT_BYTES)
    prefetch(state, _EVENTS)
    prefetch(state, _EVENTS + CACHE_LINE)
