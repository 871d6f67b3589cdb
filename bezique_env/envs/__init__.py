"""Adapters to other libraries, one file or folder each. They hold no rule.

`jax`, `sb3`, `rllib` and `openspiel` need extras, so they are imported only by those who use them.
"""

import sys

import pettingzoo as _zoo
from gymnasium import register

from bezique_env.envs import gymnasium, pettingzoo

env = pettingzoo.BeziqueAECEnv
parallel_env = pettingzoo.BeziqueParallelEnv

_ID = "Bezique-v0"

if hasattr(_zoo, "register"):  # from PettingZoo 1.27 on
    _zoo.register("aec", _ID, f"{pettingzoo.__name__}:BeziqueAECEnv")
    _zoo.register("parallel", _ID, f"{pettingzoo.__name__}:BeziqueParallelEnv")
register(
    _ID,
    entry_point=f"{gymnasium.__name__}:BeziqueEnv",
    vector_entry_point=f"{gymnasium.__name__}:BeziqueVectorEnv",
    # The environment makes its own checks, and a wrapper would hide `action_masks`.
    order_enforce=False,
    disable_env_checker=True,
)

# Environment specs that were stored with version 1.0 name the classes by these modules.
single = vector = gymnasium
aec = parallel = pettingzoo
for _name in ("single", "vector", "aec", "parallel"):
    sys.modules[f"{__name__}.{_name}"] = globals()[_name]

__all__ = ["env", "parallel_env"]
