"""The trainer's settings, which are also its command line and its TOML file."""

import os
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from agents._support.references.labels import label
from agents._support.references.reference import Reference, loaded
from agents._support.references.spec import names_code
from agents._support.setting_types import Positive, converted
from agents.loading import rules_for
from agents.policy.inference import NUMPY_NETWORKS
from agents.training.algorithm import Algorithm
from bezique_env import BeziqueError, Rules
from bezique_env.errors import one_of, whole_number
from bezique_env.observations.encodings import NAMES as ENCODINGS
from bezique_env.options import Word, pairs
from bezique_env.rules import as_rules, rules_file

DEFAULT_MINUTES, MOST_STEPS = 5.0, 10**15
MOST_RULES, _SAMPLED_RULES = 1000, 33
# Each is the module of that name in `algorithms/`, with its class.
ALGORITHMS = {"ppo": "PPO", "emagnet": "EMAgnet", "mmd": "MMD", "dmc": "DMC", "nfsp": "NFSP"}


@dataclass(frozen=True, kw_only=True)
class Config:
    """Learn a policy by self-play.

    Where a setting takes `file.py:Name`, Python may give the object itself.
    """

    out: Path = Path("runs/latest")
    """The folder for the run's policy, checkpoints and metrics. A folder that holds anything is
    never overwritten."""
    rules: str = "two_player"
    """The rules of the game: a preset such as two_player or mini, a preset with changes such as
    four_pack:players=3, or a TOML or JSON rules file. With init, the default is the rules on which
    those weights were trained. Give several, or file.py:function, and each update draws one."""
    minutes: Positive | None = None
    """Train for this many minutes, not counting compilation. If neither minutes nor steps is given,
    the budget is 5 minutes."""
    steps: Annotated[int, Meta(ge=0, le=MOST_STEPS)] | None = None
    """Train for this many decisions instead. A run with such a budget can be repeated exactly."""
    exact_steps: bool = True
    """End the last update with the game that reaches the steps, so that equal budgets are equal
    work. Otherwise that update is whole, and may pass them by far."""
    clock: Literal["wall", "cpu"] = "wall"
    """Whether the minutes count wall-clock time or CPU time. CPU time makes comparisons fair on a
    busy machine."""
    seed: Annotated[int, Meta(ge=0)] = 0
    """Fixes the initial weights, the deals and the exploration."""
    episode: Literal["deal", "match"] = "deal"
    """Whether an episode is one deal of the cards, or a match of several deals up to the target
    score."""
    reward: str = "points"
    """What to maximise: points for the lead in points over the opponents, win for winning the
    episode, or your own reward as file.py:function."""
    starts: str | None = None
    """Start episodes from games under way instead of from fresh deals. Give the function that makes
    those games, as file.py:function."""
    opponents: tuple[str, ...] = ("self",)
    """Whom to play against. Each game draws one entry: self for the current policy, pool for its
    earlier versions, or any agent. Repeat an entry to draw it more often."""
    schedule: str = "uniform"
    """How opponents are drawn: uniform, prioritised to meet the harder ones more often, or your own
    rule as file.py:function."""
    partner: str = "self"
    """In a game of teams, who plays beside the learner: self, or any agent."""
    init: str | None = None
    """Start from trained weights: a run folder, a checkpoint, or pretrained. The algorithm then
    uses its defaults for fine-tuning, such as a lower learning rate."""
    imitate: Path | None = None
    """Before self-play, learn to copy the moves in this file of game records."""
    imitation_epochs: Annotated[int, Meta(ge=0, le=1000)] = 4
    """The number of passes over the records to imitate."""
    imitation_learning_rate: Positive | None = None
    """The learning rate for imitation. By default it is 0.025 with muon and 0.003 with adam,
    or 0.0005 when starting from trained weights."""
    network: str | None = None
    """The network: scorer, cards, mlp, or your own torch module as file.py:Class. The default is
    scorer, which reads the compact encoding."""
    network_args: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for your network's class."""
    network_mode: Literal["eval", "train"] | None = None
    """The torch mode in which gradients are taken. A network with Dropout or BatchNorm must choose:
    with train they act, and with eval they do not."""
    skip_network_check: bool = False
    """Train your own network even if it fails the checks that it gives the same outputs when
    playing, when learning and after being saved and loaded."""
    width: Annotated[int, Meta(ge=1, le=2048)] | None = None
    """The number of hidden units with which the network rates an action. By default it is 64, or 96
    from a budget of 20 M decisions. Trained weights to start from keep their own width."""
    encoding: str | None = None
    """How a player's view of the game becomes an observation: compact, planes, features, history,
    or your own as file.py:function. By default the network chooses."""
    algorithm: str = "ppo"
    """The algorithm: ppo, emagnet (PPO with a moving magnet), mmd (magnetic mirror descent), dmc
    (deep Monte Carlo), nfsp (neural fictitious self-play), or your own as file.py:Class."""
    algorithm_args: dict[str, Any] = field(default_factory=dict)
    """The algorithm's settings. Each may also be given by its own name."""
    defaults_for: Annotated[int, Meta(ge=0, le=MOST_STEPS)] | None = None
    """The budget, in decisions, whose defaults the run takes. By default it is the run's own. With
    0, the algorithm's defaults are the attributes of its class."""
    optimizer: Literal["muon", "adam"] = "muon"
    """The optimizer. With muon, the weight matrices are trained by Muon and the other parameters by
    Adam."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """The precision of the network's arithmetic. With auto it is bfloat16 if the processor supports
    that, except for the networks scorer and cards, which are faster in float32."""
    callbacks: tuple[str, ...] = ()
    """Functions to call after every update, each as file.py:function."""
    eval_deals: Annotated[int, Meta(ge=0, le=1_000_000)] = 400
    """At every tenth of the budget, the policy plays this many mirrored deals against each of the
    bots greedy and heuristic. Give 0 to skip that."""
    threads: Annotated[int, Meta(ge=1, le=256)] = 2
    """The number of threads that play and learn in parallel. To repeat a run exactly, use the same
    number."""
    device: str = "cpu"
    """Where the networks run: cpu or cuda. The games always run on the CPU."""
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
        object.__setattr__(self, "out", self.out.expanduser())
        if not is_schedule(self.rules):
            for rules in self.rule_sets:
                self.check_rules(rules)

    def check_rules(self, rules: Rules) -> None:
        """Refuse those in which this run cannot learn."""
        if rules.hand_size == 1:
            raise BeziqueError("hands of one card leave the learner nothing to decide")
        if self.partner != "self" and rules.sides == rules.players:
            raise BeziqueError(f"{rules.name} has no teams, so it takes no partner")

    @property
    def rule_sets(self) -> list[Rules]:
        """All that are listed; or a sample of what a function draws, from the start to the end."""
        given: Any = self.rules
        if is_schedule(given):
            draw, rng = loaded(given), np.random.default_rng(0)
            given = tuple(draw(rng, share) for share in np.linspace(0, 1, _SAMPLED_RULES).tolist())
        return [*dict.fromkeys(map(as_rules, given if isinstance(given, tuple) else [given]))]

    @property
    def first_rules(self) -> Rules:
        """Those in which the run reports, and which its policy plays by default."""
        return self.rule_sets[0]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Config":
        """From keywords, among which any that are not the trainer's are the algorithm's."""
        own = {name: value for name, value in settings.items() if name in KINDS}
        others = _keywords("algorithm_args", own.get("algorithm_args", {}))
        others |= {name: value for name, value in settings.items() if name not in KINDS}
        own["algorithm_args"] = others
        if "rules" not in own and isinstance(own.get("init"), str | os.PathLike | Reference):
            own["rules"] = rules_for([own["init"]])
        return cls(**own)

    def __getattr__(self, name: str) -> Any:
        """The algorithm's settings can be read as attributes too."""
        if name in (arguments := vars(self).get("algorithm_args", {})):
            return arguments[name]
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


