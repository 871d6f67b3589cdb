"""The core's entry points. They trust their arguments: the classes that call them check first."""

import numpy as np

from bezique_env.compiler.intrinsics import copy_into, expand_bits
from bezique_env.compiler.jit import inlined, kernel
from bezique_env.core.card_sets import has
from bezique_env.core.dealing import open_episode
from bezique_env.core.layout import (
    BETWEEN_DEALS,
    DECLARING,
    NONE,
    OVER,
    PLAYING,
    Array,
    Spec,
    State,
    TableRecord,
    ViewRecord,
)
from bezique_env.core.melds import declarations, declare
from bezique_env.core.past import begin_past
from bezique_env.core.rng import branch, random_member
from bezique_env.core.sampling import sample_world
from bezique_env.core.scoring import margin, outcome, pay, total_reward, write_off
from bezique_env.core.step import apply, deal, fine, forfeit, proceed, supply
from bezique_env.core.tricks import playable
from bezique_env.rules.actions import ACTION_COUNT, PASS

RAISE, PENALIZE, FORFEIT = range(3)


@kernel
def seed_streams(states: Array, key: np.uint64, first_row: int) -> None:
    for row in range(len(states)):
        state = states[row]
        state.stream = branch(key, first_row + row)
        state.episode = -1


@kernel
def start_episodes(specs: Array, states: Array, rows: Array, dealt: bool) -> None:
    for row in rows:
        open_episode(specs[0], states[row])
        if dealt:
            deal(specs[0], states[row], dealt)


@kernel
def first_refused(legal_sets: Array, rows: Array, actions: Array, on_illegal: int) -> int:
    """The index of the first action that must raise an error, or NONE."""
    for index in range(len(rows)):
        legal, action = legal_sets[rows[index]], actions[index]
        if legal == 0 or not 0 <= action < ACTION_COUNT:
            return index
        if on_illegal == RAISE and not has(legal, action):
            return index
    return NONE


@inlined
def make_move(spec: Spec, state: State, action: int, on_illegal: int) -> bool:
    """Take an action, or its consequences if it is illegal; tell whether it was."""
    is_illegal = not has(state.legal, action)
    if is_illegal and on_illegal == FORFEIT:
        forfeit(spec, state, state.table.to_move)
    else:
        apply(spec, state, fine(spec, state, action) if is_illegal else action)
    return is_illegal


@inlined
def write_result(
    spec: Spec, table: TableRecord, row: int, scores: Array, margins: Array, winner: Array
) -> None:
    winner[row] = table.winner
    for side in range(spec.sides):
        scores[row, side] = table.scores[side]
        margins[row, side] = margin(spec, table, side)


@kernel
def advance(
    specs: Array,
    states: Array,
    rows: Array,
    actions: Array,
    on_illegal: int,
    by_points: bool,
    may_deal: bool,
    rewards: Array,
    done: Array,
    illegal: Array,
) -> bool:
    """Make a move in each of `rows`, leaving finished games as they are.

    Unless it `may_deal`, it stops where a deal is due, before paying, and returns False.
    """
    spec = specs[0]
    for index in range(len(rows)):
        state = states[rows[index]]
        illegal[index] = make_move(spec, state, actions[index], on_illegal)
        if state.table.phase == BETWEEN_DEALS:
            if not may_deal:
                return False
            deal(spec, state, may_deal)
        pay(spec, state, by_points, rewards, index)
        done[index] = state.table.phase == OVER
    return True


@kernel
def random_actions(legal_sets: Array, dice: Array, actions: Array) -> None:
    for row in range(len(dice)):
        dice[row] = branch(dice[row], -1)  # no episode has this index, so the deals are unrelated
        actions[row] = random_member(legal_sets[row], dice[row])


@kernel
def random_choices(views: Array, keys: Array, actions: Array) -> None:
    for row in range(len(views)):
        actions[row] = random_member(views[row].legal, keys[row]) if views[row].legal else PASS


@kernel
def read_results(specs: Array, states: Array, scores: Array, margins: Array, winner: Array) -> None:
    for row in range(len(states)):
        write_result(specs[0], states[row].table, row, scores, margins, winner)


