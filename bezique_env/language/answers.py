"""Finds the move in what a person or a language model has written.

An answer may name many cards. Its move is the one that it marks as final, or else the only one
that it puts forward. When that leaves two, the answer is refused.
"""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from bezique_env.errors import IllegalAction
from bezique_env.game.refusals import refusal, worded
from bezique_env.game.view import View
from bezique_env.language.scoring import Spelling
from bezique_env.language.situation import checked_view
from bezique_env.rules.actions import FIRST_COMBINATION, action_id
from bezique_env.rules.cards import CARDS, RANKS
from bezique_env.rules.combinations import ANY_SUIT, COMBINATIONS
from bezique_env.rules.phrases import (
    Phrase,
    in_plain_spelling,
    listed,
    phrases_in,
    quoted,
    respelt,
    suit_word,
)

LONGEST_ANSWER = 200_000  # characters, with any reasoning
MOST_MENTIONS = 2_000  # in the part of it that has to be read
_NEAR = 80  # characters around a phrase in which its clause is looked for


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_MARKUP = _pattern(r"\\(?:text\w*|math\w+)|[*`\"“”$#{}\[\]]|(?<!\w)'|'(?!\w)")
_FINAL = _pattern(
    r"\b(?:answer|(?:final|my|best|chosen) (?:move|choice|decision|play))(?: is\b ?:?| ?[:=])"
    r"|(?:^|(?<=[\n.,]))\s?(?:move|action|choice|decision) ?[:=]|<(?:answer|move)>|\\boxed"
)
_FILLER = r"(?:[ :(]|\b(?:the|my|an?|one|card|with|of)\b)*"
_VERB = r"(?:play|lead|declare|meld|choose|pick|discard|throw|follow|trump|go with|announce)"
_SUBJECT = (
    r"\b(?:I|we)(?:'ll|'d| will| shall| would| should| must| have to| am going to|'m going to"
    r"| want to| choose to| decide to)?(?: (?:now|just|therefore))? "
)
_OPENING = r"(?:^|[.,;:!\n]|\b(?:so|and|then|therefore|let's|let me|is to|best to)\b) ?"
_COMMITS = _pattern(rf"(?:(?:{_SUBJECT}|{_OPENING}){_VERB}|\bI(?:'m| am) {_VERB}ing){_FILLER}$")
_ACTS = _pattern(rf"{_SUBJECT}$")  # before a phrase that is a verb, as in "I pass"
_CONDITION = _pattern(r"(?:^|[.!?\n]) ?(?:if|unless|when|suppose)\b[^.!?\n]*$")
_RETRACTS = _pattern(r"\b(?:wait|actually|however|otherwise|second thoughts?|I mean|no[,.:!])")
_CLAUSE_END = _pattern(
    r"[.,;!?\n()]|\bno:"
    rf"|\b(?:because|since|so|but|which|(?-i:[Aa]s)|to(?= (?!play|lead))|and(?= {_VERB}))\b"
)
_DOUBT = _pattern(
    r"n't\b|\b(?:not|no|never|cannot|without|keep\w*|sav(?:e|ing)|hold\w*|has|hand|avoid\w*"
    r"|instead of|than|if|unless|whether|could|might|may|maybe|perhaps|consider\w*|opponent"
    r"|partner|they|he|she|led|played|declared|turn up|bad|worse|worst|risky|mistake|illegal"
    r"|later|next (?:trick|turn|time)|have(?! to| chosen| decided)|too|wast\w+|skip|pass on)\b"
)
_AFTERTHOUGHT = _pattern(r"\b(?:and|instead of|than|over|keep\w*|sav(?:e|ing)|on|against)\b")
_JOINED = _pattern(rf"[ ,/&+(]*(?:\b(?:or|and)\b)?(?: ?(?:maybe|perhaps|else))?{_FILLER}")
_TRIMMINGS = _pattern(r"\b(?:the|my|an?|card|\d+ points)\b|[^\w…]")
_ALTERNATIVE = _pattern(r"\bor\b")
_ENGLISH = ("as", "As", "ah", "Ah", "ad", "Ad")  # cards, but only where they stand alone
_NOTHING = _pattern(r"(?:nothing|none|no)\W*")
_GAME_NAME = _pattern(r"\b(?:in|of|playing) $")


