"""A cost's parts add up, and its sentence says what the position's proof says."""

import itertools
import re

import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from agents._app.cli import main
from agents.analysis import price_move, price_moves, suite
from agents.analysis.judge import ranking
from agents.analysis.reasons import whole
from bezique_env.records import Record

CASES = {case.name: case for case in suite.cases()}
GIVEN_UP = {
    "triple bezique, three rounds left": "triple_bezique",
    "last chance: the sequence": "sequence",
    "last chance: four kings": "four_kings",
    "last chance: three players": "triple_bezique",
    "last chance: partners": "sequence",
    "last chance: rubicon": "quadruple_bezique",
    "last chance: six packs": "four_trump_aces",
    "trump with the spare": "sequence",
}
NOT_OWN = {
    "stop the sequence": "opponent:sequence",
    "stop the double bezique": "opponent:double_bezique",
    "endgame: draw the trump first": "this_trick",
    "endgame: keep the ace for the ten": "later_tricks",
}


@pytest.mark.parametrize("name", CASES)
def test_the_suite_gets_the_reasons_of_its_proofs(name):
    case = CASES[name]
    view, part = (
        case.position.view(),
        NOT_OWN.get(name) or f"own:{GIVEN_UP.get(name, 'double_bezique')}",
    )
    for action in set(view.legal) - set(case.best):
        price = price_move(view, action, worlds=8)
        assert sum(price.parts.values()) == pytest.approx(price.cost.mean)
        is_settled = name == "last chance: six packs"  # where the rubicon may swing more still
        assert part in [*price.parts][: 1 + is_settled], action
        assert part.rpartition(":")[2].replace("_", " ") in price.reason


@pytest.mark.parametrize(
    ("name", "action", "reason"),
    [
        ("trump with the spare", "AD", "The ace of diamonds breaks up a sequence (250 points)."),
        (
            "lead the sure winner",
            "AH",
            "The ace of hearts is trumped, which cuts the chance of declaring a double bezique "
            "from 100% to 0% (500 points).",
        ),
        (
            "stop the sequence",
            "9S",
            "The nine of spades loses the trick, which lets the opponent declare a sequence "
            "(250 points).",
        ),
        (
            "last chance: double bezique",
            "bezique",
            "Declaring a bezique gives up a double bezique (500 points). "
            "It wins back 40 points from a bezique.",
        ),
        (  # the ace's 11 points, won or lost
            "endgame: draw the trump first",
            "AS",
            "The ace of spades is trumped, which gives away 22 points in this trick.",
        ),
        ("last chance: double bezique", "double_bezique", ""),
    ],
)
def test_the_sentences(name, action, reason):
    found = price_move(CASES[name].position.view(), action, worlds=8).reason
    assert found.partition(" All else")[0] == reason


@pytest.mark.parametrize("rules", PRESETS)
def test_the_parts_add_up_in_every_game_and_phase(rules):
    game, bot = bz.Game(rules, 1, episode="deal"), agents.load("random", 1)
    views = []
    while not game.over:
        views.append(game.view(game.to_move))
        game.play(bot.choose(views[-1]))
    chosen = [view for view in views if len(view.legal) > 1]
    prices = [
        price_move(view, action, worlds=2)
        for view in chosen[:: -max(len(chosen) // 3, 1)]
        for action in (view.legal[0], view.legal[-1])
    ]
    for view in chosen[len(chosen) * 3 // 4], chosen[len(chosen) // 2]:
        prices += [one for one in ranking(view, worlds=8) if one.cost.mean]
    assert any(price.reason for price in prices)
    for price in prices:
        assert sum(price.parts.values()) == pytest.approx(price.cost.mean, abs=1e-6)
        assert price.cost.mean >= 0.5 or not price.reason
        if price.reason:
            assert stated_points(price.reason) == whole(price.cost.mean), price.reason


def stated_points(reason):
    return sum(
        (-1 if "wins back" in sentence else 1) * int(points.replace(",", ""))
        for sentence in reason.split(". ")
        for points in re.findall(r"([\d,]+) points?", sentence)
    )


def test_a_sequence_that_is_thrown_away_early_is_named():
    position = bz.Position("two_player", "AH QH JH TH 8C 7C 8S 7S", trick="9D", turn_up="9H")
    price = price_move(position.view(), "JH")
    assert price.mistake and "chance of declaring a sequence" in price.reason
    assert next(iter(price.parts)) == "own:sequence"


@pytest.mark.parametrize(("led", "turn_up"), [("KD", "9H"), ("KD", "9D")])
def test_no_discard_is_trumped_and_no_lone_queen_breaks_up_a_marriage(led, turn_up):
    hand, played = "KS QS QC AD 8C 7C 8S 7S", "KC KC"
    view = bz.Position("two_player", hand, trick=led, turn_up=turn_up, played=played).view()
    reasons = {one.action: one.reason for one in ranking(view, worlds=16)}
    assert "breaks up" not in reasons["QC"] and "trumped" not in " ".join(reasons.values())
    assert "breaks up a marriage" in reasons["KS"]


@pytest.mark.parametrize(("rules", "deals"), [("two_player", 3), ("partnership", 1)])
def test_every_claim_of_a_mistake_holds_in_its_position(rules, deals):
    checked = 0
    for seed in range(deals):
        game, bot = bz.Game(rules, seed, episode="deal"), agents.load("random", seed)
        for number in itertools.takewhile(lambda _, game=game: not game.over, itertools.count()):
            view = game.view(game.to_move)
            game.play(action := bot.choose(view))
            if number % 3 or not (price := price_move(view, action, worlds=8)).mistake:
                continue
            said, checked = price.reason, checked + 1
            assert "position" not in said and stated_points(said) == whole(price.cost.mean)
            if "is trumped" in said:
                assert (view.trick or [action])[0][1] == action[1] != view.trump
            if "breaks up a marriage" in said:
                assert {f"K{action[1]}", f"Q{action[1]}"} <= {*view.hand} and action[0] in "KQ"
            if "breaks up a sequence" in said:
                assert {rank + view.trump for rank in "ATKQJ"} <= {*view.hand}
            if len(view.trick) == view.rules.players - 1 and not game.over:
                is_won = game.leader % 2 == view.seat % 2
                assert ("loses the trick" if is_won else "wins the trick") not in said
    assert checked


def test_the_command_gives_the_reasons(tmp_path, capsys):
    game, bot = bz.Game("midi", 0, episode="deal"), agents.load("random", 0)
    while not game.over:
        game.play(bot.choose(game.view(game.to_move)))
    bz.records.write(tmp_path / "game.jsonl", record := Record.from_game(game))
    worst = max(price_moves(record), key=lambda move: move.mistake * move.cost.mean)
    assert main(["analyse", str(tmp_path / "game.jsonl"), "--jobs", "1"]) == 0
    assert worst.mistake and worst.reason[:60] in capsys.readouterr().out
    CASES["trump with the spare"].position.save(tmp_path / "position.toml")
    assert main(["analyse", str(tmp_path / "position.toml"), "--worlds", "4"]) == 0
    assert "The ace of diamonds breaks up a sequence" in capsys.readouterr().out
