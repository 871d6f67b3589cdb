"""Exact exploitability: against known figures, plain enumeration and sampled play."""

import csv
import gzip
from collections import Counter
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

import agents
import bezique_env as bz
from agents.arena.duel import duel
from agents.exact import exact_exploitability
from agents.exact.measuring import strategy_of
from agents.exact.tree import Tree, tree_of
from agents.policy import Policy
from benchmarks.solving import solve
from benchmarks.tabular import TabularPolicy
from bezique_env.rules import as_rules

# Twins, a seven to exchange, and two rounds of stock.
TINY = "mini:ranks=KQJ7,suits=S,packs=2,hand_size=2"
UNIFORM_IN_MINI = 16.38392857


def uniform(views):
    return views.mask / views.mask.sum(axis=1, keepdims=True)


def lowest(views):
    return np.eye(len(bz.ACTIONS))[views.mask.argmax(axis=1)]


class Sloped(Policy):
    def predict(self, views):
        return np.tile(-np.arange(59.0), (len(views), 1))


class Dice:
    """Plays uniformly, and is no `bz.Agent`."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, views):
        return (views.mask * self.rng.random(views.mask.shape)).argmax(axis=1)


class HonestDice(Dice):
    probabilities = staticmethod(uniform)


class BestActionOnly(HonestDice):
    def act(self, views):
        return views.mask.argmax(axis=1)


def test_the_size_of_mini():
    tree = tree_of("mini")
    assert (tree.deals, len(tree.states), len(tree.leaves)) == (1120, 94_388, 161_568)
    assert tree_of(bz.Rules.preset("mini")) is tree


@pytest.mark.parametrize("policy", [uniform, "random", HonestDice, HonestDice()])
def test_uniform_play_in_any_form(policy):
    assert exact_exploitability(policy) == pytest.approx(UNIFORM_IN_MINI)


def test_a_policy_is_measured_at_its_temperature():
    greedy, soft = (exact_exploitability(Sloped(temperature=t), TINY) for t in (0, 1))
    assert greedy == pytest.approx(exact_exploitability(lowest, TINY))
    assert soft == pytest.approx(exact_exploitability(Sloped().probabilities, TINY))
    assert abs(greedy - soft) > 0.1


def test_the_first_shipped_policy_has_its_known_figures():
    policy = agents.load(Path(agents.__file__).parent / "policy/weights/mini.safetensors")
    assert exact_exploitability(policy) == pytest.approx(0.499, abs=2e-3)
    assert exact_exploitability(policy.probabilities) == pytest.approx(0.459, abs=1e-3)


def test_probabilities_that_a_bot_does_not_play_are_not_measured():
    assert exact_exploitability(BestActionOnly, TINY) == exact_exploitability(lowest, TINY)


def test_a_policy_that_overrides_choose_is_measured_by_that():
    class Highest(Sloped):
        def choose(self, view):
            return view.legal[-1]

    rules = "mini:ranks=KQ7,suits=S,packs=2,hand_size=2"
    due = exact_exploitability(
        lambda views: np.eye(59)[58 - views.mask[:, ::-1].argmax(axis=1)], rules
    )
    assert exact_exploitability(Highest, rules) == due != exact_exploitability(Sloped, rules)


class Moody:
    """Draws once a game whether to play its first legal action or its last."""

    def reset(self, seed):
        self.place = -int(np.random.default_rng(seed).integers(2))

    def choose(self, view):
        return view.legal[self.place]


class MoodyForAll(Moody):
    """Draws once for all its games."""

    def act(self, views):
        return np.array([bz.action_id(self.choose(view)) for view in views])


class Seldom(Dice):
    def act(self, views):
        is_rare = self.rng.random(len(views)) < 0.001
        return np.where(is_rare, super().act(views), views.mask.argmax(axis=1))


def either_end(views):
    return (lowest(views) + np.eye(59)[58 - views.mask[:, ::-1].argmax(axis=1)]) / 2


@pytest.mark.parametrize("bot", [Dice, Moody, MoodyForAll, Seldom])
def test_a_bot_that_plays_at_random_and_states_no_chances_is_refused(bot):
    with pytest.raises(bz.BeziqueError, match=r"plays at random.*distribution\(views\)"):
        exact_exploitability(bot, TINY)


def test_stated_chances_count_only_if_the_bot_forgets_its_draws():
    class Remembering(Moody):
        distribution = staticmethod(either_end)

    class Forgetting(Remembering):
        def reset(self, seed):
            self.rng = np.random.default_rng(seed)

        def choose(self, view):
            return view.legal[-int(self.rng.integers(2))]

    assert exact_exploitability(Forgetting, TINY) == exact_exploitability(either_end, TINY)
    with pytest.raises(bz.BeziqueError, match="does not play as its"):
        exact_exploitability(Remembering, TINY)


def test_a_policy_is_measured_in_the_game_that_it_learned():
    policy = Sloped()
    policy.trained_on = as_rules(TINY)
    assert exact_exploitability(policy) == exact_exploitability(lowest, TINY)


class Counting:
    """Remembers how many turns it has had."""

    turns = 0

    def choose(self, view):
        self.turns += 1
        return view.legal[self.turns % len(view.legal)]


def expected_margin(rules, make_bot):
    """Seat 0's, by playing every order of the deck."""
    decks, total = Counter(permutations(rules.deck)), 0
    for deck, count in decks.items():
        game, bots = bz.Game(rules, deck=deck, dealer=1), [make_bot(), make_bot()]
        while not game.over:
            game.play(bots[game.to_move].choose(game.view(game.to_move)))
        total += count * game.margins[0]
    return total / decks.total()


