"""The action table. An id means the same in every preset."""

import operator
import re
from typing import SupportsIndex

from bezique_env.errors import BeziqueError, IllegalAction, did_you_mean
from bezique_env.rules.cards import CARDS, KINDS, SUITS, card_id, suit_id
from bezique_env.rules.combinations import COMBINATIONS

ACTIONS = (*CARDS, *(combination.name for combination in COMBINATIONS), "seven", "pass")
ACTION_COUNT = len(ACTIONS)
FIRST_COMBINATION = KINDS
EXCHANGE_SEVEN = ACTIONS.index("seven")
PASS = ACTIONS.index("pass")

_IDS = {name: action for action, name in enumerate(ACTIONS)}


def action_id(action: str | SupportsIndex) -> int:
    """The id of an action given by id or by name: `qs`, `10H`, `Q♠`, `Marriage hearts`."""
    if isinstance(action, str):
        return _IDS[action] if action in _IDS else _read_loosely(action)
    try:
        if isinstance(action, bool):
            raise TypeError
        number = operator.index(action)
    except TypeError:
        raise IllegalAction(f"an action is a name or a whole number, not {action!r}") from None
    if not 0 <= number < ACTION_COUNT:
        raise IllegalAction(f"action id {number} is out of range 0 to {ACTION_COUNT - 1}")
    return number


def action_names(actions: int) -> list[str]:
    """The names in a set of actions, held as one bit each."""
    names = []
    while actions:
        lowest = actions & -actions
        names.append(ACTIONS[lowest.bit_length() - 1])
        actions ^= lowest
    return names


def _read_loosely(text: str) -> int:
    words = re.split(r"[\s:_-]+", text.strip().lower().replace("é", "e"))
    name = "_".join(words)
    if name in _IDS:
        return _IDS[name]
    try:
        if (stem := "_".join(words[:-1])) + ":S" in _IDS:
            return _IDS[f"{stem}:{SUITS[suit_id(words[-1])]}"]
        return card_id(text)
    except BeziqueError:
        hint = did_you_mean(name, ACTIONS[FIRST_COMBINATION:])
        if not hint.startswith("did"):
            hint = "write a card such as QS, or a declaration such as marriage:H or pass"
        raise IllegalAction(f"{text!r} is not an action: {hint}") from None
