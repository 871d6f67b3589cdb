"""The command line and the report."""

import json
import re
import shutil
import socket
from dataclasses import replace

import pytest
from arena_bots import Raises
from arena_helpers import bot, rows_of
from arena_simulations import plan_of

import bezique_env as bz
from agents._app.cli import main
from agents._support.runtime.process import Launcher
from agents.arena import evaluate
from agents.arena.blocks import Block
from agents.arena.referee import Referee
from agents.arena.result import Result
from agents.arena.summary import summarise
from agents.arena.tally import Tally
from bezique_env import errors
from bezique_env.agent import ChoosingAgent

MARKUP = '=1,"[/red]<img src=x onerror=alert(1)>$\\x$'


def test_the_table_ranks_the_agents(capsys):
    assert main(["evaluate", "random", "greedy", "heuristic", "--deals", "40"]) == 0
    printed = capsys.readouterr()
    assert re.findall(r"^ ?(\w+) +[-+0]", printed.out, re.M) == ["heuristic", "greedy", "random"]
    assert "120 of 120 deals" in printed.err


@pytest.mark.parametrize("limit", ["60", "None"])
def test_json_is_the_summary_alone_even_if_a_bot_prints(limit, capfd):
    flags = ["--rules", "mini", "--deals", "1", "--json", "--time-limit", limit]
    assert main(["evaluate", bot("Noisy"), "greedy", *flags]) == 0
    printed = capfd.readouterr()
    summary = json.loads(printed.out, parse_constant=pytest.fail)
    assert (summary["games"], summary["rules"]["preset"]) == (2, "mini")
    assert "thinking" in printed.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("greedy", "two agents"),
        ("greedy random --deals 0", "deals must be"),
        ("greedy random --seed -1", "seed must be"),
        ("greedy random --jobs 0", "jobs must be"),
        ("greedy random --time-limit nan", "time_limit must be"),
        ("greedy random --rules tow_player", "did you mean"),
        ("greedy random --cross-play", "has none"),
        ("greedy random --checkpoints", "run folder"),
        ("greedy random --resume", "--out"),
        ("greedy random --extend", "--out"),
        ("greedy random --extend --out nowhere", "no tournament to extend"),
        ("greedy random --load-limit 0", "load_limit must be"),
        ("greedy random --deals 10000000000", "deals must be"),
        ("greedy " * 501, "at most 500 agents"),
        ("greedy exec:", "needs a command"),
        ("greedy exec:no-such-program", "was not found"),
        ("greedy random --sprt 0", "sprt must be"),
        ("greedy random --sprt 10 --sprt-error 0.5", "sprt_error must be"),
        ("greedy random heuristic --sprt 10", "between two agents"),
    ],
    ids=lambda text: text[:50],
)
def test_a_mistake_gets_one_line(arguments, message, capsys):
    assert main(["evaluate", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_wrong_ray_address_is_refused_at_once(tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{deaf.getsockname()[1]}"
        for address, message in [(closed, "no Ray cluster answers"), ("local", "HOST:PORT")]:
            with pytest.raises(bz.BeziqueError, match=message):
                evaluate(["greedy", "random"], ray=address, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_cyclic_results_get_a_warning():
    plan = replace(plan_of(["random"] * 3, "mini", 100), episode="match")
    fair, cyclic = Tally(plan), Tally(plan)
    for number, winner in enumerate([0, 2, 1]):  # of the pairings 0-1, 0-2 and 1-2
        played = Referee(plan, Launcher()).play(Block(number, 0, 100)).outcomes
        fair.add_outcomes(played)
        played.winner[:] = (plan.pairings[number].sides == winner).argmax(axis=1).tolist() * 100
        cyclic.add_outcomes(played)
    assert "random beats random#2" in repr(Result(summarise(cyclic)))
    assert "cyclic" not in repr(Result(summarise(fair)))


def test_without_the_extra_only_the_report_is_missing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    evaluate(["greedy", "random"], "mini", 2, out=tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"games.csv", "summary.json", "state.json"}
    (line,) = capsys.readouterr().err.splitlines()
    assert "[reports]" in line


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    pytest.importorskip("jinja2")
    pytest.importorskip("matplotlib")
    out = tmp_path_factory.mktemp("report")
    players = [ChoosingAgent(Raises, MARKUP), "greedy", "random"]
    return out, evaluate(players, "mini", 30, time_limit=None, sealed=False, out=out)


def test_a_name_stays_text(marked_up):
    out, result = marked_up
    assert rows_of(out)[0]["agent_0"] == f"'{MARKUP}"
    assert MARKUP in repr(result)
    assert "<img src=x" not in (out / "report.html").read_text("utf-8")


def test_the_report_in_a_browser(marked_up):
    out, result = marked_up
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=quiet).new_page()
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert [url for url in fetched if not url.startswith("data:")] == [page.url]
        names = page.locator("#standings tbody th").all()
        assert [name.text_content() for name in names] == result.ranking
        assert "<b>no plan</b>" in page.locator(".finding").first.inner_text()
        assert page.evaluate("[...document.images].map(one => one.naturalWidth > 0)") == [True] * 2
        page.get_by_role("link", name="First forfeit").click()
        assert "<img src=x onerror=alert(1)>" in page.title()
