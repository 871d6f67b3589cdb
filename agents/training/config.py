"""The trainer's settings, which are also its command line and its TOML file."""

import dataclasses
import math
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agents import user_code
from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean, one_of
from bezique_env.rules import as_rules, rules_file

DEFAULT_MINUTES = 5.0


@dataclass(frozen=True, kw_only=True)
class Config:
    """Learn a policy by self-play."""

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
    reward: Literal["points", "win"] = "points"
    """Play for the lead in points, or to win the episode."""
    opponents: tuple[str, ...] = ("self",)
    """Each game draws one: self, pool (past selves), or any agent. Repeat one to weight it."""
    init: str | None = None
    """Start from a run folder, a checkpoint, or pretrained."""
    imitate: Path | None = None
    """First learn to copy the moves in this file of game records."""
    imitation_epochs: int = 4
    """Passes over those records."""
    network: str = "scorer"
    """scorer, mlp, or your own torch module as file.py:Class."""
    width: int = 48
    """Hidden units an action. A checkpoint given to init brings its own."""
    critic: Literal["view", "state"] = "state"
    """What the critic sees: the mover's view, or also the hidden hands and stock."""
    advantages: Literal["seat", "mover"] = "seat"
    """Take the next value from the same seat's next decision, or from whoever moves next."""
    optimizer: Literal["muon", "adam"] = "muon"
    """muon orthogonalises each weight matrix's step."""
    games: int = 512
    """Episodes played for each update, by each process."""
    minibatch: int = 2048
    """Decisions for each gradient step, in each process."""
    learning_rate: float = 0.02
    """At the start; it falls in a line to 0."""
    entropy: tuple[float, float] = (0.06, 0.01)
    """The entropy bonus at the start and at the end."""
    gae_lambda: float = 0.9
    """How far advantages look past the next decision."""
    clip: float = 0.2
    """PPO's limit on the change in an action's probability."""
    eval_deals: int = 400
    """Deals against each bot at each report; 0 for none."""
    threads: int = 2
    """Threads that play and learn side by side. Their number is part of a run's identity."""
    device: str = "cpu"
    """cpu or cuda."""
    quiet: bool = False
    """Print nothing."""

    def __post_init__(self) -> None:
        for name, kind in typing.get_type_hints(Config).items():
            object.__setattr__(self, name, _converted(name, getattr(self, name), kind))
        if self.minutes is not None and self.steps is not None:
            raise BeziqueError("give a budget in minutes or in steps, not both")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        positive = ("minutes", "width", "games", "minibatch", "learning_rate", "clip", "threads")
        for name in positive:
            if getattr(self, name) == 0:
                raise BeziqueError(f"{name} must be above 0")
        if self.gae_lambda > 1:
            raise BeziqueError(f"gae_lambda must be from 0 to 1, not {self.gae_lambda}")
        if not self.opponents:
            raise BeziqueError("opponents must list at least one of self, pool or an agent")
        if not user_code.is_reference(self.network):
            object.__setattr__(self, "network", one_of("network", self.network, ("scorer", "mlp")))
        if as_rules(self.rules).hand_size == 1:
            raise BeziqueError("hands of one card leave the learner nothing to decide")
        if self.advantages == "mover" and as_rules(self.rules).sides != 2:
            raise BeziqueError("advantages from the next mover need a game of two sides")

    def to_dict(self) -> dict[str, Any]:
        return {k: str(v) if isinstance(v, Path) else v for k, v in vars(self).items()}


def checked_names(settings: Mapping[str, Any]) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(Config)]
    for key in settings:
        if key not in names:
            raise BeziqueError(f"unknown setting {key!r}: {did_you_mean(key, names)}")
    return dict(settings)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, checked."""
    try:
        table = rules_file.read(path)
        if not isinstance(table, Mapping):
            raise BeziqueError("it must hold a table of settings")
        settings = checked_names(rules_file.lower_keys(table))
        checked = Config(**settings)
    except BeziqueError as error:
        raise BeziqueError(f"{path}: {error}") from None
    return {name: getattr(checked, name) for name in settings}


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings. A new budget replaces the old one, whichever kind each is."""
    has_budget = changes.get("minutes") is not None or changes.get("steps") is not None
    return {**base, **({"minutes": None, "steps": None} if has_budget else {}), **changes}


def _converted(name: str, value: Any, kind: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if name == "rules":
        return as_rules(value).name  # spelled out, so that a run outlives its rules file
    if origin is types.UnionType:
        return None if value is None else _converted(name, value, arguments[0])
    if origin is Literal:
        return one_of(name, value, arguments)
    if origin is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        if Ellipsis not in arguments and len(items) != len(arguments):
            raise BeziqueError(f"{name} must be {len(arguments)} numbers, not {value!r}")
        return tuple(_converted(name, item, arguments[0]) for item in items)
    if kind in (str, Path) and isinstance(value, str | Path):
        return kind(value)
    if kind is bool and isinstance(value, bool):
        return value
    if kind in (int, float) and isinstance(value, int | float) and not isinstance(value, bool):
        if not math.isfinite(value) or value < 0:
            raise BeziqueError(f"{name} must be 0 or more, not {value}")
        if kind(value) == value:
            return kind(value)
    wanted = {int: "a whole number", float: "a number", bool: "true or false"}.get(kind, "text")
    raise BeziqueError(f"{name} must be {wanted}, not {value!r}")
