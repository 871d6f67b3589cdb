"""`exec:COMMAND` and `bezique serve`: both ends of docs/protocol.md."""

import io
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from arena_helpers import ROOT, games_of, has_ended, rows_of, wait_until

import agents
import bezique_env as bz
from agents._support.protocol.server import serve

pytestmark = pytest.mark.usefixtures("no_report")

SAMPLE = ROOT / "tests/formats/protocol_1.jsonl"
# Its arguments are how it misbehaves, and the first hand with which it does. `echo` logs its input.
SCRIPT = """
import json, os, sys, time
print("pid", os.getpid(), file=sys.stderr, flush=True)
if sys.argv[1] == "slow":
    print('{"type": "info", "loading": true}', flush=True)
    time.sleep(4)
for line in sys.stdin:
    message = json.loads(line)
    if sys.argv[1] == "chatty":
        print(json.dumps({"type": message["type"], "name": "Chatty"}))
        print('{"ok": true}\\n{"id": null, "error": "what?"}\\n{"type": "best", "action": "AS"}')
        print(json.dumps({"type": "info", "id": message.get("id"), "depth": 3}), flush=True)
    if sys.argv[1] == "echo":
        print(line, end="", file=sys.stderr, flush=True)
    if "view" not in message:
        continue
    view = message["view"]
    answer = {"id": message["id"], "action": view["legal"][0]}
    if sys.argv[1] == "chatty":
        answer |= {"type": "answer", "id": float(message["id"])}
    if view["recall"]["dealt"] == sys.argv[2:] and len(view["history"]) < 2:
        match sys.argv[1]:
            case "junk": print("thinking...")
            case "endless":
                while True: sys.stdout.write("x" * 4096)
            case "silent": continue
            case "musing":
                while True: print('{"type": "info"}', flush=True); time.sleep(0.01)
            case "nameless": del answer["id"]
            case "between": answer["id"] += 0.5
            case "crash": sys.exit("out of ideas")
            case "illegal": answer["action"] = "double_bezique"
            case "error": answer = {"id": message["id"], "error": "no idea"}
    print(json.dumps(answer), flush=True)
"""


def program(folder, *arguments):
    (folder / "bot.py").write_text(SCRIPT)
    return "exec:" + shlex.join([sys.executable, "-S", str(folder / "bot.py"), *arguments])


def log_of(folder):
    return "".join(file.read_text() for file in (folder / "logs").iterdir())


def conversation(folder, rules="mini", deals=2):
    players = {"bot": program(folder, "echo"), "greedy": "greedy"}
    agents.evaluate(players, rules, deals, out=folder / "told", sealed=False)
    return [json.loads(line) for line in log_of(folder / "told").splitlines() if line[0] == "{"]


@pytest.mark.parametrize("rules", ["two_player", "partnership"])
def test_heuristic_plays_the_same_games_through_the_protocol(rules, tmp_path):
    main = "import sys; from agents._app.cli import main; sys.exit(main())"
    served = "exec:" + shlex.join([sys.executable, "-c", main, "serve", "heuristic"])
    for name, spec in (("here", "heuristic"), ("there", served)):
        players = {"bot": spec, "random": "random"}
        agents.evaluate(players, rules, 12, out=tmp_path / name, load_limit=300)
    assert games_of(tmp_path / "here") == games_of(tmp_path / "there")


@pytest.mark.skipif(not shutil.which("node"), reason="there is no node")
def test_the_javascript_example_beats_random():
    bot = "exec:" + shlex.join(["node", str(ROOT / "examples/bots/bot.js")])
    result = agents.evaluate({"js": bot, "random": "random"}, deals=40)
    assert result.points("js").low > 50
    assert not result.summary["agents"][0]["forfeits"]


