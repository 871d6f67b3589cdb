"""The action table. An id means the same in every preset."""

import operator
from collections.abc import Iterable
from typing import SupportsIndex

from bezique_env.errors import IllegalAction
from bezique_env.rules.cards import CARDS, KINDS
from bezique_env.rules.combinations import COMBINATIONS
from bezique_env.rules.phrases import read_action

ACTIONS = (*CARDS, *(combination.name for combination in COMBINATIONS), "seven", "pass")
ACTION_COUNT = len(ACTIONS)
FIRST_COMBINATION = KINDS
EXCHANGE_SEVEN = ACTIONS.index("seven")
PASS = ACTIONS.index("pass")

_IDS = {name: action for action, name in enumerate(ACTIONS)}


def action_id(action: str | SupportsIndex) -> int:
    """The id of an action given by id or by name: `qs`, `10H`, `♠Q`, `Marriage in hearts`."""
    if isinstance(action, str):
        return _IDS[action if action in _IDS else read_action(action)]
    try:
        if isinstance(action, bool):
            raise TypeError
        number = operator.index(action)
    except TypeError:
        raise IllegalAction(f"an action is a name or a whole number, not {action!r}") from None
    if not 0 <= number < ACTION_COUNT:
        raise IllegalAction(f"action id {number} is out of range 0 to {ACTION_COUNT - 1}")
    return number


def action_ids(actions: Iterable[str]) -> list[int]:
    """As `action_id`, for many."""
    return [_IDS[one] if one in _IDS else action_id(one) for one in actions]


def action_names(actions: int) -> list[str]:
    """The names in a set of actions, held as one bit each."""
    names = []
    while actions:
        lowest = actions & -actions
        names.append(ACTIONS[lowest.bit_length() - 1])
        actions ^= lowest
    return names