@kernel
def read_rewards(specs: Array, states: Array, rows: Array, by_points: bool, totals: Array) -> None:
    spec = specs[0]
    for index in range(len(rows)):
        for seat in range(spec.players):
            table = states[rows[index]].table
            totals[index, seat] = total_reward(spec, table, spec.side[seat], by_points)


@kernel
def write_seat_masks(states: Array, rows: Array, seats: Array, masks: Array) -> None:
    """A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        state = states[rows[index]]
        its_turn = seats[index] == NONE or seats[index] == state.table.to_move
        expand_bits(masks, index * ACTION_COUNT, state.legal if its_turn else 0, ACTION_COUNT)


@inlined
def fill_view(state: State, seat: int, view: ViewRecord) -> None:
    view.seat = seat
    view.legal = state.legal if seat == state.table.to_move else 0
    copy_into(view.hand, state.hands[seat])
    copy_into(view.table, state.table)
    copy_into(view.memory, state.memories[seat])
    copy_into(view.reveals, state.reveals)


@kernel
def take_views(states: Array, rows: Array, seats: Array, views: Array) -> None:
    """A seat of NONE stands for the mover."""
    for index in range(len(rows)):
        state = states[rows[index]]
        fill_view(
            state, state.table.to_move if seats[index] == NONE else seats[index], views[index]
        )


@kernel
def advance_watched(
    specs: Array,
    states: Array,
    rows: Array,
    actions: Array,
    on_illegal: int,
    views: Array,
    rewards: Array,
    done: Array,
    illegal: Array,
) -> None:
    """`advance` for a reward function, in one pass over each state.

    `views` [2, rows] gets the mover's before and after, and `rewards` [2, rows] `points` and `win`.
    """
    spec = specs[0]
    for index in range(len(rows)):
        state = states[rows[index]]
        mover = state.table.to_move
        fill_view(state, mover, views[0, index])
        illegal[index] = make_move(spec, state, actions[index], on_illegal)
        if state.table.phase == BETWEEN_DEALS:
            deal(spec, state, True)
        pay(spec, state, True, rewards[0], index)
        for seat in range(spec.players):
            rewards[1, index, seat] = outcome(spec, state.table, spec.side[seat])
        done[index] = state.table.phase == OVER
        fill_view(state, mover, views[1, index])


@kernel
def first_misstated(specs: Array, views: Array) -> int:
    """The index of the first view whose legal actions are not those of its hand, or NONE."""
    for index in range(len(views)):
        view, legal = views[index], 0
        if view.seat == view.table.to_move and view.table.phase == DECLARING:
            legal = declarations(specs[0], view.table, view.seat, view.hand) | 1 << PASS
        elif view.seat == view.table.to_move and view.table.phase == PLAYING:
            legal = playable(specs[0], view.table, view.hand.held)
        if legal != view.legal:
            return index
    return NONE


@kernel
def sample_worlds(specs: Array, views: Array, sources: Array, keys: Array, states: Array) -> None:
    for row in range(len(states)):
        sample_world(specs[0], views[sources[row]], keys[row], states[row])


# The rest serve `Game`, whose array holds one state.


@kernel
def pay_one(specs: Array, states: Array, by_points: bool, rewards: Array) -> None:
    pay(specs[0], states[0], by_points, rewards, 0)


@kernel
def view_one(states: Array, seat: int, views: Array) -> None:
    fill_view(states[0], seat, views[0])


@kernel
def deal_one(specs: Array, states: Array, shuffled: bool) -> None:
    deal(specs[0], states[0], shuffled)


@kernel
def supply_card(specs: Array, states: Array, card: int) -> None:
    supply(specs[0], states[0], card)


@kernel
def resume_position(specs: Array, states: Array) -> None:
    """List the legal cards of a position that was set up by hand. Its scores earn no reward."""
    spec, state = specs[0], states[0]
    proceed(spec, state, 0)
    write_off(spec, state)
    begin_past(spec, state)


@kernel
def declare_unscored(specs: Array, states: Array, seat: int, action: int) -> bool:
    """Lay down a combination while setting up a position, if the hand can."""
    spec, state = specs[0], states[0]
    if not has(declarations(spec, state.table, seat, state.hands[seat]), action):
        return False
    declare(spec, state.table, seat, state.hands[seat], action)
    return True


@kernel
def forfeit_seat(specs: Array, states: Array, row: int, seat: int) -> None:
    forfeit(specs[0], states[row], seat)
