"""Prices actions from the mover's view alone, by rollouts in the worlds that it may be in."""

import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import SupportsIndex

import numpy as np

import bezique_env as bz
from agents._support.statistics.estimates import Estimate, mean_of
from agents.analysis.reasons import MARGIN, Account, lies_further_on, parts_of, reason_for
from agents.loading import load
from agents.policy import Policy
from agents.policy.pretrained import Pretrained, weights_for
from agents.search import MOST_WORLDS
from agents.search.beliefs import Beliefs, CardModel, checked_model
from agents.search.rollouts import Rollouts, checked_policy
from agents.search.solver import solvable
from bezique_env.core.layout import Array
from bezique_env.core.rng import seed_key
from bezique_env.errors import whole_number
from bezique_env.game.refusals import refusal

WORLDS = 32
_HORIZON = 5  # tricks; a shorter look-ahead overstates the cost of unusual moves
_CHALLENGERS = 2  # to the policy's choice
_MISTAKE = 0.025  # of the spread of a deal's results
_FREE = Estimate(0.0, 0.0, 0.0)
_Accounts = dict[int, Array]  # by action: [worlds, the numbers that an `Account` keeps]


@dataclass(frozen=True)
class Price:
    """What one move gave up.

    Attributes:
        action: The move made.
        best: The best one found.
        cost: The points between them, with a 95% interval. It is measured in other worlds than
            those that picked `best`, so luck adds nothing to a sum of costs. One may be below 0.
        exact: Whether the solver gave it.
        mistake: Whether even the interval's low end is a cost that matters: see `least_mistake`.
        reason: Why the move was worse, with points that add up to the cost. It is empty if the
            move was not, or if its cost is small and has no cause within five tricks.
        parts: The cost split by where the points come from. The parts add
            up to `cost.mean`. docs/analysis.md lists their names.
    """

    action: str
    best: str
    cost: Estimate
    exact: bool
    mistake: bool
    reason: str = field(default="", kw_only=True, compare=False)
    parts: dict[str, float] = field(default_factory=dict, kw_only=True, compare=False)


def analyse(
    view: bz.View,
    worlds: int = WORLDS,
    seed: int | None = 0,
    policy: object = None,
    beliefs: CardModel | str | None = None,
) -> dict[str, Estimate]:
    """The points that each legal action gives up against the best, with 95% intervals.

    The best comes first, then the others by their cost. In a two-player endgame costs are exact.

    Args:
        view: The view of the seat to move.
        worlds: The budget. Every action is tried in so many, and the leaders in twice as many more.
        seed: Fixes the worlds.
        policy: A `Policy`, or a name that `agents.load` takes, to play on with; `pretrained`.
        beliefs: Your own model of the hidden cards: a function from views to [views, other
            seats, 32] expected copies, or `file.py:function`. By default, the shipped one.

    Example:
        best, *others = agents.analyse(game.view(game.to_move))
    """
    return Judge(worlds, seed, policy, beliefs).costs(_to_move(view))[0]


def ranking(
    view: bz.View,
    worlds: int = WORLDS,
    seed: int | None = 0,
    policy: object = None,
    beliefs: CardModel | str | None = None,
) -> list[Price]:
    """As `analyse`, with the reason for each cost."""
    return Judge(worlds, seed, policy, beliefs).rankings(_to_move(view))[0]


def price_move(
    view: bz.View,
    action: str | SupportsIndex,
    worlds: int = WORLDS,
    seed: int | None = 0,
    policy: object = None,
    beliefs: CardModel | str | None = None,
) -> Price:
    """What a legal `action` gives up, and whether it is a mistake. The rest is as in `analyse`."""
    views, number = _to_move(view), bz.action_id(action)
    if not view.mask[number]:
        raise bz.IllegalAction(refusal(view, number))
    return Judge(worlds, seed, policy, beliefs).prices(views, np.array([number]))[0]


@cache
def least_mistake(rules: bz.Rules) -> float:
    """The points that a mistake costs at least: about 5 in `two_player`, more in larger games."""
    described = json.loads(weights_for(rules, 1).with_suffix(".json").read_bytes())
    return _MISTAKE * 100 * described["value_scale"]


