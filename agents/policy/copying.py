"""Copies of networks that compute with their own layers.

`deepcopy` shares functions. So if a network holds a lambda over `self`, or `torch.compile` of one
of its methods, a plain copy goes on computing with the original's weights.
"""

import copy
import gc
from collections.abc import Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any, TypeVar

from torch import Tensor, nn

from bezique_env import BeziqueError

T = TypeVar("T")


def copied(original: T) -> T:
    """A deep copy of a network, or of something that holds one, with such functions copied too."""
    parts, cells = list(_parts(original)), []
    # What a forward pass has left on a layer, as pruning does, `deepcopy` would refuse.
    memo: dict[int, Any] = {
        id(one): one.detach().clone() for one in parts if isinstance(one, Tensor) and one.grad_fn
    }
    functions = [one for one in parts if isinstance(one, FunctionType) and _holds_weights(one)]
    for function in functions:
        for cell in filter(_holds_weights, function.__closure__ or ()):
            if id(cell) not in memo:
                memo[id(cell)] = CellType()
                cells.append(cell)
        closure = tuple(memo.get(id(cell), cell) for cell in function.__closure__ or ())
        memo[id(function)] = FunctionType(function.__code__, function.__globals__, closure=closure)
    twin = copy.deepcopy(original, memo)
    for cell in cells:
        memo[id(cell)].cell_contents = copy.deepcopy(cell.cell_contents, memo)
    for function in functions:
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            held = getattr(function, name)
            own = copy.deepcopy(held, memo) if _holds_weights(held) else copy.copy(held)
            setattr(memo[id(function)], name, own)
    if functions:
        _put_in_place({id(one): memo[id(one)] for one in functions}, twin, set(map(id, parts)))
        if any(isinstance(one, nn.Parameter) and id(one) in memo for one in _parts(twin)):
            raise BeziqueError(
                f"a copy of {type(original).__name__} would compute with the original's weights, "
                "through a function that it holds: make that a method, or a plain attribute"
            )
    return twin


def _put_in_place(twins: dict[int, FunctionType], value: object, original: set[int]) -> None:
    """From Python 3.14, `deepcopy` returns a function without looking for it in the memo."""
    for part in list(_parts([value, twins])):
        if id(part) in original:
            continue
        if isinstance(part, CellType):
            part.cell_contents = twins.get(id(part.cell_contents), part.cell_contents)
        elif isinstance(part, list):
            part[:] = [twins.get(id(one), one) for one in part]
        else:
            held = part if isinstance(part, dict) else getattr(part, "__dict__", {})
            for key in [key for key, one in held.items() if id(one) in twins]:
                held[key] = twins[id(held[key])]


def computes_with(network: nn.Module, other: nn.Module) -> bool:
    """Whether a network holds some weights of another, which are not among its own."""
    foreign = set(map(id, other.parameters())) - set(map(id, network.parameters()))
    return not foreign.isdisjoint(map(id, _parts(network)))


def _holds_weights(value: object) -> bool:
    return any(isinstance(part, nn.Module | Tensor) for part in _parts(value))


def _parts(value: object) -> Iterator[object]:
    """All that a value holds, short of classes, modules and the globals of functions."""
    waiting, seen = [value], set()
    while waiting:
        part = waiting.pop()
        if id(part) not in seen and not isinstance(part, type | ModuleType):
            seen.add(id(part))
            yield part
            if isinstance(part, FunctionType):
                waiting += [part.__closure__, part.__defaults__, part.__kwdefaults__, vars(part)]
            elif not isinstance(part, Tensor):
                waiting += gc.get_referents(part)
