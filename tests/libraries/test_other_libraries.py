import gymnasium as gym
import numpy as np
import pyspiel
import supersuit
import torch
from open_spiel.python.pytorch import deep_cfr, nfsp
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net

import bezique_env as bz
from agents.exact import exact_exploitability
from agents.openspiel import OpenSpielAgent

TINY = "mini:ranks=KQ7,suits=S,packs=2,hand_size=2"


def test_tianshou_explores_within_the_mask_and_bootstraps_from_its_own_seat():
    def with_seat(views):
        return np.column_stack([views.seats, views.observation])

    settings = {
        "rules": "mini",
        "encoding": with_seat,
        "observation": "tianshou",
        "illegal": "raise",
    }
    envs = DummyVectorEnv([lambda: gym.make("Bezique-v0", **settings)] * 4)
    envs.seed(0)
    network = Net(state_shape=envs.observation_space[0]["obs"].shape, action_shape=59)
    policy = DiscreteQLearningPolicy(
        model=network, action_space=envs.action_space[0], eps_inference=0.5
    )
    collector = Collector(policy, envs, VectorReplayBuffer(200, 4), exploration_noise=True)
    collector.collect(n_step=200, reset_before_collect=True)
    steps = collector.buffer[:]
    assert set(steps.obs.obs[:, 0]) == {0, 1}
    assert np.array_equal(steps.obs.obs[:, 0], steps.obs_next.obs[:, 0])


def test_supersuit_wraps_a_flat_observation():
    env = supersuit.dtype_v0(
        bz.parallel_env("mini", observation="flat", illegal="raise"), np.float32
    )
    envs = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.frame_stack_v1(env, 2))
    envs, endings = supersuit.concat_vec_envs_v1(envs, 2), 0
    observations, infos = envs.reset(seed=0)
    assert observations.shape == (4, 2 * bz.encoding().size)
    for _ in range(25):
        _, _, done, _, infos = envs.step(np.array([info["action_mask"].argmax() for info in infos]))
        endings += done.any()
    assert endings


def test_deep_cfr_tells_information_states_apart():
    game = pyspiel.load_game("python_bezique", {"rules": TINY})
    torch.manual_seed(0)
    solver = deep_cfr.DeepCFRSolver(
        game,
        (16,),
        (16,),
        num_iterations=2,
        num_traversals=10,
        batch_size_advantage=8,
        batch_size_strategy=8,
    )
    solver.solve()
    agent, deals = (
        OpenSpielAgent(game, solver),
        (
            bz.Game(TINY, 0, dealer=1, deck=["KS", "QS", "KS", "QS", "7S", "7S"]),
            bz.Game(TINY, 0, dealer=1, deck=["KS", "QS", "7S", "QS", "KS", "7S"]),
        ),
    )
    first, second = (agent.probabilities(deal.view(0)) for deal in deals)
    assert not np.allclose(first, second, atol=1e-6)
    assert exact_exploitability(agent, TINY) > 0


def test_nfsp_plays_its_average_policy_whatever_its_mode():
    game, deal = pyspiel.load_game("python_bezique", {"rules": "mini"}), bz.Game("mini", 0)
    size = game.information_state_tensor_size()
    learners = [nfsp.NFSP(seat, size, 59, [8], 10, anticipatory_param=1.0) for seat in range(2)]
    chances = OpenSpielAgent(game, learners).probabilities(deal.view(deal.to_move))
    assert learners[0].mode == nfsp.MODE.BEST_RESPONSE
    assert np.count_nonzero(chances) == len(deal.legal()) > 1
