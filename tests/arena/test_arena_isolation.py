"""Whatever a user's bot does costs that bot alone, and no process outlives the tournament."""

import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from arena_helpers import FIRST_LEGAL, ROOT, has_ended, wait_until, write

import agents
import bezique_env as bz
from agents.arena import evaluate
from agents.arena.referee import log_name

pytestmark = pytest.mark.usefixtures("no_report")

IS_POSIX = os.name == "posix"
SLEEPER = (
    "subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(1000)'], "
    "start_new_session=True)"
)
IMPORTS = "import ctypes, os, signal, subprocess, sys, threading, time\nimport bezique_env as bz\n"
# What each script does when it is imported, and then in every move.
HARMLESS = {
    "plain": ("", "pass"),
    "prints": ("print('loaded'); os.write(1, b'{\"action\": 0}\\n')", "print('thinking')"),
    "moves_house": ("os.chdir('/')", "assert os.path.samefile('.', '/')"),
    "reads_its_data": ("open('data.txt').read()", "open('data.txt').read()"),
    "patches": ("bz.View.hand = None; bz.GameArray.advance = None", "pass"),
    "wants_a_hand": ("", "assert view.hand"),
    "parses_flags": ("import argparse; argparse.ArgumentParser().parse_args()", "pass"),
    "closes_output": ("sys.stdout.close()", "pass"),
    "reads_input": ("", "sys.stdin.read()"),
    "keeps_a_thread": ("threading.Thread(target=time.sleep, args=[1000]).start()", "pass"),
    "ignores_signals": ("signal.signal(signal.SIGTERM, signal.SIG_IGN)", "pass"),
    "uses_a_pool": ("import multiprocessing; multiprocessing.Pool(1).map(abs, [1])", "pass"),
    "notes_its_process": ("open('importers', 'a').write(f'{os.getpid()} ')", "pass"),
    "leaves_a_child": (
        f"child = {SLEEPER}; open('children', 'a').write(f'{{child.pid}} ')",
        "pass",
    ),
}
UNLOADABLE = {
    "raises": ("1 / 0", "ZeroDivisionError: division by zero (raises.py, line 3)"),
    "misspelt": ("def (", "misspelt.py, line 3"),
    "exits": ("sys.exit('done')", "SystemExit: done (exits.py, line 3)"),
    "asks": ("input('Your name? ')", "EOFError"),
    "vanishes": ("os._exit(5)", "status 5"),
    "lacks_a_library": ("import no_such_library", "No module named 'no_such_library'"),
    "interrupts": ("raise KeyboardInterrupt", "KeyboardInterrupt (interrupts.py, line 3)"),
}
FORFEITING = {
    "slips": ("[][0]", "raised", "IndexError: list index out of range (slips.py, line 6)"),
    "recurses": ("self.choose(view)", "raised", "RecursionError"),
}
if IS_POSIX:
    UNLOADABLE["aborts"] = "os.killpg(0, signal.SIGKILL)", "signal 9"
    FORFEITING["signals_its_group"] = "os.killpg(0, signal.SIGTERM)", "died", "signal 15"
BY_STRATEGY = """
import strategy
class Bot:
    def choose(self, view):
        return view.legal[strategy.PLACE]
"""
SUBCLASSES = {
    "heuristics_child": "from agents.bots.heuristic import Heuristic as Base",
    "agents_child": "from bezique_env import Agent as Base",
}


