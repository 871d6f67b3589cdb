"""What a view offers besides its encodings: arrays, JSON, slices, and no hold on the game."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from playing import collector, played, stacked_games
from presets import PRESETS

import bezique_env as bz

SAMPLE = Path(__file__).parents[1] / "formats" / "view_1.json"


def some_views(preset):
    rng = random.Random(preset)
    game, _, _ = stacked_games(preset, {}, rng, "deal")
    views = []
    while not game.over:
        views.append(game.view(rng.choice([game.to_move, 0])))
        game.play(collector(game.legal(), game.hand(game.to_move), rng))
    return [*views, game.view(1)]


def counts(cards):
    return [cards.count(name) for name in bz.ACTIONS[:32]]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_view_comes_back_whole_from_json(preset):
    views = bz.Views.concatenate(some_views(preset))
    text = json.dumps(views.to_dicts())
    back = bz.Views.from_dicts(json.loads(text))
    assert json.dumps(back.to_dicts()) == text
    for name in ("planes", "features", "history"):
        np.testing.assert_array_equal(back.encode(name), views.encode(name))
    for view, data in zip(views, json.loads(text), strict=True):
        for key in ("seat", "hand", "legal", "phase", "trick", "trump", "scores", "played"):
            assert data[key] == getattr(view, key)


def test_the_stored_sample_of_a_view_opens():
    data = json.loads(SAMPLE.read_text(encoding="utf-8"))
    assert json.loads(json.dumps(bz.View.from_dict(data).to_dict())) == data


@pytest.mark.parametrize(
    "change",
    [
        {"version": 2},
        {"seat": 3},
        {"hand": ["AS"] * 8},
        {"hand": "AS"},
        {"legal": ["pass"]},
        {"stock_size": 300},
        {"scores": [1]},
        {"trump": None},
        {"history": [[0, "AS"]] * 480},
        {"played": ["ZZ"]},
        {"rules": {"preset": "mini"}},
    ],
)
def test_a_view_that_no_game_could_give_is_refused(change):
    game = played("two_player", 0, 20)
    with pytest.raises(bz.BeziqueError):
        bz.View.from_dict({**game.view(game.to_move).to_dict(), **change})


@pytest.mark.parametrize("preset", ["two_player", "partnership", "rubicon"])
def test_the_arrays_say_what_the_view_says(preset):
    views = some_views(preset)
    arrays = bz.Views.concatenate(views).arrays
    for row, view in enumerate(views):
        players = view.rules.players
        seats = [(view.seat + steps) % players for steps in range(players)]
        others_known = [card for seat in seats[1:] for card in view.known(seat)]
        placed = counts([*view.hand, *view.played, *others_known, view.turn_up])
        in_trick = {(view.leader + n) % players: bz.action_id(c) for n, c in enumerate(view.trick)}
        assert arrays.hand[row].tolist() == counts(view.hand)
        assert (arrays.unseen[row] + placed).tolist() == counts(view.rules.deck)
        assert arrays.face_up[row].tolist() == [counts(view.face_up(seat)) for seat in seats]
        assert arrays.scores[row].tolist() == [view.scores[view.rules.side_of(n)] for n in seats]
        assert arrays.trick[row].tolist() == [in_trick.get(seat, -1) for seat in seats]
        assert seats[arrays.leader[row]] == view.leader


def test_views_slice_like_a_list():
    views = bz.Views.concatenate(some_views("two_player"))
    assert [view.hand for view in views[1:3]] == [views[1].hand, views[2].hand]
    assert [view.hand for view in views[[4, 0]]] == [views[4].hand, views[0].hand]
    assert views[np.int64(-1)].over


def spoil(views):
    for array in [*views.arrays, *vars(views).values()]:
        while isinstance(array, np.ndarray):
            if array.flags.writeable:
                array.reshape(-1).view(np.uint8)[:] = 0x7F
            array = array.base


def test_nothing_that_an_agent_can_reach_is_shared():
    game, batch = bz.Game(seed=0), bz.Batch("two_player", 3, 0)
    first, seen = batch.reset(), game.view(0).observation
    for views in (game.view(0).as_batch(), batch.views(), batch.views(slice(0, 2))):
        spoil(pickle.loads(pickle.dumps(views)))
        spoil(views)
        with pytest.raises(ValueError, match="WRITEABLE"):
            views.specs.flags.writeable = True
        with pytest.raises(AttributeError):
            views.origin.note = "for my partner"
    np.testing.assert_array_equal(game.view(0).observation, seen)
    np.testing.assert_array_equal(bz.Game(seed=0).view(0).observation, seen)
    np.testing.assert_array_equal(batch.views().observation, first.observation)
    assert batch.views().rows.tolist() == [0, 1, 2]


def test_a_slice_shares_nothing_with_its_parent():
    views = bz.Views.concatenate(some_views("mini"))
    before = views.records.tobytes(), views.rows.tolist()
    spoil(views[:2])
    assert (views.records.tobytes(), views.rows.tolist()) == before
