"""`Position`: a deal as the seat to move sees it, typed in rather than played to."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from bezique_env.core.layout import MAX_CARDS
from bezique_env.errors import BeziqueError, did_you_mean, one_of, whole_number
from bezique_env.files import check_format, check_replaceable, write_atomically
from bezique_env.game.seat_table import records_of
from bezique_env.game.view import View, Views
from bezique_env.rules import MAX_HAND, MAX_PLAYERS, MAX_TARGET, Rules, as_rules, rules_file
from bezique_env.rules.cards import CARDS, SUITS, suit_id
from bezique_env.rules.phrases import LONGEST_PHRASE, quoted, read_cards

FORMAT, VERSION = "bezique-position", 1
LARGEST_FILE = 32_768  # bytes: the largest deck fits, with every card written out

T = TypeVar("T")
Cards: TypeAlias = str | Sequence[str]
BySeat: TypeAlias = Mapping[int, Cards] | Sequence[Cards]


@dataclass(frozen=True)
class Position:
    """What the seat to move knows. One that no game could reach raises `BeziqueError`.

    Cards are a list of names, or one string of them. Cards and declarations may also be written as
    in a book: `♥K`, `queen of spades`, `royal marriage`. The sizes of the other hands and of the
    stock follow from the cards played.

    Args:
        rules: As `Game` takes them.
        hand: The seat's cards, those that are face up included.
        played: The cards of the finished tricks.
        unseen: Instead of `played`: the cards that the seat cannot place. All others were played.
        trick: The cards of this trick, from the leader's on.
        turn_up: The card under the stock.
        trump: The trump suit, where no turn-up shows it.
        face_up: For each seat, its declarations in the order made, each followed by those of its
            cards that are still held: `{1: ["bezique", "four_aces AS AD"]}`. With none listed, all
            are. A card that is face up already serves again where it may; write `+QS` for a twin.
        known: For each seat, cards that everybody has seen but that are not face up.
        voids: For each seat, suits that the endgame has shown it to lack.
        scores: One a side. By default, its declarations and an even share of the tricks.
        brisques: Aces and tens taken by each side. By default, an even share.
        phase: `play`; or `declare`, when the seat has just taken a trick.
        seat: Its number.
        episode: `deal`; or `match`, where the scores are a match's.

    Example:
        Position("two_player", "QS QS JD JD 9S 8S 7D 7C", trick="AC", turn_up="9H").view()
    """

    rules: Any
    hand: Cards
    _: KW_ONLY
    played: Cards | None = None
    unseen: Cards | None = None
    trick: Cards = ()
    turn_up: str | None = None
    trump: str | None = None
    face_up: BySeat = ()
    known: BySeat = ()
    voids: BySeat = ()
    scores: Sequence[int] | None = None
    brisques: Sequence[int] | None = None
    phase: str = "play"
    seat: int = 0
    episode: str = "deal"

    def __post_init__(self) -> None:
        rules = as_rules(self.rules)
        readers = {
            "rules": lambda _: rules,
            "hand": _held,
            "played": _sorted_cards,
            "unseen": _sorted_cards,
            "trick": lambda cards: tuple(CARDS[card] for card in read_cards(cards, MAX_PLAYERS)),
            "turn_up": _one_card,
            "trump": lambda suit: SUITS[suit_id(_short(suit))],
            "face_up": lambda given: tuple(map(_entries, _by_seat(given, rules))),
            "known": lambda given: tuple(map(_held, _by_seat(given, rules))),
            "voids": lambda given: tuple(map(_suits, _by_seat(given, rules))),
            "scores": lambda numbers: _by_side(numbers, rules),
            "brisques": lambda numbers: _by_side(numbers, rules),
            "phase": lambda word: one_of("phase", _short(word), ("play", "declare")),
            "seat": lambda seat: whole_number("it", seat, 0, rules.players - 1),
            "episode": lambda word: one_of("episode", _short(word), ("deal", "match")),
        }
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                try:
                    object.__setattr__(self, field.name, readers[field.name](value))
                except BeziqueError as error:
                    raise BeziqueError(f"{field.name}: {error}") from None
        self.view()

    def view(self) -> View:
        """The seat's view, for an agent or `agents.analyse`. `view.sample()` makes it a game."""
        return Views.from_records(self.rules, records_of(self))[0]

    def to_dict(self) -> dict[str, Any]:
        """What a position file holds, fit for JSON."""
        data: dict[str, Any] = {"format": FORMAT, "version": VERSION, "rules": self.rules.name}
        for field in fields(self)[1:]:
            value = getattr(self, field.name)
            if field.name in ("known", "voids"):
                value = [" ".join(words) for words in value] if any(value) else ()
            elif field.name == "face_up":
                value = [list(entries) for entries in value] if any(value) else ()
            if value != field.default:
                is_cards = field.name in ("hand", "played", "unseen", "trick")
                data[field.name] = " ".join(value) if is_cards else value
        return data

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Position:
        """Read what `to_dict` gives. Only `hand` is needed; `rules` are `two_player` by default."""
        if not isinstance(data, Mapping):
            raise BeziqueError(f"a position is a table of settings, not {type(data).__name__}")
        given = {"format": FORMAT, "version": VERSION, **rules_file.lower_keys(data)}
        given["format"] = str(given["format"]).lower()
        check_format("this", given, FORMAT, VERSION)
        del given["format"], given["version"]
        names = [field.name for field in fields(cls)]
        for key in given:
            if key not in names:
                raise BeziqueError(f"unknown key {quoted(key)}: {did_you_mean(_short(key), names)}")
        if "hand" not in given:
            raise BeziqueError("a position needs a hand")
        return cls(_stored_rules(given.pop("rules", "two_player")), **given)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Position:
        """Read a TOML or JSON position file, of at most 32,768 bytes."""
        try:
            if os.path.isfile(path) and (size := os.path.getsize(path)) > LARGEST_FILE:
                raise BeziqueError(
                    f"a position file has at most {LARGEST_FILE:,} bytes, and this has {size:,}"
                )
            return cls.from_dict(rules_file.read(path))
        except BeziqueError as error:
            raise BeziqueError(f"{os.fspath(path)}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a position file, TOML or JSON by its suffix. It may replace only a position."""
        data, suffix = self.to_dict(), Path(path).suffix.lower()
        if suffix not in (".toml", ".json"):
            raise BeziqueError(f"{os.fspath(path)}: a position file ends in .toml or .json")
        check_replaceable(Path(path), "a position file", Position.load)
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in data.items()]
        text = json.dumps(data, indent=2) if suffix == ".json" else "\n".join(lines)
        write_atomically(Path(path), f"{text}\n".encode())


