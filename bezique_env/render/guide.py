"""The rules in force, for a person at the table: what scores, and how to play."""

from typing import NamedTuple

from bezique_env.core.layout import NONE
from bezique_env.core.spec import points_for, spec_of
from bezique_env.render.writing import Spelling, with_symbol
from bezique_env.rules import Rules
from bezique_env.rules.actions import FIRST_COMBINATION, action_id
from bezique_env.rules.cards import SUITS
from bezique_env.rules.combinations import COMBINATIONS, DEFAULT_VALUES

# By the keys of `Rules.values`.
_CARDS = {
    "marriage": "K and Q of a plain suit",
    "trump_marriage": "K and Q of trumps",
    "triple_marriage": "three K and Q of a plain suit",
    "trump_triple_marriage": "three K and Q of trumps",
    "sequence": "A 10 K Q J of trumps",
    "plain_sequence": "A 10 K Q J of a plain suit",
    "bezique": "{QS} {JD}",
    "double_bezique": "{QS} {JD} twice",
    "triple_bezique": "{QS} {JD} three times",
    "quadruple_bezique": "{QS} {JD} four times",
    "seven": "of trumps, for the turn-up",
}
_TRICK_POINTS = {
    "cards": "The cards in a trick score for its winner: ace 11, ten 10, king 4, queen 3, jack 2.",
    "brisques": "Each ace and ten in a trick scores 10 for its winner.",
    "none": "The cards in a trick score nothing in play.",
}
_TRUMPS = {
    "turn_up": "The turned-up card shows the trumps, and is the last one drawn.",
    "first_marriage": "The first marriage declared makes its suit trumps.",
    "first_marriage_or_sequence": "The first marriage or sequence declared makes its suit trumps.",
}


class Scoring(NamedTuple):
    name: str
    cards: str  # empty where the name says it all
    points: int


def combinations(rules: Rules, spell: Spelling = with_symbol) -> list[Scoring]:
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


def how_to_play(rules: Rules, episode: str) -> list[str]:
    """The game in a few short paragraphs."""
    ranks = " ".join(rules.ranks).replace("T", "10")
    plain = "highest card of any suit" if rules.offsuit_wins else "highest card of the suit led"
    last = "trick that empties the stock" if rules.last_trick == "stock" else "last trick"
    paragraphs: list[list[object]] = [
        [_goal(rules, episode), rules.teams and "Partners sit opposite, and share a score."],
        [
            f"While the stock lasts, play any card. The highest trump takes the trick, or else "
            f"the {plain}; of equal cards, the first. From high to low: {ranks}.",
            _TRUMPS[rules.trumps],
        ],
        [
            _TRICK_POINTS[rules.trick_points],
            rules.last_trick_points and f"The {last} scores {rules.last_trick_points}.",
        ],
        [
            "A trick's winner may declare one combination. Then everybody draws, and the winner "
            "leads. Declared cards lie face up, and can still be played.",
        ],
        [
            "A card may serve once each in a marriage, a bezique and a four, and again in a higher "
            "one of the same kind; a sequence is the highest marriage.",
            rules.rescoring and "A combination scores again when a new card replaces a played one.",
            rules.carte_blanche
            and f"A hand dealt with no K, Q or J scores {rules.carte_blanche} for carte blanche, "
            "and again for each card drawn until one comes.",
        ],
        [
            "Once the stock is gone, nothing is declared. You must follow suit, and trump if you "
            "cannot.",
            rules.must_win and "You must also win the trick if you can.",
        ],
    ]
    return [" ".join(str(one) for one in sentences if one) for sentences in paragraphs]


def _goal(rules: Rules, episode: str) -> str:
    if rules.settlement != "none":
        return (
            f"The higher score wins the difference and a bonus. Against a loser short of "
            f"{rules.rubicon_line}, it wins both scores and {rules.rubicon_bonus}."
        )
    if episode == "deal" or rules.target is None:
        return "The highest score in one deal wins."
    return f"Deals are played until one ends with a score of {rules.target} or more."
