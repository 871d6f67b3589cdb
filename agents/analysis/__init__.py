"""What each move costs. docs/analysis.md describes the method."""

from agents.analysis.games import PricedMove, price_moves, review
from agents.analysis.judge import Price, analyse, price_move

__all__ = ["Price", "PricedMove", "analyse", "price_move", "price_moves", "review"]
