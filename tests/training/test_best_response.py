"""`bezique exploit`."""

import json
from pathlib import Path

import pytest

import agents
from agents._app.cli import main
from agents.exact import exact_exploitability

FORMATS = Path(__file__).parents[1] / "formats"


def exploit(out, agent, *flags):
    assert main(["exploit", agent, "--out", str(out), "--threads", "1", *flags]) == 0
    return (
        json.loads((out / name).read_bytes()) for name in ("exploitability.json", "config.json")
    )


def test_a_best_response_exploits_greedy(tmp_path, capsys):
    """`pretrained` is near an equilibrium of `mini`, so it leaves much of greedy's weakness."""
    flags = ["--rules", "mini", "--steps", "300000", "--deals", "20000", "--init", "pretrained"]
    found, _ = exploit(tmp_path, "greedy", *flags, "--no-search")
    assert found["after"]["low"] > found["before"]["high"]
    assert found["after"]["low"] < exact_exploitability(agents.load("greedy"), "mini")
    said = capsys.readouterr().out
    assert "Trying 2 responses" in said and f"at least {found['after']['low']:.1f}" in said
    for sample in FORMATS.glob("exploitability_*.json"):
        stored = json.loads(sample.read_text())
        assert stored.keys() <= found.keys() and stored["after"].keys() == found["after"].keys()


def test_a_response_that_has_learned_nothing_is_not_the_one_reported(tmp_path):
    flags = ["--rules", "mini", "--steps", "1", "--deals", "3000", "--algorithm", "dmc"]
    found, config = exploit(tmp_path, "heuristic", *flags, "--network", "mlp")
    settings = config["config"]
    assert (settings["algorithm"], settings["network"], settings["init"]) == ("dmc", "mlp", None)
    tried = {name: figure["mean"] for name, figure in found["candidates"].items()}
    assert {"champion", "pretrained", "the trained response with search"} < tried.keys()
    assert found["response"] == max(tried, key=tried.get) != "the trained response"
    assert found["after"]["low"] > tried["the trained response"]
    assert found["after"]["mean"] != tried[found["response"]]  # it is measured on other deals


@pytest.mark.slow
def test_it_finds_most_of_the_exact_figure_in_mini(tmp_path):
    flags = ["--rules", "mini", "--steps", "4000000", "--deals", "400000", "--no-search"]
    found, _ = exploit(tmp_path, "pretrained", *flags)
    exact = exact_exploitability(agents.load("pretrained"), "mini")
    assert found["after"]["high"] > 0.8 * exact and found["after"]["low"] < exact
