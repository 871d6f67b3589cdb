"""Actions, encodings and shipped agents stay as each release had them."""

import json
from pathlib import Path

import numpy as np
import pinning
import pytest

import agents
import bezique_env as bz

RELEASES = {
    file.stem: json.loads(file.read_text(encoding="utf-8"))
    for file in sorted(Path(__file__).parent.glob("release_*.json"))
}
# Rounding may break a network's ties another way on another processor.
MOVES_THAT_MAY_DIFFER = {"pretrained": 2, "champion": 1}


def each(section):
    """A case for each key of a section, in each release that has it."""
    return [(release, key) for release, pins in RELEASES.items() for key in pins.get(section, ())]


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
