"""`bezique study`: people's lead over an agent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

from agents.cli.screen import Screen
from agents.play.study import summarise
from agents.web import FOLDER
from bezique_env.render.scene import seat_names


@dataclass(frozen=True)
class StudyFlags:
    """Give people's lead over the agent, in points a deal, from the games of bezique play."""

    games: tyro.conf.Positional[tuple[Path, ...]] = (FOLDER,)
    """Folders of saved games, or their files."""
    json: bool = False
    """Print JSON instead."""


def main(arguments: Sequence[str]) -> None:
    config = (tyro.conf.FlagCreatePairsOff,)
    options = tyro.cli(StudyFlags, args=arguments, prog="bezique study", config=config)
    groups = summarise(options.games)
    if options.json:
        print(json.dumps({"format": "bezique-study", "version": 1, "groups": groups}, indent=2))
    else:
        Screen().say("\n\n".join("\n".join(_lines(group)) for group in groups))


def _lines(group: dict[str, Any]) -> list[str]:
    people = group["people"]
    names = seat_names([person["name"] for person in people], len(people))
    rows = [*zip(names, people, strict=True), ("everybody", group)]
    width = max(len(name) for name, _ in rows)
    version = f" (version {group['agent_version']})" if group["agent_version"] else ""
    version += f" (fingerprint {group['fingerprint'][:8]})" if group["fingerprint"] else ""
    lines = [
        f"{group['rules']}, against {group['agent']}{version}: points a deal, with 95% intervals",
        f"{'':<{width}}  deals  hinted  unfinished  lead",
        *(
            f"{name:<{width}}{row['deals']:>7}{row['hinted']:>8}{row['unfinished']:>12}  "
            + _spelt(row["lead"])
            for name, row in rows
        ),
    ]
    if sum(person["deals"] > 0 for person in people) > 1:
        lines.append(f"With each person as one sample: {_spelt(group['lead_by_person'])}")
    if group["hinted"] or group["unfinished"]:
        lines.append("Hinted and unfinished deals are not in the lead.")
    if count := group["other_agent"]:
        lines.append(f"Left out, since the opponent changed in mid-game: {count:,} of the deals.")
    return lines


def _spelt(lead: dict[str, Any] | None) -> str:
    if lead is None:
        return "none yet"
    if lead["high"] is None:
        return f"{lead['mean']:+.0f} (one deal gives no interval)"
    return f"{lead['mean']:+.0f} ({lead['low']:+.0f} to {lead['high']:+.0f})"
