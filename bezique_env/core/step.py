"""One move of one game, and everything that follows until somebody must decide again."""

from bezique_env.compiler.intrinsics import lowest_bit
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.card_sets import has, lowest_ranked, suit_cards
from bezique_env.core.dealing import (
    deal_card,
    draw_card,
    open_deal,
    open_draw,
    shuffle_deck,
    turn_up_is_next,
)
from bezique_env.core.layout import (
    DEALING,
    DECLARING,
    DRAWING,
    EVENT_SEAT_SHIFT,
    NONE,
    OVER,
    PLAYING,
    Spec,
    State,
)
from bezique_env.core.melds import declarations, declare
from bezique_env.core.past import note_reveals, remember_pass
from bezique_env.core.scoring import close_deal
from bezique_env.core.tricks import award_trick, play_card, playable
from bezique_env.rules.actions import EXCHANGE_SEVEN, FIRST_COMBINATION, PASS


@helper
def apply(spec: Spec, state: State, action: int) -> None:
    """Make a legal move. After a deal's last card, the caller starts the next deal."""
    table = state.table
    seat = table.to_move
    if action != PASS:
        table.events[table.event_count] = seat << EVENT_SEAT_SHIFT | action
        table.event_count += 1
    if action >= FIRST_COMBINATION:
        if action == PASS:
            remember_pass(state.memories[seat])
        else:
            shown_before = table.seats[seat].shown_count
            table.scores[spec.side[seat]] += declare(spec, table, seat, state.hands[seat], action)
            if action != EXCHANGE_SEVEN:  # everybody knows the two cards of an exchange
                note_reveals(state, seat, shown_before)
        open_draw(spec, state)
    else:
        play_card(spec, table, state.hands[seat], action)
        table.to_move = spec.seat_after[seat + 1]
        if table.trick_size == spec.players:
            award_trick(spec, table)
            winner = table.leader
            if table.stock_size > 0:
                options = declarations(spec, table, winner, state.hands[winner])
                if options or spec.always_ask:
                    table.phase = DECLARING
                    state.legal = options | 1 << PASS
                    return
                open_draw(spec, state)
            elif table.seats[winner].hand_size == 0:
                close_deal(spec, table)
    proceed(spec, state, 0 if state.outside_draws else spec.players)


@helper
def proceed(spec: Spec, state: State, draws: int) -> None:
    """Make up to `draws` draws from the hidden stock, then list what may be played."""
    table = state.table
    while table.phase == DRAWING and (draws > 0 or turn_up_is_next(table)):
        draw_card(spec, state)
        draws -= 1
    is_playing = table.phase == PLAYING
    state.legal = playable(spec, table, state.hands[table.to_move].held) if is_playing else 0


@helper
def supply(spec: Spec, state: State, card: int) -> None:
    """Bring a card that is still in the deck to its top, and deal or draw it."""
    found = state.next_card
    while state.deck[found] != card:
        found += 1
    state.deck[found] = state.deck[state.next_card]
    state.deck[state.next_card] = card
    is_dealing = state.table.phase == DEALING
    if is_dealing:
        deal_card(spec, state)
    proceed(spec, state, 0 if is_dealing else 1)


@helper
def deal(spec: Spec, state: State, shuffled: bool) -> None:
    """Start a deal, from a fresh shuffle or from the deck as it lies."""
    if shuffled:
        shuffle_deck(spec, state)
    open_deal(spec, state)
    while state.table.phase == DEALING and not state.outside_draws:
        deal_card(spec, state)
    state.legal = state.hands[state.table.to_move].held


@inlined
def fine(spec: Spec, state: State, action: int) -> int:
    """Fine the mover for an illegal action, and return the move that the table makes instead."""
    table = state.table
    is_card = action < FIRST_COMBINATION
    if table.phase == DECLARING:
        points = spec.fine_misplay if is_card else spec.fine_false_declaration
    elif is_card and has(state.hands[table.to_move].held, action):
        points = spec.fine_revoke
    else:
        points = spec.fine_misplay
    for side in range(spec.sides):
        if side != spec.side[table.to_move]:
            table.scores[side] += points
    if table.phase == DECLARING:
        return PASS
    lowest = lowest_ranked(state.legal)
    plain = lowest & ~suit_cards(table.trump)
    return lowest_bit(plain if plain else lowest)


@inlined
def forfeit(spec: Spec, state: State, seat: int) -> None:
    table = state.table
    table.forfeited_by = spec.side[seat]
    table.winner = 1 - spec.side[seat] if spec.sides == 2 else NONE
    table.phase = OVER
    state.legal = 0
