"""A program written against any release keeps working, and gets the same numbers."""

import json
from pathlib import Path

import numpy as np
import pinning
import pytest

import agents
import bezique_env as bz
from bezique_env.errors import MissingExtra

RELEASES = {
    file.stem: json.loads(file.read_text(encoding="utf-8"))
    for file in sorted(Path(__file__).parent.glob("release_*.json"))
}
# Rounding may break a network's ties another way on another processor.
MOVES_THAT_MAY_DIFFER = {"pretrained": 2, "champion": 1}


def each(section):
    """A case for each key of a section, in each release that has it."""
    return [(release, key) for release, pins in RELEASES.items() for key in pins.get(section, ())]


def breaks(old, new):
    """Whether some call that fitted the arguments `old` fails, or means another thing, in `new`."""

    def parts(text):
        by_place, _, by_name = f" {text} ".partition(" * ")
        return by_place.split(), by_name.split()

    def kept(was, now):
        return now == was or now.startswith(f"{was}=")

    (old_placed, old_named), (new_placed, new_named) = parts(old), parts(new)
    old_named += [word for word in old_placed if word.startswith("**")]
    old_placed = [word for word in old_placed if not word.startswith("**")]
    every = new_placed + new_named
    return (
        len(new_placed) < len(old_placed)
        or not all(map(kept, old_placed, new_placed))
        or not all(any(kept(was, now) for now in every) for was in old_named)
        or any("=" not in now and "*" not in now and now not in old.split() for now in every)
    )


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a b=1 * c=2", False),
        ("a=0 b=1 d=3 c=2 * e=4", False),
        ("a b=2 * c=2", True),
        ("b=1 a * c=2", True),
        ("a * b=1 c=2", True),
        ("a b=1", True),
        ("a b=1 * c=2 d", True),
    ],
)
def test_a_break_in_the_arguments_is_seen(new, broken):
    assert breaks("a b=1 * c=2", new) == broken


@pytest.mark.parametrize("release", RELEASES)
def test_every_offered_name_takes_its_arguments(release):
    broken = {}
    for name, old in RELEASES[release]["names"].items():
        try:
            new = pinning.arguments(pinning.resolve(name))
        except MissingExtra:
            assert "rllib" in name  # RLlib has an environment of its own
            continue
        except (ImportError, AttributeError):
            broken[name] = "gone"
            continue
        if old is not None and (new is None or breaks(old, new)):
            broken[name] = old, new
    assert broken == {}


def test_every_module_of_the_api_reference_is_pinned():
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    modules = {line.removeprefix("## ") for line in page.splitlines() if line.startswith("## ")}
    assert "agents" in modules
    assert modules <= set(pinning.MODULES)


def test_every_setting_of_training_keeps_its_default():
    now = pinning.training_settings()
    changed = {
        name: now.get(name, "gone")
        for release, name in each("settings")
        if now.get(name, "gone") != RELEASES[release]["settings"][name]
    }
    assert changed == {}


@pytest.mark.parametrize(("release", "command"), each("flags"))
def test_every_flag_is_still_offered(release, command):
    assert set(RELEASES[release]["flags"][command].split()) <= set(pinning.flags(command).split())


@pytest.mark.parametrize("release", RELEASES)
def test_the_actions_keep_their_ids(release):
    assert " ".join(bz.ACTIONS) == RELEASES[release]["actions"]


@pytest.mark.parametrize(("release", "rules"), each("planes"))
def test_the_encodings_keep_their_numbers(release, rules):
    pins = RELEASES[release]
    assert pinning.planes_digest(rules) == pins["planes"][rules]
    for encoding in pins.keys() & pinning.FLOAT_ENCODINGS:
        expected = np.array(pins[encoding][rules].split(), float)
        found = pinning.sums(encoding, rules)
        np.testing.assert_allclose(found, expected, rtol=0, atol=5e-4, err_msg=encoding)


@pytest.mark.parametrize(("release", "name"), each("moves"))
def test_each_version_of_a_shipped_agent_makes_its_moves(release, name):
    pins = RELEASES[release]
    version = pins["versions"][name] if "versions" in pins else 1
    spec = name if agents.load(name).version == version else f"{name}:version={version}"
    same = []
    for rules, expected in pins["moves"][name].items():
        made = pinning.moves(agents.load(spec, seed=0), rules, pinning.AGENTS[name][1])
        same += [a == b for a, b in zip(made.split(), expected.split(), strict=True)]
    assert same.count(False) <= MOVES_THAT_MAY_DIFFER.get(name, 0)


@pytest.mark.parametrize("release", [one for one in RELEASES if "late_moves" in RELEASES[one]])
def test_each_version_of_champion_searches_as_it_did(release):
    """Search seldom overrules the policy, so it takes many positions to see a change."""
    pins = RELEASES[release]
    champion = agents.load("champion", seed=0, worlds=48, version=pins["versions"]["champion"])
    pairs = zip(pinning.late_moves(champion).split(), pins["late_moves"].split(), strict=True)
    assert sum(made != due for made, due in pairs) <= 2
