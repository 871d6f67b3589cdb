"""`pretrained`: the shipped weights, picked by the rules of the game in view."""

import copy
from functools import cache
from pathlib import Path

import bezique_env as bz
from agents.policy.agent import Policy
from agents.policy.opening import load_policy
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number

LATEST = 3
_WEIGHTS = Path(__file__).parent / "weights"


def checked_version(version: int | None) -> int:
    """A version of `pretrained` or `champion`; the latest for None."""
    return LATEST if version is None else whole_number("version", version, 1, LATEST)


def weights_for(rules: bz.Rules, version: int | None = None) -> Path:
    """The weights of the nearest preset; failing that, of one with as many players and sides.

    A version's folder holds only the files that it improved on.
    """
    version = checked_version(version)
    preset = rules.to_dict()["preset"]
    if preset == "midi" and version == 1:
        preset = "mini"
    if preset == "four_pack":
        preset = f"four_pack_{rules.players}"
    elif bz.Rules.preset(preset).players != rules.players:
        preset = {2: "two_player", 3: "three_player", 4: "partnership"}[rules.players]
    folders = [*(_WEIGHTS / str(number) for number in range(version, 1, -1)), _WEIGHTS]
    return next(path for one in folders if (path := one / f"{preset}.safetensors").exists())


@cache
def _opened(file: Path) -> Policy:
    """Once in a process, since a subclass that writes `choose` is made anew for each game."""
    return load_policy(file)


class Pretrained(Policy):
    """The shipped policy, under any rules.

    Args:
        seed: Fixes the moves that are drawn.
        temperature: As for any `Policy`.
        version: Which release's weights to play; by default, the latest.
    """

    name = "pretrained"
    version: int = LATEST

    def __init__(
        self, seed: int | None = None, temperature: float = 0.0, version: int | None = None
    ) -> None:
        super().__init__(seed, temperature)
        self.version = checked_version(version)
        self._policies: dict[bz.Rules, Policy] = {}

    def check_rules(self, rules: bz.Rules) -> None:
        self._policy(rules).check_rules(rules)

    def rules_learned(self, rules: bz.Rules) -> bz.Rules | None:
        return self._policy(rules).trained_on

    def predict(self, views: bz.Views) -> Array | tuple[Array, Array]:
        return self._policy(views.rules).predict(views)

    def _policy(self, rules: bz.Rules) -> Policy:
        if (policy := self._policies.get(rules)) is None:
            policy = self._policies[rules] = copy.copy(_opened(weights_for(rules, self.version)))
            policy.name = self.name
        return policy
