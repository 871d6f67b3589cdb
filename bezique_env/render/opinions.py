"""What an agent makes of a position."""

from typing import NamedTuple

from bezique_env.agent import Agent
from bezique_env.game.protocols import (
    SupportsProbabilities,
    SupportsValues,
    supports,
)
from bezique_env.game.view import View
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
