"""Exact exploitability in small games, from their whole trees."""

from agents.exact.measuring import exact_exploitability

__all__ = ["exact_exploitability"]
