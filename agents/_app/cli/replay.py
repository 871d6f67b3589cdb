"""`bezique replay`: a stored game in the terminal, as a page or as a GIF."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import tyro
from rich.console import Console
from rich.progress import Progress

import agents
from agents._app.cli.flags import read_flags
from agents._app.cli.screen import Screen, plain_warnings
from agents._support.statistics.estimates import Estimate
from bezique_env import Agent, BeziqueError, records, render
from bezique_env.errors import require, whole_number
from bezique_env.files import write_atomically
from bezique_env.records import Record
from bezique_env.render.opinions import opinions_in
from bezique_env.render.scene import seat_names, side_names
from bezique_env.render.story import Frame, each_frame

_KEYS = "Enter: next, b: back, a number: go there, e: end, q: quit"
_MOST_IN_A_GIF = 1_500  # moves; its encoder holds every frame, at half a megabyte each

Prices = list[dict[str, Any]]


@dataclass(frozen=True)
class ReplayFlags:
    """Watch a stored game in the terminal, or write it as a web page or a GIF.

    Example: bezique replay runs/cup/games.jsonl --game 2 --out game.html
    """

    record: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="FILE")]
    """A file of game records, such as bezique play or bezique evaluate --records writes."""
    game: int | None = None
    """Which of the file's games to show, counting from 1. The default is the first."""
    list: bool = False
    """List the file's games instead of showing one."""
    seat: int | None = None
    """Show only what this seat sees, counting from 0. By default all hands are open."""
    policy: Annotated[str | None, tyro.conf.arg(metavar="AGENT")] = None
    """At each move, show what this agent would play. For a policy, show its probabilities and its
    value."""
    mistakes: bool = False
    """Analyse every move, or only those of --seat, and mark the mistakes. This takes some seconds
    per deal."""
    out: Path | None = None
    """Write the game to this .html or .gif file."""
    overwrite: bool = False
    """Let --out replace an existing file."""


@plain_warnings()
def main(arguments: Sequence[str]) -> None:
    options = read_flags(ReplayFlags, "replay", arguments, tyro.conf.DisallowNone)
    out = options.out and options.out.expanduser()
    options, screen = replace(options, record=options.record.expanduser(), out=out), Screen()
    if options.list:
        for number, record in enumerate(records.read(options.record), 1):
            screen.say(f"{number:>4}  {_summary(record)}")
        return
    if options.out:
        _check_out(options.out, options)
    record = _pick(records.read(options.record), options, screen)
    policy = None if options.policy is None else agents.load(options.policy, seed=0)
    if policy:
        policy.check_rules(record.rules)
    if options.seat is not None:
        whole_number("--seat", options.seat, 0, record.rules.players - 1)
    prices = _prices(record, options.seat) if options.mistakes else None
    if not out:
        _step_through(record, options.seat, policy, prices or [], screen)
        return
    if out.suffix.lower() == ".gif":
        content = _gif(record, options.seat)
    else:
        page = render.replay_page(record, seat=options.seat, policy=policy, prices=prices)
        content = page.encode()
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out.resolve(), content)
    screen.say(f"wrote {out}")


def _summary(record: Record) -> str:
    result, names = record.result, seat_names(record.players, record.rules.players)
    sides, scores = side_names(names, record.rules), " to ".join(map(str, result.scores))
    ahead = [side for side, score in enumerate(result.scores) if score == max(result.scores)]
    if result.forfeited_by is not None:
        outcome = f"forfeited by {sides[result.forfeited_by]}, at {scores}"
    elif not result.over:
        outcome = f"{scores}, unfinished"
    elif result.winner is None:
        outcome = f"{scores}, a draw"
    else:  # the last trick or the brisques may have decided against the scores
        outcome = scores if ahead == [result.winner] else f"{scores}, won by {sides[result.winner]}"
    return f"{record.rules.name}, {' v '.join(sides)}: {outcome}"


def _check_out(out: Path, options: ReplayFlags) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".gif"):
        raise BeziqueError(f"--out must end in .html or .gif, not {out.name!r}")
    if out.suffix.lower() == ".gif" and (options.policy or options.mistakes):
        raise BeziqueError("a GIF cannot show --policy or --mistakes: write an .html page instead")
    if out.exists() and out.samefile(options.record):
        raise BeziqueError(f"{out} is the record itself: choose another --out")
    if out.exists() and not options.overwrite:
        raise BeziqueError(f"{out} exists: choose another --out, or pass --overwrite")


def _pick(games: Iterator[Record], options: ReplayFlags, screen: Screen) -> Record:
    wanted = 1 if options.game is None else whole_number("--game", options.game, 1, None)
    number = 0
    for number, record in enumerate(games, 1):
        if number == wanted:
            if options.game is None and _has_more(games):
                screen.say("This is the first of several games: see --list and --game.")
            return record
    raise BeziqueError(f"there is no game {wanted} in {options.record}, which holds {number}")


def _has_more(games: Iterator[Record]) -> bool:
    try:
        return next(games, None) is not None
    except BeziqueError:
        return True  # a damaged later game is no reason to withhold this one


def _prices(record: Record, seat: int | None) -> Prices:
    from agents.analysis import price_moves

    prices = []
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("pricing", total=len(record.actions))
        for move in price_moves(record, seats=None if seat is None else [seat]):
            prices.append(move.to_dict())
            progress.update(task, completed=prices[-1]["index"])
    return prices


def _gif(record: Record, seat: int | None) -> bytes:
    require("reports", "PIL")
    from bezique_env.render.animation import animate

    if len(record.actions) > _MOST_IN_A_GIF:
        raise BeziqueError(
            f"a GIF holds at most {_MOST_IN_A_GIF:,} moves, and this game has "
            f"{len(record.actions):,}: write an .html page instead"
        )
    return animate([frame.scene(record.players, seat) for frame in each_frame(record, seat)])


def _step_through(
    record: Record, seat: int | None, policy: Agent | None, prices: Prices, screen: Screen
) -> None:
    mistakes = {price["index"]: price for price in prices if price["mistake"]}
    opinion_at = policy and opinions_in(record, policy)

    def show(frame: Frame) -> None:
        screen.show(frame.scene(record.players, seat))
        screen.say(frame.told)
        mover = frame.game.to_move
        if policy and opinion_at and frame.action and seat in (None, mover):
            screen.show_opinion(policy.name, opinion_at(frame))
        if price := mistakes.get(frame.index):
            cost = Estimate(price["cost"], price["low"], price["high"])
            screen.say(f"mistake: {screen.verdict(price['action'], price['best'], cost)}", "yellow")
            if reason := price.get("reason"):
                screen.say(f"  {reason}")

    if not _is_interactive():
        for frame in each_frame(record, seat, screen.spell):
            show(frame)
        return
    frames = list(each_frame(record, seat, screen.spell))
    at: int | None = 0
    while at is not None:
        show(frames[at])
        at = _next_position(at, len(frames) - 1, screen)


def _is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def _next_position(at: int, last: int, screen: Screen) -> int | None:
    """Where the viewer wants to go, or None to leave."""
    while (typed := screen.ask(f"[{at}/{last}] {_KEYS} > ")) is not None:
        word = typed.lower()
        if word in ("q", "quit") or (not word and at == last):
            break
        steps = {"": at + 1, "b": max(at - 1, 0), "e": last}
        if word in steps:
            return steps[word]
        if re.fullmatch(r"[0-9]{1,9}", word) and int(word) <= last:
            return int(word)
        screen.say(f"{typed!r} is neither a command nor a position from 0 to {last}", "yellow")
    return None
