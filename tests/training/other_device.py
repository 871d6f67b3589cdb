"""A stand-in for a GPU. Its tensors are on the CPU, but it refuses to mix them as CUDA does."""

import contextlib
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
# What CUDA lets take tensors from both devices.
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__"}


def tensors(tree):
    if isinstance(tree, torch.Tensor):
        yield tree
    elif isinstance(tree, list | tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from tensors(item)


def is_away(tensor):
    return getattr(tensor.untyped_storage(), "is_away", False)


def sent_away(tree):
    for tensor in tensors(tree):
        tensor.untyped_storage().is_away = True
    return tree


def device_in(arguments):
    for one in arguments:
        if isinstance(one, torch.Tensor):
            return CUDA if is_away(one) else CPU
        if isinstance(one, torch.device | str):
            return CUDA if torch.device(one).type == "cuda" else CPU
    return None


class OtherDevice(TorchFunctionMode):
    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__
        if name == "__get__" and (asked := function.__self__.__name__) in ("device", "is_cpu"):
            device = device_in(arguments)
            return device if asked == "device" else device == CPU
        if name in ("to", "cpu", "as_tensor"):
            source, *rest = *arguments, *options.values()
            source = torch.as_tensor(source)
            target = CPU if name == "cpu" else device_in(rest) or device_in([source])
            kinds = (one.dtype if isinstance(one, torch.Tensor) else one for one in rest)
            kind = next((one for one in kinds if isinstance(one, torch.dtype)), source.dtype)
            moved = source.to(kind, copy=target != device_in([source]))
            return sent_away(moved) if target == CUDA else moved
        if name == "_parse_to":
            return function(*arguments, **options)
        given = list(tensors([arguments, options]))
        if name in ("__getitem__", "__setitem__") and is_away(arguments[0]):
            given = list(tensors(arguments[::2]))  # an index may be on the CPU
        away = any(map(is_away, given))
        if away and name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if away and name not in MAY_MIX and any(not is_away(one) and one.ndim for one in given):
            raise RuntimeError(f"{name} was given tensors on both cuda and cpu")
        if options.get("device") is not None:
            away, options["device"] = device_in([options["device"]]) == CUDA, CPU
        found = function(*arguments, **options)
        return sent_away(found) if away and name not in MAY_MIX else found


@contextlib.contextmanager
def fake_cuda():
    """Within it, this thread has a device `cuda`. Gives the calls to that device's generator."""
    generator = mock.Mock()
    generator.get_rng_state.return_value = np.zeros(1)
    names = ("manual_seed", "get_rng_state", "set_rng_state")
    replaced = {name: getattr(generator, name) for name in names}
    replaced |= {"device_count": lambda: 1, "device": contextlib.nullcontext}
    replaced |= {"current_device": lambda: 0, "set_device": generator.set_device}
    with mock.patch.multiple(torch.cuda, **replaced), OtherDevice():
        yield generator
