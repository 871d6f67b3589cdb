"""One deal as a tree with explicit chance, and what each seat recalls of the way to a node."""

from __future__ import annotations

import random
from collections import deque
from functools import cached_property, lru_cache
from math import comb
from typing import NamedTuple

from bezique_env.core import kernels
from bezique_env.core.layout import DEALING, DECLARING, DRAWING, OVER, PLAYING
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.game.game import Game
from bezique_env.game.view import View
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, FIRST_COMBINATION, PASS, action_id
from bezique_env.rules.cards import CARDS, KINDS, card_id

GETS, TURNS_UP, MOVES = range(3)
_MOST_REDEALS = 100_000  # most views need one, and some in six_pack a few hundred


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


class Node:
    """A point in the tree. It never changes, so copies can share it. Seat 0 leads."""

    def __init__(self, game: Game, actions: tuple[int, ...], recall: tuple[str, ...]) -> None:
        self.game, self.actions, self.recall = game, actions, recall
        self.state = game.states[0]
        self.table = self.state["table"]
        self.phase, self.seat = int(self.table["phase"]), game.to_move
        self.is_chance = self.phase in (DEALING, DRAWING)
        self.is_terminal = self.phase == OVER

    @classmethod
    def root(cls, rules: Rules) -> Node:
        game = Game(rules, 0, episode="deal", draw="outside", dealer=rules.players - 1)
        return cls(game, (), tuple(f"seat {seat}" for seat in range(rules.players)))

    @classmethod
    def fitting(cls, view: View, rng: random.Random) -> Node:
        """A node of which a seat has this view and this recall, with the secrets drawn anew."""
        first, players, recall = view.dealer + 1, view.rules.players, view.recall
        seat, mover = (view.seat - first) % players, (view.to_move - first) % players
        due = [(kind, (owner - first) % players, name) for kind, owner, name in recall]
        cards_moved = sum(action_id(move.action) < FIRST_COMBINATION for move in view.history)
        for _ in range(_MOST_REDEALS if cards_moved == len(view.played) else 0):
            node = cls._replayed(view.sample(rng.getrandbits(64)), view)
            # The odd redeal would have shown other cards: in a four, or for carte blanche.
            if node and node.seat == mover and node.game.view(seat).recall == due:
                return node
        raise BeziqueError("the view is of a set-up position, and no deal leads to it")

    def __reduce__(self) -> tuple[object, ...]:
        return Node, (self.game, self.actions, self.recall)

    def __deepcopy__(self, memo: dict[int, object]) -> Node:
        return self

    def legal(self) -> list[int]:
        return list(_members(int(self.state["legal"])))

    @cached_property
    def probabilities(self) -> dict[int, float]:
        """Each card that can come next, and its probability."""
        rules, state = self.game.rules, self.state
        stock = state["deck"][state["next_card"] : len(rules.deck)].tolist()
        counts = [stock.count(card) for card in range(KINDS)]
        if self.phase == DEALING and not self._turn_up_is_due:
            held = len(self.actions) % rules.hand_size
            hand = list(self.actions[len(self.actions) - held :])
            counts = _ascending_weights(counts, hand, rules.hand_size - held)
        total = sum(counts)
        return {card: count / total for card, count in enumerate(counts) if count}

    def child(self, action: int) -> Node:
        if self.is_chance and action not in self.probabilities:
            raise IllegalAction(f"card {action} cannot come next: see chance_outcomes()")
        return self._after(action)

    @property
    def _turn_up_is_due(self) -> bool:
        rules = self.game.rules
        return len(self.actions) == rules.players * rules.hand_size and self.phase == DEALING

    def _after(self, action: int) -> Node:
        game = self.game.copy()
        if self.is_chance:
            kind = TURNS_UP if self._turn_up_is_due else GETS
            kernels.supply_card(game.specs, game.states, action)
        else:
            kind = MOVES
            game.play(action)
        event = TreeEvent(kind, self.seat, action, self._revealed(action, game))
        recall = tuple(text + event.recalled_by(seat) for seat, text in enumerate(self.recall))
        return Node(game, (*self.actions, action), recall)

    def _revealed(self, action: int, later: Game) -> tuple[tuple[int, int], ...]:
        if self.phase == PLAYING:
            return ()
        before, after = self.table["unseen"].tobytes(), later.states[0]["table"]["unseen"].tobytes()
        if before == after:
            return ()
        if self.phase == DEALING:
            seats = range(later.rules.players)
            return tuple((seat, card_id(name)) for seat in seats for name in later.known(seat))
        if self.phase == DRAWING:
            return ((self.seat, action),)
        changed = [card for card in range(KINDS) if before[card] != after[card]]
        return tuple((self.seat, c) for c in changed for _ in range(before[c] - after[c]))

    @classmethod
    def _replayed(cls, world: Game, view: View) -> Node | None:
        """Deal a world's cards as its seats recall getting them, and repeat the public moves."""
        rules, turn_up = world.rules, deque[int]()
        to_come = [deque[int]() for _ in range(rules.players)]
        for seat, cards in enumerate(to_come):
            seen = world.view((world.dealer + 1 + seat) % rules.players)
            if view.phase == "deal":  # recall begins once the hands are whole
                cards.extend(map(card_id, seen.hand))
                continue
            recall = seen.recall
            cards.extend(card_id(name) for kind, _, name in recall if kind in ("dealt", "drawn"))
            turn_up.extend(card_id(name) for kind, _, name in recall if kind == "turn_up")
        moves = deque(action_id(move.action) for move in view.history)
        node = cls.root(rules)
        while True:
            source = moves
            if node.is_chance:
                source = turn_up if node._turn_up_is_due else to_come[node.seat]
            elif node.phase == DECLARING:
                declines = moves[0] < FIRST_COMBINATION if moves else view.phase != "declare"
                source = deque([PASS]) if declines else moves
            if not source:
                return node if node.game.phase == view.phase and not moves else None
            action = source.popleft()
            # A finished hand is sure to be possible, and its probabilities are slow to find.
            if view.phase == "deal" and action not in node.probabilities:
                return None
            if not node.is_chance and action not in node.legal():
                return None
            node = node._after(action)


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
