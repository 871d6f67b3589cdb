"""What is measured at a checkpoint. Each measure gives one or more named metrics."""

import hashlib
import math
import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Protocol

import numpy as np

from agents import user_code
from agents.arena.duel import shuffles
from agents.exact import exact_exploitability
from agents.exact.tree import check_size
from agents.experiments.identity import describe, name_of
from agents.experiments.statistics import batch_values
from agents.loading import load
from bezique_env import Agent, BeziqueError, Rules

EXPLOITABILITY, POINTS, WINS, FIELD = "exploitability", "points", "wins", "the field"
Metrics = dict[str, list[float]]  # one value for each batch of deals, or one in all


class Measure(Protocol):
    def identity(self, rules: Rules) -> Any:
        """All that its figures depend on, as JSON. Raises if it cannot measure these rules."""

    def __call__(self, policy: Agent, rules: Rules) -> Metrics: ...


class Exploitability:
    def identity(self, rules: Rules) -> Any:
        check_size(rules)
        return EXPLOITABILITY

    def __call__(self, policy: Agent, rules: Rules) -> Metrics:
        return {EXPLOITABILITY: [exact_exploitability(policy, rules)]}


@dataclass(frozen=True)
class Against:
    """The lead over one opponent, and the share of wins, on mirrored deals."""

    name: str
    opponent: Any = field(repr=False)
    deals: int
    seed: int
    episode: str

    def identity(self, rules: Rules) -> Any:
        agent = load(self.opponent)
        agent.check_rules(rules)
        weights = getattr(agent, "path", None)
        known = describe(self.opponent), agent.version, weights and _file_digest(weights)
        return [self.name, *known, self.deals, self.seed, self.episode]

    def __call__(self, policy: Agent, rules: Rules) -> Metrics:
        with warnings.catch_warnings(action="ignore"):  # checking the plan has shown them
            played = shuffles(
                policy, load(self.opponent), rules, self.deals, self.seed, self.episode
            )
            margins, deals, wins = map(np.concatenate, zip(*played, strict=True))
        return {
            f"{POINTS}:{self.name}": batch_values(margins, deals).tolist(),
            f"{WINS}:{self.name}": batch_values(wins, np.full(len(wins), rules.sides)).tolist(),
        }


@dataclass(frozen=True)
class Function:
    """A user's `function(policy, rules)`, which gives a number or a dict of them."""

    source: Any  # the function, or where to find it

    @property
    def function(self) -> Callable[..., Any]:
        found = user_code.resolve(self.source) if isinstance(self.source, str) else self.source
        if not callable(found):
            raise BeziqueError(f"a measure is a function of a policy and rules, not {found!r}")
        return found

    def identity(self, rules: Rules) -> Any:
        return describe(self.function)

    def __call__(self, policy: Agent, rules: Rules) -> Metrics:
        name, found = name_of(self.function), self.function(policy, rules)
        figures = found if isinstance(found, Mapping) else {name: found}
        for key, value in figures.items():
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise BeziqueError(f"the measure {name} gave {value!r} for {key}, not a number")
            if key == EXPLOITABILITY or str(key).startswith((f"{POINTS}:", f"{WINS}:")):
                raise BeziqueError(f"the measure {name} gave {key}, which is a built-in's name")
        return {str(key): [float(value)] for key, value in figures.items()}


def with_field(metrics: Metrics) -> Metrics:
    """The metrics, led by the means over all opponents where there are several."""
    means = {}
    for kind in (POINTS, WINS):
        each = [values for name, values in metrics.items() if name.startswith(f"{kind}:")]
        if len(each) > 1:
            means[f"{kind}:{FIELD}"] = np.mean(each, axis=0).tolist()
    return means | metrics


def title_of(metric: str) -> str:
    kind, _, opponent = metric.partition(":")
    if opponent and kind == POINTS:
        return f"Lead over {opponent}, points a deal"
    if opponent and kind == WINS:
        return f"Share of wins against {opponent}"
    return "Exploitability, points a deal" if metric == EXPLOITABILITY else metric


def _file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
