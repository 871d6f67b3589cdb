"""MaskablePPO from Stable-Baselines3 plays itself, then enters a tournament.

Needs: pip install ".[sb3]"
"""

import time
from pathlib import Path

import tyro
from sb3_contrib import MaskablePPO

import agents
from agents.sb3.export import export
from agents.sb3.policy import ActionScoringPolicy
from bezique_env.envs.sb3 import BeziqueVecEnv

GAMES, STEPS = 256, 32


def main(minutes: float = 5, deals: int = 2000, out: Path = Path("runs/sb3")) -> None:
    """Train for some minutes of CPU time, then play `deals` mirrored deals against the bots."""
    left = 1.0  # the share of the budget
    env = BeziqueVecEnv(GAMES, encoding="compact", episode="deal", reward="points")
    model = MaskablePPO(
        ActionScoringPolicy,
        env,
        learning_rate=lambda _: 3e-3 * left,
        n_steps=STEPS,
        batch_size=1024,
        n_epochs=1,
        gamma=1.0,
        gae_lambda=0.8,
        seed=0,
    )
    env.opponent = model  # the live model, so the opponent improves as it does

    start = time.process_time()
    while left > 0:
        model.ent_coef = 0.03 * left
        model.learn(GAMES * STEPS, reset_num_timesteps=False)
        left = 1 - (time.process_time() - start) / (60 * minutes)
    print(f"{model.num_timesteps:,} steps")

    export(model, out / "model.zip")
    print(agents.evaluate([f"{out},temperature=0", "greedy", "heuristic"], deals=deals, seed=1))


if __name__ == "__main__":
    tyro.cli(main)
