import pickle
import random
from collections import Counter
from itertools import combinations

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import cfr, exploitability, ismcts, mcts

import agents
import bezique_env as bz
import bezique_env.envs.openspiel
from agents.exact import exact_exploitability

PARAMETERS = [
    *({"rules": name} for name in ("two_player", "three_player", "partnership", "classic")),
    *({"rules": "four_pack", "players": players} for players in (2, 3, 4)),
    *({"rules": name} for name in ("rubicon", "six_pack", "mini")),
]
# Smaller than mini, and still with twins, a marriage, a seven, a stock and an endgame.
TINY = "mini:ranks=KQ7,suits=S,packs=2,hand_size=2"
# Carte blanche is common here.
BLANCHE = "rubicon:ranks=AK987,packs=1,hand_size=3"


def load(rules, **parameters):
    return pyspiel.load_game("python_bezique", {"rules": rules, **parameters})


def random_step(state, rng):
    if state.is_chance_node():
        state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
    else:
        state.apply_action(rng.choice(state.legal_actions()))


def after(game, names):
    state = game.new_initial_state()
    for name in names.split():
        state.apply_action(bz.action_id(name))
    return state


def uniform(views):
    return views.mask / views.mask.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("parameters", PARAMETERS, ids=str)
def test_random_sim(parameters):
    game = pyspiel.load_game("python_bezique", parameters)
    serialize = parameters["rules"] == "mini" or parameters.get("players") == 3
    pyspiel.random_sim_test(game, num_sims=1, serialize=serialize, verbose=False)


def test_players_and_reward_parameters():
    assert load("four_pack", players=3).rules == bz.Rules.preset("four_pack", players=3)
    state, rng = load("mini", reward="win").new_initial_state(), random.Random(0)
    while not state.is_terminal():
        random_step(state, rng)
    assert sorted(state.returns()) == [-1, 1]


def test_a_game_and_a_state_survive_pickling():
    game = pickle.loads(pickle.dumps(load("mini", reward="win")))
    assert game.max_utility() == 1
    state = after(game, "AS KS QS JS AD KD QD AS")
    assert pickle.loads(pickle.dumps(state)).legal_actions() == state.legal_actions()


def test_sorted_hands_have_the_chances_of_a_shuffle():
    game = load("mini:ranks=KQ,packs=3,left_out=KS+QD,hand_size=3")
    deck, found = game.rules.deck, {}

    def walk(state, chance):
        if len(state.history()) == 3:
            found[tuple(state.view(0).hand)] = chance
            return
        for card, probability in state.chance_outcomes():
            walk(state.child(card), chance * probability)

    walk(game.new_initial_state(), 1)
    hands = Counter(combinations(deck, 3))
    assert found == pytest.approx({hand: ways / hands.total() for hand, ways in hands.items()})


def test_a_declined_declaration_is_in_no_other_information_state():
    game = load("mini")
    declined = after(game, "AS KS QS JS AD KD QD AS JS pass JD")
    had_none = after(game, "AS KS JD JS AD KD QD AS JS QS")
    assert declined.current_player() == had_none.current_player() == 0
    assert declined.information_state_string(1) == had_none.information_state_string(1)
    assert declined.observation_tensor(1) == had_none.observation_tensor(1)
    assert "pass" in declined.information_state_string(0)


def test_impossible_actions_change_nothing():
    state = after(load("mini"), "KS")
    for card in ("AS", "KS", "7H"):
        with pytest.raises(bz.IllegalAction):
            state.apply_action(bz.action_id(card))
    assert state.history() == [bz.action_id("KS")]


@pytest.mark.parametrize("rules", ["mini", "classic", "partnership", "six_pack", BLANCHE])
def test_resampling_keeps_all_that_the_seat_knows_and_redraws_the_rest(rules):
    game, rng, redrawn = load(rules), random.Random(0), 0
    is_small = len(game.rules.deck) <= 20
    for _ in range(6 if is_small else 1):
        state = game.new_initial_state()
        while not state.is_terminal():
            random_step(state, rng)
            if rng.random() > (0.5 if is_small else 0.06):
                continue
            seat = rng.randrange(game.num_players())
            twin = state.resample_from_infostate(seat, rng.random)
            assert twin.information_state_string(seat) == state.information_state_string(seat)
            assert twin.observation_tensor(seat) == state.observation_tensor(seat)
            assert twin.current_player() == state.current_player()
            redrawn += twin.history() != state.history()
    assert redrawn


def test_resampling_is_even_and_ignores_the_true_hand():
    game, rng = load("mini"), random.Random(0)
    state, other = after(game, "AS KS QS JS AD KD QD"), after(game, "AS KS QS JS AD JD QD")
    twins = [each.resample_from_infostate(0, lambda: 0.5) for each in (state, other)]
    assert twins[0].history() == twins[1].history()
    hands = Counter(str(state.resample_from_infostate(0, rng.random)) for _ in range(400))
    assert len(hands) == 4
    assert min(hands.values()) > 70


def test_ismcts_plays_a_deal_repeatably():
    game = load("mini")

    def play():
        rng, numbers = random.Random(0), np.random.RandomState(0)
        evaluator = mcts.RandomRolloutEvaluator(1, numbers)
        bot = ismcts.ISMCTSBot(game, evaluator, 1.0, 20, random_state=numbers)
        bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, rng.random))
        state = after(game, "AS KS QS JS AD KD QD")
        while not state.is_terminal():
            if state.is_chance_node():
                random_step(state, rng)
            else:
                state.apply_action(bot.step(state))
        return state.history()

    assert play() == play()


def test_cfr_lowers_exploitability():
    game = load(TINY)
    solver = cfr.CFRPlusSolver(game)
    before = exploitability.exploitability(game, solver.average_policy())
    for _ in range(2):
        solver.evaluate_and_update_policy()
    assert exploitability.exploitability(game, solver.average_policy()) < 0.75 * before


def test_exact_exploitability_agrees_with_openspiel():
    game, greedy = load(TINY), agents.load("greedy")

    class Greedy(policies.Policy):
        def action_probabilities(self, state, player_id=None):
            choice = bz.action_id(greedy.choose(state.view(state.current_player())))
            return {action: float(action == choice) for action in state.legal_actions()}

    pairs = (uniform, policies.UniformRandomPolicy(game)), (greedy, Greedy(game, [0, 1]))
    for ours, theirs in pairs:
        due = 100 * exploitability.exploitability(game, theirs)
        assert 0 < exact_exploitability(ours, TINY) == pytest.approx(due)
    assert exact_exploitability("random", TINY) == exact_exploitability(uniform, TINY)


@pytest.mark.parametrize(
    ("policy", "rules", "message"),
    [
        (uniform, "two_player", "too large"),
        (uniform, "three_player", "two players"),
        (lambda views: views.mask, TINY, "add up to 1"),
        (lambda views: views.seats, TINY, "shape"),
    ],
)
def test_exact_exploitability_refuses(policy, rules, message):
    with pytest.raises(bz.BeziqueError, match=message):
        exact_exploitability(policy, rules)
