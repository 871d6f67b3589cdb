"""A mixture keeps one member for a whole game, wherever it plays."""

import pickle
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

import agents
import bezique_env as bz
from agents.exact import exact_exploitability


class Noting(bz.Agent):
    def __init__(self, met):
        super().__init__()
        self.met = met

    def act(self, views):
        for game in zip(views.rows.tolist(), views.episodes.tolist(), strict=True):
            self.met[game].add(self)
        return views.mask.argmax(axis=1)


def in_a_batch(mixture):
    batch = bz.Batch("mini", 100, seed=0)
    batch.reset()
    for _ in range(200):
        batch.step(mixture.act(batch.views()))


def in_an_environment(mixture):
    envs = gym.make_vec("Bezique-v0", 100, rules="mini", episode="deal", opponent=mixture)
    info = envs.reset(seed=0)[1]
    for _ in range(120):
        info = envs.step(info["action_mask"].argmax(axis=1))[-1]


@pytest.mark.parametrize("play", [in_a_batch, in_an_environment])
def test_one_member_plays_each_game_as_often_as_its_weight_says(play):
    met = defaultdict(set)
    members = [Noting(met) for _ in range(3)]
    play(agents.Mixture(members, [3, 0, 7], seed=0))
    assert len(met) > 2000 and {len(who) for who in met.values()} == {1}
    shares = [np.mean([member in who for who in met.values()]) for member in members]
    assert shares == pytest.approx([0.3, 0, 0.7], abs=0.035) and shares[1] == 0


def test_its_exploitability_is_weighted_by_reach():
    mixture = agents.Mixture(["greedy", "heuristic"], [0.3, 0.7])
    assert exact_exploitability(mixture) == pytest.approx(7.084, abs=1e-3)

    def at_each_move(views):
        moves = (np.eye(59)[member.act(views)] for member in mixture.members)
        return sum(share * one for share, one in zip(mixture.weights, moves, strict=True))

    assert exact_exploitability(at_each_move) == pytest.approx(7.042, abs=1e-3)


def test_it_enters_a_stored_tournament_and_is_known_by_its_weights(tmp_path):
    def play(weights, **settings):
        mixture = agents.Mixture(["greedy", lambda view: view.legal[0]], weights)
        return agents.evaluate([mixture, "random"], "mini", out=tmp_path, **settings)

    assert not play([1, 2], deals=8).summary["agents"][0]["forfeits"]
    assert play([1, 2], deals=16, extend=True).summary["games"] == 32
    with pytest.raises(bz.BeziqueError, match="has changed"):
        play([2, 1], deals=24, extend=True)


def test_it_is_an_opponent_in_training_and_can_be_copied(tmp_path):
    mixture = pickle.loads(pickle.dumps(agents.Mixture(["greedy", "random"], seed=1)))
    settings = {"rules": "mini", "steps": 500, "games": 64, "eval_deals": 0, "quiet": True}
    run = agents.train(out=tmp_path / "run", opponents=[mixture], **settings)
    assert run.metrics[-1]["against/mixture/games"] == 64


@pytest.mark.parametrize("weights", [[1], [1, -1], [0, 0], [1, np.nan], "ab", [[1, 1]]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(bz.BeziqueError, match="needs 2 weights"):
        agents.Mixture(["greedy", "random"], weights)
