import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pettingzoo
import pytest
from pettingzoo import test as zoo
from pettingzoo.test.state_test import state_test
from presets import PRESETS

import bezique_env as bz

PASS = bz.action_id("pass")


def legal_action(observation, rng):
    return rng.choice(np.flatnonzero(observation["action_mask"]))


def play_on(env, seed, moves=10**6):
    """Play at random, and return everything that `last` gave."""
    rng, seen = np.random.default_rng(seed), []
    for agent in env.agent_iter(moves):
        observation, reward, terminated, _, info = env.last()
        seen.append((agent, observation["observation"].tobytes(), reward, dict(info)))
        env.step(None if terminated else legal_action(observation, rng))
    return seen


def started(seed=0, **settings):
    env = bz.env(**settings)
    env.reset(seed=seed)
    return env


@pytest.mark.filterwarnings("ignore:Action mask numpy array is all zeros")
@pytest.mark.filterwarnings("ignore:Observation")
@pytest.mark.parametrize("rules", PRESETS)
def test_pettingzoo_accepts_every_preset(rules):
    zoo.api_test(bz.env(rules, episode="deal", reward="points"), num_cycles=150)
    zoo.seed_test(lambda: bz.env(rules), num_cycles=30)
    zoo.parallel_api_test(bz.parallel_env(rules, episode="deal"), num_cycles=300)
    zoo.parallel_seed_test(lambda: bz.parallel_env(rules), num_cycles=20)
    state_test(bz.env(rules, illegal="penalize"), bz.parallel_env(rules), num_cycles=20)


@pytest.mark.filterwarnings("ignore:Action mask numpy array is all zeros")
@pytest.mark.filterwarnings("ignore:Observation")
def test_a_flat_observation_leaves_the_mask_to_the_info():
    zoo.api_test(bz.env("mini", observation="flat"), num_cycles=20)
    zoo.parallel_api_test(bz.parallel_env("mini", observation="flat"), num_cycles=20)
    flat, both = started(rules="mini", observation="flat"), started(rules="mini")
    for _ in flat.agent_iter():
        (numbers, _, over, _, info), seen = flat.last(), both.last()[0]
        assert np.array_equal(numbers, seen["observation"])
        assert np.array_equal(info["action_mask"], seen["action_mask"])
        for env in (flat, both):
            env.step(None if over else info["action_mask"].argmax())
    infos = bz.parallel_env(observation="flat").reset(seed=0)[1]
    assert {info["action_mask"].sum() > 1 for info in infos.values()} == {False, True}


@pytest.mark.parametrize("make", [bz.env, bz.parallel_env])
def test_a_users_encoding_and_reward(make):
    def planes(views):  # a user's function, whatever its name
        return views.seats[:, None] + 5.0

    env = make("mini", encoding=planes, reward=lambda move: np.eye(2)[move.seats])
    env.reset(seed=0, options={"dealer": 0})
    assert env.observe("player_1")["observation"].tolist() == [6]
    action = env.game.legal()[0]
    rewards = (
        env.step(action) or env.rewards if make is bz.env else env.step({"player_1": action})[1]
    )
    assert rewards == {"player_0": 0, "player_1": 1}


def test_render_modes():
    zoo.render_test(bz.env)


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="it came with PettingZoo 1.27")
def test_registry():
    assert pettingzoo.make("aec", "Bezique-v0", rules="three_player").max_num_agents == 3
    assert pettingzoo.make("parallel", "Bezique-v0").rules.always_ask


def test_import_leaves_the_extras_alone():
    code = "import sys, bezique_env; print({'torch', 'PIL', 'pyspiel', 'agents'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("encoding", ["planes", "compact", "history"])
