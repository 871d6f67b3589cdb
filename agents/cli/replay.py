"""`bezique replay`: a stored game in the terminal, as a page or as a GIF."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

import agents
from agents.cli.screen import Screen
from bezique_env import Agent, BeziqueError, records, render
from bezique_env.errors import require, whole_number
from bezique_env.records import Record
from bezique_env.render.opinions import opinion_of
from bezique_env.render.scene import seat_names
from bezique_env.render.story import Frame, frames_of

_KEYS = "Enter: next, b: back, a number: go there, e: end, q: quit"


@dataclass(frozen=True)
class Options:
    """Watch a stored game: step through it here, or write a page or a GIF."""

    record: tyro.conf.Positional[Path]
    """A file of game records."""
    game: int | None = None
    """Which of the file's games, counting from 1. The first by default."""
    list: bool = False
    """List the file's games instead."""
    seat: int | None = None
    """Show only what this seat sees. All hands are open by default."""
    policy: str | None = None
    """An agent whose probabilities and value, or choice, are shown at each move."""
    out: Path | None = None
    """Write this .html or .gif file."""
    overwrite: bool = False
    """Let --out replace an existing file."""


def main(arguments: Sequence[str]) -> None:
    config = (tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone)
    options = tyro.cli(Options, args=arguments, prog="bezique replay", config=config)
    screen = Screen()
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
    if options.out:
        content = _rendered(record, options.out.suffix.lower(), options.seat, policy)
        options.out.parent.mkdir(parents=True, exist_ok=True)
        options.out.write_bytes(content)
        screen.say(f"wrote {options.out}")
    else:
        _step_through(record, options.seat, policy, screen)


def _summary(record: Record) -> str:
    names = " v ".join(seat_names(record.players, record.rules.players))
    scores = " to ".join(map(str, record.result.scores))
    return f"{record.rules.name}, {names}: {scores}{'' if record.result.over else ', unfinished'}"


def _check_out(out: Path, options: Options) -> None:
    if out.suffix.lower() not in (".html", ".htm", ".gif"):
        raise BeziqueError(f"--out must end in .html or .gif, not {out.name!r}")
    if out.suffix.lower() == ".gif" and options.policy:
        raise BeziqueError("a GIF cannot show --policy: write an .html page instead")
    if out.exists() and out.samefile(options.record):
        raise BeziqueError(f"{out} is the record itself: choose another --out")
    if out.exists() and not options.overwrite:
        raise BeziqueError(f"{out} exists: choose another --out, or pass --overwrite")


def _pick(games: Iterator[Record], options: Options, screen: Screen) -> Record:
    wanted = 1 if options.game is None else whole_number("--game", options.game, 1, None)
    count = 0
    for count, record in enumerate(games, 1):
        if count == wanted:
            if options.game is None and _has_more(games):
                screen.say("This is the first of several games: see --list and --game.")
            return record
    raise BeziqueError(f"there is no game {wanted} in {options.record}, which holds {count}")


def _has_more(games: Iterator[Record]) -> bool:
    try:
        return next(games, None) is not None
    except BeziqueError:
        return True  # a damaged later game is no reason to withhold this one


def _rendered(record: Record, suffix: str, seat: int | None, policy: Agent | None) -> bytes:
    if suffix != ".gif":
        return render.replay_page(record, seat=seat, policy=policy).encode()
    require("reports", "PIL")
    from bezique_env.render.animation import animate

    return animate([frame.scene(record.players, seat) for frame in frames_of(record, seat)])


def _step_through(record: Record, seat: int | None, policy: Agent | None, screen: Screen) -> None:
    frames = frames_of(record, seat, screen.spell)

    def show(frame: Frame) -> None:
        screen.show(frame.scene(record.players, seat))
        screen.say(frame.told)
        mover = frame.game.to_move
        if policy and frame.action and seat in (None, mover):
            screen.show_opinion(policy.name, opinion_of(policy, frame.game.view(mover)))

    if not _is_interactive():
        for frame in frames:
            show(frame)
        return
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
