"""Checks of the statistics against known truths. Run it for the figures in docs/tournaments.md."""

import dataclasses
from collections import defaultdict

import numpy as np

import agents
from agents.arena.blocks import Block
from agents.arena.entrants import enter
from agents.arena.estimates import Sums
from agents.arena.plan import Plan, block_spans
from agents.arena.runner import Runner
from agents.arena.summary import summarise
from agents.arena.tally import Tally
from bezique_env.batch.game_array import GameArray
from bezique_env.rules import as_rules

PER_GAME = ("dealer", "scores", "margins", "winner", "deals", "forfeited", "moves")


def population(names, rules, shuffles, episode="deal"):
    """Real games for each pairing. Their own figures are the truth for samples drawn from them."""
    rules = as_rules(rules)
    plan = Plan(enter(names, rules), 0, rules, episode, shuffles, seed=0)
    runner = Runner(plan)
    return plan, [runner.play(Block(number, 0, shuffles)) for number in range(len(plan.pairings))]


def figures(plan, blocks):
    tally = Tally(plan)
    for played in blocks:
        tally.add(played)
    summary = summarise(tally)
    found = {}
    for row in summary["standings"]:
        if row["name"] != summary["anchor"]:
            found["elo", row["name"]] = row["elo"]
        for figure in ("points", "win_rate"):
            found[figure, row["name"]] = row[figure]
            for seat, results in row["by_seat"].items():
                found[f"{figure} by seat", row["name"], seat] = results[figure]
    for cell in summary["matrix"]:
        for figure in ("points", "win_rate"):
            found[f"{figure} head to head", cell["agent"], cell["opponent"]] = cell[figure]
    return found


def resampled(played, deals, rng):
    seatings = len(played.winner) // played.block.deals
    shuffles = rng.integers(played.block.deals, size=deals)
    rows = (shuffles[:, None] * seatings + np.arange(seatings)).ravel()
    arrays = {name: getattr(played, name)[rows] for name in PER_GAME}
    return dataclasses.replace(played, block=played.block._replace(deals=deals), **arrays)


def coverage(plan, blocks, deals, trials):
    """For each kind of figure, the share of its intervals that hold the truth."""
    truth, rng, hits = figures(plan, blocks), np.random.default_rng(0), defaultdict(list)
    for trial in range(trials):
        small = dataclasses.replace(plan, deals=deals, seed=trial)
        for name, found in figures(small, [resampled(one, deals, rng) for one in blocks]).items():
            hits[name[0]].append(found["low"] <= truth[name]["mean"] <= found["high"])
    return {kind: float(np.mean(covered)) for kind, covered in hits.items()}


def sequential_trials(test, score, trials, split=0.6):
    """How often the test says "stronger", and its mean length, if A's true score is `score`.

    `split` is the share of shuffles on which each side wins one game.
    """
    rng, stronger, lengths = np.random.default_rng(0), 0, []
    chances = [1 - score - split / 2, split, score - split / 2]
    for _ in range(trials):
        count = total = squares = 0
        for _, deals in block_spans(10**6):
            _, halves, sweeps = rng.multinomial(deals, chances)
            count, total = count + deals, total + halves / 2 + sweeps
            squares += halves / 4 + sweeps
            verdict = test.verdict(Sums(n=count, x=total, xx=squares))
            if verdict != "undecided":
                break
        stronger += verdict == "stronger"
        lengths.append(count)
    return stronger / trials, float(np.mean(lengths))


def variance_saved(names, rules, shuffles, draw):
    """How many independent games one mirrored game is worth: in points, and in wins."""
    games = GameArray(rules, 2 * shuffles, seed=0, draw=draw)
    games.restart()
    games.copy_rows(np.arange(shuffles), shuffles + np.arange(shuffles))
    players = [agents.load(name, seed=0) for name in names]
    first_side = np.repeat([0, 1], shuffles)
    while not games.over.all():
        for number, player in enumerate(players):
            rows = np.flatnonzero(~games.over & ((games.to_move % 2 != first_side) == number))
            if len(rows):
                games.advance(rows, player.act(games.views(rows)))
    points = games.results().margins[games.all_rows, first_side].reshape(2, shuffles)
    return [float(x.var() / 2 / x.mean(axis=0).var()) for x in (points, np.sign(points))]


if __name__ == "__main__":
    from agents.arena.ratings import expected_score
    from agents.arena.sprt import Sprt

    bots = ["random", "greedy", "heuristic"]
    for rules, episode, sizes in [
        ("two_player", "deal", (100, 1000)),
        ("two_player", "match", (200,)),
        ("three_player", "deal", (200,)),
    ]:
        names = bots if episode == "deal" else bots[1:]
        plan, blocks = population(names, rules, 5000, episode)
        for deals in sizes:
            print(rules, episode, deals, coverage(plan, blocks, deals, 2000), flush=True)
    for elo in (5, 20, 100):
        for truth in (0, elo):
            outcome = sequential_trials(Sprt(elo, 0.05), float(expected_score(truth)), 4000)
            print(f"--sprt {elo}, true difference {truth}:", outcome, flush=True)
    for rules in ("two_player", "partnership", "four_pack", "rubicon"):
        for draw in ("order", "seat"):
            print(rules, draw, variance_saved(["heuristic", "greedy"], rules, 20_000, draw))
