"""Users' names and messages, kept as text wherever they are written."""

import textwrap
from collections.abc import Sequence

from bezique_env.rules.phrases import listed


def csv_cell(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    return cell if cell[1:].replace(".", "").isdecimal() else f"'{cell}"


def printable(text: str) -> str:
    """With no control codes, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def some_of(names: Sequence[str], last_word: str = "or", most: int = 3) -> str:
    """Some names in a sentence, as in "a, b or c". Of more than `most`, only the first is given."""
    shown = names if len(names) <= most else [names[0], f"{len(names) - 1:,} others"]
    return listed(shown, last_word)


def wrapped(name: str, width: int) -> str:
    """A whole name, on lines of about equal length, for a chart."""
    lines = -(-len(name) // width) or 1
    return "\n".join(textwrap.wrap(name, min(-(-len(name) // lines) + 3, width)))
