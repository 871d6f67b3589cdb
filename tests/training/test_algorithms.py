"""The built-in algorithms: each against a known answer, in every preset, and across a resume."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from presets import PRESETS
from training_helpers import ALGORITHMS, Linear, same_weights, stop_after, train

import agents
import bezique_env as bz
from agents.exact import exact_exploitability
from agents.training import NFSP, Decisions

EACH = pytest.mark.parametrize("algorithm", ALGORITHMS)
# One choice, and then forced moves. The trump ace takes both tricks; the other ace is trumped.
CHOICE = bz.Game.from_position("two_player", [["AS", "AH"], ["9H", "TD"]], trump="H")
BEST, WORSE = bz.action_id("AH"), bz.action_id("AS")


def worth(action):
    game = CHOICE.copy()
    game.play(action)
    while not game.over:
        [forced] = game.legal()
        game.play(forced)
    return game.rewards()[0]


def learn_the_choice(folder, **settings):
    """The policy's log-odds of the better card, its value, and the true gap on the run's scale."""
    budget = {"steps": 20_000, "games": 128, "learning_rate": 0.01}
    policy = train(folder, starts=[CHOICE], **budget | settings).policy
    logits, value = policy.evaluate(CHOICE.view(0))
    gap = (worth(BEST) - worth(WORSE)) / policy.description.value_scale
    return logits[BEST] - logits[WORSE], value, gap


def test_ppo_finds_the_better_card_and_its_value(tmp_path):
    odds, value, _ = learn_the_choice(tmp_path)
    assert odds > 4
    assert value == pytest.approx(worth(BEST), abs=0.03)


def test_mmd_settles_on_the_logit_equilibrium(tmp_path):
    odds, _, gap = learn_the_choice(tmp_path, algorithm="mmd", entropy=(0.2, 0.2))
    assert odds == pytest.approx(gap / 0.2, rel=0.1)


def test_mmd_with_its_start_as_the_magnet_moves_that_far_from_it(tmp_path):
    settings = {"algorithm": "mmd", "entropy": (0.2, 0.2)}
    first, _, gap = learn_the_choice(tmp_path / "first", **settings)
    settings |= {"init": str(tmp_path / "first"), "algorithm_args": {"magnet": "start"}}
    second, *_ = learn_the_choice(tmp_path / "second", **settings)
    assert second - first == pytest.approx(gap / 0.2, rel=0.15)


def test_dmc_learns_each_actions_value(tmp_path):
    odds, _, gap = learn_the_choice(tmp_path, algorithm="dmc", exploration=0.2)
    assert 0.2 * odds == pytest.approx(gap, rel=0.1)


def test_nfsp_averages_its_best_responses(tmp_path):
    odds, *_ = learn_the_choice(tmp_path, algorithm="nfsp", exploration=0.2)
    assert odds > 2


@pytest.mark.parametrize("at_a_time", [700, 20_000])
def test_nfsps_reservoir_is_an_even_sample(at_a_time):
    class Alone:
        encoding, device, rng = bz.encoding(), "cpu", np.random.default_rng(0)
        gather = staticmethod(lambda rows: rows)

    nfsp = NFSP(reservoir=1000)
    nfsp.kept, nfsp.offered = {}, 0
    for numbers in torch.arange(20_000.0).split(at_a_time):
        blank = torch.zeros(len(numbers), 1)
        nfsp.keep(Alone, Decisions(observations=blank, masks=blank, logits=blank, returns=numbers))
    counts = np.bincount(nfsp.kept["returns"].long() // 5000)
    assert counts.sum() == 1000
    np.testing.assert_allclose(counts, 250, atol=50)


@pytest.mark.slow
@EACH
def test_self_play_lowers_the_exploitability_of_mini(algorithm, tmp_path):
    settings = {"steps": 300_000, "games": 1024, "minibatch": 1024, "width": 32}
    policy = train(tmp_path, algorithm=algorithm, rules="mini", **settings).policy
    policy.temperature = 1.0
    assert exact_exploitability(policy, "mini") < exact_exploitability("greedy", "mini")


@pytest.mark.parametrize("rules", PRESETS)
@EACH
def test_every_preset_trains(algorithm, rules, tmp_path):
    assert train(tmp_path, algorithm=algorithm, rules=rules, steps=100).steps >= 100
    game = bz.Game(rules, seed=0)
    assert agents.load(tmp_path).choose(game.view(game.to_move)) in game.legal()


@pytest.mark.parametrize("settings", [{}, {"network": Linear, "precision": "bfloat16"}])
@EACH
def test_a_resumed_run_ends_with_the_same_weights(algorithm, settings, tmp_path):
    settings = {"algorithm": algorithm, "steps": 2500, "threads": 2, **settings}
    train(tmp_path / "whole", **settings)
    assert train(tmp_path / "parts", callbacks=[stop_after(2)], **settings).stopped
    assert not same_weights(tmp_path / "whole", tmp_path / "parts")
    train(tmp_path / "parts", resume=True, **settings)
    assert same_weights(tmp_path / "whole", tmp_path / "parts")


def test_their_checkpoints_play_without_torch(tmp_path):
    folders = [train(tmp_path / name, algorithm=name, steps=1).folder for name in ALGORITHMS]
    script = (
        "import sys; sys.modules['torch'] = None; import agents, bezique_env as bz\n"
        "for folder in sys.argv[1:]:\n"
        "    print(bz.rollout('two_player', agents.load(folder), 1, seed=0).actions.tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, *folders], text=True)
    played = [bz.rollout("two_player", agents.load(folder), 1, seed=0) for folder in folders]
    assert printed.splitlines() == [str(one.actions.tolist()) for one in played]
