"""`Record`: one stored game, its line of JSON, and its replay."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from bezique_env.compiler.memory import empty_records
from bezique_env.core.layout import STATE, VIEW, Array
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, RecordError, did_you_mean, one_of, whole_number
from bezique_env.files import validated
from bezique_env.game.game import EPISODES, Game, checked_deck
from bezique_env.game.refusals import refusal
from bezique_env.records.replaying import DONE, FINED, ILLEGAL, NOT_ILLEGAL, replay_moves
from bezique_env.rules import Rules, rules_file
from bezique_env.rules.actions import ACTIONS, action_id, action_ids
from bezique_env.rules.cards import CARDS

VERSION = 1
LONGEST_LINE = 16_000_000  # characters; a match to the highest target takes about 5 million
TOO_LONG = f"a game's line may have at most {LONGEST_LINE:,} characters"
_MOST_BRACKETS = 1_000_000  # each costs far more memory than a character, once parsed
_FINED, _NAMES = "!", frozenset(ACTIONS)
_REQUIRED = ("version", "rules", "episode", "dealer", "decks", "actions", "result")


class RecordedResult(NamedTuple):
    """How the game stood when it was recorded. Each field is `Game`'s of the same name."""

    over: bool
    winner: int | None
    scores: tuple[int, ...]
    margins: tuple[float, ...]
    forfeited_by: int | None


class Replayed(NamedTuple):
    """A record's moves, as `replay_moves` takes and describes them."""

    moves: Array
    before: Array
    after: Array
    rewards: Array
    forfeit: Array | None  # [2, players]: what one adds to each kind of reward


@dataclass
class _StoredResult:
    """`RecordedResult` as a file may hold it: other programs write 40 as 40.0."""

    over: bool
    winner: int | None
    scores: tuple[int | float, ...]
    margins: tuple[int | float, ...]
    forfeited_by: int | None