class Judge:
    """Prices many views at once. A view's result does not depend on the others."""

    def __init__(
        self,
        worlds: int = WORLDS,
        seed: int | None = 0,
        policy: object = None,
        beliefs: CardModel | str | None = None,
    ) -> None:
        self.worlds = whole_number("worlds", worlds, 2, MOST_WORLDS)
        self.key, self.beliefs = seed_key(seed), checked_model(beliefs)
        self.policy = _pretrained() if policy is None else checked_policy(load(policy, seed))

    def costs(self, views: bz.Views) -> list[dict[str, Estimate]]:
        """What `analyse` gives, for each view."""
        return [
            {one.action: one.cost for one in row} for row in self.rankings(views, explained=False)
        ]

    def rankings(self, views: bz.Views, explained: bool = True) -> list[list[Price]]:
        """For each view, every legal action's price: the best, then the others by their cost."""
        accounts, best = self._find_best(rollouts := self._rollouts(views))
        found = []
        for row, view in enumerate(views):
            actions = np.flatnonzero(view.mask).tolist()
            prices = [_price(view, one, best[row], accounts[row]) for one in actions]
            prices.sort(key=lambda one: (one.action != one.best, one.cost))
            if explained:  # the runner-up too, which a hint names
                wanted = [n for n, one in enumerate(prices) if one.mistake or n == 1]
                told = self._played_out(rollouts, [(row, prices[n]) for n in wanted])
                prices = list(
                    (dict(enumerate(prices)) | dict(zip(wanted, told, strict=True))).values()
                )
            found.append(
                [
                    replace(one, cost=Estimate(*(max(0.0, end) for end in one.cost)))
                    for one in prices
                ]
            )
        return found

    def prices(self, views: bz.Views, actions: Array) -> list[Price]:
        """What `price_move` gives, for each view and its action."""
        rollouts = self._rollouts(views)
        accounts, best = self._find_best(rollouts)
        exact = solvable(views.rules, views.records["table"])
        for row in np.flatnonzero(exact & (best != actions)):
            margins = (accounts[row][one][0, MARGIN] for one in (best[row], actions[row]))
            best[row] = actions[row] if len(set(margins)) == 1 else best[row]
        if len(rows := np.flatnonzero((best != actions) & ~exact)):
            pairs = np.stack([best[rows], actions[rows]], axis=1).ravel()
            fresh = rollouts.watched(rows.repeat(2), pairs, self._stage(3, 5), Account)
            for row, action, tried in zip(rows.repeat(2), pairs, fresh, strict=True):
                accounts[row][action] = tried
        prices = [_price(view, actions[n], best[n], accounts[n]) for n, view in enumerate(views)]
        mistakes = [(n, one) for n, one in enumerate(prices) if one.mistake]
        for (n, _), told in zip(mistakes, self._played_out(rollouts, mistakes), strict=True):
            prices[n] = told
        return prices

    def _played_out(self, rollouts: Rollouts, prices: list[tuple[int, Price]]) -> list[Price]:
        """Where a cost lies beyond the horizon, find its cause by playing both moves to the end."""
        far = [
            (row, one) for row, one in prices if one.cost.mean >= 0.5 and lies_further_on(one.parts)
        ]
        tried = [
            *{(row, bz.action_id(name)): 0 for row, one in far for name in (one.action, one.best)}
        ]
        if not tried:
            return [one for _, one in prices]
        whole = Rollouts(rollouts.beliefs, rollouts.keys, self.policy)
        rows, actions = np.array(tried).T
        accounts = dict(
            zip(tried, whole.watched(rows, actions, self._stage(3, 5), Account), strict=True)
        )

        def told(row: int, price: Price) -> Price:
            action, best, cost = (
                bz.action_id(price.action),
                bz.action_id(price.best),
                price.cost.mean,
            )
            both = accounts[row, action], accounts[row, best]
            reason = reason_for(rollouts.views[row], action, best, *both, cost)
            return replace(price, reason=reason, parts=parts_of(*both, cost))

        return [told(*one) if one in far else one[1] for one in prices]

    def _rollouts(self, views: bz.Views) -> Rollouts:
        # A policy with no values in points must play each deal out.
        policy = self.policy
        is_in_points = isinstance(policy, Policy) and policy.reward == "points"
        has_values = is_in_points and not np.isnan(policy.evaluate(views[0])[1])
        keys = np.full(len(views), self.key)
        return Rollouts(
            Beliefs(views, model=self.beliefs), keys, self.policy, _HORIZON if has_values else None
        )

    def _stage(self, start: int, stop: int) -> range:
        return range(start * self.worlds, stop * self.worlds)

    def _find_best(self, rollouts: Rollouts) -> tuple[list[_Accounts], Array]:
        """For each view, the accounts of the actions that were tried, and the best action.

        The policy's choice stands unless another is ahead of it by more than a standard error:
        the highest of several noisy means is more often lucky than good.
        """
        views = rollouts.views
        legal, each = views.mask, np.arange(len(views))
        margins = np.full((*legal.shape, 3 * self.worlds), np.nan, np.float32)
        accounts: list[_Accounts] = [{} for _ in each]
        usual = self.policy.probabilities(views).argmax(axis=1)
        exact = solvable(views.rules, views.records["table"])[:, None]

        def run(wanted: Array, worlds: range) -> None:
            if wanted.any():
                rows, actions = np.nonzero(wanted)
                found = rollouts.watched(rows, actions, worlds, Account)
                margins[wanted, worlds.start : worlds.stop] = found[..., MARGIN]
                for row, action, tried in zip(rows, actions.tolist(), found, strict=True):
                    accounts[row][action] = np.vstack([*accounts[row].get(action, ()), *tried])

        run(legal & exact, range(1))
        run(legal & ~exact & (legal.sum(axis=1) > 1)[:, None], self._stage(0, 1))
        means = margins[:, :, : self.worlds].mean(axis=2)
        lead = np.nan_to_num(means - means[each, usual, None])
        finalists = (lead > 0) & (lead >= np.sort(lead, axis=1)[:, -_CHALLENGERS, None])
        finalists[each, usual] = finalists.any(axis=1)
        run(finalists, self._stage(1, 3))

        leads = margins - margins[each, usual, None]
        surely = leads.mean(axis=2) - leads.std(axis=2, ddof=1) / np.sqrt(leads.shape[2])
        surely = np.nan_to_num(np.where(exact, leads[:, :, 0], surely))
        return accounts, np.where(surely.max(axis=1) > 0, surely.argmax(axis=1), usual)


