"""From a run's settings to its parts: every name resolved, and every default filled in."""

import math
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from torch import nn

import bezique_env as bz
from agents._support.references.labels import holds_label, label
from agents._support.references.probes import encoding_probe, fixed_views
from agents._support.references.reference import Reference, loaded
from agents._support.setting_types import arguments_for
from agents.bots.heuristic import Heuristic
from agents.loading import load
from agents.policy import checkpoint
from agents.policy.calling import Caller
from agents.policy.checkpoint import Description, StoredEncoding
from agents.policy.modules import (
    BUILT_IN,
    BuiltInNetwork,
    as_tensor,
    build_network,
    built_in_name,
    width_of,
)
from agents.policy.opening import encoding_of
from agents.policy.pretrained import weights_for
from agents.training.algorithm import Algorithm, defaults_for
from agents.training.config import ALGORITHMS, KINDS, MOST_STEPS, WEIGHT_DECAYS, Config
from agents.training.curriculum import Curriculum
from agents.training.named_parts import as_given
from bezique_env.core.layout import Array
from bezique_env.errors import check_memory, did_you_mean
from bezique_env.options import Word

_SAMPLE_DEALS = 256
_IMITATION_RATES = {"muon": 0.025, "adam": 0.003}
_IMITATION_RATE_FROM_WEIGHTS = 0.0005
_SCORER_PACE, _OTHER_PACE = 4_000_000, 1_000_000  # decisions in a minute of one thread
_NARROW, _WIDE, _WIDE_FROM = 64, 96, 20_000_000  # a short run does better with cheap decisions
_ROW_BYTES = 1500  # of a decision, beside its observation


@dataclass(frozen=True)
class Recipe:
    config: Config  # with a `Reference` for each text that names something
    rules: bz.Rules
    algorithm: Algorithm
    network: Any  # a class or an instance
    network_args: dict[str, Any]
    encoding: bz.Encoding
    reward: Any
    starts: Any
    description: Description
    curriculum: Curriculum

    def settings(self) -> Config:
        """As they are stored, and as users' code is shown them."""
        return replace(as_given(self.config), network_mode=self.config.network_mode or "eval")

    def built_network(self) -> nn.Module:
        """As a checkpoint's reader makes it."""
        return build_network(self.network, self.encoding, self.rules, self.network_args)

    def new_network(self) -> nn.Module:
        """Ready to learn."""
        network, config = self.built_network(), self.config
        if built_in_name(network) and isinstance(network, BuiltInNetwork):
            network.use_kernels(config.precision == "float32" and config.device.lower() == "cpu")
        for layer in network.modules():
            # cuDNN has no backward pass in eval mode, where a recurrent layer only drops dropout.
            if isinstance(layer, nn.RNNBase) and config.network_mode != "train":
                layer.training, layer.dropout = True, 0.0
        return network

    def starting_games(self, count: int, rng: np.random.Generator) -> Any:
        """What `bz.rollout` is to play: a number of fresh deals, or games under way."""
        if self.starts is None:
            return count
        if not callable(self.starts):
            return [self.starts[index] for index in rng.integers(len(self.starts), size=count)]
        games = self.starts(count, rng)
        if not isinstance(games, bz.GameArray | list | tuple) or len(games) != count:
            raise bz.BeziqueError(f"starts({count}, rng) must give a list of {count} games")
        return games


def starting_point(config: Config) -> tuple[dict[str, Array], Description]:
    """The checkpoint that `init` names."""
    init = Reference.of(config.init)
    if init.spec.built_in == "pretrained":
        return checkpoint.read(weights_for(config.first_rules, load(init).version))
    if not init.path.exists():
        raise bz.BeziqueError(f"init must be pretrained, a run folder or a checkpoint: no {init}")
    return checkpoint.read(checkpoint.weights_file(init.path))


def inherited(config: Config, weights: dict[str, Array], source: Description) -> Config:
    """The settings, with the kind and the shape of the network that they start from."""
    network: Any = config.network
    if source.network in BUILT_IN and network in (None, source.network):
        config = replace(config, network=source.network, width=width_of(source.network, weights))
    elif network is None:
        raise bz.BeziqueError(f"{config.init} uses {source.network}, which is code: give --network")
    elif not (config.network_args or isinstance(network, nn.Module)):
        if holds_label(source.network_args):
            raise bz.BeziqueError(
                f"{config.init} had network_args {source.network_args}: give them"
            )
        config = replace(config, network_args=source.network_args)
    if config.encoding is not None or encoding_of(loaded(network)) is not None:
        return config
    if not source.encoding.built_in:
        raise bz.BeziqueError(
            f"{config.init} reads {source.encoding.name}, which is code: give --encoding"
        )
    return replace(config, encoding=source.encoding.name)


