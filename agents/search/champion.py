"""`champion`: a trained policy, improved by rollouts of itself, with an exact endgame."""

import numpy as np

from agents.bots.greedy import Greedy
from agents.bots.heuristic import Heuristic
from agents.policy.pretrained import LATEST, Pretrained, checked_version
from agents.search import MOST_WORLDS
from agents.search.beliefs import Beliefs, CardModel, checked_model, shipped_weights
from agents.search.fixed_odds import FixedOdds
from agents.search.rollouts import Rollouts, SearchPolicy, checked_policy
from agents.search.solver import solvable
from bezique_env import Agent, Rules, Views
from bezique_env.agent import RandomAgent
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number

_CANDIDATES = 4
_LEAST_LOGIT = 9.0  # an action that the policy ranks so far below its best is not tried
_WORLDS_A_STAGE = 24
_VIEWS_AT_ONCE = 32
_DOUBT = 1.5  # standard errors behind the leader at which a candidate is dropped
_TRUST = 0.06  # points that one logit is worth, for each squared point of the rollouts' error
_ROUNDS_SEARCHED = 8  # of stock left; longer rollouts are dearer and noisier


class Champion(Agent):
    """A policy with search.

    Args:
        seed: Fixes the worlds, and so every move.
        worlds: The most that one move may use.
        policy: Any `Policy`, or another agent that has `probabilities`; by default, `pretrained`.
        version: Which release's search, and `pretrained`, to play; by default, the latest.
        beliefs: Your own model of the hidden cards, in place of the shipped one: a function from
            views to [views, other seats, 32] expected copies, or `file.py:function`.
    """

    name = "champion"
    version: int = LATEST

    def __init__(
        self,
        seed: int | None = None,
        worlds: int = 144,
        policy: Agent | None = None,
        version: int | None = None,
        beliefs: CardModel | str | None = None,
    ) -> None:
        self.version = checked_version(version)
        self.beliefs = checked_model(beliefs)
        self.worlds = whole_number("worlds", worlds, 1, MOST_WORLDS)
        self.policy: SearchPolicy = (
            Pretrained(version=version) if policy is None else checked_policy(policy)
        )
        if policy is not None:
            self.name, self.path = f"search:{policy.name}", getattr(policy, "path", None)
        super().__init__(seed)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.policy.reset(seed)

    def check_rules(self, rules: Rules) -> None:
        self.policy.check_rules(rules)

    def act(self, views: Views) -> Array:
        keys = self.rng.integers(1 << 64, size=len(views), dtype=np.uint64)
        tables = views.records["table"]
        with np.errstate(divide="ignore"):
            logits = np.log(self.policy.probabilities(views))
        actions = logits.argmax(axis=1)
        has_choice = np.bitwise_count(views.records["legal"]) > 1
        is_solved = has_choice & solvable(views.rules, tables)
        if len(rows := np.flatnonzero(is_solved)):
            actions[rows] = self._solve(views.select(rows), logits[rows], keys[rows])
        is_late = tables["stock_size"] <= _ROUNDS_SEARCHED * views.rules.players
        searched = np.flatnonzero(has_choice & is_late & ~is_solved)
        for start in range(0, len(searched), _VIEWS_AT_ONCE):
            rows = searched[start : start + _VIEWS_AT_ONCE]
            actions[rows] = self._race(self._rollouts(views.select(rows), keys[rows]), logits[rows])
        return actions

    def _rollouts(self, views: Views, keys: Array) -> Rollouts:
        if self.version == 1:
            odds = Beliefs(views, model=self.beliefs) if self.beliefs else FixedOdds(views)
            return Rollouts(odds, keys, self.policy)
        stand_ins = (Heuristic(), Greedy(), RandomAgent(int(keys[0])))
        beliefs = Beliefs(views, shipped_weights(self.version), self.beliefs)
        return Rollouts(beliefs, keys, self.policy, stand_ins=stand_ins)

    def _solve(self, views: Views, logits: Array, keys: Array) -> Array:
        """A card that gets the best result against best play."""
        rows, cards = np.nonzero(views.mask)
        margins = np.full(logits.shape, -np.inf)
        exact = Rollouts(FixedOdds(views), keys, self.policy)
        margins[rows, cards] = exact.margins(rows, cards, range(1))[:, 0]
        liking = np.arange(logits.shape[1]) if self.version == 1 else np.maximum(logits, -1e9)
        return np.where(margins == margins.max(axis=1)[:, None], liking, -np.inf).argmax(axis=1)

    def _race(self, rollouts: Rollouts, logits: Array) -> Array:
        """Try the likeliest actions in stages, dropping those that fall clearly behind."""
        each = np.arange(len(logits))
        candidates = np.argsort(-logits, axis=1, kind="stable")[:, :_CANDIDATES]
        prior = np.take_along_axis(logits, candidates, axis=1) - logits.max(axis=1, keepdims=True)
        alive = prior > -_LEAST_LOGIT
        prior[~alive] = 0
        leader = np.zeros(len(logits), np.int64)
        totals, products = np.zeros(alive.shape), np.zeros((*alive.shape, _CANDIDATES))
        for first in range(0, self.worlds, _WORLDS_A_STAGE):
            alive[alive.sum(axis=1) < 2] = False
            if not alive.any():
                break
            worlds = range(first, min(first + _WORLDS_A_STAGE, self.worlds))
            margins = np.zeros((*alive.shape, len(worlds)))
            margins[alive] = rollouts.margins(np.nonzero(alive)[0], candidates[alive], worlds)
            totals += margins.sum(axis=2)
            products += margins @ margins.transpose(0, 2, 1)
            means = totals / worlds.stop
            # The squared error of each candidate's gap to the leader, over the same worlds.
            squares = products.diagonal(axis1=1, axis2=2)
            gap_squares = squares + squares[each, leader, None] - 2 * products[each, leader]
            gaps = means - means[each, leader, None]
            noise = np.maximum(gap_squares / worlds.stop - gaps**2, 0) / worlds.stop * alive
            # The noisier the rollouts will be at the end, the more the policy's opinion counts.
            typical = noise.sum(axis=1) / np.maximum(alive.sum(axis=1) - 1, 1)
            trust = _TRUST * (typical * worlds.stop / self.worlds + 1)
            merit = np.where(alive, means + trust[:, None] * prior, -np.inf)
            leader = np.where(alive.any(axis=1), merit.argmax(axis=1), leader)
            error = np.sqrt(np.where(noise > 0, noise, typical[:, None]))
            alive &= merit + _DOUBT * error >= merit[each, leader, None]
        return candidates[each, leader]
