"""The trainer's settings, which are also its command line and its TOML file."""

import os
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from agents.policy.inference import NUMPY_NETWORKS
from agents.references.labels import label
from agents.references.reference import Reference
from agents.references.spec import names_code
from agents.training.algorithm import Algorithm
from agents.training.setting_types import Bounds, Positive, converted, literal
from bezique_env import BeziqueError
from bezique_env.errors import one_of
from bezique_env.observations.encodings import NAMES as ENCODINGS
from bezique_env.rules import as_rules, rules_file

DEFAULT_MINUTES = 5.0
# Each is the module of that name in `algorithms/`, with its class.
ALGORITHMS = {"ppo": "PPO", "mmd": "MMD", "dmc": "DMC", "nfsp": "NFSP"}
# Algorithms' settings for which None means the default, and which every `Config` answers to.
OPTIONAL = (
    *("games", "minibatch", "epochs", "learning_rate", "gamma", "gae_lambda", "entropy", "clip"),
    *("critic", "advantages", "proximity", "exploration", "anticipation", "reservoir"),
)


@dataclass(frozen=True, kw_only=True)
class Config:
    """Learn a policy by self-play.

    Where a setting takes `file.py:Name`, Python may give the object itself.
    """

    out: Path = Path("runs/latest")
    """The run folder. One that holds anything is never overwritten."""
    rules: str = "two_player"
    """A preset, such as four_pack:players=3, or a TOML or JSON rules file."""
    minutes: Positive | None = None
    """Train this long, not counting compiling. With no budget given, 5."""
    steps: Annotated[int, Bounds()] | None = None
    """Train on this many decisions. Such a run can be repeated exactly."""
    clock: Literal["wall", "cpu"] = "wall"
    """What the minutes count. CPU time makes comparisons fair on a busy machine."""
    seed: Annotated[int, Bounds(2**64 - 1)] = 0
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
    imitation_epochs: Annotated[int, Bounds(1000)] = 4
    """Passes over those records."""
    imitation_learning_rate: Positive | None = None
    """By default 0.025 with muon and 0.003 with adam, or 0.0005 with init."""
    network: str | None = None
    """A built-in one, or a torch module as file.py:Class. By default scorer, on compact."""
    network_args: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for your network's class."""
    network_mode: Literal["eval", "train"] | None = None
    """train takes gradients in train mode, so that Dropout and BatchNorm act. By default eval."""
    skip_network_check: bool = False
    """Train your network even if it does not act as it learns, or load as it was saved."""
    width: Annotated[int, Bounds(2048, above_zero=True)] = 48
    """Hidden units an action. A checkpoint given to init brings its own."""
    encoding: str | None = None
    """compact, planes, features, history or file.py:function. By default the network's own."""
    algorithm: str = "ppo"
    """ppo, mmd, dmc, nfsp, or file.py:Class. It brings settings of its own."""
    algorithm_args: dict[str, Any] = field(default_factory=dict)
    """The algorithm's settings. Each may also be given by its own name."""
    optimizer: Literal["muon", "adam"] = "muon"
    """muon orthogonalises each weight matrix's step."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """auto is bfloat16 on a processor that has it, but for the scorer, whose kernels are faster."""
    callbacks: tuple[str, ...] = ()
    """Each is file.py:function, called after every update."""
    eval_deals: Annotated[int, Bounds(1_000_000)] = 400
    """Mirrored deals against each bot at each report; 0 for none."""
    threads: Annotated[int, Bounds(256, above_zero=True)] = 2
    """Threads that play and learn side by side. Their number is part of a run's identity."""
    device: str = "cpu"
    """cpu or cuda."""
    quiet: bool = False
    """Print nothing."""

    def __post_init__(self) -> None:
        for name in KINDS:
            object.__setattr__(self, name, _converted(name, getattr(self, name)))
        if self.minutes is not None and self.steps is not None:
            raise BeziqueError("give a budget in minutes or in steps, not both")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        if not self.opponents:
            raise BeziqueError("opponents must list at least one of self, pool or an agent")
        rules = as_rules(self.rules)
        if rules.hand_size == 1:
            raise BeziqueError("hands of one card leave the learner nothing to decide")
        if self.partner != "self" and rules.sides == rules.players:
            raise BeziqueError(f"{rules.name} has no teams, so it takes no partner")

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Config":
        """From keywords, among which any that are not the trainer's are the algorithm's."""
        own = {name: value for name, value in settings.items() if name in KINDS}
        others = _keywords("algorithm_args", own.get("algorithm_args", {}))
        others |= {name: value for name, value in settings.items() if _can_stand_alone(name, value)}
        own["algorithm_args"] = others
        return cls(**own)

    def __getattr__(self, name: str) -> Any:
        """The algorithm's settings can be read as attributes too."""
        if name in (arguments := vars(self).get("algorithm_args", {})) or name in OPTIONAL:
            return dict(arguments).get(name)
        raise AttributeError(f"there is no setting {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON holds them. An object stands as `<its name>`."""
        return flattened(label(vars(self)))


KINDS = typing.get_type_hints(Config, include_extras=True)
# The settings that take code, and the built-in names that each takes too.
CODE: dict[str, tuple[str, ...]] = {
    "reward": ("points", "win"),
    "starts": (),
    "schedule": ("uniform", "prioritised"),
    "network": tuple(NUMPY_NETWORKS),
    "encoding": ENCODINGS,
    "algorithm": tuple(ALGORITHMS),
    "callbacks": (),
}
AGENTS = ("opponents", "partner")
SEVERAL = ("opponents", "callbacks")
WEIGHT_DECAYS = {"muon": 0.02, "adam": 0.0}  # unless the algorithm sets one


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the algorithm's settings beside the trainer's, as they are stored and compared."""
    arguments = _keywords("algorithm_args", settings.get("algorithm_args", {}))
    alone = {name: value for name, value in arguments.items() if _can_stand_alone(name, value)}
    rest = {name: value for name, value in arguments.items() if name not in alone}
    return {**settings, **alone, "algorithm_args": rest}


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings of any release, with what that one did where it had no setting."""
    found = flattened(stored)
    rate = found.get("learning_rate") if found.get("imitate") else None
    before = {"imitation_learning_rate": rate, "network_mode": "eval", "max_gradient_norm": 1.0}
    return before | {"weight_decay": WEIGHT_DECAYS.get(found.get("optimizer", "muon"))} | found


def _can_stand_alone(name: str, value: object) -> bool:
    return name not in KINDS and not (name in OPTIONAL and value is None)


def read_settings(path: Path) -> dict[str, Any]:
    """The settings in a TOML file, checked."""
    try:
        table = rules_file.read(path.expanduser())
        if not isinstance(table, Mapping):
            raise BeziqueError("it must hold a table of settings")
        settings = rules_file.lower_keys(table)
        return {name: _converted(name, value) for name, value in settings.items()}
    except BeziqueError as error:
        raise BeziqueError(f"{path}: {error}") from None


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge settings. A new budget replaces the old one, whichever kind each is."""
    has_budget = changes.get("minutes") is not None or changes.get("steps") is not None
    return {**base, **({"minutes": None, "steps": None} if has_budget else {}), **changes}


def _converted(name: str, value: Any) -> Any:
    kind = KINDS.get(name)
    if kind is None or (value is None and type(None) in typing.get_args(kind)):
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if name == "rules":
        return as_rules(value).name  # spelled out, so that a run outlives its rules file
    if typing.get_origin(kind) is dict:
        return _keywords(name, value)
    if name in SEVERAL:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_one(name, item, str) for item in items)
    return _one(name, value, kind)


def _one(name: str, value: object, kind: object) -> object:
    if isinstance(value, Reference):
        return value
    if name in CODE:
        return _code(name, value)
    if name in AGENTS and not isinstance(value, str | os.PathLike | Real | None):
        return value
    return converted(name, value, kind)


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
    return {key: literal(text) for key, _, text in (word.partition("=") for word in words)}
