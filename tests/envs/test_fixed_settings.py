"""An object that was made for some rules cannot be told that it plays others."""

import copy

import gymnasium as gym
import pytest

import bezique_env as bz

MAKERS = {
    "aec": bz.env,
    "parallel": bz.parallel_env,
    "gymnasium": lambda: gym.make("Bezique-v0").unwrapped,
    "vector": lambda: gym.make_vec("Bezique-v0", 2).unwrapped,
    "batch": lambda: bz.Batch("two_player", 2),
    "array": lambda: bz.GameArray("two_player", 2),
    "game": bz.Game,
}


@pytest.mark.parametrize("name", MAKERS)
def test_the_rules_and_the_encoding_cannot_be_assigned(name):
    made = MAKERS[name]()
    for one in (made, copy.deepcopy(made)):
        for setting in ("rules", "encoding"):
            if before := getattr(one, setting, None):
                with pytest.raises(AttributeError, match=f"the {setting} .* make a new one"):
                    setattr(one, setting, bz.Rules.preset("mini"))
                assert getattr(one, setting) is before
