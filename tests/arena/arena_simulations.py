"""Checks of the statistics against known truths. Run it for the figures in docs/results.md."""

import dataclasses
import itertools
import sys
from collections import defaultdict

import numpy as np

import agents
import bezique_env as bz
from agents._support.runtime.process import Launcher, Limits
from agents._support.statistics.estimates import Sprt, expected_score
from agents.arena.blocks import Block, Outcomes, deal_block
from agents.arena.entrants import Registrar, entries_of
from agents.arena.plan import TournamentPlan, block_spans
from agents.arena.referee import Referee
from agents.arena.summary import summarise
from agents.arena.tally import Tally
from agents.bots.greedy import Greedy
from agents.bots.heuristic import Heuristic
from bezique_env.rules import as_rules

PER_GAME = [field.name for field in dataclasses.fields(Outcomes)][1:]


class Edited(Heuristic):
    """A small edit: about one move in `rarity` is greedy's."""

    def __init__(self, rarity):
        super().__init__()
        self.rarity = rarity

    def act(self, views):
        is_edited = self.rng.integers(self.rarity, size=len(views)) == 0
        return np.where(is_edited, Greedy().act(views), super().act(views))


def plan_of(players, rules, deals, episode="deal", against=(), **settings):
    rules, entries = as_rules(rules), entries_of(players) + entries_of(against, in_field=True)
    entrants, _ = Registrar(rules, Launcher(), Limits(None, None), False, {}).enter(entries)
    return TournamentPlan(tuple(entrants), rules, episode, deals, seed=0, **settings)


def population(players, rules, shuffles, **settings):
    """Real games for each pairing. Their own figures are the truth for samples drawn from them."""
    plan = plan_of(players, rules, shuffles, **settings)
    referee = Referee(plan, Launcher())
    return plan, [referee.play(Block(n, 0, shuffles)).outcomes for n in range(len(plan.pairings))]


def figures(plan, blocks):
    tally = Tally(plan)
    for ended in blocks:
        tally.add_outcomes(ended)
    summary, found = summarise(tally), {}
    for row in summary["standings"]:
        if row["name"] != summary["anchor"]:
            found["elo", row["name"]] = row["elo"]
    for figure in ("points", "win_rate"):
        for row in summary["standings"]:
            found[figure, row["name"]] = row[figure]
            for seat, results in row["by_seat"].items():
                found[f"{figure} by seat", row["name"], seat] = results[figure]
        for cell in summary["matrix"]:
            found[f"{figure} head to head", cell["agent"], cell["opponent"]] = cell[figure]
        for cell in summary["differences"]:
            mean, low, high = cell[figure].values()
            found[f"{figure} paired", cell["agent"], cell["other"]] = cell[figure]
            found[f"{figure} paired", cell["other"], cell["agent"]] = {
                "mean": -mean,
                "low": -high,
                "high": -low,
            }
    for row in summary["mixed_pairs"]:
        found["coordination", row["name"]] = row["coordination"]
    return found


def sampled(ended, shuffles):
    seatings = len(ended.winner) // ended.block.deals
    rows = (shuffles[:, None] * seatings + np.arange(seatings)).ravel()
    block = ended.block._replace(deals=len(shuffles))
    return Outcomes(block, *(getattr(ended, name)[rows] for name in PER_GAME))


def coverage(plan, blocks, deals, trials):
    """For each kind of figure, the share of its intervals that hold the truth."""
    truth, rng, hits = figures(plan, blocks), np.random.default_rng(0), defaultdict(list)
    for trial in range(trials):
        draws = rng.integers(plan.deals, size=(len(blocks), deals))
        if plan.same_deals:
            draws[:] = draws[0]
        small = dataclasses.replace(plan, deals=deals, seed=trial)
        for name, found in figures(small, map(sampled, blocks, draws)).items():
            hits[name[0]].append(found["low"] <= truth[name]["mean"] <= found["high"])
    return {kind: float(np.mean(covered)) for kind, covered in hits.items()}


