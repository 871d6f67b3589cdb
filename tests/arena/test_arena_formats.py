"""Who plays whom, and whether the figures say what the games did."""

import itertools
import json
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from arena_bots import Batched, BatchedCheats
from arena_helpers import rows_of
from presets import PRESETS

import agents
import bezique_env as bz
from agents.arena import entrants, evaluate
from agents.arena.duel import duel
from agents.arena.plan import block_spans
from bezique_env import records

pytestmark = pytest.mark.usefixtures("no_report")
BOTS = ["random", "greedy", "heuristic"]
FOUR_SIDES = "four_pack:players=4,teams=false"


def seatings(folder):
    seats = [[row[key] for key in row if key.startswith("agent_")] for row in rows_of(folder)]
    return Counter(map(tuple, seats))


@pytest.mark.parametrize("rules", [*PRESETS, FOUR_SIDES])
def test_mirroring_cancels_exactly_between_equal_bots(rules):
    result = evaluate(["greedy", "greedy"], rules, deals=8)
    assert result.points("greedy") == pytest.approx((0, 0, 0), abs=1e-4)
    assert result.win_rate("greedy", "greedy#2").mean == pytest.approx(0.5)
    alone = duel("greedy", "greedy", rules, deals=8)
    assert alone.points == pytest.approx((0, 0, 0), abs=1e-4)
    assert alone.win_rate.mean == pytest.approx(1 / bz.rules.as_rules(rules).sides)


@pytest.mark.parametrize("episode", ["deal", "match"])
def test_a_duel_agrees_with_a_tournament(episode):
    quick = duel("greedy", "heuristic", deals=40, seed=3, episode=episode)
    full = evaluate(["greedy", "heuristic"], deals=40, seed=3, episode=episode)
    assert quick.points.high < 0
    assert quick.points == pytest.approx(full.points("greedy"))
    assert quick.win_rate == pytest.approx(full.win_rate("greedy"))


