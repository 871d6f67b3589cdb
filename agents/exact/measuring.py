"""What an agent plays in every information state, and what a best response wins against that."""

import os
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from agents.exact.tree import Tree, tree_of
from agents.policy import Policy
from bezique_env import Agent, BeziqueError, Views
from bezique_env.agent import ChoosingAgent, RandomAgent, SubclassAgent, as_agent
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number
from bezique_env.game.protocols import (
    AgentLike,
    SupportsAct,
    SupportsChoose,
    SupportsDistribution,
    SupportsProbabilities,
    supports,
)
from bezique_env.rules import RulesLike
from bezique_env.rules.actions import ACTION_COUNT

MOST_SAMPLES = 10_000

Measured = AgentLike | SupportsDistribution | SupportsProbabilities | Callable[[Views], ArrayLike]


def exact_exploitability(policy: Measured, rules: RulesLike = "mini", samples: int = 1) -> float:
    """The points per deal that a best response wins against a policy, averaged over both seats.

    Args:
        policy: An agent, a bot or its class, a name or a path; or a function from `Views` to
            probabilities [views, actions]. An agent is measured as it plays, at its temperature.
        rules: A two-player game as small as `midi`. Its tree is built once, and kept.
        samples: How often to ask an agent that plays at random and has no `distribution(views)`
            or `probabilities(views)`. The result is then an estimate, too high on average.
    """
    tree = tree_of(rules)
    return tree.exploitability(strategy_of(policy, tree, samples))


def strategy_of(policy: Measured, tree: Tree, samples: int = 1) -> Array:
    """A policy's probability for each of a tree's sequences. See `exact_exploitability`."""
    ask, remind = _questions(policy, tree, whole_number("samples", samples, 1, MOST_SAMPLES))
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


def _questions(
    policy: Measured, tree: Tree, samples: int
) -> tuple[Callable[[Views], ArrayLike], Callable[[Views], ArrayLike] | None]:
    """How to ask for a distribution; and, for a player with a memory, to show it earlier turns."""
    bot: object = policy() if isinstance(policy, type) else policy
    if not (supports(bot, SupportsAct) or supports(bot, SupportsChoose)):
        if supports(bot, SupportsDistribution):
            return bot.distribution, None
        if supports(bot, SupportsProbabilities):
            return bot.probabilities, None
        if callable(bot):
            return bot, None
    agent = as_agent(policy, seed=0)
    agent.check_rules(tree.rules)
    if isinstance(policy, str | os.PathLike):
        bot = agent.bot if isinstance(agent, SubclassAgent) else agent
    remembers = isinstance(agent, ChoosingAgent) or getattr(bot, "recurrent", False)
    remind = agent.act if remembers else None
    if isinstance(bot, Policy) and not bot.batched:
        bot = None  # it has overridden `choose`, and its logits no longer say what it plays
    if supports(bot, SupportsDistribution):
        return bot.distribution, remind
    if isinstance(agent, RandomAgent) or not len(tree.states):
        return (lambda views: views.mask / views.mask.sum(axis=1, keepdims=True)), None
    # Many bots have probabilities and yet play their best action, so look at the moves first.
    first, again = (agent.act(next(tree.views(remind))) for _ in range(2))
    if np.array_equal(first, again):
        return partial(_frequencies, agent, 1), remind
    if supports(bot, SupportsProbabilities):
        return bot.probabilities, remind
    if samples == 1:
        warnings.warn(
            f"{agent.name} plays at random, and one draw of its moves overstates its "
            "exploitability: raise samples, or give it a method distribution(views)",
            stacklevel=4,
        )
    return partial(_frequencies, agent, samples), remind


def _frequencies(agent: Agent, samples: int, views: Views) -> Array:
    counts, mask = np.zeros((len(views), ACTION_COUNT)), views.mask
    for _ in range(samples):
        actions = np.asarray(agent.act(views))
        chosen = actions.reshape(-1, 1) == np.arange(ACTION_COUNT)
        if chosen.shape != mask.shape or not (chosen & mask).any(axis=1).all():
            raise BeziqueError(f"{agent.name} did not give a legal action for each view")
        counts += chosen
    return counts / samples