def split_share(ended):
    """The share of a two-player pairing's shuffles on which each agent won one game."""
    return float(np.mean(ended.shares().reshape(-1, 2, 2)[:, [0, 1], [0, 1]].sum(axis=1) == 1))


def sequential_trials(test, score, trials, split=0.6):
    """How often the test says "stronger", and its mean length, if A's true score is `score`.

    `split` is the share of shuffles on which each side wins one game, or as near as `score` allows.
    """
    rng, stronger, shuffles = np.random.default_rng(0), 0, 0
    split = min(split, 2 - 2 * score)
    probabilities = np.maximum([1 - score - split / 2, split, score - split / 2], 0)
    counts = np.zeros((trials, 3), np.int64)  # of the tests that are still running
    for _, deals in block_spans(10**6):
        counts += rng.multinomial(deals, probabilities, len(counts))
        shuffles += deals * len(counts)
        distinct, which = np.unique(counts, axis=0, return_inverse=True)
        said = [test.verdict(dict(zip((0, 0.5, 1), one, strict=True))) for one in distinct.tolist()]
        verdicts = np.array(said)[which.ravel()]
        stronger += int(np.sum(verdicts == "stronger"))
        if not len(counts := counts[verdicts == "undecided"]):
            break
    return stronger / trials, shuffles / trials


def variance_saved(names, rules, shuffles, draw):
    """How many independent games one mirrored game is worth: in points, and in wins."""
    games = deal_block(as_rules(rules), "deal", 0, Block(0, 0, shuffles), 2)
    games.states["draw_by_seat"] = draw == "seat"
    first_side = np.tile([0, 1], shuffles)
    seating = (np.arange(games.rules.players) + first_side[:, None]) % 2
    for _ in bz.turns(games, [agents.load(name, seed=0) for name in names], seating):
        pass
    points = games.results().margins[games.all_rows, first_side].reshape(shuffles, 2)
    return [float(x.var() / 2 / x.mean(axis=1).var()) for x in (points, np.sign(points))]


def _show(label, shares):
    print(label, {kind: round(100 * share, 1) for kind, share in shares.items()}, flush=True)


def ordinary_coverage():
    bots = ["random", "greedy", "heuristic"]
    edits = {"heuristic": "heuristic", "slight": Edited(30), "heavy": Edited(5)}
    for label, players, rules, deals, settings in [
        ("100 deals", bots, "two_player", 100, {}),
        ("1,000 deals", bots, "two_player", 1000, {}),
        ("200 matches", bots[1:], "two_player", 200, {"episode": "match"}),
        ("three players", bots, "three_player", 200, {}),
        ("same deals", edits, "two_player", 300, {"same_deals": True, "against": bots[:2]}),
        ("cross-play", bots[1:], "partnership", 200, {"cross_play": True, "against": ["greedy"]}),
    ]:
        _show(label, coverage(*population(players, rules, 5000, **settings), deals, 1000))


def near_equal_coverage():
    for rarity in (3, 20, 100, 400):
        plan, blocks = population([Edited(rarity), "heuristic"], "two_player", 20_000)
        for deals in (100, 1000):
            label = f"{split_share(blocks[0]):.1%} split, {deals} deals"
            _show(label, coverage(plan, blocks, deals, 1000))


def sequential_errors():
    for elo, split in itertools.product((5, 20), (0.6, 0.9, 0.94, 0.99)):
        scores = 0.5, float(expected_score(elo))
        found = [sequential_trials(Sprt(elo, 0.05), one, 10_000, split) for one in scores]
        print(f"--sprt {elo}, {split:.0%} split, equal and stronger:", found, flush=True)


def mirroring():
    for rules in ("two_player", "partnership", "four_pack", "rubicon"):
        for draw in ("order", "seat"):
            print(rules, draw, variance_saved(["heuristic", "greedy"], rules, 20_000, draw))


if __name__ == "__main__":
    tables = [ordinary_coverage, near_equal_coverage, sequential_errors, mirroring]
    for table in tables:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            table()
