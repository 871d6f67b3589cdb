"""The rules and a view as prose."""

import re
from collections import Counter

import pytest
from playing import played
from presets import PRESETS

import bezique_env as bz
from bezique_env.language import describe_rules, describe_view
from bezique_env.render import guide
from bezique_env.render.writing import with_symbol
from bezique_env.rules import as_rules

CARD = r"\b[ATKQJ987][SHDC]\b"


def test_the_rules_explain_their_own_words():
    text = describe_rules()
    for explanation in (
        *("A trick is", "One suit is trumps", "called the stock", "called plain suits"),
        *("two identical copies of every card", "your seven becomes the turn-up"),
        *("a face-up copy goes before a hidden one", "scores carry over"),
    ):
        assert explanation in text


@pytest.mark.parametrize(
    ("rules", "said", "unsaid"),
    [
        ("two_player", "need not try to win", "triple"),
        ("classic", "10 for each ace and 10 for each ten", "for each king"),
        ("partnership", "partners sit opposite", "a player has 1500"),
        ("four_pack", "No sequence can be declared before", "turn-up"),
        ("four_pack:players=3", "taken out: 7H and 7C", "partner"),
        ("rubicon", "scores 50 for carte blanche", "cannot marry another"),
        ("six_pack", "four trump tens, 900 points", "rounded down"),
        ("mini", "The game is one deal", "identical"),
        ("two_player:values.seven=0,values.bezique=55", "bezique, 55 points", "exchange"),
        ("two_player:offsuit_wins=true", "highest card of any suit", "suit that was led wins"),
        ("two_player:last_trick=stock", "last cards of the stock are drawn", "last trick of"),
        ("two_player:tie_break=last_trick", "has, the one who took the last trick", "one deal,"),
    ],
)
def test_the_text_follows_the_settings(rules, said, unsaid):
    assert said in describe_rules(rules)
    assert unsaid not in describe_rules(rules)


def test_the_goal_follows_the_episode():
    assert "1000" in describe_rules(episode="match")
    assert "1000" not in describe_rules(episode="deal")


@pytest.mark.parametrize("rules", [*PRESETS, "two_player:offsuit_wins=true"])
def test_the_example_of_a_trick_plays_out_as_it_says(rules):
    text, rules = describe_rules(rules), as_rules(rules).replace(players=2, teams=False)
    assert set(re.findall(CARD, text)) <= {*rules.deck, *rules.left_out}
    pattern = r"if (\w+) are trumps and (..) is led, it is beaten by (.*), but not by (.*?)\."
    trump, led, winners, losers = re.search(pattern, text).groups()
    for replies, winner in ((winners, 1), (losers, 0)):
        for reply in re.findall(CARD, replies):
            if Counter([led, reply]) <= Counter(rules.deck):
                game = bz.Game.from_position(rules, [[led], [reply]], trump=trump)
                game.play(led)
                game.play(reply)
                assert game.leader == winner


def test_the_browser_shows_the_same_text():
    text = describe_rules("classic", spell=with_symbol)
    for paragraph in guide.how_to_play(as_rules("classic"), "match"):
        assert paragraph.partition(". ")[2] in text
    assert "10♥ is the ten of hearts" in text


def test_a_position_in_words():
    hands = ["AS TS QS KS JD 7H", "7S 8S 9S KD 9C 9C"]
    game = bz.Game.from_position("two_player", hands, "8C 8C 7C 7D 8D", "AH")
    for move in ("AS", "7S", "marriage:S", "TS", "8S"):
        game.play(move)
    _, _, rest = describe_view(game.view(0)).partition("Trick 24")
    assert rest.splitlines() == [
        ": you AS, your opponent 7S; won by you. You declared marriage in spades.",
        "Trick 25: you TS, your opponent 8S; won by you.",
        "",
        "Your opponent holds 5 cards.",
        "Your hand: KS QS 7H JD 8C.",
        "  Of these, face up: KS (used in a marriage), QS (used in a marriage).",
        "",
        "You have won the trick, and may make one declaration before you draw.",
        "Legal moves: bezique (40 points), exchange the seven (10 points), "
        "declare nothing (0 points).",
    ]
    other = describe_view(game.view(1))
    assert "Scores: you 0, your opponent 41." in other
    assert "The stock has 4 cards, counting the turn-up, AH." in other
    assert other.endswith("It is not your turn.")
    assert "Legal" not in describe_view(game.view(0), moves=False)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_description_has_every_card_that_the_seat_knows_and_no_other(preset):
    for moves in (0, 5, 31, 62, None):
        game = played(preset, 2, moves, episode="deal")
        for seat in range(game.rules.players):
            view, seats = game.view(seat), range(game.rules.players)
            known = {*view.hand, *view.played, *(card for one in seats for card in view.known(one))}
            named = set(re.findall(CARD, describe_view(view)))
            assert known <= named
            assert not view.stock_size or named <= {*known, view.turn_up}
    outcomes = {describe_view(game.view(seat)).splitlines()[-1][:26] for seat in (0, 1)}
    assert game.winner not in (0, 1) or "The game is over: you won." in outcomes


def test_the_declared_points_are_what_the_engine_scores():
    checked = 0
    for preset in ("two_player", "four_pack"):
        for moves in range(0, 90, 2):
            game = played(preset, moves, moves, episode="deal")
            if game.phase == "declare":
                points = re.findall(r"\((\d+) points\)", describe_view(game.view(game.to_move)))
                for action, said in zip(game.legal(), points, strict=True):
                    twin = game.copy()
                    twin.play(action)
                    assert sum(twin.scores) - sum(game.scores) == int(said)
                    checked += action != "pass"
    assert checked > 3
