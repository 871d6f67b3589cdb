"""The `bezique` command. Each subcommand is a module here with a `main(arguments)`."""

import errno
import importlib
import io
import os
import sys
from collections.abc import Sequence

from bezique_env import __version__
from bezique_env.errors import BeziqueError, MissingExtra, did_you_mean

COMMANDS = {
    "train": "Train a policy by self-play.",
    "evaluate": "Run a tournament between agents.",
    "experiment": "Train several configurations over seeds, and compare them.",
    "benchmark": "Compare your method with reference results on a fixed task.",
    "exploit": "Measure how much a best response wins against an agent.",
    "analyse": "Estimate how many points each move of stored games lost.",
    "play": "Play against an agent, in the terminal or in a browser.",
    "study": "Measure how people scored against an agent.",
    "replay": "Watch a stored game.",
    "serve": "Let another program ask an agent for moves.",
    "bench": "Measure speed on this machine.",
}
_HELP = """usage: bezique COMMAND [OPTIONS]

Train, compare and play against agents for the card game Bezique.

Example: bezique evaluate random greedy heuristic

{commands}

bezique COMMAND --help lists a command's options.
bezique --version prints the version."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, turning a user's mistake into one line and exit status 2."""
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        # A name that the console's code page lacks is shown as an escape, as in Python's errors.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        if command in ("-h", "--help"):
            listed = "\n".join(f"  {name:<12}{job}" for name, job in COMMANDS.items())
            print(_HELP.format(commands=listed))
        elif command == "--version":
            print(__version__)
        elif command in COMMANDS:
            return importlib.import_module(f"{__name__}.{command}").main(rest) or 0
        else:
            raise BeziqueError(f"unknown command {command!r}: {did_you_mean(command, COMMANDS)}")
    except (BeziqueError, MissingExtra, OSError) as error:
        if not _is_broken_pipe(error):
            print(f"error: {error}", file=sys.stderr)
            return 2
        # The reader has left, as `head` does; stop Python complaining at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _is_broken_pipe(error: Exception) -> bool:
    """Windows calls it an invalid argument, so there the output is tried once more."""
    if os.name == "nt" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        try:
            print(flush=True)
        except OSError:
            return True
    return isinstance(error, BrokenPipeError)
