"""Shared and sealed deals, the sources of a lead, partners, checkpoints and the anchor."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from arena_helpers import ROOT, bot, rows_of
from presets import PRESETS

import bezique_env as bz
from agents._support.statistics.estimates import Sums, mean_of, ratio
from agents._support.statistics.seeds import over_seeds
from agents.arena import evaluate
from agents.arena.duel import duel
from bezique_env import records

pytestmark = pytest.mark.usefixtures("no_report")
RUN = ROOT / "tests/formats/run_1"


def test_copies_of_a_bot_score_alike_on_the_same_deals():
    copies = ["heuristic", "heuristic#2", "heuristic#3", "heuristic#4"]
    settings = {"agents": ["heuristic"] * 4, "against": ["greedy", "random"], "deals": 16}
    apart, together = evaluate(**settings), evaluate(**settings, same_deals=True)
    assert len({apart.points(name) for name in copies}) == 4
    assert len({(together.points(name), together.win_rate(name)) for name in copies}) == 1
    assert len({together.elo(name).mean for name in copies}) == 1
    assert together.difference(*copies[:2]) == (0, 0, 0)
    with pytest.raises(bz.BeziqueError, match="needs same_deals"):
        apart.difference(*copies[:2])


def test_a_paired_difference_is_that_of_the_rows(tmp_path):
    pair = ["heuristic", "random"]
    result = evaluate(pair, deals=40, against="greedy", same_deals=True, out=tmp_path)
    gaps = Counter()
    for row in rows_of(tmp_path):
        seat = int(row["agent_0"] == "greedy")
        sign = 1 if row[f"agent_{seat}"] == "heuristic" else -1
        gaps[row["deal"]] += sign * float(row[f"margin_{seat}"]) / 2
    mean = gaps.total() / 40
    error = (sum((gap - mean) ** 2 for gap in gaps.values()) / 39 / 40) ** 0.5
    found = result.difference(*pair)
    assert found.mean == pytest.approx(mean)
    assert 2.02 * error <= found.high - found.mean <= 2.2 * error
    assert result.difference(*pair[::-1]) == (-found.mean, -found.high, -found.low)


def test_a_bot_that_remembers_hands_gains_nothing_when_sealed():
    players = {"spy": bot("Spy"), "honest": bot("Honest")}
    settings = {"rules": "mini", "deals": 64, "against": "greedy", "same_deals": True}
    assert (
        evaluate(players, **settings, time_limit=None, sealed=False).difference("spy", "honest").low
        > 0
    )
    assert evaluate(players, **settings).difference("spy", "honest").mean == 0


def test_only_an_exact_figure_has_an_interval_of_no_width():
    losers = {"first": lambda view: view.legal[-1], "last": lambda view: view.legal[-1]}
    result = evaluate(
        losers, "six_pack", 20, against="heuristic", same_deals=True, time_limit=None, sealed=False
    )
    assert result.win_rate("first").mean == result.win_rate("last").mean == 0
    [row] = result.summary["differences"]
    assert row["win_rate"] == pytest.approx({"mean": 0, "low": -3 / 20, "high": 3 / 20})
    assert row["points"]["low"] < -100 < row["points"]["mean"] == 0
    alike = evaluate(losers, "mini", 20, time_limit=None, sealed=False).points("first")
    assert alike.low < alike.mean == 0 < alike.high
    assert duel(*losers.values(), "mini", 20).points.high > 0
    assert evaluate(["greedy", "greedy"], "mini", 20).points("greedy") == (0, 0, 0)
    same = np.full((3, 5), 0.1)
    for estimate in (mean_of(same[0]), over_seeds(same), ratio(Sums().adding(same[0]))):
        assert estimate == pytest.approx((0.1, -np.inf, np.inf))


@pytest.mark.parametrize(
    "settings",
    [
        {"rules": "partnership", "against": ["greedy", "random"], "same_deals": True},
        pytest.param({"rules": "three_player", "against": "greedy"}, marks=pytest.mark.slow),
        pytest.param(
            {"rules": "mini", "against": ["greedy", "random"], "same_deals": True, "jobs": 2},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_no_sealed_process_is_shown_a_shuffle_twice(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluate(bot("Diarist"), deals=10, sealed=True, time_limit=600, **settings)
    diaries = [file.read_text().splitlines() for file in tmp_path.glob("*.diary")]
    assert sum(map(len, diaries)) >= 40
    # In the order of the shuffles, a process gets one seat of each: never more than all ten.
    assert all(len({line.split()[0] for line in diary}) == 1 for diary in diaries)
    assert max(map(len, diaries)) <= 10


def points_by_source(record, side):
    """One side's lead in a deal of two sides, booked a move at a time from the public scores."""
    parts, last, source = Counter(), 0, "seven"
    for game, action in record.positions():
        lead = game.scores[side] - game.scores[1 - side]
        parts[source], last = parts[source] + lead - last, lead
        is_card = bz.action_id(action) < 32
        source = ("tricks" if game.stock_size else "endgame") if is_card else action.split(":")[0]
    scores = record.replay().scores
    parts[source] += scores[side] - scores[1 - side] - last
    return parts


