"""The learned beliefs: they find hidden cards and styles, and worlds are dealt by their odds."""

import numpy as np
import pytest

import agents
import bezique_env as bz
from agents.search.beliefs import STYLES, Beliefs
from bezique_env.core.layout import STATE
from bezique_env.rules.cards import CARDS, KINDS
from scripts import fit_beliefs


def view_late_in_a_deal(rules):
    game, player = bz.Game(rules, 3, episode="deal"), agents.load("heuristic")
    while game.stock_size > 6 * game.rules.players:
        game.play(player.choose(game.view(game.to_move)))
    return game.view(game.to_move)


@pytest.mark.parametrize(
    ("opponent", "documented"),
    [("pretrained", 1.21), ("heuristic", 1.51), ("greedy", 2.19), ("random", -0.11)],
)
def test_the_true_hand_is_likelier_than_under_the_fixed_odds(opponent, documented):
    deals = 300
    fixed, learned = fit_beliefs.gains(agents.load(opponent, seed=0), deals, seed=11).T
    assert (learned - fixed).mean() > 1.96 * (learned - fixed).std() / deals**0.5
    assert learned.mean() == pytest.approx(documented, abs=3 * learned.std() / deals**0.5)


def test_each_style_is_believed_most_of_the_player_who_has_it():
    believed, rng = [], np.random.default_rng(1)
    for name in ("pretrained", *STYLES[1:]):
        players = [agents.load("pretrained"), agents.load(name, seed=0)]
        views = fit_beliefs.positions(
            "two_player", players, np.tile([0, 1], (200, 1)), rng, 1
        ).views
        late = views.select(np.flatnonzero((views.seats == 0) & (views.arrays.stock_size <= 16)))
        believed.append(Beliefs(late).styles[:, 0].mean(axis=0))
    np.testing.assert_allclose(np.sum(believed, axis=1), 1, atol=1e-4)
    # The policy and the heuristic are hard to tell apart; the other two are plain.
    assert np.argmax(believed, axis=0).tolist() == [0, 1, 2, 3]
    assert min(believed[2][2], believed[3][3]) > 0.6


@pytest.mark.parametrize("rules", ["two_player", "three_player", "partnership"])
def test_beliefs_come_from_the_view_alone(rules):
    view = view_late_in_a_deal(rules)
    here, there = (Beliefs(one.as_batch()) for one in (view, view.sample(1).view(view.seat)))
    assert here.odds.shape[:2] == (1, view.rules.players - 1) and here.odds.any()
    np.testing.assert_array_equal(here.odds, there.odds)
    np.testing.assert_array_equal(here.styles, there.styles)


def test_worlds_are_dealt_as_uniform_ones_weighted_by_the_odds():
    view, count = view_late_in_a_deal("two_player"), 4000
    beliefs, other = Beliefs(view.as_batch()), 1 - view.seat
    odds = beliefs.odds[0, 0]
    odds[KINDS:], odds[-1] = 0, -0.5  # the last trait counts the kinds held
    hands = [view.sample(seed).view(other).hand for seed in range(count)]
    uniform = np.array([[hand.count(card) for card in CARDS] for hand in hands])
    weights = np.exp(uniform @ odds[:KINDS] - 0.5 * (uniform > 0).sum(axis=1))
    due = np.average(uniform, axis=0, weights=weights)
    worlds = np.empty(count, STATE)
    beliefs.deal(np.zeros(1, np.int64), np.array([5], np.uint64), range(count), worlds)
    assert np.abs(uniform.mean(axis=0) - due).max() > 0.2
    np.testing.assert_allclose(worlds["hands"]["count"][:, other].mean(axis=0), due, atol=0.06)


def test_a_short_fit_learns_where_the_cards_are():
    torch, rng = pytest.importorskip("torch"), np.random.default_rng(0)
    threads = torch.get_num_threads()
    weights = fit_beliefs.fit(fit_beliefs.examples("two_player", 10_000, rng), 2, rng)
    torch.set_num_threads(threads)
    learned = fit_beliefs.gains(agents.load("heuristic"), 200, 11, weights)[:, 1]
    assert learned.mean() > 0.5  # a uniform deal gets 0, and the shipped weights 1.35
