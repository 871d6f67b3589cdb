"""`view.sample`: worlds that fit all that the seat knows, and are otherwise uniform."""

import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from playing import collector, played, seen_by, stacked_games
from presets import PRESETS

import bezique_env as bz
from agents.search import Beliefs
from bezique_env.agent import RandomAgent


def after(game, moves):
    for move in moves.split():
        game.play(move)
    return game


def assert_uniform(view, hidden, world_of, fits, samples=2400):
    """Compare samples with every order of the hidden cards that `fits`, by a chi-squared test."""
    ways = Counter(map(fits, permutations(hidden)))
    del ways[None]
    drawn = Counter(world_of(view.sample(seed)) for seed in range(samples))
    assert drawn.keys() == ways.keys()
    expected = {world: samples * count / ways.total() for world, count in ways.items()}
    chi_squared = sum((drawn[world] - due) ** 2 / due for world, due in expected.items())
    assert chi_squared < len(ways) + 4 * (2 * len(ways)) ** 0.5


def hand_of(cards):
    return tuple(sorted(cards))


@pytest.mark.parametrize("preset", PRESETS)
def test_samples_fit_everything_public(preset):
    rng = random.Random(preset)
    for _ in range(3):
        game, referee, _ = stacked_games(preset, {}, rng, "deal")
        seats = range(game.rules.players)
        while not game.over:
            if game.phase == "declare" or not game.stock_size or rng.random() < 0.1:
                seat = rng.choice(seats)
                world = game.view(seat).sample(rng.randrange(1000))
                assert seen_by(world, seat) == seen_by(game, seat)
                assert unplayed(world) == unplayed(game)
                for other in seats:
                    assert len(world.hand(other)) == len(game.hand(other))
                    assert Counter(world.hand(other)) >= Counter(game.known(other))
                    assert not referee.cannot_hold[other] & set(world.hand(other))
                assert world.phase == "play" or len(world.legal()) > 1
            action = collector(game.legal(), game.hand(game.to_move), rng)
            game.play(action)
            referee.play(action)


def unplayed(game):
    return sorted(sum(map(game.hand, range(game.rules.players)), game.stock))


def test_hand_and_stock_are_uniform_with_twins():
    game = bz.Game.from_position("two_player", [["AS", "9C"], ["KD", "KD"]], "QC JC 8S", "TH")
    assert_uniform(
        game.view(0),
        ["KD", "KD", "QC", "JC", "8S"],
        lambda world: (hand_of(world.hand(1)), tuple(world.stock)),
        lambda order: (hand_of(order[:2]), order[2:]),
    )


def test_an_open_declaration_is_a_constraint():
    hands = [["7S", "8S", "9S", "9C"], ["AS", "KD", "QD", "8C"]]
    game = after(bz.Game.from_position("two_player", hands, "KD 7H JC", "TH", leader=1), "AS 7S")

    def fits(order):
        hand = hand_of(order[:3])
        return hand if "7H" in hand or {"KD", "QD"} <= set(hand) else None

    hidden = ["KD", "QD", "8C", "KD", "7H", "JC"]
    assert_uniform(game.view(0), hidden, lambda world: hand_of(world.hand(1)), fits)


def test_voids_and_ceilings_are_constraints():
    rules = bz.Rules.preset("three_player", must_win=True)
    hands = [["KS", "7C", "8C", "9C"], ["7S", "9S", "AD", "TH"], ["AS", "TS", "KD", "QH"]]
    game = after(bz.Game.from_position(rules, hands, trump="H"), "KS 7S AS")

    def fits(order):
        return None if "TS" in order[:3] else hand_of(order[:3])  # seat 1 could not beat KS

    hidden = ["9S", "AD", "TH", "TS", "KD", "QH"]
    assert_uniform(game.view(0), hidden, lambda world: hand_of(world.hand(1)), fits)


