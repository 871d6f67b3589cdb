"""Puts into words why the core refuses an action. Nothing here decides what is legal."""

from bezique_env.core.layout import NONE
from bezique_env.core.spec import cards_for, points_for
from bezique_env.game.view import View
from bezique_env.rules.actions import ACTIONS, EXCHANGE_SEVEN, FIRST_COMBINATION
from bezique_env.rules.cards import CARDS, RANKS, SUIT_WORDS, SUITS
from bezique_env.rules.combinations import ANY_SUIT, CLASSES, COMBINATIONS, Combination


def refusal(view: View, action: int) -> str:
    """The rule that stops the mover, whose view this is, from taking an illegal action."""
    if view.over:
        return "the game is over"
    if view.phase not in ("play", "declare"):
        return "a card must be supplied first"
    return f"{ACTIONS[action]} is illegal: {_reason(view, action)}"


def _reason(view: View, action: int) -> str:
    if action < FIRST_COMBINATION:
        if view.phase == "declare":
            return f"the trick's winner must first choose from {', '.join(view.legal)}"
        return _card_reason(view, CARDS[action])
    if view.phase == "play":
        if view.stock_size == 0:
            return "there are no declarations once the stock is gone"
        return "a card must be played now; only a trick's winner declares, before drawing"
    if action == EXCHANGE_SEVEN:
        return _seven_reason(view)
    return _combination_reason(view, COMBINATIONS[action - FIRST_COMBINATION])


def _card_reason(view: View, card: str) -> str:
    if card not in view.hand:
        return f"seat {view.seat} does not hold {card}"
    led, due = view.trick[0][1], {name[1] for name in view.legal}
    if card[1] != led and due == {led}:
        return f"must follow {SUIT_WORDS[SUITS.index(led)]}"
    if card[1] != view.trump and due == {view.trump}:
        return f"must trump, having no {SUIT_WORDS[SUITS.index(led)]}"
    return f"must win the trick by beating {CARDS[view._table['best_card']]}"


def _seven_reason(view: View) -> str:
    if view.turn_up is None or not view.rules.values["seven"]:
        return "sevens score nothing in this game"
    if f"7{view.trump}" in view.hand:
        return f"7{view.trump} has already scored"
    return f"it needs 7{view.trump}"


def _combination_reason(view: View, combination: Combination) -> str:
    trump = int(view._table["trump"])
    if not points_for(combination, view.rules, trump):
        if not view.rules.values[combination.trump_value]:
            return "it does not score under these rules"
        return "there are no trumps yet" if trump == NONE else "it scores only in trumps"
    shown = view._shown(view.seat)
    served = []
    for part in combination.parts:
        cards = cards_for(part, trump)
        held = sum(view.hand.count(CARDS[card]) for card in cards)
        if held < part.copies:
            wanted = f"of rank {RANKS[part.rank]}" if part.suit == ANY_SUIT else CARDS[cards[0]]
            return f"it needs {part.copies} {wanted}, and the hand has {held}"
        used = [s for s in shown if s["card"] in cards and s["level"][combination.family]]
        spent = [s for s in used if s["level"][combination.family] >= combination.level]
        if held - len(spent) < part.copies:
            served.append(max(spent, key=lambda s: s["level"][combination.family]))
    family = CLASSES[combination.family]
    if not served:
        return f"it needs a card that has not yet scored in a {family}"
    if family == "marriage" and served[0]["level"][combination.family] == 3:
        family = "sequence"
    return f"{CARDS[served[0]['card']]} has already scored in a {family}"
