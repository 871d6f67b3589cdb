"""One deal as a tree with explicit chance, and what each seat recalls of the way to a node."""

from __future__ import annotations

import random
from collections import deque
from functools import cached_property, lru_cache
from math import comb
from typing import NamedTuple

import numpy as np

from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import (
    DEALING,
    DECLARING,
    DRAWING,
    NONE,
    OVER,
    PASSED,
    PLAYING,
    STATE,
    Array,
    offset_of,
)
from bezique_env.core.spec import spec_of
from bezique_env.core.step import apply, supply
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.game.game import Game
from bezique_env.game.refusals import refusal
from bezique_env.game.view import View
from bezique_env.observations.encodings import built_in
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, FIRST_COMBINATION, PASS, action_id
from bezique_env.rules.cards import CARDS, KINDS, card_id

GETS, TURNS_UP, MOVES = range(3)
_MOST_REDEALS = 100_000  # most views need one, and some in six_pack a few hundred
# Places in a state's bytes, which Python reads far faster than a record's fields.
_DECK, _FIRST_UNSEEN = offset_of(STATE, "deck"), offset_of(STATE, "table", "unseen")
_UNSEEN = slice(_FIRST_UNSEEN, _FIRST_UNSEEN + KINDS)


class TreeEvent(NamedTuple):
    kind: int
    seat: int
    action: int  # a card that is dealt or drawn has the id of playing it
    revealed: tuple[tuple[int, int], ...]  # seat and card, for each hidden card that it showed

    def recalled_by(self, observer: int) -> str:
        """What a seat saw of the event. Another seat's card or `pass` leaves no trace."""
        name = ACTIONS[self.action]
        if self.kind == TURNS_UP:
            words = f" up:{name}"
        elif self.kind == GETS:
            words = f" +{name}" if observer == self.seat else ""
        elif self.action < FIRST_COMBINATION:
            return f" {self.seat}:{name}"
        else:
            words = f" {self.seat}:{name}" if self.action != PASS or observer == self.seat else ""
        return words + "".join(f" {seat}!{CARDS[card]}" for seat, card in self.revealed)


@kernel
def _follow(specs: Array, states: Array, action: int) -> tuple[int, int, int]:
    """Give a card or make a move, unless it is NONE. Returns the phase, mover and legal set."""
    state = states[0]
    if action != NONE and state.table.phase in (DEALING, DRAWING):
        supply(specs[0], state, action)
    elif action != NONE:
        apply(specs[0], state, action)
    return state.table.phase, state.table.to_move, state.legal


