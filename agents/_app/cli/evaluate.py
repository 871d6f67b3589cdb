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

from agents._app.cli.flags import read_flags
from agents.arena import evaluate
from agents.arena.result import show
from agents.arena.tournament import LOAD_LIMIT, SPRT_ERROR, TIME_LIMIT


@dataclasses.dataclass(frozen=True)
class EvaluateFlags:
    """Run a tournament, and print each agent's strength with 95% intervals.

    Deals are mirrored: each is played from every seat, so that much luck cancels.

    Example: bezique evaluate random greedy heuristic --deals 200 --out runs/cup
    """

    agents: Annotated[tyro.conf.Positional[tuple[str, ...]], tyro.conf.arg(metavar="AGENT ...")]
    """The agents that play. Each is a built-in name such as heuristic or pretrained, a run folder,
    a checkpoint, your own bot as file.py:Class, a folder of bots, or a program as exec:COMMAND. Put
    NAME= before one to name it. A bot is code, and runs with your rights."""
    rules: str | None = None
    """The rules of the game: a preset such as two_player or mini, a preset with changes such as
    four_pack:players=3, or a TOML or JSON rules file. The default is the rules on which the agents
    were trained, or else two_player."""
    deals: int | None = None
    """The number of mirrored deals for each pairing of agents. The default is 1000. With --sprt it
    is an upper limit, by default 100000."""
    seed: int = 0
    """Fixes the deals and the agents' choices."""
    episode: Literal["deal", "match"] = "deal"
    """Whether a game is one deal of the cards, or a match of several deals up to the target
    score."""
    against: Annotated[tuple[str, ...], tyro.conf.arg(metavar="AGENT ...")] = ()
    """Play a gauntlet: the agents meet only these opponents, and not each other."""
    checkpoints: bool = False
    """Enter every checkpoint of each run folder, which gives its learning curve."""
    cross_play: bool = False
    """In a game of teams, also enter each pair of different agents as partners."""
    pairs: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME NAME ...")] = ()
    """In a game of teams, also enter these agents as partners, taken two at a time."""
    same_deals: bool = False
    """Give every pairing the same mirrored deals, and report the paired differences between
    agents."""
    sealed: bool = True
    """Give your bot a separate process for each seat, so that it cannot remember the other hand of
    a mirrored deal. A stored tournament goes on as it began."""
    sprt: Annotated[float | None, tyro.conf.arg(metavar="ELO")] = None
    """Run a sequential test between two agents. It stops as soon as the first is shown to be
    stronger than the second, or not to be this many Elo points stronger."""
    sprt_error: float = SPRT_ERROR
    """The probability of each kind of wrong verdict in the sequential test."""
    jobs: int = 1
    """The number of processes to play in. The results do not depend on it."""
    ray: Annotated[str | None, tyro.conf.arg(metavar="ADDRESS")] = None
    """Run on a Ray cluster that is already up, given as HOST:PORT or auto."""
    time_limit: Annotated[float | None, tyro.conf.arg(metavar="SECONDS")] = TIME_LIMIT
    """How long your own bot may take for one move. Give None for no limit."""
    load_limit: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = LOAD_LIMIT
    """How long your own bot may take to load."""
    out: Annotated[Path | None, tyro.conf.arg(metavar="DIR")] = None
    """Write games.csv, summary.json and report.html to this folder."""
    records: bool = False
    """Also write the moves of every game to games.jsonl in --out, and the prompts and answers of
    language models to transcripts.jsonl."""
    resume: bool = False
    """Continue the interrupted tournament in --out."""
    extend: bool = False
    """Add agents or deals to the tournament in --out, and play only the games that are missing."""
    overwrite: bool = False
    """Replace the tournament in --out."""
    allow_changes: bool = False
    """Resume or extend even though an agent has changed since it played. The change is noted in the
    summary."""
    json: bool = False
    """Print the summary as JSON, and nothing else."""


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: Sequence[str]) -> int:
    options = read_flags(EvaluateFlags, "evaluate", arguments)
    settings = dataclasses.asdict(options)
    del settings["json"]
    settings["pairs"] = [options.pairs[n : n + 2] for n in range(0, len(options.pairs), 2)]
    if options.sealed and "--sealed" not in arguments:
        del settings["sealed"]  # which leaves it to a stored tournament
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
