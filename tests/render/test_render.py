"""Text and pictures of a table, and the frames of a stored game."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playing import played
from presets import PRESETS
from watched_games import frames_of, recorded, wander

import bezique_env as bz
from bezique_env import render
from bezique_env.records import Record
from bezique_env.render import guide
from bezique_env.render.browser import page_title
from bezique_env.render.story import points_by_source
from bezique_env.rules import as_rules
from bezique_env.rules.settings import TRICK_POINTS


def married():
    game = bz.Game.from_position(
        "two_player",
        hands=[["AS", "KH", "QH", "8D"], ["TS", "9C", "JC", "AD"]],
        stock=["7D", "8C", "9H"],
        turn_up="TC",
        scores=[100, 7],
    )
    for action in ("AS", "TS", "marriage:H", "8D"):
        game.play(action)
    return game


def test_text_shows_everything_on_the_table():
    assert render.text(married().view(1)).splitlines()[1:] == [
        "trumps: clubs | stock: 2, with TC turned up",
        "",
        "  seat 0: 141 points",
        "    hand     ##",
        "    face up  KH QH",
        "    declared marriage in hearts",
        "> seat 1: 7 points, dealer",
        "    hand     AD JC 9C 8C",
        "",
        "last trick: AS from seat 0, TS from seat 1; taken by seat 0",
        "trick: 8D from seat 0",
        "to play: seat 1",
    ]
    assert "hand     7D\n" in render.text(married())


@pytest.mark.parametrize("rules", [*PRESETS, "four_pack:players=4,hand_size=16"])
def test_a_view_is_drawn_alike_whatever_is_hidden(rules):
    game, shapes, referee_noticed = bz.Game(rules, seed=5, episode="deal"), set(), False
    while True:
        for seat in (0, game.rules.players - 1):
            view = game.view(seat)
            twin = view.sample(seat + 7)
            picture = render.picture(view)
            assert render.text(view) == render.text(twin.view(seat))
            assert np.array_equal(picture, render.picture(twin.view(seat)))
            referee_noticed |= not np.array_equal(render.picture(game), render.picture(twin))
            shapes.add((picture.shape, picture.dtype))
        if game.over:
            break
        wander(game, len(game.rules.deck) // 2 - 1)
    [((height, width, channels), dtype)] = shapes
    assert referee_noticed
    assert (height % 16, width % 16, channels, dtype) == (0, 0, 3, np.uint8)


def test_every_card_looks_different():
    from bezique_env.render.card_art import face

    # By the corner alone, which is all that shows in a crowded hand.
    corners = {face(card).crop((0, 0, 20, 40)).tobytes() for card in bz.ACTIONS[:32]}
    assert len(corners) == 32


def test_jupyter_gets_the_picture():
    for table in (married(), married().view(1)):
        shown = Image.open(io.BytesIO(table._repr_png_()))
        assert np.array_equal(shown, render.picture(table))


def test_text_and_pages_need_no_extra():
    script = """
import sys
sys.modules["PIL"] = sys.modules["jinja2"] = None
import bezique_env as bz
from bezique_env import records, render
game = bz.Game()
assert render.text(game) and render.replay_page(records.Record.from_game(game))
assert game._repr_png_() is None
render.picture(game)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ".[reports]" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("show", [render.text, render.picture, render.replay_page])
def test_other_things_are_refused(show):
    with pytest.raises(bz.BeziqueError, match="not str"):
        show("game.jsonl")


def test_a_match_shows_the_last_trick_of_every_deal():
    record = recorded("two_player:target=500", episode="match")
    frames = frames_of(record)
    ends = [index for index, frame in enumerate(frames) if frame.between_deals]
    assert len(ends) == len(record.decks) - 1 > 0
    assert tuple(frame.action for frame in frames if frame.action) == record.actions
    for index in ends:
        scene = frames[index].scene(record.players)
        assert scene.last_trick[-1].action == frames[index - 1].action
        assert not any(place.cards for place in scene.places)
        assert "took the trick" in frames[index].told


