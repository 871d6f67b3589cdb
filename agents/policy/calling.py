"""Calling any torch network: its modes, its recurrent state and its extra heads.

A network returns `logits, values`; then its next state, if it has `initial_state(n)`; and then any
extra heads. A state or a head is a tensor, or tuples, lists and dicts of tensors.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

import torch
from torch import Tensor, nn


@runtime_checkable
class _NamedTuple(Protocol):
    _fields: tuple[str, ...]


class Outputs(NamedTuple):
    """What a network gave, in float32. `state` is empty unless it is recurrent."""

    logits: Tensor
    values: Tensor
    state: list[Tensor]
    heads: tuple[Any, ...]


def mapped(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """A function of each tensor in some nested containers, and of its like in the others."""
    if isinstance(tree, Tensor):
        return function(tree, *others)
    if isinstance(tree, Mapping):
        return {key: mapped(function, tree[key], *(one[key] for one in others)) for key in tree}
    if isinstance(tree, list | tuple):
        items = [mapped(function, *alike) for alike in zip(tree, *others, strict=True)]
        return type(tree)(*items) if isinstance(tree, _NamedTuple) else type(tree)(items)
    raise TypeError(f"a state or a head must be made of tensors, not of {type(tree).__name__}")


def tensors_in(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    mapped(found.append, tree)
    return found


def is_recurrent(network: nn.Module) -> bool:
    return hasattr(network, "initial_state")


def device_of(network: nn.Module) -> torch.device:
    tensors = (*network.parameters(), *network.buffers())
    return tensors[0].device if tensors else torch.device("cpu")


class Caller:
    """Calls a network. Outside it, a state is a list of tensors that have a row for each view.

    The network may have its rows on another axis, as `nn.LSTM` has them on the second.
    """

    def __init__(self, network: nn.Module) -> None:
        self.network, self.recurrent = cast(Any, network), is_recurrent(network)
        self._like: Any = ()
        self._axes: list[int] = []
        if self.recurrent:
            with torch.no_grad():
                self._like, more = self.network.initial_state(2), self.network.initial_state(3)
            self._axes = list(map(_axis_of_rows, tensors_in(self._like), tensors_in(more)))

    def initial_state(self, count: int, device: torch.device) -> list[Tensor]:
        state = self._by_rows(self.network.initial_state(count)) if self.recurrent else []
        return [one.to(device) for one in state]

    def __call__(
        self, observations: Tensor, state: Sequence[Tensor] = (), bfloat16: bool = False
    ) -> Outputs:
        own = iter([one.movedim(0, axis) for one, axis in zip(state, self._axes, strict=True)])
        given = [mapped(lambda _: next(own).contiguous(), self._like)] if self.recurrent else []
        with (
            torch.autocast(observations.device.type, torch.bfloat16) if bfloat16 else nullcontext()
        ):
            found = self.network(observations, *given)
        if not isinstance(found, tuple | list) or len(found) < 2 + self.recurrent:
            wanted = "logits, values" + ", next_state" * self.recurrent
            raise TypeError(f"its forward must end in `return {wanted}`, with any heads after them")
        logits, values, *rest = found
        after = self._by_rows(rest.pop(0)) if self.recurrent else []
        heads = mapped(lambda one: one.float() if one.is_floating_point() else one, tuple(rest))
        return Outputs(logits.float(), values.reshape(-1).float(), after, heads)

    def _by_rows(self, state: Any) -> list[Tensor]:
        tensors = tensors_in(mapped(lambda _, one: one, self._like, state))
        return [one.movedim(axis, 0) for one, axis in zip(tensors, self._axes, strict=True)]


def _axis_of_rows(two: Tensor, three: Tensor) -> int:
    axes = [
        axis
        for axis, sizes in enumerate(zip(two.shape, three.shape, strict=True))
        if sizes == (2, 3)
    ]
    if len(axes) != 1:
        raise ValueError("each tensor of initial_state(n) must have one axis of length n")
    return axes[0]


@contextmanager
def in_mode(networks: Iterable[nn.Module], training: bool) -> Iterator[None]:
    """Put some networks in train or eval mode, and then each of their layers back as it was."""
    networks = list(networks)
    before = [(layer, layer.training) for network in networks for layer in network.modules()]
    if all(mode == training for _, mode in before):  # so threads may share such a network
        yield
        return
    for network in networks:
        network.train(training)
    try:
        yield
    finally:
        for layer, mode in before:
            layer.training = mode


class _PlainAttention:
    """Within `with`, in any number of threads, torch's attention computes as it does in training.

    In eval mode with no gradient it would take a fast path, which gives other numbers at padded
    places and fails in bfloat16.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._before = threading.Lock(), 0, True

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = torch.backends.mha.get_fastpath_enabled()
                torch.backends.mha.set_fastpath_enabled(False)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                torch.backends.mha.set_fastpath_enabled(self._before)


plain_attention = _PlainAttention()
