"""`history` recalls all that a seat lived through, checked against a diary kept from outside."""

import random
from collections import Counter

import numpy as np
import pytest
from playing import collector, played, stacked_games
from presets import PRESETS

import bezique_env as bz


def gained(before, after):
    return sorted((Counter(after) - Counter(before)).elements(), key=bz.action_id)


@pytest.mark.parametrize("preset", PRESETS)
def test_it_is_the_deal_as_the_seat_lived_it(preset):
    rng = random.Random(preset)
    for _ in range(3):
        game, _, _ = stacked_games(preset, {}, rng, "deal")
        seat, seats = rng.randrange(game.rules.players), range(game.rules.players)
        diary = [("dealt", seat, card) for card in game.hand(seat)]
        diary += [("turn_up", game.dealer, game.turn_up)] if game.turn_up else []
        shown = Counter((n, card) for n in seats if n != seat for card in game.known(n))
        while not game.over:
            mover = game.to_move
            hands, known = [game.hand(n) for n in seats], [game.known(n) for n in seats]
            action, turn_up = collector(game.legal(), hands[mover], rng), game.turn_up
            game.play(action)
            for cards in (hands, known):
                if action == "seven":
                    cards[mover] = [*gained([f"7{game.trump}"], cards[mover]), turn_up]
                cards[mover] = gained([action] * (len(action) == 2), cards[mover])
            if action != "pass" or mover == seat:
                diary.append(("move", mover, action))
            diary += [("drawn", seat, card) for card in gained(hands[seat], game.hand(seat))]
            for other in set(seats) - {seat}:
                shown.update((other, card) for card in gained(known[other], game.known(other)))
            recall = game.view(seat).recall
            assert [event for event in recall if event.kind != "shown"] == diary
            assert Counter((e.seat, e.name) for e in recall if e.kind == "shown") == shown


def test_it_tells_apart_two_orders_that_the_others_forget():
    def after(moves):
        hands = [["9S", "9D", "AC"], ["7S", "7D", "KC"]]
        game = bz.Game.from_position("two_player", hands, trump="H")
        for action in moves.split():
            game.play(action)
        return game.view(0)

    one, other = after("9S 7S 9D 7D"), after("9D 7D 9S 7S")
    assert np.array_equal(one.encode("planes"), other.encode("planes"))
    assert not np.array_equal(one.encode("history"), other.encode("history"))


@pytest.mark.parametrize("preset", ["two_player", "partnership", "rubicon", "mini"])
def test_a_sampled_game_gives_the_other_seats_a_past_that_could_have_been(preset):
    for seed in range(14):
        game = played(preset, seed, 3 if preset == "mini" else 5 * seed + 1, episode="deal")
        world = game.view(0).sample(seed)
        assert world.view(0).recall == game.view(0).recall
        hand, turn_up = Counter(), None
        for kind, seat, name in world.view(1).recall:
            if kind in ("dealt", "drawn"):
                hand[name] += 1
            elif kind == "turn_up":
                turn_up = name
            elif kind == "move" and name == "seven":
                hand[turn_up] += seat == 1
                turn_up = f"7{turn_up[1]}"
                hand[turn_up] -= seat == 1
            elif kind == "move" and seat == 1 and len(name) == 2:
                hand[name] -= 1
            assert min(hand.values()) >= 0
        assert hand == Counter(world.hand(1))


@pytest.mark.parametrize("preset", ["two_player", "three_player"])
def test_a_game_sampled_between_two_draws_knows_who_has_drawn(preset):
    def receipts(game, seat):
        kinds = Counter(event.kind for event in game.view(seat).recall)
        return kinds["dealt"], kinds["drawn"]

    game, rng = bz.Game(preset, seed=0, draw="outside"), random.Random(0)
    seats, checked = range(game.rules.players), 0
    while checked < 8:
        if game.phase == "draw":
            checked += 1
            for observer in seats:
                world = game.view(observer).sample(checked)
                assert [receipts(world, n) for n in seats] == [receipts(game, n) for n in seats]
        if game.phase in ("deal", "draw"):
            game.supply(rng.choice(game.stock))
        else:
            game.play(rng.choice(game.legal()))


@pytest.mark.parametrize("name", ["planes", "features", "compact", "history"])
@pytest.mark.parametrize("preset", ["three_player", "six_pack"])
def test_encoding_from_the_states_is_encoding_the_views(preset, name):
    games = bz.GameArray.from_games([played(preset, seed, 17 * seed) for seed in range(6)])
    layout = bz.encoding(name, preset, version=1)
    for seats in (None, 1):
        found = games.encode(name, [4, 0, 5], seats)
        np.testing.assert_array_equal(found, layout(games.views([4, 0, 5], seats)))
        assert (layout.low <= found).all() and (found <= layout.high).all()


def test_a_version_that_this_release_lacks_is_refused():
    with pytest.raises(bz.BeziqueError, match="up to version 1, not 2"):
        bz.encoding("history", version=2)
