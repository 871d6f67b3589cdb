"""Deals the hidden cards in proportion to given log-odds.

A hand's log-odds, against a uniform deal, are a weight for each hidden card plus a weight for each
of its traits. Traits are what makes cards go together or apart, such as being ready to declare.
"""

import math

import numpy as np

from bezique_env.compiler.intrinsics import bit_count, copy_into, scratch
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.card_sets import COURTS, has
from bezique_env.core.layout import (
    HAND,
    NONE,
    Array,
    Hand,
    Record,
    Seat,
    Spec,
    State,
    TableRecord,
    record,
)
from bezique_env.core.melds import declarations
from bezique_env.core.past import imagine_memory
from bezique_env.core.rng import below, branch
from bezique_env.core.sampling import sample_world
from bezique_env.rules import MAX_HAND
from bezique_env.rules.actions import FIRST_COMBINATION
from bezique_env.rules.cards import ACE, JACK, KINDS, KING, NINE, QUEEN
from bezique_env.rules.combinations import BEZIQUES, COMBINATIONS, FOURS, MARRIAGES

# Sorts of declaration that a hand may be ready for, as sets of actions. The last are the upgrades.
_READY = np.array(
    [
        sum(
            1 << action
            for action, one in enumerate(COMBINATIONS, FIRST_COMBINATION)
            if (one.family if one.level == 1 else NONE) == sort
        )
        for sort in (MARRIAGES, BEZIQUES, FOURS, NONE)
    ]
)
_FOURS = np.array([ACE, KING, QUEEN, JACK])
TRAITS = len(_READY) + len(_FOURS) + 2
ODDS = KINDS + TRAITS
_SWAPS_A_CARD = 20

_new_hand = scratch(HAND)
_new_traits = scratch(record(("numbers", "i8", (TRAITS,))))
_new_hidden = scratch(record(("size", "i8"), ("courts", "i8"), ("cards", "u1", (MAX_HAND,))))


