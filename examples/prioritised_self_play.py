"""Prioritised self-play: a schedule that sees the results, and seeks out the hardest opponents."""

from collections.abc import Sequence

import tyro

import agents
from agents.training import Opponent, Update


def hardest_first(opponents: Sequence[Opponent]) -> list[float]:
    """How often to play each: by the square of the probability of not beating it."""
    return [one.weight * (1 - one.win_rate) ** 2 for one in opponents]


def show_opponents(update: Update) -> None:
    """A callback: at each report, say who is hardest."""
    if update.is_report:
        hardest = sorted(update.opponents, key=lambda one: one.win_rate)[:4]
        print("   wins", ", ".join(f"{one.win_rate:.0%} against {one.name}" for one in hardest))


def main(minutes: float = 2, deals: int = 2000, out: str = "runs/prioritised") -> None:
    """Train for some CPU-minutes, then play `deals` against each bot."""
    run = agents.train(
        opponents=["self", "pool", agents.load("heuristic")],  # the pool is its past selves
        schedule=hardest_first,
        callbacks=[show_opponents],
        minutes=minutes,
        clock="cpu",
        threads=1,
        out=out,
    )
    print(agents.evaluate([run.folder], against=["greedy", "heuristic"], deals=deals))


if __name__ == "__main__":
    tyro.cli(main)
