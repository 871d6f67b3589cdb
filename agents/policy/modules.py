"""Networks in torch: the built-in ones, and making or restoring a user's.

A network maps observations [n, size] to logits [n, 59] and values [n]. `calling.py` has the rest.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents._support.references.labels import holds_label
from agents._support.references.ownership import described
from agents._support.references.reference import Reference
from agents._support.setting_types import parameters_of
from agents.policy import card_pass
from agents.policy.calling import Caller, plain_attention, tensors_in
from agents.policy.checkpoint import Description
from agents.policy.copying import copied
from agents.policy.inference import NUMPY_NETWORKS
from agents.policy.scorer_kernels import ILLEGAL, POOLING, Passes, slots_in
from agents.policy.tensor_files import CheckpointError
from bezique_env.compiler.simd import LANES
from bezique_env.core.layout import Array
from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_PIECES, TABLE_WIDTH
from bezique_env.rules.actions import ACTION_COUNT

_NAMES_OF_A_STATE = {"state", "states", "hidden", "hidden_state", "memory", "carry", "h", "hx"}


class BuiltInNetwork(nn.Module):
    """All that the trainer asks about a built-in network, which is made as `kind(size, width=)`.

    Each is a row of `BUILT_IN`, and has its twin without torch in `NUMPY_NETWORKS`.
    """

    encoding: ClassVar[str]  # its default, and its only one unless `reads_any_encoding`
    reads_any_encoding: ClassVar[bool] = False
    widths_before_value: ClassVar[int]  # the inputs of its layer `value`, over its width
    is_faster_in_float32: ClassVar[bool] = False  # than in bfloat16, even where that is native
    sparse = False  # whether it is using its own kernels, for which it needs `forward_rows`

    def use_kernels(self, wanted: bool) -> None:
        """Switch to its own kernels, where it can; or back to torch's operations."""


class Scorer(BuiltInNetwork):
    """One small network scores every legal action, given a summary of them all and the table.

    It maps `compact` observations to logits [n, 59], -1e9 where illegal, and values [n].

    Args:
        size: Ignored, since the same weights serve any number of slots.
        width: Hidden units an action.
        sparse: On a CPU in float32, and at a width that 8 divides, use kernels that skip spare
            slots and zeros. They are about twice as fast, and give the weights' first derivatives
            only: no hooks, tracing or `torch.func`.
    """

    encoding = "compact"
    widths_before_value = 2
    is_faster_in_float32 = True  # by its kernels

    def __init__(self, size: int | None = None, width: int = 48, sparse: bool = False) -> None:
        super().__init__()
        self.sparse = sparse and width % LANES == 0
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

    def use_kernels(self, wanted: bool) -> None:
        self.sparse = wanted and self.action_in.out_features % LANES == 0

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward_rows(observations, None)

    def forward_rows(self, observations: Tensor, which: Tensor | None) -> tuple[Tensor, Tensor]:
        """As `forward(observations[which])`, but the kernels need no copy of those rows."""
        if self.sparse and observations.is_cpu and observations.dtype == torch.float32:
            trunk = {k: p for k, p in self.named_parameters() if not k.startswith("value")}
            logits, context = _SparsePass.apply(observations, which, list(trunk), *trunk.values())
            return logits, self.value(context)[:, 0]
        observations = observations if which is None else observations[which]
        slots = slots_in(int(observations.shape[1]))
        rows, ids, table = observations.split([slots * ACTION_WIDTH, slots, TABLE_WIDTH], 1)
        each = self.action_in(rows.reshape(-1, slots, ACTION_WIDTH)).relu()
        context = self.context_in(torch.cat([table, each.sum(1) * POOLING], 1)).relu()
        context = context + self.context_mix(context).relu()
        shift, query = self.context_out(context).chunk(2, 1)
        scores = ((self.action_mix(each) + shift[:, None]).relu() * query[:, None]).sum(2)
        # A spare slot's id is -1, so its score lands in an extra first column.
        blank = torch.full_like(scores[:, :1], ILLEGAL).repeat(1, ACTION_COUNT + 1)
        return blank.scatter(1, ids.long() + 1, scores)[:, 1:], self.value(context)[:, 0]


