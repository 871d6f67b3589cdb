"""How fast the trainer runs on the CPU alone, and with its networks on a GPU."""

import tempfile
import time
from typing import Any

import tyro

import agents
from agents.experiments.wording import markdown_table
from agents.training import Update

SETTINGS: dict[str, dict[str, Any]] = {
    "`scorer`": {},
    "`cards`": {"network": "cards"},
    "`scorer`, `--games 4096 --minibatch 16384`": {"games": 4096, "minibatch": 16384},
}


def rate(updates: int, **settings: Any) -> float:
    """Decisions per second, in some updates after a first one that warms the device up."""
    marks: list[tuple[float, int]] = []

    def mark(update: Update) -> None:
        marks.append((time.perf_counter(), update.steps))
        if len(marks) > updates:
            update.stop()

    with tempfile.TemporaryDirectory() as out:
        agents.train(
            out=out, steps=25_000_000, eval_deals=0, quiet=True, callbacks=[mark], **settings
        )
    (began, before), (ended, after) = marks[0], marks[-1]
    return (after - before) / (ended - began)


def main(device: str = "cuda", updates: int = 3) -> None:
    """Time the defaults for 25 M decisions, and print a table.

    Args:
        device: The GPU.
        updates: How many are timed for each figure.
    """
    rows = [["Decisions per second", "One CPU thread", "With the GPU", "With it, two threads"]]
    for name, settings in SETTINGS.items():
        fast = [rate(updates, device=device, threads=count, **settings) for count in (1, 2)]
        alone = rate(updates, threads=1, **settings)
        ratios = (f"{round(one, -3):,.0f}; {one / alone:.1f} times" for one in fast)
        rows.append([name, f"{round(alone, -3):,.0f}", *ratios])
    print(markdown_table(rows))


if __name__ == "__main__":
    tyro.cli(main)
