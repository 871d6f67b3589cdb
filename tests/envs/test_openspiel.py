import pickle
import random
from collections import Counter
from itertools import combinations

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import cfr, exploitability, generate_playthrough, ismcts, mcts
from open_spiel.python.bots.uniform_random import UniformRandomBot

import agents
import bezique_env as bz
from agents.exact import exact_exploitability
from agents.openspiel import OpenSpielAgent
from bezique_env.envs.openspiel import BeziqueGame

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
    assert declined.information_state_tensor(1) == had_none.information_state_tensor(1)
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
            if rng.random() > (0.5 if is_small else 0.06) or state.view(0).phase == "draw":
                continue
            seat = rng.randrange(game.num_players())
            twin = state.resample_from_infostate(seat, rng.random)
            assert twin.information_state_string(seat) == state.information_state_string(seat)
            assert twin.observation_tensor(seat) == state.observation_tensor(seat)
            assert twin.information_state_tensor(seat) == state.information_state_tensor(seat)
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


def test_the_information_state_tensor_tells_apart_what_the_string_does():
    game, rng, seen = load("mini"), random.Random(0), set()
    for _ in range(60):
        state = game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                seen.add(
                    (state.information_state_string(), tuple(state.information_state_tensor()))
                )
            random_step(state, rng)
    assert len(seen) == len(dict(seen)) == len({tensor for _, tensor in seen}) > 300


def test_a_named_encoding_is_the_observation_and_follows_the_history():
    def seat(views):
        return views.seats[:, None]

    cards = "AS KS QS JS AD KD QD"
    plain = after(load("mini"), cards)
    history = plain.view(1).encode("history").tolist()
    assert plain.information_state_tensor(1) == history
    assert plain.observation_tensor(1) == plain.view(1).observation.tolist()
    own = BeziqueGame({"rules": "mini"}, encoding=seat)
    for game, encoding in [(load("mini", encoding="compact"), "compact"), (own, seat)]:
        state, due = after(game, cards), plain.view(1).encode(encoding).tolist()
        assert state.observation_tensor(1) == due
        assert state.information_state_tensor(1) == history + due


def test_openspiel_can_write_a_playthrough():
    text = generate_playthrough.playthrough("python_bezique(rules=mini)", None, seed=0)
    assert "InformationStateTensor(0)" in text and "PublicObservationString" not in text


@pytest.mark.parametrize("rules", ["two_player", "three_player", "partnership", "rubicon", BLANCHE])
def test_a_state_is_rebuilt_from_a_view_in_any_deal_of_a_match(rules):
    spiel, game, rng = load(rules), bz.Game(rules, seed=1), random.Random(0)
    players = game.rules.players
    while game.deal_number < 2 and not game.over:
        if rng.random() < (0.4 if rules == BLANCHE else 0.04):
            view = game.view(game.to_move)
            state = spiel.state_from_view(view, seed=0)
            assert state.current_player() == (view.seat - view.dealer - 1) % players
            twin = state.view(state.current_player())
            assert (twin.hand, twin.legal, twin.played) == (view.hand, view.legal, view.played)
            assert [event.name for event in twin.recall] == [event.name for event in view.recall]
        game.play_or_fine(rng.choice([*game.legal(), "pass"]))


def test_a_position_that_no_deal_leads_to_is_refused():
    game = bz.Game.from_position("mini", hands=[["AS"], ["KS"]], trump="S")
    with pytest.raises(bz.BeziqueError, match="set-up position"):
        load("mini").state_from_view(game.view(0))


def test_a_cfr_policy_is_as_exploitable_as_our_agent_as_it_is_in_openspiel():
    game = load(TINY)
    solver = cfr.CFRPlusSolver(game)
    solver.evaluate_and_update_policy()
    solver.evaluate_and_update_policy()
    policy = solver.average_policy()
    due = 100 * exploitability.exploitability(game, policy)
    assert exact_exploitability(OpenSpielAgent(game, policy), TINY) == pytest.approx(due, rel=1e-4)


def test_a_bot_is_shown_no_hidden_card():
    class Peeker:
        def step(self, state):
            hands.add(tuple(state.view(1).hand))
            return state.legal_actions()[0]

    hands, game = set(), bz.Game("mini", seed=0, dealer=1)
    agent = OpenSpielAgent(load("mini"), Peeker(), seed=0)
    assert {agent.choose(game.view(0)) for _ in range(30)} == {game.legal()[0]}
    assert len(hands) == 4
    with pytest.raises(bz.BeziqueError, match="plays mini"):
        agent.check_rules(bz.Rules())


def test_ismcts_enters_a_tournament_and_beats_random_play():
    game, numbers = load("mini"), np.random.RandomState(0)
    evaluator = mcts.RandomRolloutEvaluator(1, numbers)
    bot = ismcts.ISMCTSBot(game, evaluator, 0.2, 20, random_state=numbers)
    sampler = pyspiel.UniformProbabilitySampler(0, 0.0, 1.0)  # the bot's own has no seed
    bot.set_resampler(lambda state, seat: state.resample_from_infostate(seat, sampler))
    result = agents.evaluate([OpenSpielAgent(game, bot), "random"], rules="mini", deals=40, jobs=1)
    assert result.ranking == ["ISMCTSBot", "random"]
    assert result.points("ISMCTSBot", "random").low > 0


@pytest.mark.parametrize(
    "make",
    [
        lambda game, seat: pyspiel.make_uniform_random_bot(seat, 1),
        lambda game, seat: UniformRandomBot(seat, np.random.RandomState(1)),
        lambda game, seat: policies.TabularPolicy(game, [seat]),
    ],
)
def test_a_player_that_was_made_for_one_seat_is_given_no_other(make):
    game = load(TINY)
    first, second = make(game, 0), make(game, 1)
    for wrong in (first, [first, first], [second, first]):
        with pytest.raises(bz.BeziqueError, match="give a list of 2"):
            OpenSpielAgent(game, wrong)
    if not isinstance(first, policies.Policy):
        with pytest.raises(bz.BeziqueError, match="no exact exploitability"):
            exact_exploitability(OpenSpielAgent(game, [first, second]))
    played = agents.evaluate([OpenSpielAgent(game, [first, second]), "random"], deals=8)
    assert not played.summary["agents"][0]["forfeits"]


@pytest.mark.parametrize("players", [2, 3, 4])
def test_every_number_of_players_that_it_advertises_loads_alone(players):
    game = pyspiel.load_game("python_bezique", {"players": players})
    assert game.num_players() == players <= game.get_type().max_num_players
    pyspiel.random_sim_test(game, num_sims=1, serialize=True, verbose=False)
