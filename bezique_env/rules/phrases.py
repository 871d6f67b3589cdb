"""Cards and declarations as people write them: `♥K`, `queen of spades`, `royal marriage`.

This is the one reader under action names, position files, the terminal and models' answers. It
knows no position, so a phrase may leave the suit open.
"""

import difflib
import re
import reprlib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.rules.cards import CARDS, RANKS, SUIT_SYMBOLS, SUIT_WORDS, SUITS, card_id
from bezique_env.rules.combinations import COMBINATIONS

RANK_WORDS = ("ace", "ten", "king", "queen", "jack", "nine", "eight", "seven")
LONGEST_PHRASE = 200  # characters
LONGEST_LIST = 10_000  # characters: the largest deck fits, with every card written out

_DECLARATIONS = (*(one.name for one in COMBINATIONS), "seven", "pass")
_LOW_WORDS = ("six", "five", "four", "three", "two")  # read only in order to be refused
_RANK_OF = {
    **dict(zip((*RANK_WORDS, *_LOW_WORDS), RANKS + "65432", strict=True)),
    **{rank.lower(): rank for rank in RANKS + "65432"},
    "10": "T",
    "knave": "J",
}
_SUIT_OF = {
    spelling: suit
    for suit, word, symbol in zip(SUITS, SUIT_WORDS, SUIT_SYMBOLS, strict=True)
    for spelling in (suit.lower(), word[:-1], symbol)
}
_ROLE_OF = {"royal": "trumps", "trump": "trumps", "common": "plain", "plain": "plain"}
_TIMES = {"double": "double_", "triple": "triple_", "treble": "triple_", "quadruple": "quadruple_"}
_VOCABULARY = (
    *(*RANK_WORDS, *(f"{word}s" for word in RANK_WORDS[:5]), *SUIT_WORDS, *_ROLE_OF, *_TIMES),
    *("marriage", "sequence", "bezique", "four", "pass", "exchange", "declare", "nothing"),
)
_PLAIN_SPELLING = str.maketrans("♤♡♢♧éÉ’_-\u2010", SUIT_SYMBOLS + "eE'   ", "\ufe0e\ufe0f")

_SIGN = r"(?:10|[AKQJT2-9])"
_HIGH = rf"(?:{'|'.join(RANK_WORDS)}|knave)"
_RANK = rf"(?:{_HIGH}|{'|'.join(_LOW_WORDS)}|{_SIGN})"
_SUIT = r"(?:spade|heart|diamond|club)s?"
_SYMBOL = rf"[{SUIT_SYMBOLS}]"
_TRAILING_SYMBOL = rf"{_SYMBOL}(?!{_SIGN}+\b(?!{_SYMBOL}))"  # not the start of the next card
_ROLE = r"(?:(?:royal|trumps?|common|plain(?: suit)?) )"
_OF_SUIT = (
    rf"(?:(?: ?: ?| (?:in |of )?(?:the )?| ?\()(?:{_SUIT}|trumps?|{_TRAILING_SYMBOL}|[SHDC])(?!\w))"
)
_FOUR = r"(?:ace|ten|king|queen|jack|knave|10|[AKQJ])'?s"
_FORMS = {
    "pass": r"pass(?:ing)?(?! (?:on|up|over)\b)|declar(?:e|ing) (?:nothing|none)"
    r"|no (?:declaration|meld)|skip(?! \w)"
    r"|nothing to declare|(?:not|don't|won't) (?:to )?declare(?: anything|(?= ?(?:[.,;!\n]|$)))",
    "seven": r"(?:exchang(?:e|ing)|swap(?:ping)?) (?:the |my |a )?(?:trump )?(?:seven|7)"
    rf"(?:{_OF_SUIT}|[SHDC]|{_SYMBOL})?|seven exchange|exchange(?= ?(?:[.\n]|$))|dix",
    "marriage": rf"(?:(?:triple|treble) |{_ROLE}|{_SUIT} ){{0,3}}marriage{_OF_SUIT}?"
    rf"|marry{_OF_SUIT}|(?:king and queen|K and Q) of (?:{_SUIT}|trumps)",
    "sequence": rf"(?:{_ROLE}|{_SUIT} ){{0,2}}sequence{_OF_SUIT}?",
    "bezique": r"(?:(?:single|double|triple|treble|quadruple) )?be[sz]ique",
    "four": rf"(?:four|4) (?:trump )?{_FOUR}(?: (?:of|in) trumps)?|four of a kind"
    r"|(?:hundred|100) aces|(?:eighty|80) kings|(?:sixty|60) queens|(?:forty|40) (?:jack|knave)s",
    "card": rf"{_SIGN}[SHDC]|{_SIGN}{_SYMBOL}|{_RANK} of (?:{_SUIT}|trumps?|{_SYMBOL}|[SHDC])"
    rf"|(?!(?-i:a) |A (?:spade|heart|diamond|club)\b)(?:{_HIGH}|10|[AKQJT987]) "
    rf"(?:{_SUIT}|{_TRAILING_SYMBOL}|[SHDC])|(?:{_SUIT} |trump |{_SYMBOL} ?){_HIGH}",
    "suit_first": rf"{_SYMBOL} ?{_SIGN}+(?: (?!(?-i:a) [a-z]{{2}}){_SIGN}+\b(?!{_SYMBOL}| of))*",
    "rank": _HIGH,
}
_PHRASE = re.compile(
    rf"(?:(?<![\w'])|(?={_SYMBOL}))"
    rf"(?:{'|'.join(f'(?P<{kind}>{form})' for kind, form in _FORMS.items())})"
    rf"(?:(?!\w)|(?<={_SYMBOL}))",
    re.IGNORECASE | re.ASCII,
)
_SEPARATORS = re.compile(r"(?:[\s,;:.()]|\b(?:and|the|an?(?= ))\b)*", re.IGNORECASE)


