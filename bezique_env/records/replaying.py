"""The kernel that replays a stored game, both to check it and to convert it."""

from bezique_env.compiler.jit import kernel
from bezique_env.core.card_sets import has
from bezique_env.core.dealing import open_episode
from bezique_env.core.kernels import PENALIZE, fill_view, make_move
from bezique_env.core.layout import BETWEEN_DEALS, Array
from bezique_env.core.scoring import outcome, pay
from bezique_env.core.step import deal

FINED = 64  # added to the id of an action that was illegal
DONE, ILLEGAL, NOT_ILLEGAL, NO_DECK = range(4)


@kernel
def replay_moves(
    specs: Array,
    states: Array,
    dealer: int,
    decks: Array,
    moves: Array,
    before: Array,
    after: Array,
    rewards: Array,
) -> tuple[int, int]:
    """Play from a cleared state, and return how many moves were made, and why it stopped.

    Unless they are empty, `before` and `after` get the mover's views, and `rewards` [2, moves,
    players] what each seat earned by `points` and by `win`.
    """
    spec, state = specs[0], states[0]
    table = state.table
    open_episode(spec, state)
    table.dealer = dealer
    for made in range(len(moves) + 1):
        if table.phase == BETWEEN_DEALS:
            if table.deal_number >= len(decks):
                return made - 1, NO_DECK
            for place in range(spec.deck_size):
                state.deck[place] = decks[table.deal_number, place]
            deal(spec, state, False)
        if made and len(before):
            pay(spec, state, True, rewards[0], made - 1)
            for seat in range(spec.players):
                rewards[1, made - 1, seat] = outcome(spec, table, spec.side[seat])
            if len(after):
                fill_view(state, before[made - 1].seat, after[made - 1])
        if made == len(moves):
            break
        action, is_fined = moves[made] % FINED, moves[made] >= FINED
        if has(state.legal, action) == is_fined or not state.legal:
            return made, NOT_ILLEGAL if is_fined and state.legal else ILLEGAL
        if len(before):
            fill_view(state, table.to_move, before[made])
        make_move(spec, state, action, PENALIZE)
    return len(moves), DONE
