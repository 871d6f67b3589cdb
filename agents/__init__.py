"""The players of Bezique, and what makes and measures them."""

from typing import TYPE_CHECKING, Any

from agents.arena import evaluate
from agents.loading import load
from bezique_env.errors import require

if TYPE_CHECKING:
    from agents.experiments import experiment
    from agents.training.trainer import Run

__all__ = ["evaluate", "experiment", "load", "train"]


def train(*, resume: bool = False, **settings: Any) -> "Run":
    """Do what `bezique train` does. Its flags are the settings: `train(minutes=2, out="run")`."""
    require("train", "torch")
    from agents.training import trainer

    return trainer.train(resume, **settings)


def __getattr__(name: str) -> Any:
    """`experiment` is imported on demand, so that playing pays nothing for it."""
    if name != "experiment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agents.experiments import experiment

    return experiment
