"""Reads a command's flags into its dataclass, whose docstrings are the command's help."""

import ast
import dataclasses
import inspect
import itertools
import types
import typing
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

from agents._support.setting_types import converted
from bezique_env.options import Word

Flags = TypeVar("Flags")

_NUMBERS = ConstructorRegistry()
_PLACEHOLDERS: dict[object, str] = {int: "INT", float: "FLOAT", Path: "PATH"}


def read_flags(
    flags: type[Flags],
    command: str,
    arguments: Sequence[str],
    *markers: Any,
    negatable: Collection[str] = (),
) -> Flags:
    """Parse a command's arguments, or exit with its help or an error.

    Args:
        flags: The dataclass to fill.
        command: The word after `bezique`.
        arguments: The words after that.
        markers: Any of `tyro.conf`'s, to apply to every flag.
        negatable: Switches that are off by default, and yet have a form with `--no-`.
    """
    return _parsed(_plainly_shown(flags, negatable), command, arguments, config=markers)


def read_known_flags(
    flags: type[Flags], command: str, arguments: Sequence[str]
) -> tuple[Flags, list[str]]:
    """As `read_flags`, but also return the words that the dataclass has no field for."""
    return _parsed(_plainly_shown(flags, ()), command, arguments, return_unknown_args=True)


def _parsed(flags: type, command: str, arguments: Sequence[str], **options: Any) -> Any:
    about = inspect.getdoc(flags)
    with _NUMBERS:
        return tyro.cli(
            flags, args=arguments, prog=f"bezique {command}", description=about, **options
        )


@_NUMBERS.primitive_rule
def _whole_numbers(wanted: PrimitiveTypeInfo) -> PrimitiveConstructorSpec[int] | None:
    """So that every flag takes 1e6."""
    if wanted.type is not int:
        return None
    return PrimitiveConstructorSpec(
        nargs=1,
        metavar="INT",
        instance_from_str=lambda words: converted("it", Word(words[0]), int),
        is_instance=lambda value: isinstance(value, int),
        str_from_instance=lambda value: [str(value)],
    )


def _plainly_shown(flags: Any, negatable: Collection[str]) -> type:
    """A subclass that parses alike, and whose help leaves out None and empty defaults.

    tyro takes this only field by field, and the trainer's `Config` should not have to import it.
    """
    hints, fields = typing.get_type_hints(flags, include_extras=True), []
    docstrings = _field_docstrings(flags)
    for field in dataclasses.fields(flags):
        kind, *notes = _unwrapped(hints[field.name])
        is_unset = field.default is False or field.default in (None, (), dataclasses.MISSING)
        shown = tyro.conf.arg(
            metavar=None if kind is bool else _placeholder(field.name, kind),
            help=docstrings.get(field.name),
            help_behavior_hint="" if is_unset else "(default: on)" if kind is bool else None,
        )
        if field.default is False and field.name not in negatable:
            notes.append(tyro.conf.FlagCreatePairsOff)
        # The field's own notes come last, so that they win.
        annotated = Annotated[kind, shown, *notes]  # type: ignore[valid-type]
        fields.append((field.name, annotated, dataclasses.field(default=field.default)))
    namespace = {"__doc__": flags.__doc__}
    return dataclasses.make_dataclass(
        flags.__name__, fields, bases=(flags,), namespace=namespace, frozen=True, kw_only=True
    )


def _field_docstrings(flags: type) -> dict[str, str]:
    """Each on one line, since tyro would keep the source's line breaks."""
    found = {}
    for owner in filter(dataclasses.is_dataclass, reversed(flags.__mro__)):
        definition = ast.parse(inspect.getsource(owner)).body[0]
        for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[name] = " ".join(text.split())
    return found


def _unwrapped(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) is Annotated else (hint,)


def _placeholder(name: str, hint: Any) -> str:
    kind = _unwrapped(hint)[0]
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return _placeholder(name, next(part for part in parts if part is not types.NoneType))
    if origin is tuple:
        return f"{_placeholder(name.removesuffix('s'), parts[0])} ..."
    if origin is Literal:
        return "{" + ",".join(parts) + "}"
    return _PLACEHOLDERS.get(kind, name.upper())