def test_a_duel_raises_an_illegal_move_and_imports_no_extra():
    with pytest.raises(bz.IllegalAction):
        duel(BatchedCheats, "greedy", "mini", deals=50)
    heavy = "{'scipy', 'matplotlib', 'jinja2', 'ray', 'torch'}"
    code = (
        "import sys, bezique_env; before = set(sys.modules); import agents.arena.duel; "
        f"sys.exit(len({heavy} & set(sys.modules) - before))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_three_players_take_every_seating(tmp_path):
    evaluate(BOTS, "three_player", deals=3, out=tmp_path / "three")
    assert seatings(tmp_path / "three") == dict.fromkeys(itertools.permutations(BOTS), 3)
    evaluate(BOTS[:2], "three_player", deals=3, out=tmp_path / "two")
    mixed = [one for one in itertools.product(BOTS[:2], repeat=3) if len(set(one)) == 2]
    assert seatings(tmp_path / "two") == dict.fromkeys(mixed, 3)


def test_partners_play_as_pairs_or_mixed(tmp_path):
    a, b = pair = ["random", "heuristic"]
    evaluate(pair, "partnership", deals=2, out=tmp_path / "pairs")
    assert seatings(tmp_path / "pairs") == {(a, b, a, b): 2, (b, a, b, a): 2}
    result = evaluate(pair, "partnership", deals=50, cross_play=True, out=tmp_path / "mixed")
    assert result.ranking == [b, f"{a} + {b}", a]
    assert {(a, a, a, b), (a, a, b, a), (a, b, a, a), (b, a, a, a)} < set(
        seatings(tmp_path / "mixed")
    )


def test_a_gauntlet_plays_only_the_field():
    result = evaluate(["random", "heuristic"], against=["greedy", "random"], deals=30)
    assert result.summary["pairings"] == [
        [challenger, other]
        for challenger in ("random", "heuristic")
        for other in ("greedy", "random#2")
    ]
    assert result.elo("greedy") == (0, 0, 0)
    assert result.elo("heuristic").low > 0 > result.elo("random").high
    with pytest.raises(bz.BeziqueError, match="did not meet"):
        result.points("random", "heuristic")


def test_every_checkpoint_is_entered_with_its_hash(tmp_path, monkeypatch):
    def load(spec):
        agent = agents.load("random")
        agent.path = spec.path
        return agent

    monkeypatch.setattr(entrants, "load", load)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run/checkpoints").mkdir(parents=True)
    for step, content in [("01", b""), ("02", b"abc")]:
        (tmp_path / f"run/checkpoints/step_{step}.safetensors").write_bytes(content)
    listed = evaluate("run", "mini", deals=2, checkpoints=True).summary["agents"]
    hashes = {agent["name"]: agent["sha256"][:8] for agent in listed}
    assert hashes == {"run/step_1": "e3b0c442", "run/step_2": "ba7816bf"}  # FIPS 180's examples


@pytest.mark.parametrize(
    ("pair", "verdict", "most"),
    [
        (["heuristic", "greedy"], "stronger", 500),
        (["greedy", "heuristic"], "not stronger", 500),
        (["greedy", "greedy"], "not stronger", 500),
        (["heuristic", "greedy"], "undecided", 20),
    ],
)
def test_a_sequential_test_stops_at_its_verdict(pair, verdict, most, tmp_path):
    test = evaluate(pair, deals=most, sprt=20, out=tmp_path).summary["sprt"]
    assert test["verdict"] == verdict
    assert len(rows_of(tmp_path)) == 2 * test["deals"]
    assert (test["deals"] == most) == (verdict == "undecided")


@pytest.mark.parametrize(("rules", "episode"), [("two_player", "match"), ("three_player", "deal")])
def test_the_summary_can_be_recomputed_from_the_games(rules, episode, tmp_path):
    result = evaluate(BOTS, rules, deals=12, episode=episode, out=tmp_path, records=True)
    assert json.loads((tmp_path / "summary.json").read_text()) == result.summary
    rows, sides = rows_of(tmp_path), bz.Rules.preset(rules).sides
    seats = [(row, seat) for row in rows for seat in range(sides)]
    own = [(row, seat) for row, seat in seats if row[f"agent_{seat}"] == "heuristic"]

    def points(places):
        margin = sum(float(row[f"margin_{seat}"]) for row, seat in places)
        return margin / sum(int(row["deals"]) for row, _ in places)

    assert result.points("heuristic").mean == pytest.approx(points(own))
    shares = [row["winner"] == str(seat) if row["winner"] else 1 / sides for row, seat in own]
    assert result.win_rate("heuristic").mean == pytest.approx(np.mean(shares))
    standing = result.summary["standings"][result.ranking.index("heuristic")]
    dealing = [(row, seat) for row, seat in own if int(row["dealer"]) == seat]
    assert standing["by_seat"]["dealer"]["points"]["mean"] == pytest.approx(points(dealing))
    gaps = [
        (int(row[f"score_{seat}"]) - int(row[f"score_{other}"]), int(row["deals"]))
        for row, seat in own
        for other in range(sides)
        if row[f"agent_{other}"] == "greedy"
    ]
    lead = result.points("heuristic", "greedy")
    assert lead.mean == pytest.approx(np.divide(*np.sum(gaps, axis=0)))
    assert result.points("greedy", "heuristic") == (-lead.mean, -lead.high, -lead.low)

    marriages = 0
    for row, record in zip(rows, records.read(tmp_path / "games.jsonl"), strict=True):
        assert list(record.players) == [row[f"agent_{seat}"] for seat in range(sides)]
        for game, action in record.positions():
            is_own = record.players[game.to_move] == "heuristic"
            marriages += is_own and action.startswith("marriage")
        assert record.replay().scores == [int(row[f"score_{side}"]) for side in range(sides)]
    made = result.summary["agents"][2]["combinations"]["marriage"]
    assert made == pytest.approx(marriages / sum(int(row["deals"]) for row, _ in own))


def test_agents_may_be_objects_classes_or_functions():
    class Local(Batched):
        pass

    players = [agents.load("heuristic"), Local, lambda view: view.legal[0]]
    result = evaluate(players, "mini", deals=20)
    assert set(result.ranking) == {"heuristic", "Local", "<lambda>"}
    assert result.points("Local", "<lambda>").mean == 0
    assert "heuristic" in repr(pickle.loads(pickle.dumps(result)))


def test_blocks_tile_the_deals_whatever_their_number():
    spans = list(block_spans(20_001))
    assert [deal for first, size in spans for deal in range(first, first + size)] == [
        *range(20_001)
    ]
    assert list(block_spans(300))[:-1] == spans[: len(list(block_spans(300))) - 1]