class Phrase(NamedTuple):
    """A card or a declaration that a text names, perhaps only in part."""

    kind: str  # `card`, or a declaration's name without its suit; `four` is any four
    rank: str | None
    suit: str | None
    role: str | None  # `trumps` or `plain`, where the suit is named by that
    start: int
    end: int

    def meanings(self, trump: str | None = None) -> list[str]:
        """The names of the actions that it can stand for. With no `trump`, any suit may be it."""
        suits = [
            suit
            for suit in self.suit or SUITS
            if None in (trump, self.role) or (suit == trump) == (self.role == "trumps")
        ]
        if self.kind == "card":
            return [card for card in CARDS if card[0] == self.rank and card[1] in suits]
        if self.kind == "seven":
            return ["seven"] if trump is None or trump in suits else []
        if self.kind == "four":
            return [name for name in _DECLARATIONS if name.startswith("four")]
        names = (self.kind, *(f"{self.kind}:{suit}" for suit in suits))
        return [name for name in names if name in _DECLARATIONS]


def in_plain_spelling(text: str) -> str:
    """Text as `phrases_in` takes it: one form of each symbol, and single spaces."""
    text = unicodedata.normalize("NFKC", text).translate(_PLAIN_SPELLING)
    return re.sub(r"[^\S\n]+", " ", text).strip()


def phrases_in(text: str) -> Iterator[Phrase]:
    """Every phrase in a text that is in plain spelling, from left to right."""
    for match in _PHRASE.finditer(text):
        kind, said = str(match.lastgroup), match[0].lower()
        if kind == "suit_first":  # a book prints a hand as `♠ A K 10`
            for sign in re.findall(r"10|\w", said):
                yield Phrase("card", _RANK_OF[sign], _SUIT_OF[said[0]], None, *match.span())
        else:
            yield Phrase(*_understood(kind, said), *match.span())


def _understood(kind: str, said: str) -> tuple[str, str | None, str | None, str | None]:
    if kind == "pass":
        return kind, None, None, None
    if kind == "four":
        return _four(said), None, None, None
    words = [
        word.removesuffix("s") or word for word in re.findall(r"10|of\b|in\b|[a-z]{3,}|\S", said)
    ]
    suits = {_SUIT_OF[word] for word in words if word in _SUIT_OF}
    role = next((_ROLE_OF[word] for word in words if word in _ROLE_OF), None)
    suit = suits.pop() if len(suits) == 1 else None
    if kind in ("card", "rank"):
        return "card", next(_RANK_OF[word] for word in words if word in _RANK_OF), suit, role
    return next((_TIMES[word] for word in words if word in _TIMES), "") + kind, None, suit, role


def _four(said: str) -> str:
    ranks = (word.removesuffix("s").rstrip("'") for word in said.split()[1:] if word.endswith("s"))
    rank = next((_RANK_OF[word] for word in ranks if word in _RANK_OF), None)
    if rank is None:
        return "four"
    in_trumps = "trump" in said or rank == "T"  # tens make a four only in trumps
    return f"four_{'trump_' * in_trumps}{RANK_WORDS[RANKS.index(rank)]}s"


