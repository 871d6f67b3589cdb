"""Policy-space response oracles (Lanctot et al. 2017) on `mini`, beside plain self-play.

Each round trains a response to the population's Nash mixture, and adds it to the population.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nashpy
import numpy as np
import tyro
from scipy import stats

import agents
import bezique_env as bz
from agents.exact import exact_exploitability

# A weak spot lies where good play seldom goes, so both learners explore a great deal.
SETTINGS: dict[str, Any] = {"rules": "mini", "games": 1024, "entropy": (0.3, 0.01), "threads": 1}


def trained(steps: int, seed: int, opponent: object = "self") -> bz.Agent:
    with tempfile.TemporaryDirectory() as folder:
        run = agents.train(
            out=Path(folder, "run"),
            steps=steps,
            seed=seed,
            opponents=[opponent],
            eval_deals=0,
            quiet=True,
            **SETTINGS,
        )
    assert run.policy is not None
    return run.policy


def psro(rounds: int, steps: int, deals: int, seed: int) -> Iterator[agents.Mixture]:
    """The Nash mixture after each round."""
    population = {"random": agents.load("random")}
    mixture = agents.Mixture(list(population.values()))
    for number in range(rounds):
        population[f"response {number}"] = trained(steps, 100 * seed + number, mixture)
        result = agents.evaluate(population, "mini", deals, seed, same_deals=True)
        weights, _ = nashpy.Game(result.payoffs()).linear_program()
        members = [population[name] for name in result.ranking]
        yield (mixture := agents.Mixture(members, weights.clip(0)))


def main(rounds: int = 6, steps: int = 150_000, deals: int = 10_000, seeds: int = 3) -> None:
    """Print the exact exploitability after each round of `steps` decisions, over some seeds."""
    found = np.empty((rounds, 2, seeds))
    for seed in range(seeds):
        for number, mixture in enumerate(psro(rounds, steps, deals, seed)):
            alone = trained((number + 1) * steps, seed)
            found[number, :, seed] = exact_exploitability(mixture), exact_exploitability(alone)
    print("| Round | Decisions | PSRO | Self-play |\n|--:|--:|--:|--:|")
    for number, both in enumerate(found, 1):
        halves = stats.t.ppf(0.975, seeds - 1) * stats.sem(both, axis=1)
        cells = (f"{one.mean():.2f} ± {half:.2f}" for one, half in zip(both, halves, strict=True))
        print(f"| {number} | {number * steps:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    tyro.cli(main)
