"""OpenSpiel's NFSP learns by self-play, and its average policy enters a tournament.

Needs: pip install ".[train,openspiel]" dm-tree
"""

import time

import pyspiel
import tyro
from open_spiel.python import rl_environment
from open_spiel.python.pytorch.nfsp import NFSP

import agents
from agents.openspiel import OpenSpielAgent  # which registers python_bezique


def main(minutes: float = 5, deals: int = 200, rules: str = "two_player") -> None:
    """Train for some minutes of CPU time, then play `deals` mirrored deals against the bots."""
    game = pyspiel.load_game("python_bezique", {"rules": rules, "encoding": "planes"})
    # Without this, the learners read the information state: the history, then the encoding.
    env = rl_environment.Environment(
        game, observation_type=rl_environment.ObservationType.OBSERVATION
    )
    env.seed(0)
    learners = [
        NFSP(
            seat,
            game.observation_tensor_size(),
            game.num_distinct_actions(),
            hidden_layers_sizes=[128],
            reservoir_buffer_capacity=100_000,
            replay_buffer_capacity=50_000,
            anticipatory_param=0.5,
            optimizer_str="adam",
            rl_learning_rate=1e-3,
            sl_learning_rate=1e-3,
            epsilon_decay_duration=50_000,
            seed=seat,
        )
        for seat in range(game.num_players())
    ]

    start, steps = time.process_time(), 0
    while not steps or time.process_time() - start < 60 * minutes:
        step = env.reset()
        while not step.last():
            action = learners[step.observations["current_player"]].step(step).action
            step, steps = env.step([action]), steps + 1
        for learner in learners:
            learner.step(step)
    print(f"{steps:,} steps")

    agent = OpenSpielAgent(game, learners, use_observation=True)
    print(agents.evaluate([agent, "greedy", "random"], rules, deals=deals, seed=1))


if __name__ == "__main__":
    tyro.cli(main)