def test_tight_constraints_on_several_seats_are_met_at_once():
    rules = bz.Rules.preset("four_pack", players=4)
    hands = [
        "AS AH 7C 7C 7C 7C 8C 8C",
        "AD TD KD QD JD 9D 8D 7D",
        "7S 8H 9H JH QH KH TH TD",
        "8S 7H 9S JS QS KS TS TS",
    ]
    game = after(bz.Game.from_position(rules, hands), "AS AD 7S 8S AH TD 8H 7H")
    worlds = [game.view(0).sample(seed) for seed in range(200)]
    assert {card[1] for world in worlds for card in world.hand(1)} == {"D"}
    # Seat 1 takes six of seven diamonds, so each of them should turn up elsewhere as often.
    spare = Counter(c for w in worlds for seat in (2, 3) for c in w.hand(seat) if c[1] == "D")
    assert len(spare) == 7 and min(spare.values()) > 12


def test_a_very_rare_open_declaration_is_still_sampled():
    off = dict.fromkeys(bz.Rules().values, 0)
    rules = bz.Rules.preset("rubicon", values={**off, "quadruple_bezique": 4500})
    hands = [["7S", "7C", "8C", "9C", "7D", "8D", "9D", "7H", "8H"], ["AS", *["QS", "JD"] * 4]]
    stock = list((Counter(rules.deck) - Counter(hands[0] + hands[1])).elements())
    game = after(bz.Game.from_position(rules, hands, stock, leader=1), "AS 7S")
    worlds = [game.view(0).sample(seed) for seed in range(3)]
    assert [world.legal() for world in worlds] == [["quadruple_bezique", "pass"]] * 3
    assert worlds[0].stock != worlds[1].stock


def test_carte_blanche_and_its_absence_are_constraints():
    rules = bz.Rules(packs=1, suits="SH", ranks="AK987", hand_size=2, carte_blanche=50)
    game = bz.Game(rules, deck="7S 8S KS 9S AH AS KH 9H 8H 7H", dealer=1)
    assert game.scores == [50, 0]
    assert {tuple(game.view(1).sample(seed).hand(0)) for seed in range(20)} == {("8S", "7S")}

    def fits(order):
        return hand_of(order[:2]) if {"KS", "KH"} & set(order[:2]) else None

    hidden = ["KS", "9S", "AS", "KH", "9H", "8H", "7H"]
    assert_uniform(game.view(0), hidden, lambda world: hand_of(world.hand(1)), fits)


def test_a_sample_depends_on_the_view_and_the_seed_alone():
    games = [
        bz.Game.from_position("two_player", [["AS", "9C"], hand], stock, "TH")
        for hand, stock in (("KD QD", "QC JC 8S"), ("8S JC", "KD QC QD"))
    ]
    samples = [[game.view(0).sample(seed).states.tobytes() for seed in (1, 2)] for game in games]
    assert samples[0] == samples[1]
    assert samples[0][0] != samples[0][1]


def test_a_sample_does_not_know_the_later_deals():
    game = played("two_player", 3, moves=60)
    worlds = [game, *(game.view(0).sample(seed) for seed in (3, 4))]
    for world in worlds:
        while world.deal_number == 0:
            world.play(world.legal()[0])
    assert len({tuple(world.stock) for world in worlds}) == 3


@pytest.mark.parametrize("shipped_beliefs", [False, True])
def test_many_views_are_sampled_view_by_view(shipped_beliefs):
    batch = bz.Batch("two_player", 3, seed=0)
    batch.reset()
    for _ in range(21):
        batch.step(batch.random_actions())
    views = batch.views()
    sample = (Beliefs(views) if shipped_beliefs else views).sample
    worlds = sample(5, np.random.default_rng(1), draw="seat")
    assert worlds.views().to_dicts() == [one for one in views.to_dicts() for _ in range(5)]
    assert len({tuple(worlds.game(row).stock) for row in range(15)}) == 15
    assert worlds.states["draw_by_seat"].all() and not sample(5, 1).states["draw_by_seat"].any()
    assert (
        sample(5, 1).states.tobytes()
        == sample(5, 1).states.tobytes()
        != sample(5, 2).states.tobytes()
    )
    taken = worlds.take([7, 0, 7])
    assert [taken.game(n).stock for n in range(3)] == [worlds.game(n).stock for n in (7, 0, 7)]
    for _ in bz.turns(worlds, [RandomAgent(0)]):
        pass
    assert worlds.over.all()
    with pytest.raises(bz.BeziqueError, match="n must be at least 1"):
        sample(0)