@pytest.mark.parametrize("rules", ["two_player", "partnership", "rubicon"])
def test_every_seat_observes_its_view_and_only_the_mover_has_a_mask(rules, encoding):
    env, rng = started(rules=rules, episode="deal", encoding=encoding), np.random.default_rng(0)
    while not env.game.over:
        for seat, agent in enumerate(env.agents):
            seen, game = env.observe(agent), env.game.copy()
            if game.phase == "declare" and seat != game.to_move:
                game.play("pass")
            view = game.view(seat)
            assert np.array_equal(seen["observation"], view.encode(encoding))
            assert np.array_equal(seen["action_mask"], view.mask)
            assert seen["action_mask"].any() == (agent == env.agent_selection)
        env.step(legal_action(env.observe(env.agent_selection), rng))


def test_hidden_cards_reach_the_rendering_only_when_asked_for():
    deck = list(np.random.default_rng(0).permutation(bz.Rules().deck))
    other = [*deck[:8], *deck[-8:], *deck[16:-8], *deck[8:16]]  # seat 1's hand and the stock swap

    def shown(cards, **settings):
        env = bz.env(render_mode="ansi", **settings)
        env.reset(options={"deck": cards, "dealer": 1})
        env.step(cards[0])
        return env.render()

    assert shown(deck) == shown(other)
    assert shown(deck, render_seat=1) != shown(other, render_seat=1)
    assert shown(deck, render_seat="all") != shown(other, render_seat="all")


def test_parallel_idle_seats_cannot_tell_whether_the_winner_could_declare():
    env, rng = bz.parallel_env(episode="deal"), np.random.default_rng(0)
    observations, infos = env.reset(seed=1)
    asked_in_vain = 0
    while env.agents:
        mover = env.agents[env.game.to_move]
        asked_in_vain += env.game.legal() == ["pass"]
        for agent in env.agents:
            assert infos[agent]["to_move"] == (agent == mover)
            if agent != mover:
                assert np.flatnonzero(observations[agent]["action_mask"]).tolist() == [PASS]
        observations, _, _, _, infos = env.step({mover: legal_action(observations[mover], rng)})
    assert asked_in_vain


def test_nothing_returned_is_overwritten():
    env, rng, kept = started(episode="deal", reward="points"), np.random.default_rng(0), []
    for _ in env.agent_iter():
        returned = env.last(), env.rewards, env.infos, env.terminations, env.state()
        kept.append((returned, pickle.dumps(returned)))
        observation, _, terminated, _, _ = returned[0]
        env.step(None if terminated else legal_action(observation, rng))
    assert all(pickle.dumps(returned) == then for returned, then in kept)


def test_a_seed_fixes_later_episodes_and_no_global_generator_is_touched():
    def generators():
        return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    def episodes(seed):
        env = started(seed, rules="three_player", episode="deal")
        first = play_on(env, 0)
        env.reset()
        assert env.game.episode == "deal"
        return first, play_on(env, 0)

    before = generators()
    first, second = episodes(5)
    assert (first, second) == episodes(5)
    assert second not in (first, episodes(6)[0])
    assert generators() == before


@pytest.mark.parametrize("seed", [None, 3])
def test_reset_options_fix_the_deal(seed):
    env, deck = started(), bz.Rules().deck
    env.reset(seed=seed, options={"deck": deck, "dealer": 0, "unknown": 1})
    assert (env.agent_selection, env.game.hand(1)) == ("player_1", list(deck[:8]))
    env.reset()
    assert env.game.hand(1) != list(deck[:8])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_mid_game(clone):
    env = started(reward="points")
    play_on(env, 0, moves=40)
    twin = clone(env)
    assert play_on(twin, 1) == play_on(env, 1)
    env.reset(), twin.reset()
    assert np.array_equal(env.state(), twin.state())


@pytest.mark.parametrize("rules", ["two_player", "three_player", "partnership", "rubicon"])
def test_rewards_and_last_each_add_up_to_the_margin(rules):
    env, rng = started(rules=rules, reward="points"), np.random.default_rng(0)
    by_last, by_rewards = (dict.fromkeys(env.agents, 0.0) for _ in range(2))
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        by_last[agent] += reward
        env.step(None if terminated else legal_action(observation, rng))
        for each, earned in env.rewards.items():
            by_rewards[each] += earned
    due = [env.game.margins[env.rules.side_of(seat)] / 100 for seat in range(env.rules.players)]
    assert list(by_last.values()) == pytest.approx(due)
    assert list(by_rewards.values()) == pytest.approx(due)


