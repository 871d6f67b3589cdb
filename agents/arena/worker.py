"""A worker process: it reads a plan and then blocks from its input, and writes back the games."""

from __future__ import annotations

import contextlib
import os
import pickle
import queue
import random
import sys
import threading
from typing import IO, Any

import numpy as np

from agents.arena.blocks import Block, agent_seed
from agents.arena.plan import Plan
from agents.arena.runner import Runner
from bezique_env import BeziqueError, Game
from bezique_env.errors import MissingExtra


class _SeededRunner(Runner):
    def _before_play(self, block: Block) -> None:
        """Users' bots often draw on the global generators; here those are ours to seed."""
        seed = agent_seed(self.plan.seed, block, len(self.plan.entrants))
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)


def main(board_path: str) -> None:
    requests, replies = _take_standard_streams()
    board = np.asarray(np.memmap(board_path, np.float64, "r+"))
    with contextlib.suppress(OSError):
        os.unlink(board_path)  # both ends have it open, and a kill must leave no litter
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def reply(message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        runner = _SeededRunner(_unpacked(inbox.get()), board)
        if any(entrant.is_users for entrant in runner.plan.entrants):
            _compile_ahead(runner.plan)
        while True:
            reply(runner.play(*inbox.get()))
    except (BeziqueError, MissingExtra, OSError) as error:
        reply(BeziqueError(str(error)))
        inbox.get()


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes for messages: what a bot prints goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """Leave as soon as the tournament does, even in the middle of a move."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _unpacked(packed: bytes) -> Plan:
    try:
        return pickle.loads(packed)
    except Exception as error:
        raise BeziqueError(f"a worker could not rebuild the agents: {error!r}") from None


def _compile_ahead(plan: Plan) -> None:
    """Compiling what a view offers must not count against a bot's time for a move."""
    game = Game(plan.rules, seed=0)
    view = game.view(game.to_move)
    _ = view.observation, view.mask, view.encode("features"), view.as_batch().legal_features()
    view.sample(0).play(view.legal[0])
