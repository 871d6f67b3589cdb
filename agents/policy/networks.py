"""The networks in torch. Each maps its inputs to logits and a value."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

import bezique_env as bz
from agents import user_code
from agents.policy.tensor_files import CheckpointError
from bezique_env.core.layout import Array
from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_PIECES, TABLE_WIDTH
from bezique_env.rules.actions import ACTION_COUNT


class Scorer(nn.Module):
    """One small network scores every legal action, given a summary of them all and the table."""

    encoding = "features"

    def __init__(self, width: int) -> None:
        super().__init__()
        # With no bias, the zero rows that pad a short hand add nothing to the summary.
        self.action_in = nn.Linear(ACTION_WIDTH, width, bias=False)
        self.context_in = nn.Linear(TABLE_WIDTH + width, 2 * width)
        self.context_mix = nn.Linear(2 * width, 2 * width)
        self.context_out = nn.Linear(2 * width, 2 * width)
        self.action_mix = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(2 * width, 1)
        with torch.no_grad():
            self.action_in.weight *= 2
            self.context_out.weight[width:] *= 0.1
            # Training on deals never sets these inputs, so they must not sway a match.
            start = 0
            for piece in TABLE_PIECES:
                if piece.name == "match_scores":
                    self.context_in.weight[:, start : start + piece.size] = 0
                start += piece.size

    def forward(self, rows: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        each = self.action_in(rows).relu_()
        context = self.context_in(torch.cat([table, each.sum(1) * 0.25], 1)).relu_()
        context = context + self.context_mix(context).relu_()
        shift, query = self.context_out(context).chunk(2, 1)
        each = (self.action_mix(each) + shift[:, None]).relu_()
        return (each * query[:, None]).sum(2), self.value(context)[:, 0]


class Mlp(nn.Module):
    """A plain network on the card planes: the usual baseline, and a much weaker one."""

    encoding = "planes"

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, 4 * width)
        self.second = nn.Linear(4 * width, 4 * width)
        self.logits = nn.Linear(4 * width, ACTION_COUNT)
        self.value = nn.Linear(4 * width, 1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.second(self.first(planes).relu_()).relu_()
        return self.logits(hidden), self.value(hidden)[:, 0]


def build_network(name: str, rules: bz.Rules, width: int = 64) -> nn.Module:
    """`scorer`, `mlp`, or a user's class, which is called with the size of its observation."""
    if name == "scorer":
        return Scorer(width)
    if name == "mlp":
        return Mlp(bz.encoding("planes", rules).size, width)
    network_class = user_code.resolve(name)
    size = bz.encoding(encoding_of(network_class), rules).size
    try:
        network = network_class(size)
        with torch.no_grad():
            logits, values = network.eval()(torch.zeros(2, size))
        if logits.shape != (2, ACTION_COUNT) or values.numel() != 2:
            raise ValueError(f"it gave shapes {tuple(logits.shape)} and {tuple(values.shape)}")
    except Exception as error:
        raise bz.BeziqueError(
            f"{name} must be a torch module, made from an observation's size, that maps "
            f"[n, size] to logits [n, {ACTION_COUNT}] and values [n]: {error}"
        ) from error
    return network


def encoding_of(network: object) -> str:
    return getattr(network, "encoding", "planes")


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, Array], source: Path | str) -> None:
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise CheckpointError(f"{source} does not fit this network: {cause}") from None


def as_tensor(array: Array, device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device).float()


class TorchForward:
    """A torch network behind the NumPy interface that a `Policy` calls."""

    def __init__(self, network: nn.Module) -> None:
        self.network = network

    def __call__(self, *inputs: Array) -> tuple[Array, Array]:
        device = next(self.network.parameters()).device
        with torch.inference_mode():
            logits, values = self.network(*(as_tensor(array, device) for array in inputs))
        return logits.cpu().numpy(), values.reshape(-1).cpu().numpy()
