"""Policy classes for `MaskablePPO`, whose networks share their weights between actions."""

from collections.abc import Callable
from typing import Any

from gymnasium import spaces

from agents.policy.card_pass import PLAYERS_BY_SIZE
from bezique_env import BeziqueError
from bezique_env.errors import require, whole_number

require("sb3", "sb3_contrib")

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy  # noqa: E402
from torch import nn  # noqa: E402

from agents.sb3.networks import (  # noqa: E402
    FEATURES_SIZE,
    ActionScorer,
    CardExtractor,
    Extractor,
    compact_slots,
)

__all__ = ["ActionScoringPolicy", "CardPolicy"]

_NOT_USED = ("net_arch", "activation_fn")


class _SharedPolicy(MaskableActorCriticPolicy):
    """One body gives the logits and the critic's input."""

    def __init__(
        self, observation_space: spaces.Space[Any], *args: Any, hidden: int, **kwargs: Any
    ) -> None:
        for name in _NOT_USED:
            if kwargs.get(name) is not None:
                kind = type(self).__name__
                raise BeziqueError(f"{kind} has no use for {name}: set its width with hidden")
        self.hidden = whole_number("hidden", hidden, 1, None)
        super().__init__(observation_space, *args, **kwargs)

    def _body(self) -> Extractor:
        raise NotImplementedError

    def _build(self, lr_schedule: Callable[[float], float]) -> None:
        body = self._body()
        self.mlp_extractor = body  # type: ignore[assignment]
        self.action_net = nn.Identity()
        self.value_net = nn.Linear(body.latent_dim_vf, 1)
        settings: dict[str, Any] = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(self.parameters(), **settings)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        given = super()._get_constructor_parameters()
        return {key: given[key] for key in given if key not in _NOT_USED} | {"hidden": self.hidden}


class ActionScoringPolicy(_SharedPolicy):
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
        super().__init__(observation_space, *args, hidden=hidden, **kwargs)

    def _body(self) -> Extractor:
        scorer = ActionScorer(self.hidden)
        self.init_weights(scorer.score, gain=0.01)  # start near uniform play
        return scorer


class CardPolicy(_SharedPolicy):
    """The network `cards`, shared by all the cards in the hand, on the default `planes` encoding.

    Its width is set with `policy_kwargs={"hidden": 48}`.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], *args: Any, hidden: int = 48, **kwargs: Any
    ) -> None:
        size, *more = observation_space.shape or (0,)
        if more or size not in PLAYERS_BY_SIZE:
            raise BeziqueError('CardPolicy needs a flat observation with encoding="planes"')
        super().__init__(observation_space, *args, hidden=hidden, **kwargs)

    def _body(self) -> Extractor:
        return CardExtractor(self.features_dim, self.hidden)
