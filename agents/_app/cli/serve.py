"""`bezique serve`."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import tyro

from agents._app.cli.flags import read_flags
from agents._support.protocol.server import serve
from agents._support.references.spec import parse
from agents._support.runtime.process import take_standard_streams
from agents.arena.players import warm_up
from agents.loading import load
from agents.policy import Policy
from bezique_env import Rules
from bezique_env.errors import whole_number


@dataclasses.dataclass(frozen=True)
class ServeFlags:
    """Let another program ask an agent for moves, over standard input and output.

    Views go in and moves come out as JSON Lines. See docs/protocol.md.

    Example: bezique serve pretrained --seed 0
    """

    agent: Annotated[tyro.conf.Positional[str], tyro.conf.arg(metavar="AGENT")]
    """The agent that answers: a built-in name such as heuristic or pretrained, a run folder, a
    checkpoint, or your own bot as file.py:Class."""
    seed: int | None = None
    """Fixes the agent's choices, until a line of input gives another seed."""


def main(arguments: Sequence[str]) -> int:
    options = read_flags(ServeFlags, "serve", arguments)
    seed = None if options.seed is None else whole_number("seed", options.seed, 0, None)
    requests, replies = take_standard_streams()
    agent = load(options.agent, seed)
    if not parse(options.agent).runs_code:
        warm_up(agent, (agent.trained_on if isinstance(agent, Policy) else None) or Rules())
        agent.reset(seed)
    serve(agent, requests, replies)
    return 0
