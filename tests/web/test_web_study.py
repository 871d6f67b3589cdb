"""No game at a web table is lost, dealt twice or saved under the wrong person."""

import errno
import shutil
from pathlib import Path

import pytest
from visitors import Visitor, saved_games, serving, turn_of

from agents._app.cli import main, play
from agents._app.play.study import summarise
from agents._app.web import server
from bezique_env import files
from bezique_env.records import files as record_files

FORMATS = Path(__file__).parents[1] / "formats"


def seeds(folder):
    return sorted(record.notes["play"]["seed"] for record in saved_games(folder))


def test_a_request_for_another_visitor_changes_nothing(tmp_path):
    with serving(tmp_path, rules="mini", review=True) as link:
        browser = Visitor(link)
        ann = browser.start("Ann")
        browser.ask("/leave", {})
        bob = browser.start("Bob")
        requests = {
            "/start": {"name": "Ann", "after": 1},
            "/move": {**turn_of(bob), "action": bob["table"]["legal"][0][0]},
            "/hint": turn_of(bob),
            "/leave": {},
            "/review": None,
        }
        for path, body in requests.items():
            assert browser.ask(path, body, visitor=ann["visitor"], game=1, deal=1).status == 409
        assert browser.state() == bob
        assert browser.ask("/move", requests["/move"], visitor=bob["visitor"]).status == 200


def test_a_name_that_comes_back_to_a_browser_is_the_same_person(tmp_path):
    with serving(tmp_path, rules="mini") as link:
        browser = Visitor(link)
        left = browser.move(browser.start("Zoë")).json
        browser.ask("/leave", {})
        browser.finish_deal(browser.start("Bob"))
        browser.ask("/leave", {})
    with serving(tmp_path, rules="mini") as link:
        browser = Visitor(link, browser.cookie)
        assert (browser.state()["waiting"], Visitor(link).state()["waiting"]) == (["Zoë"], [])
        assert browser.start(" ZOE\u0308 ") == left == browser.state()
        browser.ask("/leave", {})
        assert browser.start("bob")["game"] == 2
    [group] = summarise([tmp_path])
    assert [person["name"] for person in group["people"]] == ["Bob", "Zoë"]


def test_a_person_can_come_back_while_anothers_game_waits_for_other_rules(tmp_path):
    with serving(tmp_path, rules="mini") as link:
        left = (browser := Visitor(link)).start("Ann")
        browser.ask("/leave", {})
    with serving(tmp_path, rules="midi") as link:
        (browser := Visitor(link, browser.cookie)).start("Bob")
    with serving(tmp_path, rules="mini") as link:
        assert Visitor(link, browser.cookie).start("Ann", after=1) == left


def test_changing_player_leaves_another_table_alone(tmp_path):
    with serving(tmp_path / "one") as one, serving(tmp_path / "other") as other:
        here = Visitor(one)
        here.start("Ann")
        there = Visitor(other, here.cookie)  # a browser sends a cookie to every port
        before = there.start("Ann")
        here.ask("/leave", {})
        bob, there.cookie = here.start("Bob"), here.cookie
        assert there.state() == before
        there.ask("/leave", {})
        here.cookie = there.cookie
        assert (here.state(), there.state()["table"]) == (bob, None)


def test_a_game_goes_on_as_it_began_after_a_restart_with_another_episode(tmp_path):
    with serving(tmp_path, rules="mini:target=99") as link:
        state = (ann := Visitor(link)).start()
    with serving(tmp_path, rules="mini:target=99", episode="match", seat=1) as link:
        ann = Visitor(link, ann.cookie)
        assert "began as a single deal" in ann.state()["notice"]
        ann.finish_deal(state)
        assert ann.start(after=1)["notice"] is None
    found = [(one.episode, one.players[0], one.result.over) for one in saved_games(tmp_path)]
    assert found == [("deal", "Ann", True), ("match", "greedy", False)]


