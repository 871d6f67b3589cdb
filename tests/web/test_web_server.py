"""`bezique play --web`, asked as its page asks."""

import json
import shutil
import socket
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from visitors import Visitor, commanded, crowd, saved_games, serving, turn_of

import agents
import bezique_env as bz
from agents._app.cli import main
from agents._app.web import guard, lobby
from bezique_env import records
from bezique_env.agent import as_agent
from bezique_env.render.writing import with_symbol

SAMPLE = Path(__file__).parents[1] / "formats" / "web_1"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    with serving(folder, seed=None) as link:
        yield link, folder


def own_moves(record, seat=0):
    return [action for game, action in record.positions() if game.to_move == seat]


def playing_as(monkeypatch, choose):
    monkeypatch.setattr(agents, "load", lambda spec, seed: as_agent(choose))


def test_every_move_is_saved_and_a_restart_changes_nothing(tmp_path):
    options = {"rules": "mini:target=150", "episode": "match", "seat": 1}
    cookies, states = {}, {}
    for folder, sittings in (("whole", [99]), ("broken", [2, 3, 99])):
        made = []
        for moves in sittings:
            with serving(tmp_path / folder, **options) as link:
                ann = Visitor(link, cookies.get("ann"))
                cookies["ann"], state = ann.cookie, ann.state() if made else ann.start()
                assert state == states.setdefault(len(made), state)
                while moves and state["table"]["legal"]:
                    made.append(state["table"]["legal"][0][0])
                    state, moves = ann.move(state).json, moves - 1
                    assert state == states.setdefault(len(made), state)
                    assert own_moves(*saved_games(tmp_path / folder), seat=1) == made
    [record] = saved_games(tmp_path / "broken")
    assert record.result.over and len(record.decks) > 1
    assert record.players == ("greedy", "Ann")
    assert cookies["ann"].partition("=")[2] not in record.to_line()


def test_a_double_click_or_a_second_tab_plays_once(tmp_path):
    with serving(tmp_path) as link, ThreadPoolExecutor(4) as pool:
        ann = Visitor(link)
        states = list(pool.map(lambda _: ann.start(), range(4)))
        assert states == [states[0]] * 4
        actions = [action for action, _ in states[0]["table"]["legal"][:4]]
        statuses = [a.status for a in pool.map(lambda one: ann.move(states[0], one), actions)]
        assert sorted(statuses) == [200, 409, 409, 409]
        assert own_moves(*saved_games(tmp_path)) == [actions[statuses.index(200)]]
        assert ann.start(after=1)["game"] == 1  # a game in hand cannot be thrown in
        ann.finish_deal(ann.state())
        assert [ann.start(after=1)["game"] for _ in range(2)] == [2, 2]
        assert ann.move(states[0], actions[0]).status == 409
    assert [record.notes["play"]["seed"] for record in saved_games(tmp_path)] == [3, 4]


def test_a_refused_move_names_its_rule(shared):
    ann = Visitor(shared[0])
    state = ann.start()
    absent = next(card for card in bz.ACTIONS if card not in dict(state["table"]["legal"]))
    refused = ann.move(state, absent)
    assert refused.status == 422
    assert f"you do not hold {with_symbol(absent)}" in refused.body.decode()
    assert ann.state() == state


def test_a_refusal_uses_the_words_on_the_buttons(tmp_path):
    with serving(tmp_path, rules="mini:always_ask=true") as link:
        ann = Visitor(link)
        for number in range(20):
            state = ann.start(after=number)
            while state["table"]["legal"] and "pass" not in dict(state["table"]["legal"]):
                state = ann.move(state).json
            if state["table"]["legal"]:
                break
        words = ann.move(state, "AS").body.decode()
    assert "Declare nothing" in words and "pass" not in words


def test_the_log_and_the_points_are_those_of_the_deal(tmp_path):
    with serving(tmp_path, rules="mini:target=500", episode="match", seat=1) as link:
        ann = Visitor(link)
        state, before = ann.start(), [0, 0]
        for _ in range(2):
            told = [frame["told"] for frame in state["table"]["frames"]]
            told = told[max(index for index, text in enumerate(told) if " dealt" in text) :]
            while "points" not in (state := ann.move(state).json)["table"]:
                assert ann.ask("/state", log="true").json["table"]["log"] == told
                told += [frame["told"] for frame in state["table"]["frames"]]
            [end] = [frame for frame in state["table"]["frames"] if frame["ends"]]
            points = dict(state["table"]["points"])
            assert sorted(points["last trick"]) == [0, 10]
            before = [sum(side) for side in zip(before, *points.values(), strict=True)]
            assert before == end["scores"]


