"""What a replay page costs as a match grows: python -m benchmarks.replay_page."""

import time
import tracemalloc

import agents
import bezique_env as bz
from bezique_env import render
from bezique_env.records import Record


def match_to(target: int) -> Record:
    game, agent = bz.Game(f"two_player:target={target}", seed=0), agents.load("heuristic", seed=0)
    while not game.over:
        game.play(agent.choose(game.view(game.to_move)))
    return Record.from_game(game)


def main() -> None:
    render.replay_page(match_to(10))  # loads the kernels
    print(f"{'target':>7}{'moves':>7}{'CPU, s':>8}{'peak, MB':>10}{'page, kB':>10}")
    for target in (1_000, 10_000, 30_000):
        record, start = match_to(target), time.process_time()
        size = len(render.replay_page(record).encode())
        seconds = time.process_time() - start
        tracemalloc.start()  # in a second run, since tracing is slow
        render.replay_page(record)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        figures = f"{seconds:>8.2f}{peak / 1e6:>10.1f}{size / 1e3:>10.0f}"
        print(f"{target:>7,}{len(record.actions):>7,}{figures}")


if __name__ == "__main__":
    main()
