"""Plays whole episodes and keeps the learner's decisions.

Every rollout starts from fresh deals and its own seed, so nothing about the games has to be saved
for a run to resume exactly, and no return is cut short.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bezique_env as bz
from agents.policy.inference import observe
from agents.policy.trained import TrainedPolicy as Policy
from agents.training.config import Config
from agents.training.foresight import foresight
from bezique_env.batch.game_array import GameArray
from bezique_env.core.layout import NONE, Array


class Buffer:
    """Named columns that grow as rows are added, and keep their memory between rollouts."""

    def __init__(self) -> None:
        self.size = 0
        self._columns: dict[str, Array] = {}

    def __getitem__(self, name: str) -> Array:
        return self._columns[name][: self.size]

    def add(self, **columns: Array) -> None:
        """Append rows. Those with fewer slots than their column are padded: actions with NONE."""
        stop = self.size + len(next(iter(columns.values())))
        for name, rows in columns.items():
            column, padding = self._columns.get(name, rows[:0]), NONE if name == "actions" else 0
            if len(column) < stop or column.shape[1:] < rows.shape[1:]:
                shape = (max(len(column), stop * 3 // 2), *max(column.shape[1:], rows.shape[1:]))
                old, column = column[: self.size], np.full(shape, padding, rows.dtype)
                column[tuple(map(slice, old.shape))] = old
                self._columns[name] = column
            if rows.ndim == 1:
                column[self.size : stop] = rows
            else:
                column[self.size : stop, : rows.shape[1]] = rows
                column[self.size : stop, rows.shape[1] :] = padding
        self.size = stop


@dataclass
class Rollout:
    decisions: Buffer
    input_names: list[str]
    final_earned: Array  # [games, players]


class Collector:
    """One thread's share of the games."""

    def __init__(self, config: Config, games: int, learner: Policy) -> None:
        self.learner, self.wants_foresight = learner, config.critic == "state"
        self.games = GameArray(
            config.rules, games, 0, episode=config.episode, reward=config.reward, draw="seat"
        )
        self.buffer = Buffer()
        self.input_names: list[str] = []

    def collect(self, opponents: Sequence[bz.Agent | None], rng: np.random.Generator) -> Rollout:
        """Each game draws one of `opponents`, where None stands for the learner itself."""
        games, rules = self.games, self.games.rules
        games.reseed(int(rng.integers(1 << 63)))
        games.restart()
        opponent_of = rng.integers(len(opponents), size=len(games))
        learner_side = rng.integers(rules.sides, size=len(games))
        earned = np.zeros((len(games), rules.players), np.float32)
        self.buffer.size = 0
        live = games.all_rows
        while len(live):
            legal, seats = games.legal_bits[live], games.to_move[live]
            actions = np.bitwise_count(legal - 1).astype(np.int64)  # right wherever it is forced
            learns = np.bitwise_count(legal) > 1
            for number, opponent in enumerate(opponents):
                if opponent is not None:
                    theirs = (opponent_of[live] == number) & (
                        seats % rules.sides != learner_side[live]
                    )
                    learns &= ~theirs
                    if theirs.any():
                        actions[theirs] = opponent.act(games.views(live[theirs]))
            if learns.any():
                actions[learns] = self._decide(live[learns], seats[learns], earned, rng)
            moved = games.advance(live, actions)
            earned[live] += moved.rewards
            if moved.done.any():
                live = live[~moved.done]
        return Rollout(self.buffer, self.input_names, earned)

    def _decide(self, rows: Array, seats: Array, earned: Array, rng: np.random.Generator) -> Array:
        described = self.learner.description
        seen = observe(self.games.views(rows), described.network, described.encoding)
        logits, values = self.learner.forward(*seen.inputs)
        logits = np.where(seen.actions == NONE, -np.inf, logits)
        slots = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        self.input_names = [f"input_{index}" for index in range(len(seen.inputs))]
        self.buffer.add(
            **dict(zip(self.input_names, seen.inputs, strict=True)),
            **({"foresight": foresight(self.games, rows)} if self.wants_foresight else {}),
            actions=seen.actions,
            logits=logits,
            slot=slots,
            value=values,
            game=rows,
            seat=seats,
            earned=earned[rows, seats],
        )
        return seen.actions[np.arange(len(rows)), slots]
