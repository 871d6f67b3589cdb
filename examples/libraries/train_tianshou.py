"""Tianshou's PPO trains the scorer against `heuristic`, and it enters a tournament.

Needs: pip install ".[train]" "tianshou>=2"
"""

import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
import tyro
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.torch_utils import policy_within_training_step

import agents
from agents.policy.networks import Scorer, TorchPolicy

GAMES, STEPS = 64, 32
ENV: dict = {"opponent": "heuristic", "encoding": "compact", "episode": "deal", "reward": "points"}


class Actor(Scorer):
    def forward(self, seen: Any, state: Any = None, info: Any = None) -> Any:
        logits, _ = super().forward(torch.as_tensor(seen.obs))
        return logits.masked_fill(~torch.as_tensor(seen.mask), -1e9), state


class Critic(Scorer):
    def forward(self, seen: Any) -> Any:
        return super().forward(torch.as_tensor(seen.obs))[1]


def main(minutes: float = 5, deals: int = 2000, out: Path = Path("runs/tianshou")) -> None:
    """Train for some minutes of CPU time, then play `deals` mirrored deals against the bots."""
    torch.manual_seed(0)
    # One seat, so that the next observation is the learner's own, as Tianshou takes it to be.
    envs = DummyVectorEnv([lambda: gym.make("Bezique-v0", observation="tianshou", **ENV)] * GAMES)
    envs.seed(0)
    policy = DiscreteActorPolicy(actor=Actor(), action_space=envs.action_space[0])
    optimizer = AdamOptimizerFactory(lr=2e-3)
    ppo = PPO(policy=policy, critic=Critic(), optim=optimizer, gamma=1.0, gae_lambda=0.8)
    collector = Collector(ppo, envs, VectorReplayBuffer(GAMES * STEPS, GAMES))
    collector.reset()

    start = time.process_time()
    with policy_within_training_step(policy):
        while not collector.collect_step or time.process_time() - start < 60 * minutes:
            collector.collect(n_step=GAMES * STEPS)
            ppo.update(collector.buffer, batch_size=256, repeat=2)
            collector.reset_buffer(keep_statistics=True)
    print(f"{collector.collect_step:,} steps")

    network = Scorer()
    network.load_state_dict(policy.actor.state_dict())
    TorchPolicy(network, "compact").save(out)
    print(agents.evaluate([out, "greedy", "heuristic"], deals=deals, seed=1))


if __name__ == "__main__":
    tyro.cli(main)