class Node:
    """A point in the tree. It never changes, so copies can share it. Seat 0 leads.

    It is made by following `action` from the state in `data`, which it takes over.
    """

    def __init__(
        self,
        rules: Rules,
        specs: Array,
        data: bytearray,
        actions: tuple[int, ...],
        past: Node | tuple[str, ...],
        action: int = NONE,
    ) -> None:
        self.rules, self.specs, self.actions, self._data = rules, specs, actions, data
        self._past = past  # the node before it, until somebody asks for `recall`
        self.states = np.ndarray(1, STATE, data)
        self.phase, self.seat, self._legal = _follow(specs, self.states, action)
        self.is_chance, self.is_terminal = self.phase in (DEALING, DRAWING), self.phase == OVER

    @classmethod
    def root(cls, rules: Rules) -> Node:
        game = Game(rules, 0, episode="deal", draw="outside", dealer=rules.players - 1)
        recall = tuple(f"seat {seat}" for seat in range(rules.players))
        return cls(rules, game.specs, bytearray(game.states.tobytes()), (), recall)

    def path_to(self, view: View, rng: random.Random) -> list[Node]:
        """From this root to a node of which a seat has this view, with the secrets drawn anew."""
        first, players, due = view.dealer + 1, view.rules.players, _recalled(view)
        seat, mover = (view.seat - first) % players, (view.to_move - first) % players
        moves = [action_id(move.action) for move in view.history]
        is_whole = sum(move < FIRST_COMBINATION for move in moves) == len(view.played)
        for _ in range(_MOST_REDEALS if is_whole else 0):
            path = self._replayed(view.sample(rng.getrandbits(64)), deque(moves))
            # The odd redeal would have shown other cards: in a four, or for carte blanche.
            if path and path[-1].seat == mover and _recalled(path[-1].game.view(seat)) == due:
                return path
        raise BeziqueError("the view is of a set-up position, and no deal leads to it")

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuilt, (self.rules, self._data, self.actions, self.recall)

    def __deepcopy__(self, memo: dict[int, object]) -> Node:
        return self

    @cached_property
    def game(self) -> Game:
        """To read, and never to move in."""
        return Game.from_states(self.rules, self.states)

    @property
    def recall(self) -> tuple[str, ...]:
        """What each seat has seen on the way here."""
        untold, node = [], self
        while isinstance(node._past, Node):
            untold.append(node)
            node = node._past
        recall = node._past
        for later in reversed(untold):
            event = node._event(later)
            recall = tuple(text + event.recalled_by(seat) for seat, text in enumerate(recall))
            node, later._past = later, recall
        return recall

    def legal(self) -> list[int]:
        return list(_members(self._legal))

    @cached_property
    def probabilities(self) -> dict[int, float]:
        """Each card that can come next, and its probability."""
        rules, counts = self.rules, [0] * KINDS
        dealt = self.states["next_card"].item()
        for card in self._data[_DECK + dealt : _DECK + len(rules.deck)]:
            counts[card] += 1
        if self.phase == DEALING and not self._turn_up_is_due:
            held = len(self.actions) % rules.hand_size
            hand = list(self.actions[len(self.actions) - held :])
            counts = _ascending_weights(counts, hand, rules.hand_size - held)
        total = sum(counts)
        return {card: count / total for card, count in enumerate(counts) if count}

    def child(self, action: int) -> Node:
        if self.is_chance and action not in self.probabilities:
            raise IllegalAction(f"card {action} cannot come next: see chance_outcomes()")
        if not self.is_chance and not self._legal >> action_id(action) & 1:
            raise IllegalAction(refusal(self.game.view(self.seat), action))
        return self._after(action)

    @property
    def _turn_up_is_due(self) -> bool:
        rules = self.rules
        return self.phase == DEALING and len(self.actions) == rules.players * rules.hand_size

    def _after(self, action: int) -> Node:
        return Node(self.rules, self.specs, self._data[:], (*self.actions, action), self, action)

    def _event(self, later: Node) -> TreeEvent:
        kind = MOVES if not self.is_chance else TURNS_UP if self._turn_up_is_due else GETS
        return TreeEvent(kind, self.seat, later.actions[-1], self._revealed(later))

    def _revealed(self, later: Node) -> tuple[tuple[int, int], ...]:
        before, after = self._data[_UNSEEN], later._data[_UNSEEN]
        if self.phase == PLAYING or before == after:
            return ()
        if self.phase == DEALING:
            seats = range(self.rules.players)
            return tuple((seat, card_id(one)) for seat in seats for one in later.game.known(seat))
        if self.phase == DRAWING:
            return ((self.seat, later.actions[-1]),)
        changed = [card for card in range(KINDS) if before[card] != after[card]]
        return tuple((self.seat, c) for c in changed for _ in range(before[c] - after[c]))

    def _replayed(self, world: Game, moves: deque[int]) -> list[Node] | None:
        """Deal a world's cards as its seats recall getting them, and repeat the public moves."""
        state, phase, players = world.states[0], world.phase, self.rules.players
        to_come, turn_up = [], deque[int]()
        for seat in ((world.dealer + 1 + steps) % players for steps in range(players)):
            if phase == "deal":  # recall begins once the hands are whole
                to_come.append(deque(map(card_id, world.hand(seat))))
            else:
                memory = state["memories"][seat]
                to_come.append(deque((memory["cards"][: memory["count"]] % PASSED).tolist()))
        if phase != "deal" and state["reveals"]["turn_up"] != NONE:
            turn_up.append(int(state["reveals"]["turn_up"]))
        path = [node := self]
        while True:
            source = moves
            if node.is_chance:
                source = turn_up if node._turn_up_is_due else to_come[node.seat]
            elif node.phase == DECLARING:
                declines = moves[0] < FIRST_COMBINATION if moves else phase != "declare"
                source = deque([PASS]) if declines else moves
            if not source:
                return path if node.phase == state["table"]["phase"] and not moves else None
            action = source.popleft()
            # A finished hand is sure to be possible, and its probabilities are slow to find.
            if phase == "deal" and action not in node.probabilities:
                return None
            if not node.is_chance and not node._legal >> action & 1:
                return None
            path.append(node := node._after(action))


def _rebuilt(
    rules: Rules, data: bytearray, actions: tuple[int, ...], recall: tuple[str, ...]
) -> Node:
    return Node(rules, spec_of(rules), data, actions, recall)


def _recalled(view: View) -> bytes:
    """Its `recall`, with the seats counted from its own."""
    layout = built_in("history", view.rules)
    return layout.split(view.encode(layout))["events"].tobytes()


@lru_cache(maxsize=4096)
def _members(actions: int) -> tuple[int, ...]:
    return tuple(action for action in range(len(ACTIONS)) if actions >> action & 1)


def _ascending_weights(counts: list[int], hand: list[int], due: int) -> list[int]:
    """How many hands continue with each card, when a hand is dealt from its lowest id up.

    That gives each hand one path through the tree, not one for each order of its cards.
    `counts` are the cards left in the stock, and `due` more complete the hand.
    """
    weights, last = [0] * KINDS, hand[-1] if hand else -1
    held = hand.count(last)
    copies = counts[last] + held if hand else 0
    above = 0
    for card in range(KINDS - 1, last, -1):
        weights[card] = comb(copies, held) * (comb(above + counts[card], due) - comb(above, due))
        above += counts[card]
    if hand:
        twins = range(1, due + 1)
        weights[last] = sum(comb(copies, held + more) * comb(above, due - more) for more in twins)
    return weights