def recipe_of(config: Config) -> Recipe:
    """Resolve the settings, which runs any code that they name. Refuse those that cannot work."""
    rules = config.first_rules
    config, network, encoding = _with_network(config, rules)
    config = _with_budget_defaults(config)
    config, algorithm = _with_algorithm(config)
    is_class = built_in_name(network) and isinstance(network, type)
    arguments = {"width": config.width} if is_class else config.network_args
    if config.precision == "auto":
        config = replace(config, precision=_best_precision(config, network, arguments, encoding))
    if config.imitate and config.imitation_learning_rate is None:
        rate = _IMITATION_RATE_FROM_WEIGHTS if config.init else _IMITATION_RATES[config.optimizer]
        config = replace(config, imitation_learning_rate=rate)
    reward, starts = loaded(config.reward), loaded(config.starts)
    if isinstance(starts, list | tuple) and {type(game) for game in starts} != {bz.Game}:
        raise bz.BeziqueError("starts must be a function, or a list of at least one Game")
    probe = None if encoding.built_in else encoding_probe(encoding, rules)
    description = Description(
        rules,
        built_in_name(network) or label(config.network),
        replace(StoredEncoding.of(encoding), probe=probe),
        label(config.reward),
        _survey(config, rules, reward, algorithm.games, encoding),
        {} if built_in_name(network) else label(config.network_args),
    )
    curriculum = Curriculum.of(config, encoding, built_in_name(network) == "scorer")
    if starts is not None and curriculum.names:
        raise bz.BeziqueError("games from starts have their own rules, so rules cannot vary")
    parts = algorithm, network, arguments, curriculum.layout, reward, starts
    return Recipe(config, rules, *parts, description, curriculum)


def _with_budget_defaults(config: Config) -> Config:
    budget = config.defaults_for
    if budget is None:
        budget = 0 if config.init else _decisions_in(config)
    width = config.width or (_WIDE if budget >= _WIDE_FROM else _NARROW)
    return replace(config, defaults_for=budget, width=width)


def _decisions_in(config: Config) -> int:
    """The budget. Minutes count at a fixed pace, so that every machine gets the same settings."""
    if config.minutes is None:
        return config.steps or 0
    minutes = config.minutes * (config.threads if config.clock == "wall" else 1)
    pace = _SCORER_PACE if config.network == "scorer" else _OTHER_PACE
    return math.ceil(min(minutes * pace, MOST_STEPS))


def _with_algorithm(config: Config) -> tuple[Config, Algorithm]:
    built_in = {
        name: getattr(import_module(f"{__package__}.algorithms.{name}"), kind)
        for name, kind in ALGORITHMS.items()
    }
    chosen = loaded(config.algorithm)
    chosen = built_in[chosen] if isinstance(chosen, str) else chosen
    if isinstance(chosen, type) and issubclass(chosen, Algorithm):
        chosen = chosen().replace(**chosen.fine_tuning_defaults if config.init else {})
    if not isinstance(chosen, Algorithm):
        raise bz.BeziqueError(f"{label(config.algorithm)} is no subclass of training.Algorithm")
    if type(chosen).update is Algorithm.update:
        raise bz.BeziqueError(
            f"{type(chosen).__name__} has no method update(self, learner): write one that calls "
            "learner.play and then learner.fit"
        )
    if config.defaults_for:
        chosen = chosen.replace(**defaults_for(chosen, config.defaults_for))
    settings = chosen.settings()
    for key, value in config.algorithm_args.items():
        name = _setting_name(chosen, key)
        # A default that has been through JSON keeps its own tuples and keys.
        if (
            name not in settings
            or holds_label(label(value))
            or label(value) != label(settings[name])
        ):
            settings[name] = value
    if settings["weight_decay"] is None:
        settings["weight_decay"] = WEIGHT_DECAYS[config.optimizer]
    algorithm = chosen.replace(**settings)
    filled = {name: vars(algorithm)[name] for name in settings}
    for name in filled.keys() - config.algorithm_args.keys() - vars(chosen).keys():
        if isinstance(filled[name], list | dict | tuple) and holds_label(label(filled[name])):
            del vars(algorithm)[name]  # objects, which are the class's and cannot be saved
    known = next((name for name, kind in built_in.items() if type(chosen) is kind), None)
    return replace(config, algorithm=known or config.algorithm, algorithm_args=filled), algorithm


