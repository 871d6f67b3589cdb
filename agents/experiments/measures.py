"""What is measured at a checkpoint. Each measure gives one or more named metrics."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from agents._support.identity import agent_fingerprint, code_fingerprint
from agents._support.references.fingerprint import Fingerprint, digest
from agents._support.references.observing import Observation
from agents._support.references.reference import Reference
from agents._support.references.snapshot import Snapshot
from agents._support.statistics.seeds import batch_values
from agents.arena.duel import shuffles
from agents.exact import exact_exploitability
from agents.exact.tree import check_size
from agents.loading import load
from agents.policy.pretrained import LATEST
from bezique_env import Agent, BeziqueError, Rules

EXPLOITABILITY, POINTS, WINS, FIELD = "exploitability", "points", "wins", "the field"
Metrics = dict[str, list[float]]  # one value for each batch of deals, or one in all


class Measure:
    """Each use of one starts from the user's objects and files as the plan found them.

    Attributes:
        terms: All that its figures depend on but the user's code and weights, as JSON.
        fingerprint: Of those, or empty.
        touched: What they touched in its latest use, as more parts of that.
    """

    def __init__(self, name: str, terms: Any, named: Reference | None = None) -> None:
        self.name, self.terms = name, terms
        self._named = Snapshot(named)
        self.fingerprint: Fingerprint = {}
        self.touched: Fingerprint = {}

    def __call__(self, policy: Any, rules: Rules) -> Metrics:
        with self._named.copy() as named:
            if not (named and self.fingerprint):
                return self._of(policy, rules, named)
            named.check_unchanged(self.fingerprint)
            with Observation() as seen:
                found = self._of(policy, rules, named)
            named.check_unchanged(self.fingerprint)
            self.touched = named.parts_of(seen.touched)
        return found

    def _of(self, policy: Agent, rules: Rules, named: Any) -> Metrics:
        raise NotImplementedError


class Exploitability(Measure):
    def __init__(self, rules: Rules) -> None:
        check_size(rules)
        super().__init__(EXPLOITABILITY, EXPLOITABILITY)

    def _of(self, policy: Agent, rules: Rules, named: None) -> Metrics:
        return {EXPLOITABILITY: [exact_exploitability(policy, rules)]}


class Against(Measure):
    """The lead over one opponent, and the share of wins, on mirrored deals, beside any partner."""

    def __init__(
        self,
        name: str,
        opponent: Reference,
        rules: Rules,
        deals: int,
        seed: int,
        episode: str,
        sealed: bool = True,
        partner: Reference | None = None,
        version: int = LATEST,
    ) -> None:
        super().__init__(name, None, _at_version(opponent, version))
        self._games, self._sealed = (deals, seed, episode), sealed
        with self._named.copy() as copy:
            assert copy is not None
            agent = load(copy)
            agent.check_rules(rules)
            self.fingerprint = {} if copy.is_shipped else agent_fingerprint(copy, rules)
        # Stored figures are found by this list, so it keeps its shape.
        shipped = opponent.label if opponent.is_shipped else None
        self.terms = [name, shipped, agent.version, None, *self._games]
        self._partner = Snapshot(partner and _at_version(partner, version))
        with self._partner.copy() as copy:
            if copy is not None:
                load(copy).check_rules(rules)
                self.terms.append(digest(sorted(agent_fingerprint(copy, rules).items())))

    def _of(self, policy: object, rules: Rules, named: Reference) -> Metrics:
        with self._partner.copy() as partner:
            played = shuffles(policy, named, rules, *self._games, self._sealed, partner)
            margins, deals, wins = map(np.concatenate, zip(*played, strict=True))
        return {
            f"{POINTS}:{self.name}": batch_values(margins, deals).tolist(),
            f"{WINS}:{self.name}": batch_values(wins, np.full(len(wins), rules.sides)).tolist(),
        }


def _at_version(agent: Reference, version: int) -> Reference:
    """With that version of `pretrained` or `champion`, unless it names one itself."""
    has_one = agent.spec.versioned_as in ("pretrained", "champion")
    if has_one and version != LATEST and "version" not in agent.spec.options:
        return Reference.of(f"{agent},version={version}")
    return agent


class OwnMeasure(Measure):
    """A user's `function(policy, rules)`, which gives a number or a dict of them."""

    def __init__(self, name: str, function: Reference) -> None:
        super().__init__(name, [name, None], function)
        with self._named.copy() as copy:
            assert copy is not None
            self.fingerprint = code_fingerprint(copy)

    def _of(self, policy: Agent, rules: Rules, named: Reference) -> Metrics:
        found = function_of(named)(policy, rules)
        figures = found if isinstance(found, Mapping) else {self.name: found}
        for key, value in figures.items():
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise BeziqueError(
                    f"the measure {self.name} gave {value!r} for {key}, not a number"
                )
            if key == EXPLOITABILITY or str(key).startswith((f"{POINTS}:", f"{WINS}:")):
                raise BeziqueError(
                    f"the measure {self.name} gave {key}, which is a built-in's name"
                )
        return {str(key): [float(value)] for key, value in figures.items()}


def function_of(reference: Reference) -> Callable[[Agent, Rules], float | Mapping[str, float]]:
    """The function that a measure names."""
    if not callable(found := reference.load()):
        raise BeziqueError(f"a measure is a function of a policy and rules, not {found!r}")
    return found


def combined(by_measure: Mapping[Measure, Metrics]) -> Metrics:
    """All the metrics, led by the means over all opponents where there are several.

    A name that two measures give is put after each one's own, as in `first.depth`.
    """
    counts = Counter(name for metrics in by_measure.values() for name in metrics)
    metrics = {
        name if counts[name] == 1 or name == measure.name else f"{measure.name}.{name}": values
        for measure, found in by_measure.items()
        for name, values in found.items()
    }
    means = {}
    for kind in (POINTS, WINS):
        each = [values for name, values in metrics.items() if name.startswith(f"{kind}:")]
        if len(each) > 1:
            means[f"{kind}:{FIELD}"] = np.mean(each, axis=0).tolist()
    return means | metrics


def direction_of(metric: str) -> int:
    """1 if more is better, -1 if less is, and 0 for a user's own measure, where we cannot know."""
    return -1 if metric == EXPLOITABILITY else int(metric.startswith((f"{POINTS}:", f"{WINS}:")))


def title_of(metric: str) -> str:
    kind, _, opponent = metric.partition(":")
    if opponent and kind == POINTS:
        return f"Lead over {opponent}, points per deal"
    if opponent and kind == WINS:
        return f"Share of wins against {opponent}"
    return "Exploitability, points per deal" if metric == EXPLOITABILITY else metric
