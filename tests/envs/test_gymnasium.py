import copy
import pickle
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from presets import PRESETS

import bezique_env as bz

ID = "Bezique-v0"
PASS = bz.action_id("pass")


def first_legal(view):
    return view.legal[0]


def last_legal(view):
    return view.legal[-1]


def always_pass(view):
    return "pass"


def play_on(env, moves=10**6):
    """Play the first legal action to the end, and return each step's results."""
    steps = []
    while len(steps) < moves and not env.game.over:
        steps.append(env.step(env.action_masks().argmax()))
    return steps


@pytest.mark.parametrize(
    ("encoding", "form"),
    [("planes", "flat"), ("features", "dict"), ("compact", "rllib"), ("history", "tianshou")],
)
def test_check_env_has_no_complaint(encoding, form):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(ID, encoding=encoding, observation=form))


@pytest.mark.parametrize("rules", PRESETS)
def test_the_learner_sees_its_own_view_and_is_paid_its_whole_margin(rules):
    env = gym.make(ID, rules=rules, opponent="heuristic", episode="deal", reward="points")
    observation, info = env.reset(seed=1)
    total, done = 0.0, False
    while True:
        view = env.game.view(info["seat"])
        assert np.array_equal(observation, view.observation)
        assert np.array_equal(info["action_mask"], view.mask)
        assert info["action_mask"].any() != done
        if done:
            break
        observation, reward, done, _, info = env.step(env.action_space.sample(info["action_mask"]))
        total += reward
    margin = env.game.margins[env.rules.side_of(info["seat"])]
    assert total * 100 == pytest.approx(margin, abs=0.01)


def test_points_scored_before_the_learner_moves_are_paid_with_its_first_step():
    deck = list(bz.Rules().deck)
    deck.insert(16, deck.pop())  # a seven is turned up for the dealer
    env = gym.make(ID, opponent=first_legal, reward="points")
    env.reset(options={"deck": deck, "dealer": 0, "seat": 0})
    assert (env.game.scores, len(env.game.trick)) == ([10, 0], 1)
    reward = env.step(env.action_masks().argmax())[1]
    assert reward * 100 == pytest.approx(env.game.margins[0])


def test_a_game_forfeited_before_the_learner_moves_is_dealt_again():
    envs = gym.make_vec(ID, 32, opponent=always_pass, illegal="forfeit")
    _, info = envs.reset(seed=0)
    assert info["action_mask"].any(axis=1).all()
    _, rewards, done, _, _ = envs.step(info["action_mask"].argmax(axis=1))
    assert done.all() and (rewards == 1).all()
    with pytest.raises(bz.BeziqueError, match="forfeits every game"):
        gym.make(ID, opponent=always_pass, illegal="forfeit").reset(
            options={"seat": 0, "dealer": 0}
        )


def test_an_opponent_that_breaks_the_rules_is_named():
    env = gym.make(ID, opponent=always_pass, illegal="raise", seat=1)
    env.reset(options={"dealer": 0})
    with pytest.raises(bz.IllegalAction, match="always_pass"):
        env.step(env.action_masks().argmax())
    with pytest.raises(bz.BeziqueError, match="reset"):
        env.step(0)


def test_the_seat_is_drawn_unless_fixed():
    assert set(gym.make_vec(ID, 64, rules="three_player").reset(seed=0)[1]["seat"]) == {0, 1, 2}
    assert set(gym.make_vec(ID, 64, seat=1).reset(seed=0)[1]["seat"]) == {1}


def test_one_opponent_is_drawn_for_each_episode_and_the_partner_sits_across():
    calls = []

    def named(name):
        return lambda view: calls.append((name, view.seat)) or view.legal[0]

    settings = {"opponent": [named("a"), named("b")], "partner": named("partner"), "seat": 1}
    env, casts = gym.make(ID, rules="partnership", **settings), set()
    for seed in range(10):
        calls.clear()
        env.reset(seed=seed)
        play_on(env, moves=4)
        casts.add(frozenset(calls))
    assert casts == {frozenset({(name, 0), (name, 2), ("partner", 3)}) for name in "ab"}


def test_an_illegal_action_is_fined_flagged_and_explained_once(caplog):
    env = gym.make(ID, reward="points")
    env.reset(seed=0, options={"seat": 1, "dealer": 0})
    assert env.step(env.action_masks().argmax())[4]["illegal"] == 0
    flags = []
    while not env.game.over:
        flags.append(env.step("sequence:S")[4]["illegal"])
    assert set(flags) == {1}
    assert ["action_masks()" in record.message for record in caplog.records] == [True]
    assert "MaskableEvalCallback" in caplog.text


