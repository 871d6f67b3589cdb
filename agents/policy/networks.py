"""Networks in torch: the built-in ones, making a user's, and playing any as a `Policy`.

A network maps observations [n, size] to logits [n, 59] and values [n]. One with a method
`initial_state(n)` is recurrent: it is called as `network(observations, state)`, once for each
decision of a seat, and returns its next state too.
"""

import copy
import inspect
import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents import user_code
from agents.policy import checkpoint
from agents.policy.checkpoint import Description, StoredEncoding, label
from agents.policy.pretrained import Pretrained, weights_for
from agents.policy.scorer_kernels import ILLEGAL, POOLING, Passes, slots_in
from agents.policy.sparse import LANES
from agents.policy.tensor_files import CheckpointError
from agents.policy.trained import TrainedPolicy, load_policy, resolved
from bezique_env.core.layout import Array
from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_PIECES, TABLE_WIDTH
from bezique_env.rules import RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

__all__ = ["Mlp", "Scorer", "TorchPolicy", "load_network"]


class Scorer(nn.Module):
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

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        if self.sparse and observations.is_cpu and observations.dtype == torch.float32:
            trunk = {k: p for k, p in self.named_parameters() if not k.startswith("value")}
            logits, context = _SparsePass.apply(observations, list(trunk), *trunk.values())
            return logits, self.value(context)[:, 0]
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
    def forward(ctx: Any, observations: Tensor, names: list[str], *weights: Tensor) -> Any:
        ctx.names, ctx.observations = names, observations.contiguous().numpy()
        ctx.passes = Passes({k: w.detach().numpy() for k, w in zip(names, weights, strict=True)})
        logits, ctx.seen = ctx.passes.forward(ctx.observations)
        return torch.from_numpy(logits), torch.from_numpy(ctx.seen.context)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *slopes: Tensor) -> Any:
        arrays = (slope.contiguous().numpy() for slope in slopes)
        found = ctx.passes.backward(ctx.observations, ctx.seen, *arrays)
        return None, None, *(torch.from_numpy(found[name]) for name in ctx.names)


class Mlp(nn.Module):
    """Two hidden layers of `4 * width` units on any encoding. On the planes it is a weak player."""

    encoding = "planes"

    def __init__(self, size: int, width: int = 48) -> None:
        super().__init__()
        self.first = nn.Linear(size, 4 * width)
        self.second = nn.Linear(4 * width, 4 * width)
        self.logits = nn.Linear(4 * width, ACTION_COUNT)
        self.value = nn.Linear(4 * width, 1)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.second(self.first(observations).relu()).relu()
        return self.logits(hidden), self.value(hidden)[:, 0]


BUILT_IN: dict[str, type[nn.Module]] = {"scorer": Scorer, "mlp": Mlp}


def built_in_name(network: Any) -> str | None:
    """`scorer` or `mlp` for one of those classes or an instance, but not for a subclass."""
    kinds = BUILT_IN.items()
    return next((name for name, kind in kinds if network is kind or type(network) is kind), None)


def width_of(network: str, weights: Mapping[str, Array]) -> int:
    """The width of a built-in network with these weights."""
    try:
        return weights["value.weight"].shape[1] // (2 if network == "scorer" else 4)
    except (KeyError, IndexError):
        raise CheckpointError(f"the weights do not fit the network {network}") from None


def is_recurrent(network: nn.Module) -> bool:
    return hasattr(network, "initial_state")


def build_network(
    network: Any, layout: bz.Encoding, rules: bz.Rules, arguments: Mapping[str, Any]
) -> nn.Module:
    """A module in `eval` mode, from a class or a copy of an instance, tried on two real views."""
    name = getattr(network, "__name__", type(network).__name__)
    game = bz.Game(rules, 0)
    observations = as_tensor(layout(game.view(game.to_move).as_batch()).repeat(2, axis=0))
    try:
        if isinstance(network, nn.Module):
            module = copy.deepcopy(network).cpu()
        else:
            wants_layout = "layout" in inspect.signature(network).parameters
            module = network(layout.size, **arguments, **{"layout": layout} if wants_layout else {})
        with torch.no_grad():
            before = [module.initial_state(2)] if is_recurrent(module) else []  # type: ignore[operator]
            logits, values, *after = module.eval()(observations, *before)
        if logits.shape != (2, ACTION_COUNT) or values.numel() != 2:
            raise ValueError(f"it gave shapes {tuple(logits.shape)} and {tuple(values.shape)}")
        if [(len(one), one.shape) for one in after] != [(2, one.shape) for one in before]:
            raise ValueError(
                "it must return a state just if it has initial_state(n), both [n, ...]"
            )
    except Exception as error:
        raise bz.BeziqueError(
            f"{name} must be a torch module, made from an observation's size, that maps "
            f"[n, {layout.size}] to logits [n, {ACTION_COUNT}] and values [n]: "
            f"{user_code.described(error)}"
        ) from error
    return module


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
    elif checkpoint.holds_label(arguments) and not isinstance(network, nn.Module):
        raise CheckpointError(
            f"{source} was made with the arguments {arguments}, and a file keeps no objects: "
            "give an instance of its network"
        )
    with torch.random.fork_rng(devices=[]):
        module = build_network(network, layout, description.rules, arguments)
    load_weights(module, weights, source)
    return module


