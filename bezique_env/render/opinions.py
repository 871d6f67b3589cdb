"""What an agent makes of a position."""

from collections.abc import Callable
from typing import NamedTuple

from bezique_env.agent import Agent
from bezique_env.game.protocols import (
    SupportsProbabilities,
    SupportsValues,
    supports,
)
from bezique_env.game.view import View
from bezique_env.records import Record
from bezique_env.render.story import Frame
from bezique_env.rules.actions import action_id


class Opinion(NamedTuple):
    moves: list[tuple[str, float | None]]  # likeliest first; a bare choice has no probability
    value: str | None


def opinion_of(agent: Agent, view: View) -> Opinion:
    """A policy's probabilities and value; of any other agent, just its choice."""
    moves: list[tuple[str, float | None]]
    if supports(agent, SupportsProbabilities):
        probabilities = agent.probabilities(view.as_batch())[0]
        ranked = sorted(view.legal, key=lambda name: -probabilities[action_id(name)])
        moves = [(name, round(float(probabilities[action_id(name)]), 3)) for name in ranked]
    else:
        moves = [(agent.choose(view), None)]
    if not supports(agent, SupportsValues):
        return Opinion(moves, None)
    value = float(agent.values(view.as_batch())[0])
    if getattr(agent, "reward", None) == "points":
        return Opinion(moves, f"{round(100 * value):+} points to come")
    return Opinion(moves, f"{value:+.2f}, where a win is +1")


def opinions_in(record: Record, agent: Agent) -> Callable[[Frame], Opinion]:
    """The agent's opinion of each move of a game, whose frames may be asked for in any order."""
    if not getattr(agent, "recurrent", False):
        return lambda frame: opinion_of(agent, frame.game.view(frame.game.to_move))
    # Each frame is a game of its own, so a memory needs one walk through the whole.
    found: dict[int | None, Opinion] = {}
    for index, (game, action) in enumerate(record.walk()):
        if action:
            view = game.view(game.to_move)
            found[index] = opinion_of(agent, view)
            agent.act(view.as_batch())  # which moves its memory on
    return lambda frame: found[frame.index]