def test_a_seed_fixes_later_episodes_and_the_opponent_but_no_global_generator():
    def generators():
        return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002

    def episodes(env, seed):
        return [env.reset(seed=seed), play_on(env), env.reset(), play_on(env)]

    env, before = gym.make(ID, episode="deal"), generators()
    played = episodes(env, 3)
    assert data_equivalence(played, episodes(env, 3))
    assert not data_equivalence(played[:2], played[2:])
    assert generators() == before


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_mid_game(clone):
    env = gym.make(ID, episode="deal", reward="points")
    env.reset(seed=0)
    play_on(env, moves=10)
    twin = clone(env)
    assert data_equivalence(play_on(twin), play_on(env))


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("rules", ["mini", "partnership:packs=1,hand_size=5"])
def test_the_vector_environment_agrees_with_single_ones(mode, rules):
    settings = {
        "rules": rules,
        "opponent": [first_legal, last_legal],
        "episode": "deal",
        "reward": "points",
    }
    native = gym.make_vec(ID, 3, autoreset_mode=mode, **settings)
    singles = gym.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, **settings)
    assert type(native).__name__ == "BeziqueVectorEnv"
    native.action_space.seed(0)
    ours, theirs = native.reset(seed=[7, 1, 4]), singles.reset(seed=[7, 1, 4])
    pairs, endings = [(ours, theirs)], 0
    for _ in range(30):
        masks = ours[-1]["action_mask"].copy()
        masks[:, PASS] = 1  # often illegal: fined in play, and ignored after an ending
        actions = native.action_space.sample(tuple(masks))
        ours, theirs = native.step(actions), singles.step(actions)
        if mode == AutoresetMode.NEXT_STEP:
            theirs[4]["action_mask"][theirs[2], PASS] = 1  # a single one leaves it empty
        pairs.append((ours, theirs))
        endings += ours[2].sum()
        if mode == AutoresetMode.DISABLED and ours[2].any():
            ours, theirs = (env.reset(options={"reset_mask": ours[2]}) for env in (native, singles))
            assert np.array_equal(ours[0], theirs[0])
    assert endings >= 6
    for ours, theirs in pairs:  # compared only now, so that an overwritten array would show
        assert_same(ours, theirs)


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            shown = theirs.get(f"_{key}", ...) if key != "final_info" else None
            assert_same(
                *(each[key] if shown is None else each[key][shown] for each in (ours, theirs))
            )
    elif isinstance(theirs, tuple) or theirs.dtype == object:
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert np.array_equal(ours, theirs)


def test_the_action_after_an_ending_is_not_validated():
    envs = gym.make_vec(ID, 4, rules="mini", illegal="raise")
    envs.reset(seed=0)
    done, restarts = np.zeros(4, bool), 0
    for _ in range(12):
        restarts += done.sum()
        done = envs.step(np.where(done, -7, envs.action_masks().argmax(axis=1)))[2]
    assert restarts


def test_nearby_seeds_share_no_deal_and_the_number_of_games_does_not_matter():
    def deals(size, seed):
        return [row.tobytes() for row in gym.make_vec(ID, size).reset(seed=seed)[0][:, :32]]

    assert len({*deals(8, 0), *deals(8, 1)}) == 16
    assert deals(8, 0)[:3] == deals(3, 0)


def test_vector_wrappers_work():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(gym.make_vec(ID, 2, rules="mini"))
    _, info = envs.reset(seed=0)
    while "episode" not in info:
        _, rewards, _, _, info = envs.step(info["action_mask"].argmax(axis=1))
    assert np.array_equal(info["episode"]["r"], rewards)


def test_the_rendering_is_the_learners_view():
    from bezique_env import render

    env = gym.make(ID, render_mode="ansi", seat=1)
    env.reset(seed=0)
    assert env.render() == render.text(env.game.view(1)) != render.text(env.game)


def test_record_video(tmp_path):
    pytest.importorskip("moviepy")
    env = gym.make(ID, rules="mini", render_mode="rgb_array")
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "videos"))
    _, info = env.reset(seed=0)
    while info["action_mask"].any():
        info = env.step(info["action_mask"].argmax())[4]
    env.close()
    assert [path.stat().st_size > 1000 for path in tmp_path.glob("videos/*.mp4")] == [True]


def started_vector(**settings):
    envs = gym.make_vec(ID, 2, **settings)
    envs.reset(seed=0)
    return envs


