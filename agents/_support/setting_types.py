"""Checking a setting against its annotation, be it the trainer's or an algorithm's."""

import ast
import math
import os
import types
import typing
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from bezique_env import BeziqueError
from bezique_env.errors import one_of


class Bounds(NamedTuple):
    """In `Annotated`: a number from 0, or from above 0, up to `most`."""

    most: float = 10**15
    above_zero: bool = False


Amount = Annotated[float, Bounds()]
Positive = Annotated[float, Bounds(above_zero=True)]
Share = Annotated[float, Bounds(1)]
RowCount = Annotated[int, Bounds(100_000_000, above_zero=True)]
_WANTED = {int: "a whole number", float: "a number", bool: "true or false"}
_WANTED |= dict.fromkeys((str, Path), "text")


def converted(name: str, value: Any, kind: Any) -> Any:
    """The value as that type, or an error. A type that is not a plain one lets any value pass."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        is_optional = arguments[1:] == (types.NoneType,)
        return converted(name, value, arguments[0]) if is_optional and value is not None else value
    if origin not in (Annotated, Literal, tuple, list) and kind not in [*_WANTED]:
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if origin is Annotated:
        for bounds in arguments[1:]:
            if isinstance(bounds, Bounds) and isinstance(value, int | float):
                _check_range(name, value, bounds)
        return converted(name, value, arguments[0])
    if origin is Literal:
        return value if value in arguments else one_of(name, value, [*map(str, arguments)])
    if origin in (tuple, list):
        items = value if isinstance(value, list | tuple) else [value]
        if origin is list or Ellipsis in arguments or not arguments:
            arguments = (arguments[:1] or (Any,)) * len(items)
        if len(items) != len(arguments):
            raise BeziqueError(f"{name} must be {len(arguments)} numbers, not {value!r}")
        return origin(converted(name, *pair) for pair in zip(items, arguments, strict=True))
    if kind in (str, Path) and isinstance(value, str | os.PathLike):
        return kind(os.path.expanduser(value))
    if kind is bool and isinstance(value, bool):
        return value
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and (kind is float or (kind is int and value % 1 == 0)):
        return kind(value)
    raise BeziqueError(f"{name} must be {_WANTED[kind]}, not {value!r}")


def literal(text: str) -> object:
    """What a word on the command line stands for: a number, a list, a truth value or itself."""
    is_keyword = text.lower() in ("true", "false")
    try:
        return ast.literal_eval(text.capitalize() if is_keyword else text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def _check_range(name: str, value: float, bounds: Bounds) -> None:
    if not 0 <= value < math.inf:
        raise BeziqueError(f"{name} must be 0 or more, not {value}")
    if value == 0 and bounds.above_zero:
        raise BeziqueError(f"{name} must be above 0")
    if value > bounds.most:
        raise BeziqueError(f"{name} must be at most {bounds.most:,}, not {value:,}")
