"""`Batch`: the same games as `Game`, whatever the size, the threads or the buffers."""

import copy
import dataclasses
import hashlib
import multiprocessing
import pickle

import numpy as np
import pytest
from presets import PRESETS

import bezique_env as bz


def arrays(step):
    return [getattr(step, field.name) for field in dataclasses.fields(step)]


def trace(batch, steps=90, rows=slice(None), reuse=False):
    """A digest of everything that some rows return in random play."""
    digest, step = hashlib.sha256(), batch.reset()
    for _ in range(steps):
        step = batch.step(batch.random_actions(), out=step if reuse else None)
        for array in arrays(step):
            digest.update(array[rows].tobytes())
    return digest.hexdigest()


def deals(batch):
    return [tuple(batch.game(row).stock) for row in range(len(batch))]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_row_plays_as_a_game_does(preset):
    rules = bz.Game(preset).rules
    rules = rules.replace(target=rules.target and 400)
    batch = bz.Batch(rules, 2, seed=3, episode="match", reward="points")
    game, step, earned = bz.Game(rules, seed=3), batch.reset(), np.zeros(rules.players)
    while not game.over:
        view = game.view(game.to_move)
        assert step.to_move[0] == game.to_move and not step.done[0]
        assert (step.observation[0] == view.observation).all() and (step.mask[0] == view.mask).all()
        actions = batch.random_actions()
        game.play(actions[0])
        step = batch.step(actions)
        earned += step.rewards[0]
    assert step.done[0] and step.winner[0] == (-1 if game.winner is None else game.winner)
    assert step.final_scores[0].tolist() == game.scores
    assert step.final_margins[0].tolist() == game.margins
    margins = [game.margins[rules.side_of(seat)] for seat in range(rules.players)]
    assert earned * 100 == pytest.approx(margins, abs=0.01)
    assert batch.game(0).history == [] and step.mask[0].any()


@pytest.mark.parametrize("preset", ["mini", "three_player", "partnership"])
def test_the_win_reward_is_paid_once_at_the_end(preset):
    batch, finished = bz.Batch(preset, 32, seed=0), 0
    sides, seats = batch.rules.sides, np.arange(batch.rules.players)
    batch.reset()
    for _ in range(120):
        step = batch.step(batch.random_actions())
        won = step.winner >= 0
        assert not step.rewards[~won].any() and step.done[won].all()
        assert (step.winner[won] == step.final_scores[won].argmax(axis=1)).all()
        due = np.where(seats % sides == step.winner[won, None], 1, -1 / (sides - 1))
        assert (step.rewards[won] == due).all()
        finished += won.sum()
    assert finished > 25


@pytest.mark.parametrize("encoding", ["planes", "features"])
def test_results_depend_on_neither_size_nor_threads_nor_buffers(encoding):
    def traced(size, threads=1, **options):
        return trace(bz.Batch("two_player", size, 1, encoding=encoding, threads=threads), **options)

    assert traced(3) == traced(11, rows=slice(3)) == traced(3, threads=8) == traced(3, reuse=True)
    assert traced(11) == traced(11, threads=3)


def test_rows_past_the_first_chunk_are_played_too():
    assert trace(bz.Batch("mini", 5000, 1), 12) == trace(bz.Batch("mini", 5000, 1, threads=3), 12)


def threaded_trace():
    return trace(bz.Batch("two_player", 8, 1, threads=2), 10)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_work_in_a_forked_child():
    in_parent = threaded_trace()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(threaded_trace).get(timeout=120) == in_parent


def test_returned_arrays_are_not_overwritten():
    batch = bz.Batch("mini", 4, seed=0)
    steps = [batch.reset(), batch.step(batch.random_actions())]
    views, actions = batch.views(), batch.random_actions()
    given = [*arrays(steps[0]), *arrays(steps[1]), views.records, actions]
    before = [array.tobytes() for array in given]
    for _ in range(12):
        batch.step(batch.random_actions())
    batch.game(0).play(batch.game(0).legal()[0])
    assert [array.tobytes() for array in given] == before


def test_reset_goes_on_with_the_seed_and_keeps_the_options():
    first, second = (bz.Batch("classic", 4, seed, episode="match") for seed in (5, 99))
    first.reset(), second.reset(seed=5)
    opening = deals(first)
    assert deals(second) == opening
    first.step(first.random_actions())
    first.reset(), second.reset()
    assert deals(first) == deals(second) != opening
    assert (second.game(0).episode, second.game(0).rules.name) == ("match", "classic")


def test_neighbouring_seeds_rows_and_episodes_share_no_deal():
    seen = []
    for seed in range(4):
        batch = bz.Batch("two_player", 16, seed)
        for _ in range(3):
            batch.reset()
            seen += deals(batch)
    assert len(set(seen)) == len(seen)


