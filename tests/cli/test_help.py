"""Each command's help is free of noise, and its example is one that the command accepts."""

import dataclasses
import importlib
import re
import shlex

import pytest

from agents._app.cli import COMMANDS, flags, main
from agents._app.cli.evaluate import EvaluateFlags
from agents._app.cli.exploit import ExploitFlags
from agents._app.cli.train import TrainFlags

NOISE = r"\(default: ?(None|False|True)?\)|\{None|None\}|\bSTR\b|\[INT|\[\{"


@pytest.fixture
def help_of(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")  # so that each flag has one line

    def shown(*words):
        try:
            status = main([*words, "--help"])
        except SystemExit as exit:
            status = exit.code
        assert status == 0
        return capsys.readouterr().out

    return shown


def example_in(text):
    (example,) = re.findall(r"^Example: bezique (.*)", text, re.MULTILINE)
    return shlex.split(example)


class Parsed(Exception):
    pass


def left_over(words, monkeypatch):
    """The words that the command's own parser does not know. Nothing is run."""
    parse = flags._parsed

    def only_parse(*arguments, **options):
        found = parse(*arguments, **options)
        raise Parsed(found[1] if isinstance(found, tuple) else [])

    with monkeypatch.context() as patch, pytest.raises(Parsed) as parsed:
        patch.setattr(flags, "_parsed", only_parse)
        main(words)
    return parsed.value.args[0]


@pytest.mark.parametrize("command", [*COMMANDS, "train --sb3"])
def test_no_help_has_noise(command, help_of):
    assert re.search(NOISE, help_of(*command.split())) is None


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_is_explained_in_one_paragraph(command, help_of):
    module = importlib.import_module(f"agents._app.cli.{command}")
    owner, shown = getattr(module, f"{command.capitalize()}Flags"), help_of(command)
    docstrings = flags._field_docstrings(owner)
    assert docstrings.keys() == {field.name for field in dataclasses.fields(owner)}
    assert [text for text in docstrings.values() if text not in shown or text[-1] != "."] == []


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_example_parses(command, help_of, monkeypatch):
    words = example_in(help_of(*command.split()))
    assert words[0] == (command or "evaluate")
    unknown = left_over(words, monkeypatch)
    listed = help_of("train")  # to which benchmark passes flags on
    assert [word for word in unknown if word.startswith("--") and f"{word} " not in listed] == []


def test_real_defaults_are_still_shown(help_of):
    shown = help_of("evaluate")
    assert "--deals INT" in shown and "--time-limit SECONDS" in shown
    assert "(default: 10.0)" in shown and "(default: deal)" in shown


def test_values_that_the_help_leaves_out_still_parse():
    words = ["greedy", "random", "--time-limit", "None", "--deals", "None", "--against"]
    found = flags.read_flags(EvaluateFlags, "evaluate", words)
    assert found.agents == ("greedy", "random")
    assert (found.time_limit, found.deals, found.against) == (None, None, ())
    words = ["--minutes", "None", "--steps", "5", "--decay", "1"]
    found, unknown = flags.read_known_flags(TrainFlags, "train", words)
    assert (found.minutes, found.steps) == (None, 5)
    assert unknown == ["--decay", "1"]


def test_a_switch_that_is_on_can_be_turned_off():
    found = flags.read_flags(ExploitFlags, "exploit", ["greedy", "--no-search"])
    assert (found.search, found.resume) == (False, False)