def test_the_win_reward_comes_once_at_the_end():
    env = started(rules="three_player")
    paid = {agent: reward for agent, _, reward, _ in play_on(env, 0) if reward}
    assert paid == {f"player_{seat}": 1 if seat == env.game.winner else -0.5 for seat in range(3)}


def test_an_illegal_action_raises_and_changes_nothing():
    env = started()
    before = copy.deepcopy(env)
    for action in ("pass", 59, -1, 1.5, None):
        with pytest.raises(bz.IllegalAction):
            env.step(action)
    with pytest.raises(bz.BeziqueError, match="deck"):
        env.reset(options={"deck": ["AS"]})
    assert play_on(env, 0) == play_on(before, 0)


def test_fines_are_flagged_and_explained_once_and_the_match_ends(caplog):
    env = started(illegal="penalize", reward="points")
    offender = env.agent_selection
    env.step("pass")
    assert {agent for agent in env.agents if env.infos[agent]["illegal"]} == {offender}
    while not env.game.over:
        env.step("pass")
        assert sum(env.rewards.values()) == pytest.approx(0)
    assert ["action_mask" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(("reward", "price"), [("win", 1), ("points", 10)])
def test_a_forfeit_ends_the_game(reward, price):
    env = started(rules="three_player", illegal="forfeit", reward=reward)
    offender = env.agent_selection
    env.step("pass")
    assert all(env.terminations.values())
    assert env.rewards == {
        agent: -price if agent == offender else price / 2 for agent in env.agents
    }


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: bz.env().step(0), "reset"),
        (lambda: bz.env().last(), "reset"),
        (lambda: bz.env().agent_iter(), "reset"),
        (lambda: bz.parallel_env().step({}), "reset"),
        (lambda: bz.env(illegal="penalise"), "penalize"),
        (lambda: bz.env(render_mode="rgb"), "render_mode"),
        (lambda: bz.env(render_seat=2), "render_seat"),
        (lambda: started().observe("player_2"), "unknown agent"),
        (lambda: started(seed=-1), "seed"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(bz.BeziqueError, match=message):
        misuse()


@pytest.mark.parametrize("make", [bz.env, bz.parallel_env])
def test_torchrl(make):
    from torchrl.envs import PettingZooWrapper, check_env_specs

    inner = make(episode="deal", reward="points", illegal="raise")
    env = PettingZooWrapper(inner, use_mask=True, categorical_actions=True, seed=0)
    check_env_specs(env)
    rollout = env.rollout(200)
    assert inner.game.over
    earned = [rollout["next", group, "reward"].sum(0).flatten().tolist() for group in env.group_map]
    assert np.ravel(earned) * 100 == pytest.approx(inner.game.margins, abs=0.01)


@pytest.mark.parametrize("encoding", ["planes", "compact", "history"])
def test_an_idle_seat_cannot_tell_whether_the_other_is_asked_to_declare(encoding):
    def shown(swap):
        """To seat 1, once seat 0 has won the first trick with or without a marriage in hand."""
        top = ["AS", "KH", "9H" if swap else "QH", "7S", "8D", "9D", "8C"]
        rules = bz.Rules(hand_size=3)
        rest = list(rules.deck)
        for card in top:
            rest.remove(card)
        rest.sort(key=lambda card: card in ("9H", "QH"))
        env = bz.env(rules, encoding=encoding, full_info=True, render_mode="ansi", render_seat=1)
        env.reset(seed=0, options={"deck": top + rest, "dealer": 1})
        env.step("AS")
        env.step("7S")
        assert env.game.phase == ("play" if swap else "declare")
        seen = {**env.observe("player_1"), **env.infos["player_1"]}
        return env.render(), {key: np.asarray(value).tolist() for key, value in seen.items()}

    assert shown(swap=False) == shown(swap=True)
