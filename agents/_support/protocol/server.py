"""The bot's side of the protocol in docs/protocol.md, so that other programs can use our agents."""

from __future__ import annotations

import json
import sys
from typing import IO, Any

import numpy as np

from agents._support.protocol.client import VERSION, plain_number
from agents._support.references.ownership import described
from agents._support.runtime.process import LONGEST_LINE
from bezique_env import ACTIONS, Agent, BeziqueError, Views, action_id
from bezique_env.errors import whole_number
from bezique_env.game.view import Origin

_MOST_AT_ONCE = 1 << 15


def serve(agent: Agent, requests: IO[bytes], replies: IO[bytes]) -> None:
    """Answer each line of `requests` that has a view, until they end."""
    server, waiting = _Server(agent), []
    while line := requests.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise BeziqueError(f"a line may have at most {LONGEST_LINE:,} bytes")
        if (message := _parsed(line)) is None:
            continue
        if "view" not in message:
            server.note(message)
            continue
        waiting.append(message)
        if not message.get("more") or len(waiting) == _MOST_AT_ONCE:
            _write(replies, server.answers(waiting))
            waiting = []
    if waiting:
        _write(replies, server.answers(waiting))


class _Server:
    """Gives each game under way a row of its own, by which an agent with memory knows it."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.origin = agent, Origin()
        self.rows: dict[str, int] = {}
        self.episodes: list[int] = []  # of each row
        self.free: list[int] = []

    def note(self, message: dict[str, Any]) -> None:
        match message.get("type"):
            case "hello" if message.get("protocol", VERSION) != VERSION:
                raise BeziqueError(f"this is protocol {VERSION}, not {message['protocol']!r}")
            case "seed":
                self.agent.reset(whole_number("seed", message.get("seed"), 0, None))
            case "start" | "end":
                self._release(repr(message.get("game")))

    def answers(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        try:
            actions = self._actions(messages)
        except Exception as error:
            if len(messages) > 1:  # one bad view must not spoil the others
                return [reply for message in messages for reply in self.answers([message])]
            text = str(error) if isinstance(error, BeziqueError) else described(error)
            return [{"id": messages[0].get("id"), "error": text}]
        pairs = zip(messages, actions, strict=True)
        return [{"id": message.get("id"), "action": action} for message, action in pairs]

    def _actions(self, messages: list[dict[str, Any]]) -> list[str]:
        read = Views.from_dicts([message["view"] for message in messages])
        if not read.mask.any(axis=1).all():
            raise BeziqueError("it is not this seat's turn")
        self.agent.check_rules(read.rules)
        # A view with no game is taken as one of a game by itself.
        games = [repr(one["game"]) if "game" in one else f"#{n}" for n, one in enumerate(messages)]
        rows = np.array([self._row(game) for game in games])
        episodes = np.array([self.episodes[row] for row in rows])
        for game in games:
            if game.startswith("#"):
                self._release(game)
        views = Views(read.rules, read.specs, read.records, self.origin, rows, episodes)
        actions = np.asarray(self.agent.act(views)).tolist()
        if len(actions) != len(views):
            raise BeziqueError(f"{self.agent.name} did not give an action a view")
        return [ACTIONS[action_id(action)] for action in actions]

    def _row(self, game: str) -> int:
        if game not in self.rows:
            if not self.free:
                self.free.append(len(self.episodes))
                self.episodes.append(0)
            self.rows[game] = self.free.pop()
        return self.rows[game]

    def _release(self, game: str) -> None:
        if (row := self.rows.pop(game, None)) is not None:
            self.episodes[row] += 1
            self.free.append(row)


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        message = json.loads(line, parse_float=lambda text: plain_number(float(text)))
        if isinstance(message, dict):
            return message
    except (ValueError, RecursionError):
        pass
    if line.strip():
        print(f"warning: skipped a line that is no JSON object: {line[:60]!r}", file=sys.stderr)
    return None


def _write(replies: IO[bytes], messages: list[dict[str, Any]]) -> None:
    replies.write("".join(json.dumps(message) + "\n" for message in messages).encode())
    replies.flush()
