"""What pip is asked for on a machine that the tests do not run on."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).parents[2]
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}


def on_an_intel_mac(name, lines):
    found = [Requirement(line) for line in lines if line.startswith(name)]
    return [one.specifier for one in found if not one.marker or one.marker.evaluate(INTEL_MAC)]


def test_an_intel_mac_is_held_to_the_last_numba_with_a_wheel():
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    assert on_an_intel_mac("numba", pins) == ["==0.62.1"]
    assert on_an_intel_mac("llvmlite", pins) == ["==0.45.1"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    bounds = on_an_intel_mac("numba", project["dependencies"])
    allowed = [all(version in one for one in bounds) for version in ("0.62.1", "0.63.0")]
    assert allowed == [True, False]


def test_no_numba_is_allowed_beyond_the_minor_release_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    allowed = next(Requirement(one) for one in project["dependencies"] if one.startswith("numba"))
    pins = map(Requirement, re.findall("^numba.*", (ROOT / "constraints.txt").read_text(), re.M))
    tested = max(Version(one.version) for pin in pins for one in pin.specifier)
    assert tested in allowed.specifier
    assert f"{tested.major}.{tested.minor + 1}" not in allowed.specifier
