import numpy as np
import pytest

import bezique_env as bz
from agents.training import check
from scripts import shipped_weights as shipped
from scripts import varied_starts


def test_a_share_of_the_games_are_under_way_and_hold_rare_combinations(monkeypatch):
    monkeypatch.setattr(varied_starts, "_POOL_MOVES", 0)
    games = varied_starts.VariedStarts(bz.Rules(), 0.5)(400, np.random.default_rng(0))
    views = games.views()
    assert (views.arrays.stock_size[200:] == 48).all()
    assert views.mask[:200, bz.action_id("double_bezique")].mean() > 0.1
    bz.rollout("two_player", "heuristic", games, encoding=None)
    assert games.over.all()


@pytest.mark.parametrize(
    ("version", "name"), [(one, name) for one, files in shipped.RECIPES.items() for name in files]
)
def test_each_shipped_file_has_a_sound_recipe(version, name):
    files = shipped.RECIPES[version]
    rules, init, steps, _, settings = files[name]
    earlier = list(files)[: list(files).index(name)]
    assert check(rules=rules, steps=steps, init=None if init in earlier else init, **settings)
