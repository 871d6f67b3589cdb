"""The kernels of `Batch` and JAX: the move, the mask and the planes, in one pass over a state."""

from bezique_env.compiler.intrinsics import expand_bits, overlay
from bezique_env.compiler.jit import inlined, kernel
from bezique_env.compiler.memory import CACHE_LINE, prefetch
from bezique_env.core.dealing import open_episode
from bezique_env.core.kernels import FORFEIT, make_move, write_result
from bezique_env.core.layout import BETWEEN_DEALS, OVER, Array, Spec, record
from bezique_env.core.prefetching import prefetch_for_move, prefetch_head
from bezique_env.core.rng import branch
from bezique_env.core.scoring import pay
from bezique_env.core.step import deal
from bezique_env.observations.planes import write_planes
from bezique_env.rules.actions import ACTION_COUNT

_byte_at = overlay(record(("byte", "i1")))


@inlined
def _prefetch_after(spec: Spec, states: Array, planes: Array, row: int) -> None:
    prefetch_head(spec, states[row + 4])
    prefetch_for_move(spec, states[row + 2])
    for offset in range(0, planes.shape[1], CACHE_LINE):
        prefetch(_byte_at(planes, (row + 1) * planes.shape[1]), offset)


@kernel
def step_games(
    specs: Array,
    states: Array,
    start: int,
    stop: int,
    actions: Array,
    on_illegal: int,
    by_points: bool,
    legal_sets: Array,
    planes: Array,
    masks: Array,
    to_move: Array,
    rewards: Array,
    done: Array,
    illegal: Array,
    scores: Array,
    margins: Array,
    winner: Array,
) -> None:
    """Move in the games from `start` to `stop`, restart those that finish, and describe them all.

    With empty `actions` no move is made, and with empty `planes` none are written. The last three
    arrays are written only where a game ends.
    """
    spec, size = specs[0], planes.shape[1]
    for row in range(max(start, 0), stop):
        if row + 4 < stop:
            _prefetch_after(spec, states, planes, row)
        state = states[row]
        table = state.table
        if len(actions):
            illegal[row] = make_move(spec, state, actions[row], on_illegal)
            if table.phase == BETWEEN_DEALS:
                deal(spec, state, True)
            pay(spec, state, by_points, rewards, row)
            done[row] = table.phase == OVER
            if table.phase == OVER:
                write_result(spec, table, row, scores, margins, winner)
                open_episode(spec, state)
                deal(spec, state, True)
        legal_sets[row], to_move[row] = state.legal, table.to_move
        expand_bits(masks, row * ACTION_COUNT, state.legal, ACTION_COUNT)
        if size:
            write_planes(spec, table, table.to_move, state.hands[table.to_move], planes, row * size)


@kernel
def start_games(specs: Array, states: Array, keys: Array, single_deal: bool) -> None:
    """Deal into cleared states the first game of each key."""
    for row in range(len(states)):
        state = states[row]
        state.stream, state.episode = branch(keys[row], 0), -1
        state.table.single_deal = single_deal
        open_episode(specs[0], state)
        deal(specs[0], state, True)


@kernel
def step_or_stay(
    specs: Array,
    states: Array,
    actions: Array,
    by_points: bool,
    restart: bool,
    planes: Array,
    masks: Array,
    to_move: Array,
    rewards: Array,
    done: Array,
) -> None:
    """As `step_games`, for actions from 0 to 59 that nobody has checked: any bad one forfeits.

    A finished game ignores its action, and allows them all.
    """
    spec, size = specs[0], planes.shape[1]
    for row in range(len(states)):
        if row + 4 < len(states):
            _prefetch_after(spec, states, planes, row)
        state = states[row]
        table = state.table
        if len(actions) and table.phase != OVER:
            make_move(spec, state, actions[row], FORFEIT)
            if table.phase == BETWEEN_DEALS:
                deal(spec, state, True)
            pay(spec, state, by_points, rewards, row)
        else:
            for seat in range(spec.players):
                rewards[row, seat] = 0
        done[row] = table.phase == OVER
        if restart and table.phase == OVER:
            open_episode(spec, state)
            deal(spec, state, True)
        to_move[row] = table.to_move
        expand_bits(masks, row * ACTION_COUNT, state.legal or -1, ACTION_COUNT)
        if size:
            write_planes(spec, table, table.to_move, state.hands[table.to_move], planes, row * size)
