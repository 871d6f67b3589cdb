"""Averages from a separate implementation of the rules, with one bot in every seat."""

import numpy as np
import pytest

import agents
from bezique_env.batch.game_array import GameArray

DEALS = 3000
# Rules, bot, deals played, points per deal over all sides, their standard error, decisions a deal.
FIGURES = [
    ("two_player", "random", 12000, 304.8, 0.4, 68.6),
    ("two_player", "greedy", 12000, 418.4, 1.0, 68.17),
    ("classic", "random", 5000, 226.2, 0.7, 68.59),
    ("classic", "greedy", 5000, 338.2, 1.5, 68.18),
    ("three_player", "random", 3000, 435.9, 0.9, 101.35),
    ("three_player", "greedy", 3000, 532.3, 1.7, 100.92),
    ("partnership", "random", 3000, 418.9, 0.8, 100.08),
    ("partnership", "greedy", 3000, 478.2, 1.2, 99.76),
    ("four_pack", "random", 2000, 601.2, 1.6, 133.48),
    ("four_pack", "greedy", 2000, 835.5, 3.1, 133.5),
    ("four_pack:players=3", "random", 2000, 573.0, 1.5, 129.95),
    ("four_pack:players=3", "greedy", 2000, 731.2, 2.5, 131.13),
    ("four_pack:players=4", "random", 2000, 554.3, 1.2, 131.0),
    ("four_pack:players=4", "greedy", 2000, 669.5, 2.0, 132.43),
]


@pytest.mark.parametrize(("rules", "bot", "deals", "points", "error", "decisions"), FIGURES)
def test_averages_are_within_three_errors(rules, bot, deals, points, error, decisions):
    # Random play also shows that tying the stock to seats leaves the odds alone.
    games = GameArray(rules, DEALS, seed=0, draw="seat" if bot == "random" else "order")
    games.restart()
    agent, moves = agents.load(bot, seed=0), np.zeros(DEALS)
    while len(rows := np.flatnonzero(~games.over)):
        games.advance(rows, agent.act(games.views(rows)))
        moves[rows] += 1
    totals = games.results().scores.sum(axis=1)
    assert totals.mean() == pytest.approx(
        points, abs=3 * np.hypot(error, totals.std() / DEALS**0.5)
    )
    moves_error = moves.std() * (1 / DEALS + 1 / deals) ** 0.5
    assert moves.mean() == pytest.approx(decisions, abs=3 * moves_error)