def _setting_name(algorithm: Algorithm, key: str) -> str:
    """The attribute that a keyword means. Files and plans give their keys in lower case."""
    settings = algorithm.settings()
    if hasattr(algorithm, key) and not callable(vars(Algorithm).get(key)):
        return key
    if name := {name.lower(): name for name in settings}.get(key):
        return name
    raise bz.BeziqueError(
        f"unknown setting {key!r}: {type(algorithm).__name__} has no setting {key!r}, and nor has "
        f"the trainer; {did_you_mean(key, [*settings, *KINDS])}"
    )


def _with_network(config: Config, rules: bz.Rules) -> tuple[Config, Any, bz.Encoding]:
    network, function = loaded(config.network), loaded(config.encoding)
    if network is None:
        network = next(kind for kind in BUILT_IN.values() if _can_read(kind, function))
    network = BUILT_IN[network] if isinstance(network, str) else network
    name = built_in_name(network)
    if not isinstance(network, nn.Module) and Word in map(type, config.network_args.values()):
        arguments = arguments_for(label(config.network or name), network, config.network_args)
        config = replace(config, network_args=arguments)
    if name and isinstance(network, type):
        width = config.network_args.get("width", config.width)
        others = {key: value for key, value in config.network_args.items() if key != "width"}
        config = replace(config, network=name, width=width, network_args=others)
    if config.network_args and (name or isinstance(network, nn.Module)):
        raise bz.BeziqueError(f"{label(config.network)} takes no network_args: they go to a class")
    encoding = bz.encoding(function or encoding_of(network) or "planes", rules)
    if not _can_read(network, encoding):
        other = next(name for name, kind in BUILT_IN.items() if _can_read(kind, encoding))
        raise bz.BeziqueError(
            f"the {name or label(network)} reads {network.encoding}, not {encoding.name}: "
            f"try network {other}"
        )
    if encoding.built_in:
        config = replace(config, encoding=encoding.name)
    return config, network, encoding


def _can_read(network: Any, encoding: object) -> bool:
    """Whether a network takes an encoding, or None for its own. Yours may take any."""
    kind = BUILT_IN.get(built_in_name(network) or "")
    if isinstance(encoding, bz.Encoding) and encoding.built_in:
        encoding = encoding.name
    return kind is None or kind.reads_any_encoding or encoding in (None, kind.encoding)


def _best_precision(config: Config, network: Any, arguments: Any, encoding: bz.Encoding) -> Any:
    kind = BUILT_IN.get(built_in_name(network) or "")
    if (kind and kind.is_faster_in_float32) or config.device.lower() != "cpu" or not has_bfloat16():
        return "float32"
    with torch.random.fork_rng(devices=[]):
        call = Caller(build_network(network, encoding, config.first_rules, arguments))
        observations = as_tensor(encoding(fixed_views(config.first_rules, 4)))
        observations = observations.bfloat16() if encoding.built_in else observations
        try:
            with torch.no_grad():
                acted = call(observations, call.initial_state(4, observations.device), True)
            call(observations, acted.state, True).logits.sum().backward()
        except (RuntimeError, TypeError, ValueError):  # some operations have no such form
            return "float32"
    return "bfloat16"


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 itself. Others emulate it, slowly."""
    features = get_host_cpu_features()
    return bool(features.get("avx512bf16") or features.get("amx-bf16"))


def _survey(config: Config, rules: bz.Rules, reward: Any, games: int, layout: bz.Encoding) -> float:
    """Play some deals. Refuse rules with no choices and runs too large; return the value scale."""
    shaped = callable(reward)
    sample = bz.rollout(
        rules,
        Heuristic(),
        _SAMPLE_DEALS,
        reward=reward if shaped else "points",
        encoding=None,
        forced=False,
    )
    if not len(sample):
        raise bz.BeziqueError(f"every move in {rules.name} is forced: there is nothing to decide")
    deals = 1.0
    if config.episode == "match" and rules.target is not None:
        deals += rules.target / max(sample.results.scores.mean(), 1)
    row = _ROW_BYTES + 2 * layout.size * layout.dtype.itemsize
    check_memory(games, "games", int(deals * len(sample) / _SAMPLE_DEALS * row))
    if shaped:
        return float(f"{sample.totals.std():.3g}") or 1.0
    # How much a deal's reward varies, which puts values on one scale under all rules.
    spread = max(round(float(sample.results.margins.std()) / 100, 2), 0.01)
    return spread if reward == "points" else 1.0
