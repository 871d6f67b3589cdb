"""The exact solver for the two-player endgame, in which both hands are known.

Alpha-beta over single cards with a table of solved positions. Seat 0 maximises its final margin.
The stack is explicit because Numba cannot cache a recursive kernel.
"""

import numpy as np

from bezique_env.compiler.intrinsics import copy_into, highest_bit, lowest_bit, scratch
from bezique_env.compiler.jit import helper, inlined, kernel
from bezique_env.core.card_sets import has, rank_of
from bezique_env.core.layout import (
    HAND,
    NO_SETTLEMENT,
    NONE,
    RUBICON_SETTLEMENT,
    Array,
    Record,
    Spec,
    State,
    TableRecord,
    record,
)
from bezique_env.core.scoring import settle
from bezique_env.core.tricks import beating, endgame_duty
from bezique_env.rules import MAX_HAND, Rules
from bezique_env.rules.cards import KINDS, TEN

LARGEST_HAND = 12  # that is solved in a fraction of a second
_INFINITY = 1 << 30
_STRIDE = 16  # points that the guess moves until the value is bracketed
_KEYS = np.random.default_rng(0).integers(1 << 62, size=(4, KINDS))
_ENTRY = record(("key", "i8"), ("low", "i4"), ("high", "i4"), ("move", "i8"))
_NODE = record(
    *(
        (name, "i8")
        for name in ("mover", "led", "untried", "first", "card", "winner", "key", "best_move")
    ),
    *((name, "i8") for name in ("alpha", "beta", "first_alpha", "first_beta", "best")),
)
_new_search = scratch(
    record(
        ("key", "i8"),
        ("trump", "i8"),
        ("cards_left", "i8"),
        ("points_left", "i8"),
        ("scores", "i8", (2,)),
        ("brisques", "i8", (2,)),
        ("hands", HAND, (2,)),
        ("nodes", _NODE, (2 * MAX_HAND + 1,)),
    )
)


def new_memory(hand_size: int) -> Array:
    """A table of solved positions. It only speeds a search up; one set of rules may share it."""
    return np.zeros(1 << (14 if hand_size <= 8 else 18), _ENTRY)


def solvable(rules: Rules, tables: Array) -> Array:
    """Which of the tables hold an endgame that the solver takes."""
    sizes = tables["seats"]["hand_size"]
    in_reach = np.maximum(sizes[:, 0], sizes[:, 1]) <= LARGEST_HAND
    return (tables["stock_size"] == 0) & in_reach & (rules.players == 2)


@inlined
def is_solvable(spec: Spec, table: TableRecord) -> bool:
    in_reach = table.seats[table.to_move].hand_size <= LARGEST_HAND
    return spec.players == 2 and table.stock_size == 0 and in_reach


@kernel
def solve_rows(specs: Array, states: Array, rows: Array, memory: Array, margins: Array) -> None:
    """Seat 0's final margin under best play, for endgames that are not yet over."""
    for index in range(len(rows)):
        margins[index] = solve(specs[0], states[rows[index]], memory)


@helper
def solve(spec: Spec, state: State, memory: Array) -> int:
    return _value(spec, state, state.legal, memory)


@helper
def best_card(spec: Spec, state: State, memory: Array) -> int:
    """Of the cards that get the best result, the last in the action table."""
    sign, legal = 1 - 2 * state.table.to_move, state.legal
    best, most = NONE, -_INFINITY
    while legal:
        card = lowest_bit(legal)
        legal &= legal - 1
        margin = sign * _value(spec, state, 1 << card, memory)
        if margin >= most:
            best, most = card, margin
    return best


@helper
def _value(spec: Spec, state: State, first_cards: int, memory: Array) -> int:
    """Close in on the value with yes-or-no searches, which prune far more than one open search."""
    search = _new_search()
    _set_up(spec, state, search)
    low, high, guess = -_INFINITY, _INFINITY, _lead_so_far(spec, search)
    while low < high:
        bound = _search(spec, state.table, search, first_cards, guess, memory)
        if bound >= guess:
            low = bound
        else:
            high = bound
        if high == _INFINITY:
            guess = low + _STRIDE
        elif low == -_INFINITY:
            guess = high - _STRIDE
        else:
            guess = (low + high + 1) >> 1
    return low


@helper
def _search(
    spec: Spec, table: TableRecord, search: Record, first_cards: int, guess: int, memory: Array
) -> int:
    """A lower bound on the value if it is at least `guess`, else an upper bound."""
    root = search.nodes[0]
    root.mover, root.led = table.to_move, table.trick[0] if table.trick_size else NONE
    root.alpha, root.beta, root.first, root.untried = guess - 1, guess, NONE, first_cards
    root.best = _INFINITY if root.mover else -_INFINITY
    depth = 0
    while True:
        node = search.nodes[depth]
        if node.untried and node.alpha < node.beta:
            child = search.nodes[depth + 1]
            _play(spec, search, node, child)
            if search.cards_left == 0:
                value = _final_margin(spec, search, child.mover)
            else:
                value = _open(spec, search, child, memory)
                if value == _INFINITY:
                    depth += 1
                    continue
        else:
            value = node.best
            if depth == 0:
                return value
            _remember(spec, search, node, memory)
            depth -= 1
            node = search.nodes[depth]
        _take_back(spec, search, node)
        if value < node.best if node.mover else value > node.best:
            node.best, node.best_move = value, node.card
            if node.mover:
                node.beta = min(node.beta, value)
            else:
                node.alpha = max(node.alpha, value)


