"""Sets of cards, one bit a kind. Within a suit, a lower bit is a higher card."""

from bezique_env.compiler.intrinsics import highest_bit
from bezique_env.compiler.jit import helper, inlined
from bezique_env.compiler.words import word_at
from bezique_env.core.layout import NONE, Array

ALL_CARDS = 0xFFFFFFFF
ACES = 0x01010101  # shifted left by a rank, it is the cards of that rank
COURTS = 0x1C1C1C1C


@inlined
def sum_of_suits(counts: Array) -> int:
    """The word that counts some cards by rank. Each suit's counts are one word."""
    return word_at(counts, 0) + word_at(counts, 1) + word_at(counts, 2) + word_at(counts, 3)


@inlined
def suit_of(card: int) -> int:
    return card >> 3


@inlined
def rank_of(card: int) -> int:
    return card & 7


@inlined
def has(members: int, member: int) -> bool:
    return (members >> member) & 1 != 0


@inlined
def suit_cards(suit: int) -> int:
    return 0 if suit == NONE else 0xFF << (8 * suit)


@inlined
def rank_total(counts: Array, rank: int, among: int) -> int:
    """How many of the counted cards are of this rank and in the set `among`."""
    among >>= rank
    return (
        counts[rank] * (among & 1)
        + counts[rank + 8] * (among >> 8 & 1)
        + counts[rank + 16] * (among >> 16 & 1)
        + counts[rank + 24] * (among >> 24 & 1)
    )


@helper
def lowest_ranked(cards: int) -> int:
    """The cards of the lowest rank in a set."""
    ranks = (cards | cards >> 8 | cards >> 16 | cards >> 24) & 0xFF
    return cards & (ACES << highest_bit(ranks))