@pytest.mark.parametrize("rules", [*PRESETS, "mini:last_trick=stock,last_trick_points=7"])
def test_the_points_by_source_add_up_to_the_scores(rules):
    record = Record.from_game(played(rules, 3, episode="deal"))
    frames = frames_of(record, seat=0)
    points, rules = points_by_source(frames), record.rules
    assert tuple(map(sum, zip(*points.values(), strict=True))) == record.result.scores
    worth = dict(zip("ATKQJ987", TRICK_POINTS[rules.trick_points], strict=True))
    assert sum(points.get("tricks", [])) == sum(worth[card[0]] for card in rules.deck)
    assert sum(points["last trick"]) == rules.last_trick_points
    bonus = f"the bonus for the last trick (+{rules.last_trick_points})"
    assert sum(bonus in frame.told for frame in frames) == 1


@pytest.mark.parametrize(
    ("rules", "episode", "title"),
    [
        ("two_player", "match", "Two players, deal 3 of a match to 1000"),
        ("two_player:target=300", "deal", "Two players"),
        ("six_pack", "match", "Six packs"),
        ("midi:values.bezique=50", "deal", "Midi game with house rules"),
        ("midi:target=200", "match", "Midi game, deal 3 of a match to 200"),
    ],
)
def test_a_pages_title_is_for_people(rules, episode, title):
    assert page_title(as_rules(rules), episode, 2) == title


def test_a_seat_is_not_told_of_another_seats_pass():
    record = recorded("six_pack")
    passers = {game.to_move for game, action in record.positions() if action == "pass"}
    assert passers == {0, 1}
    told = " ".join(frame.told for frame in frames_of(record, seat=0))
    assert "seat 0 declared nothing" in told
    assert "seat 1 declared nothing" not in told


def test_fines_and_forfeits_are_told():
    game = bz.Game(seed=1, dealer=1)
    game.play_or_fine("bezique")
    led = game.trick[0]
    game.forfeit(1)
    record = Record.from_game(game, ["Ann", "Bob"])
    last = frames_of(record)[-1]
    assert last.told == f"Ann was fined for bezique. Ann led {led}."
    assert last.scene(record.players).status == "forfeited by Bob"


@pytest.mark.parametrize("rules", ["two_player", "three_player"])
def test_a_seat_is_told_each_card_that_it_draws_and_no_other(rules):
    games = (Record.from_game(played(rules, seed, episode="deal")) for seed in range(20))
    record = next(one for one in games if "seven" in one.actions)
    players, start = record.rules.players, next(record.positions())[0]
    [last_turn_up] = [g.turn_up for g, _ in record.positions() if g.stock_size == players][-1:]
    order = iter([*start.stock, last_turn_up])
    due = [[] for _ in range(players)]
    for size in range(start.stock_size - players, -1, -players):
        leader = next(g.leader for g, _ in record.positions() if g.stock_size == size)
        for step in range(players):
            due[(leader + step) % players].append(next(order))
    for seat in range(players):
        told = " ".join(frame.told for frame in frames_of(record, seat))
        assert re.findall(r"seat (.) drew (..)", told) == [(str(seat), card) for card in due[seat]]


def test_carte_blanche_is_not_told_as_a_tricks_points():
    deck = sorted(bz.Rules.preset("rubicon").deck, key=lambda card: card[0] in "KQJ")
    game = bz.Game("rubicon", deck=deck, dealer=1)
    game.play("AS")
    game.play("8S")
    told = [frame.told for frame in frames_of(Record.from_game(game), seat=1)]
    both = "seat 0 showed carte blanche (+50). seat 1 showed carte blanche (+50)."
    assert told[0] == f"seat 1 dealt. {both}"
    assert told[-1] == f"seat 1 played 8S. seat 0 took the trick. seat 1 drew 7S. {both}"


def test_the_guide_lists_what_can_score_under_the_rules_in_force():
    def listed(rules):
        return {name: points for name, _, points in guide.combinations(as_rules(rules))}

    assert listed("mini:values.bezique=55") == {"marriage": 20, "trump marriage": 40, "bezique": 55}
    assert {"seven", "double bezique"} <= listed("two_player").keys()
    assert "triple bezique" not in listed("two_player")  # there are only two of each card
    assert listed("six_pack")["four trump tens"] == 900
    assert "seven" not in listed("six_pack")
    said = {name: " ".join(guide.how_to_play(as_rules(name), "match")) for name in PRESETS}
    assert [name for name in ("two_player", "classic") if "must also win" in said[name]] == [
        "classic"
    ]
    assert "1500 or more" in said["partnership"]