def load_network(source: Any, rules: RulesLike | None = None, **options: Any) -> nn.Module:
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
        return copy.deepcopy(policy.network)
    return restored_network(
        None, policy.weights(), policy.description, policy.encoding, policy.name
    )


def weights_of(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, Array], source: Path | object) -> None:
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:300]
        raise CheckpointError(f"{source} does not fit this network: {cause}") from None


def as_tensor(observations: Array) -> Tensor:
    """As a network takes them: float32, whatever the encoding's type."""
    return torch.from_numpy(np.require(observations, np.float32, ("C", "W")))


class Memory:
    """A recurrent network's state for each seat of each game that it is playing."""

    def __init__(self, initial_state: Callable[[int], Tensor]) -> None:
        self._initial_state = initial_state
        self._stored: weakref.WeakKeyDictionary[Any, tuple[Array, Tensor]]
        self._stored = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has played no games."""
        return Memory, (self._initial_state,)

    def recall(self, views: bz.Views) -> Tensor:
        states = self._initial_state(len(views)).clone()
        places, episodes, kept = self._places(views, states)
        known = episodes[places] == views.episodes
        states[known] = kept[places[known]].to(states)
        return states

    def remember(self, views: bz.Views, states: Tensor) -> None:
        places, episodes, kept = self._places(views, states)
        episodes[places], kept[places] = views.episodes, states.to(kept)

    def _places(self, views: bz.Views, like: Tensor) -> tuple[Array, Array, Tensor]:
        places = views.rows * views.rules.players + views.seats
        episodes, kept = self._stored.get(views.origin, (np.empty(0, np.int64), like[:0]))
        if (more := places.max() + 1 - len(kept)) > 0:
            episodes = np.append(episodes, np.full(more, -1))
            kept = torch.cat([kept, kept.new_zeros((more, *kept.shape[1:]))])
            self._stored[views.origin] = episodes, kept
        return places, episodes, kept


class TorchPolicy(TrainedPolicy):
    """A torch network as an agent. It shares the module, so it follows its training.

    A recurrent network's state moves on only in `act`, and not at a forced move.

    Args:
        network: A module from observations to logits [n, 59] and values [n].
        encoding: What it reads: a name, or a function of `Views`.
        rules: The rules that it learns or learned.
        seed: Fixes the moves that are drawn.
        temperature: 0 plays the best action; above 0, one is drawn.
        reward: The kind of reward that its values are in.
        value_scale: The reward that a value of 1 stands for.
    """

    def __init__(
        self,
        network: nn.Module,
        encoding: Any,
        rules: RulesLike = "two_player",
        seed: int | None = None,
        temperature: float = 0.0,
        reward: str = "points",
        value_scale: float = 1.0,
    ) -> None:
        self.network, self.recurrent, self._acting = network, is_recurrent(network), False
        layout, name = bz.encoding(resolved(encoding), rules), built_in_name(network)
        stored = StoredEncoding.of(layout)
        described = Description(
            as_rules(rules), name or label(network), stored, reward, value_scale
        )
        super().__init__(described, layout, seed, temperature)
        self.name = type(network).__name__

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._memory = Memory(getattr(self.network, "initial_state", torch.zeros))

    def weights(self) -> Mapping[str, Array]:
        return weights_of(self.network)

    def check_encoding(self, rules: bz.Rules) -> None:
        if not isinstance(self.network, Scorer):
            super().check_encoding(rules)

    def act(self, views: bz.Views) -> Array:
        self._acting = True
        try:
            return super().act(views)
        finally:
            self._acting = False

    @torch.no_grad()
    def predict(self, views: bz.Views) -> tuple[Array, Array]:
        device = next(self.network.parameters(), torch.empty(0)).device
        states = [self._memory.recall(views).to(device)] if self.recurrent else []
        logits, values, *states = self.network(as_tensor(self.encoding(views)).to(device), *states)
        if self.recurrent and self._acting:
            self._memory.remember(views, states[0])
        return logits.cpu().numpy(), values.reshape(-1).cpu().numpy() * self.description.value_scale
