"""Going on with a stored tournament: the release's, or one that a spreadsheet has saved."""

import json
import shutil

import pytest
from arena_helpers import FIRST_LEGAL, ROOT, contents, figures, games_of, rows_of, write

from agents.arena import evaluate
from agents.arena.referee import Referee
from agents.policy import checkpoint
from bezique_env import BeziqueError, records

pytestmark = pytest.mark.usefixtures("no_report")
SAMPLES = {
    "tournament_1": {"agents": ["greedy", "random"], "rules": "mini"},
    "tournament_2": {
        "agents": ["random", "heuristic"],
        "against": ["greedy"],
        "rules": "mini",
        "same_deals": True,
    },
}


@pytest.fixture
def played(monkeypatch):
    """Who sat at each block that is played, and its shuffles."""
    blocks, play = [], Referee.play

    def spy(referee, block):
        plan = referee.plan
        names = {plan.names[one] for one in plan.pairings[block.pairing].contestants}
        blocks.append((names, range(block.first, block.first + block.deals)))
        return play(referee, block)

    monkeypatch.setattr(Referee, "play", spy)
    return blocks


def nth_legal(place):
    return FIRST_LEGAL.replace("[0]", f"[{place} % len(view.legal)]")


def test_a_thirteenth_bot_plays_only_its_own_games(tmp_path, played):
    bots, out = tmp_path / "bots", tmp_path / "cup"
    write(bots, {f"bot{place:02}.py": nth_legal(place) for place in range(12)})
    settings = {"rules": "mini", "deals": 2, "time_limit": None, "out": out, "records": True}
    before, games = evaluate(bots, **settings), games_of(out)
    played.clear()
    write(bots, {"a_late_one.py": nth_legal(12)})
    after = evaluate(bots, **settings, extend=True)

    assert [names - {"a_late_one"} for names, _ in played] == [{f"bot{n:02}"} for n in range(12)]
    assert games_of(out).startswith(games)
    assert after.summary["games"] == len(rows_of(out)) == 13 * 12 // 2 * 2 * 2
    assert after.points("bot00", "bot01") == before.points("bot00", "bot01")
    for row, record in zip(rows_of(out), records.read(out / "games.jsonl"), strict=True):
        assert list(record.players) == [row["agent_0"], row["agent_1"]]
        assert record.replay().scores == [int(row["score_0"]), int(row["score_1"])]


@pytest.mark.parametrize("rules", ["mini", "three_player"])
def test_more_deals_give_the_games_of_a_longer_tournament(rules, tmp_path, played):
    players = ["greedy", "heuristic", "greedy"]
    whole = evaluate(players, rules, 21, out=tmp_path / "whole")
    evaluate(players, rules, 11, out=tmp_path / "grown")
    games = games_of(tmp_path / "grown")
    played.clear()
    grown = evaluate(players, rules, 21, out=tmp_path / "grown", extend=True)

    assert {deal for _, deals in played for deal in deals} == set(range(11, 21))
    assert games_of(tmp_path / "grown").startswith(games)
    rows = (sorted(games_of(tmp_path / name).splitlines()) for name in ("grown", "whole"))
    assert next(rows) == next(rows)
    for figure in ("points", "win_rate", "elo", "sources"):
        found, due = (getattr(result, figure)("heuristic") for result in (grown, whole))
        assert found == pytest.approx(due)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_stored_sample_opens_and_grows(name, tmp_path, played):
    sample, out = ROOT / "tests/formats" / name, tmp_path / "copy"
    shutil.copytree(sample, out)
    stored = json.loads((sample / "summary.json").read_text())
    result = evaluate(**SAMPLES[name], out=out, resume=True)
    assert not played
    assert result.summary.keys() >= stored.keys() - {"partners"}  # now `mixed_pairs`
    assert result.summary["agents"] == [one | {"trained_on": None} for one in stored["agents"]]
    for row in stored["standings"]:
        assert result.points(row["name"])._asdict() == pytest.approx(row["points"])
    assert games_of(out) == games_of(sample)

    more = {"agents": {"late": "heuristic"} | {one: one for one in SAMPLES[name]["agents"]}}
    result = evaluate(**SAMPLES[name] | more, deals=5, out=out, extend=True)
    assert all(deals == range(0 if "late" in names else 3, 5) for names, deals in played)
    assert games_of(out).startswith(games_of(sample))
    assert len(rows_of(out)) == len(result.summary["pairings"]) * 5 * 2
    assert sum(result.sources("random").values()) == pytest.approx(result.points("random").mean)


