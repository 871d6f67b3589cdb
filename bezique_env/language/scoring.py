"""What can be declared under the rules in force, and for how many points."""

from collections.abc import Callable
from typing import NamedTuple

from bezique_env.core.layout import NONE
from bezique_env.core.spec import points_for, spec_of
from bezique_env.rules import Rules
from bezique_env.rules.actions import FIRST_COMBINATION, action_id
from bezique_env.rules.cards import SUITS
from bezique_env.rules.combinations import COMBINATIONS, DEFAULT_VALUES

Spelling = Callable[[str], str]

# By the keys of `Rules.values`.
_CARDS = {
    "marriage": "K and Q of one plain suit",
    "trump_marriage": "K and Q of trumps",
    "triple_marriage": "three K and three Q of one plain suit",
    "trump_triple_marriage": "three K and three Q of trumps",
    "sequence": "A 10 K Q J of trumps",
    "plain_sequence": "A 10 K Q J of one plain suit",
    "bezique": "{QS} and {JD}",
    "double_bezique": "two {QS} and two {JD}",
    "triple_bezique": "three {QS} and three {JD}",
    "quadruple_bezique": "four {QS} and four {JD}",
    "seven": "of trumps, for the turn-up",
}


class Scoring(NamedTuple):
    name: str
    cards: str  # empty where the name says it all
    points: int


def combinations(rules: Rules, spell: Spelling) -> list[Scoring]:
    """Every declaration that can score under these rules and with their cards."""
    keys = set()
    for trump in map(SUITS.index, rules.suits):
        menu = spec_of(rules)[0]["menus"][trump + 1]
        for action in menu["rows"]["action"][: menu["size"]]:
            one = COMBINATIONS[action - FIRST_COMBINATION]
            keys.add(one.trump_value if one.suit == trump else one.plain_value)
    if rules.trumps == "turn_up" and "7" in rules.ranks and rules.values["seven"]:
        keys.add("seven")
    cards = {card: spell(card) for card in ("QS", "JD")}
    return [
        Scoring(key.replace("_", " "), _CARDS.get(key, "").format(**cards), rules.values[key])
        for key in DEFAULT_VALUES
        if key in keys
    ]


def points_of(action: str, rules: Rules, trump: str | None) -> int:
    """What a declaration scores now; 0 for a card or `pass`."""
    if action == "seven":
        return rules.values["seven"]
    number = action_id(action) - FIRST_COMBINATION
    if not 0 <= number < len(COMBINATIONS):
        return 0
    return points_for(COMBINATIONS[number], rules, SUITS.index(trump) if trump else NONE)