def is_schedule(rules: object) -> bool:
    """Whether the setting `rules` is a function that draws them, or names one."""
    is_named = isinstance(rules, str) and ".py:" in rules and names_code(rules)
    return is_named or callable(rules) or isinstance(rules, Reference)


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With the algorithm's settings beside the trainer's, as they are stored and compared."""
    arguments = _keywords("algorithm_args", settings.get("algorithm_args", {}))
    alone = {name: value for name, value in arguments.items() if name not in KINDS}
    rest = {name: value for name, value in arguments.items() if name not in alone}
    return {**settings, **alone, "algorithm_args": rest}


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
    if name == "rules":
        return _rules(value)
    if typing.get_origin(kind) is dict:
        return _keywords(name, value)
    if name in SEVERAL:
        items = value if isinstance(value, list | tuple | np.ndarray) else [value]
        return tuple(_one(name, item, str) for item in items)
    return _one(name, value, kind)


def _rules(value: Any) -> Any:
    """Spelled out, so that a run outlives its rules file."""
    if isinstance(value, list | tuple):
        if whole_number("the number of rules", len(value), 1, MOST_RULES) > 1:
            return tuple(as_rules(one).name for one in value)
        [value] = value
    return value if is_schedule(value) else as_rules(value).name


def _one(name: str, value: object, kind: object) -> object:
    if isinstance(value, Reference):
        return value
    if isinstance(value, Word | np.str_) and kind in (str, str | None):
        value = str(value)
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
    if not all(isinstance(word, str) for word in words):
        raise BeziqueError(f"{name} must be a table, or words such as layers=2, not {value!r}")
    return pairs(words, f"{name} layers=2")