def test_visitors_have_their_own_games(tmp_path):
    with serving(tmp_path, rules="mini", review=True) as link:
        ann, namesake, stranger = (Visitor(link) for _ in range(3))
        state = namesake.start("Ann")
        ann.finish_deal(ann.start("Ann"))
        assert namesake.state() == state
        assert stranger.state()["table"] is None
        assert {one.ask("/replay", game=1, deal=1).status for one in (namesake, stranger)} == {404}


def test_a_hint_is_noted_and_a_review_waits_for_the_end_of_the_deal(tmp_path):
    with serving(tmp_path, rules="mini:target=200", episode="match", seed=2, review=True) as link:
        ann = Visitor(link)
        state = ann.start()
        costs = dict(ann.ask("/hint", turn_of(state)).json["costs"])
        assert costs.keys() == dict(state["table"]["legal"]).keys()
        [record] = saved_games(tmp_path)
        assert record.notes["play"]["hints"] == [len(record.actions)]
        assert ann.ask("/review", game=1, deal=1).status == 404
        ann.finish_deal(state)
        assert "in your" in ann.ask("/review", game=1, deal=1).json["summary"]
        assert b"Ann v greedy" in ann.ask("/replay", game=1, deal=1).body
        for deal in (2, 0, -1, 10**30):
            assert ann.ask("/replay", game=1, deal=deal).status == 404


def test_hints_asked_at_once_are_those_asked_alone(tmp_path):
    with serving(tmp_path) as link, ThreadPoolExecutor(4) as pool:
        visitors = [Visitor(link) for _ in range(4)]
        turns = [turn_of(visitor.start()) for visitor in visitors]
        together = list(pool.map(lambda one, turn: one.ask("/hint", turn).json, visitors, turns))
        alone = [one.ask("/hint", turn).json for one, turn in zip(visitors, turns, strict=True)]
    assert together == alone


def test_the_other_seats_are_named_by_where_they_sit(tmp_path):
    with serving(tmp_path, rules="partnership", seat=1) as link:
        table = Visitor(link).start()["table"]
    assert (table["names"], table["agent"]) == (["East", "You", "West", "North"], "greedy")


def test_a_finished_games_agent_is_let_go(tmp_path, monkeypatch):
    alive = weakref.WeakSet()

    def load(spec, seed):
        alive.add(agent := as_agent("random", seed))
        return agent

    monkeypatch.setattr(agents, "load", load)
    with serving(tmp_path, rules="mini") as link:
        state = (ann := Visitor(link)).start()
        assert len(alive) == 1
        ann.finish_deal(state)
        assert len(alive) == 0


def test_a_study_can_withhold_hints_and_reviews(tmp_path):
    with serving(tmp_path, rules="mini", hints=False, review=False) as link:
        ann = Visitor(link)
        assert ann.ask("/hint", turn_of(ann.start())).status == 403
        ann.finish_deal(ann.state())
        assert [ann.ask(p, game=1, deal=1).status for p in ("/review", "/replay")] == [403, 403]


def test_a_thinking_agent_does_not_block_the_others(tmp_path, monkeypatch):
    first, thinking, done = threading.Lock(), threading.Event(), threading.Event()

    def ponders_once(view):
        if first.acquire(blocking=False):
            thinking.set()
            done.wait(300)
        return view.legal[0]

    playing_as(monkeypatch, ponders_once)
    with serving(tmp_path, rules="mini") as link, ThreadPoolExecutor(1) as pool:
        ann, bob = Visitor(link), Visitor(link)
        waiting = pool.submit(lambda: ann.finish_deal(ann.start()))
        try:
            assert thinking.wait(300)
            bob.finish_deal(bob.start("Bob"))
            assert not waiting.done()
        finally:
            done.set()
        waiting.result()
    assert [record.result.over for record in saved_games(tmp_path)] == [True, True]


