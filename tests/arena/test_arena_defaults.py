"""What a tournament does when it is told nothing: no leak, no wrong figure and no lost file."""

import json
import shutil

import numpy as np
import pytest
from arena_helpers import ROOT, contents, games_of

import agents
import bezique_env as bz
from agents import benchmark
from agents._app import cli
from agents._support.statistics.estimates import Sums, ratio, widening_for_a_stop
from agents.arena import Result
from agents.arena.blocks import Block, deal_block
from agents.arena.duel import duel
from agents.arena.result import answer
from agents.experiments.plan import read_plan
from bezique_env import records

FORMATS = ROOT / "tests/formats"
WEIGHTS = ROOT / "agents/policy/weights"
# It fails if it is shown a second hand of a deal, which it knows by its row and its turn-up.
SPY = """
class Bot:
    hands = []

    def choose(self, view):
        if not view.history or len(view.history) == 1:
            self.hands.append(int(view.as_batch().rows[0]) // 2)
            assert self.hands.count(self.hands[-1]) == 1, "both hands"
        return view.legal[0]
"""


@pytest.fixture
def spy(tmp_path):
    (file := tmp_path / "spy.py").write_text(SPY)
    return str(file)


@pytest.mark.parametrize("settings", [{}, {"time_limit": None}])
def test_a_bot_is_never_shown_both_hands_unless_that_is_asked_for(spy, settings):
    def forfeits(**more):
        played = agents.evaluate([spy, "greedy"], deals=8, **settings, **more)
        return sum(one["games"] for one in played.summary["agents"][0]["forfeits"].values())

    assert (forfeits(), forfeits(sealed=False)) == (0, 8)


def test_nor_is_it_in_the_measures_of_experiments_exploits_and_the_benchmark(spy):
    kind = agents.load(spy).make_bot
    for bot in (spy, kind, kind(), agents.load(spy)):
        assert duel(bot, "greedy", deals=8).points.mean < 0
        assert duel("greedy", bot, deals=8).points.mean > 0
    task = benchmark.TASKS["planes-v1"]
    small = type(task)(**vars(task) | {"name": "small", "deals": 8, "metrics": task.metrics[:1]})
    assert benchmark.score(spy, small)["points:heuristic"].mean < 0
    plan = {"seeds": 1, "train": {"steps": 1}, "evaluate": {"against": [spy], "deals": 8}}
    [measure] = read_plan(plan).arms[0].measures.values()
    assert np.mean(measure(agents.load("greedy"), bz.Rules())["points:" + measure.name]) > 0


def test_training_tournaments_experiments_and_the_benchmark_share_no_deal(tmp_path):
    def decks(seed):
        games = deal_block(bz.Rules(), "deal", seed, Block(0, 0, 8), 1)
        return {games.game(row).log.decks[0] for row in range(8)}

    def measured(evaluate):
        [arm] = read_plan({"seeds": 1, "train": {"steps": 1}, "evaluate": evaluate}).arms
        return decks(next(iter(arm.measures.values())).terms[5])

    kinds = [measured(benchmark.TASKS["compact-v1"].plan()["evaluate"])]
    assert kinds[0] == decks(0xE7A1_0000_0000 + 2027)
    for seed in (0, 2027):
        agents.evaluate(
            ["random", "greedy"], deals=8, seed=seed, out=tmp_path / str(seed), records=True
        )
        played = records.read(tmp_path / str(seed) / "games.jsonl")
        kinds.append({tuple(sorted(one.decks[0][:8])) for one in played})
        assert not kinds[-1] & {tuple(sorted(deck[:8])) for deck in decks(seed)}
        kinds += [decks(seed), measured({"against": ["greedy"], "seed": seed})]
    hands = [tuple(sorted(deck[:8])) for kind in kinds for deck in kind]
    assert len(hands) == len(set(hands)) == 7 * 8


