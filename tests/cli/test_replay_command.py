"""`bezique replay`."""

import io

import numpy as np
import pytest
from PIL import Image
from watched_games import MARKUP, recorded, wander

import bezique_env as bz
from agents._app.cli import main, replay
from agents.analysis import price_moves
from bezique_env import records, render
from bezique_env.records import Record


@pytest.fixture
def games(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = [recorded("mini", MARKUP), recorded("mini", seed=2)]
    records.write("games.jsonl", stored)
    return stored


def test_a_pipe_gets_the_whole_game_with_names_as_text(games, capsys):
    assert main(["replay", "games.jsonl", "--policy", "greedy"]) == 0
    out = capsys.readouterr().out
    assert "first of several" in out
    assert out.count("greedy: chooses") == len(games[0].actions)
    assert MARKUP[1].replace("\x1b", "?") in out
    assert "\x1b" not in out


def test_stepping_in_a_terminal(games, capsys, monkeypatch):
    monkeypatch.setattr(replay, "_is_interactive", lambda: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\nb\n99\n²\n5\ne\n"))
    assert main(["replay", "games.jsonl", "--game", "2"]) == 0
    out = capsys.readouterr().out
    visited = [int(part.split("/")[0]) for part in out.split("[")[1:]]
    assert visited == [0, 1, 2, 1, 1, 1, 5, len(games[1].actions)]


def test_a_terminal_without_suit_symbols(games, monkeypatch):
    records.write("accents.jsonl", recorded("mini", ["Zoé", "Bob"]))
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["replay", "accents.jsonl"]) == 0
    assert f" led {games[0].actions[0]}.".encode() in terminal.buffer.getvalue()


def test_listing(games, capsys):
    assert main(["replay", "games.jsonl", "--list"]) == 0
    first, second = games[1].result.scores
    assert capsys.readouterr().out.endswith(f"2  mini, seat 0 v seat 1: {first} to {second}\n")


def test_a_list_never_lets_the_loser_look_like_the_winner(games, capsys):
    game = wander(bz.Game("partnership", 1), 20)
    game.forfeit(ahead := int(np.argmax(game.scores)))
    matches = (
        recorded("mini:target=20,tie_break=last_trick", episode="match", seed=n) for n in range(99)
    )
    upset = next(
        one for one in matches if one.result.scores[one.result.winner] < max(one.result.scores)
    )
    records.write("odd.jsonl", [Record.from_game(game, list("ABCD")), upset])
    assert main(["replay", "odd.jsonl", "--list"]) == 0
    first, second = capsys.readouterr().out.splitlines()
    assert f"A and C v B and D: forfeited by {('A and C', 'B and D')[ahead]}, at" in first
    assert second.endswith(f", won by seat {upset.result.winner}")


def test_a_page_and_a_gif_are_of_the_chosen_game(games, tmp_path):
    for name in ("new/game.html", "game.gif"):
        assert main(["replay", "games.jsonl", "--game", "2", "--out", name]) == 0
    assert (tmp_path / "new/game.html").read_text("utf-8") == render.replay_page(games[1])
    with Image.open("game.gif") as gif:
        assert gif.n_frames == len(games[1].actions) + 1
        gif.seek(3)
        frame = np.array(gif.convert("RGB"), int)
    errors = [np.abs(frame - render.picture(game)).mean() for game, _ in games[1].positions()]
    assert np.argmin(errors) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.jsonl", "No such file"),
        ("notes.html", "line 1"),
        ("games.jsonl --game 3", "holds 2"),
        ("games.jsonl --game 0", "at least 1"),
        ("games.jsonl --seat 2 --out a.html", "from 0 to 1"),
        ("games.jsonl --seat 2 --out a.gif", "from 0 to 1"),
        ("games.jsonl --out a.mp4", ".html or .gif"),
        ("games.jsonl --out notes.html", "--overwrite"),
        ("notes.html --out notes.html --overwrite", "the record itself"),
        ("games.jsonl --out a.gif --policy greedy", "cannot show"),
        ("games.jsonl --out a.gif --mistakes", "cannot show"),
        ("games.jsonl --policy gready", "greedy"),
    ],
)
def test_mistakes_change_no_file(games, tmp_path, capsys, arguments, message):
    (tmp_path / "notes.html").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["replay", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_mistakes_are_marked_in_the_terminal_and_on_the_page(games, capsys, tmp_path):
    prices = [move.to_dict() for move in price_moves(games[1])]
    assert main(["replay", "games.jsonl", "--game", "2", "--mistakes"]) == 0
    out, reasons = capsys.readouterr().out, [p["reason"] for p in prices if p["mistake"]]
    assert out.count("; better is ") == len(reasons) > 0
    assert all(reason and f"\n  {reason}\n" in out for reason in reasons)
    assert main(["replay", "games.jsonl", "--game", "2", "--mistakes", "--out", "a.html"]) == 0
    assert (tmp_path / "a.html").read_text("utf-8") == render.replay_page(games[1], prices=prices)


def test_a_gif_of_a_very_long_game_is_refused_at_once(games, capsys):
    records.write("long.jsonl", recorded("mini:target=8000", episode="match"))
    assert main(["replay", "long.jsonl", "--out", "a.gif"]) == 2
    assert "at most 1,500 moves" in capsys.readouterr().err
