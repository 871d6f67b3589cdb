"""The players of Bezique, and what makes and measures them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agents.arena import evaluate
from agents.language import LanguageAgent
from agents.loading import load
from bezique_env.errors import require
from bezique_env.mixture import Mixture

if TYPE_CHECKING:
    from agents.analysis import analyse
    from agents.experiments import experiment
    from agents.training.trainer import Run

__all__ = ["LanguageAgent", "Mixture", "analyse", "evaluate", "experiment", "load", "train"]

# Imported on demand, so that playing pays nothing for them.
_HOMES = {"analyse": "agents.analysis", "experiment": "agents.experiments"}


def train(*, resume: bool = False, allow_changes: bool = False, **settings: Any) -> "Run":
    """Learn a policy, as `bezique train` does, and return the `Run`.

    Args:
        resume: Go on with the run in `out`, or start it if there is none.
        allow_changes: Resume although your code or an opponent has changed. The run's
            `config.json` says so from then on.
        **settings: The command's flags, which docs/training.md lists. Where a flag takes
            `file.py:Name`, give the object itself.

    Example:
        agents.train(algorithm="dmc", minutes=2, out="runs/dmc").policy
    """
    require("train", "torch")
    from agents.training import trainer

    return trainer.train(resume, allow_changes, **settings)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