def test_an_agents_error_reaches_only_the_terminal(tmp_path, monkeypatch, caplog):
    faults = [RuntimeError("I hold KH")]

    def fails_once(view):
        if faults:
            raise faults.pop()
        return view.legal[0]

    playing_as(monkeypatch, fails_once)
    with serving(tmp_path) as link:
        ann = Visitor(link)
        failed = ann.move(ann.start())
        assert (failed.status, b"KH" in failed.body, "I hold KH" in caplog.text) == (
            500,
            False,
            True,
        )
        assert ann.state()["table"]["turn"] == 1


def test_a_move_that_cannot_be_saved_is_not_made(tmp_path, monkeypatch):
    def full(*_, **__):
        raise bz.RecordError("No space left on device")

    with serving(tmp_path) as link:
        ann = Visitor(link)
        state = ann.start()
        with monkeypatch.context() as patch:
            patch.setattr(records, "write", full)
            assert ann.move(state).status == 500
        assert ann.state() == state


@pytest.mark.parametrize("damage", ['"agent": "bot.py:Bot"', '"agent": 1', '"agent'])
def test_a_file_on_other_terms_is_neither_run_nor_replaced(tmp_path, monkeypatch, damage):
    monkeypatch.chdir(tmp_path)
    Path("bot.py").write_text("open('ran', 'w').close()")
    with serving(tmp_path) as link:
        (ann := Visitor(link)).start()
    [path] = tmp_path.glob("*.jsonl")
    path.write_text(text := path.read_text().replace('"agent": "greedy"', damage))
    with serving(tmp_path) as link:
        ann = Visitor(link, ann.cookie)
        assert ann.state()["table"] is None
        # Where the name cannot be read, whoever comes is taken for somebody new.
        assert ann.start(after=1)["game"] == (2 if "bot.py" in damage else 1)
    assert path.read_text() == text and not Path("ran").exists()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"sec-fetch-site": "same-origin"}, 200),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),  # another port of this machine
        ({"origin": "http://localhost:1", "host": "localhost:1"}, 200),
        ({"origin": "http://localhost:2", "host": "localhost:1"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://other.example", "host": "other.example"}, 403),
        ({"content-type": "text/plain"}, 415),
        ({"cookie": ""}, 401),
    ],
)
def test_only_the_tables_own_page_may_ask(shared, headers, status):
    ann = Visitor(shared[0])
    assert ann.ask("/start", {"name": "Ann", "after": 0}, headers).status == status
    assert (ann.state()["table"] is not None) == (status == 200)


def test_another_site_may_link_to_the_page_but_not_frame_it(shared):
    ann, elsewhere = Visitor(shared[0]), {"sec-fetch-site": "cross-site"}
    assert shared[0].startswith("http://127.0.0.1:")
    assert ann.ask("/", headers={**elsewhere, "sec-fetch-dest": "document"}).status == 200
    assert ann.ask("/", headers={**elsewhere, "sec-fetch-dest": "iframe"}).status == 403


def test_a_host_needs_the_links_secret_which_outlasts_a_restart(tmp_path):
    with serving(tmp_path, host="127.0.0.1") as link:
        ann, (bare, _, key) = Visitor(link), link.partition("?")
        ann.start()
        for wrong in (bare, f"{bare}?key=", f"{bare}?key=%C3%A9", link[:-1]):
            assert {Visitor(wrong, ann.cookie).ask(p).status for p in ("/", "/state")} == {403}
    with serving(tmp_path, host="127.0.0.1") as link:
        assert link.endswith(key) and len(key) > 32
    if sys.platform != "win32":  # which has no such permissions
        assert (tmp_path / ".link.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"name": " ", "after": 0}, 400),
        ({"name": "x" * 41, "after": 0}, 400),
        ({"name": "a\x1b[2J", "after": 0}, 400),
        ({"name": "\u200d \u200c", "after": 0}, 400),
        ({"name": "Ann\u202e", "after": 0}, 400),
        ({"name": 7, "after": 0}, 400),
        ({"name": "Ann"}, 400),
        ([], 400),
        (b'{"name": "\xff", "after": 0}', 400),
        (b"[" * 1000, 400),
        ({"name": "x" * 1024, "after": 0}, 413),
    ],
)
def test_a_bad_request_changes_nothing(shared, body, status):
    link, folder = shared
    before = set(folder.iterdir())
    assert Visitor(link).ask("/start", body).status == status
    assert set(folder.iterdir()) == before


