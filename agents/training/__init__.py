"""Training, and the parts from which an algorithm, a schedule or a callback is made."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bezique_env.errors import require

if TYPE_CHECKING:
    from agents.training.actor import Actor
    from agents.training.algorithm import Algorithm
    from agents.training.algorithms.dmc import DMC
    from agents.training.algorithms.emagnet import EMAgnet
    from agents.training.algorithms.mmd import MMD
    from agents.training.algorithms.nfsp import NFSP
    from agents.training.algorithms.ppo import PPO
    from agents.training.decisions import Decisions
    from agents.training.gradients import Diverged
    from agents.training.learner import Learner
    from agents.training.opponents import Opponent
    from agents.training.trainer import Run, Update, check

__all__ = [
    "DMC",
    "MMD",
    "NFSP",
    "PPO",
    "Actor",
    "Algorithm",
    "Decisions",
    "Diverged",
    "EMAgnet",
    "Learner",
    "Opponent",
    "Run",
    "Update",
    "check",
]

# Imported on demand, so that `bezique train --help` needs no torch.
_HOMES = {
    **{name: f"algorithms.{name.lower()}" for name in ("DMC", "EMAgnet", "MMD", "NFSP", "PPO")},
    **{name: name.lower() for name in ("Actor", "Algorithm", "Decisions", "Learner")},
    **dict.fromkeys(("Run", "Update", "check"), "trainer"),
    "Diverged": "gradients",
    "Opponent": "opponents",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require("train", "torch")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
