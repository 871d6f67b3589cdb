import numpy as np
import pytest
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.env.env_context import EnvContext
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import agents
import bezique_env as bz
from agents.policy.networks import Mlp
from agents.rllib import MaskedModule, policy_of, start_local_ray
from bezique_env.envs.rllib import BeziqueMultiAgentEnv


def dealt(env, **arguments):
    env.reset(**arguments)
    return tuple(env.game.stock)


@pytest.mark.parametrize("illegal", ["penalize", "raise"])
def test_the_checker_passes_in_silence_and_leaves_no_two_environments_alike(illegal, caplog):
    envs = [BeziqueMultiAgentEnv({"illegal": illegal}) for _ in range(8)]
    for env in envs:
        check_multiagent_environments(env)
    assert "illegal" not in caplog.text
    assert len({dealt(env) for env in envs}) == 8
    assert len({(dealt(env, seed=3), dealt(env)) for env in envs}) == 1


def test_workers_whose_seeds_collide_get_other_deals():
    envs = [BeziqueMultiAgentEnv(EnvContext({}, worker)) for worker in (1, 2)]
    assert dealt(envs[0], seed=2) != dealt(envs[1], seed=2)


@pytest.mark.parametrize("rules", ["two_player", "partnership"])
def test_only_the_mover_observes_and_each_agent_is_paid_its_margin(rules):
    env = BeziqueMultiAgentEnv({"rules": rules, "episode": "deal", "reward": "points"})
    observations, _ = env.reset(seed=0)
    totals, moved, over = dict.fromkeys(env.agents, 0.0), set(), False
    while not over:
        ((agent, seen),) = observations.items()
        assert seen in env.observation_spaces[agent]
        assert np.array_equal(seen["observations"], env.game.view(int(agent[-1])).observation)
        moved.add(agent)
        observations, rewards, done, _, infos = env.step({agent: seen["action_mask"].argmax()})
        assert set(rewards) <= moved & set(observations)
        totals |= {each: totals[each] + reward for each, reward in rewards.items()}
        over = done["__all__"]
    assert list(totals.values()) == pytest.approx(env.game.rewards())
    assert [seen["action_mask"].sum() for seen in observations.values()] == [1] * len(totals)
    assert infos["player_0"]["scores"].tolist() == env.game.scores


@pytest.fixture(scope="module")
def local_ray():
    start_local_ray(num_cpus=2)
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    yield
    ray.shutdown()


@pytest.mark.parametrize(
    ("spec", "runners"),
    [
        (RLModuleSpec(ActionMaskingTorchRLModule, model_config={"head_fcnet_hiddens": [8]}), 0),
        (
            RLModuleSpec(MaskedModule, model_config={"network": Mlp, "network_args": {"width": 4}}),
            1,
        ),
    ],
    ids=["RLlib's", "ours"],
)
def test_a_masking_module_trains_with_no_illegal_move_and_plays_as_an_agent(
    local_ray, spec, runners
):
    settings = {"rules": "mini", "illegal": "raise"}
    algorithm = (
        PPOConfig()
        .environment(BeziqueMultiAgentEnv, env_config=settings)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=spec)
        .env_runners(num_env_runners=runners)
        .training(train_batch_size_per_learner=128, minibatch_size=64, num_epochs=1, lr=0.01)
        .fault_tolerance(restart_failed_env_runners=False)
        .build_algo()
    )
    module, batch = algorithm.get_module("shared"), bz.Batch("mini", 20, seed=0)
    batch.reset()
    agent, views = policy_of(module, settings), batch.views()
    before = agent.probabilities(views)
    algorithm.train()
    seen = {"observations": views.observation, "action_mask": views.mask}
    inputs = {"obs": {key: torch.tensor(array).float() for key, array in seen.items()}}
    due = module.forward_inference(inputs)["action_dist_inputs"].softmax(1)
    algorithm.stop()
    np.testing.assert_allclose(agent.probabilities(views), due, atol=1e-5)
    assert not np.allclose(before, due, atol=1e-3)
    assert len(agents.evaluate([agent, "random"], "mini", deals=4).ranking) == 2
