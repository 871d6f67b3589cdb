"""Shuffling, dealing and drawing: one card at a time, so that cards can come from outside."""

from bezique_env.compiler.intrinsics import clear, copy_into
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.card_sets import COURTS, has, rank_of, suit_of
from bezique_env.core.hands import add_shown, reveal, take
from bezique_env.core.layout import (
    BETWEEN_DEALS,
    DEALING,
    DRAWING,
    NONE,
    PLAYING,
    Hand,
    Spec,
    State,
    TableRecord,
)
from bezique_env.core.past import forget_reveals, note_reveals, remember_card, remember_hand
from bezique_env.core.rng import below, branch, shuffle
from bezique_env.rules import MAX_PLAYERS
from bezique_env.rules.cards import KINDS, SEVEN


@helper
def open_episode(spec: Spec, state: State) -> None:
    """Go on to the stream's next episode: clear the scores and draw for the first dealer."""
    state.episode += 1
    table = state.table
    single_deal = table.single_deal
    clear(table)
    table.single_deal = single_deal
    table.winner = table.forfeited_by = NONE
    table.dealer = below(branch(state.stream, state.episode), spec.players)
    table.phase = BETWEEN_DEALS
    for side in range(MAX_PLAYERS):
        state.paid[side] = 0


@helper
def shuffle_deck(spec: Spec, state: State) -> None:
    copy_into(state.deck, spec.sorted_deck)
    key = branch(branch(state.stream, state.episode), state.table.deal_number)
    shuffle(state.deck, 0, spec.deck_size, key)


@helper
def open_deal(spec: Spec, state: State) -> None:
    table = state.table
    for seat in range(spec.players):
        clear(table.seats[seat])
        clear(state.hands[seat])
        clear(state.memories[seat])
        table.brisques[seat] = table.trick[seat] = 0
    for card in range(KINDS):
        table.played[card] = 0
    for event in range(table.event_count):
        table.events[event] = 0
    forget_reveals(state.reveals)
    copy_into(table.unseen, spec.copies)
    table.event_count = table.best_card = table.best_seat = 0
    table.trump = table.turn_up = NONE
    table.stock_size = spec.deck_size
    table.leader = table.to_move = spec.seat_after[table.dealer + 1]
    table.phase = DEALING
    state.next_card = 0


@helper
def deal_card(spec: Spec, state: State) -> None:
    """Give out the next card: each hand in full from the dealer's left, then the turn-up."""
    table = state.table
    card = state.deck[state.next_card]
    state.next_card += 1
    place = table.seats[table.to_move]
    if place.hand_size < spec.hand_size:
        take(place, state.hands[table.to_move], card)
        table.stock_size -= 1
        if place.hand_size == spec.hand_size:
            table.to_move = spec.seat_after[table.to_move + 1]
    else:
        table.turn_up, table.trump = card, suit_of(card)
        state.reveals.turn_up = card
        table.unseen[card] -= 1
        if rank_of(card) == SEVEN:
            table.scores[spec.side[table.dealer]] += spec.seven_points
    if state.next_card == spec.players * spec.hand_size + spec.has_turn_up:
        table.phase = PLAYING
        for seat in range(spec.players):
            remember_hand(state.memories[seat], state.hands[seat])
            if spec.carte_blanche:
                _claim_carte_blanche(spec, table, seat, state.hands[seat])
                note_reveals(state, seat, 0)


@helper
def _claim_carte_blanche(spec: Spec, table: TableRecord, seat: int, hand: Hand) -> None:
    place = table.seats[seat]
    if hand.held & COURTS:
        place.hides_court = True
        return
    place.carte_blanche = True
    table.scores[spec.side[seat]] += spec.carte_blanche
    for card in range(KINDS):
        for _ in range(hand.count[card]):
            reveal(table, place, card)
            add_shown(place, card)


@inlined
def open_draw(spec: Spec, state: State) -> None:
    table = state.table
    table.phase = DRAWING
    with_turn_up = table.stock_size == spec.players and table.turn_up != NONE
    if state.draw_by_seat and not with_turn_up:
        # Reordering the deck itself leaves it a true record of the order drawn.
        first, last = state.next_card, state.next_card + spec.players - 1
        for _ in range(table.leader):
            top = state.deck[first]
            for index in range(first, last):
                state.deck[index] = state.deck[index + 1]
            state.deck[last] = top


@inlined
def turn_up_is_next(table: TableRecord) -> bool:
    return table.stock_size == 1 and table.turn_up != NONE


@inlined
def draw_card(spec: Spec, state: State) -> None:
    table = state.table
    seat = table.to_move
    place = table.seats[seat]
    is_turn_up = turn_up_is_next(table)
    if is_turn_up:
        card = table.turn_up
        table.turn_up = NONE
        note_reveals(state, seat, add_shown(place, card))
    else:
        card = state.deck[state.next_card]
        state.next_card += 1
    take(place, state.hands[seat], card)
    remember_card(state.memories[seat], card)
    table.stock_size -= 1
    if place.carte_blanche and has(COURTS, card):
        place.carte_blanche = False
        place.hides_court = not is_turn_up
    elif place.carte_blanche:
        table.scores[spec.side[seat]] += spec.carte_blanche
        if not is_turn_up:
            reveal(table, place, card)
            note_reveals(state, seat, add_shown(place, card))
    table.to_move = spec.seat_after[seat + 1]
    if table.to_move == table.leader:
        table.phase = PLAYING
