"""Checking a user's network by its behaviour, before any time is spent on training it."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor, nn

import bezique_env as bz
from agents._support.references.ownership import described
from agents._support.references.probes import fixed_views
from agents.policy.calling import Caller, tensors_in
from agents.policy.copying import copied
from agents.policy.modules import as_tensor, load_weights, weights_of
from agents.training.recipe import Recipe

_VIEWS = 24
_TOLERANCE = 1e-3  # as a share of the largest output
_ANYWAY = "If you mean this, pass skip_network_check=True"


def check_network(recipe: Recipe) -> None:
    """Refuse a network that would learn one thing and play another, or fail later."""
    with torch.random.fork_rng(devices=[]):
        network, other = recipe.built_network(), recipe.built_network()
        try:
            _check_tensors(network)
            _Trial(recipe, network).run(other)
        except bz.BeziqueError:
            raise
        except Exception as error:
            raise bz.BeziqueError(
                f"{type(network).__name__} fails when it is tried on a batch, trained or saved: "
                f"{described(error)}"
            ) from error


def _check_tensors(network: nn.Module) -> None:
    kinds = {one.dtype for one in network.parameters() if one.requires_grad}
    if len(kinds) > 1 or kinds - {torch.float32, torch.float64}:
        raise bz.BeziqueError(
            f"{type(network).__name__} has parameters in {', '.join(sorted(map(str, kinds)))}: "
            'keep them all in float32. For speed, pass precision="bfloat16"'
        )
    for name, value in network.state_dict().items():
        if not (isinstance(value, Tensor) and value.layout == torch.strided) or (
            value.dtype == torch.bfloat16 or value.is_complex()
        ):
            raise bz.BeziqueError(
                f"{name} of {type(network).__name__} cannot be saved: a state_dict may hold only "
                "dense, real tensors, and none in bfloat16. A buffer may have persistent=False"
            )


class _Trial:
    def __init__(self, recipe: Recipe, network: nn.Module) -> None:
        self.recipe, self.network, self.name = recipe, network, type(network).__name__
        views = fixed_views(recipe.rules, _VIEWS)
        self.observations = as_tensor(recipe.encoding(views))
        self.masks = torch.from_numpy(views.mask)
        with torch.no_grad():  # a layer that starts at zero would hide all that comes before it
            for parameter in network.parameters():
                if parameter.requires_grad:
                    parameter.add_(torch.randn_like(parameter), alpha=0.02)

    def run(self, other: nn.Module) -> None:
        config = self.recipe.config
        if config.network_mode is None:
            self.check_mode()
        if config.threads > 1:
            self.check_sharing()
        if config.skip_network_check:
            return
        with torch.enable_grad():
            learning = self.outputs(self.network)
            self.check_parameters(learning)
        with torch.no_grad():
            self.check_acting(learning)
            self.check_saving(other, learning)

    def outputs(self, network: nn.Module, rows: slice = slice(None)) -> Tensor:
        """All that it gives, a row a view. A recurrent one is given a second decision."""
        call, observations = Caller(network), self.observations[rows]
        found = call(observations.clone(), call.initial_state(len(observations), self.masks.device))
        if call.recurrent:
            found = call(observations.clone(), found.state)
        parts = found.logits.where(self.masks[rows], 0), found.values, *tensors_in(found.heads)
        return torch.cat([part.reshape(len(observations), -1).float() for part in parts], 1)

    def check_parameters(self, outputs: Tensor) -> None:
        """Every tensor that takes a gradient must be one that the optimiser and the file get."""
        known = {id(parameter) for parameter in self.network.parameters()}
        if any(id(leaf) not in known for leaf in _leaves(outputs)):
            raise bz.BeziqueError(
                f"{self.name} has weights that would be neither trained nor saved{self.where()}: "
                "keep layers in nn.ModuleList or nn.ModuleDict, and tensors in nn.Parameter. "
                f"{_ANYWAY}"
            )

    def check_acting(self, learning: Tensor) -> None:
        whole = self.outputs(self.network)
        parts = slice(1), slice(1, 6), slice(6, None)
        if _differ(whole, self.outputs(self.network)):
            cause = (
                "it gives other numbers each time that it is called. Give functional dropout "
                "training=self.training, and let forward draw no noise and change no attribute"
            )
        elif _differ(whole, learning):
            cause = "its outputs depend on whether gradients are on. Let forward take one path"
        elif _differ(whole, torch.cat([self.outputs(self.network, part) for part in parts])):
            cause = (
                "a row's outputs depend on the other rows of its batch. Give attention and "
                "recurrent layers batch_first=True, and take no mean or softmax over axis 0"
            )
        else:
            return
        raise bz.BeziqueError(f"{self.name} would not act as it learns: {cause}. {_ANYWAY}")

    def check_saving(self, other: nn.Module, outputs: Tensor) -> None:
        load_weights(other, weights_of(self.network), f"a checkpoint of {self.name}")
        if _differ(outputs, self.outputs(other)):
            raise bz.BeziqueError(
                f"{self.name} gives other outputs after it is saved and loaded, so something is "
                f"missing from its state_dict{self.where()}: keep layers in nn.ModuleList, and "
                f"random tensors in register_buffer. {_ANYWAY}"
            )

    @torch.no_grad()
    def check_mode(self) -> None:
        found = []
        for training in (False, True):
            with torch.random.fork_rng(devices=[]):  # so noise that is always there is the same
                found.append(self.outputs(copied(self.network).train(training)))
        if _differ(*found):
            raise bz.BeziqueError(
                f"{self.name} has layers that act only in train mode, such as Dropout or "
                'BatchNorm. Pass network_mode="train" to use them, or network_mode="eval" to '
                "leave them off and learn from exactly the policy that played"
            )

    @torch.no_grad()
    def check_sharing(self) -> None:
        """Threads call one network at once, so a call must replace none of its tensors."""
        twin = copied(self.network)
        self.outputs(twin)  # which fills any caches
        seen = [_tensors_of(twin)]
        for layer in twin.modules():
            if not isinstance(layer, torch.jit.ScriptModule):
                layer.register_forward_pre_hook(lambda *_: seen.append(_tensors_of(twin)))
        self.outputs(twin)
        seen.append(_tensors_of(twin))
        for name in (name for now in seen for name in now if now[name] is not seen[0].get(name)):
            raise bz.BeziqueError(
                f"{self.name} replaces self.{name} while it is called, as pruning, functional_call "
                "and the older weight_norm do, so threads cannot share it: pass threads=1"
            )

    def where(self) -> str:
        """The plain attributes that hold layers or tensors."""
        own, names = vars(nn.Module()).keys(), []
        for prefix, layer in self.network.named_modules():
            for name, value in vars(layer).items():
                if name not in own and not name.startswith("_flat") and _holds_weights(value):
                    names.append(f"self.{prefix}.{name}".replace("..", "."))
        return f" (see {', '.join(names[:4])})" if names else ""


def _tensors_of(network: nn.Module) -> dict[str, Tensor]:
    plain = {
        f"{prefix}.{name}".lstrip("."): value
        for prefix, layer in network.named_modules()
        for name, value in vars(layer).items()
        if isinstance(value, Tensor)
    }
    return plain | dict(network.named_parameters()) | dict(network.named_buffers())


def _holds_weights(value: object) -> bool:
    if isinstance(value, list | tuple | set | Mapping):
        return any(map(_holds_weights, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, Tensor | nn.Module)


def _leaves(outputs: Tensor) -> Iterator[Tensor]:
    """The tensors that a backward pass would give gradients to."""
    waiting, seen = [outputs.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if node.name().endswith("::AccumulateGrad"):  # on Windows it begins with "struct"
                yield node.variable  # type: ignore[attr-defined]


def _differ(first: Tensor, second: Tensor) -> bool:
    """In any column, by more than rounding."""
    first, second = (one.detach().nan_to_num(0, 0, 0) for one in (first, second))
    return bool(((first - second).abs() > _TOLERANCE * first.abs().amax(0).clamp(min=0.1)).any())