def test_the_rules_are_those_on_which_the_entrants_were_trained(tmp_path):
    mini, full = str(WEIGHTS / "mini.safetensors"), str(WEIGHTS / "two_player.safetensors")
    for entrant in (mini, agents.load(mini), f"search:{mini}"):
        played = agents.evaluate([entrant, "pretrained"], deals=2)
        assert played.summary["rules"]["preset"] == "mini" and "trained on" not in repr(played)
    with pytest.raises(bz.BeziqueError, match=r"on mini, and .* on two_player: .* --rules"):
        agents.evaluate([mini, full], deals=2)
    with pytest.warns(UserWarning, match="trained on mini"):
        chosen = agents.evaluate({"a": mini, "b": full}, "two_player", deals=2, out=tmp_path)
    assert [one["trained_on"] for one in chosen.summary["agents"]] == ["mini", None]
    for shown in (repr(chosen), (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "a was trained on mini, not two_player" in shown
    assert any(line.split()[:2] == ["a", "mini"] for line in repr(chosen).splitlines())


def test_a_bot_that_tells_its_rules_only_once_it_is_loaded_is_refused(tmp_path):
    (tmp_path / "bot.py").write_text(
        "import numpy as np, bezique_env as bz, agents.policy\n"
        "class Bot(agents.policy.Policy):\n"
        "    trained_on = bz.Rules.preset('mini')\n"
        "    def predict(self, views): return np.zeros((len(views), 59))\n"
    )
    with pytest.raises(bz.BeziqueError, match="trained on mini, not two_player: choose"):
        agents.evaluate([f"{tmp_path / 'bot.py'}:Bot", "random"], deals=2)


def test_an_interval_that_is_widened_for_a_stop_holds_whenever_it_is_looked_at():
    rng, plain, widened = np.random.default_rng(0), 0, 0
    for _ in range(100):
        sums, worst, worst_widened = Sums().adding(rng.normal(size=24)), 0, 0
        for size in [8] * 12 + [32] * 12 + [256] * 12:
            mean, _, high = ratio(sums := sums.adding(rng.normal(size=size)))
            worst = max(worst, abs(mean) / (high - mean))
            worst_widened = max(
                worst_widened, abs(mean) / (high - mean) / widening_for_a_stop(sums.n)
            )
        plain, widened = plain + (worst > 1), widened + (worst_widened > 1)
    assert plain > 25 and widened <= 5


def test_a_sequential_test_prints_only_widened_intervals():
    stopped = agents.evaluate(["heuristic", "greedy"], "mini", sprt=20)
    deals = stopped.summary["sprt"]["deals"]
    fixed = agents.evaluate(["heuristic", "greedy"], "mini", deals)
    for figure in ("points", "win_rate", "elo"):
        wide, plain = (getattr(one, figure)("heuristic") for one in (stopped, fixed))
        assert wide.mean == plain.mean
        due = widening_for_a_stop(deals) * (plain.mean - plain.low)
        assert wide.mean - wide.low == pytest.approx(due)
    assert "allow for the early stop" in repr(stopped)


@pytest.mark.parametrize(("episode", "figure"), [("deal", "points"), ("match", "win_rate")])
def test_one_figure_ranks_and_judges(episode, figure):
    names = ["greedy", "greedy", "heuristic", "heuristic", "random", "random"]
    for seed in range(4):
        played = agents.evaluate(names, "mini", deals=12, seed=seed, episode=episode)
        means = [getattr(played, figure)(name).mean for name in played.ranking]
        assert means == sorted(means, reverse=True)
        behind = played.summary["behind"]
        due = [(means[0] - mean) * 5 / 6 for mean in means[1:]]
        assert [one["mean"] for one in behind.values()] == pytest.approx(due)
        is_clear = all(one["low"] > 0 for one in behind.values())
        assert ("that is clear" in answer(played.summary)) == is_clear


def test_the_first_sentence_tells_of_a_rival_that_has_beaten_the_first():
    summary = agents.evaluate(["heuristic", "greedy", "random"], deals=30).summary
    assert "though" not in answer(summary)
    [cell] = (
        c for c in summary["matrix"] if (c["agent"], c["opponent"]) == ("greedy", "heuristic")
    )
    cell["points"] = {"mean": 9, "low": 5, "high": 13}
    assert answer(summary).endswith("Head to head, though, greedy has clearly beaten it.")


@pytest.mark.parametrize("rules", ["mini", "three_player"])
def test_the_paired_difference_of_a_duel_is_its_lead(rules):
    played = agents.evaluate(["greedy", "heuristic"], rules, deals=16, same_deals=True)
    assert played.difference("heuristic", "greedy") == played.points("heuristic", "greedy")


@pytest.mark.parametrize("name", ["report.html", "summary.json", "games.csv", "state.json"])
def test_overwrite_replaces_no_file_that_a_tournament_did_not_write(tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(bz.BeziqueError, match=name):
        agents.evaluate(["random", "greedy"], "mini", 2, out=tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b'{"mine": 1}'}


def test_overwrite_keeps_what_was_put_beside_a_tournament(tmp_path):
    def play():
        agents.evaluate(["random", "greedy"], "mini", 2, out=tmp_path, overwrite=True)

    play()
    (tmp_path / "replay_mine.html").write_text("mine")
    play()
    (tmp_path / "games.jsonl").write_text("mine")
    with pytest.raises(bz.BeziqueError, match=r"games\.jsonl was not written by a tournament"):
        play()
    assert {contents(tmp_path)[name] for name in ("replay_mine.html", "games.jsonl")} == {b"mine"}


def test_a_stored_tournament_keeps_its_rules_its_deals_and_its_lack_of_a_seal(tmp_path):
    folder = shutil.copytree(FORMATS / "tournament_2", tmp_path / "cup")
    was = json.loads((folder / "state.json").read_text())["settings"]
    names, before = ["random", "heuristic", "--against", "greedy", "--same-deals"], games_of(folder)
    more = ["--deals", str(was["deals"] + 8), "--seed", str(was["seed"]), "--extend"]
    assert (
        cli.main(["evaluate", *names, *more, "--episode", was["episode"], "--out", str(folder)])
        == 0
    )
    now = json.loads((folder / "summary.json").read_text())
    assert games_of(folder).startswith(before)
    assert (now["rules"], now["own_deals"], now["sealed"]) == (was["rules"], False, False)


@pytest.mark.parametrize(
    "file", sorted(FORMATS.glob("tournament_*/**/summary.json")), ids=lambda file: file.parts[-2]
)
def test_the_summary_of_any_release_is_a_result(file):
    stored = json.loads(file.read_text())
    result = Result(stored)
    assert f"{result.ranking[0]} is first" in repr(result)
    assert {row["name"] for row in stored["standings"]} == set(result.ranking)
