"""Adapters to other libraries. They hold no rule.

`sb3` and `openspiel` need extras, so they are imported only by those who use them.
"""

import gymnasium
import pettingzoo

from bezique_env.envs.aec import BeziqueAECEnv
from bezique_env.envs.parallel import BeziqueParallelEnv

env = BeziqueAECEnv
parallel_env = BeziqueParallelEnv

_ID = "Bezique-v0"

if hasattr(pettingzoo, "register"):  # from PettingZoo 1.27 on
    pettingzoo.register("aec", _ID, f"{__name__}.aec:BeziqueAECEnv")
    pettingzoo.register("parallel", _ID, f"{__name__}.parallel:BeziqueParallelEnv")
gymnasium.register(
    _ID,
    entry_point=f"{__name__}.single:BeziqueEnv",
    vector_entry_point=f"{__name__}.vector:BeziqueVectorEnv",
    # The environment makes its own checks, and a wrapper would hide `action_masks`.
    order_enforce=False,
    disable_env_checker=True,
)

__all__ = ["env", "parallel_env"]
