"""`bezique serve`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from agents.arena.players import warm_up
from agents.loading import is_user_code, load
from agents.protocol.process import take_standard_streams
from agents.protocol.server import serve
from bezique_env import Rules
from bezique_env.errors import whole_number


@dataclasses.dataclass(frozen=True)
class Options:
    """Answer views on standard input with an agent's moves, as JSON Lines: docs/protocol.md."""

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
    """A name, a run folder, a checkpoint or file.py:Class."""
    seed: int | None = None
    """Fixes the agent's choices, until a line gives another seed."""


def main(arguments: Sequence[str]) -> int:
    options = tyro.cli(Options, args=arguments, prog="bezique serve")
    seed = None if options.seed is None else whole_number("seed", options.seed, 0, None)
    requests, replies = take_standard_streams()
    agent = load(options.agent, seed)
    if not is_user_code(options.agent):
        warm_up(agent, getattr(agent, "trained_on", None) or Rules())
        agent.reset(seed)
    serve(agent, requests, replies)
    return 0
