"""Builds a whole game from a view, by dealing the cards that the seat has not seen."""

import numpy as np

from bezique_env.compiler.intrinsics import clear, copy_into, scratch
from bezique_env.compiler.jit import helper
from bezique_env.core.card_sets import COURTS, has
from bezique_env.core.hands import unseen_by
from bezique_env.core.layout import (
    DECLARING,
    DRAWING,
    MAX_CARDS,
    NONE,
    PLAYING,
    Record,
    Spec,
    State,
    TableRecord,
    ViewRecord,
    record,
)
from bezique_env.core.melds import declarations, menu_of
from bezique_env.core.past import imagine_memory
from bezique_env.core.rng import below, branch, shuffle
from bezique_env.core.scoring import write_off
from bezique_env.core.tricks import playable
from bezique_env.rules import MAX_HAND, MAX_PLAYERS
from bezique_env.rules.actions import PASS
from bezique_env.rules.cards import KINDS

# A plain shuffle that happens to fit is exactly uniform, so that is tried first.
_PLAIN_TRIES_IN_ENDGAME = 24
_PLAIN_TRIES = 2000
_MIXING_SWAPS = 200

_new_pool = scratch(
    record(
        ("size", "i8"),
        ("in_hands", "i8"),  # the first so many cards go to hands, the rest to the stock
        ("unseen", "i1", (KINDS,)),
        ("cards", "u1", (MAX_CARDS,)),
        ("owner", "u1", (MAX_PLAYERS * MAX_HAND,)),
    )
)


@helper
def sample_world(spec: Spec, view: ViewRecord, key: np.uint64, state: State) -> None:
    """Fill `state` with a game that gives this view. It depends on the view and key alone."""
    clear(state)
    copy_into(state.table, view.table)
    table, pool = state.table, _new_pool()
    _gather_unseen(spec, view, pool)
    attempt = 0
    while True:
        attempt += 1
        attempt_key = branch(key, attempt)
        shuffle(pool.cards, 0, pool.size, attempt_key)
        if table.stock_size == 0 and attempt > _PLAIN_TRIES_IN_ENDGAME:
            _swap_until_possible(table, pool, attempt_key)
        if table.phase == DECLARING and attempt > _PLAIN_TRIES:
            _plant_combination(spec, table, pool, attempt_key)
        if _give_out(spec, view, pool, state):
            break
    state.next_card = spec.deck_size - (pool.size - pool.in_hands)
    for index in range(pool.in_hands, pool.size):
        state.deck[state.next_card + index - pool.in_hands] = pool.cards[index]
    state.stream = branch(key, -1)
    copy_into(state.reveals, view.reveals)
    copy_into(state.memories[view.seat], view.memory)
    for seat in range(spec.players):
        if seat != view.seat:
            draws = view.memory.count - view.memory.dealt
            if table.phase == DRAWING:  # only some seats have drawn for this trick
                draws += table.seats[seat].hand_size - table.seats[view.seat].hand_size
            imagine_memory(state, seat, draws, branch(key, -2 - seat))
    write_off(spec, state)


@helper
def _gather_unseen(spec: Spec, view: ViewRecord, pool: Record) -> None:
    unseen_by(view.table, view.seat, view.hand, pool.unseen)
    for card in range(KINDS):
        for _ in range(pool.unseen[card]):
            pool.cards[pool.size] = card
            pool.size += 1
    for seat in range(spec.players):
        place = view.table.seats[seat]
        if seat != view.seat:
            for _ in range(place.hand_size - place.shown_count):
                pool.owner[pool.in_hands] = seat
                pool.in_hands += 1


@helper
def _give_out(spec: Spec, view: ViewRecord, pool: Record, state: State) -> bool:
    """Deal the pool as it lies, and tell whether that fits everything public."""
    table = state.table
    for seat in range(spec.players):
        clear(state.hands[seat])
    for index in range(pool.in_hands):
        hand = state.hands[pool.owner[index]]
        hand.count[pool.cards[index]] += 1
        hand.held |= 1 << pool.cards[index]
    for seat in range(spec.players):
        place, hand = table.seats[seat], state.hands[seat]
        if seat == view.seat:
            copy_into(hand, view.hand)
            continue
        if hand.held & place.lacks or (place.hides_court and not hand.held & COURTS):
            return False
        for index in range(place.shown_count):
            hand.count[place.shown[index].card] += 1
            hand.held |= 1 << place.shown[index].card
    mover = state.hands[table.to_move]
    if table.phase == DECLARING:
        state.legal = declarations(spec, table, table.to_move, mover) | 1 << PASS
        return spec.always_ask or state.legal != 1 << PASS
    state.legal = playable(spec, table, mover.held) if table.phase == PLAYING else 0
    return True


@helper
def _swap_until_possible(table: TableRecord, pool: Record, key: np.uint64) -> None:
    """Make random swaps that put no more cards where they cannot be, until none is; then mix."""
    misplaced = 0
    for index in range(pool.size):
        misplaced += has(table.seats[pool.owner[index]].lacks, pool.cards[index])
    swaps, mixed = 0, 0
    while mixed < _MIXING_SWAPS and pool.size > 0:
        swaps += 2
        mixed += misplaced == 0
        a, b = below(branch(key, swaps), pool.size), below(branch(key, swaps + 1), pool.size)
        a_lacks, b_lacks = table.seats[pool.owner[a]].lacks, table.seats[pool.owner[b]].lacks
        before = has(a_lacks, pool.cards[a]) + has(b_lacks, pool.cards[b])
        after = has(a_lacks, pool.cards[b]) + has(b_lacks, pool.cards[a])
        if after <= before:
            pool.cards[a], pool.cards[b] = pool.cards[b], pool.cards[a]
            misplaced += after - before


@helper
def _plant_combination(spec: Spec, table: TableRecord, pool: Record, key: np.uint64) -> None:
    """Move some cards of a random combination to the declarer, where luck would take too long."""
    menu = menu_of(spec, table)
    row = menu.rows[below(branch(key, 0), max(menu.size, 1))]
    slot = 0
    while slot < pool.in_hands and pool.owner[slot] != table.to_move:
        slot += 1
    first_slot = slot
    for number in range(row.part_count):
        part = row.parts[number]
        for _ in range(below(branch(key, number + 1), part.copies + 1)):
            found = NONE
            for index in range(pool.size):
                if has(part.cards, pool.cards[index]) and not first_slot <= index < slot:
                    found = index
            if found != NONE and slot < pool.in_hands and pool.owner[slot] == table.to_move:
                pool.cards[slot], pool.cards[found] = pool.cards[found], pool.cards[slot]
                slot += 1
