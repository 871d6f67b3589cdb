"""A person's mistakes in a finished deal."""

from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from agents.statistics.estimates import Estimate
from bezique_env import BeziqueError, View
from bezique_env.records import Record


class Mistake(NamedTuple):
    view: View  # what the person saw
    action: str
    best: str
    cost: Estimate
    reason: str = ""  # a sentence on why the move was worse, where the price has one

    @property
    def trick(self) -> int:
        """Counting from 1. A declaration belongs to the trick that was just won."""
        view = self.view
        return len(view.played) // view.rules.players + (view.phase == "play")


class Review(NamedTuple):
    prices: list[dict[str, Any]]  # of each move that had an alternative
    mistakes: list[Mistake]  # the worst first

    @property
    def summary(self) -> str:
        count, choices = len(self.mistakes), len(self.prices)
        among = f"in your {choices} choice{'s' * (choices != 1)}"
        if not count:
            return f"No clear mistake {among}."
        cost = sum(mistake.cost.mean for mistake in self.mistakes)
        return f"{count} mistake{'s' * (count != 1)} {among}, costing about {cost:.0f} points."


def finished_deal(record: Record, number: int) -> Record:
    """A deal that is over, counting from 1, with no trace of later deals or of the seed."""
    if 1 <= number <= len(record.decks):
        deal = next(islice(record.deals(), number - 1, None))
        if deal.result.over:
            return deal
    raise BeziqueError(f"deal {number} is not over")


@lru_cache(maxsize=256)
def review(deal: Record, seat: int) -> Review:
    from agents.analysis import price_moves

    prices = [move.to_dict() for move in price_moves(deal, seats=[seat])]
    views = [game.view(seat) for game, _ in deal.walk()]
    mistakes = [
        Mistake(
            views[price["index"]],
            price["action"],
            price["best"],
            Estimate(price["cost"], price["low"], price["high"]),
            price.get("reason", ""),
        )
        for price in prices
        if price["mistake"]
    ]
    return Review(prices, sorted(mistakes, key=lambda mistake: -mistake.cost.mean))
