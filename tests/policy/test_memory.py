"""A recurrent policy carries its memory in each feature that plays it."""

import base64
import gzip
import json
import re

import numpy as np
import pytest
import torch

import agents
import bezique_env as bz
from agents._app.cli import main
from agents._app.play.saved_game import Seating
from agents._app.play.sitting import Sitting
from agents.exact import exact_exploitability
from agents.policy.networks import TorchPolicy
from bezique_env import render
from bezique_env.records import Record


class Alternating(torch.nn.Module):
    """Its lowest legal id at a seat's first choice, then its highest, and so on."""

    def __init__(self, size=None, step=-1):
        super().__init__()
        self.step = step

    def initial_state(self, count):
        return torch.ones(1, count, 1), torch.zeros(count)

    def forward(self, observations, state):
        sign, count = state
        return -sign[0] * torch.arange(59.0), count, (self.step * sign, count + 1)


class ByHand(bz.Agent):
    """The same, as a bot that has an instance for each seat of each game."""

    choices = 0

    def choose(self, view):
        ids = np.flatnonzero(view.mask)
        self.choices += len(ids) > 1
        return bz.ACTIONS[ids[0 if self.choices % 2 else -1]]


def policy(rules="two_player", **options):
    return TorchPolicy(Alternating(**options), "planes", rules)


def test_in_a_rollout_and_from_a_checkpoint(tmp_path):
    loaded = agents.load(policy().save(tmp_path), network=Alternating)
    due, *found, forgetful = (
        bz.rollout("two_player", one, 5).actions.tolist()
        for one in (ByHand, policy(), loaded, policy(step=1))
    )
    assert found == [due, due] and forgetful != due


@pytest.mark.parametrize(
    "options", [pytest.param({}, marks=pytest.mark.slow), {"time_limit": None}]
)
def test_in_a_tournament(options):
    def lead(player):
        result = agents.evaluate({"one": player}, against=["greedy"], deals=6, **options)
        return result.points("one").mean

    assert lead(policy()) == lead(ByHand) != lead(policy(step=1))


def test_in_a_replay(tmp_path, monkeypatch):
    game, player, said = bz.Game(seed=0, episode="deal"), policy(), []
    while not game.over:
        game.play(player.choose(game.view(game.to_move)))
    record = Record.from_game(game)

    packed = re.search(r"H4sI[\w+/=]+", render.replay_page(record, policy=policy()))[0]
    frames = map(json.loads, gzip.decompress(base64.b64decode(packed)).splitlines())
    assert tuple(one["opinion"][0][0][0] for one in frames if "opinion" in one) == record.actions

    bz.records.write(tmp_path / "game.jsonl", record)
    monkeypatch.setattr(agents, "load", lambda *_, **__: policy())
    monkeypatch.setattr("agents._app.cli.screen.Screen.show", lambda *_: None)
    monkeypatch.setattr("agents._app.cli.screen.Screen.show_opinion", lambda *a: said.append(a[2]))
    assert main(["replay", str(tmp_path / "game.jsonl"), "--policy", "mine"]) == 0
    assert tuple(opinion.moves[0][0] for opinion in said) == record.actions


def test_in_a_persons_game_that_is_left_and_resumed():
    def played(moves_a_sitting):
        record = Record.from_game(bz.Game(seed=0, episode="deal"))
        while not record.result.over:
            sitting = Sitting(record, Seating("mine", 0, 0), "ann", policy(), lambda _: None)
            for _ in range(moves_a_sitting):
                sitting.let_agent_play()
                if not sitting.game.over:
                    sitting.play(sitting.view.legal[0], str)
            record = sitting.record()
        return record.actions

    assert played(7) == played(1000)


@pytest.mark.slow
def test_in_exact_exploitability():
    found = exact_exploitability(policy("mini"), "mini")
    assert found != pytest.approx(exact_exploitability(policy("mini", step=1), "mini"), abs=0.01)
    assert found == pytest.approx(exact_exploitability(ByHand, "mini"))