def test_a_changed_agent_or_setting_is_refused_in_a_short_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = (
        "import growing_helper\n"
        + FIRST_LEGAL
        + "    def __init__(self, depth=growing_helper.DEPTH): pass\n"
    )
    files = {"bot.py": code, "growing_helper.py": "DEPTH = 1"}
    write(tmp_path, files)
    players = ["ann=bot.py", "net=pretrained:temperature=1"]
    settings = {"agents": players, "rules": "mini", "deals": 2, "time_limit": None, "out": "cup"}
    evaluate(**settings)
    before = contents(tmp_path / "cup")
    for edits, changes, message in [
        ({"bot.py": code.replace("[0]", "[-1]")}, {}, r"ann has changed \(Bot.choose differs"),
        ({"growing_helper.py": "DEPTH = 2"}, {}, "growing_helper.DEPTH was 1, and is now 2"),
        ({}, {"agents": ["ann=bot.py,depth=2", players[1]]}, "ann has changed"),
        ({}, {"agents": [players[0], "net=pretrained"]}, "net has changed"),
        ({}, {"agents": [players[0], "net=greedy"]}, "net has changed"),
        ({}, {"agents": [players[0], "greedy"]}, "began with net, not greedy"),
        ({}, {"deals": 1}, "deals 2, not 1"),
        ({}, {"rules": "two_player", "agents": [players[0], "net=greedy"]}, "rules mini"),
        ({}, {"same_deals": True}, "same_deals false, not true"),
        ({}, {"deals": 3, "extend": False, "resume": True}, "pass --extend"),
    ]:
        write(tmp_path, files | edits)
        with pytest.raises(BeziqueError, match=message) as refusal:
            evaluate(**settings | {"extend": True} | changes)
        assert len(str(refusal.value)) < 150
        assert contents(tmp_path / "cup") == before
    (tmp_path / "bot.py").rename("moved.py")
    evaluate(**settings | {"agents": [players[1], "ann=moved.py"], "deals": 3}, extend=True)


def test_changed_weights_are_refused(tmp_path):
    run = shutil.copytree(ROOT / "tests/formats/run_1", tmp_path / "run")
    settings = {"agents": {"net": run, "greedy": "greedy"}, "rules": "mini", "out": tmp_path / "o"}
    evaluate(**settings, deals=2)
    weights, description = checkpoint.read(run / "policy.safetensors")
    weights["value.bias"] = weights["value.bias"] + 1
    checkpoint.save(run / "policy.safetensors", weights, description)
    with pytest.raises(BeziqueError, match="net has changed"):
        evaluate(**settings, deals=3, extend=True)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip(),
        lambda text: text.replace(b".0,", b",").replace(b"greedy", b'"greedy"') + b",,,\n\n",
    ],
    ids=["CRLF", "BOM and no last newline", "quotes and empty rows"],
)
def test_games_that_were_saved_again_lose_no_row(resave, tmp_path):
    players = ["greedy", "heuristic"]
    whole = evaluate(players, "mini", 40, out=tmp_path / "whole")
    out = tmp_path / "saved"
    first = evaluate(players, "mini", 24, out=out)
    (out / "games.csv").write_bytes(saved := resave(games_of(out)))
    assert figures(evaluate(players, "mini", out=out, resume=True)) == figures(first)
    assert len(rows_of(out)) == 48
    assert figures(evaluate(players, "mini", 40, out=out, extend=True)) == figures(whole)
    assert games_of(out).startswith(saved.removesuffix(b",,,\n\n"))
    assert len(rows_of(out)) == 80


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda lines: lines[:-1], "lost games"),
        (lambda lines: [lines[0], *lines[:0:-1]], "sorted"),
        (lambda lines: [line.replace(b",", b";") for line in lines], "with commas"),
        (lambda lines: [*lines, b"total,12"], "lines after its last game"),
    ],
)
def test_games_that_were_edited_are_refused_and_left_alone(edit, message, tmp_path):
    evaluate(["greedy", "random"], "mini", 4, out=tmp_path)
    (tmp_path / "games.csv").write_bytes(b"\n".join(edit(games_of(tmp_path).splitlines())))
    before = contents(tmp_path)
    with pytest.raises(BeziqueError, match=message):
        evaluate(["greedy", "random"], "mini", out=tmp_path, resume=True)
    assert contents(tmp_path) == before