class _SparsePass(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, observations: Tensor, which: Tensor | None, names: list[str], *weights: Tensor
    ) -> Any:
        ctx.names, rows = names, None if which is None else which.contiguous().numpy()
        ctx.passes = Passes({k: w.detach().numpy() for k, w in zip(names, weights, strict=True)})
        logits, ctx.seen = ctx.passes.forward(observations.contiguous().numpy(), rows)
        return torch.from_numpy(logits), torch.from_numpy(ctx.seen.context)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        arrays = (gradient.contiguous().numpy() for gradient in gradients)
        found = ctx.passes.backward(ctx.seen, *arrays, multiply=_product)
        return None, None, None, *(torch.from_numpy(found[name]) for name in ctx.names)


def _product(first: Array, second: Array) -> Array:
    """By torch, whose threads the trainer limits. NumPy's would start one for each core."""
    return (torch.from_numpy(first) @ torch.from_numpy(second)).numpy()


class Mlp(BuiltInNetwork):
    """Two hidden layers of `4 * width` units on any encoding. On the planes it is a weak player."""

    encoding = "planes"
    reads_any_encoding = True
    widths_before_value = 4

    def __init__(self, size: int, width: int = 48) -> None:
        super().__init__()
        self.first = nn.Linear(size, 4 * width)
        self.second = nn.Linear(4 * width, 4 * width)
        self.logits = nn.Linear(4 * width, ACTION_COUNT)
        self.value = nn.Linear(4 * width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.second(self.first(observations).relu()).relu()
        return self.logits(hidden), self.value(hidden)[:, 0]


class CardLayers(nn.Module):
    """All of `Cards` but its value: it gives logits [n, 59] and a context [n, 2 * width]."""

    def __init__(self, size: int, width: int = 48) -> None:
        super().__init__()
        sizes = card_pass.layer_sizes(size, width)
        layers = {name: nn.Linear(*shape) for name, shape in sizes.items()}
        with torch.no_grad():
            layers["card_in"].weight *= 2
            layers["context_out"].weight[width:] *= 0.1
            layers["declare"].weight *= 0.1
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.relations = nn.Buffer(torch.from_numpy(card_pass.RELATIONS.copy()), persistent=False)
        self.identities = nn.Buffer(torch.from_numpy(card_pass.IDENTITIES.copy()), persistent=False)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        layers, tables = dict(self.named_children()), (self.relations, self.identities)
        backend = card_pass.Backend(torch, layers, torch.relu, _take, _add_up, *tables)
        return card_pass.logits_and_context(backend, observations)


def _take(rows: Tensor, indices: Tensor) -> Tensor:
    return rows.index_select(0, indices)  # whose gradient is much faster than that of indexing


def _add_up(rows: Tensor, places: Tensor, count: int) -> Tensor:
    return rows.new_zeros(count, rows.shape[1]).index_add(0, places, rows)


class Cards(BuiltInNetwork, CardLayers):
    """One small network, shared by all cards, describes and scores each card in the hand.

    It maps `planes` observations to logits [n, 59] and values [n], and is given no estimates.

    Args:
        size: The size of an observation, which depends on the number of players.
        width: Hidden units a card.
    """

    encoding = "planes"
    widths_before_value = 2
    is_faster_in_float32 = True  # its matrices are small, and have new shapes in every call

    def __init__(self, size: int, width: int = 48) -> None:
        super().__init__(size, width)
        self.value = nn.Linear(2 * width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        logits, context = super().forward(observations)
        return logits, self.value(context)[:, 0]


# An encoding's default network is the first that can read it.
BUILT_IN: dict[str, type[BuiltInNetwork]] = {"scorer": Scorer, "mlp": Mlp, "cards": Cards}


def built_in_name(network: object) -> str | None:
    """The name of a built-in class or an instance, but not for a subclass."""
    kinds = BUILT_IN.items()
    return next((name for name, kind in kinds if network is kind or type(network) is kind), None)


def width_of(network: str, weights: Mapping[str, Array]) -> int:
    """The width of a built-in network with these weights."""
    try:
        return weights["value.weight"].shape[1] // BUILT_IN[network].widths_before_value
    except (KeyError, IndexError):
        raise CheckpointError(f"the weights do not fit the network {network}") from None


def uses_kernels(network: nn.Module) -> bool:
    return bool(built_in_name(network) and network.sparse)


def kernels_of(network: nn.Module) -> Callable[[Array], tuple[Array, Array]] | None:
    """For a built-in network that is using its own kernels: those, without torch around them."""
    name = built_in_name(network)
    return NUMPY_NETWORKS[name](weights_of(network)) if name and uses_kernels(network) else None


def build_network(
    network: Any, layout: bz.Encoding, rules: bz.Rules, arguments: Mapping[str, Any]
) -> nn.Module:
    """A module in `eval` mode, from a class or a copy of an instance, tried on two real views."""
    name = Reference.of(network).label
    game = bz.Game(rules, 0)
    observations = as_tensor(layout(game.view(game.to_move).as_batch()).repeat(2, axis=0))
    try:
        if isinstance(network, nn.Module):
            module = copied(network).cpu()
        else:
            wants_layout = "layout" in parameters_of(network)
            module = network(layout.size, **arguments, **{"layout": layout} if wants_layout else {})
        _check_shapes(module.eval(), observations)
    except Exception as error:
        raise bz.BeziqueError(
            f"{name} must be a torch module, made from an observation's size, that maps "
            f"[n, {layout.size}] to logits [n, {ACTION_COUNT}] and values [n]: "
            f"{described(error)}"
        ) from error
    return module


def _check_shapes(network: nn.Module, observations: Tensor) -> None:
    call, count = Caller(network), len(observations)
    with torch.no_grad(), plain_attention:
        before = call.initial_state(count, observations.device)
        logits, values, after, heads = call(observations, before)
    if logits.shape != (count, ACTION_COUNT) or len(values) != count:
        raise ValueError(f"it gave shapes {tuple(logits.shape)} and {tuple(values.shape)}")
    if [one.shape for one in after] != [one.shape for one in before]:
        raise ValueError("its third output must be its next state, shaped like initial_state(n)")
    is_python = not isinstance(network, torch.jit.ScriptModule)  # which has no signature
    arguments = list(parameters_of(network.forward))[1:] if is_python else []
    if heads and not call.recurrent and _NAMES_OF_A_STATE.intersection(arguments):
        raise ValueError("it takes a state, so it needs a method initial_state(n)")
    if any(one.shape[:1] != (count,) for one in tensors_in(heads)):
        raise ValueError(
            "each extra head must have a row a view, and a state needs initial_state(n)"
        )


def restored_network(
    network: Any,
    weights: Mapping[str, Array],
    description: Description,
    layout: bz.Encoding,
    source: object,
) -> nn.Module:
    """A module of a checkpoint's weights, made with the arguments that it stores."""
    arguments = description.network_args
    if description.network in BUILT_IN:
        network = BUILT_IN[description.network]
        arguments = {"width": width_of(description.network, weights)}
    elif holds_label(arguments) and not isinstance(network, nn.Module):
        raise CheckpointError(
            f"{source} was made with the arguments {arguments}, and a file keeps no objects: "
            "give an instance of its network"
        )
    with torch.random.fork_rng(devices=[]):
        module = build_network(network, layout, description.rules, arguments)
    load_weights(module, weights, source)
    return module


def weights_of(network: nn.Module) -> dict[str, Array]:
    state = network.state_dict()
    return {plain: state[name].cpu().numpy().copy() for name, plain in _names(network).items()}


def load_weights(network: nn.Module, weights: Mapping[str, Array], source: Path | object) -> None:
    own = {plain: name for name, plain in _names(network).items()}
    state = {own.get(uncompiled(name), name): torch.tensor(one) for name, one in weights.items()}
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise CheckpointError(f"{source} does not fit this network: {cause}") from None


def uncompiled(name: str) -> str:
    """A tensor's name in a `state_dict`, without what `torch.compile` adds to it."""
    return name.replace("_orig_mod.", "")


def _names(network: nn.Module) -> dict[str, str]:
    """Each tensor's name in a file, which is the same whether or not a module is wrapped."""
    is_wrapped = isinstance(network, nn.DataParallel | nn.parallel.DistributedDataParallel)
    prefix = "module." if is_wrapped else ""
    return {name: uncompiled(name).removeprefix(prefix) for name in network.state_dict()}


def as_tensor(observations: Array) -> Tensor:
    """As a network takes them: float32, whatever the encoding's type."""
    return torch.from_numpy(np.require(observations, np.float32, ("C", "W")))
