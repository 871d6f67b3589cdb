"""The torch module that an ONNX file holds: a network, with the masking that a policy adds."""

import copy

from torch import Tensor, nn

from agents.policy import Policy
from agents.policy.networks import Scorer, load_network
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
        self.value_scale = value_scale

    @classmethod
    def of(cls, agent: Policy) -> "Playing":
        """A copy of an agent's network, on the CPU."""
        if isinstance(agent, SB3Agent):
            return cls(copy.deepcopy(agent.network), 1.0).eval()
        if not isinstance(agent, TrainedPolicy):
            raise no_network(agent)
        network = load_network(agent)
        if isinstance(network, Scorer):
            network.sparse = False  # its kernels cannot be traced
        return cls(network, agent.description.value_scale).cpu().eval()

    def forward(
        self, observation: Tensor, mask: Tensor, state: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        logits, values, *states = self.network(observation, *([] if state is None else [state]))
        logits = logits.masked_fill(~mask, _ILLEGAL)
        return logits.argmax(dim=1), logits, values.reshape(-1) * self.value_scale, *states
