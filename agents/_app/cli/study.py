"""`bezique study`: people's lead over an agent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro
from rich.cells import cell_len, set_cell_size

from agents._app.cli.flags import read_flags
from agents._app.cli.screen import Screen, plain_warnings
from agents._app.play.study import summarise
from agents._app.web import FOLDER
from bezique_env.render.scene import seat_names

_TOTAL = "everybody"


@dataclass(frozen=True)
class StudyFlags:
    """Measure how people scored against an agent in the games of bezique play.

    Each person's lead is given in points per deal, with a 95% interval.

    Example: bezique study runs/web
    """

    games: tyro.conf.Positional[tuple[Path, ...]] = (FOLDER,)
    """Folders of saved games, or the files themselves."""
    json: bool = False
    """Print the result as JSON instead of a table."""


@plain_warnings()
def main(arguments: Sequence[str]) -> None:
    options = read_flags(StudyFlags, "study", arguments)
    groups = summarise(options.games)
    if options.json:
        print(json.dumps({"format": "bezique-study", "version": 1, "groups": groups}, indent=2))
    else:
        Screen().say("\n\n".join("\n".join(_lines(group)) for group in groups))


def _lines(group: dict[str, Any]) -> list[str]:
    people = group["people"]
    names = [
        f"{name} (a person)" if name.casefold() == _TOTAL else name
        for name in seat_names([person["name"] for person in people], len(people))
    ]
    width = max(map(cell_len, [*names, _TOTAL]))

    def row(name: str, figures: dict[str, Any]) -> str:
        abandoned = figures["unfinished"] + figures["unplayed"]
        counts = f"{figures['deals']:>7}{figures['hinted']:>8}{abandoned:>11}"
        return f"{set_cell_size(name, width)}{counts}  {_spelt(figures['lead'])}"

    version = f" (version {group['agent_version']})" if group["agent_version"] else ""
    version += f" (fingerprint {group['fingerprint'][:8]})" if group["fingerprint"] else ""
    heading = f"{'':<{width}}  deals  hinted  abandoned  lead"
    lines = [
        f"{group['rules']}, against {group['agent']}{version}: points per deal, with 95% intervals",
        *_abandoned(group),
        heading,
        *map(row, names, people),
        "-" * len(heading),
        row(_TOTAL, group),
    ]
    if sum(person["deals"] > 0 for person in people) > 1:
        lines.append(f"With each person as one sample: {_spelt(group['lead_by_person'])}")
    if group["hinted"]:
        lines.append("Deals with a hint are not in the lead.")
    if count := group["other_agent"]:
        lines.append(f"Left out, since the opponent changed in mid-game: {count:,} of the deals.")
    if count := group["copies"]:
        lines.append(f"Left out, as copies of games that are counted: {count:,}.")
    return lines


def _abandoned(group: dict[str, Any]) -> list[str]:
    """Above the figures, since people who leave their bad deals raise them."""
    halfway, unplayed = group["unfinished"], group["unplayed"]
    if not (count := halfway + unplayed):
        return []
    dealt = count + group["deals"] + group["hinted"] + group["other_agent"]
    lines = [
        f"ABANDONED, or still in play: {count:,} of {dealt:,} deal{'s' * (dealt != 1)}. "
        "The lead leaves these out, so it may flatter the people."
    ]
    if halfway:
        lead = group["unfinished_lead"]
        lines.append(f"  {halfway:,} left half-way, with the person's lead at {lead:+.0f} per deal")
    if unplayed:
        lines.append(f"  {unplayed:,} left before the person's first move")
    return lines


def _spelt(lead: dict[str, Any] | None) -> str:
    if lead is None:
        return "none yet"
    if lead["high"] is None:
        return f"{lead['mean']:+.0f} (too few for an interval)"
    return f"{lead['mean']:+.0f} ({lead['low']:+.0f} to {lead['high']:+.0f})"
