"""Users' names and messages, kept as text wherever they are written."""

import os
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


def told_apart(names: Sequence[str], longest: int) -> list[str]:
    """Labels of so many letters at most. A long name keeps the part that is unlike the others."""

    def label(name: str) -> str:
        if len(name) <= longest:
            return name
        others = (other for other in names if other != name)
        shared = (len(os.path.commonprefix([name, other])) for other in others)  # noqa: RUF071
        start = min(max(max(shared, default=0) - longest // 2, 0), len(name) - longest)
        part = name[start : start + longest]
        part = f"…{part[1:]}" if start else part
        return f"{part[:-1]}…" if start + longest < len(name) else part

    labels = [label(name) for name in names]
    return [f"{one} ({n})" if labels.count(one) > 1 else one for n, one in enumerate(labels, 1)]
