"""RLlib: a module with masks, trained modules as agents, and a Ray that stays on this machine."""

import os
from collections.abc import Mapping
from typing import Any
from unittest import mock

from bezique_env import BeziqueError, Views
from bezique_env.core.layout import Array
from bezique_env.envs.common import or_pass
from bezique_env.envs.one_seat import name_of_reward
from bezique_env.envs.rllib import BeziqueMultiAgentEnv
from bezique_env.errors import require

require("rllib", "torch")

import ray  # noqa: E402
import torch  # noqa: E402
from ray.rllib.core.columns import Columns  # noqa: E402
from ray.rllib.core.rl_module import RLModule  # noqa: E402
from ray.rllib.core.rl_module.apis import ValueFunctionAPI  # noqa: E402
from ray.rllib.core.rl_module.torch import TorchRLModule  # noqa: E402

from agents.policy import Policy  # noqa: E402
from agents.policy.networks import Scorer, TorchPolicy  # noqa: E402

__all__ = ["MaskedModule", "policy_of", "start_local_ray"]

_ILLEGAL = -1e9


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """An `RLModule` for PPO that never picks an illegal action.

    Its `model_config` may give `network`, a torch class as this project's trainer takes it, and
    `network_args`. The default is the scorer, which needs `encoding="compact"`.
    """

    def setup(self) -> None:
        space: Any = self.observation_space
        config: Any = self.model_config
        network = config.get("network", Scorer)
        self.network = network(space["observations"].shape[0], **config.get("network_args", {}))

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        return {Columns.ACTION_DIST_INPUTS: self._forward_train(batch)[Columns.ACTION_DIST_INPUTS]}

    def _forward_train(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        seen = batch[Columns.OBS]
        logits, values = self.network(seen["observations"])
        logits = logits.masked_fill(seen["action_mask"] == 0, _ILLEGAL)
        # The learner hands the embeddings to `compute_values`, which saves a second pass.
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values.reshape(-1)}

    def compute_values(
        self, batch: dict[str, Any], embeddings: torch.Tensor | None = None
    ) -> torch.Tensor:
        return self._forward_train(batch)[Columns.EMBEDDINGS] if embeddings is None else embeddings


class _ModulePolicy(Policy):
    def __init__(
        self, module: TorchRLModule, env: BeziqueMultiAgentEnv, seed: int | None, temperature: float
    ) -> None:
        self.module, self.name = module, type(module).__name__
        self.form = env.observation_form
        self.encoding, self.trained_on = env.encoding, env.rules
        super().__init__(seed, temperature)

    def predict(self, views: Views) -> Array:
        device = next(self.module.parameters()).device
        seen = self.form(views.encode(self.encoding), or_pass(views.mask))
        batch = {Columns.OBS: {key: torch.tensor(seen[key], device=device) for key in seen}}
        return self.module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS].cpu().numpy()


def policy_of(
    module: RLModule | None,
    env_config: Mapping[str, Any],
    seed: int | None = None,
    temperature: float = 0.0,
) -> Policy:
    """An `RLModule` as an agent. It shares the weights, so it follows the training.

    That of a `MaskedModule` is a `TorchPolicy`, whose `save` writes a checkpoint.

    Args:
        module: as from `algorithm.get_module(id)` or `RLModule.from_checkpoint`. It must have no
            memory, and read its observations as the environment gives them.
        env_config: that of the environment which it learned in.
        seed: fixes the moves that are drawn.
        temperature: 0 plays the best action; above 0, one is drawn.
    """
    if not isinstance(module, TorchRLModule) or module.is_stateful():
        raise BeziqueError("give a torch RLModule with no memory, as in algorithm.get_module(id)")
    env = BeziqueMultiAgentEnv(env_config)
    if isinstance(module, MaskedModule):
        reward = name_of_reward(env_config.get("reward", "win"))
        return TorchPolicy(module.network, env.encoding, env.rules, seed, temperature, reward)
    return _ModulePolicy(module, env, seed, temperature)


def start_local_ray(**options: Any) -> None:
    """Start a Ray that listens only on loopback, and contacts no other host.

    Plain `ray.init()` opens its ports to the network, reports usage, and asks cloud providers'
    metadata servers where it is, even with the dashboard off.

    Args:
        options: passed to `ray.init`, such as `num_cpus`.
    """
    from ray._private import node, ray_constants

    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0"}
    ray_constants.ENABLE_RAY_CLUSTER = False  # it read the variable when it was imported
    with mock.patch.object(node.Node, "start_api_server"):
        ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **options)
