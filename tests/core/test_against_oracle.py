"""The engine and the oracle play the same games, and must agree after every move."""

import random
from collections import Counter
from functools import cache

import pytest
from oracle.results import settle
from oracle.settings import full_deck, settings
from playing import both_games, collector, stacked_games
from presets import PRESETS

import agents
import bezique_env as bz
from bezique_env.rules import as_rules

# Few cards and few points, so that matches are short and ties are common.
TINY = {"suits": "SD", "ranks": "AKQ", "hand_size": 2, "trick_points": "brisques", "target": 60}
EVERY_VALUE = {
    "plain_sequence": 151,
    "triple_marriage": 152,
    "trump_triple_marriage": 303,
    "quadruple_bezique": 4504,
    "four_trump_aces": 1005,
    "four_trump_tens": 906,
    "four_trump_kings": 807,
    "four_trump_queens": 608,
    "four_trump_jacks": 409,
}
DENSE = {"suits": "SD", "ranks": "ATKQJ7", "values": EVERY_VALUE}

# A preset, its changes, and how many games to play.
VARIANTS = {
    "offsuit_wins": ("three_player", {"offsuit_wins": True, "target": None}, 4),
    "offsuit_must_win": ("partnership", {"offsuit_wins": True, "must_win": True, "packs": 2,
                                         "hand_size": 6, "target": None}, 10),
    "stock_trick": ("two_player", {"last_trick": "stock", "always_ask": True, "target": 500}, 3),
    "four_alone": ("four_pack:players=4", {"teams": False, "target": None}, 3),
    "one_card_hands": ("mini", {"hand_size": 1, "last_trick": "stock"}, 10),
    "values_off": ("two_player", {"values": {"seven": 0, "marriage": 0, "bezique": 0}}, 2),
    "fines": ("classic", {"fine_misplay": 3, "fine_false_declaration": 7, "fine_revoke": 19}, 2),
    "blank_with_turn_up": ("two_player", {"carte_blanche": 50, "ranks": "AK987", "hand_size": 3,
                                          "suits": "SH", "target": None}, 80),
    "blank_partners": ("partnership", {"carte_blanche": 25, "hand_size": 2, "packs": 1,
                                       "target": None}, 10),
    "dense": ("four_pack", {**DENSE, "hand_size": 12, "target": None}, 25),
    "triple_first": ("four_pack", {**DENSE, "hand_size": 12, "target": None,
                                   "values": {"trump_marriage": 0}}, 10),
    "dense_rescoring": ("six_pack", DENSE, 25),
    "dense_turn_up": ("three_player", {**DENSE, "rescoring": True, "packs": 5, "target": None}, 15),
    "largest": ("six_pack", {"packs": 10, "hand_size": 16, "values": EVERY_VALUE}, 2),
    "short_rubicon": ("rubicon", {"packs": 1, "suits": "SD", "hand_size": 4, "rubicon_line": 60,
                                  "last_trick_points": 20}, 100),
    "ties_by_score": ("three_player", {**TINY, "packs": 2}, 150),
    "ties_by_trick": ("three_player", {**TINY, "packs": 2, "tie_break": "last_trick"}, 150),
    "ties_stock": ("two_player", {**TINY, "last_trick": "stock", "tie_break": "last_trick"}, 30),
}  # fmt: skip
CASES = {**{preset: (preset, {}, 4) for preset in PRESETS}, **VARIANTS}


def names(cards):
    return sorted(card.name for card in cards)


def assert_same(game, referee, seats):
    assert (game.phase, game.scores) == (referee.phase, referee.scores)
    assert sorted(game.legal()) == sorted(referee.legal())
    for seat in seats:
        hand = referee.hands[seat]
        assert sorted(game.hand(seat)) == names(hand)
        assert sorted(game.face_up(seat)) == names(card for card in hand if card.face_up)
        assert sorted(game.known(seat)) == names(card for card in hand if card.seen_at)
    assert (game.trump, game.turn_up) == (referee.trump, referee.turn_up and referee.turn_up.name)
    assert (game.stock_size, game.brisques) == (referee.cards_to_draw(), referee.brisques)
    assert (game.dealer, game.winner) == (referee.dealer, referee.winner)
    assert game.over or game.to_move == referee.to_move


