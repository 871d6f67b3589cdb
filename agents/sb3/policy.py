"""The action-scoring policy class for `MaskablePPO`."""

import warnings
from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from bezique_env import BeziqueError
from bezique_env.errors import require, whole_number

require("sb3", "sb3_contrib")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from torch import nn  # noqa: E402

from agents.sb3.networks import FEATURES_SIZE, ActionScorer, compact_slots  # noqa: E402

__all__ = ["ActionScoringPolicy"]

_NOT_USED = ("net_arch", "activation_fn")


class ActionScoringPolicy(MaskableActorCriticPolicy):
    """One small network shared by all legal actions.

    It needs `encoding="compact"`, or `"features"`, which gives the same play more slowly. Its width
    is set with `policy_kwargs={"hidden": 64}`.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], *args: Any, hidden: int = 64, **kwargs: Any
    ) -> None:
        size, *more = observation_space.shape or (0,)
        if more or not (size == FEATURES_SIZE or compact_slots(size)):
            raise BeziqueError(
                'ActionScoringPolicy needs a flat observation with encoding="compact" or "features"'
            )
        for name in _NOT_USED:
            if kwargs.get(name) is not None:
                message = f"ActionScoringPolicy has no use for {name}: set its width with hidden"
                warnings.warn(message, stacklevel=2)
        self.hidden = whole_number("hidden", hidden, 1, None)
        super().__init__(observation_space, *args, **kwargs)

    def _build(self, lr_schedule: Callable[[float], float]) -> None:
        scorer = ActionScorer(self.hidden)
        self.init_weights(scorer.score, gain=0.01)  # start near uniform play
        self.mlp_extractor = scorer  # type: ignore[assignment]
        self.action_net = nn.Identity()
        self.value_net = nn.Linear(self.hidden, 1)
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        given = super()._get_constructor_parameters()
        return {key: given[key] for key in given if key not in _NOT_USED} | {"hidden": self.hidden}
