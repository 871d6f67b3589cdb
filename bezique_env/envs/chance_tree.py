"""One deal as a tree with explicit chance, and what each seat recalls of the way to a node."""

from __future__ import annotations

import random
from functools import cached_property, lru_cache
from math import comb
from typing import Any, NamedTuple

from bezique_env.core import kernels
from bezique_env.core.layout import DEALING, DECLARING, DRAWING, OVER
from bezique_env.errors import IllegalAction
from bezique_env.game.game import Game
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, FIRST_COMBINATION, PASS
from bezique_env.rules.cards import CARDS, KINDS, card_id

GETS, TURNS_UP, MOVES = range(3)


class Event(NamedTuple):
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

    def __init__(self, game: Game, events: tuple[Event, ...], recall: tuple[str, ...]) -> None:
        self.game, self.events, self.recall = game, events, recall
        self.phase, self.seat = int(game._table["phase"]), game.to_move
        self.is_chance = self.phase in (DEALING, DRAWING)
        self.is_terminal = self.phase == OVER

    @classmethod
    def root(cls, rules: Rules) -> Node:
        game = Game(rules, 0, episode="deal", draw="outside", dealer=rules.players - 1)
        game._log = None  # the events hold the history
        return cls(game, (), tuple(f"seat {seat}" for seat in range(rules.players)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Node:
        return self

    def legal(self) -> list[int]:
        return list(_members(int(self.game._state["legal"])))

    @cached_property
    def chances(self) -> dict[int, float]:
        """Each card that can come next, and its probability."""
        rules, state = self.game.rules, self.game._state
        stock = state["deck"][state["next_card"] : len(rules.deck)].tolist()
        counts = [stock.count(card) for card in range(KINDS)]
        if self.phase == DEALING and not self._turn_up_is_due:
            held = len(self.events) % rules.hand_size
            hand = [event.action for event in self.events[len(self.events) - held :]]
            counts = _ascending_weights(counts, hand, rules.hand_size - held)
        total = sum(counts)
        return {card: count / total for card, count in enumerate(counts) if count}

    def child(self, action: int) -> Node:
        if self.is_chance and action not in self.chances:
            raise IllegalAction(f"card {action} cannot come next: see chance_outcomes()")
        return self._after(action)

    def resampled(self, observer: int, rng: random.Random) -> Node:
        """A node with the same recall for `observer`, and the other seats' secrets drawn anew."""
        view = self.game.view(observer)
        while True:
            cards = self._redealt(observer, view.sample(rng.getrandbits(64)), rng)
            # The odd redeal would have shown other cards: in a four, or for carte blanche.
            if (node := self._replayed(observer, cards)) is not None:
                return node

    @property
    def _turn_up_is_due(self) -> bool:
        rules = self.game.rules
        return len(self.events) == rules.players * rules.hand_size and self.phase == DEALING

    def _after(self, action: int) -> Node:
        game = self.game.copy()
        if self.is_chance:
            kind = TURNS_UP if self._turn_up_is_due else GETS
            kernels.supply_card(game._specs, game._states, action)
        else:
            kind = MOVES
            game.play(action)
        event = Event(kind, self.seat, action, self._revealed(action, game))
        recall = tuple(text + event.recalled_by(seat) for seat, text in enumerate(self.recall))
        return Node(game, (*self.events, event), recall)

    def _revealed(self, action: int, later: Game) -> tuple[tuple[int, int], ...]:
        before, after = self.game._table["unseen"].tobytes(), later._table["unseen"].tobytes()
        if before == after:
            return ()
        if self.phase == DEALING:
            seats = range(later.rules.players)
            return tuple((seat, card_id(name)) for seat in seats for name in later.known(seat))
        if action < FIRST_COMBINATION:
            return ((self.seat, action),)
        changed = [card for card in range(KINDS) if before[card] != after[card]]
        return tuple((self.seat, c) for c in changed for _ in range(before[c] - after[c]))

    def _redealt(self, observer: int, world: Game, rng: random.Random) -> dict[int, int]:
        """For each event that gave another seat a card, one that fits `world` and what followed."""
        cards = {}
        for seat in set(range(world.rules.players)) - {observer}:
            # The receipts so far whose cards are still open; each shown card takes one of them.
            open_times: list[int] = []
            for time, event in enumerate(self.events):
                if event.kind == GETS and event.seat == seat:
                    open_times.append(time)
                for owner, card in event.revealed:
                    if owner == seat:
                        cards[open_times.pop(rng.randrange(len(open_times)))] = card
            hidden = world.hand(seat)
            for name in world.known(seat):
                hidden.remove(name)
            rng.shuffle(hidden)
            cards.update(zip(open_times, map(card_id, hidden), strict=True))
            size = world.rules.hand_size
            dealt = [time for time in range(seat * size, (seat + 1) * size) if time in cards]
            cards.update(zip(dealt, sorted(cards[time] for time in dealt), strict=True))
        return cards

    def _replayed(self, observer: int, cards: dict[int, int]) -> Node | None:
        """Repeat the history with other cards; None if the observer could tell the difference."""
        node = Node.root(self.game.rules)
        for time, event in enumerate(self.events):
            is_declaration = event.action >= FIRST_COMBINATION
            if event.action == PASS and event.seat != observer:
                continue
            if node.phase == DECLARING and not is_declaration:
                node = node._after(PASS)  # with these cards, it had something to decline
            action = cards.get(time, event.action)
            # A finished hand is sure to be possible, and its chances are slow to work out.
            if self.phase == DEALING and action not in node.chances:
                return None
            if event.kind == MOVES and action not in node.legal():
                return None
            node = node._after(action)
            if not self.recall[observer].startswith(node.recall[observer]):
                return None
        if node.phase == DECLARING != self.phase:
            node = node._after(PASS)
        return node if node.recall[observer] == self.recall[observer] else None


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