def only_phrases(text: str) -> list[Phrase] | None:
    """The phrases of a text in plain spelling, if it holds nothing else."""
    found, end = list(phrases_in(text)), 0
    for phrase in found:
        if not _SEPARATORS.fullmatch(text[end : phrase.start]):
            return None
        end = phrase.end
    return found if _SEPARATORS.fullmatch(text[end:]) else None


def respelt(text: str) -> Phrase | None:
    """The phrase that a few misspelt words come close to. It is for hints, and never for moves."""
    if len(text) > LONGEST_PHRASE:
        return None

    def nearest(word: re.Match[str]) -> str:
        return [*difflib.get_close_matches(word[0].lower(), _VOCABULARY, 1, 0.75), word[0]][0]

    found = only_phrases(re.sub(r"[A-Za-z]{3,}", nearest, in_plain_spelling(text)))
    return found[0] if found and len(found) == 1 else None


def read_action(text: str) -> str:
    """The name of the action that a phrase means whatever the position."""
    found = only_phrases(in_plain_spelling(text)) if len(text) <= LONGEST_PHRASE else None
    phrase = found[0] if found and len(found) == 1 else None
    if phrase and phrase.rank == "7" and phrase.suit is None:
        return "seven"
    if phrase and len(names := phrase.meanings()) == 1:
        return names[0]
    hint = "write a card such as QS, or a declaration such as marriage:H or pass"
    if (near := phrase or respelt(text)) and (names := near.meanings()):
        hint = f"did you mean {listed(map(repr, names), 'or')}?"
        if near.role and len(names) > 1:
            hint = f"its suit depends on the trumps, so write that: {names[0][:-1]} and the suit"
    raise IllegalAction(f"{quoted(text)} is not an action: {hint}")


def read_cards(given: str | Sequence[str], most: int) -> list[int]:
    """The ids of at most so many cards, from one text or a list of them."""
    items = [given] if isinstance(given, str) else given
    if not isinstance(items, Iterable):
        raise BeziqueError(f"expected a list of cards, not {quoted(given)}")
    cards: list[int] = []
    for count, item in enumerate(items, 1):
        cards += _cards_in(item)
        if max(len(cards), count) > most:
            raise BeziqueError(f"there can be at most {most} card{'s' * (most != 1)}")
    return cards


def _cards_in(text: object) -> list[int]:
    if not isinstance(text, str):
        raise BeziqueError(f"{quoted(text)} is not a card: write it as text, such as 'QS'")
    if len(text) > LONGEST_LIST:
        raise BeziqueError(f"a list of cards has at most {LONGEST_LIST:,} characters")
    text = in_plain_spelling(text)
    cards, end = [], 0
    for phrase in phrases_in(text):
        cards += _card_names(text[end : phrase.start])
        names = phrase.meanings() if phrase.kind == "card" and phrase.suit else []
        cards.append(card_id(names[0] if names else text[phrase.start : phrase.end]))
        end = phrase.end
    return cards + _card_names(text[end:])


def _card_names(text: str) -> list[int]:
    """What lies between phrases. `card_id` words the refusal of anything that is no card."""
    rest = "" if _SEPARATORS.fullmatch(text) else text.strip(" ,;\n")
    return [card_id(rest[:LONGEST_PHRASE])] if rest else []


def in_words(action: str) -> str:
    """An action's name written out: `queen of spades`, `marriage in hearts`."""
    if action in CARDS:
        return f"{RANK_WORDS[RANKS.index(action[0])]} of {suit_word(action[1])}"
    name, _, suit = action.replace("_", " ").partition(":")
    return f"{name} in {suit_word(suit)}" if suit else name


def label(action: str) -> str:
    """A choice after a trick as its button reads: `Marriage in hearts`, `Declare nothing`."""
    words = {"pass": "declare nothing", "seven": "exchange the seven"}.get(action)
    return (words or in_words(action)).capitalize()


def suit_word(suit: str) -> str:
    """`H` as `hearts`."""
    return SUIT_WORDS[SUITS.index(suit)]


def listed(items: Iterable[str], last: str = "and") -> str:
    """`a, b and c`."""
    *others, final = [*items] or [""]
    return f"{', '.join(others)} {last} {final}" if others else final


def quoted(given: object) -> str:
    """Somebody's input for a message, cut short."""
    if isinstance(given, str):
        return repr(given if len(given) <= 60 else f"{given[:57]}...")
    return reprlib.repr(given)
