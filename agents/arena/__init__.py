"""Tournaments: who is stronger, by how much, and how sure that is."""

from agents.arena.result import Result
from agents.arena.tournament import evaluate
from agents.statistics.estimates import Estimate

__all__ = ["Estimate", "Result", "evaluate"]
