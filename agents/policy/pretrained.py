"""`pretrained`: the shipped weights, picked by the rules of the game in view."""

from pathlib import Path

import bezique_env as bz
from agents.policy.agent import Policy
from agents.policy.trained import load_policy
from bezique_env.core.layout import Array

_WEIGHTS = Path(__file__).parent / "weights"


def weights_for(rules: bz.Rules) -> Path:
    """The weights of the nearest preset; failing that, of one with as many players and sides."""
    preset = rules.to_dict()["preset"]
    if preset == "four_pack":
        preset = f"four_pack_{rules.players}"
    elif bz.Rules.preset(preset).players != rules.players:
        preset = {2: "two_player", 3: "three_player", 4: "partnership"}[rules.players]
    return _WEIGHTS / f"{preset}.safetensors"


class Pretrained(Policy):
    name, version = "pretrained", 1

    def __init__(self, seed: int | None = None, temperature: float = 0.0) -> None:
        super().__init__(seed, temperature)
        self._policies: dict[bz.Rules, Policy] = {}

    def check_rules(self, rules: bz.Rules) -> None:
        self._policy(rules).check_rules(rules)

    def predict(self, views: bz.Views) -> Array | tuple[Array, Array]:
        return self._policy(views.rules).predict(views)

    def _policy(self, rules: bz.Rules) -> Policy:
        if rules not in self._policies:
            self._policies[rules] = load_policy(weights_for(rules))
            self._policies[rules].name = self.name
        return self._policies[rules]
