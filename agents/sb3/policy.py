"""The action-scoring policy class for `MaskablePPO`."""

from typing import Any

from gymnasium import spaces

from bezique_env import BeziqueError, encoding
from bezique_env.errors import require, whole_number

require("sb3", "sb3_contrib")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from torch import nn  # noqa: E402

from agents.sb3.scorer import ActionScorer  # noqa: E402

__all__ = ["ActionScoringPolicy"]


class ActionScoringPolicy(MaskableActorCriticPolicy):
    """One small network shared by all legal actions. It needs `encoding="features"`.

    Its width is set with `policy_kwargs={"hidden": 64}`.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], *args: Any, hidden: int = 64, **kwargs: Any
    ) -> None:
        if observation_space.shape != (encoding("features").size,):
            raise BeziqueError('ActionScoringPolicy needs an environment with encoding="features"')
        self.hidden = whole_number("hidden", hidden, 1, None)
        super().__init__(observation_space, *args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        scorer = ActionScorer(self.hidden)
        self.init_weights(scorer.score, gain=0.01)  # start near uniform play
        self.mlp_extractor = scorer  # type: ignore[assignment]
        self.action_net = nn.Identity()
        self.value_net = nn.Linear(self.hidden, 1)
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "hidden": self.hidden}
