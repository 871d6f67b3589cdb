"""`Rules`: one frozen, validated description of a game."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

from bezique_env.errors import BeziqueError, RulesError, did_you_mean, one_of, shown, whole_number
from bezique_env.files import check_replaceable
from bezique_env.rules import rules_file
from bezique_env.rules.cards import CARDS, RANKS, SUITS, card_ids, tidy
from bezique_env.rules.combinations import DEFAULT_VALUES
from bezique_env.rules.presets import BY_PLAYER_COUNT, PRESETS

RULES_VERSION = 1
_LATER_PRESETS = ("midi",)

# The state's arrays and 32-bit scores are sized for these.
MAX_PLAYERS = 4
MAX_PACKS = 10
MAX_HAND = 16
MAX_TARGET = 1_000_000
MAX_POINTS = 100_000

TRICK_POINTS = {
    "cards": (11, 10, 4, 3, 2, 0, 0, 0),
    "brisques": (10, 10, 0, 0, 0, 0, 0, 0),
    "none": (0,) * 8,
}
_CHOICES = {
    "trumps": ("turn_up", "first_marriage", "first_marriage_or_sequence"),
    "trick_points": tuple(TRICK_POINTS),
    "last_trick": ("final", "stock"),
    "tie_break": ("higher_score", "last_trick"),
    "settlement": ("none", "rubicon", "six_pack"),
}
_BOUNDS = {
    "players": (2, MAX_PLAYERS),
    "packs": (1, MAX_PACKS),
    "hand_size": (1, MAX_HAND),
    "target": (1, MAX_TARGET),
    "rubicon_line": (0, MAX_TARGET),
}


class Values(Mapping[str, int]):
    """What each combination scores: read-only, and complete whatever was given."""

    def __init__(self, changes: Mapping[str, int]) -> None:
        self._points = dict(DEFAULT_VALUES)
        for key, points in _as_mapping("values", changes).items():
            name = one_of("combination", key, DEFAULT_VALUES, RulesError)
            self._points[name] = whole_number(name, points, 0, MAX_POINTS, RulesError)

    def __getitem__(self, name: str) -> int:
        return self._points[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._points)

    def __len__(self) -> int:
        return len(self._points)

    def __hash__(self) -> int:
        return hash(tuple(self._points.values()))

    def __repr__(self) -> str:
        return repr(self._points)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Rules:
    """The settings of a game. The defaults are `two_player`; docs/rules.md explains each."""

    players: int = 2
    teams: bool = False
    packs: int = 2
    ranks: str = RANKS
    suits: str = SUITS
    left_out: tuple[str, ...] = ()
    hand_size: int = 8
    trumps: str = "turn_up"
    trick_points: str = "cards"
    offsuit_wins: bool = False
    must_win: bool = False
    last_trick: str = "final"
    last_trick_points: int = 10
    values: Mapping[str, int] = dataclasses.field(default_factory=dict)
    rescoring: bool = False
    carte_blanche: int = 0
    always_ask: bool = False
    target: int | None = 1000
    tie_break: str = "higher_score"
    settlement: str = "none"
    rubicon_line: int = 1000
    game_bonus: int = 500
    rubicon_bonus: int = 1300
    fine_misplay: int = 10
    fine_false_declaration: int = 10
    fine_revoke: int = 40
    forfeit_points: int = 1000

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))
        self._check_cards()
        self._check_scoring()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @cached_property
    def _key(self) -> tuple[object, ...]:
        """Rules are compared and looked up at every move, so this is worked out once."""
        settings = (getattr(self, field.name) for field in dataclasses.fields(self))
        return tuple(tuple(one.values()) if isinstance(one, Values) else one for one in settings)

    @classmethod
    def preset(cls, name: str = "two_player", /, **overrides: object) -> Rules:
        """A named game, with any settings changed. `values` changes only the ones it lists."""
        name = one_of("preset", name, PRESETS, RulesError)
        players = whole_number("players", overrides.get("players", 2), 2, MAX_PLAYERS, RulesError)
        return cls(**_overridden(_preset_settings(name, players), overrides))

    def replace(self, **overrides: object) -> Rules:
        """A copy with some settings changed."""
        return Rules(**_overridden(self._settings(), overrides))

    @property
    def sides(self) -> int:
        """How many scores there are: one for each player, or for each pair of partners."""
        return 2 if self.teams else self.players

    def side_of(self, seat: int) -> int:
        """The side that a seat scores for."""
        return seat % self.sides

    @cached_property
    def deck(self) -> tuple[str, ...]:
        """Every card in play, sorted."""
        return tuple(
            name
            for name in CARDS
            if name[0] in self.ranks and name[1] in self.suits
            for _ in range(self.packs - self.left_out.count(name))
        )

    @cached_property
    def name(self) -> str:
        """The nearest preset and any changes, as `--rules` reads it: `four_pack:players=3`."""
        changes = self.to_dict()
        del changes["version"]
        preset = changes.pop("preset")
        changes |= {f"values.{key}": value for key, value in changes.pop("values", {}).items()}
        listed = ",".join(f"{key}={rules_file.spell(value)}" for key, value in changes.items())
        return f"{preset}:{listed}" if listed else preset

    def to_dict(self) -> dict[str, Any]:
        """The nearest preset and the settings that differ from it, fit for JSON."""
        options = [self._differences_from(name) for name in PRESETS]
        # A variant keeps its name when a preset is added, so a later one names only itself.
        options = [one for one in options if len(one) == 1 or one["preset"] not in _LATER_PRESETS]
        nearest = min(options, key=len)
        return {"version": RULES_VERSION, **nearest}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Rules:
        """Read a preset plus overrides, as `to_dict` writes and rules files hold."""
        settings = rules_file.lower_keys(_as_mapping("rules", data))
        version = whole_number("version", settings.pop("version", 1), 1, None, RulesError)
        if version > RULES_VERSION:
            raise RulesError(f"these rules are in format {version}: upgrade bezique to read them")
        _refuse_unknown(settings, ["preset", "version", *_FIELDS])
        return cls.preset(settings.pop("preset", "two_player"), **settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Rules:
        """Read a TOML or JSON rules file."""
        try:
            return cls.from_dict(rules_file.read(path))
        except RulesError as error:
            raise RulesError(f"{os.fspath(path)}: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a rules file, TOML or JSON by its suffix. It may replace only a rules file."""
        check_replaceable(Path(path), "a rules file", Rules.load, RulesError)
        rules_file.write(path, self.to_dict())

    def __repr__(self) -> str:
        return f"<Rules {self.name}>"

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}

    def _differences_from(self, preset: str) -> dict[str, Any]:
        base = Rules.preset(preset)._settings()
        if self.players != base["players"]:
            base |= BY_PLAYER_COUNT.get((preset, self.players), {})
        changes = {key: value for key, value in self._settings().items() if value != base[key]}
        if "values" in changes:
            changes["values"] = {k: v for k, v in self.values.items() if v != base["values"][k]}
        return json.loads(json.dumps({"preset": preset, **changes}))

    def _check_cards(self) -> None:
        if self.teams and self.players != 4:
            raise RulesError(f"teams need 4 players, not {self.players}")
        for name in self.left_out:
            in_pack = name[0] in self.ranks and name[1] in self.suits
            if self.left_out.count(name) > self.packs * in_pack:
                raise RulesError(f"left_out lists {name} more often than the packs hold it")
        cards, needed = len(self.deck), self.players * (self.hand_size + 1)
        if cards < needed:
            raise RulesError(
                f"{self.players} hands of {self.hand_size} and one round of stock need {needed} "
                f"cards, but there are {cards}: raise packs or lower hand_size"
            )
        if cards % self.players:
            raise RulesError(
                f"{cards} cards do not divide among {self.players} players: "
                f"change packs, or list {cards % self.players} more in left_out"
            )

    def _check_scoring(self) -> None:
        if self.settlement != "none" and self.sides != 2:
            raise RulesError(f"a settlement is between two sides, not {self.sides}")
        if self.settlement != "none" and self.target is not None:
            raise RulesError("a settlement ends the game after one deal, so target must be none")
        in_tricks = sum(TRICK_POINTS[self.trick_points][RANKS.index(c[0])] for c in self.deck)
        if self.target is not None and in_tricks + self.last_trick_points == 0:
            raise RulesError(
                "a match might never end, since a deal can pass with no score: give points for "
                "tricks or for the last trick, or set target to none to play one deal"
            )


