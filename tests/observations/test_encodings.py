"""The encodings hold the memory of the deal, as the oracle has it, within their bounds."""

import random

import numpy as np
import pytest
from oracle.cards import CLASSES
from oracle.referee import ALL_CARDS
from playing import both_games, collector, seen_by, stacked_games
from presets import PRESETS

import bezique_env as bz
from bezique_env.observations.privileged import state_encoding


def plane(names):
    names = list(names)
    return [names.count(name) for name in ALL_CARDS]


def used(hands):
    return [plane(c.name for hand in hands for c in hand if c.level[kind]) for kind in CLASSES]


def decimal(digits):
    return int("".join(map(str, digits)))


def positions(preset):
    rng = random.Random(preset)
    game, referee, _ = stacked_games(preset, {}, rng, "deal")
    while not game.over:
        if rng.random() < 0.3 or not game.stock_size:
            yield game, referee, rng.randrange(game.rules.players)
        action = collector(game.legal(), game.hand(game.to_move), rng)
        game.play(action)
        referee.play(action)


@pytest.mark.parametrize("preset", PRESETS)
def test_planes_hold_the_memory(preset):
    layout = bz.encoding("planes", preset)
    for game, referee, seat in positions(preset):
        pieces = {k: v.tolist() for k, v in layout.split(game.view(seat).observation).items()}
        assert pieces["hand"] == plane(card.name for card in referee.hands[seat])
        assert pieces["played"] == plane(action for _, action in referee.history)
        assert pieces["turn_up"] == plane([referee.turn_up.name] if referee.turn_up else [])
        assert pieces["trump"] == [suit == referee.trump for suit in "SHDC"]
        assert decimal(pieces["stock"]) == referee.cards_to_draw()
        trick = dict(zip(referee.seats_from(referee.leader), referee.trick, strict=False))
        for steps, other in enumerate(referee.seats_from(seat)):
            hand, side = referee.hands[other], other % referee.sides
            assert pieces[f"known_{steps}"] == plane(card.name for card in hand if card.seen_at)
            assert pieces[f"face_up_{steps}"] == plane(card.name for card in hand if card.face_up)
            assert pieces[f"used_{steps}"] == used([hand])
            assert pieces[f"lacks_{steps}"] == plane(referee.cannot_hold[other])
            assert pieces[f"trick_{steps}"] == plane([trick[other].name] if other in trick else [])
            assert decimal(pieces[f"score_{steps}"]) == referee.scores[side]
            assert decimal(pieces[f"brisques_{steps}"]) == referee.brisques[side]
            assert pieces[f"to_move_{steps}"] == (other == referee.to_move)


@pytest.mark.parametrize("preset", PRESETS)
def test_features_hold_the_memory(preset):
    layout = bz.encoding("features", preset)
    for game, referee, seat in positions(preset):
        view = game.view(seat)
        pieces = layout.split(view.encode("features"))
        others = referee.seats_from(seat)[1:]
        assert (pieces["actions"][:, 0] == view.mask).all()
        assert not pieces["actions"][~view.mask].any()
        assert (2 * pieces["hand"]).tolist() == plane(card.name for card in referee.hands[seat])
        assert (2 * pieces["played"]).tolist() == plane(action for _, action in referee.history)
        assert (2 * pieces["used"]).tolist() == [
            used([referee.hands[seat]]),
            used([referee.hands[other] for other in others]),
        ]
        for steps, other in enumerate(others):
            known = plane(card.name for card in referee.hands[other] if card.seen_at)
            assert (2 * pieces["known"][steps]).tolist() == known
            assert (pieces["lacks"][steps] > 0).tolist() == plane(referee.cannot_hold[other])


def test_the_privileged_state_holds_every_hand_and_the_stock():
    layout = state_encoding(bz.Rules.preset("three_player"))
    for game, referee, seat in positions("three_player"):
        pieces = layout.split(game.state(seat))
        hands = [plane(c.name for c in referee.hands[other]) for other in referee.seats_from(seat)]
        assert pieces["hands"].tolist() == hands
        stock = [ALL_CARDS[number - 1] for number in pieces["stock_order"] if number]
        assert stock == [card.name for card in referee.stock]


@pytest.mark.parametrize("preset", ["two_player", "three_player", "partnership"])
def test_observations_are_relative_to_the_observer(preset):
    rng = random.Random(1)
    game, _, decks = stacked_games(preset, {}, rng, "deal")
    players = game.rules.players
    turned, _ = both_games(preset, {}, decks, (game.dealer + 1) % players, "deal")
    while not game.over:
        seat = game.to_move
        assert seen_by(game, seat)[1:-1] == seen_by(turned, (seat + 1) % players)[1:-1]
        action = collector(game.legal(), game.hand(seat), rng)
        game.play(action)
        turned.play(action)


@pytest.mark.parametrize("name", ["planes", "features"])
@pytest.mark.parametrize("preset", PRESETS)
def test_batches_stay_within_the_declared_bounds(preset, name):
    batch = bz.Batch(preset, 8, seed=0, episode="match", encoding=name)
    step, low, high = batch.reset(), batch.encoding.low, batch.encoding.high
    for _ in range(220):
        assert np.all((low <= step.observation) & (step.observation <= high))
        step = batch.step(batch.random_actions(), out=step)
