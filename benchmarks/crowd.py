"""Times `bezique play --web` for a crowd: python -m benchmarks.crowd --help."""

import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import psutil
import tyro

from agents._app.web.guard import COOKIE

Waits = list[tuple[str, float]]  # each request's route, and the seconds until its answer


def visit(port: int, pause: float, review: bool, number: int) -> Waits:
    """Play one deal at random, asking what the page asks."""
    waits: Waits = []
    rng = random.Random(number)
    headers = {"content-type": "application/json", "cookie": f"{COOKIE}={number}"}

    def ask(path: str, body: Any = None) -> Any:
        start = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            answer = json.load(connection.getresponse())
        waits.append((path.partition("?")[0], time.perf_counter() - start))
        return answer

    table = ask("/start", {"name": f"visitor {number}", "after": 0})["table"]
    while table["legal"]:
        time.sleep(rng.uniform(0, 2 * pause))
        action, _ = rng.choice(table["legal"])
        table = ask("/move", {"game": 1, "turn": table["turn"], "action": action})["table"]
    if review:
        ask("/review?game=1&deal=1")
    return waits


def main(
    agent: str = "pretrained", visitors: int = 30, pause: float = 2.0, review: bool = True
) -> None:
    """Start a server on loopback. All the visitors sit down at once, and each plays a deal.

    Args:
        agent: Their opponent.
        visitors: How many there are.
        pause: A visitor's mean time for a move, in seconds.
        review: Whether each asks for the deal's review.
    """
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from agents._app.cli import main; main()", "play", agent]
        command += ["--web", "--port", "0", "--episode", "deal", "--seed", "0", "--save", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                if not (line := server.stdout and server.stdout.readline()):
                    sys.exit("the server did not start")
                port, process = urlsplit(line.split()[-1]).port or 80, psutil.Process(server.pid)
                idle = sum(process.cpu_times()[:2])
                with ThreadPoolExecutor(visitors) as pool:
                    visits = list(pool.map(partial(visit, port, pause, review), range(visitors)))
                busy, memory = sum(process.cpu_times()[:2]) - idle, process.memory_info().rss
            finally:
                server.kill()
    print(f"{'':<8}{'answers':>8}{'median':>9}{'99%':>9}{'slowest':>9}  (ms)")
    for route in dict(visits[0]):
        waits = [1000 * wait for one in visits for asked, wait in one if asked == route]
        figures = "".join(f"{one:>9,.0f}" for one in np.percentile(waits, [50, 99, 100]))
        print(f"{route:<8}{len(waits):>8,}{figures}")
    print(f"The server took {busy:.1f} CPU-seconds and {memory / 1e6:.0f} MB.")


if __name__ == "__main__":
    tyro.cli(main)
