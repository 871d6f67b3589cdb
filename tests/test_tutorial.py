"""Follows the tutorial as it is printed, and checks what it says will happen."""

import dataclasses
import json
import re
import runpy
import shlex
from pathlib import Path

import pytest

from agents._app.cli import main
from agents.benchmark import entries, tasks

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")
BLOCK = re.compile(r"(<!-- not run -->\n)?```(python|sh)\n(.*?)```", re.DOTALL)


def follow(page):
    for is_skipped, language, code in BLOCK.findall(page):
        if language == "python":
            Path(re.match(r"# (\w+\.py)\n", code)[1]).write_text(code, encoding="utf-8")
        elif not is_skipped:
            for program, *arguments in map(shlex.split, code.splitlines()):
                if program == "python":
                    runpy.run_path(*arguments)
                else:
                    assert (program, main(arguments)) == ("bezique", 0)


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(tmp_path, monkeypatch, capsys):
    # Only the benchmark's task is cut down, since it takes minutes.
    short = dataclasses.replace(tasks.TASKS["midi-v1"], rules="mini", steps=20_000)
    monkeypatch.setattr(tasks, "TASKS", {short.name: short})
    monkeypatch.setattr(entries, "OVERSHOOT", 1)
    monkeypatch.chdir(tmp_path)
    follow(PAGE)

    said = capsys.readouterr().out
    assert "Observation: (704,) Mask: (59,)" in said and "On midi-v1, ActorCritic " in said
    assert re.search(r"\n greedy .*\n my_bot\.py:MyBot .*\n random ", said)
    cup = json.loads(Path("runs/cup/summary.json").read_bytes())
    assert [row["name"] for row in cup["standings"]][:3] == [
        "pretrained",
        "runs/first",
        "heuristic",
    ]
    named = re.findall(r"`(runs/[\w/]+\.\w+)`", PAGE)
    assert named and [file for file in named if not Path(file).is_file()] == []
