"""`Rules`: what is refused, and rules as files and as one line."""

import dataclasses
import os
import pickle
from pathlib import Path

import pytest
from presets import PRESETS

import bezique_env as bz
from bezique_env.rules import as_rules, rules_file

HOUSE = bz.Rules.preset("classic", target=1500, offsuit_wins=True, values={"double_bezique": 400})
TOML = 'preset = "classic"\ntarget = 1500\noffsuit_wins = true\n[values]\ndouble_bezique = 400\n'
JSON = '{"preset":"classic",\n"target":1500,"offsuit_wins":true,"values":{"double_bezique":400}}\n'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"players": 1}, "from 2 to 4"),
        ({"players": 5}, "from 2 to 4"),
        ({"packs": 11}, "from 1 to 10"),
        ({"hand_size": 17}, "from 1 to 16"),
        ({"target": 0}, "from 1 to 1,000,000"),
        ({"target": 1_000_001}, "from 1 to 1,000,000"),
        ({"fine_revoke": -1}, "from 0 to 100,000"),
        ({"values": {"bezique": 100_001}}, "from 0 to 100,000"),
        ({"packs": 2.5}, "whole number"),
        ({"packs": True}, "whole number"),
        ({"must_win": 1}, "true or false"),
        ({"teams": True}, "teams need 4 players"),
        ({"players": 3}, "64 cards do not divide among 3"),
        ({"packs": 1, "hand_size": 16}, "need 34 cards, but there are 32"),
        ({"left_out": ["7H"] * 4}, "more often than the packs hold it"),
        ({"left_out": ["6H"]}, "not a card"),
        ({"ranks": "AAK"}, "each once"),
        ({"suits": ""}, "some of SHDC"),
        ({"settlement": "rubicon"}, "target must be none"),
        ({"settlement": "rubicon", "target": None, "players": 4}, "between two sides"),
        ({"trick_points": "none", "last_trick_points": 0}, "might never end"),
        ({"ranks": "987", "last_trick_points": 0}, "might never end"),
        ({"taget": 5}, "did you mean 'target'"),
        ({"bezique": 5}, "under 'values'"),
        ({"values": {"dubble_bezique": 5}}, "did you mean 'double_bezique'"),
        ({"values": 5}, "must be a table"),
        ({"tie_break": "last"}, "unknown tie_break"),
    ],
)
def test_impossible_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(bz.RulesError, match=message):
        bz.Rules.preset("two_player", **settings)


def test_rules_are_frozen_values():
    rules = bz.Rules.preset("mini", suits=["d", "s"], ranks="j,q,k,a")
    assert {rules, pickle.loads(pickle.dumps(rules)), as_rules("Mini")} == {rules}
    with pytest.raises(dataclasses.FrozenInstanceError):
        rules.packs = 2
    with pytest.raises(TypeError):
        rules.values["bezique"] = 1


def test_changing_one_value_keeps_the_presets_others():
    values = bz.Rules.preset("rubicon", values={"bezique": 1}).replace(values={"seven": 2}).values
    assert (values["bezique"], values["seven"], values["quadruple_bezique"]) == (1, 2, 4500)


@pytest.mark.parametrize(
    "name",
    [
        *PRESETS,
        "four_pack:players=4,teams=false",
        "four_pack:players=3,packs=3,left_out=",
        "two_player:ranks=987,left_out=7H+7C,target=none,values.seven=0",
    ],
)
def test_rules_round_trip(name, tmp_path):
    rules = as_rules(name)
    assert as_rules(rules.name) == rules
    assert name not in PRESETS or rules.name == name
    for path in (tmp_path / "rules.toml", tmp_path / "rules.JSON"):
        rules.save(path)
        assert as_rules(path) == as_rules(str(path)) == rules


@pytest.mark.parametrize(("name", "text"), [("house.toml", TOML), ("house.json", JSON)])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.upper().replace("TRUE", "true").encode(),
        lambda text: text.replace("_", "-").encode(),
        lambda text: text.replace(" ", "\xa0").encode(),
    ],
)
def test_files_saved_in_other_ways_mean_the_same(name, text, saved, tmp_path):
    (tmp_path / name).write_bytes(saved(text))
    assert bz.Rules.load(tmp_path / name) == HOUSE


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.toml", b" \n", "is empty"),
        ("a.toml", b"target = \n", r"not valid TOML.*line 1"),
        ("a.json", b'{"target": 5,}', r"not valid JSON.*line 1"),
        ("a.json", b"[1]", "must be a table"),
        ("a.json", b'{"target": 5, "Target": 6}', "set twice"),
        ("a.json", b'{"target": ' + b"9" * 5000 + b"}", "not valid JSON"),
        ("a.toml", b"# b\xe9zique", "not UTF-8"),
        ("a.toml", b"version = 2", "upgrade"),
        ("a.toml", b'preset = "rubikon"', "did you mean 'rubicon'"),
        ("a.toml", b"[values]\nbezique = 1\ntarget = 5", r"other settings go above \[values\]"),
        ("a.toml", None, "cannot be read"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_named_with_the_cause(name, data, message, tmp_path):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(bz.RulesError, match=f"{name}: .*{message}"):
        as_rules(str(tmp_path / name))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clasic", "did you mean 'classic'"),
        ("four_pack:3", "expected key=value"),
        ("classic:target=5,target=6", "set twice"),
        ("classic:values=5,values.seven=1", "values.NAME"),
    ],
)
def test_a_bad_line_is_explained(text, message):
    with pytest.raises(bz.RulesError, match=message):
        as_rules(text)


def test_the_manual_lists_every_setting_and_value():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    names = [field.name for field in dataclasses.fields(bz.Rules)] + list(bz.Rules().values)
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "name", [field.name for field in dataclasses.fields(bz.Rules)] + ["preset"]
)
def test_a_huge_number_is_refused_in_one_line_wherever_it_stands(name, tmp_path):
    (toml := tmp_path / "hex.toml").write_text(f"{name} = 0x{'f' * 5000}")
    (digits := tmp_path / "digits.json").write_text(f'{{"{name}": {"9" * 5000}}}')
    inline = [f"two_player:{key}={'9' * 5000}" for key in (name, "values.bezique")]
    for given in (*inline, toml, digits, {name: -(10**5000)}, {name: [10**5000]}):
        with pytest.raises(bz.RulesError) as caught:
            as_rules(given)
        assert len(str(caught.value)) < 600


def test_rules_that_are_too_long_are_not_parsed(tmp_path):
    (path := tmp_path / "long.toml").write_text("#" * rules_file.LONGEST)
    assert bz.Rules.load(path) == bz.Rules()
    path.write_text("[" * (rules_file.LONGEST + 1))
    for given in (path, "two_player:" + "," * rules_file.LONGEST):
        with pytest.raises(bz.RulesError, match="at most 100,000"):
            as_rules(given)


def test_saving_replaces_only_rules_and_only_when_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError("no space left")

    (other := tmp_path / "config.json").write_text('{"steps": 5}')
    with pytest.raises(bz.RulesError, match="is not a rules file"):
        HOUSE.save(other)
    bz.Rules().save(path := tmp_path / "house.toml")
    HOUSE.save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        bz.Rules().save(path)
    assert (bz.Rules.load(path), other.read_text()) == (HOUSE, '{"steps": 5}')
    assert len(list(tmp_path.iterdir())) == 2
