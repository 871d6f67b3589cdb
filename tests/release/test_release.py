"""A program written against the first release keeps working, and gets the same numbers."""

import json
from pathlib import Path

import numpy as np
import pinning
import pytest

import agents
import bezique_env as bz

PINS = json.loads(Path(__file__).with_name("release_1.json").read_text(encoding="utf-8"))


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


def test_every_offered_name_takes_its_arguments():
    broken = {}
    for name, old in PINS["names"].items():
        try:
            new = pinning.arguments(pinning.resolve(name))
        except (ImportError, AttributeError):
            broken[name] = "gone"
            continue
        if old is not None and (new is None or breaks(old, new)):
            broken[name] = old, new
    assert broken == {}


@pytest.mark.parametrize("command", PINS["flags"])
def test_every_flag_is_still_offered(command):
    assert set(PINS["flags"][command].split()) <= set(pinning.flags(command).split())


def test_the_actions_keep_their_ids():
    assert " ".join(bz.ACTIONS) == PINS["actions"]


@pytest.mark.parametrize("rules", pinning.PRESETS)
def test_the_encodings_keep_their_numbers(rules):
    assert pinning.planes_digest(rules) == PINS["planes"][rules]
    expected = np.array(PINS["features"][rules].split(), float)
    np.testing.assert_allclose(pinning.features_sums(rules), expected, rtol=0, atol=5e-4)


@pytest.mark.parametrize("name", PINS["moves"])
def test_version_1_of_a_shipped_agent_makes_its_moves(name):
    spec = name if agents.load(name).version == 1 else f"{name}:version=1"
    same = []
    for rules, expected in PINS["moves"][name].items():
        made = pinning.moves(agents.load(spec, seed=0), rules, pinning.AGENTS[name][1])
        same += [a == b for a, b in zip(made.split(), expected.split(), strict=True)]
    # Rounding may break a network's ties another way on another processor.
    assert same.count(False) <= {"pretrained": 2, "champion": 1}.get(name, 0)
