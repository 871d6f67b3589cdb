"""What an agent plays in every information state, and what a best response wins against that."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from agents._support.identity import is_users
from agents._support.references.reference import Reference
from agents.exact.tree import Tree, tree_of
from agents.loading import rules_for
from agents.policy import Policy
from bezique_env import Agent, BeziqueError, GameArray, Rules, Views, encoding
from bezique_env.agent import BatchedBot, ChoosingAgent, RandomAgent, SubclassAgent, as_agent
from bezique_env.core.layout import Array
from bezique_env.game.protocols import (
    AgentLike,
    SupportsAct,
    SupportsChoose,
    SupportsDistribution,
    SupportsProbabilities,
    supports,
)
from bezique_env.mixture import Mixture
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT

Ask = Callable[[Views], ArrayLike]
Measured = AgentLike | SupportsDistribution | SupportsProbabilities | Ask
_RESEEDINGS = 12  # by which an agent that draws once in `reset` shows it
_GAMES_A_SEED = 2000
_MOST_DEVIATIONS = 6


def exact_exploitability(policy: Measured, rules: RulesLike | None = None) -> float:
    """The points per deal that a best response wins against a policy, averaged over both seats.

    An agent that plays at random must state its chances, by `distribution(views)` or
    `probabilities(views)`. It is refused if it has neither, or if its play departs from them.

    Args:
        policy: An agent, a bot or its class, a name or a path; or a function from `Views` to
            probabilities [views, actions]. An agent is measured as it plays, at its temperature.
        rules: A two-player game as small as `midi`; by default the one on which the policy was
            trained, or else `mini`. Its tree is built once, and kept.
    """
    tree = tree_of(rules_for([policy], rules, usual="mini"))
    return tree.exploitability(strategy_of(policy, tree))


def strategy_of(policy: Measured, tree: Tree) -> Array:
    """A policy's probability for each of a tree's sequences. See `exact_exploitability`."""
    bot: object = policy() if isinstance(policy, type) else policy
    if not (supports(bot, SupportsAct) or supports(bot, SupportsChoose)):
        if supports(bot, SupportsDistribution):
            return _asked(tree, bot.distribution)
        if supports(bot, SupportsProbabilities):
            return _asked(tree, bot.probabilities)
        if callable(bot):
            return _asked(tree, bot)
    agent = as_agent(policy, seed=0)
    agent.check_rules(tree.rules)
    if type(agent) is Mixture:
        return _of_mixture(agent, tree)
    if isinstance(policy, str | os.PathLike | Agent):
        bot = agent.bot if isinstance(agent, SubclassAgent | BatchedBot) else agent
        bot = agent.make_bot() if type(agent) is ChoosingAgent else bot
    if isinstance(bot, Policy):
        if type(bot).act.__module__.startswith("agents."):
            return _of_policy(bot, tree)
        bot = None  # it has overridden its play, and its logits no longer say what that is
    if type(agent) is RandomAgent or not len(tree.states):
        return tree.normalised(np.ones(tree.sequences))
    # Many bots have probabilities and yet play their best action, so look at the moves first.
    if not supports(bot, SupportsDistribution) and (moves := _moves(agent, tree)) is not None:
        return moves
    if supports(bot, SupportsDistribution):
        stated = bot.distribution
    elif supports(bot, SupportsProbabilities):
        stated = bot.probabilities
    else:
        raise BeziqueError(
            f"{agent.name} plays at random, so its moves give no exact exploitability: give it a "
            "method distribution(views), or find a lower bound with bezique exploit"
        )
    strategy = _asked(tree, stated)
    if not _plays_as_stated(agent, stated, tree.rules):
        raise BeziqueError(
            f"{agent.name} does not play as its {stated.__name__}(views) says, as when it "
            "remembers its draws: that must give each action's chance, given the view alone"
        )
    return strategy


def _of_policy(policy: Policy, tree: Tree) -> Array:
    remind = policy.act if policy.recurrent else None
    for views in islice(tree.views(remind), 1):
        if not np.allclose(policy.distribution(views), policy.distribution(views), atol=1e-6):
            raise BeziqueError(
                f"{policy.name} gives other logits each time that it is asked, so it has no exact "
                "exploitability: find a lower bound with bezique exploit"
            )
    return _asked(tree, policy.distribution, remind)


def _of_mixture(mixture: Mixture, tree: Tree) -> Array:
    """Each member counts by how likely its own play is to lead to the position."""
    reach = np.zeros(tree.sequences)
    for member, weight in zip(mixture.members, mixture.weights, strict=True):
        if weight:
            strategy = strategy_of(member, tree)
            reach += weight * (tree.reach(strategy, 0) + tree.reach(strategy, 1))
    return tree.normalised(reach)


def _asked(tree: Tree, ask: Ask, remind: Ask | None = None) -> Array:
    """`remind` is shown a seat's earlier turns, for a player with a memory."""
    parts = [np.ones(1)]
    for views in tree.views(remind):
        given, mask = np.asarray(ask(views), np.float64), views.mask
        if given.shape != mask.shape:
            raise BeziqueError(f"the probabilities must have shape {mask.shape}, not {given.shape}")
        totals = given.sum(axis=1, where=mask)
        if not (given.min() >= 0 and np.allclose(totals, 1, atol=1e-3)):
            raise BeziqueError("each view's probabilities must add up to 1 over its legal actions")
        parts.append(given[mask])
    return tree.normalised(np.concatenate(parts))