@dataclass(frozen=True, repr=False)
class Record:
    """All that it takes to replay a game, with no random generator."""

    rules: Rules
    episode: str
    dealer: int  # of the first deal
    decks: tuple[tuple[str, ...], ...]  # one a deal, in the order dealt and drawn
    players: tuple[str, ...]
    actions: tuple[str, ...]
    result: RecordedResult
    notes: dict[str, Any] = field(default_factory=dict, hash=False)
    fined: frozenset[int] = frozenset()  # indices of the actions that were illegal

    @classmethod
    def from_game(
        cls,
        game: Game,
        players: Sequence[str] | None = None,
        notes: Mapping[str, object] | None = None,
    ) -> Record:
        """Record a game, finished or not. `players` names the seats; `notes` is any JSON."""
        if not isinstance(game, Game):
            raise RecordError(f"only a Game can be recorded, not {type(game).__name__}")
        if (log := game.log) is None:
            raise RecordError(
                "this game did not start from a deal, so it cannot be recorded: it was set up as "
                "a position, sampled from a view, or copied from a batch after its first move"
            )
        if game.phase in ("deal", "draw"):
            raise RecordError("the game is waiting for a card: supply it before recording")
        return cls(
            game.rules,
            game.episode,
            log.dealer,
            log.decks,
            _checked_players(players, game.rules),
            log.actions,
            _result_of(game),
            _checked_notes(notes),
            log.fined,
        )

    @classmethod
    def from_line(cls, line: str) -> Record:
        """Read what `to_line` writes. Only `replay` checks the moves."""
        _check_size(line)
        try:
            return _from_json(json.loads(line, object_pairs_hook=_each_once))
        except BeziqueError as error:
            raise RecordError(str(error)) from None
        except json.JSONDecodeError as error:
            if line.strip() in ("{", "[") or line.startswith("[{"):
                raise RecordError("each game must be one JSON object on one line") from None
            raise RecordError(f"not valid JSON at column {error.pos + 1}: {error.msg}") from None
        except (RecursionError, ValueError) as error:
            raise RecordError(f"not valid JSON: {error}") from None

    def to_line(self) -> str:
        """One line of JSON, with no newline at its end."""
        marked = (name + _FINED * (index in self.fined) for index, name in enumerate(self.actions))
        line = json.dumps(
            {
                "version": VERSION,
                "rules": _rules_as_json(self.rules),
                "episode": self.episode,
                "players": self.players,
                "result": self.result._asdict(),
                **({"notes": self.notes} if self.notes else {}),
                "dealer": self.dealer,
                "actions": " ".join(marked),
                "decks": [" ".join(deck) for deck in self.decks],
            }
        )
        _check_size(line)
        return line

    def replay(self, seed: int | None = None) -> Game:
        """The final position, which can be played on. `seed` shuffles any deals not stored."""
        [(game, _)] = deque(self.walk(seed), maxlen=1)
        return game

    def walk(self, seed: int | None = 0) -> Iterator[tuple[Game, str | None]]:
        """One game as it goes: before each move, with the move, and at the end, with None.

        It is the same `Game` every time, so copy what is to be kept, and make no move in it.
        """
        self.replayed()
        game = Game.from_decks(
            self.rules, self.decks, seed, episode=self.episode, dealer=self.dealer
        )
        for action in self.actions:
            yield game, action
            game.play_or_fine(action)
        self._forfeit(game)
        yield game, None

    def positions(self) -> Iterator[tuple[Game, str]]:
        """A copy of the game before each move, with the move. One that was fined is not legal."""
        return ((game.copy(), action) for game, action in self.walk() if action)

    def deals(self) -> Iterator[Record]:
        """Each deal as a game of its own, with scores from 0. The last may be unfinished."""
        self.replayed()
        start = 0
        for number, deck in enumerate(self.decks):
            dealer = (self.dealer + number) % self.rules.players
            game, stop = Game(self.rules, 0, episode="deal", deck=deck, dealer=dealer), start
            while stop < len(self.actions) and not game.over:
                game.play_or_fine(self.actions[stop])
                stop += 1
            if number == len(self.decks) - 1:
                self._forfeit(game)
            yield Record.from_game(game, self.players)
            start = stop

    def __repr__(self) -> str:
        names, scores = " v ".join(self.players), list(self.result.scores)
        return f"<Record {self.rules.name}, {names}, {len(self.actions)} moves, scores {scores}>"

    def replayed(self, views: int = 0) -> Replayed:
        """Check every move and the result, keeping 0, 1 or 2 of the mover's views of each move."""
        rules, count, (moves, decks, dealer) = self.rules, len(self.actions), self._numbers
        states = np.ndarray(1, STATE, bytearray(STATE.itemsize))
        states["table"]["single_deal"] = one_of("episode", self.episode, EPISODES) == "deal"
        before, after = (empty_records(count if views > one else 0, VIEW) for one in range(2))
        rewards, specs = np.empty((2, len(before), rules.players)), spec_of(rules)
        made, why = replay_moves(specs, states, dealer, decks, moves, before, after, rewards)
        game = Game.from_states(rules, states)
        if why != DONE:
            cause = f"deal {len(decks) + 1} begins, but has no deck"
            if why == NOT_ILLEGAL:
                cause = f"{self.actions[made]} is marked as fined, but it is legal"
            elif why == ILLEGAL:
                cause = refusal(game.view(game.to_move), int(moves[made]) % FINED)
            raise RecordError(f"move {made + 1}: {cause}")
        if views and count and self.result.forfeited_by is not None:
            unforfeited = np.array([game.rewards("points"), game.rewards("win")])
            self._finish(game)
            forfeit = np.array([game.rewards("points"), game.rewards("win")]) - unforfeited
            return Replayed(moves, before, after, rewards, forfeit)
        self._finish(game)
        return Replayed(moves, before, after, rewards, None)

    @cached_property
    def _numbers(self) -> tuple[Array, Array, int]:
        """The moves, the decks and the dealer, fit for a kernel."""
        moves, rules = np.array(action_ids(self.actions), np.int64), self.rules
        for index in self.fined:
            moves[index] += FINED
        cards = bytearray().join(checked_deck(rules, deck) for deck in self.decks)
        decks = np.frombuffer(cards, np.uint8).reshape(-1, len(rules.deck))
        return moves, decks, whole_number("dealer", self.dealer, 0, rules.players - 1)

    def _forfeit(self, game: Game) -> None:
        if self.result.forfeited_by is not None and not game.over:
            game.forfeit(self.result.forfeited_by)  # side n always includes seat n

    def _finish(self, game: Game) -> None:
        """Apply any forfeit, and check the result."""
        self._forfeit(game)
        if game.deal_number + 1 < len(self.decks):
            raise RecordError(
                f"there are {len(self.decks)} decks, but the moves stop in deal "
                f"{game.deal_number + 1}"
            )
        for name, stated, found in zip(
            RecordedResult._fields, self.result, _result_of(game), strict=True
        ):
            if stated != found:
                raise RecordError(
                    f"the result has {name} {json.dumps(stated)}, "
                    f"but the moves give {json.dumps(found)}"
                )


def _check_size(line: str) -> None:
    if len(line.rstrip("\r\n")) > LONGEST_LINE:
        raise RecordError(TOO_LONG)
    if line.count("[") + line.count("{") > _MOST_BRACKETS:
        raise RecordError(f"a game's line may have at most {_MOST_BRACKETS:,} lists and objects")


