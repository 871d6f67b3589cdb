"""`Game`: seeds, draws, positions, copies, fines, and what it refuses."""

import copy
import pickle
import random

import numpy as np
import pytest
from playing import collector, played, seen_by
from presets import PRESETS

import bezique_env as bz


def position(moves="", rules="two_player", **layout):
    layout = {"stock": "8C 9C 8D 9D 8H", "turn_up": "9H", **layout}
    game = bz.Game.from_position(rules, **layout)
    for move in moves.split():
        game.play(move)
    return game


def play_out(game):
    while not game.over:
        game.play(game.legal()[0])
    return game.scores, game.deal_number


def test_a_seed_fixes_the_match_and_leaves_global_generators_alone():
    before = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    assert play_out(bz.Game(seed=7)) == play_out(bz.Game(seed=7))
    stocks = {tuple(bz.Game(seed=seed).stock) for seed in (7, 8, 2**80, None, None)}
    assert len(stocks) == 5
    assert before == (random.getstate(), pickle.dumps(np.random.get_state()))  # noqa: NPY002


def test_the_deck_is_hands_from_the_dealers_left_then_turn_up_then_stock():
    game = bz.Game("mini", deck="as ks qs ad kd qd js jd", dealer=0)
    assert (game.hand(1), game.hand(0)) == (["AS", "KS", "QS"], ["AD", "KD", "QD"])
    assert (game.turn_up, game.trump, game.stock, game.to_move) == ("JS", "S", ["JD"], 1)


@pytest.mark.parametrize("clone", [bz.Game.copy, copy.copy, copy.deepcopy, "pickle"])
def test_a_copy_goes_on_as_the_original_would_and_apart_from_it(clone):
    game = played("two_player", 2, moves=100)
    twin = pickle.loads(pickle.dumps(game)) if clone == "pickle" else clone(game)
    before = seen_by(game, 0)
    ending = play_out(twin)
    assert seen_by(game, 0) == before
    assert play_out(game) == ending
    assert bz.records.Record.from_game(twin) == bz.records.Record.from_game(game)


def test_views_and_their_arrays_are_not_changed_by_later_moves():
    game = bz.Game(seed=0)
    view = game.view(game.to_move)
    observation, hand = view.observation, view.hand
    kept = observation.copy()
    play_out(game)
    assert (observation == kept).all()
    observation[:] = 0
    assert (view.observation == kept).all() and view.hand == hand and not view.over


@pytest.mark.parametrize("preset", ["two_player", "three_player", "four_pack:players=4"])
def test_drawing_by_seat_gives_a_seat_the_same_cards_whoever_wins(preset):
    game, rng = bz.Game(preset, 4, draw="seat", episode="deal"), random.Random(4)
    players, stock, winners = game.rules.players, game.stock, set()
    for first in range(0, len(stock) - players + 1, players):
        hands = [game.hand(seat) for seat in range(players)]
        for _ in range(players):
            card = rng.choice(game.legal())
            hands[game.to_move].remove(card)
            game.play(card)
        if game.phase == "declare":
            game.play("pass")
        winners.add(game.leader)
        for seat, hand in enumerate(hands):
            assert sorted(game.hand(seat)) == sorted([*hand, stock[first + seat]])
    assert len(winners) == players


@pytest.mark.parametrize("preset", PRESETS)
def test_cards_supplied_from_outside_give_the_same_game(preset):
    record = bz.records.Record.from_game(played(preset, 1, moves=200))
    game = bz.Game(preset, draw="outside", dealer=record.dealer)
    cards = (card for deck in record.decks for card in deck)
    for expected, action in record.positions():
        while game.phase in ("deal", "draw"):
            assert not game.legal()
            game.supply(next(cards))
        assert seen_by(game, game.to_move) == seen_by(expected, game.to_move)
        game.play(action)


def test_supplying_is_checked():
    game = bz.Game("mini", draw="outside")
    game.supply("AS")
    with pytest.raises(bz.IllegalAction, match="no AS is left"):
        game.supply("AS")
    with pytest.raises(bz.IllegalAction, match="must be supplied"):
        game.play("AS")
    with pytest.raises(bz.IllegalAction, match="no card is due"):
        bz.Game("mini").supply("AS")


def test_a_position_scores_nothing_for_its_set_up():
    hands = ["KH QH AH TH JH 7C", "AS 7S 8S 9S JS TS"]
    game = position(hands=hands, leader=1, scores=[120, 30], declared=[["marriage:H"], []])
    assert (game.scores, game.dealer, game.to_move, game.trump) == ([120, 30], 0, 1, "H")
    assert game.face_up(0) == ["KH", "QH"] and len(game.played) == 64 - 18
    game.play("7S")
    assert game.step("JH", "points")[0] == [0.02, -0.02]
    assert game.phase == "play"  # the marriage is spent, and the jack of the sequence is gone


