"""Reads the move that a person or a language model has written, or refuses. Prose is never weighed.

An answer is one move and nothing else, or it has a mark, such as `Answer:`, that holds one move.
"""

import itertools
import json
import re
from collections import Counter

from bezique_env.errors import IllegalAction
from bezique_env.game.refusals import refusal, worded
from bezique_env.game.view import View
from bezique_env.language.scoring import Spelling
from bezique_env.language.situation import checked_view
from bezique_env.rules.actions import action_id
from bezique_env.rules.cards import CARDS, RANKS
from bezique_env.rules.combinations import ANY_SUIT, COMBINATIONS
from bezique_env.rules.phrases import (
    LONGEST_PHRASE,
    Phrase,
    in_plain_spelling,
    listed,
    only_phrases,
    phrases_in,
    quoted,
    respelt,
    suit_word,
)

LONGEST_ANSWER = 200_000  # characters, with any reasoning
_HOW = 'give only the move, or end with a line that has "Answer:" and the move'

_MARKUP = re.compile(r"\\(?:text\w*|math\w+)|```\w*\n|[*`\"“”$#{}\[\]]|(?<!\w)'|'(?!\w)")
_ENCLOSED = re.compile(r"(?i)\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>([^<]*)(?:</answer>|\Z)")
# Only at the start of a line or a sentence, so that "a bad move: KH" is no mark.
_LABEL = re.compile(r"(?im)(?:^|(?<=[.!?] )) ?(?:my )?(?:final )?(?:answer|move) ?:\s*(.*)")
_OBJECT = re.compile(r'\{\s*"')
_JSON = json.JSONDecoder(object_pairs_hook=list)  # which keeps a key that is given twice
_AROUND_A_MOVE = re.compile(
    r"(?is)(?:(?:my|the) (?:final )?(?:answer|move) is |(?:I(?:'ll|'d| will| would)? )?"
    r"(?:(?:play|lead(?: with)?|declare(?! no)|meld|choose|pick|discard|go with):? )?)"
    r"(?:my )?(?P<move>.*?)(?: \(\d[\d,]* points\))?[ .!]*"
)


def parse_action(text: str, view: View, *, spell: Spelling = str) -> str:
    """The name of the legal action that a text chooses, such as `QS` or `marriage:H`.

    The text may be one move, by its name or in a book's words (`♥K`, `royal marriage`). Anything
    longer must mark its move, as with a last line `Answer: QS`. See docs/language.md.

    Args:
        text: What a person or a model wrote, of at most 200,000 characters.
        view: The view of the seat that is to move.
        spell: Writes a card in a refusal, given its name.

    Raises:
        IllegalAction: The text names no move, more than one, or an illegal one. The message says
            which and why, in words fit to send back to its writer.
    """
    if not checked_view(view).legal:
        raise IllegalAction("the game is over" if view.over else "it is not your turn")
    if not isinstance(text, str):
        raise IllegalAction(f"an answer is text, not {type(text).__name__}")
    if len(text) > LONGEST_ANSWER:
        raise IllegalAction(f"an answer has at most {LONGEST_ANSWER:,} characters")
    reader = _Reader(view, spell)
    moves = [*dict.fromkeys(map(reader.move_in, dict.fromkeys(_marked(text))))]
    if len(moves) > 1:
        raise IllegalAction(f"the answer marks more than one move, {listed(moves)}: mark just one")
    return moves[0]


def _marked(answer: str) -> list[str]:
    """What each of its marks holds; with no mark, the whole of it."""
    text, held = answer.rpartition("</think>")[2].partition("<think>")[0], []
    prose, end = [], 0
    while found := _OBJECT.search(text, end):
        prose.append(text[end : found.start()])
        try:
            pairs, end = _JSON.raw_decode(text, found.start())
        except (ValueError, RecursionError):  # whose inner objects would pass for whole ones
            raise IllegalAction(f"the answer has JSON that is not valid: {_HOW}") from None
        held += [str(value) for key, value in pairs if key.lower() in ("move", "action")]
    rest = "\n".join([*prose, text[end:]])
    held += [boxed or tagged for boxed, tagged in _ENCLOSED.findall(rest)]
    held += _LABEL.findall(_plain(_ENCLOSED.sub(r"\1\2", rest)))
    return [_plain(one) for one in held or [text]]


def _plain(text: str) -> str:
    return in_plain_spelling(_MARKUP.sub(" ", text))


