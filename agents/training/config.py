"""The trainer's settings, which are also its command line and its TOML file."""

import ast
import math
import os
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import numpy as np

from agents.references.labels import label
from agents.references.reference import Reference
from agents.references.spec import names_code
from agents.training.algorithm import Algorithm
from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean, one_of
from bezique_env.observations.encodings import NAMES as ENCODINGS
from bezique_env.rules import as_rules, rules_file

DEFAULT_MINUTES = 5.0
ALGORITHMS = ("ppo", "mmd", "dmc", "nfsp")


@dataclass(frozen=True, kw_only=True)
class Config:
    """Learn a policy by self-play.

    Where a setting takes `file.py:Name`, Python may give the object itself.
    """

    out: Path = Path("runs/latest")
    """The run folder. One that holds anything is never overwritten."""
    rules: str = "two_player"
    """A preset, such as four_pack:players=3, or a TOML or JSON rules file."""
    minutes: float | None = None
    """Train this long, not counting compiling. With no budget given, 5."""
    steps: int | None = None
    """Train on this many decisions. Such a run can be repeated exactly."""
    clock: Literal["wall", "cpu"] = "wall"
    """What the minutes count. CPU time makes comparisons fair on a busy machine."""
    seed: int = 0
    """Fixes the first weights, the deals and the exploration."""
    episode: Literal["deal", "match"] = "deal"
    """Play single deals or whole matches."""
    reward: str = "points"
    """points (the lead), win, or your own as file.py:function."""
    starts: str | None = None
    """file.py:function, which gives the games to play on from, in place of fresh deals."""
    opponents: tuple[str, ...] = ("self",)
    """Each game draws one: self, pool (past selves), or any agent. Repeat one to weight it."""
    schedule: str = "uniform"
    """How they are drawn: uniform, prioritised (the harder, the oftener), or file.py:function."""
    partner: str = "self"
    """In a game of teams: self, or the agent to learn beside."""
    init: str | None = None
    """Start from a run folder, a checkpoint, or pretrained, with gentler defaults."""
    imitate: Path | None = None
    """First learn to copy the moves in this file of game records."""
    imitation_epochs: int = 4
    """Passes over those records."""
    network: str | None = None
    """scorer, mlp, or a torch module as file.py:Class. By default scorer, on compact."""
    network_args: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for your network's class."""
    width: int = 48
    """Hidden units an action. A checkpoint given to init brings its own."""
    encoding: str | None = None
    """compact, planes, features, history or file.py:function. By default the network's own."""
    algorithm: str = "ppo"
    """ppo, mmd, dmc, nfsp, or file.py:Class. It has the defaults of the settings that follow."""
    algorithm_args: dict[str, Any] = field(default_factory=dict)
    """Your algorithm's other settings."""
    games: int | None = None
    """Episodes played for each update, by each process."""
    minibatch: int | None = None
    """Decisions for each gradient step, in each process."""
    epochs: int | None = None
    """Passes over each update's decisions."""
    learning_rate: float | None = None
    """At the start; it falls in a line to 0."""
    gamma: float | None = None
    """The discount from one of a seat's decisions to its next."""
    gae_lambda: float | None = None
    """How far returns look past the next decision: 0 trusts its value, and 1 trusts none."""
    entropy: tuple[float, float] | None = None
    """ppo, mmd: the entropy bonus at the start and at the end."""
    clip: float | None = None
    """ppo: the limit on the change in an action's probability."""
    critic: Literal["view", "state"] | None = None
    """ppo: what the critic sees: the mover's view, or also the hidden hands and stock."""
    advantages: Literal["seat", "mover"] | None = None
    """ppo: take the next value from the same seat's next decision, or from whoever moves next."""
    proximity: float | None = None
    """mmd: the weight of the divergence from the policy that played."""
    exploration: float | None = None
    """dmc, nfsp: the Boltzmann temperature, as a share of the spread of returns."""
    anticipation: float | None = None
    """nfsp: the share of seats that play the best response."""
    reservoir: int | None = None
    """nfsp: the decisions kept for learning the average policy."""
    optimizer: Literal["muon", "adam"] = "muon"
    """muon orthogonalises each weight matrix's step."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto is bfloat16 on a processor that has it, but for the scorer, whose kernels are faster."""
    callbacks: tuple[str, ...] = ()
    """Each is file.py:function, called after every update."""
    eval_deals: int = 400
    """Shuffles against each bot at each report; 0 for none."""
    threads: int = 2
    """Threads that play and learn side by side. Their number is part of a run's identity."""
    device: str = "cpu"
    """cpu or cuda."""
    quiet: bool = False
    """Print nothing."""

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            object.__setattr__(self, name, _converted(name, getattr(self, name), kind))
        if self.minutes is not None and self.steps is not None:
            raise BeziqueError("give a budget in minutes or in steps, not both")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        if not self.opponents:
            raise BeziqueError("opponents must list at least one of self, pool or an agent")
        rules = as_rules(self.rules)
        if rules.hand_size == 1:
            raise BeziqueError("hands of one card leave the learner nothing to decide")
        if self.advantages == "mover" and (rules.sides != 2 or self.reward not in CODE["reward"]):
            raise BeziqueError("advantages from the next mover need two sides, and points or win")
        if self.partner != "self" and rules.sides == rules.players:
            raise BeziqueError(f"{rules.name} has no teams, so it takes no partner")

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON holds them. An object stands as `<its name>`."""
        return label(vars(self))


_KINDS = typing.get_type_hints(Config)
# The settings whose defaults belong to the algorithm.
OF_ALGORITHMS = tuple(_KINDS)[list(_KINDS).index("games") : list(_KINDS).index("optimizer")]
# The settings that take code, and the built-in names that each takes too.
CODE: dict[str, tuple[str, ...]] = {
    "reward": ("points", "win"),
    "starts": (),
    "schedule": ("uniform", "prioritised"),
    "network": ("scorer", "mlp"),
    "encoding": ENCODINGS,
    "algorithm": ALGORITHMS,
    "callbacks": (),
}
AGENTS = ("opponents", "partner")
_POSITIVE = {"minutes", "width", "games", "minibatch", "epochs", "learning_rate", "clip", "threads"}
_POSITIVE |= {"exploration", "anticipation", "reservoir"}
_MOST = {
    **dict.fromkeys(("gamma", "gae_lambda", "anticipation"), 1),
    **dict.fromkeys(("epochs", "imitation_epochs"), 1000),
    **dict.fromkeys(("games", "eval_deals"), 1_000_000),
    **dict.fromkeys(("minibatch", "reservoir"), 100_000_000),
    "width": 2048,
    "threads": 256,
    "seed": 2**64 - 1,
}


def checked_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    for key in settings:
        if key not in _KINDS:
            raise BeziqueError(f"unknown setting {key!r}: {did_you_mean(key, _KINDS)}")
    return dict(settings)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, checked."""
    try:
        table = rules_file.read(path.expanduser())
        if not isinstance(table, Mapping):
            raise BeziqueError("it must hold a table of settings")
        settings = checked_names(rules_file.lower_keys(table))
        return {name: _converted(name, value, _KINDS[name]) for name, value in settings.items()}
    except BeziqueError as error:
        raise BeziqueError(f"{path}: {error}") from None


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings. A new budget replaces the old one, whichever kind each is."""
    has_budget = changes.get("minutes") is not None or changes.get("steps") is not None
    return {**base, **({"minutes": None, "steps": None} if has_budget else {}), **changes}


def _converted(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if name == "rules":
        return as_rules(value).name  # spelled out, so that a run outlives its rules file
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _converted(name, value, arguments[0])
    if origin is Literal:
        return one_of(name, value, arguments)
    if origin is dict:
        return _keywords(name, value)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        if Ellipsis not in arguments and len(items) != len(arguments):
            raise BeziqueError(f"{name} must be {len(arguments)} numbers, not {value!r}")
        return tuple(_converted(name, item, arguments[0]) for item in items)
    if isinstance(value, Reference):
        return value
    if name in CODE:
        return _code(name, value)
    if name in AGENTS and not isinstance(value, str | os.PathLike | Real | None):
        return value
    if kind in (str, Path) and isinstance(value, str | os.PathLike):
        return kind(os.path.expanduser(value))
    if kind is bool and isinstance(value, bool):
        return value
    if kind in (int, float) and isinstance(value, int | float) and not isinstance(value, bool):
        _check_range(name, value)
        if kind(value) == value:
            return kind(value)
    wanted = {int: "a whole number", float: "a number", bool: "true or false"}.get(kind, "text")
    raise BeziqueError(f"{name} must be {wanted}, not {value!r}")


def _check_range(name: str, value: float) -> None:
    if not 0 <= value < math.inf:
        raise BeziqueError(f"{name} must be 0 or more, not {value}")
    if value == 0 and name in _POSITIVE:
        raise BeziqueError(f"{name} must be above 0")
    if value > (most := _MOST.get(name, 10**15)):
        raise BeziqueError(f"{name} must be at most {most:,}, not {value:,}")


def _code(name: str, value: object) -> object:
    """A built-in's name, a reference, or an object."""
    if isinstance(value, str) and not names_code(value):
        if CODE[name]:
            return one_of(name, value.lower().replace("prioritized", "prioritised"), CODE[name])
    elif (
        isinstance(value, str)
        or callable(value)
        or (name == "algorithm" and isinstance(value, Algorithm))
        or (name == "starts" and isinstance(value, list | tuple))
    ):
        return value
    raise BeziqueError(f"{name} must be file.py:Name or the object itself, not {value!r}")


def _keywords(name: str, value: Any) -> dict[str, Any]:
    """From a table, or from words such as `layers=2`."""
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return dict(value)
    words = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(word, str) and word.partition("=")[1] for word in words):
        raise BeziqueError(f"{name} must be a table, or words such as layers=2, not {value!r}")
    return {key: _literal(text) for key, _, text in (word.partition("=") for word in words)}


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text
