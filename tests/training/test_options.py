"""Each option of a run does what it says, as seen in the first update of PPO."""

import copy
from typing import NamedTuple

import pytest
import torch
from training_helpers import same_weights, train

import agents
from agents.training import PPO, Decisions, Learner

RATE = 0.01


class FirstUpdate(NamedTuple):
    learner: Learner
    played: Decisions
    before: dict
    steps: dict  # how each parameter moved

    def seats_learning(self):
        """For each game, how many of its seats the learner played."""
        games, seats = self.played.games, self.played.seats
        return [len(seats[games == game].unique()) for game in games.unique()]

    def games_against(self):
        return {one.name: one.games for one in self.learner.opponents.standings()}


@pytest.fixture
def first_update(tmp_path_factory, monkeypatch):
    fit, seen = Learner.fit, []

    def watched(learner, optimizer, played, loss):
        before = copy.deepcopy(optimizer.parameters)
        metrics = fit(learner, optimizer, played, loss)
        steps = {name: (one - before[name]).detach() for name, one in optimizer.parameters.items()}
        seen.append(FirstUpdate(learner, played, before, steps))
        return metrics

    def run(**settings):
        one_step = {"steps": 1, "exact_steps": False, "minibatch": 1 << 20, "learning_rate": RATE}
        train(tmp_path_factory.mktemp("run") / "out", **one_step | settings)
        return seen.pop()

    monkeypatch.setattr(Learner, "fit", watched)
    return run


def test_a_match_for_the_win_is_several_deals_and_pays_only_at_its_end(first_update):
    deals, matches = first_update(), first_update(episode="match", reward="win")
    assert len(matches.played) > 2 * len(deals.played)
    played, scale = matches.played, matches.learner.value_scale
    assert (scale * played.returns).abs().tolist() == pytest.approx([1] * len(played))
    assert torch.equal(played.rewards != 0, played.next < 0)
    assert deals.played.rewards[deals.played.next >= 0].any()


def test_each_game_draws_one_of_the_opponents(first_update):
    assert first_update().seats_learning() == [2] * 8
    mixed = first_update(opponents=("greedy", "self", "self", "self"), games=100)
    seats, met = mixed.seats_learning(), mixed.games_against()
    assert met == {"greedy": seats.count(1), "self": seats.count(2)}
    assert 12 < met["greedy"] < 38


def test_the_pool_starts_with_the_first_weights_which_do_not_learn(first_update):
    update = first_update(opponents="pool")
    assert update.seats_learning() == [1] * 8
    assert update.games_against() == {"pool:0": 8}
    [past] = update.learner.opponents.state_dict()["pool"]
    for name, weights in past["weights"].items():
        assert (weights == update.before[f"network.{name}"].detach().numpy()).all()


@pytest.mark.parametrize(("network", "encoding"), [("scorer", "compact"), ("mlp", "planes")])
def test_the_network_brings_its_encoding(first_update, network, encoding):
    learner = first_update(network=network).learner
    assert type(learner.network).__name__.lower() == network
    saved = agents.load(learner.config.out).description
    assert (saved.network, learner.encoding.name) == (network, encoding)


def test_the_state_critic_gives_the_values_and_learns(first_update):
    update = first_update(critic="state", gae_lambda=0.0)
    played, critic = update.played, update.learner.algorithm.privileged_critic
    names = [f"critic.{name}" for name in critic.state_dict()]
    assert all(update.steps[name].any() for name in names)
    critic.load_state_dict({name.removeprefix("critic."): update.before[name] for name in names})
    values = critic(played, played.values)
    assert played.privileged.any() and not torch.allclose(values, played.values)
    torch.testing.assert_close(played.targets, played.lambda_returns(values, 0))


@pytest.mark.parametrize("advantages", ["seat", "mover"])
def test_the_targets_follow_lambda_gamma_and_the_chain(first_update, advantages):
    played = first_update(advantages=advantages, gae_lambda=0.6, gamma=0.9).played
    due = played.lambda_returns(played.values, 0.6, 0.9, by_mover=advantages == "mover")
    torch.testing.assert_close(played.targets, due)


def test_adam_moves_each_weight_by_the_rate_and_muon_each_direction_alike(first_update):
    adam, muon = (first_update(optimizer=name, network="mlp").steps for name in ("adam", "muon"))
    name = max(adam, key=lambda name: adam[name].numel())
    assert adam[name][adam[name] != 0].abs().median().item() == pytest.approx(RATE, rel=0.01)
    singular = torch.linalg.svdvals(muon[name]) / (RATE * 0.2 * max(muon[name].shape) ** 0.5)
    assert 0.6 < singular.median() <= singular.max() < 1.3


def test_the_seed_fixes_the_first_weights_and_the_deals(first_update):
    first, again, other = (first_update(seed=seed) for seed in (1, 1, 2))
    assert same_weights(first.learner.config.out, again.learner.config.out)
    name = "network.value.weight"
    assert not torch.equal(first.before[name], other.before[name])
    assert not torch.equal(first.played.masks[0], other.played.masks[0])


def test_a_start_from_trained_weights_takes_a_subclasss_other_defaults(first_update):
    own = type("Own", (PPO,), {"fine_tuning_defaults": {"clip": 0.05}})
    assert first_update(algorithm=own).learner.algorithm.clip == 0.2
    tuned = first_update(algorithm=own, init="pretrained", width=48)
    assert tuned.learner.algorithm.clip == 0.05
