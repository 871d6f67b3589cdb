"""A person's mistakes in a finished deal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from agents._support.statistics.estimates import Estimate
from bezique_env import BeziqueError, Rules, View
from bezique_env.records import Record

_MOST_PRICES_KEPT = 8192  # a deal each for 200 people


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


@dataclass(frozen=True)
class Choice:
    """A move that had an alternative. Two are equal if they are sure to have the same price."""

    index: int
    action: str
    rules: Rules
    seen: bytes  # the view
    view: View = field(compare=False)


def choices(deal: Record, seat: int) -> Iterator[Choice]:
    """A seat's choices in a deal, which need not be over."""
    for index, (game, action) in enumerate(deal.walk()):
        if action and game.to_move == seat and index not in deal.fined and len(game.legal()) > 1:
            view = game.view(seat)
            yield Choice(index, action, deal.rules, view.as_batch().records.tobytes(), view)


@lru_cache(maxsize=_MOST_PRICES_KEPT)
def price(choice: Choice) -> dict[str, Any]:
    """As `replay_page` takes it. It is kept, so a move can be priced before its deal is over."""
    from agents.analysis import price_move

    found = price_move(choice.view, choice.action)
    cost, low, high = (round(end, 2) for end in found.cost)
    return {**vars(found), "index": choice.index, "cost": cost, "low": low, "high": high}


def review(deal: Record, seat: int, price: Callable[[Choice], dict[str, Any]] = price) -> Review:
    """A seat's mistakes in a deal."""
    priced = [(choice.view, price(choice)) for choice in choices(deal, seat)]
    mistakes = [
        Mistake(
            view,
            one["action"],
            one["best"],
            Estimate(one["cost"], one["low"], one["high"]),
            one.get("reason", ""),
        )
        for view, one in priced
        if one["mistake"]
    ]
    mistakes.sort(key=lambda mistake: -mistake.cost.mean)
    return Review([one for _, one in priced], mistakes)
