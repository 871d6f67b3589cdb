"""`bezique play`: a person against an agent, in the terminal or in a browser."""

import contextlib
import sys
import threading
import webbrowser
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import tyro

from agents._app import web
from agents._app.cli.flags import read_flags
from agents._app.cli.screen import Screen, plain_warnings
from agents._app.cli.terminal_game import TerminalGame
from agents._app.play.saved_game import SaveFile, Seating, read_saved
from agents._app.play.sitting import seated
from agents._app.web.lobby import Terms
from agents._support.references.spec import parse
from agents.loading import rules_for
from bezique_env import Agent, BeziqueError, Game, Rules
from bezique_env.errors import require, whole_number
from bezique_env.files import shell_word
from bezique_env.records import Record

_USUAL = Seating("champion", 0, None)
_PORT = 8000


@dataclass(frozen=True)
class PlayFlags:
    """Play against an agent, in the terminal or in a browser.

    The agent takes every other seat, and the game is saved as you go.

    Example: bezique play heuristic --web --episode deal
    """

    agent: Annotated[tyro.conf.Positional[str | None], tyro.conf.arg(metavar="[AGENT]")] = None
    """Your opponent: a built-in name such as heuristic or pretrained, a run folder, a checkpoint,
    or your own bot as file.py:Class. The default is champion, the shipped policy with search."""
    rules: str | None = None
    """The rules of the game: a preset such as two_player or mini, a preset with changes such as
    four_pack:players=3, or a TOML or JSON rules file. The default is the rules on which the
    opponent was trained, or else two_player."""
    episode: Literal["match", "deal"] | None = None
    """Whether to play a match of several deals up to the target score, which is the default, or one
    deal."""
    seat: int | None = None
    """Your seat, counting from 0. The default is 0."""
    seed: int | None = None
    """Fixes the deals and the agent's choices."""
    save: Path | None = None
    """A new file to save the game in, by default runs/play/game-N.jsonl. With --web it is the
    folder for everybody's games, by default runs/web."""
    resume: Path | None = None
    """Continue the game that is saved in this file, in the terminal."""
    no_hints: bool = False
    """Do not offer hints."""
    no_review: bool = False
    """Do not show your mistakes after each deal."""
    web: bool = False
    """Play in a browser. Several visitors can play at once, each with their own games."""
    port: int | None = None
    """With --web: the port to listen on. The default is 8000, and 0 takes any free port."""
    host: str | None = None
    """With --web: the address to listen on, such as 0.0.0.0. Visitors then need the secret in the
    printed link. By default only this machine can connect."""
    no_browser: bool = False
    """With --web: print the link without opening a browser."""


@plain_warnings()
def main(arguments: Sequence[str]) -> None:
    options = read_flags(PlayFlags, "play", arguments, tyro.conf.DisallowNone)
    save, resume = (path and path.expanduser() for path in (options.save, options.resume))
    options = replace(options, save=save, resume=resume)
    if options.web:
        _serve(options)
        return
    if options.port is not None or options.host is not None or options.no_browser:
        raise BeziqueError("--port, --host and --no-browser need --web")
    if resume:
        start, seating, file = _resumed(resume, options)
    else:
        start, file = _new_game(options), SaveFile(save)
        seating = _overridden(_USUAL, options, start.rules)
    TerminalGame(start, seating, file, not options.no_hints, not options.no_review).run()


def _new_game(options: PlayFlags) -> Record:
    rules = rules_for([options.agent] if options.agent else [], options.rules)
    episode = options.episode or "match"
    return Record.from_game(Game(rules, options.seed, episode=episode))


def _overridden(seating: Seating, options: PlayFlags, rules: Rules) -> Seating:
    given = {name: getattr(options, name) for name in ("agent", "seat", "seed")}
    seating = replace(seating, **{name: one for name, one in given.items() if one is not None})
    whole_number("--seat", seating.seat, 0, rules.players - 1)
    return seating


def _resumed(path: Path, options: PlayFlags) -> tuple[Record, Seating, SaveFile]:
    if options.rules or options.episode:
        raise BeziqueError("a saved game keeps its own --rules and --episode")
    record, saved = read_saved(path)
    if record.result.over:
        raise BeziqueError(f"that game is over: watch it with bezique replay {shell_word(path)}")
    if saved and options.agent is None and parse(saved.agent).runs_code:
        # A record may come from anybody, so it never chooses code to run.
        raise BeziqueError(f"the opponent was {saved.agent!r}, which is code: name it to run it")
    in_place = saved and (not options.save or options.save.resolve() == path.resolve())
    file = SaveFile(path, resumed=True) if in_place else SaveFile(options.save)
    return record, _overridden(saved or _USUAL, options, record.rules), file


def _serve(options: PlayFlags) -> None:
    require("web", "starlette", "uvicorn")
    from agents._app.web.server import listening

    if options.resume:
        raise BeziqueError("--web needs no --resume: it takes up the games in its --save folder")
    folder = options.save or web.FOLDER
    if folder.is_file():
        raise BeziqueError(f"with --web, --save names a folder, and {folder} is a file")
    if options.host is not None and not options.host.strip():
        raise BeziqueError("--host needs an address, such as 0.0.0.0")
    port = whole_number("--port", _PORT if options.port is None else options.port, 0, 65_535)
    start = _new_game(options)
    whole = folder.absolute()  # a user's bot may change the working folder
    # The bot's trial is made now, so that the first visitor does not wait for it.
    seating, agent = seated(_overridden(_USUAL, options, start.rules), start.rules)
    agent.check_rules(start.rules)
    terms = Terms(start.rules, start.episode, seating, not options.no_hints, not options.no_review)

    screen = Screen()
    with listening(whole, terms, options.host, port) as server:
        _warm_up(None if parse(seating.agent).runs_code else agent, terms)
        screen.say(f"The table is at {server.link}", "bold")
        screen.say(f"Games against {agent.name} are saved in {folder}. Ctrl-C stops the server.")
        if sys.stdout.isatty() and options.host is None and not options.no_browser:
            threading.Thread(target=webbrowser.open, args=[server.link], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.run()
    screen.say("\nStopped. The same command takes up every game where it stands.")
    screen.say(f"For the people's lead: bezique study {shell_word(folder)}")


def _warm_up(agent: Agent | None, terms: Terms) -> None:
    """Ask once early and once late in a deal, so that no visitor waits for a compiler."""
    from agents.analysis import analyse

    game = Game(terms.rules, episode="deal")
    for cards_left in (4 * terms.rules.hand_size, terms.rules.hand_size):
        while len(terms.rules.deck) - len(game.played) > cards_left:
            game.play(game.legal()[0])
        if not game.over:
            view = game.view(game.to_move)
            if agent:
                agent.choose(view)
            if terms.hints or terms.review:
                analyse(view, worlds=2)
