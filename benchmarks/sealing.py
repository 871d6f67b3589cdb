"""What sealing costs: a folder of 30 small bots, played with it and without."""

import tempfile
import time
from pathlib import Path

import tyro

import agents

_BOT = "class Bot:\n    def choose(self, view):\n        return view.legal[{} % len(view.legal)]\n"


def main(bots: int = 30, deals: int = 8) -> None:
    """Time a round robin of so many bots, on so many mirrored deals for each pairing."""
    with tempfile.TemporaryDirectory() as folder:
        for number in range(bots):
            Path(folder, f"bot_{number}.py").write_text(_BOT.format(number))
        for same_deals in (False, True):
            seconds = []
            for sealed in (False, True):
                started = time.perf_counter()
                agents.evaluate(folder, deals=deals, sealed=sealed, same_deals=same_deals)
                seconds.append(time.perf_counter() - started)
            print(
                f"same_deals={same_deals}: {seconds[0]:.0f} s unsealed, {seconds[1]:.0f} s sealed"
            )


if __name__ == "__main__":
    tyro.cli(main)
