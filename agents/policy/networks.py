"""Networks in torch: the built-in ones, a checkpoint's, and playing any as a `Policy`."""

import os
from typing import Any

from torch import nn

import bezique_env as bz
from agents.policy.copying import copied
from agents.policy.modules import Cards, Mlp, Scorer, restored_network
from agents.policy.opening import load_policy
from agents.policy.pretrained import Pretrained, weights_for
from agents.policy.torch_policy import TorchPolicy
from agents.policy.trained import TrainedPolicy
from bezique_env.rules import RulesLike, as_rules

__all__ = ["Cards", "Mlp", "Scorer", "TorchPolicy", "load_network"]


def load_network(
    source: str | os.PathLike[str] | bz.Agent, rules: RulesLike | None = None, **options: Any
) -> nn.Module:
    """The torch module of a checkpoint, with its weights: a `Scorer`, for the shipped ones.

    Args:
        source: A run folder, a checkpoint, `pretrained`, or a policy that came from one.
        rules: Which of `pretrained`'s networks to take; by default that of `two_player`.
        options: `network` and `encoding`, as for `load_policy`.
    """
    rules = as_rules(rules or "two_player")
    if source == "pretrained":
        source = weights_for(rules)
    elif isinstance(source, Pretrained):
        source = weights_for(rules, source.version)
    if isinstance(source, bz.Agent) and not isinstance(source, TrainedPolicy):
        raise bz.BeziqueError(f"{source.name} is not a checkpoint's policy")
    policy = source if isinstance(source, TrainedPolicy) else load_policy(source, **options)
    if isinstance(policy, TorchPolicy):
        return copied(policy.network)
    return restored_network(
        None, policy.weights(), policy.description, policy.encoding, policy.name
    )
