"""The errors that a user's mistake raises."""

import difflib
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from numbers import Integral
from pathlib import Path, PurePath

import psutil

_LONGEST_SHOWN = 200


class BeziqueError(ValueError):
    """Bad input. The message names the cause, and nothing has changed."""


class RulesError(BeziqueError):
    """Settings that make no playable game."""


class IllegalAction(BeziqueError):
    """An action that the rules forbid now, or that does not exist."""


class RecordError(BeziqueError):
    """A stored game that cannot be read or does not follow its rules."""


class MissingExtra(ImportError):
    """An optional part of the project is not installed."""


def require(extra: str, *modules: str) -> None:
    """Call before importing modules that only an extra installs."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtra(
                f'this needs {module}: in the project\'s folder, run pip install ".[{extra}]"'
            )


def shown(value: object) -> str:
    """A user's value for a message: its `repr`, cut short if it is long."""
    try:
        text = repr(value)
    except ValueError:  # Python refuses to write out an int of thousands of digits
        return "a number too long to print"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def did_you_mean(word: object, choices: Collection[str]) -> str:
    """The tail of an error message: the nearest choice, or all of them."""
    spellings = {choice.lower(): choice for choice in choices}
    text = str(word) if isinstance(word, str | PurePath) else shown(word)
    close = difflib.get_close_matches(text[:_LONGEST_SHOWN].lower(), spellings, n=1)
    if close:
        return f"did you mean {spellings[close[0]]!r}?"
    return f"choose from {', '.join(choices)}"


def one_of(
    name: str, value: object, choices: Collection[str], error: type[BeziqueError] = BeziqueError
) -> str:
    """Return the choice that `value` spells, in any letter case."""
    if type(value) is str and value in choices:
        return value
    word = value.strip().lower().replace("-", "_") if isinstance(value, str) else None
    if word is None or word not in choices:
        raise error(f"unknown {name} {shown(value)}: {did_you_mean(value, choices)}")
    return word


def whole_number(
    name: str, value: object, low: int, high: int | None, error: type[BeziqueError] = BeziqueError
) -> int:
    """Return `value` as an int within the bounds, which are inclusive."""
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        raise error(f"{name} must be a whole number, not {shown(value)}")
    number = int(value)
    if number < low or (high is not None and number > high):
        bounds = f"at least {low:,}" if high is None else f"from {low:,} to {high:,}"
        given = f"{number:,}" if abs(number) < 10**30 else "a number of over 30 digits"
        raise error(f"{name} must be {bounds}, not {given}")
    return number


def check_memory(count: int, things: str, bytes_each: int) -> None:
    """Refuse more `things` than fit in half the memory: temporary arrays need the rest."""
    allowed = _memory() // 2
    if count * bytes_each > allowed:
        if count > 10**30:  # too many to write out, or for a float to hold
            whole_number(f"the number of {things}", count, 0, allowed // bytes_each)
        raise BeziqueError(
            f"{count:,} {things} need {count * bytes_each / (1 << 30):,.1f} GiB, over half of this "
            f"machine's {_memory() / (1 << 30):,.1f} GiB: use at most {allowed // bytes_each:,}"
        )


@cache
def _memory() -> int:
    """The machine's, or a container's limit if that is less."""
    limit = Path("/sys/fs/cgroup/memory.max")
    words = limit.read_text().split() if limit.is_file() else []
    return min([psutil.virtual_memory().total, *(int(word) for word in words if word.isdigit())])
