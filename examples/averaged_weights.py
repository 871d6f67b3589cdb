"""PPO with AdamW and a moving average of the weights, whose decay is swept from a plan.

The average is what is saved and evaluated. It stands in for a falling learning rate.
"""

from pathlib import Path
from typing import Any

import torch
import tyro
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import agents
from agents.training import PPO, Learner


class AveragedPPO(PPO):
    """Its class attributes are settings, as in `agents.train(algorithm=AveragedPPO, decay=0.5)`."""

    games = 512
    minibatch = 2048
    learning_rate = 0.004
    weight_decay = 0.02
    decay = 0.8  # the share of the average that each update keeps

    def setup(self, learner: Learner) -> None:
        network = learner.network
        self.optimizer = torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay
        )
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(self.decay))

    def update(self, learner: Learner) -> dict[str, float]:
        metrics = super().update(learner)
        self.average.update_parameters(learner.network)
        return metrics

    def policy_network(self, learner: Learner) -> nn.Module:
        return self.average


def main(minutes: float = 2, deals: int = 2000, out: Path = Path("runs/averaged")) -> None:
    """Try each decay for a tenth of the CPU-minutes, then train with the best for all of them."""
    shared: dict[str, Any] = {"algorithm": AveragedPPO, "clock": "cpu", "threads": 1}
    plan = {
        "seeds": [1],
        "train": {**shared, "minutes": minutes / 10},
        "grid": {"decay": [0.0, 0.5, 0.8]},
        "evaluate": {"against": ["greedy"], "deals": deals, "checkpoints": "last"},
    }
    rows = agents.experiment(plan, out / "sweep").rows
    best = max((row for row in rows if row["metric"] == "points:greedy"), key=lambda r: r["value"])
    decay = float(best["grid.decay"])
    run = agents.train(decay=decay, minutes=minutes, eval_deals=20, out=out / "best", **shared)
    entrant = {f"decay {decay}": run.policy}
    print(agents.evaluate(entrant, against=["greedy", "heuristic"], deals=deals, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
