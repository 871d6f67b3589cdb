"""Experiments: arms times seeds, trained and measured alike, and compared with intervals."""

from agents.experiments.driver import experiment
from agents.experiments.result import Experiment

__all__ = ["Experiment", "experiment"]
