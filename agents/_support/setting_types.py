"""Checking a setting against its annotation, be it the trainer's, an algorithm's or a bot's."""

import inspect
import os
import re
import sys
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta

from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean, one_of, shown
from bezique_env.options import Word, value_of

Amount = Annotated[float, Meta(ge=0, le=1e15)]
Positive = Annotated[float, Meta(gt=0, le=1e15)]
Share = Annotated[float, Meta(ge=0, le=1)]
RowCount = Annotated[int, Meta(ge=1, le=100_000_000)]
_KINDS_OF_DEFAULTS: dict[type, object] = {bool: bool, int: int | float, float: float}
_IN_WORDS = {  # for msgspec's messages
    r"\b(int \| )?float\b": "a number",
    r"\bint\b": "a whole number",
    r"\bbool\b": "true or false",
    r"\b(str|Path)\b": "text",
    r"array of length (\d+)": r"\1 values",
    r"\| null": "or None",
    ">=": "of at least",
    "<=": "of at most",
    ">": "above",
}


def converted(name: str, value: Any, kind: Any, default: object = None) -> Any:
    """The value as that type, or an error. A `Word` stays text if the type or default is text."""
    origin, kinds = typing.get_origin(kind), typing.get_args(kind) or (kind,)
    if isinstance(value, list) and Word in map(type, value):  # a flag with several values
        value = [str(one) if str in kinds else value_of(one) for one in value]
    if isinstance(value, Word):
        is_text = str in kinds or Path in kinds or (kind is Any and isinstance(default, str))
        is_none = value.lower() == "none" and type(None) in kinds
        value = str(value) if is_text and not is_none else value_of(value)
    if origin is Literal and value not in kinds:
        return one_of(name, value, [*map(str, kinds)])
    if origin in (tuple, list) and not isinstance(value, list | tuple | np.ndarray):
        value = [value]
    for given in (value, _plain(value)):
        try:
            return msgspec.convert(given, kind, strict=False, dec_hook=_path)
        except msgspec.ValidationError as error:
            wanted = re.sub(r"^Expected |`|, got .*| - at .*", "", str(error))
        except TypeError:  # a type that msgspec cannot check, such as a union of classes
            return value
    for pattern, words in _IN_WORDS.items():
        wanted = re.sub(pattern, words, wanted)
    raise BeziqueError(f"{name} must be {wanted}, not {shown(value)}")


def annotation_of(owner: Any, name: str) -> object:
    """In a class's own body or a function's arguments; `Any` if there is none that can be read."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        written = inspect.get_annotations(owner, format=Format.FORWARDREF).get(name, Any)
    else:
        written = inspect.get_annotations(owner).get(name, Any)
    scope = getattr(owner, "__globals__", None) or vars(sys.modules.get(owner.__module__, typing))
    holder = type("Holder", (), {"__annotations__": {name: written}})
    with suppress(Exception):  # such as a name that is imported only for type checkers
        return typing.get_type_hints(holder, scope, scope, include_extras=True)[name]
    return Any


def parameters_of(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    """Of a function or a class, even if an annotation names what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return inspect.signature(function).parameters


def arguments_for(
    label: str, function: Any, options: Mapping[str, object], reserved: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Options as keyword arguments of a function or class, with each `Word` read by its type."""
    parameters = parameters_of(function).values()
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    named = {
        one.name.lower(): one
        for one in parameters
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) and one.name not in reserved
    }
    owner = function.__init__ if inspect.isclass(function) else getattr(function, "func", function)
    arguments = {}
    for key, value in options.items():
        parameter = named.get(key.lower())
        if parameter is None and not takes_any:
            names = [one.name for one in named.values()]
            hint = did_you_mean(key, names) if names else "it takes none"
            raise BeziqueError(f"{label} has no option {key!r}: {hint}")
        name, default = (parameter.name, parameter.default) if parameter else (key, None)
        if isinstance(value, Word):
            kind = annotation_of(owner, name) if inspect.isfunction(owner) else Any
            kind = _KINDS_OF_DEFAULTS.get(type(default), Any) if kind is Any else kind
            value = converted(f"{label}: {name}", value, kind, default)
        arguments[name] = value
    return arguments


def _plain(value: object) -> object:
    """NumPy's numbers and arrays, and paths, as the types that msgspec reads."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _path(kind: type, value: object) -> object:
    if kind is Path and isinstance(value, str):
        return Path(value).expanduser()
    raise TypeError(f"Expected {getattr(kind, '__name__', kind)}")
