"""Search and analysis take a user's model of the hidden cards, and no recurrent policy."""

import numpy as np
import pytest

import agents
import bezique_env as bz
from agents.analysis import price_move
from agents.policy import Policy
from agents.search.beliefs import Beliefs
from agents.search.champion import Champion
from bezique_env.core.layout import STATE

# Whether the ace is a safe lead depends on where the two hidden trumps are.
POSITION = bz.Position(
    "two_player",
    "AS 9S 8S 7S 9D 8D 7D 7C",
    turn_up="9H",
    unseen="8H 7H 9C 9C 8C 8C 7C KS QS JS JS 9D 8D 7D KC QC JC",
)


def about_trumps(share):
    def model(views):
        assert isinstance(views, bz.Views)
        seen = views.arrays
        return seen.unseen * np.where(np.arange(32) // 8 == seen.trump[:, None], share, 0.4)

    return model


def hands(views, model, worlds=400):
    states = np.empty(worlds, STATE)
    Beliefs(views, model=model).deal(
        np.zeros(1, np.int64), np.ones(1, np.uint64), range(worlds), states
    )
    return states["hands"]["count"]


@pytest.mark.parametrize("rules", ["two_player", "three_player"])
def test_worlds_are_dealt_as_the_model_says(rules):
    game = bz.Game(rules, 0)
    views, others = game.view(game.to_move).as_batch(), game.rules.players - 1
    weights = views.arrays.unseen * np.random.default_rng(0).uniform(0.1, 1, (1, others, 32))
    due = 8 * weights / weights.sum(axis=2, keepdims=True)
    seats = (game.to_move + 1 + np.arange(others)) % game.rules.players
    found = hands(views, lambda views: due, 2000)[:, seats].mean(axis=0)
    assert np.abs(found - due[0]).max() < 0.08 < np.ptp(due) / 4


def test_analysis_prices_a_move_in_the_models_worlds():
    view = POSITION.view()
    safe, risky = (price_move(view, "AS", beliefs=about_trumps(share)) for share in (0, 1))
    assert "trumped" in risky.reason and risky.mistake
    assert "trumped" not in safe.reason


def test_search_takes_a_model_by_name(tmp_path):
    (tmp_path / "mine.py").write_text(
        "ASKED = []\ndef even(views):\n ASKED.append(len(views))\n return views.arrays.unseen / 2"
    )
    for name in ("champion", "search:pretrained"):
        agent = agents.load(f"{name},worlds=4,beliefs={tmp_path}/mine.py:even")
        assert agent.choose(POSITION.view()) in POSITION.view().legal
    assert agent.beliefs.__globals__["ASKED"] == [1, 1]


@pytest.mark.parametrize(
    ("beliefs", "cause"),
    [
        (3, "must be a function of views"),
        (lambda views: np.zeros((len(views), 5)), r"of shape \(1, 1, 32\)"),
        (lambda views: -views.arrays.unseen, "0 or more"),
    ],
)
def test_a_wrong_model_is_refused(beliefs, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        agents.analyse(POSITION.view(), beliefs=beliefs)


def test_a_recurrent_policy_is_refused():
    class Remembering(Policy):
        recurrent = True

    for call in (
        lambda: agents.analyse(POSITION.view(), policy=Remembering()),
        lambda: Champion(policy=Remembering()),
    ):
        with pytest.raises(bz.BeziqueError, match="cannot carry a memory"):
            call()
