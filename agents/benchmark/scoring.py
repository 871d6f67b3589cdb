"""A task's measures for any agent, however it was trained."""

import numpy as np

from agents._support.references.reference import Reference
from agents._support.statistics.estimates import Estimate, mean_of
from agents.benchmark.tasks import SEQUENCES, Task, sequences_by_deal, task_named
from agents.exact import exact_exploitability
from agents.experiments.measures import EXPLOITABILITY, Against
from agents.experiments.plan import BenchmarkSeed
from agents.loading import load
from bezique_env import Rules


def score(agent: object, task: str | Task) -> dict[str, Estimate]:
    """Measure one agent on a task's own deals, as an entry is measured at the end of its budget.

    The intervals count the luck of the deals alone, and exploitability is exact or refused.
    Whether the agent was trained within the task's rules is for you to see to.

    Args:
        agent: Anything that `agents.load` takes, such as an SB3 model. It plays as it is set to,
            so give it its temperature first.
        task: A name in `TASKS`.

    Example:
        benchmark.score("runs/first", "compact-v1")["points:heuristic"]
    """
    task, player = task_named(task), load(agent, seed=0)
    rules = Rules.preset(task.rules)
    player.check_rules(rules)
    found: dict[str, Estimate] = {}
    for name in task.opponents:
        seed = BenchmarkSeed(task.deals_seed).deals
        measure = Against(name, Reference.of(name), rules, task.deals, seed, "deal")
        found |= {key: mean_of(np.array(each)) for key, each in measure(agent, rules).items()}
    if SEQUENCES in task.metrics:
        found[SEQUENCES] = mean_of(sequences_by_deal(player, rules), unseen=1.0)
    if EXPLOITABILITY in task.metrics:
        found[EXPLOITABILITY] = Estimate(*[exact_exploitability(player, rules)] * 3)
    return {metric: found[metric] for metric in task.metrics}