def test_a_program_is_told_of_each_games_start_and_end(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.arena.plan.TOURNAMENT_DEALS", 0)  # which gives the sample's
    lines = conversation(tmp_path)
    assert [line["type"] for line in lines[:2]] == ["hello", "seed"]
    for game in range(4):
        kinds = [line["type"] for line in lines if line.get("game") == game]
        assert (kinds[0], set(kinds[1:-1]), kinds[-1]) == ("start", {"move"}, "end")
    assert len({line["seed"] for line in lines if line["type"] == "start"}) == 4
    assert lines == [json.loads(line) for line in SAMPLE.read_text().splitlines()]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        *[(fault, "illegal") for fault in ("junk", "endless", "illegal", "nameless", "between")],
        *[("silent", "timeout"), ("musing", "timeout"), ("crash", "died"), ("error", "raised")],
    ],
)
def test_a_fault_costs_one_game_and_leaves_no_process(fault, cause, tmp_path):
    hand = next(one for one in conversation(tmp_path, "two_player") if "view" in one)["view"]
    players = {"bot": program(tmp_path, fault, *hand["recall"]["dealt"]), "greedy": "greedy"}
    out, limit = tmp_path / "cup", 2 if cause == "timeout" else 60
    agents.evaluate(players, deals=2, time_limit=limit, out=out)
    assert sorted(row["forfeit_cause"] for row in rows_of(out)) == ["", "", "", cause]
    assert ("out of ideas" in log_of(out)) == (fault == "crash")
    pids = [int(line.split()[1]) for line in log_of(out).splitlines() if line.startswith("pid")]
    assert pids
    wait_until(lambda: all(map(has_ended, pids)))


@pytest.mark.parametrize("habit", ["chatty", "slow"])
def test_other_lines_ids_as_floats_and_slow_loading_cost_nothing(habit, tmp_path):
    for name in ("plain", habit):
        players = {"bot": program(tmp_path, name), "greedy": "greedy"}
        agents.evaluate(players, "mini", 3, time_limit=3, out=tmp_path / name)
    assert games_of(tmp_path / habit) == games_of(tmp_path / "plain")
    assert not any(row["forfeit_cause"] for row in rows_of(tmp_path / habit))


def test_the_program_that_the_path_names_is_the_one_that_starts(tmp_path, monkeypatch):
    program(tmp_path)
    words = f'"{sys.executable}" -S "{tmp_path / "bot.py"}"'
    (folder := tmp_path / "my tools").mkdir()
    (folder / "python").write_text(f'#!/bin/sh\nexec {words} "$@"\n')  # as npm installs its tools
    (folder / "python").chmod(0o755)
    (folder / "python.cmd").write_text(f"@{words} %*\n")
    monkeypatch.setenv("PATH", str(folder), os.pathsep)
    assert len(bz.rollout("mini", agents.load("exec:python fine"), 2))
    if os.name == "nt":
        with pytest.raises(bz.BeziqueError, match="cmd would act on the '&'"):
            agents.load("exec:python fine&calc")
    with pytest.raises(bz.BeziqueError, match="name its interpreter first"):
        agents.load("exec:" + shlex.quote(str(tmp_path / "bot.py")))


def test_a_program_plays_outside_a_tournament_and_no_shell_reads_its_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bot = agents.load(program(tmp_path, "fine") + " > made; touch made $(touch made)")
    moves = bz.rollout("mini", bot, 5)
    assert moves.masks[range(len(moves)), moves.actions].all()
    assert not Path("made").exists()


def test_the_server_answers_the_stored_sample_and_survives_a_bad_view():
    asked = [line for line in map(json.loads, SAMPLE.read_text().splitlines()) if "view" in line]
    replies = io.BytesIO()
    requests = SAMPLE.read_bytes() + b'\nnonsense\n{"id": "last", "view": {}}\n'
    serve(agents.load("greedy"), io.BytesIO(requests), replies)
    *answers, last = map(json.loads, replies.getvalue().splitlines())
    choose = agents.load("greedy").choose
    assert answers == [
        {"id": one["id"], "action": choose(bz.View.from_dict(one["view"]))} for one in asked
    ]
    assert last.keys() == {"id", "error"}


def test_the_server_reads_whole_numbers_that_are_written_as_floats():
    lines = [json.loads(line, parse_int=float) for line in SAMPLE.read_text().splitlines()]
    floats = "".join(json.dumps(line) + "\n" for line in lines).encode()
    replies = io.BytesIO(), io.BytesIO()
    for requests, reply in zip((SAMPLE.read_bytes(), floats), replies, strict=True):
        serve(agents.load("random"), io.BytesIO(requests), reply)
    assert replies[0].getvalue() == replies[1].getvalue()
