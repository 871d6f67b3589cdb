"""Where earlier releases offered these names. They live in `agents.statistics`."""

from agents.statistics.estimates import Estimate, t_quantile

__all__ = ["Estimate", "t_quantile"]
