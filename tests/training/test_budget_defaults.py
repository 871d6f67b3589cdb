"""An algorithm's defaults follow the run's budget."""

import json

import pytest
from training_helpers import ALGORITHMS, Linear

import agents
from agents.arena.duel import duel
from agents.training import PPO, check

QUICK = {"eval_deals": 0, "threads": 1, "quiet": True}


def sizes(**settings):
    config = check(**settings)
    return config.games, config.minibatch, config.learning_rate


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_longer_run_takes_larger_batches_and_smaller_steps(algorithm):
    assert sizes(algorithm=algorithm, steps=100_000) == (64, 512, 0.025)
    assert sizes(algorithm=algorithm, steps=25_000_000) == (768, 4096, 0.006)


def test_a_long_run_has_a_wider_network_unless_it_has_been_given_one():
    assert [check(steps=steps).width for steps in (19_999_999, 20_000_000)] == [64, 96]
    given = ({"width": 8}, {"network_args": {"width": 8}}, {"defaults_for": 0})
    assert [check(steps=10**8, **one).width for one in given] == [8, 8, 64]
    assert check(steps=10**8, init="pretrained").width == 128


def test_minutes_count_by_the_threads_the_clock_and_the_network():
    assert check().defaults_for == 40_000_000
    assert check(minutes=5, clock="cpu").defaults_for == 20_000_000
    assert check(minutes=2, threads=1, network=Linear).defaults_for == 2_000_000
    assert check(minutes=1e15).learning_rate == 0.004


def test_what_is_given_or_assigned_stays_at_every_budget():
    own = type("Own", (PPO,), {"learning_rate": 0.5})
    for given in (
        {"learning_rate": 0.5},
        {"algorithm": own},
        {"algorithm": PPO(learning_rate=0.5)},
    ):
        assert sizes(steps=1000, **given) == (64, 512, 0.5)


def test_a_subclass_may_have_a_table_of_its_own():
    own = type("Own", (PPO,), {"budget_defaults": {500: {"games": 3}, 2000: {"games": 5}}})
    games = [check(algorithm=own, steps=steps).games for steps in (499, 500, 1999, 2000)]
    assert games == [64, 3, 3, 5]


def test_the_class_s_attributes_serve_fine_tuning_and_a_budget_of_zero():
    assert sizes(steps=1000, init="pretrained") == (768, 8192, 0.0005)
    assert sizes(steps=1000, defaults_for=0) == (768, 4096, 0.025)


@pytest.mark.parametrize("algorithm", ["ppo", PPO(clip=0.1)])
def test_a_run_stores_what_it_used_and_keeps_it_under_a_new_budget(tmp_path, algorithm):
    for steps in (200_000, 50_000_000):
        settings = {"steps": steps, "algorithm": algorithm, "callbacks": [lambda one: one.stop()]}
        run = agents.train(out=tmp_path, resume=True, **settings, **QUICK)
        stored = json.loads((tmp_path / "config.json").read_bytes())["config"]
        assert (stored["steps"], stored["defaults_for"]) == (steps, 200_000)
        assert (stored["games"], stored["width"]) == (64, 64)
    assert len(run.metrics) == 2
    assert run.steps < 2 * 64 * 100


def test_the_defaults_learn_the_game_in_a_hundred_thousand_decisions(tmp_path):
    run = agents.train(out=tmp_path, steps=100_000, eval_deals=0, quiet=True)
    assert duel(run.policy, agents.load("greedy"), "two_player", 200, 1).points.low > 60