def test_shuffles_and_first_dealers_are_fair():
    batch = bz.Batch("mini", 16_000, seed=0)
    batch.reset()
    states = batch._games.states
    counts = np.array([np.unique(states["deck"][:, n], return_counts=True)[1] for n in range(8)])
    assert np.abs(counts - 2000).max() < 4 * (2000 * 7 / 8) ** 0.5
    assert states["table"]["dealer"].mean() == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_goes_on_as_the_original_does(clone):
    batch = bz.Batch("two_player", 4, seed=0, threads=2)
    trace(batch, 20)
    twin = clone(batch)
    for _ in range(70):
        steps = [each.step(each.random_actions()) for each in (batch, twin)]
        assert all(map(np.array_equal, *map(arrays, steps)))


def test_views_are_the_movers_in_the_rows_asked_for():
    batch = bz.Batch("three_player", 6, seed=0)
    step, rows = batch.reset(), [4, 1]
    views = batch.views(rows)
    assert (views.mask == step.mask[rows]).all()
    assert (views.encode("planes") == step.observation[rows]).all()
    assert views[0].hand == batch.game(4).hand(step.to_move[4])
    for bad in ([6], [-1], [0.5], [[0]]):
        with pytest.raises(bz.BeziqueError, match="rows must be"):
            batch.views(bad)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a: [*a[:2], bz.action_id("pass")], "row 2: pass is illegal: a card must be played"),
        (lambda a: [a[0], 64, a[2]], "row 1: action id 64 is out of range"),
        (lambda a: [a[0], -1, a[2]], "row 1: action id -1 is out of range"),
        (lambda a: np.full(3, 2**64 - 1, np.uint64), "row 0: .* out of range"),
        (lambda a: a[:2], r"shape \(3,\), not \(2,\)"),
        (lambda a: a[:, None], r"shape \(3,\), not \(3, 1\)"),
        (lambda a: a.astype(float), "integer ids, not float64"),
        (lambda a: a.astype(bool), "integer ids, not bool"),
        (lambda a: [1, [2], 3], "flat array"),
    ],
)
def test_bad_actions_are_refused_before_any_row_moves(spoil, message):
    batch = bz.Batch("two_player", 3, seed=0)
    batch.reset()
    actions = spoil(batch.random_actions())
    before = batch._games.states.tobytes()
    with pytest.raises(bz.IllegalAction, match=message):
        batch.step(actions)
    assert batch._games.states.tobytes() == before


def test_bad_set_ups_are_refused():
    batch = bz.Batch("mini", 3)
    with pytest.raises(bz.BeziqueError, match="reset"):
        batch.step([0, 0, 0])
    batch.reset()
    with pytest.raises(bz.BeziqueError, match=r"out\.observation must be"):
        batch.step(batch.random_actions(), out=bz.Batch("mini", 2).reset())
    for size, message in ((0, "at least 1"), (2.0, "whole number"), (10**13, "use at most")):
        with pytest.raises(bz.BeziqueError, match=message):
            bz.Batch("mini", size)
    for option in ("episode", "reward", "encoding", "draw", "illegal", "threads"):
        with pytest.raises(bz.BeziqueError, match=option):
            bz.Batch("mini", 1, **{option: "other"})


@pytest.mark.parametrize("preset", PRESETS)
def test_a_match_between_players_who_ignore_the_mask_ends(preset):
    batch = bz.Batch(preset, 4, 0, episode="match", reward="points", illegal="penalize")
    step, rng, ended = batch.reset(), np.random.default_rng(0), np.zeros(4, bool)
    for _ in range(1000):
        actions = rng.integers(len(bz.ACTIONS), size=4)
        allowed, step = step.mask[range(4), actions], batch.step(actions)
        assert (step.illegal != allowed).all()
        assert np.abs(step.rewards.sum(axis=1)).max() < 1e-4
        if (ended := ended | step.done).all():
            break
    assert ended.all()


@pytest.mark.parametrize(("reward", "price"), [("win", 1), ("points", 2.5)])
def test_a_forfeit_pays_its_price_whatever_the_score(reward, price):
    rules = bz.Rules.preset("three_player", forfeit_points=250)
    batch = bz.Batch(rules, 1, 0, reward=reward, illegal="forfeit")
    batch.reset()
    for _ in range(30):
        mover = batch.step(batch.random_actions()).to_move[0]
    step = batch.step([bz.action_id("quadruple_bezique")])
    assert step.done[0] and step.illegal[0]
    assert step.rewards[0].tolist() == [-price if s == mover else price / 2 for s in range(3)]
