"""A measure for tuning on `midi-v1`: it asks the network once, and serves every temperature."""

from agents.exact.measuring import strategy_of
from agents.exact.tree import tree_of
from bezique_env import Agent, Rules

TEMPERATURES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5)


def by_temperature(policy: Agent, rules: Rules) -> dict[str, float]:
    """The exploitability at each temperature, of a policy that is given at temperature 1."""
    tree = tree_of(rules)
    strategy = strategy_of(policy, tree)
    return {
        f"at {temperature:g}": tree.exploitability(tree.normalised(strategy ** (1 / temperature)))
        for temperature in TEMPERATURES
    }