def _moves(agent: Agent, tree: Tree) -> Array | None:
    """The strategy of an agent whose seed makes no difference to any move; or else None."""
    is_own = is_users(Reference.of(agent))
    remind, ask = agent.act if is_own else None, partial(_chosen, agent)

    def first_moves(seed: int) -> bytes:
        agent.reset(seed)
        return ask(next(tree.views(remind))).tobytes()

    first = first_moves(0)
    if any(first_moves(seed) != first for seed in range(1, _RESEEDINGS if agent.batched else 2)):
        return None
    strategy = _asked(tree, ask, remind)
    agent.reset(0)
    return strategy if np.array_equal(strategy, _asked(tree, ask, remind)) else None


def _chosen(agent: Agent, views: Views) -> Array:
    chosen = np.asarray(agent.act(views)).reshape(-1, 1) == np.arange(ACTION_COUNT)
    if chosen.shape != views.mask.shape or not (chosen & views.mask).any(axis=1).all():
        raise BeziqueError(f"{agent.name} did not give a legal action for each view")
    return chosen


def _plays_as_stated(agent: Agent, stated: Ask, rules: Rules) -> bool:
    """Watch it in real games. Where it meets a view again, its surprises must be unrelated."""
    seen, chosen = [], []
    for seed in range(_RESEEDINGS):
        agent.reset(seed)
        games = GameArray(rules, _GAMES_A_SEED, seed, episode="deal")
        games.restart()
        while len(rows := np.flatnonzero(~games.over)):
            seen.append(games.views(rows))
            chosen.append(_chosen(agent, games.views(rows)))
            games.advance(rows, chosen[-1].argmax(axis=1))
    agent.reset(0)
    views, made = Views.concatenate(seen), np.concatenate(chosen)
    has_choice = views.mask.sum(axis=1) > 1
    views, made = views.select(has_choice), made[has_choice]
    chances = np.asarray(stated(views), np.float64) * views.mask
    if not chances[made].all():
        return False
    known = np.ascontiguousarray(encoding("history", rules)(views))
    _, alike, counts = np.unique(
        known.view(f"V{known.shape[1]}")[:, 0], return_inverse=True, return_counts=True
    )
    surprises, totals = made - chances, np.zeros((len(counts), ACTION_COUNT))
    np.add.at(totals, alike, surprises)
    # The products of surprises, over all pairs in one view, have a mean of 0 and this variance.
    products = ((totals**2).sum() - (surprises**2).sum()) / 2
    squares, cubes = (chances**2).sum(axis=1), (chances**3).sum(axis=1)
    variance = ((counts[alike] - 1) / 2 * (squares - 2 * cubes + squares**2)).sum()
    return bool(products <= _MOST_DEVIATIONS * (max(variance, 0) ** 0.5 + 1))
