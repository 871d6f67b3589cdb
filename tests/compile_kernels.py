"""Fills the kernel cache before the tests, so that their workers do not each compile it all."""

import tempfile

import gymnasium as gym

import agents
import bezique_env as bz
from scripts import compile_kernels


def main():
    compile_kernels.main()
    game = bz.Game(seed=0)
    game.play(game.legal()[0])
    view = game.view(game.to_move)
    view.sample(0).view(0).encode("features")
    for name in ("random", "greedy", "heuristic", "expert", "champion"):
        agents.load(name, seed=0).choose(view)

    batch = bz.Batch("two_player", 2, seed=0)
    batch.reset()
    batch.step(batch.random_actions())

    table = bz.env()
    table.reset(seed=0)
    table.step(table.last()[0]["action_mask"].argmax())

    seat = gym.make("Bezique-v0")
    seat.step(seat.reset(seed=0)[1]["action_mask"].argmax())

    with tempfile.TemporaryDirectory() as folder:
        agents.train(steps=1, games=2, eval_deals=2, threads=1, quiet=True, out=folder)


if __name__ == "__main__":
    main()