def _price(view: bz.View, action: int, best: int, accounts: _Accounts) -> Price:
    """From the worlds in which both actions were tried. A single one is the solver's."""
    names, least = (bz.ACTIONS[action], bz.ACTIONS[best]), least_mistake(view.rules)
    exact = bool(solvable(view.rules, view.as_batch().records["table"])[0])
    if action == best:
        return Price(*names, _FREE, exact, False)
    worlds = min(len(accounts[action]), len(accounts[best]))
    played, better = accounts[action][:worlds], accounts[best][:worlds]
    gaps = better[:, MARGIN] - played[:, MARGIN]
    unseen = max(float(played[:, MARGIN].std()), least)
    cost = Estimate(*[float(gaps[0])] * 3) if exact else mean_of(gaps, unseen)
    parts, reason = parts_of(played, better, cost.mean), ""
    if cost.mean >= 0.5 and not lies_further_on(parts):
        reason = reason_for(view, action, best, played, better, cost.mean)
    return Price(*names, cost, exact, cost.low >= least, reason=reason, parts=parts)


def _to_move(view: bz.View) -> bz.Views:
    if not isinstance(view, bz.View):
        raise bz.BeziqueError(
            f"analysis takes one seat's View, such as game.view(game.to_move) or position.view(), "
            f"not {type(view).__name__}"
        )
    if not view.legal:
        raise bz.IllegalAction(f"seat {view.seat} has no move to make now")
    return view.as_batch()


@cache
def _pretrained() -> Pretrained:
    return Pretrained()