def compare(game, referee, rng, blunders):
    everybody = range(game.rules.players)
    assert_same(game, referee, everybody)
    while not game.over:
        mover, legal = game.to_move, referee.legal()
        hand = names(referee.hands[mover])
        if rng.random() < blunders:
            action = rng.choice(rng.choice([bz.ACTIONS, hand or bz.ACTIONS]))
        else:
            action = collector(legal, hand, rng)
        assert game.play_or_fine(action) == (action not in legal)
        referee.play(action) if action in legal else referee.fine(action)
        assert_same(game, referee, [mover] if referee.trick else everybody)
    assert game.history == referee.history
    assert game.margins == pytest.approx(referee.margins())


@cache
def rules_met(case):
    preset, overrides, games = CASES[case]
    rng, met = random.Random(case), Counter()
    for number in range(games):
        episode = "deal" if case in PRESETS and number else "match"
        game, referee, _ = stacked_games(preset, overrides, rng, episode)
        compare(game, referee, rng, blunders=0.15 if number % 4 == 1 else 0)
        met += referee.met
    return met


@pytest.mark.parametrize("case", CASES)
def test_every_move_agrees(case):
    rules_met(case)


def test_the_comparison_meets_every_rule():
    met = sum(map(rules_met, CASES), Counter())
    wanted = [
        *bz.Rules().values,
        *(f"{kind} {how}" for kind in ("marriages", "beziques", "fours")
          for how in ("scored again", "raised")),
        *(f"trumps made by {name}" for name in ("marriage", "triple_marriage", "sequence")),
        *(f"{test} as test {turn}" for test in ("higher_score", "last_trick") for turn in (1, 2)),
        "tie unbroken", "alone at the target", "nobody at the target", "no trumps to the end",
        "seven turned up", "seven for a seven", "crosswise marriage",
        "carte blanche dealt", "carte blanche drawn",
        "fine_misplay", "fine_false_declaration", "fine_revoke",
        "rubiconed", "over the line", "draw",
        "brisques pick the winner", "brisques save the rubicon",
    ]  # fmt: skip
    assert [rule for rule in wanted if not met[rule]] == []


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_have_the_settings_of_the_rules(preset):
    rules, expected = as_rules(preset), vars(settings(preset))
    assert {name: points for name, points in rules.values.items() if points} == expected["values"]
    for name in expected.keys() - {"values"}:
        assert getattr(rules, name) == expected[name], name
    assert sorted(rules.deck) == sorted(full_deck(settings(preset)))


@pytest.mark.parametrize("preset", ["rubicon", "six_pack"])
def test_settlements_agree_around_the_line(preset):
    rng, rules = random.Random(0), settings(preset)
    near = [0, 90, 100, *range(rules.rubicon_line - 330, rules.rubicon_line + 330, 10)]
    for _ in range(400):
        scores = [rng.choice(near), rng.choice(near)]
        taken = rng.randrange(33)
        game = bz.Game.from_position(preset, [["8S"], ["7S"]], scores=scores)
        game._table["brisques"][:2] = taken, 32 - taken
        game.play("8S")
        game.play("7S")
        winner, value, _ = settle(rules, game.scores, [taken, 32 - taken])
        assert (game.winner, abs(game.margins[0])) == (winner, value), (game.scores, taken)


@pytest.mark.parametrize("preset", PRESETS)
def test_greedy_is_the_yardstick_as_defined(preset):
    greedy, rng = agents.load("greedy"), random.Random(preset)
    for _ in range(3):
        game, referee, _ = stacked_games(preset, {}, rng, "deal")
        while not game.over:
            action = greedy.choose(game.view(game.to_move))
            assert action == referee.greedy()
            game.play(action)
            referee.play(action)


@pytest.mark.parametrize("draw", ["order", "seat"])
def test_the_engines_own_deals_agree(draw):
    game, rng = bz.Game("three_player", 5, draw=draw), random.Random(5)
    while not game.over:
        game.play(rng.choice(game.legal()))
    record = bz.records.Record.from_game(game)
    _, referee = both_games("three_player", {}, record.decks, record.dealer)
    for action in record.actions:
        assert action in referee.legal()
        referee.play(action)
    assert_same(game, referee, range(3))
