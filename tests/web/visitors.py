"""A server on loopback, and visitors who ask what the page asks.

Run as a script, it times a crowd: python tests/web/visitors.py [AGENT [VISITORS [PAUSE]]]
"""

import json
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import numpy as np

from agents.play.saved_game import Seating
from agents.web.lobby import Terms
from agents.web.server import listening
from bezique_env import records
from bezique_env.rules import as_rules


@contextmanager
def serving(folder, agent="greedy", rules="two_player", episode="deal", **options):
    """The link of a server in a thread of this process."""
    seating = Seating(agent, options.pop("seat", 0), options.pop("seed", 3))
    host, port = options.pop("host", None), options.pop("port", 0)
    with listening(folder, Terms(as_rules(rules), episode, seating, **options), host, port) as one:
        thread = threading.Thread(target=one.run)
        thread.start()
        try:
            yield one.link
        finally:
            one.server.should_exit = True
            thread.join()


@contextmanager
def commanded(*arguments):
    """The link of `bezique play --web` in a process of its own, and the process."""
    script = "import sys; from agents.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "play", "--web", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=120)
            finally:
                process.kill()


class Answer(NamedTuple):
    status: int
    body: bytes
    headers: dict

    @property
    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


class Visitor:
    def __init__(self, link, cookie=None):
        self.link, self.cookie, self.answers, self.waits = urlsplit(link), cookie, [], []
        if cookie is None:
            self.cookie = self.ask("/").headers["set-cookie"].partition(";")[0]

    def ask(self, path, body=None, headers=(), **query):
        sent = {"content-type": "application/json", "cookie": self.cookie or "", **dict(headers)}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        address = f"{path}?{self.link.query}&{urlencode(query)}"
        start = time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", self.link.port, timeout=300)) as connection:
            connection.request("GET" if body is None else "POST", address, data, sent)
            response = connection.getresponse()
            kept = {key: value for key, value in response.getheaders() if key != "date"}
            self.answers.append(Answer(response.status, response.read(), kept))
        self.waits.append((path, time.perf_counter() - start))
        return self.answers[-1]

    def state(self):
        return self.ask("/state").json

    def start(self, name="Ann", after=0):
        return self.ask("/start", {"name": name, "after": after}).json

    def move(self, state, action=None):
        action = action or state["table"]["legal"][0][0]
        return self.ask("/move", {**turn_of(state), "action": action})

    def finish_deal(self, state, pause=lambda: None):
        while True:
            pause()
            state = self.move(state).json
            if any(frame["ends"] for frame in state["table"]["frames"]):
                return state


def turn_of(state):
    return {"game": state["game"], "turn": state["table"]["turn"]}


def saved_games(folder):
    return [
        record for path in sorted(Path(folder).glob("*.jsonl")) for record in records.read(path)
    ]


def crowd(link, count, pause=0.0, review=True):
    """So many visitors at once each play a deal and get its review. `pause` is a move's mean."""
    visitors = [Visitor(link) for _ in range(count)]

    def visit(number):
        visitor, rng = visitors[number], random.Random(number)
        state = visitor.start(f"visitor {number}")
        visitor.finish_deal(state, lambda: time.sleep(rng.uniform(0, 2 * pause)))
        if review:
            assert visitor.ask("/review", game=1, deal=1).status == 200

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(visit, range(count)))
    return visitors


def time_a_crowd(agent="pretrained", count="30", pause="2"):
    arguments = agent, "--episode", "deal", "--seed", 0, "--save"
    with tempfile.TemporaryDirectory() as folder, commanded(*arguments, folder) as (link, _):
        visitors = crowd(link, int(count), float(pause))
    for path in ("/start", "/move", "/review"):
        waits = [1000 * wait for one in visitors for asked, wait in one.waits if asked == path]
        figures = ", ".join(f"{n}% in {np.percentile(waits, n):,.0f} ms" for n in (50, 99, 100))
        print(f"{len(waits)} answers to {path}: {figures}")


if __name__ == "__main__":
    time_a_crowd(*sys.argv[1:])
