"""A run's state, as named arrays and a JSON outline of the lists and dicts that hold them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from bezique_env import BeziqueError
from bezique_env.core.layout import Array


class State(NamedTuple):
    """Nothing in it is pickled, so opening one runs no code."""

    arrays: dict[str, Array]
    outline: Any

    @classmethod
    def of(cls, tree: object) -> "State":
        """The arrays share the tree's memory where they can."""
        arrays: dict[str, Array] = {}
        return cls(arrays, _outline(tree, "", arrays))

    def tree(self, device: torch.device) -> Any:
        """A copy of what was stored, with its tensors on a device."""

        def built(outline: Any) -> Any:
            if not isinstance(outline, list):
                return outline
            kind, content = outline
            if kind == "array":
                return self.arrays[content].copy()
            if kind in ("tensor", "bfloat16"):
                tensor = torch.tensor(self.arrays[content], device=device)
                return tensor.bfloat16() if kind == "bfloat16" else tensor
            items = [built(item) for item in content]
            return {"dict": dict, "list": list, "tuple": tuple}[kind](items)

        return built(self.outline)


def _outline(value: object, path: str, arrays: dict[str, Array]) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    name = path.lstrip("/")
    if isinstance(value, torch.Tensor):
        is_short = value.dtype == torch.bfloat16  # which NumPy lacks
        arrays[name] = (value.float() if is_short else value).detach().cpu().numpy()
        return ["bfloat16" if is_short else "tensor", name]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        arrays[name] = value
        return ["array", name]
    if isinstance(value, Mapping):
        pairs = (
            [_outline(k, path, {}), _outline(v, f"{path}/{k}", arrays)] for k, v in value.items()
        )
        return ["dict", [["tuple", pair] for pair in pairs]]
    if isinstance(value, list | tuple):
        items = [_outline(item, f"{path}/{index}", arrays) for index, item in enumerate(value)]
        return ["list" if isinstance(value, list) else "tuple", items]
    raise BeziqueError(
        f"{name} is a {type(value).__name__}, which cannot be saved for resuming: keep tensors, "
        "arrays and numbers, or write the algorithm's state_dict and load_state_dict"
    )
