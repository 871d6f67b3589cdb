"""A server on loopback, and visitors who ask what the page asks."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from agents._app.cli.play import _warm_up
from agents._app.play.saved_game import Seating
from agents._app.web.lobby import Terms
from agents._app.web.server import listening
from bezique_env import records
from bezique_env.rules import as_rules


@contextmanager
def serving(folder, agent="greedy", rules="two_player", episode="deal", **options):
    """The link of a server in a thread of this process."""
    seating = Seating(agent, options.pop("seat", 0), options.pop("seed", 3))
    options.setdefault("review", False)  # with it, every move is priced
    host, port = options.pop("host", None), options.pop("port", 0)
    terms = Terms(as_rules(rules), episode, seating, **options)
    if terms.review:  # as the command does, or with a cold cache a move waits for the compiler
        _warm_up(None, terms)
    with listening(folder, terms, host, port) as one:
        thread = threading.Thread(target=one.run, daemon=True)
        thread.start()
        try:
            yield one.link
        finally:
            one.server.should_exit = True
            thread.join(120)


@contextmanager
def commanded(*arguments, stderr=None):
    """The link of `bezique play --web` in a process of its own, and the process."""
    # Windows cannot send Ctrl-C to one process, so this one presses it when a file appears.
    script = """
import os, signal, sys, threading, time
from agents._app.cli import main
def press(file):
    while not os.path.exists(file):
        time.sleep(0.05)
    signal.raise_signal(signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=press, args=[os.environ["STOP"]], daemon=True).start()
sys.exit(main())
"""
    command = [sys.executable, "-c", script, "play", "--web", "--port", "0", *map(str, arguments)]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env=os.environ | {"STOP": f"{folder}/stop"},
        ) as process,
    ):
        try:
            yield process.stdout.readline().split()[-1], process
        finally:
            Path(folder, "stop").touch()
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
        self.link, self.cookie, self.answers = urlsplit(link), cookie, []
        if cookie is None:
            self.ask("/")

    def ask(self, path, body=None, headers=(), **query):
        sent = {"content-type": "application/json", "cookie": self.cookie or "", **dict(headers)}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        address = f"{path}?{self.link.query}&{urlencode(query)}"
        with closing(HTTPConnection("127.0.0.1", self.link.port, timeout=300)) as connection:
            connection.request("GET" if body is None else "POST", address, data, sent)
            response = connection.getresponse()
            kept = {key: value for key, value in response.getheaders() if key != "date"}
            answer = Answer(response.status, response.read(), kept)
        if "set-cookie" in kept:
            self.cookie = kept["set-cookie"].partition(";")[0]
        self.answers.append(answer)
        return answer

    def state(self):
        return self.ask("/state").json

    def start(self, name="Ann", after=0):
        return self.ask("/start", {"name": name, "after": after}).json

    def move(self, state, action=None):
        action = action or state["table"]["legal"][0][0]
        return self.ask("/move", {**turn_of(state), "action": action})

    def finish_deal(self, state):
        while True:
            state = self.move(state).json
            if any(frame["ends"] for frame in state["table"]["frames"]):
                return state


def turn_of(state):
    return {"game": state["game"], "turn": state["table"]["turn"]}


def saved_games(folder):
    return [
        record for path in sorted(Path(folder).glob("*.jsonl")) for record in records.read(path)
    ]


def crowd(link, count):
    """So many visitors at once each play a deal."""
    visitors = [Visitor(link) for _ in range(count)]

    def visit(number):
        visitors[number].finish_deal(visitors[number].start(f"visitor {number}"))

    with ThreadPoolExecutor(count) as pool:
        list(pool.map(visit, range(count)))
    return visitors