def test_an_action_can_be_sampled_from_every_mask_of_the_default_vector_environment():
    envs, endings = gym.make_vec(ID, 4, rules="mini", illegal="raise"), 0
    info = envs.reset(seed=0)[1]
    for _ in range(15):
        assert np.array_equal(info["action_mask"], envs.action_masks())
        actions = [np.flatnonzero(mask)[0] for mask in info["action_mask"]]
        _, _, done, _, info = envs.step(actions)
        endings += done.sum()
    assert endings


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_a_dict_observation_holds_a_mask_that_is_never_empty(mode):
    settings = {"rules": "mini", "opponent": "greedy", "autoreset_mode": mode}
    flat, both = (
        gym.make_vec(ID, 2, **settings),
        gym.make_vec(ID, 2, observation="dict", **settings),
    )
    (numbers, info), (seen, _), done = flat.reset(seed=0), both.reset(seed=0), np.zeros(2, bool)
    while not done.any():
        assert np.array_equal(seen["action_mask"], info["action_mask"])
        actions = info["action_mask"].argmax(axis=1)
        (numbers, _, done, _, info), (seen, *_, last) = flat.step(actions), both.step(actions)
        assert seen in both.observation_space
        assert np.array_equal(seen["observation"], numbers)
    row = done.argmax()
    mask = (
        last["final_obs"][row]["action_mask"] if "final_obs" in last else seen["action_mask"][row]
    )
    assert np.flatnonzero(mask).tolist() == [PASS]


def test_the_last_info_tells_the_winner_and_the_scores():
    env = gym.make(ID, rules="three_player", episode="deal")
    env.reset(seed=0)
    *earlier, last = (step[4] for step in play_on(env))
    assert (last["winner"], last["scores"].tolist()) == (env.game.winner, env.game.scores)
    assert not any("winner" in info for info in earlier)


@pytest.mark.parametrize("vector", [False, True])
def test_the_opponent_can_be_changed_in_mid_game_and_keeps_the_seed(vector):
    def played(first, change):
        env = started_vector(opponent=first) if vector else gym.make(ID, opponent=first)
        env.reset(seed=0, options={"seat": 1, "dealer": 0})
        change(env)
        return [env.step(env.action_masks().argmax(axis=-1))[0].tobytes() for _ in range(9)]

    def becomes(opponent):
        return lambda env: setattr(env, "opponent", opponent)

    due = played(last_legal, id)
    assert played(first_legal, becomes(last_legal)) == due != played(first_legal, id)
    assert played(first_legal, lambda env: env.set_opponent([last_legal] * 3)) == due
    assert played("greedy", becomes("random")) == played("greedy", becomes("random"))


def test_a_refused_opponent_changes_nothing_and_a_partner_can_leave():
    calls = []
    env = gym.make(ID, rules="partnership", opponent="greedy", seat=0)
    with pytest.raises(bz.BeziqueError, match="greedy"):
        env.opponent = ["random", "gredy"]
    assert env.opponent == "greedy"
    env.partner = lambda view: calls.append(view.seat) or view.legal[0]
    env.reset(seed=0)
    play_on(env, moves=3)
    assert set(calls) == {2}
    env.partner = None
    calls.clear()
    play_on(env, moves=3)
    assert not calls


def test_a_seed_of_none_goes_on_with_its_games_stream():
    envs, single = gym.make_vec(ID, 2, opponent="greedy"), gym.make(ID, opponent="greedy")
    envs.reset(seed=[3, 4])
    single.reset(seed=4)
    observations = envs.reset(seed=[np.int64(5), None])[0]
    assert np.array_equal(observations, [single.reset(seed=seed)[0] for seed in (None, 5)][::-1])
    assert np.array_equal(envs.reset(seed=np.int64(1))[0], envs.reset(seed=1)[0])
    assert np.array_equal(envs.reset(seed=np.arange(2))[0], envs.reset(seed=[0, 1])[0])


def test_a_reset_mask_of_integers_is_a_mask():
    envs = gym.make_vec(ID, 3)
    before = envs.reset(seed=0)[0]
    after = envs.reset(options={"reset_mask": np.array([0, 0, 1])})[0]
    assert (before != after).any(axis=1).tolist() == [False, False, True]


def test_a_users_encoding_and_reward():
    def hand(views):
        return views.encode("planes")[:, :32].astype(np.float32)

    def and_a_point_a_move(move):
        return move.points + np.eye(2)[move.seats]

    env = gym.make(ID, encoding=hand, reward=and_a_point_a_move, episode="deal")
    observation, info = env.reset(seed=0)
    assert observation in env.observation_space
    assert np.array_equal(observation, env.game.view(info["seat"]).encode(hand))
    rewards = [step[1] for step in play_on(env)]
    assert sum(rewards) == pytest.approx(len(rewards) + env.game.rewards()[info["seat"]], abs=1e-4)


def test_after_a_reward_function_fails_only_a_reset_goes_on():
    env = gym.make(ID, reward=lambda move: move.points[0])
    env.reset(options={"seat": 1, "dealer": 0})
    for message in ("must give numbers of shape", "reset"):
        with pytest.raises(bz.BeziqueError, match=message):
            env.step(env.action_masks().argmax())