def test_a_game_on_other_rules_waits_for_them_even_after_later_games(tmp_path):
    with serving(tmp_path, rules="mini") as link:
        state = (ann := Visitor(link)).start()
    with serving(tmp_path, rules="midi") as link:
        ann = Visitor(link, ann.cookie)
        assert b"Your unfinished game is saved" in ann.move(state).body
        ann.finish_deal(ann.start(after=1))
    with serving(tmp_path, rules="mini") as link:
        ann = Visitor(link, ann.cookie)
        assert ann.state() == state
        ann.finish_deal(state)
        assert ann.start(after=1)["game"] == 3


@pytest.mark.parametrize("name", ["علی\u200cرضا", "👩\u200d🔬", "\U0001fae8"])
def test_names_that_need_joiners_or_new_emoji_are_kept(tmp_path, name):
    with serving(tmp_path, rules="mini") as link:
        assert Visitor(link).start(name)["table"]["name"] == name


@pytest.mark.parametrize("deleted", [3, 4])
def test_no_seed_is_dealt_twice(tmp_path, deleted):
    with serving(tmp_path, rules="mini") as link:
        Visitor(link).start()
        Visitor(link).start()
    [path] = (one for one in tmp_path.glob("*.jsonl") if f'"seed": {deleted}' in one.read_text())
    path.unlink()
    for first in (3, 2):
        with serving(tmp_path, rules="mini", seed=first) as link:
            Visitor(link).start()
    assert seeds(tmp_path) == [7 - deleted, 5, 6]


@pytest.mark.parametrize(("sample", "expected"), [("web_1", [4, 5]), ("web_table_1", [4, 6])])
def test_a_stored_folder_deals_none_of_its_seeds_again(tmp_path, sample, expected):
    folder = shutil.copytree(FORMATS / "web_1", tmp_path / "games")
    shutil.copytree(FORMATS / sample, folder, dirs_exist_ok=True)
    min(folder.glob("*.jsonl")).unlink()
    with serving(folder, rules="mini") as link:
        Visitor(link).start()
    assert seeds(folder) == expected


def test_a_game_that_cannot_begin_on_a_full_disk_leaves_no_trace(tmp_path, monkeypatch):
    def half(file, lines, _):
        file.write(next(lines)[:99].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    with serving(tmp_path, rules="mini") as link:
        ann, before = Visitor(link), set(tmp_path.iterdir())
        with monkeypatch.context() as patch:
            patch.setattr(record_files, "_write_lines", half)
            assert ann.ask("/start", {"name": "Ann", "after": 0}).status == 500
        assert (set(tmp_path.iterdir()), ann.state()["game"]) == (before, 0)
        assert ann.start()["game"] == 1
    assert seeds(tmp_path) == [3]


@pytest.mark.filterwarnings("ignore:.*cut off")
def test_half_a_file_from_before_blocks_nobody(tmp_path):
    with serving(tmp_path, rules="mini") as link:
        (ann := Visitor(link)).start()
    [path] = tmp_path.glob("*.jsonl")
    path.write_text(path.read_text()[:99])
    with serving(tmp_path, rules="mini") as link:
        ann = Visitor(link, ann.cookie)
        assert ann.start(after=ann.state()["game"])["table"]["legal"]


@pytest.mark.parametrize(("windows", "quote"), [(False, "'"), (True, '"')])
def test_printed_commands_suit_the_users_shell(tmp_path, monkeypatch, capsys, windows, quote):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(play, "shell_word", lambda text: files.shell_word(text, windows))
    monkeypatch.setattr(server._WebServer, "run", lambda *_: None)
    shutil.copy(min((FORMATS / "web_1").glob("*.jsonl")), "my game.jsonl")
    assert main(["play", "--resume", "my game.jsonl"]) == 2
    flags = ["greedy", "--web", "--port", "0", "--no-hints", "--no-review"]
    assert main(["play", *flags, "--save", "my games"]) == 0
    out, err = capsys.readouterr()
    assert out.endswith(f"bezique study {quote}my games{quote}\n")
    assert err.endswith(f"bezique replay {quote}my game.jsonl{quote}\n")
