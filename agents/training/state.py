"""A run's state, as named arrays and a JSON outline of the containers that hold them."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from bezique_env import BeziqueError
from bezique_env.core.layout import Array

_CONTAINERS = (dict, OrderedDict, Counter, list, tuple, set, frozenset, torch.Size)
_BY_NAME: dict[str, Any] = {kind.__name__: kind for kind in (*_CONTAINERS, int, float)}
_CPU = torch.device("cpu")


class State(NamedTuple):
    """Nothing in it is pickled, so opening one runs no code."""

    arrays: dict[str, Array]
    outline: Any

    @classmethod
    def of(cls, tree: object, device: torch.device = _CPU) -> "State":
        """Of a run on some device. The arrays share the tree's memory where they can."""
        arrays: dict[str, Array] = {}

        def outline(value: Any, path: str) -> object:
            kind, name = type(value), path.lstrip("/")
            if isinstance(value, np.generic) and value.dtype.kind in "biuf":
                return ["scalar", value.item(), value.dtype.name]
            if value is None or isinstance(value, str | int | float):
                return value
            if isinstance(value, Tensor):
                is_short = value.dtype == torch.bfloat16  # which NumPy lacks
                arrays[name] = (value.float() if is_short else value).detach().cpu().numpy()
                place = None if device.type == "cpu" else value.device.type
                return ["bfloat16" if is_short else "tensor", name, place]
            if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
                arrays[name] = value
                return ["array", name]
            if kind in _CONTAINERS:
                return [kind.__name__, items_of(value, path)]
            if kind is deque:
                return ["deque", items_of(value, path), value.maxlen]
            if kind is defaultdict and value.default_factory in _BY_NAME.values():
                return ["defaultdict", items_of(value, path), value.default_factory.__name__]
            if isinstance(value, tuple) and hasattr(value, "_make"):
                return ["named", items_of(value, path), [kind.__qualname__, *kind._fields]]
            raise BeziqueError(
                f"{name} is a {kind.__name__}, which cannot be saved for resuming: keep tensors, "
                "arrays and numbers, or write the algorithm's state_dict and load_state_dict"
            )

        def items_of(value: Any, path: str) -> list[object]:
            if not isinstance(value, Mapping):
                return [outline(item, f"{path}/{index}") for index, item in enumerate(value)]
            return [
                ["tuple", [outline(key, path), outline(item, f"{path}/{key}")]]
                for key, item in value.items()
            ]

        return cls(arrays, outline(tree, ""))

    def tree(self, device: torch.device, fresh: object = None) -> Any:
        """A copy of what was stored, for a run on a device.

        Args:
            device: Tensors go there, but for those that were kept off it.
            fresh: The same state as it is before training. It shows what the outline may not:
                which tensors of a run on the CPU would be kept off a GPU, and a dict's own type.
        """

        named = {(kind.__qualname__, *kind._fields): kind for kind in _named_tuples()}

        def built(outline: Any, like: Any) -> Any:
            if not isinstance(outline, list):
                return outline
            kind, content = outline[:2]
            detail: Any = outline[2] if len(outline) > 2 else None
            if kind == "scalar":
                return np.dtype(detail).type(content)
            if kind == "array":
                return self.arrays[content].copy()
            if kind in ("tensor", "bfloat16"):
                if detail is None and isinstance(like, Tensor) and like.numel():
                    detail = like.device.type
                tensor = torch.tensor(
                    self.arrays[content], device=_CPU if detail == "cpu" else device
                )
                return tensor.bfloat16() if kind == "bfloat16" else tensor
            if kind in ("dict", "OrderedDict", "Counter", "defaultdict"):
                known = dict(like) if isinstance(like, Mapping) else {}
                pairs = ((built(key, None), item) for _, (key, item) in content)
                table = {key: built(item, known.get(key)) for key, item in pairs}
                if kind == "defaultdict":
                    return defaultdict(_BY_NAME[detail], table)
                return Counter(table) if isinstance(like, Counter) else _BY_NAME[kind](table)
            likes = iter(like if isinstance(like, list | tuple) else ())
            items = [built(item, next(likes, None)) for item in content]
            if kind == "named":
                return named[tuple(detail)]._make(items)
            return deque(items, detail) if kind == "deque" else _BY_NAME[kind](items)

        return built(self.outline, fresh)


def _named_tuples(base: type = tuple) -> Iterator[Any]:
    """Those that this process has defined, oldest first."""
    kind: type
    for kind in base.__subclasses__():
        if hasattr(kind, "_make"):
            yield kind
        yield from _named_tuples(kind)
