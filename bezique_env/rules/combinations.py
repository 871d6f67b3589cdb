"""The combinations, as rows of data."""

from typing import NamedTuple

from bezique_env.rules.cards import ACE, DIAMONDS, JACK, KING, QUEEN, SPADES, SUITS, TEN

CLASSES = ("marriage", "bezique", "four")
MARRIAGES, BEZIQUES, FOURS = range(3)
ANY_SUIT, TRUMP_SUIT = 4, 5

# Points in the base game. 0 turns a combination off.
DEFAULT_VALUES = {
    "marriage": 20,
    "trump_marriage": 40,
    "triple_marriage": 150,
    "trump_triple_marriage": 300,
    "sequence": 250,
    "plain_sequence": 0,
    "bezique": 40,
    "double_bezique": 500,
    "triple_bezique": 1500,
    "quadruple_bezique": 0,
    "four_aces": 100,
    "four_kings": 80,
    "four_queens": 60,
    "four_jacks": 40,
    "four_trump_aces": 0,
    "four_trump_tens": 0,
    "four_trump_kings": 0,
    "four_trump_queens": 0,
    "four_trump_jacks": 0,
    "seven": 10,
}


class Part(NamedTuple):
    """So many copies of a rank, in one suit, in any suit or in trumps."""

    rank: int
    suit: int
    copies: int


class Combination(NamedTuple):
    name: str
    family: int  # the class, a word that Python keeps for itself
    level: int
    parts: tuple[Part, ...]  # an upgrade that lacks a new card takes it from the earliest part
    plain_value: str  # keys of `Rules.values`
    trump_value: str
    suit: int = -1  # the suit that decides between the two values
    makes_trumps_under: tuple[str, ...] = ()  # settings of `Rules.trumps`


def _in_each_suit(
    name: str,
    level: int,
    ranks: tuple[int, ...],
    copies: int,
    values: tuple[str, str],
    makes_trumps_under: tuple[str, ...],
) -> list[Combination]:
    return [
        Combination(
            f"{name}:{letter}",
            MARRIAGES,
            level,
            tuple(Part(rank, suit, copies) for rank in ranks),
            *values,
            suit,
            makes_trumps_under,
        )
        for suit, letter in enumerate(SUITS)
    ]


def _bezique(name: str, copies: int) -> Combination:
    parts = (Part(QUEEN, SPADES, copies), Part(JACK, DIAMONDS, copies))
    return Combination(name, BEZIQUES, copies, parts, name, name)


def _four(name: str, rank: int, suit: int, level: int) -> Combination:
    return Combination(name, FOURS, level, (Part(rank, suit, 4),), name, name)


# "turn_up" is listed for positions that are set up with neither a turn-up nor trumps.
_ALWAYS = ("turn_up", "first_marriage", "first_marriage_or_sequence")
_PLURALS = {ACE: "aces", TEN: "tens", KING: "kings", QUEEN: "queens", JACK: "jacks"}

COMBINATIONS = (
    *_in_each_suit("marriage", 1, (KING, QUEEN), 1, ("marriage", "trump_marriage"), _ALWAYS),
    *_in_each_suit(
        "triple_marriage",
        2,
        (KING, QUEEN),
        3,
        ("triple_marriage", "trump_triple_marriage"),
        _ALWAYS,
    ),
    *_in_each_suit(
        "sequence",
        3,
        (KING, QUEEN, ACE, TEN, JACK),
        1,
        ("plain_sequence", "sequence"),
        ("first_marriage_or_sequence",),
    ),
    _bezique("bezique", 1),
    _bezique("double_bezique", 2),
    _bezique("triple_bezique", 3),
    _bezique("quadruple_bezique", 4),
    *(_four(f"four_{_PLURALS[rank]}", rank, ANY_SUIT, 1) for rank in (ACE, KING, QUEEN, JACK)),
    *(_four(f"four_trump_{word}", rank, TRUMP_SUIT, 2) for rank, word in _PLURALS.items()),
)
