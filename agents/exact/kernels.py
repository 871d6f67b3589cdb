"""The loops over a game's whole tree: building it, and passes over its sequence form."""

import numpy as np

from bezique_env.compiler.intrinsics import bit_count, copy_into, lowest_bit
from bezique_env.compiler.jit import helper, kernel
from bezique_env.core.dealing import open_episode
from bezique_env.core.kernels import fill_view
from bezique_env.core.layout import OVER, Array, Record, record
from bezique_env.core.rng import branch
from bezique_env.core.scoring import margin
from bezique_env.core.step import apply, deal

# An information state with a choice. Its sequences are numbered from `first`, by action id.
INFORMATION_STATE = record(
    ("key", "u8"),  # a hash of every view and move of its seat so far
    ("legal", "i8"),
    ("path", "i8"),  # with `deal` and `moves`, one of its nodes: a digit for each move made
    ("deal", "i4"),
    ("parent", "i4"),  # its seat's previous sequence, or 0
    ("first", "i4"),
    ("moves", "u1"),
    ("seat", "u1"),
)
LEAF = record(("sequences", "i4", (2,)), ("payoff", "f8"))  # seat 0's margin, times its chance
# What the walk holds for one node on the way down.
NODE = record(
    ("recall", "u8", (2,)),
    ("sequences", "i4", (2,)),
    ("untried", "i8"),
    ("first", "i8"),  # 0 for a forced move
    ("path", "i8"),
    ("digit", "i8"),  # what its move's place among the legal ones counts for in `path`
)
SIZES = record(("states", "i8"), ("sequences", "i8"), ("leaves", "i8"), ("nodes", "i8"))


@helper
def _start(spec: Record, state: Record, deck: Array) -> None:
    state.episode, state.table.single_deal = -1, True
    open_episode(spec, state)
    state.table.dealer = 1
    for place in range(len(deck)):
        state.deck[place] = deck[place]
    deal(spec, state, False)


@helper
def _digest(key: np.uint64, words: Array) -> np.uint64:
    for place in range(len(words)):
        if words[place]:
            key = branch(key ^ words[place], place)
    return key


@helper
def _slot_of(slots: Array, states: Array, key: np.uint64) -> int:
    """Where a key is, or would go. A slot holds an information state's index plus one."""
    slot = int(np.int64(key >> np.uint64(1))) & (len(slots) - 1)
    while slots[slot] and states[slots[slot] - 1].key != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def walk(
    specs: Array,
    decks: Array,
    probabilities: Array,
    games: Array,
    nodes: Array,
    views: Array,
    view_words: Array,
    slots: Array,
    states: Array,
    leaves: Array,
    sizes: Array,
) -> bool:
    """Fill `states` and `leaves`, depth first, and tell whether they had room.

    `games` and `nodes` are the stack. `view_words` is the memory of the one view in `views`.
    """
    spec, size = specs[0], sizes[0]
    for row in range(len(decks)):
        _start(spec, games[0], decks[row])
        depth, is_new = 0, True
        while depth >= 0:
            game, node = games[depth], nodes[depth]
            seat, choices = game.table.to_move, bit_count(game.legal)
            if is_new:
                size.nodes += 1
                node.untried, node.first = game.legal, 0
                if game.table.phase == OVER:
                    if size.leaves == len(leaves):
                        return False
                    copy_into(leaves[size.leaves].sequences, node.sequences)
                    leaves[size.leaves].payoff = probabilities[row] * margin(spec, game.table, 0)
                    size.leaves += 1
                    node.untried = 0
                # With no stock a seat learns nothing in private, so a forced card needs no recall.
                elif choices > 1 or game.table.stock_size > 0:
                    fill_view(game, seat, views[0])
                    node.recall[seat] = _digest(node.recall[seat], view_words)
                if choices > 1:
                    slot = _slot_of(slots, states, node.recall[seat])
                    if not slots[slot]:
                        if size.states == len(states):
                            return False
                        state = states[size.states]
                        state.key, state.legal, state.seat = node.recall[seat], game.legal, seat
                        state.deal, state.path, state.moves = row, node.path, depth
                        state.parent, state.first = node.sequences[seat], size.sequences
                        size.sequences += choices
                        size.states += 1
                        slots[slot] = size.states
                    node.first = states[slots[slot] - 1].first
            is_new = node.untried != 0
            if not is_new:
                depth -= 1
                continue
            action, place = lowest_bit(node.untried), choices - bit_count(node.untried)
            node.untried &= node.untried - 1
            depth += 1
            child = nodes[depth]
            copy_into(child, node)
            child.path, child.digit = node.path + place * node.digit, node.digit * choices
            if node.first:
                child.sequences[seat] = node.first + place
                child.recall[seat] = branch(node.recall[seat], action)
            copy_into(games[depth], game)
            apply(spec, games[depth], action)
        nodes[0].recall[0] = nodes[0].recall[1] = 0
    return True


@kernel
def replay(specs: Array, decks: Array, states: Array, games: Array) -> None:
    """Bring each of `games` to a node of its information state."""
    for row in range(len(states)):
        game, path = games[row], states[row].path
        _start(specs[0], game, decks[states[row].deal])
        for _ in range(states[row].moves):
            legal, choices = game.legal, bit_count(game.legal)
            for _ in range(path % choices):
                legal &= legal - 1
            path //= choices
            apply(specs[0], game, lowest_bit(legal))


# The passes. A state always comes after the one that its parent sequence belongs to.


@kernel
def realise(states: Array, seat: int, strategy: Array, reach: Array) -> None:
    """For each of a seat's sequences, the product of its probabilities along it."""
    reach[0] = 1
    for state in states:
        if state.seat == seat:
            for sequence in range(state.first, state.first + bit_count(state.legal)):
                reach[sequence] = reach[state.parent] * strategy[sequence]


@kernel
def gather(leaves: Array, seat: int, reach: Array, values: Array) -> None:
    """What a seat gets from the leaves that each of its sequences is the last before."""
    values.fill(0)
    sign = 1 - 2 * seat
    for leaf in leaves:
        values[leaf.sequences[seat]] += sign * leaf.payoff * reach[leaf.sequences[1 - seat]]


@kernel
def maximise(states: Array, seat: int, values: Array, strategy: Array) -> None:
    """Back gathered values up under a seat's best response, which is written to `strategy`."""
    for index in range(len(states) - 1, -1, -1):
        state = states[index]
        if state.seat == seat:
            best = state.first
            for sequence in range(state.first, state.first + bit_count(state.legal)):
                strategy[sequence] = 0
                if values[sequence] > values[best]:
                    best = sequence
            strategy[best] = 1
            values[state.parent] += values[best]
