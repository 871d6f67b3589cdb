"""Cards and their names. A card is its kind, `8 * suit + rank`: twins share one id."""

from collections.abc import Iterable

from bezique_env.errors import BeziqueError, shown

RANKS = "ATKQJ987"
SUITS = "SHDC"
SUIT_WORDS = ("spades", "hearts", "diamonds", "clubs")
SUIT_SYMBOLS = "♠♥♦♣"
ACE, TEN, KING, QUEEN, JACK, NINE, EIGHT, SEVEN = range(8)
SPADES, HEARTS, DIAMONDS, CLUBS = range(4)
KINDS = 32
CARDS = tuple(rank + suit for suit in SUITS for rank in RANKS)

_SYMBOLS_TO_LETTERS = str.maketrans(SUIT_SYMBOLS + "♤♡♢♧", SUITS * 2, "\ufe0e\ufe0f ")
_CARD_IDS = {name: card for card, name in enumerate(CARDS)}
_SUIT_IDS = {
    spelling: suit
    for suit, word in enumerate(SUIT_WORDS)
    for spelling in (SUITS[suit], word.upper(), word.upper()[:-1])
}


def tidy(text: str) -> str:
    """Spell ranks and suits the standard way: `10♥` becomes `TH`."""
    return text.strip().translate(_SYMBOLS_TO_LETTERS).upper().replace("10", "T")


def card_id(name: object) -> int:
    card = (
        _CARD_IDS.get(name if name in _CARD_IDS else tidy(name)) if isinstance(name, str) else None
    )
    if card is None:
        raise BeziqueError(
            f"{shown(name)} is not a card: write a rank ({RANKS}) then a suit ({SUITS}), such as QS"
        )
    return card


def card_ids(names: Iterable[str]) -> list[int]:
    """Read a list of names, or one string of them separated by spaces or commas."""
    if isinstance(names, str):
        names = names.replace(",", " ").split()
    if not isinstance(names, Iterable):
        raise BeziqueError(f"expected a list of cards, not {names!r}")
    names = list(names)
    try:
        return [*map(_CARD_IDS.__getitem__, names)]
    except (KeyError, TypeError):  # some are spelt otherwise, or are no cards
        return [card_id(name) for name in names]


def suit_id(name: object) -> int:
    suit = _SUIT_IDS.get(tidy(name)) if isinstance(name, str) else None
    if suit is None:
        raise BeziqueError(f"{shown(name)} is not a suit: choose from {', '.join(SUITS)}")
    return suit


def counted_names(counts: Iterable[int]) -> list[str]:
    """The names of the cards in a count of each kind, twins repeated."""
    return [name for name, count in zip(CARDS, counts, strict=True) for _ in range(count)]
