"""Positions whose answers can be proved, most of them far from usual play."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agents.loading import load
from bezique_env.game.seat_position import Position

__all__ = ["Case", "ask", "cases"]


class Case(NamedTuple):
    """A position, the actions that are best in it, and the proof."""

    name: str
    position: Position
    best: tuple[str, ...]
    why: str


@cache
def cases() -> tuple[Case, ...]:
    """The suite."""
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    found = []
    for name, table in tables.items():
        best, why = tuple(table.pop("best").split()), " ".join(table.pop("why").split())
        found.append(Case(name, Position.from_dict(table), best, why))
    return tuple(found)


def ask(agent: object, seed: int | None = 0) -> dict[str, str]:
    """What an agent, or whatever else `agents.load` takes, plays in each case, by its name."""
    player = load(agent, seed)
    return {case.name: player.choose(case.position.view()) for case in cases()}
