"""Asking agents for their moves, so that a fault costs the offender one game and no more."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from agents.arena.blocks import Fault, are_legal
from bezique_env import Agent, IllegalAction, Views, action_id
from bezique_env.agent import ChoosingAgent
from bezique_env.core.layout import NONE, Array
from bezique_env.game.refusals import refusal

# A call that concerns no single game has one of these in place of the game's row.
WHOLE_BATCH, RESET = -1, -2
_LONGEST_DETAIL = 300


class Call(NamedTuple):
    """A call to a user's agent that is under way, as the supervising process sees it."""

    started: float  # by `time.monotonic`; 0 between calls
    agent: int
    row: int
    step: int


# Calls that killed or hung an earlier attempt at the block: (agent, row) -> step, cause.
Fatal = Mapping[tuple[int, int], tuple[int, Fault]]


class Referee:
    """The agents of one block.

    A hang or a crash cannot be caught from inside. So each call to a `watched` agent is first
    posted on `board`, which the supervisor reads. It has the block played again with that call
    listed in `fatal`; everything is seeded, so the other games go as they did before.
    """

    def __init__(
        self, agents: Mapping[int, Agent], watched: set[int], board: Array, fatal: Fatal
    ) -> None:
        self.agents, self.watched, self.board, self.fatal = agents, watched, board, fatal
        self.faults: dict[int, Fault] = {}
        self._out_of_block: dict[int, Fault] = {}

    def reset(self, agent: int, seed: int) -> None:
        if (agent, RESET) in self.fatal:
            self._out_of_block[agent] = self.fatal[agent, RESET][1]
            return
        try:
            with self._calling(agent, RESET, 0):
                self.agents[agent].reset(seed)
        except (Exception, SystemExit) as error:
            self._out_of_block[agent] = _raised(error)

    def ask(self, agent: int, views: Views, step: int) -> Array:
        """An action for each view, or NONE where the agent forfeits."""
        actions = self._all_at_once(agent, views, step)
        if actions is None:
            return np.array([self._one(agent, view.as_batch(), step) for view in views])
        return actions

    def _all_at_once(self, agent: int, views: Views, step: int) -> Array | None:
        """None if the views must be put one at a time, to learn which game is at fault."""
        player = self.agents[agent]
        if isinstance(player, ChoosingAgent) or agent in self._out_of_block:
            return None
        if self._is_fatal(agent, WHOLE_BATCH, step):
            return None
        try:
            with self._calling(agent, WHOLE_BATCH, step):
                actions = np.asarray(player.act(self._shown_to(agent, views)))
        except (Exception, SystemExit):
            return None
        if actions.shape != (len(views),) or actions.dtype.kind not in "iu":
            return None
        legal = are_legal(views, actions)
        for index in np.flatnonzero(~legal):
            self.faults[int(views.rows[index])] = _illegal(views[index], actions[index])
        return np.where(legal, actions.astype(np.int64), NONE)

    def _one(self, agent: int, views: Views, step: int) -> int:
        row = int(views.rows[0])
        answer = self._answer(agent, views, row, step)
        if isinstance(answer, Fault):
            self.faults[row] = answer
            return NONE
        return answer

    def _answer(self, agent: int, views: Views, row: int, step: int) -> int | Fault:
        if agent in self._out_of_block:
            return self._out_of_block[agent]
        if self._is_fatal(agent, row, step):
            return self.fatal[agent, row][1]
        try:
            with self._calling(agent, row, step):
                actions = np.asarray(self.agents[agent].act(self._shown_to(agent, views)))
        except IllegalAction as error:
            return Fault("illegal", _one_line(str(error)))
        except (Exception, SystemExit) as error:
            return _raised(error)
        if actions.shape != (1,) or actions.dtype.kind not in "iu":
            return Fault("illegal", _one_line(f"act must give an id a view, not {actions!r}"))
        return int(actions[0]) if are_legal(views, actions)[0] else _illegal(views[0], actions[0])

    def _is_fatal(self, agent: int, row: int, step: int) -> bool:
        return (agent, row) in self.fatal and step >= self.fatal[agent, row][0]

    def _shown_to(self, agent: int, views: Views) -> Views:
        """A user's code gets a copy, since its answer is judged by these views."""
        return views.select(np.arange(len(views))) if agent in self.watched else views

    @contextmanager
    def _calling(self, agent: int, row: int, step: int) -> Iterator[None]:
        if agent in self.watched:
            self.board[1:] = agent, row, step
            self.board[0] = time.monotonic()
        try:
            yield
        except (Exception, SystemExit):  # anything else ends the process, with this call to blame
            self.board[0] = 0
            raise
        self.board[0] = 0


def _illegal(view: Any, action: Any) -> Fault:
    try:
        return Fault("illegal", refusal(view, action_id(action)))
    except IllegalAction as error:
        return Fault("illegal", str(error))


def _raised(error: BaseException) -> Fault:
    return Fault("raised", _one_line(f"{type(error).__name__}: {error}"))


def _one_line(text: str) -> str:
    line = " ".join(text.split())[:_LONGEST_DETAIL]
    return "".join(letter if letter.isprintable() else "?" for letter in line)
