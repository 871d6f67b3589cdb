"""What users do around a game, as pieces of work to time. Each call returns how much it did."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import bezique_env as bz
from agents._app.speed.workloads import Work
from benchmarks.peers import open_spiel
from bezique_env import records
from bezique_env.core.layout import Array


def determinizations(views: int = 16, each: int = 64) -> Work:
    batch = bz.Batch("two_player", views, seed=0)
    batch.reset()
    for _ in range(20):
        batch.step(batch.random_actions())
    seen, rng = batch.views(), np.random.default_rng(0)
    return lambda: len(seen.sample(each, rng, "seat"))


def recorded_moves(deals: int = 50) -> Work:
    """Reading a file, which checks it, and making arrays of it."""
    folder, choose = tempfile.TemporaryDirectory(), random.Random(0).choice
    games = [bz.Game(seed=seed, episode="deal") for seed in range(deals)]
    for game in games:
        while not game.over:
            game.play(choose(game.legal()))
    records.write(Path(folder.name, "games.jsonl"), map(records.Record.from_game, games))
    return lambda: len(records.to_arrays(records.read(Path(folder.name, "games.jsonl"))).actions)


def new_games() -> Work:
    return lambda: len([bz.Game() for _ in range(100)])


def batch_moves(batch: bz.Batch) -> Work:
    step = batch.reset()

    def work() -> int:
        for _ in range(70):  # about a deal
            batch.step(batch.random_actions(), out=step)
        return 70 * len(batch)

    return work


def two_arrays(views: bz.Views) -> Array:
    return np.concatenate([views.arrays.hand, views.arrays.unseen], axis=1)


def shaped(move: bz.Transition) -> Array:
    return move.points + move.win


def spiel_moves() -> Work:
    """In the very loop that times OpenSpiel's own games."""
    from bezique_env.envs.openspiel import BeziqueGame  # the import registers it

    return open_spiel(BeziqueGame().get_type().short_name)


def spiel_resamplings() -> Work:
    """At every tenth decision of a deal."""
    from bezique_env.envs.openspiel import BeziqueGame

    state, rng, states = BeziqueGame().new_initial_state(), random.Random(0), []
    while not state.is_terminal():
        if not state.is_chance_node():
            states.append(state.clone())
        state.apply_action(rng.choice(state.legal_actions()))
    return lambda: len(
        [one.resample_from_infostate(one.current_player(), rng.random) for one in states[::10]]
    )


SPIEL_MOVE = "OpenSpiel, a move with its observation"
PATHS: dict[str, Callable[[], Work]] = {
    "`views.sample`, a world": determinizations,
    "Reading records into arrays, a move": recorded_moves,
    "`bz.Game()`": new_games,
    "`Batch` of 16 with an encoding of two `views.arrays`, a move": lambda: batch_moves(
        bz.Batch("two_player", 16, 0, encoding=two_arrays)
    ),
    "`Batch` of 1024 with a reward function, a move": lambda: batch_moves(
        bz.Batch("two_player", 1024, 0, reward=shaped)
    ),
    SPIEL_MOVE: spiel_moves,
    "OpenSpiel, `resample_from_infostate`": spiel_resamplings,
}
