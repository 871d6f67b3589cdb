"""Puts into words why the core refuses an action. Nothing here decides what is legal."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bezique_env.core import melds
from bezique_env.core.layout import NONE, ShownCard, TableRecord
from bezique_env.core.spec import cards_for, points_for
from bezique_env.game.view import View
from bezique_env.rules.actions import ACTIONS, EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import CARDS, RANKS, SUIT_WORDS, SUITS
from bezique_env.rules.combinations import ANY_SUIT, CLASSES, COMBINATIONS

_SEQUENCE_LEVEL = 3


def refusal(view: View, action: int, spell: Callable[[str], str] = str, you: bool = False) -> str:
    """The rule that stops the mover, whose view this is, from taking an illegal action.

    `spell` writes an action's name, and `you` addresses the mover.
    """
    if view.over:
        return "the game is over"
    if view.phase not in ("play", "declare"):
        return "a card must be supplied first"
    return f"{spell(ACTIONS[action])} is illegal: {_Reasons(view, spell, you).against(action)}"


@dataclass
class _Reasons:
    view: View
    spell: Callable[[str], str]
    you: bool

    def against(self, action: int) -> str:
        view = self.view
        if action < FIRST_COMBINATION:
            if view.phase == "declare":
                winner = "you took the trick, and" if self.you else "the trick's winner"
                return f"{winner} must first choose from {', '.join(map(self.spell, view.legal))}"
            return self._card(CARDS[action])
        if view.phase == "play":
            if view.stock_size == 0:
                return "there are no declarations once the stock is gone"
            return "a card must be played now; only a trick's winner declares, before drawing"
        return self._seven() if action == EXCHANGE_SEVEN else self._combination(action)

    @property
    def _table(self) -> TableRecord:
        """The public record, with fields as attributes, which is how kernels read it."""
        return self.view.as_batch().records.view(np.recarray)[0].table

    def _card(self, card: str) -> str:
        view, must = self.view, "you must" if self.you else "must"
        if card not in view.hand:
            holder = "you do" if self.you else f"seat {view.seat} does"
            return f"{holder} not hold {self.spell(card)}"
        led, due = view.trick[0][1], {name[1] for name in view.legal}
        if card[1] != led and due == {led}:
            return f"{must} follow {SUIT_WORDS[SUITS.index(led)]}"
        if card[1] != view.trump and due == {view.trump}:
            return f"{must} trump, having no {SUIT_WORDS[SUITS.index(led)]}"
        return f"{must} win the trick by beating {self.spell(CARDS[self._table.best_card])}"

    def _seven(self) -> str:
        view = self.view
        if view.turn_up is None or not view.rules.values["seven"]:
            return "sevens score nothing in this game"
        if (seven := f"7{view.trump}") in view.hand:
            return f"{self.spell(seven)} has already scored"
        return f"it needs {self.spell(seven)}"

    def _combination(self, action: int) -> str:
        view, combination = self.view, COMBINATIONS[action - FIRST_COMBINATION]
        trump = int(self._table.trump)
        if not points_for(combination, view.rules, trump):
            if not view.rules.values[combination.trump_value]:
                return "it does not score under these rules"
            return "there are no trumps yet" if trump == NONE else "it scores only in trumps"
        parts = []
        for part in combination.parts:
            cards = cards_for(part, trump)
            held = sum(view.hand.count(CARDS[card]) for card in cards)
            if held < part.copies:
                wanted = self.spell(CARDS[cards[0]])
                wanted = f"of rank {RANKS[part.rank]}" if part.suit == ANY_SUIT else wanted
                has = "you have" if self.you else "the hand has"
                return f"it needs {part.copies} {wanted}, and {has} {held}"
            parts.append((cards, held - part.copies))

        family, all_spent = CLASSES[combination.family], self._spent(action)
        for cards, to_spare in parts:
            spent = [shown for shown in all_spent if shown.card in cards]
            if len(spent) > to_spare:
                highest = max(spent, key=lambda shown: shown.level[combination.family])
                if family == "marriage" and highest.level[combination.family] == _SEQUENCE_LEVEL:
                    family = "sequence"
                return f"{self.spell(CARDS[highest.card])} has already scored in a {family}"
        return f"it needs a card that has not yet scored in a {family}"

    def _spent(self, action: int) -> list[ShownCard]:
        """The mover's shown cards that may not serve in a combination which the hand holds."""
        spec = self.view.as_batch().specs.view(np.recarray)[0]
        menu, place = spec.menus[self._table.trump + 1], self._table.seats[self.view.seat]
        row = next(row for row in menu.rows[: menu["size"]] if row.action == action)
        may_serve = inspect.unwrap(melds.may_serve)  # as Python, so no error waits for a compiler
        shown = place.shown[: place.shown_count]
        return [card for card in shown if not may_serve(spec, card, row)]