def test_a_name_is_never_a_path_and_the_terms_are_the_commands(tmp_path):
    with serving(tmp_path / "games") as link:
        asked = {"name": "../Zoë.py:Bot", "after": 0, "agent": "random", "rules": "mini"}
        assert Visitor(link).ask("/start", asked).status == 200
    [record] = saved_games(tmp_path / "games")
    assert (record.players, record.rules.name) == (("../Zoë.py:Bot", "greedy"), "two_player")
    assert [path.name for path in tmp_path.iterdir()] == ["games"]


def test_games_and_requests_have_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(lobby, "MOST_GAMES_EACH", 1)
    monkeypatch.setattr(lobby, "MOST_GAMES", 2)
    monkeypatch.setattr(lobby, "_MOST_IN_MEMORY", 1)
    with serving(tmp_path, rules="mini") as link:
        ann, bob, cy = (Visitor(link) for _ in range(3))
        state = bob.start()
        ann.finish_deal(ann.start())
        assert b"at most 1 games" in ann.ask("/start", {"name": "Ann", "after": 1}).body
        assert b"limit of 2 games" in cy.ask("/start", {"name": "Cy", "after": 0}).body
        monkeypatch.setattr(guard, "WINDOW", 10**6)
        monkeypatch.setattr(guard, "MOST_FROM_A_VISITOR", 3)
        assert [cy.ask("/state").status for _ in range(4)][-1] == 429
        assert bob.state() == state
        monkeypatch.setattr(guard, "WINDOW", 0)
        assert cy.ask("/state").status == 200


def test_a_port_or_a_folder_in_use_is_named(shared, tmp_path):
    link, folder = shared
    with pytest.raises(
        bz.BeziqueError, match=r"(in use|Only one usage|0x2740).*Choose another --port"
    ):
        serving(tmp_path / "new", port=Visitor(link).link.port).__enter__()
    with pytest.raises(bz.BeziqueError, match=r"another .* is using"):
        serving(folder).__enter__()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("number", [-2, 8])  # Linux's, and that of macOS
def test_an_unknown_host_is_named_as_one(tmp_path, monkeypatch, number):
    def unknown(*_):
        raise socket.gaierror(number, "nodename nor servname provided, or not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(bz.BeziqueError, match="port 0: no such host"):
        serving(tmp_path, host="localhost").__enter__()


def test_the_stored_sample_of_format_1_goes_on(tmp_path, capsys):
    folder = shutil.copytree(SAMPLE, tmp_path / "games")
    with serving(folder, rules="mini", host="127.0.0.1") as link:
        assert link.endswith("?key=sample")
        ann = Visitor(link, "bezique-visitor=sample")
        state = ann.state()
        assert turn_of(state) == {"game": 2, "turn": 1}
        ann.finish_deal(state)
    assert main(["study", str(folder), "--json"]) == 0
    stored = json.loads(SAMPLE.with_name("study_1.json").read_bytes())
    found = json.loads(capsys.readouterr().out)
    [group] = found["groups"]
    later = {"other_agent": 0, "unfinished_lead": None, "unplayed": 0, "copies": 0}
    for one in (group, *group["people"]):
        assert {key: one.pop(key) for key in later} == later
    assert (group.pop("fingerprint"), found) == (None, stored)
    assert (stored["groups"][0]["deals"], stored["groups"][0]["hinted"]) == (1, 1)


@pytest.mark.slow
def test_thirty_visitors_at_once_against_pretrained(tmp_path, capsys):
    arguments = "pretrained", "--episode", "deal", "--save", tmp_path, "--no-review"
    with commanded(*arguments) as (link, process):
        visitors = crowd(link, 30)
    assert process.returncode == 0
    games = {record.players[0]: record for record in saved_games(tmp_path)}
    for number, visitor in enumerate(visitors):
        record, last = games[f"visitor {number}"], visitor.answers[-1].json["table"]
        assert (last["turn"], record.result.over) == (len(own_moves(record)), True)
        assert tuple(last["frames"][-1]["scores"]) == record.result.scores
    assert len({record.decks for record in games.values()}) == 30
    assert main(["study", str(tmp_path)]) == 0
    assert "everybody      30" in capsys.readouterr().out


@pytest.mark.slow
def test_a_killed_server_loses_nothing(tmp_path):
    arguments = "greedy", "--save", tmp_path, "--no-hints", "--no-review"
    with commanded(*arguments) as (link, process):
        ann = Visitor(link)
        state = ann.move(ann.start()).json
        process.kill()
    with commanded(*arguments) as (link, _):
        assert Visitor(link, ann.cookie).state() == state
