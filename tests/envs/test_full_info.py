"""With `full_info=True`, every info has the same keys, and tells how the game stands."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from pettingzoo import test as zoo

import bezique_env as bz

ID = "Bezique-v0"
SETTINGS = {"rules": "three_player", "episode": "deal", "full_info": True}
KEYS = {"action_mask", "illegal", "seat", "winner", "scores"}


def standing(game):
    return -1 if game.winner is None else game.winner, game.scores


def told(info):
    return info["winner"], info["scores"].tolist()


def test_gymnasium():
    env = gym.make(ID, **SETTINGS)
    check_env(env)
    info = env.reset(seed=0)[1]
    while True:
        assert info.keys() == KEYS and told(info) == standing(env.game)
        if env.game.over:
            break
        info = env.step(info["action_mask"].argmax())[4]
    assert info["winner"] >= 0


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_environment_tells_what_single_ones_do(mode):
    settings = SETTINGS | {"opponent": "greedy"}
    native = gym.make_vec(ID, 3, autoreset_mode=mode, **settings)
    singles = gym.make_vec(ID, 3, "sync", {"autoreset_mode": mode}, **settings)
    pair, endings = [env.reset(seed=[7, 1, 4])[1] for env in (native, singles)], 0
    for _ in range(45):
        ours, theirs = pair
        assert ours.keys() == theirs.keys() >= KEYS
        assert all(np.array_equal(ours[key], theirs[key]) for key in ("winner", "scores"))
        assert ours["_winner"].all() and ours["_scores"].all()
        if (ended := ours.get("_final_info")) is not None:
            finals = [info["final_info"]["scores"][ended].tolist() for info in pair]
            assert finals[0] == finals[1]
        steps = [env.step(ours["action_mask"].argmax(axis=1)) for env in (native, singles)]
        pair, endings = [step[4] for step in steps], endings + steps[0][2].sum()
    assert endings


def test_stable_baselines3():
    pytest.importorskip("stable_baselines3")
    from bezique_env.envs.sb3 import BeziqueVecEnv

    env, keys = BeziqueVecEnv(1, seed=0, **SETTINGS), KEYS | {"is_success", "TimeLimit.truncated"}
    env.reset()
    info, done = env.reset_infos[0], False
    while not done:
        assert info.keys() == keys and told(info) == standing(env.get_attr("game")[0])
        _, _, (done,), (info,) = env.step(env.action_masks().argmax(axis=1))
    assert info.keys() == keys | {"episode", "terminal_observation"}
    assert info["scores"][info["winner"]] == info["scores"].max() > 100


@pytest.mark.filterwarnings("ignore:Action mask numpy array is all zeros", "ignore:Observation")
@pytest.mark.parametrize("form", ["dict", "flat"])
def test_pettingzoo_aec(form):
    env = bz.env(observation=form, **SETTINGS)
    zoo.api_test(env, num_cycles=20)
    env.reset(seed=0)
    keys = {"illegal", "winner", "scores"} | ({"action_mask"} if form == "flat" else set())
    for _ in env.agent_iter():
        for info in env.infos.values():
            assert info.keys() == keys and told(info) == standing(env.game)
        env.step(None if env.game.over else env.game.legal()[0])


def test_pettingzoo_parallel():
    env = bz.parallel_env(**SETTINGS)
    infos = env.reset(seed=0)[1]
    while True:
        for info in infos.values():
            assert info.keys() == {"illegal", "to_move", "winner", "scores"}
            assert told(info) == standing(env.game)
        if not env.agents:
            break
        infos = env.step(dict.fromkeys(env.agents, env.game.legal()[0]))[4]


def test_rllib():
    pytest.importorskip("ray")
    pytest.importorskip("tree")
    from bezique_env.envs.rllib import BeziqueMultiAgentEnv

    env = BeziqueMultiAgentEnv(SETTINGS)
    infos = env.reset(seed=0)[1]
    while True:
        for info in infos.values():
            assert info.keys() == {"illegal", "winner", "scores"}
            assert told(info) == standing(env.game)
        if env.game.over:
            break
        infos = env.step(dict.fromkeys(infos, env.game.legal()[0]))[4]


def test_minari_records_the_infos(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    pytest.importorskip("jax")  # which the collector needs: minari[create]
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gym.make(ID, **SETTINGS), record_infos=True)
    for seed in range(2):
        info, done = env.reset(seed=seed)[1], False
        while not done:
            _, _, done, _, info = env.step(info["action_mask"].argmax())
    with pytest.warns(UserWarning):  # of each optional piece of metadata
        dataset = env.create_dataset("bezique/full-v0")
    infos = dataset[1].infos
    assert infos.keys() == KEYS
    assert infos["winner"].tolist() == [-1] * len(dataset[1]) + [info["winner"]]
    assert infos["scores"][-1].tolist() == env.unwrapped.game.scores


def test_the_default_leaves_them_out_and_another_value_is_refused():
    env = bz.env()
    env.reset(seed=0)
    assert env.last()[4] == {"illegal": 0}
    for make in (bz.env, bz.parallel_env, lambda **settings: gym.make(ID, **settings)):
        with pytest.raises(bz.BeziqueError, match="full_info must be True or False, not 'no'"):
            make(full_info="no")
