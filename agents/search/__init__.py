"""Players that look ahead, in worlds sampled from their view alone."""

from agents.search.beliefs import Beliefs

__all__ = ["Beliefs"]

MOST_WORLDS = 100_000
