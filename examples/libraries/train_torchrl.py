"""TorchRL's PPO trains the scorer against `heuristic`, and it enters a tournament.

Needs: pip install ".[train]" torchrl
"""

import time
from pathlib import Path

import gymnasium as gym
import torch
import tyro
from tensordict.nn import TensorDictModule as Module
from torch import Tensor
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MaskedCategorical, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import agents
from agents.policy.networks import Scorer, TorchPolicy

ENV: dict = {"opponent": "heuristic", "encoding": "compact", "episode": "deal", "reward": "points"}


def main(minutes: float = 5, deals: int = 2000, out: Path = Path("runs/torchrl")) -> None:
    """Train for some minutes of CPU time, then play `deals` mirrored deals against the bots."""
    torch.manual_seed(0)
    games = gym.make_vec("Bezique-v0", 256, autoreset_mode="disabled", observation="dict", **ENV)
    env, network = GymWrapper(games, categorical_action_encoding=True), Scorer()
    env.set_seed(0)

    def score(seen: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
        logits, values = network(seen.flatten(0, -2))
        return logits.view(mask.shape), mask.bool(), values.view(*mask.shape[:-1], 1)

    critic = Module(score, ["observation", "action_mask"], ["logits", "mask", "state_value"])
    actor = ProbabilisticActor(
        critic, ["logits", "mask"], distribution_class=MaskedCategorical, return_log_prob=True
    )
    advantages = GAE(gamma=1.0, lmbda=0.8, value_network=critic, deactivate_vmap=True)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01, normalize_advantage=True, functional=False)
    optimizer = torch.optim.Adam(network.parameters())

    start, steps = time.process_time(), 0
    batches = Collector(env, actor, frames_per_batch=8192, auto_register_policy_transforms=False)
    for batch in batches:
        rows = advantages(batch.exclude("state_value")).flatten()
        left = 1 - (time.process_time() - start) / (60 * minutes)
        optimizer.param_groups[0]["lr"] = 3e-3 * max(left, 0.01)
        for chosen in torch.randperm(len(rows)).split(1024):
            losses = ppo(rows[chosen])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
        steps += len(rows)
        if left <= 0:
            break
    print(f"{steps:,} steps")

    TorchPolicy(network, "compact").save(out)
    print(agents.evaluate([out, "greedy", "heuristic"], deals=deals, seed=1))


if __name__ == "__main__":
    tyro.cli(main)
