"""Checks the analysis: each bot's summed losses, beside its real deficit to `pretrained`."""

import tempfile
import time
from pathlib import Path

import tyro

import agents
import bezique_env as bz
from agents.analysis import review
from agents.arena.duel import duel

# For each bot: the mirrored deals to price, and those on which to measure its deficit.
SHUFFLES = {
    "expert": (70, 400),
    "heuristic": (90, 5000),
    "greedy": (20, 5000),
    "random": (10, 5000),
}


def main(seed: int = 2027) -> None:
    """Print a table. A shuffle is played from both seats, and one seat's moves are priced."""
    print(
        "| Bot | Deals priced | Given up per deal | Real deficit | CPU-seconds per deal and seat |"
    )
    print("|---|--:|--:|--:|--:|")
    for bot, (priced, played) in SHUFFLES.items():
        with tempfile.TemporaryDirectory() as folder:
            agents.evaluate([bot, "pretrained"], deals=priced, seed=seed, out=folder, records=True)
            games = list(bz.records.read(Path(folder, "games.jsonl")))
        began = time.process_time()
        lost = review(games, [bot])["players"][bot]["given_up"]
        seconds = (time.process_time() - began) / len(games)
        real = duel(agents.load("pretrained"), agents.load(bot), deals=played, seed=seed + 1).points
        print(
            f"| `{bot}` | {len(games)} | {lost['mean']:.0f} ± {lost['high'] - lost['mean']:.0f} "
            f"| {real.mean:.0f} ± {real.high - real.mean:.0f} | {seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
