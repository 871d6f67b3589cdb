"""`bz.encoding("state")` names the hidden cards, and is of no use to a policy."""

import numpy as np
import pytest

import bezique_env as bz


@pytest.mark.parametrize("rules", ["two_player", "three_player"])
def test_it_cuts_out_every_hand(rules):
    game = bz.Game(rules, seed=1)
    hands = bz.encoding("state", rules).split(game.state(1))["hands"]
    for steps, hand in enumerate(hands):
        view = game.view((1 + steps) % len(hands))
        np.testing.assert_array_equal(hand, view.as_batch().arrays.hand[0])


@pytest.mark.parametrize("encoding", ["state", bz.encoding("state")], ids=["name", "layout"])
def test_nothing_observes_through_it(encoding):
    for observe in (
        lambda: bz.Game().view(0).encode(encoding),
        lambda: bz.Batch("two_player", 2, encoding=encoding).reset(),
        lambda: bz.rollout("two_player", "random", 1, encoding=encoding),
    ):
        with pytest.raises(bz.BeziqueError):
            observe()