def test_a_position_knows_that_a_seven_taken_up_has_scored():
    layout = {"hands": ["AS 7H", "7S 8S"], "turn_up": "7H"}
    assert position("AS 7S", **layout).legal() == ["seven", "pass"]
    assert position("AS 7S", **layout, declared=[["seven"], []]).phase == "play"


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"hands": ["AS"]}, "one entry a seat, 2 in all"),
        ({"hands": ["AS", "KS QS"]}, "hands must be of one size"),
        ({"hands": ["", ""]}, "hands must be of one size"),
        ({"hands": ["AS AS", "AS KS"]}, "AS is listed 3 times"),
        ({"hands": ["AS", "1S"]}, "'1S' is not a card"),
        ({"stock": "8C 9C"}, "no whole rounds"),
        ({"trump": "S"}, "not of the trump suit"),
        ({"leader": 2}, "leader must be from 0 to 1"),
        ({"scores": [0, -10]}, "a score must be"),
        ({"scores": [0]}, "one entry a side"),
        ({"declared": [["bezique"], []]}, "cannot have declared bezique"),
        ({"declared": [["seven"], []]}, "cannot be 9H"),
        ({"rules": "rubicon"}, "has no turn-up"),
    ],
)
def test_impossible_positions_are_refused(layout, message):
    with pytest.raises(bz.BeziqueError, match=message):
        position(**{"hands": ["AS", "KS"], **layout})


ENDGAME = {"hands": ["KS 7D 8D", "AS 7S 7H"], "stock": (), "turn_up": None, "trump": "H"}
WINNER = {"hands": ["AS AS QS JD JD KH", "7S 7S 8S 8S 9S 9S"]}


@pytest.mark.parametrize(
    ("layout", "moves", "action", "message"),
    [
        (ENDGAME, "KS", "7H", "must follow spades"),
        (ENDGAME, "7D", "AS", "must trump, having no diamonds"),
        ({**ENDGAME, "rules": "classic"}, "KS", "7S", "must win the trick by beating KS"),
        (ENDGAME, "", "AS", "seat 0 does not hold AS"),
        (ENDGAME, "", "bezique", "no declarations once the stock is gone"),
        (WINNER, "", "pass", "a card must be played now"),
        (WINNER, "AS 7S", "KH", "must first choose from bezique, pass"),
        (WINNER, "AS 7S", "double_bezique", "needs 2 QS, and the hand has 1"),
        (WINNER, "AS 7S", "four_jacks", "needs 4 of rank J, and the hand has 2"),
        (WINNER, "AS 7S", "seven", "it needs 7H"),
        (WINNER, "AS 7S", "sequence:S", "scores only in trumps"),
        (WINNER, "AS 7S", "quadruple_bezique", "does not score under these rules"),
        ({**WINNER, "rules": "two_player:always_ask=true"}, "AS 7S bezique AS 7S", "bezique",
         "QS has already scored in a bezique"),
        ({**WINNER, "rules": "four_pack", "turn_up": None, "stock": "8C 9C"}, "AS 7S", "sequence:H",
         "no trumps yet"),
        ({**ENDGAME, "hands": ["AS", "KS"]}, "AS KS", "AS", "the game is over"),
        (WINNER, "", "marriage", "did you mean"),
        (WINNER, "", "ZZ", "'ZZ' is not an action"),
        (WINNER, "", len(bz.ACTIONS), "out of range"),
        (WINNER, "", -1, "out of range"),
        (WINNER, "", 1.0, "a name or a whole number"),
        (WINNER, "", True, "a name or a whole number"),
        (WINNER, "", None, "a name or a whole number"),
    ],
)  # fmt: skip
def test_a_refusal_names_the_rule_and_changes_nothing(layout, moves, action, message):
    game = position(moves, **layout)
    before = pickle.dumps(game)
    with pytest.raises(bz.IllegalAction, match=message):
        game.play(action)
    assert pickle.dumps(game) == before


@pytest.mark.parametrize("preset", PRESETS)
def test_every_illegal_action_has_a_reason(preset):
    game, rng = bz.Game(preset, 0, episode="deal"), random.Random(0)
    while not game.over:
        if game.phase == "declare" or game.stock_size == 0:
            for action in set(bz.ACTIONS) - set(game.legal()):
                with pytest.raises(bz.IllegalAction, match=r" is illegal: \w+"):
                    game.play(action)
        game.play(collector(game.legal(), game.hand(game.to_move), rng))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("qs", "QS"),
        ("10H", "TH"),
        (" Q♠\ufe0f ", "QS"),
        ("Marriage hearts", "marriage:H"),
        ("sequence:♦", "sequence:D"),
        ("Double-Bézique", "double_bezique"),
        (np.int8(0), "AS"),
    ],
)
def test_names_are_read_forgivingly(spelling, name):
    assert bz.ACTIONS[bz.action_id(spelling)] == name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed must be at least 0"),
        ({"seed": 1.5}, "seed must be a whole number"),
        ({"episode": "deals"}, "did you mean 'deal'"),
        ({"draw": 3}, "unknown draw"),
        ({"dealer": 2}, "from 0 to 1"),
        ({"deck": ["AS"] * 64}, "64 AS, not 2"),
        ({"deck": 5}, "a list of cards"),
        ({"rules": 5}, "rules must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bz.BeziqueError, match=message):
        bz.Game(**options)


@pytest.mark.parametrize("seat", [-1, 2, "0", None])
def test_only_real_seats_can_be_asked_about(seat):
    game = bz.Game()
    for ask in (game.view, game.hand, game.known, game.state, game.forfeit):
        with pytest.raises(bz.BeziqueError, match="seat must be"):
            ask(seat)


@pytest.mark.parametrize(
    ("preset", "margins", "winner"),
    [("three_player", [500, 500, -1000], None), ("partnership", [-1000, 1000], 1)],
)
def test_a_forfeit_has_a_fixed_price(preset, margins, winner):
    game = played(preset, 0, moves=30)
    game.forfeit(2)
    assert (game.over, game.margins, game.winner) == (True, margins, winner)
    with pytest.raises(bz.IllegalAction, match="over"):
        game.play_or_fine("AS")
