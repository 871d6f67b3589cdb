"""Puts into words why the core refuses an action. Nothing here decides what is legal."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bezique_env.core import melds
from bezique_env.core.layout import NONE, ShownCard, TableRecord
from bezique_env.core.spec import cards_for, points_for
from bezique_env.game.view import View
from bezique_env.rules.actions import ACTIONS, EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import CARDS, RANKS, SUIT_WORDS, SUITS
from bezique_env.rules.combinations import ANY_SUIT, CLASSES, COMBINATIONS, Part
from bezique_env.rules.phrases import RANK_WORDS, label, listed

_SEQUENCE_LEVEL = 3


def refusal(view: View, action: int, spell: Callable[[str], str] = str, you: bool = False) -> str:
    """The rule that stops the mover, whose view this is, from taking an illegal action.

    `spell` writes an action's name. `you` addresses the mover, and calls each declaration what
    its button does.
    """
    if view.over:
        return "the game is over"
    if view.phase not in ("play", "declare"):
        return "a card must be supplied first"
    if you:
        spell = partial(worded, spell=spell)
    return f"{spell(ACTIONS[action])} is illegal: {_Reasons(view, spell, you).against(action)}"


def worded(action: str, spell: Callable[[str], str]) -> str:
    """An action in a sentence for a person: a card as spelt, or a button's words in quotes."""
    return spell(action) if action in CARDS else f'"{label(action)}"'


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
        if self.you and card not in view.rules.deck:
            return f"there is no {self.spell(card)} in this game"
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
        if view.turn_up is None or not view.rules.values["seven"] or "7" not in view.rules.ranks:
            return "sevens score nothing in this game"
        if (seven := f"7{view.trump}") in view.hand:
            return f"{self.spell(seven)} has already scored"
        return f"it needs {self.spell(seven)}"

    def _combination(self, action: int) -> str:
        view, combination = self.view, COMBINATIONS[action - FIRST_COMBINATION]
        trump = int(self._table.trump)
        if not points_for(combination, view.rules, trump):
            if view.rules.values[combination.trump_value]:
                return "there are no trumps yet" if trump == NONE else "it scores only in trumps"
            if view.rules.values[combination.plain_value]:
                return "it scores only in a plain suit"
            return "it does not score under these rules"
        parts, short = [], []
        for part in combination.parts:
            cards = cards_for(part, trump)
            held = sum(view.hand.count(CARDS[card]) for card in cards)
            if (copies := sum(view.rules.deck.count(CARDS[card]) for card in cards)) < part.copies:
                return f"it needs {self._wanted(part, cards)}, and this game has only {copies}"
            if held < part.copies:
                short.append((part, cards, held))
            parts.append((cards, held - part.copies))
        if short:
            return self._shortage(short)

        family, all_spent = CLASSES[combination.family], self._spent(action)
        for cards, to_spare in parts:
            spent = [shown for shown in all_spent if shown.card in cards]
            if len(spent) > to_spare:
                highest = max(spent, key=lambda shown: shown.level[combination.family])
                if family == "marriage" and highest.level[combination.family] == _SEQUENCE_LEVEL:
                    family = "sequence"
                return f"{self.spell(CARDS[highest.card])} has already scored in a {family}"
        return f"it needs a card that has not yet scored in a {family}"

    def _wanted(self, part: Part, cards: list[int]) -> str:
        if part.suit != ANY_SUIT:
            return f"{part.copies} {self.spell(CARDS[cards[0]])}"
        rank = f"{RANK_WORDS[part.rank]}s" if self.you else f"of rank {RANKS[part.rank]}"
        return f"{part.copies} {rank}"

    def _shortage(self, short: list[tuple[Part, list[int], int]]) -> str:
        """Every part of a combination that the hand cannot fill."""
        if short[0][0].copies == 1:
            cards = listed(self.spell(CARDS[cards[0]]) for _, cards, _ in short)
            return f"{'you lack' if self.you else 'the hand lacks'} {cards}"
        has = "you have" if self.you else "the hand has"
        return "; ".join(
            f"it needs {self._wanted(part, cards)}, and {has} {held}" for part, cards, held in short
        )

    def _spent(self, action: int) -> list[ShownCard]:
        """The mover's shown cards that may not serve in a combination which the hand holds."""
        spec = self.view.as_batch().specs.view(np.recarray)[0]
        menu, place = spec.menus[self._table.trump + 1], self._table.seats[self.view.seat]
        row = next(row for row in menu.rows[: menu["size"]] if row.action == action)
        may_serve = inspect.unwrap(melds.may_serve)  # as Python, so no error waits for a compiler
        shown = place.shown[: place.shown_count]
        return [card for card in shown if not may_serve(spec, card, row)]