def script(at_import, in_move="pass"):
    move = f"    def choose(self, view):\n        {in_move}\n        return view.legal[0]\n"
    return f"{IMPORTS}{at_import}\nclass Bot:\n{move}"


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    """A folder of scripts, all on the same deals, so those that play alike must score alike."""
    home = tmp_path_factory.mktemp("contest")
    files = {f"{name}.py": script(*code) for name, code in HARMLESS.items()}
    files |= {f"{name}.py": script(code) for name, (code, _) in UNLOADABLE.items()}
    files |= {f"{name}.py": script("", code) for name, (code, *_) in FORFEITING.items()}
    for name, code in SUBCLASSES.items():
        files[f"{name}.py"] = script(code).replace("class Bot", "class Bot(Base)")
    for name, place in (("old", 0), ("new", -1)):
        files |= {f"{name}/bot.py": BY_STRATEGY, f"{name}/strategy.py": f"PLACE = {place}"}
    files |= {"clash/bot.py": script("import agents"), "clash/agents.py": "", "data.txt": ""}
    write(home / "bots", files | {"other.js": "", "empty.py": "", "_hidden.py": "1 / 0"})
    settings = {"deals": 2, "same_deals": True, "time_limit": 600, "out": home / "out"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("agents.arena.tournament._write_report", lambda *arguments: None)
        patch.chdir(home)
        return home, evaluate("bots", against="greedy", **settings)


def forfeits_of(result):
    return {one["name"]: one["forfeits"] for one in result.summary["agents"] if one["forfeits"]}


def test_an_ordinary_script_disturbs_nobody(contest):
    _, result = contest
    assert forfeits_of(result).keys() == FORFEITING.keys()
    assert {result.points(name) for name in HARMLESS} == {result.points("plain")}


def test_a_subclass_is_ranked_on_its_own_choose(contest):
    _, result = contest
    assert {result.points(name) for name in SUBCLASSES} == {result.points("plain")}


def test_two_bots_each_get_their_own_helper_module(contest):
    _, result = contest
    assert result.points("plain") == result.points("old") != result.points("new")


def test_a_bot_that_cannot_load_is_listed_with_its_cause(contest):
    _, result = contest
    causes = {name: cause for name, (_, cause) in UNLOADABLE.items()}
    causes |= {"other.js": "exec:COMMAND", "empty": "no class", "clash": "rename that one"}
    assert result.summary["not_loaded"].keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in result.summary["not_loaded"][name]
        assert f"{name} did not play" in repr(result)


def test_an_error_in_a_move_is_reported_with_its_place(contest):
    for name, (_, cause, detail) in FORFEITING.items():
        forfeits = forfeits_of(contest[1])[name][cause]
        assert forfeits["games"] == 4
        assert detail in forfeits["first"]["detail"]


def test_each_bot_has_its_own_output(contest):
    home, result = contest
    number = [agent["name"] for agent in result.summary["agents"]].index("prints")
    logs = {file.name: file.read_text() for file in (home / "out/logs").iterdir()}
    assert [name for name in logs if "thinking" in logs[name]] == [log_name(number, "prints")]


def test_no_bot_is_imported_here_and_no_child_is_left(contest):
    importers, children = (
        [int(pid) for pid in (contest[0] / "bots" / name).read_text().split()]
        for name in ("importers", "children")
    )
    assert importers
    assert children
    assert os.getpid() not in importers
    assert all(map(has_ended, importers + children))


def test_loading_has_an_allowance_of_its_own(tmp_path):
    slow = FIRST_LEGAL + "    def __init__(self):\n        __import__('time').sleep({})\n"
    write(tmp_path, {"slow.py": slow.format(1.5), "stuck.py": slow.format(1000)})
    result = evaluate([tmp_path / "slow.py", "greedy"], "mini", 1, time_limit=1, load_limit=600)
    assert forfeits_of(result) == {}
    with pytest.raises(bz.BeziqueError, match=r"stuck\.py: not loaded within 0\.2 s"):
        evaluate([tmp_path / "stuck.py", "greedy"], time_limit=0.1, load_limit=0.2)


@pytest.mark.parametrize(
    ("jobs", "stop"),
    [(2, "terminate"), pytest.param(1, "kill", marks=pytest.mark.slow)],
)
def test_a_stopped_command_leaves_no_process_even_in_a_long_c_call(jobs, stop, tmp_path):
    call = "PyDLL(None).sleep(1000)" if IS_POSIX else "PyDLL('kernel32').Sleep(10**6)"
    stuck = (
        f"{SLEEPER}; open('stuck', 'w'); "
        f"signal.signal(signal.SIGTERM, signal.SIG_IGN); ctypes.{call}"
    )
    write(tmp_path, {"bot.py": script("", stuck)})
    flags = ["--rules=mini", "--deals=8", "--time-limit=600", f"--jobs={jobs}"]
    command = [sys.executable, ROOT / "evaluate.py", "bot.py", "greedy", *flags]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            wait_until(lambda: (tmp_path / "stuck").exists() or process.poll() is not None)
            below = psutil.Process(process.pid).children(recursive=True)
        finally:
            getattr(process, stop)()
    assert len(below) >= (4 if IS_POSIX else 3)
    wait_until(lambda: all(has_ended(one.pid) for one in below))


def test_a_users_agents_py_may_hold_a_bot(tmp_path, monkeypatch):
    write(tmp_path, {"agents.py": FIRST_LEGAL})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    assert evaluate(["agents.py:Bot", "greedy"], "mini", 1).summary["games"] == 2
    with pytest.raises(bz.BeziqueError, match=r"write agents\.py:Bot"):
        agents.load("agents:Bot")


def test_without_a_time_limit_a_bot_plays_in_this_process(tmp_path):
    write(tmp_path, {"bot.py": script(f"open({str(tmp_path)!r} + f'/{{os.getpid()}}', 'w')")})
    evaluate([tmp_path / "bot.py", "greedy"], "mini", 1, time_limit=None, sealed=False)
    assert Path(tmp_path, str(os.getpid())).exists()
