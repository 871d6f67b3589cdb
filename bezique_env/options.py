"""Settings as people type them: `key=value`. Rules, agents and flags all read a value here."""

import ast
import math
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from bezique_env.errors import BeziqueError, shown

_KEYWORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_MOST_DIGITS = 30


class Word(str):
    """A value that is still as it was typed, because a setting that takes text keeps it so."""


def pairs(items: Iterable[str], example: str) -> dict[str, Word]:
    """From `key=value` items. `example` shows one, for the error."""
    found: dict[str, Word] = {}
    for item in items:
        key, equals, word = (piece.strip() for piece in item.partition("="))
        if not equals:
            raise BeziqueError(f"expected key=value, not {shown(item)}, as in {example}")
        if key.lower() in map(str.lower, found):
            raise BeziqueError(f"{key!r} is set twice")
        found[key] = Word(word)
    return found


def value_of(word: str) -> object:
    """A truth value, None, a number or a Python literal such as a list; or else the text.

    A whole number may be written as 1e6 or 1_000_000. One with a point, such as 2.0, is a float.
    """
    if word.lower() in _KEYWORDS:
        return _KEYWORDS[word.lower()]
    with suppress(InvalidOperation, ValueError):
        number = Decimal(word)
        if math.isfinite(number):
            is_whole = number.adjusted() < _MOST_DIGITS and number == number.to_integral_value()
            has_point = "." in word and "e" not in word.lower()
            return int(number) if is_whole and not has_point else float(number)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(word)
    return str(word)