def test_the_tree_agrees_with_playing_every_deck_for_a_bot_with_a_memory():
    rules = as_rules("mini:ranks=KQ7,suits=S,packs=2,hand_size=2")
    tree = tree_of(rules)
    strategy = strategy_of(Counting, tree)
    assert tree.value(strategy, strategy) == pytest.approx(expected_margin(rules, Counting))


def test_a_best_response_wins_what_it_claims_and_no_other_strategy_wins_more():
    tree = tree_of(TINY)
    target = strategy_of("greedy", tree)
    response, (as_leader, as_dealer) = tree.best_response(target)
    assert tree.value(response, target) == pytest.approx(as_leader)
    assert tree.value(target, response) == pytest.approx(-as_dealer)
    rng = np.random.default_rng(0)
    for _ in range(20):
        other = tree.normalised(response + (rng.random(tree.sequences) < 0.05))
        assert tree.value(other, target) <= as_leader + 1e-9


def test_solving_closes_in_on_one_value():
    rough, fine = solve(TINY, 10), solve(TINY, 300)
    assert rough.low < fine.value < rough.high
    assert 0 <= fine.exploitability < 0.002 < rough.exploitability
    assert fine.tree.exploitability(fine.strategy) == pytest.approx(fine.exploitability)


@pytest.mark.parametrize(
    ("policy", "rules", "message"),
    [
        (uniform, "two_player", "too large"),
        (uniform, "mini:ranks=ATKQJ", "too large"),
        (uniform, "three_player", "two players"),
        (lambda views: views.mask, TINY, "add up to 1"),
        (lambda views: uniform(views) * np.nan, TINY, "add up to 1"),
        (lambda views: views.seats, TINY, "shape"),
        (type("Passer", (), {"act": lambda _, views: views.seats * 0 + 58}), TINY, "legal action"),
        (3, TINY, "not an agent"),
    ],
)
def test_refusals(policy, rules, message):
    with pytest.raises(bz.BeziqueError, match=message):
        exact_exploitability(policy, rules)


def test_a_strategy_of_another_tree_is_refused():
    with pytest.raises(bz.BeziqueError, match="probabilities"):
        tree_of("mini").exploitability(np.ones(5))


def test_a_game_with_no_choice_cannot_be_exploited():
    assert exact_exploitability("greedy", "mini:ranks=KQ,hand_size=1") == pytest.approx(0)
    assert len(Tree("mini:ranks=KQ,hand_size=1").states) == 0


def test_a_best_response_wins_as_much_at_the_table():
    tree = tree_of(TINY)
    response, margins = tree.best_response(strategy_of("greedy", tree))
    won = duel(TabularPolicy(tree, response), "greedy", TINY, 5000).points
    assert 0 < won.low < np.mean(margins) < won.high


def test_history_tells_every_information_state_apart():
    """So a policy on `history` can play any strategy, and is measured as it plays."""
    tree = tree_of("mini")
    strategy = tree.normalised(np.random.default_rng(0).random(tree.sequences))
    assert strategy_of(TabularPolicy(tree, strategy), tree) == pytest.approx(strategy, abs=1e-5)


def test_a_tabular_policy_plays_only_its_own_game():
    tree = tree_of(TINY)
    with pytest.raises(bz.BeziqueError, match="plays only"):
        duel(TabularPolicy(tree, np.ones(tree.sequences)), "greedy", "mini")


@pytest.mark.slow
def test_midi_is_twenty_times_mini_and_agrees_with_a_sampled_match():
    tree = tree_of("midi")
    assert len(tree.states) >= 20 * len(tree_of("mini").states)
    response, margins = tree.best_response(strategy_of("heuristic", tree))
    won = duel(TabularPolicy(tree, response), "heuristic", "midi", 50_000).points
    assert won.low < np.mean(margins) < won.high


@pytest.mark.slow
def test_the_stored_equilibrium_of_mini_is_one():
    from benchmarks.equilibria import REFERENCE, spelled

    stored = {}
    with gzip.open(REFERENCE, "rt") as file:
        for history, action, probability in list(csv.reader(file))[1:]:
            row = stored.setdefault(history, np.zeros(len(bz.ACTIONS)))
            row[bz.action_id(action)] = float(probability)

    def play(views):
        return [stored.get(spelled(view), view.mask / view.mask.sum()) for view in views]

    assert exact_exploitability(play) < 1e-4
