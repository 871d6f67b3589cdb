"""`Batch`'s kernel: the move, the mask and the planes, in one pass over each state."""

from bezique_env.compiler.intrinsics import expand_bits, overlay
from bezique_env.compiler.jit import kernel
from bezique_env.compiler.memory import CACHE_LINE, prefetch
from bezique_env.core.dealing import open_episode
from bezique_env.core.kernels import make_move, write_result
from bezique_env.core.layout import BETWEEN_DEALS, OVER, Array, record
from bezique_env.core.prefetching import prefetch_for_move, prefetch_head
from bezique_env.core.scoring import pay
from bezique_env.core.step import deal
from bezique_env.observations.planes import write_planes
from bezique_env.rules.actions import ACTION_COUNT

_byte_at = overlay(record(("byte", "i1")))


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
            prefetch_head(spec, states[row + 4])
            prefetch_for_move(spec, states[row + 2])
            for offset in range(0, size, CACHE_LINE):
                prefetch(_byte_at(planes, (row + 1) * size), offset)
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
