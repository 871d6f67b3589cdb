"""What is to be shown of a table. Text, pictures and pages all start from a `Scene`."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from bezique_env.errors import BeziqueError
from bezique_env.game.game import Game
from bezique_env.game.table import Move
from bezique_env.game.view import View
from bezique_env.rules import Rules
from bezique_env.rules.cards import CARDS
from bezique_env.rules.phrases import in_words, suit_word

_LONGEST_NAME = 200  # a longer one would fill the table, and its seat's number stands for it
# Unseen, but part of how words and emoji are spelt: joiners, direction marks and flags' tags.
_IN_SPELLING = frozenset(map(chr, [*range(0x200C, 0x2010), *range(0xE0020, 0xE0080)]))


@dataclass(frozen=True)
class SeatScene:
    """One seat at the table."""

    seat: int
    name: str
    score: int
    roles: tuple[str, ...]
    cards: list[str]  # in sight, but not face up
    hidden: int
    known: list[str]  # those of `cards` that everybody has seen
    face_up: list[str]
    declared: list[str]


@dataclass(frozen=True)
class Scene:
    title: str
    status: str
    viewer: int | None  # None when all hands are open
    to_move: int | None
    trump: str | None
    turn_up: str | None
    stock_size: int
    places: list[SeatScene]
    trick: list[Move]
    last_trick: list[Move]
    last_winner: int

    @property
    def trumps(self) -> str:
        return f"trumps: {suit_word(self.trump)}" if self.trump else "no trumps"

    @property
    def places_downwards(self) -> list[SeatScene]:
        """In playing order, ending with the viewer, who sits nearest."""
        after = (self.viewer or 0) + 1
        return self.places[after:] + self.places[:after]


def scene_of(table: Game | View, players: Sequence[str] | None = None) -> Scene:
    if not isinstance(table, Game | View):
        raise BeziqueError(f"only a Game or a View can be shown, not {type(table).__name__}")
    rules, history = table.rules, table.history
    names = seat_names(players, rules.players)
    plays = [move for move in history if move.action in CARDS]
    finished = len(plays) - len(table.trick)
    return Scene(
        title=title_of(rules, table.episode, table.deal_number),
        status=_status(table, names),
        viewer=table.seat if isinstance(table, View) else None,
        to_move=table.to_move if table.phase in ("play", "declare") else None,
        trump=table.trump,
        turn_up=table.turn_up,
        stock_size=table.stock_size,
        places=[_place(table, seat, name, history) for seat, name in enumerate(names)],
        trick=plays[finished:],
        last_trick=plays[max(finished - rules.players, 0) : finished],
        last_winner=table.leader,
    )


def title_of(rules: Rules, episode: str, deal_number: int) -> str:
    if episode == "match" and rules.target is not None:
        return f"{rules.name}, deal {deal_number + 1} of a match to {rules.target}"
    return rules.name


def seat_names(players: Sequence[str] | None, count: int) -> list[str]:
    """Names that are short, printable and all different."""
    names = [printable(name).strip() for name in players or [""] * count]
    names = [one if len(one) <= _LONGEST_NAME else f"seat {n}" for n, one in enumerate(names)]
    return [
        f"seat {seat}" if not name else f"{name} ({seat})" if names.count(name) > 1 else name
        for seat, name in enumerate(names)
    ]


def side_names(names: Sequence[str], rules: Rules) -> list[str]:
    return [" and ".join(names[side :: rules.sides]) for side in range(rules.sides)]


def printable(text: str) -> str:
    """Somebody's text, less the control characters that would act on a terminal."""
    return "".join(letter if _is_text(letter) else "?" for letter in text)


def _is_text(letter: str) -> bool:
    # An emoji that is newer than this Python is an unassigned character to it.
    return letter.isprintable() or letter in _IN_SPELLING or unicodedata.category(letter) == "Cn"


def _place(table: Game | View, seat: int, name: str, history: list[Move]) -> SeatScene:
    if isinstance(table, Game):
        in_sight = table.hand(seat)
    else:
        in_sight = table.hand if seat == table.seat else table.known(seat)
    face_up = table.face_up(seat)
    roles = [f"side {table.rules.side_of(seat)}"] * table.rules.teams
    return SeatScene(
        seat=seat,
        name=name,
        score=table.scores[table.rules.side_of(seat)],
        roles=(*roles, *["dealer"] * (seat == table.dealer)),
        cards=list((Counter(in_sight) - Counter(face_up)).elements()),
        hidden=table.hand_size(seat) - len(in_sight),
        known=list((Counter(table.known(seat)) - Counter(face_up)).elements()),
        face_up=face_up,
        declared=[in_words(m.action) for m in history if m.seat == seat and m.action not in CARDS],
    )


def _status(table: Game | View, names: list[str]) -> str:
    if table.over:
        return _outcome(table, names)
    if table.phase not in ("play", "declare"):
        return "waiting for a card"
    verb = "declare" if table.phase == "declare" else "play" if table.trick else "lead"
    if isinstance(table, View) and table.seat != table.to_move:
        verb = "move"  # whether another seat has something to declare is private
    return f"to {verb}: {names[table.to_move]}"


def _outcome(table: Game | View, names: list[str]) -> str:
    sides = side_names(names, table.rules)
    if table.forfeited_by is not None:
        return f"forfeited by {sides[table.forfeited_by]}"
    if table.winner is None:
        return "a draw"
    return f"won by {sides[table.winner]}{settled(table)}"


def settled(table: Game | View) -> str:
    """What a Rubicon or six-pack game is worth, with the sum that gives it; empty for any other."""
    rules, winner, worth = table.rules, table.winner, table.settlement
    if not worth or winner is None:
        return ""
    unit, note = (100, ", in whole hundreds") if rules.settlement == "rubicon" else (1, "")
    high, low = (table.scores[side] // unit * unit for side in (winner, 1 - winner))
    least = max(low, 100) if rules.settlement == "rubicon" else low
    # The engine has settled it, so this only finds which of its sums that was.
    if high + least + rules.rubicon_bonus == worth:
        parts = f"{high} + {least} + {rules.rubicon_bonus} for the rubicon{note}"
    elif high - low + rules.game_bonus == worth:
        parts = f"{high} - {low} + {rules.game_bonus} for the game{note}"
    else:
        margin = worth - rules.game_bonus
        parts = f"{margin} for the lead, as the rules count it, + {rules.game_bonus} for the game"
    return f", settled at {worth} ({parts})"
