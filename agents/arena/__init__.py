"""Tournaments: who is stronger, by how much, and how sure that is."""

from agents._support.statistics.estimates import Estimate
from agents.arena.result import Result
from agents.arena.tournament import evaluate

__all__ = ["Estimate", "Result", "evaluate"]
