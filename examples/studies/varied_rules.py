"""One policy trained over many rules, beside one that has only met `two_player`.

Both are measured on rules that neither has seen.
"""

from pathlib import Path

import numpy as np
import tyro

import agents
import bezique_env as bz

HELD_OUT = ("two_player:values.bezique=300", "two_player:packs=3,values.sequence=150")


def varied(rng: np.random.Generator, progress: float) -> bz.Rules:
    """Two or four packs, with other values. It never gives either of `HELD_OUT`."""
    values = {
        "bezique": int(rng.choice([20, 40, 100, 200, 400])),
        "sequence": int(rng.choice([100, 250, 500])),
        "four_aces": int(rng.choice([50, 100, 200])),
    }
    return bz.Rules(packs=int(rng.choice([2, 4])), values=values)


def main(
    steps: int = 2_000_000, deals: int = 4000, seeds: int = 3, out: Path = Path("runs/varied")
) -> None:
    """Train each arm once for each seed, and print its lead over `heuristic` under each rules."""
    for rules in ("two_player", *HELD_OUT):
        # The folder has the runs from the first call on, so the later ones only measure.
        found = agents.experiment(
            out=out,
            quiet=True,
            seeds=seeds,
            train={"steps": steps, "threads": 1, "games": 256, "minibatch": 2048},
            arms={"two_player alone": {}, "varied": {"rules": varied}},
            evaluate={
                "against": "heuristic",
                "rules": rules,
                "deals": deals,
                "checkpoints": "last",
            },
        )
        print(f"{rules}\n\n{found}\n")


if __name__ == "__main__":
    tyro.cli(main)