def _result_of(game: Game) -> RecordedResult:
    margins = tuple(round(margin, 2) + 0.0 for margin in game.margins)  # the sum turns -0.0 to 0.0
    return RecordedResult(game.over, game.winner, tuple(game.scores), margins, game.forfeited_by)


def _checked_players(players: object, rules: Rules) -> tuple[str, ...]:
    if players is None:
        return tuple(f"seat {seat}" for seat in range(rules.players))
    names = tuple(players) if isinstance(players, list | tuple) else ()
    if len(names) != rules.players or not all(isinstance(name, str) for name in names):
        raise RecordError(f"players must be {rules.players} names, one a seat, not {players!r}")
    return names


def _checked_notes(notes: object) -> dict[str, Any]:
    if notes is None:
        return {}
    if not isinstance(notes, Mapping):
        raise RecordError(f"notes must be a dict, not {type(notes).__name__}")
    try:
        return json.loads(json.dumps(dict(notes), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise RecordError(f"notes must be fit for JSON: {error}") from None


# A file's games nearly always share their rules, which cost more to name or check than to play.
@lru_cache
def _rules_as_json(rules: Rules) -> Mapping[str, object]:
    return rules.to_dict()


@lru_cache
def _rules_from_json(text: str) -> Rules:
    # Never `as_rules`: a record must not be able to name a file.
    data = json.loads(text)
    return Rules.from_dict(rules_file.read_inline(data) if isinstance(data, str) else data)


def _each_once(pairs: Iterable[tuple[str, object]]) -> dict[str, object]:
    table = {}
    for key, value in pairs:
        if key in table:
            raise RecordError(f"{key!r} is given twice")
        table[key] = value
    return table


def _table(name: str, data: object) -> dict[str, object]:
    if not isinstance(data, dict):
        raise RecordError(f"{name} must be a JSON object, not {type(data).__name__}")
    return _each_once((key.strip().lower(), value) for key, value in data.items())


def _check_keys(
    name: str, table: dict[str, object], required: Collection[str], optional: Collection[str] = ()
) -> None:
    known = [*required, *optional]
    for key in table:
        if key not in known:
            raise RecordError(f"unknown key {key!r} in {name}: {did_you_mean(key, known)}")
    for key in required:
        if key not in table:
            raise RecordError(f"{name} lacks {key!r}")


def _from_json(data: object) -> Record:
    table = _table("a record", data)
    # First, since a later format may have other keys.
    if (version := whole_number("version", table.get("version", 1), 1, None)) > VERSION:
        raise RecordError(f"this record is in format {version}: upgrade bezique to read it")
    _check_keys("the record", table, _REQUIRED, ("players", "notes"))
    rules = _rules_from_json(json.dumps(table["rules"]))
    actions, fined = _read_actions(table["actions"])
    return Record(
        rules,
        one_of("episode", table["episode"], EPISODES),
        whole_number("dealer", table["dealer"], 0, rules.players - 1),
        _read_decks(table["decks"], rules),
        _checked_players(table.get("players"), rules),
        actions,
        _read_result(table["result"], rules),
        _checked_notes(table.get("notes")),
        fined,
    )


def _read_decks(decks: object, rules: Rules) -> tuple[tuple[str, ...], ...]:
    if not isinstance(decks, list) or not decks:
        raise RecordError("decks must be a list with one deck for each deal")
    checked = []
    for number, deck in enumerate(decks, 1):
        try:
            checked.append(tuple(map(CARDS.__getitem__, checked_deck(rules, deck))))
        except BeziqueError as error:
            raise RecordError(f"deck {number}: {error}") from None
    return tuple(checked)


def _read_actions(given: Any) -> tuple[tuple[str, ...], frozenset[int]]:
    words = given.split() if isinstance(given, str) else given
    if isinstance(given, str) and _NAMES.issuperset(words):  # as they are written
        return tuple(words), frozenset()
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise RecordError("actions must be names, separated by spaces")
    names = []
    for number, word in enumerate(words, 1):
        try:
            names.append(ACTIONS[action_id(word.removesuffix(_FINED))])
        except BeziqueError as error:
            raise RecordError(f"move {number}: {error}") from None
    return tuple(names), frozenset(i for i, word in enumerate(words) if word.endswith(_FINED))


def _read_result(data: object, rules: Rules) -> RecordedResult:
    table = _table("result", data)
    _check_keys("the result", table, RecordedResult._fields)
    result = validated("the result", table, _StoredResult, RecordError)
    for key in ("winner", "forfeited_by"):
        if table[key] is not None:
            whole_number(key, table[key], 0, rules.sides - 1)
    for key, numbers in (("scores", result.scores), ("margins", result.margins)):
        if len(numbers) != rules.sides:
            raise RecordError(f"{key} must be {rules.sides} numbers, not {len(numbers)}")
    return RecordedResult(**vars(result))
