"""A cited result names an agent's version, so its play must not change while that stays."""

import hashlib

import pytest

import agents
import bezique_env as bz
from agents.policy.pretrained import weights_for

# When one of these fails on purpose, raise the agent's version and add a row.
DIGESTS = {
    ("greedy", 1): "2f5f00f3013c",
    ("heuristic", 1): "9bd0971abc6d",
    ("expert", 1): "cd98b776f032",
    ("pretrained", 1): "45daf8ec9c66",
}


def digest(data):
    return hashlib.sha256(data).hexdigest()[:12]


@pytest.mark.parametrize("name", ["greedy", "heuristic", "expert"])
def test_a_bot_plays_as_its_version_did(name):
    agent, moves = agents.load(name, seed=0), []
    for rules in ("two_player", "partnership", "classic"):
        game = bz.Game(rules, seed=0, episode="deal")
        while not game.over:
            moves.append(agent.choose(game.view(game.to_move)))
            game.play(moves[-1])
    assert digest(" ".join(moves).encode()) == DIGESTS[name, agent.version]


def test_the_shipped_weights_are_those_of_their_version():
    """Compared as files, since rounding may break a network's ties differently on another CPU."""
    files = sorted(weights_for(bz.Rules()).parent.glob("*.safetensors"))
    found = digest(b"".join(file.read_bytes() for file in files))
    assert found == DIGESTS["pretrained", agents.load("pretrained").version]