def _stored_rules(rules: str | Mapping[str, object]) -> Rules:
    """Never through `as_rules`: one file must not be able to name another."""
    return Rules.from_dict(rules_file.read_inline(rules) if isinstance(rules, str) else rules)


def _short(text: T) -> T:
    if isinstance(text, str) and len(text) > LONGEST_PHRASE:
        raise BeziqueError(f"{quoted(text)} has over {LONGEST_PHRASE} characters")
    return text


def _sorted_cards(cards: Cards, most: int = MAX_CARDS) -> tuple[str, ...]:
    return tuple(CARDS[card] for card in sorted(read_cards(cards, most)))


def _held(cards: Cards) -> tuple[str, ...]:
    return _sorted_cards(cards, MAX_HAND)


def _one_card(card: str) -> str:
    if not (cards := _sorted_cards([card], 1)):
        raise BeziqueError("name a card, such as 9H")
    return cards[0]


def _suits(suits: Cards) -> tuple[str, ...]:
    words = _short(suits).replace(",", " ").split() if isinstance(suits, str) else _listed(suits)
    return tuple(SUITS[suit] for suit in sorted(set(map(suit_id, map(_short, words)))))


def _entries(entries: Cards) -> tuple[str, ...]:
    listed = [entries] if isinstance(entries, str) else _listed(entries)
    if not all(isinstance(entry, str) for entry in listed):
        raise BeziqueError(
            f"write each declaration as text, such as 'marriage:S KS', not {quoted(listed)}"
        )
    return tuple(" ".join(entry.split()) for entry in map(_short, listed) if entry.strip())


def _listed(items: Sequence[T]) -> list[T]:
    if isinstance(items, str | Mapping) or not isinstance(items, Sized):
        raise BeziqueError(f"expected a list, not {quoted(items)}")
    if len(items) > MAX_CARDS:
        raise BeziqueError(f"a list has at most {MAX_CARDS} entries, not {len(items):,}")
    return list(items)


def _by_seat(given: BySeat, rules: Rules) -> list[Cards]:
    if isinstance(given, Mapping):
        found: list[Cards] = [()] * rules.players
        for key, value in given.items():
            seat = int(key) if isinstance(key, str) and _short(key).isdecimal() else key
            found[whole_number("a seat", seat, 0, rules.players - 1)] = value
        return found
    if isinstance(given, str) or len(_listed(given)) not in (0, rules.players):
        raise BeziqueError(
            f"say whose they are: give one entry a seat, {rules.players} in all, or a table by "
            f"seat number, not {quoted(given)}"
        )
    return list(given) or [()] * rules.players


def _by_side(numbers: Sequence[int], rules: Rules) -> tuple[int, ...]:
    if len(_listed(numbers)) != rules.sides:
        raise BeziqueError(f"give one number a side, {rules.sides} in all, not {quoted(numbers)}")
    return tuple(whole_number("each", number, 0, MAX_TARGET) for number in numbers)