@inlined
def _set_up(spec: Spec, state: State, search: Record) -> None:
    search.trump = state.table.trump
    search.key = _KEYS[2, search.trump + 1]
    for seat in range(2):
        copy_into(search.hands[seat], state.hands[seat])
        search.scores[seat] = state.table.scores[seat]
        search.brisques[seat] = state.table.brisques[seat]
        search.cards_left += state.table.seats[seat].hand_size
        for card in range(KINDS):
            search.key += _KEYS[seat, card] * state.hands[seat].count[card]
            search.points_left += spec.card_points[card] * state.hands[seat].count[card]
    search.points_left += state.table.trick_points + spec.last_trick_points


@inlined
def _play(spec: Spec, search: Record, node: Record, child: Record) -> None:
    """Try the node's next card: the likeliest best first, then high leads and low replies."""
    card = node.first
    if card == NONE:
        card = lowest_bit(node.untried) if node.led == NONE else highest_bit(node.untried)
    node.card, node.first = card, NONE
    node.untried &= ~(1 << card)
    _move_card(search, node, -1)
    child.alpha, child.beta = node.alpha, node.beta
    if node.led == NONE:
        child.mover, child.led = 1 - node.mover, card
    else:
        wins = has(beating(spec, search.trump, node.led), card)
        child.mover = node.winner = node.mover if wins else 1 - node.mover
        child.led = NONE
        _count_trick(spec, search, node, 1)


@inlined
def _take_back(spec: Spec, search: Record, node: Record) -> None:
    _move_card(search, node, 1)
    if node.led != NONE:
        _count_trick(spec, search, node, -1)


@inlined
def _move_card(search: Record, node: Record, change: int) -> None:
    hand, card = search.hands[node.mover & 1], node.card & 31
    hand.count[card] += change
    hand.held = hand.held & ~(1 << card) | (hand.count[card] > 0) << card
    search.key += change * _KEYS[node.mover & 1, card]
    search.cards_left += change


@inlined
def _count_trick(spec: Spec, search: Record, node: Record, sign: int) -> None:
    for card in (node.led & 31, node.card & 31):
        search.scores[node.winner & 1] += sign * spec.card_points[card]
        search.points_left -= sign * spec.card_points[card]
        search.brisques[node.winner & 1] += sign * (rank_of(card) <= TEN)


@inlined
def _final_margin(spec: Spec, search: Record, last_winner: int) -> int:
    bonus = 0 if spec.last_trick_is_stock else spec.last_trick_points
    search.scores[last_winner] += bonus
    margin = search.scores[0] - search.scores[1]
    if spec.settlement != NO_SETTLEMENT:
        winner, worth = settle(spec, search.scores, search.brisques)
        margin = worth if winner == 0 else -worth
    search.scores[last_winner] -= bonus
    return margin


@inlined
def _lead_so_far(spec: Spec, search: Record) -> int:
    """Stored values leave this out, so that they hold however a position was reached."""
    return search.scores[0] - search.scores[1] if spec.settlement == NO_SETTLEMENT else 0


@inlined
def _open(spec: Spec, search: Record, node: Record, memory: Array) -> int:
    """Prepare a node and return `_INFINITY`; or return its value, if the memory settles it."""
    held = search.hands[node.mover & 1].held
    node.best, node.first = _INFINITY if node.mover else -_INFINITY, NONE
    if node.led != NONE:
        held = endgame_duty(spec, search.trump, node.led, node.led, held)[0]
        winners = held & beating(spec, search.trump, node.led)
        node.first = highest_bit(winners) if winners else NONE
    elif search.cards_left > 2:
        lead = _lead_so_far(spec, search)
        if spec.settlement == NO_SETTLEMENT:
            if lead - search.points_left >= node.beta:
                return lead - search.points_left
            if lead + search.points_left <= node.alpha:
                return lead + search.points_left
        node.key = _key(spec, search, node.mover)
        entry = memory[node.key >> 8 & (len(memory) - 1)]
        if entry.key == node.key:
            if entry.low + lead >= node.beta:
                return entry.low + lead
            if entry.high + lead <= node.alpha:
                return entry.high + lead
            node.first = entry.move
        node.first_alpha, node.first_beta = node.alpha, node.beta
    node.untried = _distinct(spec, search, node, held)
    if node.first != NONE and not has(node.untried, node.first):
        node.first = NONE
    return _INFINITY


@inlined
def _distinct(spec: Spec, search: Record, node: Record, cards: int) -> int:
    """Drop a nine or an eight where the next card down does the same job."""
    if spec.offsuit_wins:
        return cards
    others = search.hands[1 - node.mover & 1].held | (0 if node.led == NONE else 1 << node.led)
    alone = cards & ~others
    return cards & ~(alone & alone >> 1 & 0x60606060)


@inlined
def _key(spec: Spec, search: Record, mover: int) -> int:
    key = search.key + mover * _KEYS[3, 0]
    if spec.settlement != NO_SETTLEMENT:
        key += search.scores[0] * _KEYS[3, 1] + search.scores[1] * _KEYS[3, 2]
    if spec.settlement == RUBICON_SETTLEMENT:
        key += search.brisques[0] * _KEYS[3, 3] + search.brisques[1] * _KEYS[3, 4]
    return key


@inlined
def _remember(spec: Spec, search: Record, node: Record, memory: Array) -> None:
    if node.led != NONE or search.cards_left <= 2:
        return
    entry = memory[node.key >> 8 & (len(memory) - 1)]
    if entry.key != node.key:
        entry.key, entry.low, entry.high = node.key, -_INFINITY, _INFINITY
    value = node.best - _lead_so_far(spec, search)
    if node.best > node.first_alpha:
        entry.low = value
    if node.best < node.first_beta:
        entry.high = value
    entry.move = node.best_move