RulesLike: TypeAlias = Rules | str | os.PathLike[str] | Mapping[str, object]
_FIELDS = [field.name for field in dataclasses.fields(Rules)]


def as_rules(rules: RulesLike) -> Rules:
    """Rules from a preset's name, `preset:key=value,...`, a file's path or a dict."""
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return Rules.from_dict(rules)
    if not isinstance(rules, str | os.PathLike):
        raise RulesError(
            f"rules must be Rules, a preset's name or a file's path, not {shown(rules)}"
        )
    if isinstance(rules, str) and not rules_file.is_path(rules):
        return _inline(rules)
    return Rules.load(rules)


@lru_cache(maxsize=1024)
def _inline(text: str) -> Rules:
    """Checking a preset's settings costs more than dealing a game."""
    return Rules.from_dict(rules_file.read_inline(text))


def _preset_settings(name: str, players: int) -> dict[str, Any]:
    return {**PRESETS[name], **BY_PLAYER_COUNT.get((name, players), {})}


def _overridden(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    _refuse_unknown(overrides, _FIELDS)
    values = {**base.get("values", {}), **_as_mapping("values", overrides.get("values", {}))}
    return {**base, **overrides, "values": values}


def _refuse_unknown(settings: Mapping[str, object], known: list[str]) -> None:
    for key in settings:
        if key in DEFAULT_VALUES:
            raise RulesError(f"{key!r} is a combination: set its points under 'values'")
        if key not in known:
            raise RulesError(f"unknown setting {shown(key)}: {did_you_mean(key, known)}")


def _as_mapping(name: str, value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise RulesError(f"{name} must be a table of names and values, not {shown(value)}")
    return value


def _checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """One setting in its standard form, so that equal rules compare equal."""
    name = field.name
    if name in _CHOICES:
        return one_of(name, "none" if value is None else value, _CHOICES[name], RulesError)
    if name == "values":
        return Values(value)
    if name in ("ranks", "suits"):
        return _letters(name, value, str(field.default))
    if name == "left_out":
        try:
            return tuple(CARDS[card] for card in sorted(card_ids(value)))
        except BeziqueError as error:
            raise RulesError(f"left_out: {error}") from None
        except ValueError:  # the message about it could not be written
            raise RulesError(f"left_out must list cards, not {shown(value)}") from None
    if isinstance(field.default, bool):
        if not isinstance(value, bool):
            raise RulesError(f"{name} must be true or false, not {shown(value)}")
        return value
    if name == "target" and (value is None or (isinstance(value, str) and value.lower() == "none")):
        return None
    return whole_number(name, value, *_BOUNDS.get(name, (0, MAX_POINTS)), RulesError)


def _letter(value: object) -> str:
    """A list of ranks may hold 7 as a number."""
    return value if isinstance(value, str) else str(value) if value in range(100) else "?"


def _letters(name: str, value: object, alphabet: str) -> str:
    text = "".join(map(_letter, value)) if isinstance(value, list | tuple) else value
    given = tidy(text).replace(",", "") if isinstance(text, str) else ""
    letters = "".join(letter for letter in alphabet if letter in given)
    if not letters or len(letters) != len(given):
        raise RulesError(f"{name} must be some of {alphabet}, each once, not {shown(value)}")
    return letters