def test_nothing_that_a_learner_or_an_opponent_is_given_is_the_environments_own():
    def spoil(*given):
        for each in given:
            if isinstance(each, dict):
                spoil(*each.values())
            elif isinstance(each, np.ndarray) and each.flags.writeable and each.dtype != object:
                each.view(np.uint8)[...] = 1

    class Careless(bz.Agent):
        def act(self, views):
            actions = views.mask.argmax(axis=1)
            spoil(vars(views))
            return actions

    def played(opponent, after):
        envs = gym.make_vec(ID, 3, rules="mini", opponent=opponent, autoreset_mode="same_step")
        returned, kept = envs.reset(seed=0), []
        for _ in range(12):
            kept.append(pickle.dumps(returned))
            after(*returned, envs.action_masks())
            returned = envs.step(envs.action_masks().argmax(axis=1))
        return kept

    assert played(Careless(), spoil) == played(first_legal, lambda *_: None)


def test_a_spec_stored_by_the_first_release_still_makes_the_environment():
    spec = gym.envs.registration.EnvSpec("Old-v0", "bezique_env.envs.single:BeziqueEnv")
    assert type(gym.make(spec).unwrapped) is type(gym.make(f"bezique_env:{ID}"))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: gym.make(ID).step(0), "reset"),
        (lambda: gym.make(ID).action_masks(), "reset"),
        (lambda: gym.make(ID, opponent="gredy"), "greedy"),
        (lambda: gym.make(ID, opponent=[]), "empty"),
        (lambda: gym.make(ID, partner="greedy"), "no partners"),
        (lambda: gym.make(ID, seat=2), "seat"),
        (lambda: gym.make_vec(ID, 0), "number of games"),
        (lambda: gym.make_vec(ID, 2, autoreset_mode="same"), "autoreset_mode"),
        (lambda: started_vector().reset(seed=[1, 2, 3]), "one seed or 2"),
        (lambda: started_vector().reset(options={"reset_mask": [0, 2]}), "a boolean for each"),
        (lambda: started_vector().reset(options={"reset_mask": [1]}), "a boolean for each"),
        (lambda: gym.make(ID, observation="dictionary"), "dict"),
        (lambda: started_vector().step([0]), "shape"),
        (lambda: started_vector().step([0, 59]), "row 1"),
    ],
)
def test_misuse_is_named(misuse, message):
    with pytest.raises(bz.BeziqueError, match=message):
        misuse()


def test_a_refused_action_is_explained_by_masks_only_if_a_mask_would_have_helped():
    envs = started_vector(illegal="raise")
    with pytest.raises(bz.IllegalAction, match=r"row 0: .*action_masks\(\)"):
        envs.step([PASS, PASS])
    for malformed in ([0], [59, 0], [0.5, 1]):
        with pytest.raises(bz.IllegalAction) as refusal:
            envs.step(malformed)
        assert "mask" not in str(refusal.value)


@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
@pytest.mark.parametrize("native", [False, True])
def test_the_plain_eval_callback_is_told_of_the_maskable_one(native):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from stable_baselines3.common.callbacks import EvalCallback

    from bezique_env.envs.sb3 import BeziqueVecEnv

    def make():
        return BeziqueVecEnv(1, illegal="raise") if native else gym.make(ID, illegal="raise")

    model = sb3_contrib.MaskablePPO("MlpPolicy", make(), n_steps=4, batch_size=4, seed=0)
    with pytest.raises(bz.IllegalAction, match="evaluate with MaskableEvalCallback"):
        model.learn(4, callback=EvalCallback(make(), eval_freq=1))


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode)[:2])
@pytest.mark.parametrize("limit", [3, 5])
def test_a_vector_is_cut_short_as_single_environments_are(mode, limit):
    settings = {
        "rules": "mini",
        "episode": "deal",
        "opponent": "greedy",
        "max_episode_steps": limit,
    }
    ours = gym.make_vec("Bezique-v0", 4, autoreset_mode=mode, **settings)
    singles = [lambda: gym.make("Bezique-v0", **settings)] * 4
    theirs = gym.vector.SyncVectorEnv(singles, autoreset_mode=mode)
    ours.reset(seed=[0, 1, 2, 3])
    masks, cut = theirs.reset(seed=[0, 1, 2, 3])[1]["action_mask"], 0
    for _ in range(40):
        found, due = (envs.step(masks.argmax(axis=1)) for envs in (ours, theirs))
        for one, other in zip(found[:4], due[:4], strict=True):
            np.testing.assert_allclose(one, other, atol=1e-6)
        assert np.array_equal(found[4].get("_final_obs"), due[4].get("_final_obs"))
        masks, cut = due[4]["action_mask"], cut + due[3].sum()
    assert cut
