"""The benchmark: frozen tasks, their reference results, and entering a method of your own."""

from agents.benchmark.entries import BenchmarkEntry, enter
from agents.benchmark.scoring import score
from agents.benchmark.stored import reference
from agents.benchmark.tasks import TASKS, Task

__all__ = ["TASKS", "BenchmarkEntry", "Task", "enter", "reference", "score"]
