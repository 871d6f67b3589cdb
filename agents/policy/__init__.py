"""Policies: the base class, checkpoints, and playing them without torch."""

from agents.policy.agent import Policy
from agents.policy.opening import load_policy

__all__ = ["Policy", "load_policy"]
