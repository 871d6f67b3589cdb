"""The deal's past beyond its public moves: what each seat drew, and which cards were shown when.

No rule reads it. It lets a view recall the deal perfectly.
"""

import numpy as np

from bezique_env.compiler.intrinsics import clear, int64, lowest_bit, scratch
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.layout import (
    EVENT_SEAT_SHIFT,
    MAX_CARDS,
    NONE,
    PASSED,
    REVEAL_SEAT_SHIFT,
    REVEAL_TIME_SHIFT,
    Array,
    Hand,
    Memory,
    Record,
    Spec,
    State,
    record,
)
from bezique_env.core.rng import below, branch
from bezique_env.rules.actions import EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import KINDS, SEVEN

_SHARE = MAX_CARDS // 2
_new_guess = scratch(
    record(
        ("opened", "i8"),  # the places in the memory that have come into reach
        ("free_count", "i8"),
        ("free", "u1", (_SHARE,)),  # those of them that have no card yet
        ("shown", "i1", (KINDS,)),  # cards in the hand that have their place already
    )
)


@inlined
def split_event(event: int) -> tuple[int, int]:
    """The seat and the action."""
    return event >> EVENT_SEAT_SHIFT, event & ((1 << EVENT_SEAT_SHIFT) - 1)


@inlined
def split_reveal(entry: int) -> tuple[int, int, int]:
    """The number of events before it, the seat and the card."""
    return entry >> REVEAL_TIME_SHIFT, entry >> REVEAL_SEAT_SHIFT & 3, entry & (KINDS - 1)


@inlined
def remember_card(memory: Memory, card: int) -> None:
    memory.cards[memory.count] |= card
    memory.count += 1


@helper
def remember_hand(memory: Memory, hand: Hand) -> None:
    """A first hand is kept sorted, since the order of dealing means nothing."""
    held, count = hand.held, 0
    while held:
        card = lowest_bit(held)
        held &= held - 1
        for _ in range(hand.count[card]):
            memory.cards[count] = card
            count += 1
    memory.dealt = memory.count = count


@inlined
def remember_pass(memory: Memory) -> None:
    memory.cards[memory.count] = PASSED


@helper
def note_reveals(state: State, seat: int, first: int) -> None:
    """Note a seat's shown cards from the place `first` on, as shown just now."""
    place, reveals = state.table.seats[seat], state.reveals
    stamp = state.table.event_count << REVEAL_TIME_SHIFT | seat << REVEAL_SEAT_SHIFT
    for index in range(first, place.shown_count):
        reveals.cards[reveals.count] = stamp | place.shown[index].card
        reveals.count += 1


@helper
def forget_reveals(reveals: Record) -> None:
    for index in range(reveals.count):
        reveals.cards[index] = 0
    reveals.count, reveals.turn_up = 0, NONE


@helper
def begin_past(spec: Spec, state: State) -> None:
    """Let a set-up position be remembered as if its hands had just been dealt."""
    forget_reveals(state.reveals)
    state.reveals.turn_up = state.table.turn_up
    for seat in range(spec.players):
        clear(state.memories[seat])
        remember_hand(state.memories[seat], state.hands[seat])
        note_reveals(state, seat, 0)


@helper
def imagine_memory(state: State, seat: int, draws: int, key: np.uint64) -> None:
    """Give a seat of a sampled game a random order in which its cards could have come.

    Each card takes a free place among those that the seat had reached when it first used the card.
    The seat's passes are not imagined.
    """
    table, reveals = state.table, state.reveals
    memory, guess = state.memories[seat], _new_guess()
    total = int64(table.seats[seat].hand_size)
    for time in range(table.event_count):
        mover, action = split_event(table.events[time])
        total += mover == seat and action < FIRST_COMBINATION
    memory.count = min(total, _SHARE)
    memory.dealt = max(memory.count - draws, 0)
    reach, turn_up, cursor, declared = int64(memory.dealt), int64(reveals.turn_up), 0, False
    for time in range(table.event_count + 1):
        while cursor < reveals.count and split_reveal(reveals.cards[cursor])[0] <= time:
            _, owner, card = split_reveal(reveals.cards[cursor])
            cursor += 1
            if owner == seat:
                just_drawn = time > 0 and not declared
                _place(memory, guess, card, reach - declared, just_drawn, key)
                guess.shown[card] += 1
        if time == table.event_count:
            break
        mover, action = split_event(table.events[time])
        declared = mover == seat and action >= FIRST_COMBINATION and action != EXCHANGE_SEVEN
        if action == EXCHANGE_SEVEN and turn_up != NONE:
            seven = turn_up // 8 * 8 + SEVEN
            if mover == seat:
                _use(memory, guess, seven, reach - 1, key)
                guess.shown[turn_up] += 1
            turn_up = seven
        elif mover == seat and action < FIRST_COMBINATION:
            _use(memory, guess, action, reach, key)
            reach += 1
    for card in range(KINDS):
        for _ in range(state.hands[seat].count[card]):
            _use(memory, guess, card, total, key)
    for last in range(1, memory.dealt):
        index = last
        while index > 0 and memory.cards[index - 1] > memory.cards[index]:
            earlier, later = memory.cards[index - 1], memory.cards[index]
            memory.cards[index - 1], memory.cards[index] = later, earlier
            index -= 1


@helper
def _use(memory: Memory, guess: Record, card: int, reach: int, key: np.uint64) -> None:
    if guess.shown[card] > 0:
        guess.shown[card] -= 1
    else:
        _place(memory, guess, card, reach, False, key)


@helper
def _place(
    memory: Memory, guess: Record, card: int, reach: int, last: bool, key: np.uint64
) -> None:
    while guess.opened < memory.count and (guess.opened < reach or guess.free_count == 0):
        guess.free[guess.free_count] = guess.opened
        guess.free_count += 1
        guess.opened += 1
    if guess.free_count > 0:
        lot = branch(key, guess.opened - guess.free_count)
        chosen = guess.free_count - 1 if last else below(lot, guess.free_count)
        memory.cards[guess.free[chosen]] = card
        guess.free_count -= 1
        guess.free[chosen] = guess.free[guess.free_count]


def forget_past(tables: Array, rows: Array) -> None:
    """Keep only the present trick's events in some tables, as in a position that was set up."""
    for row in rows:
        count, size = tables["event_count"][row], tables["trick_size"][row]
        tables["events"][row, :size] = tables["events"][row, count - size : count].copy()
        tables["event_count"][row] = size