class _Reader:
    def __init__(self, view: View, spell: Spelling) -> None:
        self.view, self.spell, self.legal = view, spell, view.legal
        self.is_declaring = view.phase == "declare"

    def move_in(self, text: str) -> str:
        """The text's phrases must all mean one move, as in `Q♠ (QS)` or `bezique: QS and JD`."""
        around = _AROUND_A_MOVE.fullmatch(text) if len(text) <= LONGEST_PHRASE else None
        words = around["move"] if around else ""
        if self.is_declaring and words.lower() in ("nothing", "none", "no"):
            return "pass"
        if not (phrases := only_phrases(words)):
            raise IllegalAction(self._hint(text, words))
        options = [self._options(one, words[one.start : one.end]) for one in phrases]
        cards = [names for names in options if names[0] in CARDS]
        if self.is_declaring and len(options) > 1 and cards:
            named = [names for names in options if names not in cards]
            options = [*named, self._made_of(cards, wholly=not named)]
        if not (common := [name for name in options[0] if all(name in one for one in options)]):
            raise IllegalAction(f"{quoted(words)} is more than one move: give just one")
        return self._legal_one(common, words[phrases[0].start : phrases[0].end])

    def _options(self, phrase: Phrase, words: str) -> list[str]:
        trump = self.view.trump
        # Books call the exchange "the seven of trumps", so after a trick those words mean it.
        if self.is_declaring and phrase.rank == "7" and phrase.suit is None:
            return ["seven"]
        if phrase.kind == "card" and phrase.role and trump is None:
            raise IllegalAction(f"{quoted(words)} is no card, as there are no trumps")
        if names := phrase.meanings(trump):
            return names
        if trump and phrase.meanings():
            raise IllegalAction(f"{quoted(words)} does not fit, as {suit_word(trump)} are trumps")
        raise IllegalAction(f"there is no {words} in this game")

    def _made_of(self, cards: list[list[str]], wholly: bool) -> list[str]:
        """The combinations that consist of these cards of the hand, or that they are a part of."""
        held = Counter(names[0] for names in cards if len(names) == 1)
        if held - Counter(self.view.hand) or held.total() != len(cards):
            return []
        found = []
        for name, parts in ((one.name, one.parts) for one in COMBINATIONS):
            if parts[0].suit >= ANY_SUIT:
                fits = {card[0] for card in held} == {RANKS[parts[0].rank]}
            else:
                fits = held <= Counter(
                    {CARDS[8 * one.suit + one.rank]: one.copies for one in parts}
                )
            if fits and (held.total() == sum(one.copies for one in parts) or not wholly):
                found.append(name)
        return found

    def _legal_one(self, names: list[str], words: str) -> str:
        fitting = [name for name in names if name in self.legal]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            options = listed(map(self._worded, fitting), "or")
            raise IllegalAction(f"{quoted(words)} could be {options}: say which")
        if likely := self._likeliest(names):
            raise IllegalAction(refusal(self.view, action_id(likely), self.spell, you=True))
        raise IllegalAction(f"you have no {words} to {self._choices()}")

    def _likeliest(self, names: list[str]) -> str | None:
        """Of several illegal moves, the one whose refusal explains most, if one stands out."""
        view, hand = self.view, set(self.view.hand)
        if len(names) == 1 or (names[0] in CARDS) == self.is_declaring:
            return next((name for name in names if name in hand), names[0])
        if names[0].startswith("sequence") and not view.rules.values["plain_sequence"]:
            return next((name for name in names if name[-1] == view.trump), names[0])
        couples = (
            name for name in names if ":" in name and {f"K{name[-1]}", f"Q{name[-1]}"} <= hand
        )
        return next(itertools.chain(couples, (name for name in names if name in hand)), None)

    def _hint(self, text: str, words: str) -> str:
        """Suggests only a legal move, and only one that the words themselves come close to."""
        near = None if any(phrases_in(words)) else respelt(words)
        fitting = [n for n in near.meanings(self.view.trump) if n in self.legal] if near else []
        if fitting:
            options = listed(map(self._worded, fitting), "or")
            return f"{quoted(text)} is not a move: did you mean {options}?"
        said = f"{quoted(text)} is not one move" if text else "the answer is empty"
        return f"{said}: {_HOW}. To {self._choices()}"

    def _choices(self) -> str:
        verb = "declare" if self.is_declaring else "play"
        return f"{verb}: choose from {', '.join(map(self._worded, self.legal))}"

    def _worded(self, action: str) -> str:
        return worded(action, self.spell)