@pytest.mark.parametrize("rules", ["two_player", "partnership"])
def test_each_source_of_a_lead_is_what_the_records_show(rules, tmp_path):
    result = evaluate(["heuristic", "random"], rules, 24, out=tmp_path, records=True)
    due = Counter()
    for record in records.read(tmp_path / "games.jsonl"):
        due.update(points_by_source(record, record.players.index("heuristic")))
    due = {source: points / 48 for source, points in due.items() if points}
    assert due.keys() > {"tricks", "endgame", "marriage", "bezique"}
    for found in (result.sources("heuristic"), result.sources("heuristic", "random")):
        assert {name: part for name, part in found.items() if part} == pytest.approx(due)


@pytest.mark.parametrize("rules", [*PRESETS, "two_player:target=500"])
def test_the_sources_sum_to_the_whole(rules):
    episode = "match" if "target" in rules else "deal"
    summary = evaluate(["heuristic", "random"], rules, 8, episode=episode).summary
    for row in summary["standings"] + summary["matrix"]:
        assert sum(row["sources"].values()) == pytest.approx(row["points"]["mean"])
        assert not row["sources"].keys() & {"unrecorded", "fines"}
        assert ("settlement" in row["sources"]) == (rules in ("rubicon", "six_pack", "eight_pack"))


def test_a_forfeit_is_booked_as_a_fine():
    result = evaluate([lambda view: "no move", "greedy"], "mini", 4, time_limit=None, sealed=False)
    assert result.sources("<lambda>")["fines"] == pytest.approx(-1000, abs=10)
    assert sum(result.sources("<lambda>").values()) == pytest.approx(-1000)


def test_coordination_leaves_out_the_partners_skill():
    settings = {"against": "greedy", "cross_play": True, "same_deals": True}
    result = evaluate(["heuristic", "heuristic", "greedy"], "partnership", 200, **settings)
    assert len(result.summary["mixed_pairs"]) == 3
    assert result.coordination("heuristic", "heuristic#2").mean == 0
    pair, *own = (
        result.points(name).mean for name in ("heuristic + greedy", "heuristic", "greedy")
    )
    found = result.coordination("greedy", "heuristic")
    assert found.mean == pytest.approx(pair - sum(own) / 2)
    assert -25 < found.low < found.high < 15 and own[0] - pair > 40
    assert "coordination" in repr(result)


def test_one_chosen_pair_is_entered_and_another_needs_an_extension(tmp_path):
    names, settings = ["heuristic", "greedy", "random"], {"deals": 2, "out": tmp_path}
    result = evaluate(names, "partnership", pairs=[("random", "heuristic")], **settings)
    assert set(result.ranking) == {*names, "heuristic + random"}
    with pytest.raises(bz.BeziqueError, match=r"without heuristic \+ greedy: pass --extend"):
        evaluate(names, pairs=[names[:2]], resume=True, **settings)
    assert len(evaluate(names, pairs=[names[:2]], extend=True, **settings).ranking) == 5
    with pytest.raises(bz.BeziqueError, match="did you mean 'greedy'"):
        evaluate(names, "partnership", pairs=[("gredy", "random")])


def test_payoffs_are_the_leads_in_the_order_of_the_ranking():
    result = evaluate(["random", "heuristic"], "mini", 20, against="greedy")
    table, first, field, last = result.payoffs(), *result.ranking
    assert (first, table[0, 1]) == ("heuristic", result.points(first, field).mean)
    assert table[2, 1] == -table[1, 2] == result.points(last, field).mean
    assert np.isnan(table[0, 2]) and not table.diagonal().any()


def test_checkpoints_give_a_learning_curve(tmp_path, monkeypatch):
    monkeypatch.undo()  # this one draws its report
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "lr=0.1,seed=2/checkpoints").mkdir(parents=True)
    for steps in ("0900", "10000"):
        shutil.copy(RUN / "policy.safetensors", folder / f"step_{steps}.safetensors")
    spec = "lr=0.1,seed=2,temperature=1"
    result = evaluate(spec, "mini", 8, checkpoints=True, against="greedy", out="out")
    steps = [{"steps": n, "name": f"lr=0.1,seed=2/step_{n}"} for n in (900, 10_000)]
    assert result.summary["learning_curves"] == [{"run": "lr=0.1,seed=2", "checkpoints": steps}]
    assert "10,000" in repr(result)
    pytest.importorskip("matplotlib")
    assert "<h2>Learning curve</h2>" in (tmp_path / "out/report.html").read_text("utf-8")


def test_only_the_shipped_greedy_anchors_the_ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(RUN, tmp_path / "greedy").relative_to(tmp_path)
    for impostor in (run, "./greedy", "greedy=heuristic"):
        result = evaluate([impostor, "random"], "mini", 16)
        assert result.summary["anchor"] is None
        assert sum(result.elo(name).mean for name in result.ranking) == pytest.approx(0, abs=0.01)
    result = evaluate([run, "base=greedy"], "mini", 16)
    assert (result.summary["anchor"], result.elo("base")) == ("base", (0, 0, 0))


def test_a_tournament_of_long_matches_gets_its_report(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.undo()
    monkeypatch.setattr("agents.arena.report.LONGEST_REPLAY", 100)
    evaluate(["greedy", "random"], deals=1, episode="match", out=tmp_path)
    assert "too long for a page" in (tmp_path / "report.html").read_text("utf-8")
    assert json.loads((tmp_path / "summary.json").read_text())["games"] == 2
    assert not list(tmp_path.glob("replay_*"))
