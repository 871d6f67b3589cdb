"""`bezique evaluate`."""

import contextlib
import dataclasses
import json
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import tyro
from rich.console import Console

from agents.arena import evaluate
from agents.arena.result import show
from agents.arena.tournament import LOAD_LIMIT, SPRT_ERROR, TIME_LIMIT


@dataclasses.dataclass(frozen=True)
class EvaluateFlags:
    """Run a tournament on mirrored deals, and print ratings with 95% intervals."""

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT")]
    """Names, run folders, checkpoints, file.py:Class, folders of bots or exec:COMMAND. Put
    NAME= before one to name it. A user's bot runs with your rights."""
    rules: str = "two_player"
    """A preset, preset:key=value or a rules file."""
    deals: int | None = None
    """Mirrored deals per pairing: 1000, or at most 100000 with --sprt."""
    seed: int = 0
    """The same seed gives the same games."""
    episode: Literal["deal", "match"] = "deal"
    """Play single deals or whole matches."""
    against: Annotated[tuple[str, ...], tyro.conf.arg(metavar="AGENT ...")] = ()
    """A gauntlet: the agents play this field, and not each other."""
    checkpoints: bool = False
    """Enter every checkpoint of each run folder."""
    cross_play: bool = False
    """With partners, also enter each mixed pair."""
    same_deals: bool = False
    """Give every pairing the same mirrored deals, and report paired differences."""
    sealed: bool = False
    """Never show one shuffle twice to one process of a user's bot."""
    sprt: Annotated[float | None, tyro.conf.arg(metavar="ELO")] = None
    """Stop once the first agent is shown stronger than the second, or not this much stronger."""
    sprt_error: float = SPRT_ERROR
    """The chance of either wrong verdict."""
    jobs: int = 1
    """Processes to play in. The games do not depend on it."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Play on a running Ray cluster: HOST:PORT or auto."""
    time_limit: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = TIME_LIMIT
    """How long a user's bot may take over a move, or None."""
    load_limit: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = LOAD_LIMIT
    """How long it may take to load."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """A folder for games.csv, summary.json and report.html."""
    records: bool = False
    """Also keep every game's moves, in games.jsonl."""
    resume: bool = False
    """Go on with the tournament in --out."""
    extend: bool = False
    """Add agents or deals to the tournament in --out, playing only what is missing."""
    overwrite: bool = False
    """Replace the tournament in --out."""
    allow_changes: bool = False
    """Go on although an agent has changed since its stored games. The summary will say so."""
    json: bool = False
    """Print the summary as JSON, and nothing else."""


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str]) -> int:
    options = tyro.cli(
        EvaluateFlags,
        args=arguments,
        prog="bezique evaluate",
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    settings = dataclasses.asdict(options)
    del settings["json"]
    try:
        # A bot's prints must not spoil the results.
        with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            result = evaluate(**settings, progress=not options.json)
    except KeyboardInterrupt:
        if options.out:
            print("Stopped. To go on, run the same command with --resume.", file=sys.stderr)
        raise
    if options.json:
        print(json.dumps(result.summary, indent=2))
        return 0
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a file has room for long names
    show(result.summary, console)
    if options.out:
        print(f"Results are in {options.out}")
    return 0
