"""The rules of each update: one set, or a draw from a list or from a user's function."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bezique_env as bz
from agents._support.references.reference import loaded
from agents.training.config import Config, is_schedule
from bezique_env.rules import as_rules


@dataclass(frozen=True)
class Curriculum:
    """`layout` holds the observations of every set. With `is_padded`, some leave slots spare."""

    config: Config
    sets: list[bz.Rules]  # those listed, or a sample of the function's
    layout: bz.Encoding
    is_padded: bool

    @classmethod
    def of(cls, config: Config, encoding: bz.Encoding, takes_any_hand: bool) -> "Curriculum":
        """Refuse sets that the network cannot serve. `encoding` is laid out for the first."""
        sets, is_padded = config.rule_sets, takes_any_hand and encoding.name == "compact"
        if is_padded:
            encoding = bz.encoding(encoding, max(sets, key=lambda rules: rules.hand_size))
        made = cls(config, sets, encoding, is_padded)
        for rules in sets:
            made._check(rules)
        return made

    @property
    def names(self) -> list[str] | str | None:
        """For a checkpoint: the sets that were listed, `any` for a function's, or None for one."""
        if is_schedule(self.config.rules):
            return "any"
        return [rules.name for rules in self.sets] if len(self.sets) > 1 else None

    def draw(self, rng: np.random.Generator, progress: float) -> bz.Rules:
        given: Any = self.config.rules
        if not is_schedule(given):
            return as_rules(given[rng.integers(len(given))] if isinstance(given, tuple) else given)
        self._check(rules := as_rules(loaded(given)(rng, progress)))
        return rules

    def _check(self, rules: bz.Rules) -> None:
        self.config.check_rules(rules)
        size = self.layout.size
        if rules != self.sets[0] or self.is_padded:
            size = bz.encoding(self.layout, rules).size
        if size > self.layout.size or (size < self.layout.size and not self.is_padded):
            cure = "list the rules instead" if self.is_padded else "the scorer serves any size"
            raise bz.BeziqueError(
                f"one network cannot learn both {self.sets[0].name} and {rules.name}: their "
                f"{self.layout.name} have {self.layout.size:,} and {size:,} numbers ({cure})"
            )
