"""A cited result names an agent's version, so its play must not change while that stays.

The moves of each version of `pretrained` and `champion` are pinned in tests/release.
"""

import hashlib

import pytest

import agents
import bezique_env as bz
from agents.analysis import suite
from agents.policy.pretrained import LATEST, weights_for
from agents.search.beliefs import weights_file

# When one of these fails on purpose, raise the agent's version and add a row.
DIGESTS = {
    ("greedy", 1): "2f5f00f3013c",
    ("heuristic", 1): "9bd0971abc6d",
    ("expert", 1): "cd98b776f032",
    ("pretrained", 1): "45daf8ec9c66",
    ("pretrained", 2): "7b9eb35a1b26",
    ("pretrained", 3): "1f2ee798aeb1",
    ("beliefs", 2): "91283f8498e2",
    ("beliefs", 3): "9fe6af6ed7e8",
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


@pytest.mark.parametrize("version", range(1, LATEST + 1))
def test_the_shipped_weights_are_those_of_their_version(version):
    """Compared as files, since rounding may break a network's ties differently on another CPU."""
    files = sorted(weights_for(bz.Rules(), version).parent.glob("*.safetensors"))
    assert digest(b"".join(file.read_bytes() for file in files)) == DIGESTS["pretrained", version]


@pytest.mark.parametrize("version", range(2, LATEST + 1))
def test_the_beliefs_are_those_of_their_version(version):
    assert digest(weights_file(version).read_bytes()) == DIGESTS["beliefs", version]


def test_pretrained_is_right_in_the_suite():
    played = suite.ask("pretrained")
    assert [case.name for case in suite.cases() if played[case.name] not in case.best] == []
