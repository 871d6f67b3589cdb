"""`bezique analyse`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

import bezique_env as bz
from agents._app.cli.flags import read_flags
from agents._support.reports.pacing import Pace
from agents._support.reports.text import printable
from agents._support.runtime.pool import usable_cores
from agents.analysis import review, suite
from agents.analysis.games import KINDS, PHASES
from agents.analysis.judge import WORLDS, least_mistake, ranking
from bezique_env.errors import whole_number
from bezique_env.game.seat_position import Position

_POSITION_SUFFIXES = (".toml", ".json")


@dataclass(frozen=True)
class AnalyseFlags:
    """Estimate how many points each move of stored games lost against the best move.

    Given one position instead, estimate that for each of its legal actions.

    Example: bezique analyse runs/cup/games.jsonl --players greedy --worst 5
    """

    file: Annotated[tyro.conf.Positional[Path | None], tyro.conf.arg(metavar="[FILE]")] = None
    """A file of game records, such as bezique evaluate --records writes; or a position, in a file
    whose name ends in .toml or .json."""
    players: Annotated[tuple[str, ...], tyro.conf.arg(metavar="NAME ...")] = ()
    """Analyse only the moves of these players."""
    worlds: int = WORLDS
    """The number of determinizations (samples of the hidden cards) in which each action is tried.
    Four times as many halve the error."""
    seed: int = 0
    """Fixes the determinizations."""
    policy: Annotated[str | None, tyro.conf.arg(metavar="AGENT")] = None
    """The policy that plays on for every seat after the move. The default is pretrained."""
    beliefs: Annotated[str | None, tyro.conf.arg(metavar="FILE.py:FUNCTION")] = None
    """Sample the hidden cards from your own model instead of the shipped one."""
    worst: int = 10
    """The number of worst mistakes to list."""
    jobs: int | None = None
    """The number of processes to work in, by default one per core. The result does not depend on
    it."""
    suite: Annotated[str | None, tyro.conf.arg(metavar="AGENT")] = None
    """Instead of analysing a file, test this agent on the built-in positions whose best moves are
    proved."""
    json: bool = False
    """Print the result as JSON, and nothing else."""


def main(arguments: Sequence[str]) -> int:
    options = read_flags(AnalyseFlags, "analyse", arguments)
    if (options.file is None) == (options.suite is None):
        raise bz.BeziqueError("name a file of games or a position, or else give --suite AGENT")
    whole_number("worst", options.worst, 0, None)
    with contextlib.redirect_stdout(sys.stderr):  # a user's agent may print
        if options.file is None:
            result, show = _ask_suite(options), _show_suite
        elif _is_position(options.file):
            result, show = _price_position(options.file, options), _show_position
        else:
            result, show = _price_games(options.file, options), _show_games
    if options.json:
        print(json.dumps(result, indent=2))
    else:
        console = Console(highlight=False, markup=False, emoji=False)
        if not console.is_terminal:
            console.width = 200  # a file has room for long names
        show(result, options, console)
    return 0


def _is_position(path: Path) -> bool:
    """A file of records may be named .json too, but every record has decks."""
    suffix = path.suffix.lower()
    return suffix in _POSITION_SUFFIXES and (
        suffix == ".toml" or b'"decks"' not in path.read_bytes()
    )


def _price_games(path: Path, options: AnalyseFlags) -> dict[str, Any]:
    jobs = usable_cores() if options.jobs is None else options.jobs
    console = Console(stderr=True, highlight=False)
    pace = Pace(console)
    bar = Progress(console=console, transient=True, disable=not pace.is_live)
    task = bar.add_task("Pricing moves", total=None)

    def show(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if not pace.is_live and pace.is_due():
            console.print(f"{done:,} of {total:,} moves")

    with bar:
        return review(
            bz.records.read(path),
            options.players,
            options.worlds,
            options.seed,
            options.policy,
            jobs,
            show,
            options.beliefs,
        )


def _price_position(path: Path, options: AnalyseFlags) -> dict[str, Any]:
    position = Position.load(path)
    prices = ranking(position.view(), options.worlds, options.seed, options.policy, options.beliefs)
    return {
        "position": position.to_dict(),
        "costs": {
            one.action: {end: round(points, 2) for end, points in one.cost._asdict().items()}
            for one in prices
        },
        "reasons": {one.action: one.reason for one in prices if one.reason},
    }


def _ask_suite(options: AnalyseFlags) -> dict[str, Any]:
    moves = suite.ask(options.suite, options.seed)
    answers = [
        {"name": case.name, "best": case.best, "played": moves[case.name], "why": case.why}
        for case in suite.cases()
    ]
    right = sum(answer["played"] in answer["best"] for answer in answers)
    return {"agent": options.suite, "right": right, "positions": answers}


def _table(*headings: str, left: int = 1) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for number, heading in enumerate(headings):
        table.add_column(
            Text(heading), justify="left" if number < left else "right", overflow="fold"
        )
    return table


def _written(mean: float | None, low: float | None, high: float | None) -> str:
    if mean is None:
        return "-"
    return f"{mean:,.1f}" + ("" if high in (None, mean) else f" ± {high - mean:,.1f}")


def _show_games(result: dict[str, Any], options: AnalyseFlags, console: Console) -> None:
    players = result["players"]
    console.print(
        f"Points given up per deal in {result['rules']}, with 95% intervals over the deals\n"
    )
    table = _table("Player", "Deals", "Given up", "Mistakes")
    for name, one in players.items():
        counts = f"{one['deals']:,}", _written(**one["given_up"]), f"{one['mistakes']:,}"
        table.add_row(printable(name), *counts)
    console.print(table, "")
    for group, parts in (("by_phase", PHASES), ("by_kind", KINDS)):
        table = _table("Player", *(part.capitalize() for part in parts))
        for name, one in players.items():
            table.add_row(printable(name), *(_written(**one[group][part]) for part in parts))
        console.print(table, "")

    for note in _left_out(result):
        console.print(note)
    mistakes = sorted(
        (move for move in result["moves"] if move["mistake"]), key=lambda m: -m["cost"]
    )
    least = least_mistake(bz.Game(result["rules"]).rules)
    console.print(f"A mistake is a move that surely cost {least:,.1f} points or more.")
    if mistakes[: options.worst]:
        table = _table("Player", "Played", "Better", "Cost", "Game", "Deal", "Move", left=3)
        table.add_column("Why")
        for move in mistakes[: options.worst]:
            cost = _written(move["cost"], move["low"], move["high"])
            place = (str(move[key] + 1) for key in ("game", "deal", "index"))
            table.add_row(
                printable(move["player"]),
                move["action"],
                move["best"],
                cost,
                *place,
                move["reason"],
            )
        console.print("", table)


def _left_out(result: dict[str, Any]) -> Iterator[str]:
    if count := result["skipped_games"]:
        yield f"Records left out, because they repeat a game or hold no move: {count:,}."
    if (count := result["unfinished_deals"]) and result["finished_deals"]:
        yield f"Deals left out of the points, because they were not played to the end: {count:,}."
    elif count:
        yield "No deal was played to the end, so these are the points given up so far."


def _show_position(result: dict[str, Any], options: AnalyseFlags, console: Console) -> None:
    table = _table("Action", "Points given up", "95% interval")
    table.add_column("Why")
    for action, cost in result["costs"].items():
        interval = (
            f"{cost['low']:,.1f} to {cost['high']:,.1f}" if cost["low"] < cost["high"] else ""
        )
        table.add_row(action, f"{cost['mean']:,.1f}", interval, result["reasons"].get(action))
    console.print(table)


def _show_suite(result: dict[str, Any], options: AnalyseFlags, console: Console) -> None:
    for answer in result["positions"]:
        if answer["played"] not in answer["best"]:
            best = " or ".join(answer["best"])
            console.print(f"{answer['name']}: played {answer['played']}, not {best}.")
            console.print(f"{answer['why']}\n")
    console.print(f"{result['agent']} is right in {result['right']} of {len(result['positions'])}.")
