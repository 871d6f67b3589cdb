"""From a run's settings to its parts: every name resolved, and every default filled in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

import bezique_env as bz
from agents.bots.heuristic import Heuristic
from agents.loading import load
from agents.policy import checkpoint
from agents.policy.checkpoint import Description, StoredEncoding
from agents.policy.modules import BUILT_IN, Scorer, build_network, built_in_name, width_of
from agents.policy.opening import encoding_of
from agents.policy.pretrained import weights_for
from agents.references.labels import holds_label, label
from agents.references.probes import encoding_probe
from agents.references.reference import Reference, loaded
from agents.training.algorithm import Algorithm
from agents.training.config import ALGORITHMS, OF_ALGORITHMS, Config
from agents.training.named_parts import as_given
from bezique_env.compiler.simd import LANES
from bezique_env.core.layout import Array
from bezique_env.errors import check_memory
from bezique_env.rules import as_rules

_SAMPLE_DEALS = 256
_ROW_BYTES = 1500  # of a decision, beside its observation


@dataclass(frozen=True)
class Recipe:
    config: Config  # as it is stored
    named: Config  # the same, with references in place of their texts
    rules: bz.Rules
    algorithm: Algorithm
    network: Any  # a class or an instance
    network_args: dict[str, Any]
    encoding: bz.Encoding
    reward: Any
    starts: Any
    callbacks: list[Callable[..., Any]]
    description: Description

    def new_network(self) -> nn.Module:
        network = build_network(self.network, self.encoding, self.rules, self.network_args)
        if type(network) is Scorer:
            is_plain = self.config.precision == "float32" and self.config.device.lower() == "cpu"
            network.sparse = is_plain and network.action_in.out_features % LANES == 0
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
        return checkpoint.read(weights_for(as_rules(config.rules), load(init).version))
    if not Path(init.label).exists():
        raise bz.BeziqueError(f"init must be pretrained, a run folder or a checkpoint: no {init}")
    return checkpoint.read(checkpoint.weights_file(Path(init.label)))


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
    rules = as_rules(config.rules)
    config, algorithm = _with_algorithm(config)
    config, network, encoding = _with_network(config, rules)
    is_class = built_in_name(network) and isinstance(network, type)
    arguments = {"width": config.width} if is_class else config.network_args
    if config.precision == "auto":
        config = replace(config, precision=_best_precision(config, network, arguments, encoding))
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
    callbacks = [loaded(callback) for callback in config.callbacks]
    parts = algorithm, network, arguments, encoding, reward, starts, callbacks
    return Recipe(as_given(config), config, rules, *parts, description)


def _with_algorithm(config: Config) -> tuple[Config, Algorithm]:
    built_in = {
        name: getattr(import_module(f"{__package__}.algorithms.{name}"), name.upper())
        for name in ALGORITHMS
    }
    chosen = loaded(config.algorithm)
    chosen = built_in[chosen] if isinstance(chosen, str) else chosen
    if isinstance(chosen, type) and issubclass(chosen, Algorithm):
        chosen = chosen().replace(**chosen.fine_tuning_defaults if config.init else {})
    if not isinstance(chosen, Algorithm):
        raise bz.BeziqueError(f"{label(config.algorithm)} is no subclass of training.Algorithm")
    flags = {name: getattr(config, name) for name in OF_ALGORITHMS}
    flags = {name: value for name, value in flags.items() if value is not None}
    algorithm = chosen.replace(**config.algorithm_args | flags)
    name = next((name for name, kind in built_in.items() if type(chosen) is kind), None)
    # A user's setting may share a flag's name and not its type, so only the base's are checked.
    others = algorithm.settings()
    checked = others.keys() & OF_ALGORITHMS if name else {*flags, *Algorithm().settings()}
    flags = {key: others.pop(key, None) or getattr(algorithm, key) for key in checked}
    others = {
        key: value for key, value in (others | config.algorithm_args).items() if key not in flags
    }
    config = replace(config, algorithm=name or config.algorithm, algorithm_args=others, **flags)
    return config, algorithm.replace(**{key: getattr(config, key) for key in flags})


def _with_network(config: Config, rules: bz.Rules) -> tuple[Config, Any, bz.Encoding]:
    network, function = loaded(config.network), loaded(config.encoding)
    if network is None:
        network = "scorer" if function is None or _is_compact(function) else "mlp"
    network = BUILT_IN[network] if isinstance(network, str) else network
    name = built_in_name(network)
    if name and isinstance(network, type):
        width = config.network_args.get("width", config.width)
        others = {key: value for key, value in config.network_args.items() if key != "width"}
        config = replace(config, network=name, width=width, network_args=others)
    if config.network_args and (name or isinstance(network, nn.Module)):
        raise bz.BeziqueError(f"{label(config.network)} takes no network_args: they go to a class")
    encoding = bz.encoding(function or encoding_of(network) or "planes", rules)
    if (isinstance(network, Scorer) or network is Scorer) and not _is_compact(encoding):
        raise bz.BeziqueError(f"the scorer reads compact, not {encoding.name}: try network mlp")
    if encoding.built_in:
        config = replace(config, encoding=encoding.name)
    return config, network, encoding


def _is_compact(encoding: object) -> bool:
    if isinstance(encoding, bz.Encoding) and encoding.built_in:
        encoding = encoding.name
    return encoding == "compact"


def _best_precision(config: Config, network: Any, arguments: Any, encoding: bz.Encoding) -> Any:
    if built_in_name(network) == "scorer" or config.device.lower() != "cpu" or not has_bfloat16():
        return "float32"
    try:
        with torch.random.fork_rng(devices=[]):
            module: Any = build_network(network, encoding, as_rules(config.rules), arguments)
        blank = torch.zeros(2, encoding.size, dtype=torch.bfloat16 if encoding.built_in else None)
        state = [module.initial_state(2)] if hasattr(module, "initial_state") else []
        with torch.autocast("cpu", torch.bfloat16):
            module(blank, *state)[0].sum().backward()
    except (RuntimeError, TypeError, ValueError):  # some operations have no such form
        return "float32"
    return "bfloat16"


def has_bfloat16() -> bool:
    """Whether this processor multiplies bfloat16 itself. Others emulate it, slowly."""
    has = torch.cpu.get_capabilities().get
    return bool(has("avx512_bf16") or has("amx_bf16"))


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
