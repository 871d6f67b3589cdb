"""What pip is asked for on a machine that the tests do not run on."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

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