@kernel
def deal_worlds(
    specs: Array, views: Array, odds: Array, rows: Array, keys: Array, first: int, states: Array
) -> None:
    """Fill `states`, as [rows, worlds]. `odds` is [views, other seats, ODDS].

    Each world is one deal, with its stock tied to seats so that rollouts share their luck.
    """
    spec, worlds = specs[0], len(states) // len(rows)
    for index in range(len(states)):
        row, state = rows[index // worlds], states[index]
        key = branch(keys[row], first + index % worlds)
        sample_world(spec, views[row], key, state)
        for steps in range(1, spec.players if state.table.stock_size else 0):
            seat = spec.seat_after[views[row].seat + steps]
            _swap_with_stock(spec, state, seat, odds[row, steps - 1], branch(key, -8 - seat))
            draws = views[row].memory.count - views[row].memory.dealt
            imagine_memory(state, seat, draws, branch(key, -2 - seat))
        if spec.target and not state.table.single_deal:
            # A policy would take the match's score for this deal's.
            for side in range(spec.sides):
                state.table.scores[side] = state.paid[side] = 0
        state.draw_by_seat = state.table.single_deal = True


@helper
def _swap_with_stock(spec: Spec, state: State, seat: int, odds: Array, key: np.uint64) -> None:
    """Metropolis steps, each of which offers one hidden card for one of the stock's."""
    table, hand, hidden = state.table, state.hands[seat], _new_hidden()
    _list_hidden(table.seats[seat], hand, hidden)
    stock = spec.deck_size - state.next_card
    before = _trait_odds(spec, table, seat, hand, odds)
    for step in range(_SWAPS_A_CARD * hidden.size if stock else 0):
        slot, place = step % hidden.size, state.next_card + below(branch(key, step), stock)
        given, taken = hidden.cards[slot], state.deck[place]
        courts = hidden.courts - has(COURTS, given) + has(COURTS, taken)
        if courts == 0 and table.seats[seat].hides_court:
            continue
        _replace(hand, given, taken)
        after = _trait_odds(spec, table, seat, hand, odds)
        gain = odds[taken] - odds[given] + after - before
        # Half of the even swaps are refused, or with a stock of one card they would only cycle.
        if below(branch(key, ~step), 1 << 15) * (1 + math.exp(-gain)) < 1 << 15:
            hidden.cards[slot], state.deck[place] = taken, given
            before, hidden.courts = after, courts
        else:
            _replace(hand, taken, given)


@kernel
def log_odds_of(specs: Array, states: Array, seats: Array, odds: Array, out: Array) -> None:
    """The log-odds of the hand of `seats[i]` in `states[i]`, under `odds[i]`."""
    for row in range(len(states)):
        state, hidden = states[row], _new_hidden()
        hand = state.hands[seats[row]]
        _list_hidden(state.table.seats[seats[row]], hand, hidden)
        out[row] = _trait_odds(specs[0], state.table, seats[row], hand, odds[row])
        for slot in range(hidden.size):
            out[row] += odds[row, hidden.cards[slot]]


@kernel
def list_swaps(
    specs: Array,
    states: Array,
    seats: Array,
    keys: Array,
    truth: Array,
    copies: Array,
    traits: Array,
) -> None:
    """Take out some hidden cards, one at a time, and list what else could be in each one's place.

    `truth` [states, slots] is the card taken out, or NONE. `copies` [states, slots, kinds] counts
    that card and the stock's. `traits` [states, slots, kinds, TRAITS] are the hand's with each.
    """
    spec, hand, numbers = specs[0], _new_hand(), _new_traits().numbers
    for row in range(len(states)):
        state, seat, hidden = states[row], seats[row], _new_hidden()
        _list_hidden(state.table.seats[seat], state.hands[seat], hidden)
        for slot in range(min(truth.shape[1], hidden.size)):
            other = slot + below(branch(keys[row], slot), hidden.size - slot)
            given, hidden.cards[other] = hidden.cards[other], hidden.cards[slot]
            truth[row, slot] = given
            copies[row, slot, given] += 1
            for place in range(state.next_card, spec.deck_size):
                copies[row, slot, state.deck[place]] += 1
            for taken in range(KINDS):
                if copies[row, slot, taken]:
                    copy_into(hand, state.hands[seat])
                    _replace(hand, given, taken)
                    _count_traits(spec, state.table, seat, hand, numbers)
                    for trait in range(TRAITS):
                        traits[row, slot, taken, trait] = numbers[trait]


@helper
def _list_hidden(place: Seat, hand: Hand, out: Record) -> None:
    rest = _new_hand()
    copy_into(rest, hand)
    for index in range(place.shown_count):
        rest.count[place.shown[index].card] -= 1
    for card in range(KINDS):
        for _ in range(rest.count[card]):
            out.cards[out.size] = card
            out.size += 1
            out.courts += has(COURTS, card)


@helper
def _replace(hand: Hand, given: int, taken: int) -> None:
    hand.count[given] -= 1
    hand.count[taken] += 1
    hand.held = hand.held & ~((hand.count[given] == 0) << given) | 1 << taken


@helper
def _trait_odds(spec: Spec, table: TableRecord, seat: int, hand: Hand, odds: Array) -> float:
    numbers, total = _new_traits().numbers, 0.0
    _count_traits(spec, table, seat, hand, numbers)
    for trait in range(TRAITS):
        total += odds[KINDS + trait] * numbers[trait]
    return total


@helper
def _count_traits(spec: Spec, table: TableRecord, seat: int, hand: Hand, out: Array) -> None:
    """Ready for each sort of declaration; pairs towards each four and the sequence; kinds held."""
    ready = declarations(spec, table, seat, hand)
    for sort in range(len(_READY)):
        out[sort] = ready & _READY[sort] != 0
    for index in range(len(_FOURS)):
        rank = _FOURS[index]
        held = hand.count[rank] + hand.count[rank + 8] + hand.count[rank + 16]
        out[len(_READY) + index] = _pairs(min(held + hand.count[rank + 24], 4))
    parts = 0 if table.trump == NONE else hand.held >> 8 * table.trump & (1 << NINE) - 1
    out[TRAITS - 2], out[TRAITS - 1] = _pairs(bit_count(parts)), bit_count(hand.held)


@inlined
def _pairs(cards: int) -> int:
    return cards * (cards - 1) >> 1