def parse_action(text: str, view: View, *, spell: Spelling = str) -> str:
    """The name of the legal action that a text chooses, such as `QS` or `marriage:H`.

    The text may be a name, a book's words (`♥K`, `royal marriage`), a sentence, or reasoning that
    ends with `Answer: ...`. docs/language.md says how the move is picked out.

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
    return _Reader(view, spell).move_in(text)


class _Mention(NamedTuple):
    phrase: Phrase
    words: str
    is_stated: bool  # as in "I play ...", or on a line of its own
    is_doubted: bool  # as in "I could play ..." or "I keep ..."
    is_joined: bool  # to the one before, as in "... and KS"
    is_alternative: bool  # joined by "or"


def _mentions(text: str, is_final: bool) -> list[_Mention]:
    """The moves that a text names, each with what the words around it make of it."""
    phrases = list(itertools.islice(phrases_in(text), MOST_MENTIONS + 1))
    if len(phrases) > MOST_MENTIONS:
        raise IllegalAction(f'the answer names over {MOST_MENTIONS:,} moves: end it with "Answer:"')
    mentions: list[_Mention] = []
    for phrase in phrases:
        words, after = text[phrase.start : phrase.end], text[phrase.end : phrase.end + _NEAR]
        before = "…" * (phrase.start > _NEAR) + text[max(phrase.start - _NEAR, 0) : phrase.start]
        rest = _CLAUSE_END.split(after)[0].strip()
        gap = text[mentions[-1].phrase.end : phrase.start] if mentions else "\n"
        is_joined = len(gap) < _NEAR and bool(_JOINED.fullmatch(gap))
        is_alone = not _TRIMMINGS.sub("", before.rpartition("\n")[2] + after.partition("\n")[0])
        is_said = bool(_COMMITS.search(before) or (phrase.kind != "card" and _ACTS.search(before)))
        is_said |= is_final and not rest and not _TRIMMINGS.sub("", before)
        is_rank = phrase.kind == "card" and not (phrase.suit or phrase.role)
        if (is_rank or words in _ENGLISH) and not (
            is_alone or ((is_said or is_joined) and not rest)
        ):
            continue
        if phrase.kind == "bezique" and _GAME_NAME.search(before):
            continue
        if is_joined:
            is_or = bool(_ALTERNATIVE.search(gap))
            last = mentions[-1]
            mentions.append(_Mention(phrase, words, last.is_stated, last.is_doubted, True, is_or))
            continue
        clause = f"{_CLAUSE_END.split(before)[-1]} {_AFTERTHOUGHT.split(rest)[0] * (not is_said)}"
        is_asked = after.startswith("?") and not is_alone
        is_doubted = bool(is_asked or _DOUBT.search(clause) or _CONDITION.search(before))
        mentions.append(_Mention(phrase, words, is_said or is_alone, is_doubted, False, False))
    return mentions


class _Reader:
    def __init__(self, view: View, spell: Spelling) -> None:
        self.view, self.spell, self.legal = view, spell, view.legal
        self.is_declaring = view.phase == "declare"

    def move_in(self, answer: str) -> str:
        answer = answer.rpartition("</think>")[2].partition("<think>")[0]
        text = in_plain_spelling(_MARKUP.sub(" ", answer))
        final = _final_part(text)
        for part in (final, text) if final else (text,):
            if self.is_declaring and _NOTHING.fullmatch(part):
                return "pass"
            if chosen := self._chosen(part, is_final=part is final):
                return self._action(chosen)
            if part is final and any(phrases_in(final)):
                break
        raise IllegalAction(self._hint(final or text))

    def _chosen(self, text: str, is_final: bool) -> list[_Mention]:
        """The mentions that the text puts forward as its move, by the strongest sign it gives."""
        meant = [one for one in _mentions(text, is_final) if not one.is_doubted]
        stated = [one for one in meant if one.is_stated]
        if stated and (turn := _RETRACTS.search(text, stated[-1].phrase.end)):
            stated += [one for one in meant if one.phrase.start >= turn.end()]
        return stated or meant

    def _action(self, chosen: list[_Mention]) -> str:
        cards = [one for one in chosen if self._is_card(one.phrase)]
        declarations = [one for one in chosen if not self._is_card(one.phrase)]
        due, other = (declarations, cards) if self.is_declaring else (cards, declarations)
        if any(one.is_alternative for one in chosen) or not due:
            due, other = chosen, []
        if self.is_declaring and not declarations and (made := self._combination_of(cards)):
            return made
        options = [self._options(one) for one in due]
        common = [name for name in options[0] if all(name in names for names in options)]
        if not common:
            named = listed(list(dict.fromkeys(quoted(one.words) for one in due))[:6])
            raise IllegalAction(f"the answer names more than one move, {named}: give just one")
        shown = {one.phrase.suit for one in other if one.is_joined}
        if self.is_declaring and len(shown) == 1 and None not in shown and ":" in common[0]:
            common = [name for name in common if name[-1] in shown] or common  # marriage KH QH
        return self._legal_one(common, due[0])

    def _is_card(self, phrase: Phrase) -> bool:
        """Books call the exchange "the seven of trumps", so after a trick those words mean it."""
        is_exchange = phrase.rank == "7" and phrase.suit is None and self.is_declaring
        return phrase.kind == "card" and not is_exchange

    def _options(self, mention: _Mention) -> list[str]:
        phrase, trump = mention.phrase, self.view.trump
        if phrase.kind == "card" and not self._is_card(phrase):
            return ["seven"]
        if phrase.kind == "card" and phrase.role and trump is None:
            raise IllegalAction(f"{quoted(mention.words)} is no card, as there are no trumps")
        if names := phrase.meanings(trump):
            return names
        if trump and phrase.meanings():
            words = quoted(mention.words)
            raise IllegalAction(f"{words} does not fit, as {suit_word(trump)} are trumps")
        raise IllegalAction(f"there is no {mention.words} in this game")

    def _combination_of(self, cards: list[_Mention]) -> str | None:
        """The legal declaration that consists of just these cards, as in "I declare KH and QH"."""
        if any(one.is_alternative for one in cards):
            return None
        named = [self._options(one) for one in cards]
        held = Counter(names[0] for names in named if len(names) == 1)
        if held - Counter(self.view.hand) or held.total() != len(cards):
            return None
        for name in self.legal:
            if (number := action_id(name) - FIRST_COMBINATION) < len(COMBINATIONS):
                parts = COMBINATIONS[number].parts
                if parts[0].suit == ANY_SUIT:
                    is_made = [card[0] for card in held.elements()] == [RANKS[parts[0].rank]] * 4
                else:
                    is_made = parts[0].suit < ANY_SUIT and held == {
                        CARDS[8 * part.suit + part.rank]: part.copies for part in parts
                    }
                if is_made:
                    return name
        return None

    def _legal_one(self, names: list[str], mention: _Mention) -> str:
        fitting = [name for name in names if name in self.legal]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            options = listed(map(self._worded, fitting), "or")
            raise IllegalAction(f"{quoted(mention.words)} could be {options}: say which")
        if likely := self._likeliest(names):
            raise IllegalAction(refusal(self.view, action_id(likely), self.spell, you=True))
        raise IllegalAction(f"you have no {mention.words} to {self._choices()}")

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

    def _hint(self, text: str) -> str:
        """Suggests only a legal move, and only one that the words themselves come close to."""
        said = f"{quoted(text)} does not choose a move" if text else "the answer is empty"
        near = None if any(phrases_in(text)) else respelt(text.strip(".!"))
        fitting = [n for n in near.meanings(self.view.trump) if n in self.legal] if near else []
        if fitting:
            return f"{said}: did you mean {listed(map(self._worded, fitting), 'or')}?"
        return f"{said} to {self._choices()}"

    def _choices(self) -> str:
        verb = "declare" if self.is_declaring else "play"
        return f"{verb}: choose from {', '.join(map(self._worded, self.legal))}"

    def _worded(self, action: str) -> str:
        return worded(action, self.spell)


def _final_part(text: str) -> str:
    """The line that follows the last "Answer:" or the like; empty if there is none."""
    end = max((match.end() for match in _FINAL.finditer(text)), default=len(text))
    return re.split(r"\n|</", text[end:].lstrip(), maxsplit=1)[0].strip()
