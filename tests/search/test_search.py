import random

import numpy as np
import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from agents.arena.duel import duel
from agents.policy import Policy
from agents.search.champion import Champion
from agents.search.solver import new_memory, solve_rows


def brute_force(game):
    """Seat 0's margin under best play, through the public interface alone."""
    if game.over:
        return game.margins[0]
    best = min if game.to_move else max
    return best(brute_force(after(game, action)) for action in game.legal())


def after(game, action):
    game = game.copy()
    game.play(action)
    return game


def endgame(rules, rng):
    """Four cards each from two or three suits, so that the duties bite."""
    suits = rng.sample("SHDC", rng.choice([2, 3]))
    cards = rng.sample([card for card in rules.deck if card[1] in suits], 8)
    game = bz.Game.from_position(
        rules,
        [cards[:4], cards[4:]],
        trump=rng.choice([*suits, None]),
        leader=rng.randrange(2),
        scores=[rules.rubicon_line + rng.randrange(-9, 9) * 10 for _ in range(2)],
    )
    return after(game, rng.choice(game.legal())) if rng.random() < 0.5 else game


def played_until(rules, seed, rounds):
    game, player = bz.Game(rules, seed, episode="deal"), agents.load("heuristic")
    while game.stock_size > rounds * game.rules.players:
        game.play(player.choose(game.view(game.to_move)))
    return game


@pytest.mark.parametrize(
    "rules",
    [
        "two_player",
        "classic",
        "rubicon",
        "six_pack",
        "two_player:offsuit_wins=true,must_win=true",
        "two_player:last_trick=stock",
    ],
)
def test_the_solver_agrees_with_brute_force(rules):
    rules, rng = bz.Game(rules).rules, random.Random(0)
    memory, expert = new_memory(8), agents.load("expert")
    for _ in range(40):
        game, solved = endgame(rules, rng), np.empty(1)
        solve_rows(game.specs, game.states, np.zeros(1, np.int64), memory, solved)
        assert solved[0] == brute_force(game)
        assert brute_force(after(game, expert.choose(game.view(game.to_move)))) == solved[0]


@pytest.mark.parametrize("name", ["expert:worlds=8", "champion:worlds=8"])
@pytest.mark.parametrize("rules", PRESETS)
def test_search_depends_on_the_view_and_the_seed_alone(name, rules):
    agent = agents.load(name)
    for seed, rounds in enumerate((3, 2, 1, 0)):
        game = played_until(rules, seed, rounds)
        seat = game.to_move
        moves = set()
        for world in (game, game.view(seat).sample(1), game.view(seat).sample(2)):
            agent.reset(5)
            moves.add(agent.choose(world.view(seat)))
        assert len(moves) == 1
        assert moves <= set(game.legal())


def test_expert_beats_heuristic():
    assert duel("expert:worlds=16", "heuristic", deals=100, seed=1).points.low > 0


class Indifferent(Policy):
    def predict(self, views):
        return np.zeros(views.mask.shape)


class EndgameOnly(Champion):
    def act(self, views):
        actions, rows = self.policy.act(views), np.flatnonzero(views.arrays.stock_size == 0)
        if len(rows):
            actions[rows] = super().act(views.select(rows))
        return actions


def test_the_endgame_and_the_rollouts_each_improve_a_policy():
    whole, endgame = Champion(0, 16, Indifferent()), EndgameOnly(0, 16, Indifferent())
    assert duel(endgame, Indifferent(), deals=40, seed=1).points.low > 0
    assert duel(whole, endgame, deals=40, seed=1).points.low > 10


@pytest.mark.slow
def test_champion_beats_its_own_policy():
    """The lead is a few points per deal, so it takes hundreds of deals to show."""
    assert duel("champion:worlds=48", "pretrained", deals=400, seed=1).points.low > 0


def test_search_wraps_a_checkpoint_and_plays_a_match():
    path = agents.policy.pretrained.weights_for(bz.Rules())
    agent = agents.load(f"search:{path},worlds=2", seed=0)
    assert (agent.worlds, agent.path) == (2, path)
    game = bz.Game(bz.Rules(target=1000), seed=3)
    while not game.over:
        game.play(agent.choose(game.view(game.to_move)))
    assert game.deal_number > 0
