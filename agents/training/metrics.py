"""What an algorithm, a loss or a callback gives to be logged, as plain numbers."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from numbers import Number
from typing import Any

import numpy as np
from torch import Tensor

from bezique_env import BeziqueError


def as_number(value: Any) -> Any:
    """A tensor or an array of one number, or a number of any type, as Python's. Else the value."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        return value.item() if math.prod(value.shape) == 1 else value
    is_other = isinstance(value, Number) and not isinstance(value, int | float | complex)
    return float(value) if is_other else value


def checked_metrics(given: object, source: Callable[..., object]) -> dict[str, float]:
    """What the function `source` returned, if that is None or a dict of numbers."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise BeziqueError(
            f"{place_of(source)} must give its metrics as a dict of numbers, such as "
            f'{{"loss": 0.5}}, not as a {type(given).__name__}'
        )
    numbers = {str(name): as_number(value) for name, value in given.items()}
    for name, value in numbers.items():
        if not isinstance(value, int | float):
            raise BeziqueError(
                f"{place_of(source)} gave the metric {name!r} as {value!r:.60}, "
                "and a metric must be one number"
            )
    return {name: float(value) for name, value in numbers.items()}


def place_of(function: Callable[..., object]) -> str:
    """Its name, with its file and line."""
    plain = inspect.unwrap(function.__func__ if inspect.ismethod(function) else function)
    if not inspect.isfunction(plain):
        return type(function).__name__
    code, name = (
        plain.__code__,
        ".".join(plain.__qualname__.replace(".<locals>", "").split(".")[-3:]),
    )
    return f"{name} ({os.path.basename(code.co_filename)}, line {code.co_firstlineno})"
