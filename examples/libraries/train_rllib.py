"""RLlib's PPO trains the scorer by self-play, and it enters a tournament.

Needs: pip install ".[rllib]"
"""

import time
from pathlib import Path

import tyro
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

import agents
from agents.rllib import MaskedModule, policy_of, start_local_ray
from bezique_env.envs.rllib import BeziqueMultiAgentEnv

SETTINGS = {"encoding": "compact", "episode": "deal", "reward": "points"}


def main(minutes: float = 5, deals: int = 2000, out: Path = Path("runs/rllib")) -> None:
    """Train for some minutes of CPU time, then play `deals` mirrored deals against the bots."""
    start_local_ray(num_cpus=1)
    config = (
        PPOConfig()
        .environment(BeziqueMultiAgentEnv, env_config=SETTINGS)
        # Every seat is played by the one module, and all of them teach it.
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        # With more cores, raise num_env_runners and num_cpus.
        .env_runners(num_env_runners=0, num_envs_per_env_runner=32)
        .training(
            train_batch_size_per_learner=2048,
            minibatch_size=256,
            num_epochs=2,
            lr=2e-3,
            gamma=1.0,
            lambda_=0.8,
            clip_param=0.2,
            entropy_coeff=0.01,
            vf_loss_coeff=0.5,
            use_kl_loss=False,
            grad_clip=0.5,
        )
        .debugging(seed=0, log_level="ERROR")
    )
    algorithm = config.build_algo()

    start, result = time.process_time(), None
    while result is None or time.process_time() - start < 60 * minutes:
        result = algorithm.train()
    print(f"{result['num_env_steps_sampled_lifetime']:,.0f} steps")

    policy_of(algorithm.get_module("shared"), SETTINGS).save(out)  # type: ignore[attr-defined]
    algorithm.stop()
    print(agents.evaluate([out, "greedy", "heuristic"], deals=deals, seed=1))


if __name__ == "__main__":
    tyro.cli(main)
