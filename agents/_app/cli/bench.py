"""`bezique bench`: speed on this machine."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import tyro

import agents
from agents._app.cli.flags import read_flags
from agents._app.cli.screen import Screen
from agents._app.speed import sections
from agents._app.speed.sections import Figure
from bezique_env.errors import BeziqueError, MissingExtra, one_of

_TRAINING_SHARE = 20  # a shorter run would time little but its first updates


@dataclass(frozen=True)
class BenchFlags:
    """Measure the speed of the engine, the bots and the trainer on this machine.

    To compare learning methods, see bezique benchmark instead.

    Example: bezique bench presets bots --seconds 1
    """

    sections: tyro.conf.Positional[tuple[str, ...]] = ()
    """What to measure: any of presets, sizes, encodings, threads, bots, environment, training,
    start and memory. By default all are measured, which takes about a minute."""
    seconds: float = 0.5
    """How long each measurement lasts. The training section gets twenty times as long."""
    agents: tuple[str, ...] = ("random", "greedy", "heuristic")
    """The agents to time in the bots section."""
    json: bool = False
    """Print the figures as JSON."""


def main(arguments: Sequence[str]) -> None:
    options = read_flags(BenchFlags, "bench", arguments)
    plan, machine, screen = _plan(options), sections.machine(), Screen()
    say: Callable[..., None] = (lambda *_: None) if options.json else screen.say
    say(", ".join(f"{key} {value}" for key, value in machine.items()))
    measured: dict[str, list[dict[str, Any]]] = {}
    skipped = {}
    for section, figures in plan.items():
        say(f"\n{section}", "bold")
        try:
            for figure in figures:
                measured.setdefault(section, []).append(figure._asdict())
                digits = 0 if abs(figure.value) >= 100 else 1
                say(f"  {figure.name:<34}{figure.value:>12,.{digits}f} {figure.unit}")
        except (MissingExtra, BeziqueError, MemoryError) as error:
            if options.sections:
                raise
            # No torch, or too little memory for a million games, leaves the rest worth having.
            skipped[section] = str(error)
            print(f"  {section} is cut short: {error}", file=sys.stderr)
    if options.json:
        print(json.dumps({"machine": machine, "sections": measured, "skipped": skipped}, indent=2))


def _plan(options: BenchFlags) -> dict[str, Iterator[Figure]]:
    """Check every option, before anything is measured."""
    seconds = options.seconds
    if not 0 < seconds <= 600:
        raise BeziqueError(f"--seconds must be above 0 and at most 600, not {seconds:g}")
    every = {
        "presets": sections.presets(seconds),
        "sizes": sections.sizes(seconds),
        "encodings": sections.encodings(seconds),
        "threads": sections.threads(seconds),
        "bots": sections.bots(seconds, [agents.load(spec, seed=0) for spec in options.agents]),
        "environment": sections.environment(seconds),
        "training": sections.training(_TRAINING_SHARE * seconds),
        "start": sections.start(),
        "memory": sections.memory(),
    }
    chosen = [one_of("section", name, every) for name in options.sections or every]
    return {name: every[name] for name in chosen}
