"""The torch module that an ONNX file holds: a network, with the masking that a policy adds."""

import copy
from collections.abc import Sequence

from torch import Tensor, nn

from agents.policy import Policy
from agents.policy.calling import Caller
from agents.policy.modules import BuiltInNetwork
from agents.policy.networks import load_network
from agents.policy.trained import TrainedPolicy
from agents.sb3.agent import SB3Agent
from bezique_env import Agent, BeziqueError

_ILLEGAL = -1e9


def no_network(agent: Agent) -> BeziqueError:
    return BeziqueError(
        f"{agent.name} is not a network: give a checkpoint, a saved SB3 model or pretrained"
    )


class Playing(nn.Module):
    def __init__(self, network: nn.Module, value_scale: float) -> None:
        super().__init__()
        self.network = network
        self.value_scale, self.call = value_scale, Caller(network)

    @classmethod
    def of(cls, agent: Policy) -> "Playing":
        """A copy of an agent's network, on the CPU."""
        if isinstance(agent, SB3Agent):
            return cls(copy.deepcopy(agent.network), 1.0).eval()
        if not isinstance(agent, TrainedPolicy):
            raise no_network(agent)
        network = load_network(agent)
        for layer in network.modules():
            if isinstance(layer, BuiltInNetwork):
                layer.use_kernels(False)  # which cannot be traced
        return cls(network.cpu(), agent.description.value_scale).eval()

    def forward(
        self, observation: Tensor, mask: Tensor, state: Sequence[Tensor] = ()
    ) -> tuple[Tensor, ...]:
        found = self.call(observation, state)
        logits = found.logits.masked_fill(~mask, _ILLEGAL)
        return logits.argmax(dim=1), logits, found.values * self.value_scale, *found.state
