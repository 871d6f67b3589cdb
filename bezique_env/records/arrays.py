"""Records as arrays, for imitation and offline learning."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bezique_env.batch.game_array import REWARDS
from bezique_env.core import kernels
from bezique_env.core.layout import VIEW, Array
from bezique_env.errors import RecordError, one_of
from bezique_env.game.view import Views
from bezique_env.observations.encodings import ENCODERS
from bezique_env.records.files import each_record
from bezique_env.records.record import Record
from bezique_env.rules.actions import action_id


class Decisions(NamedTuple):
    """One row for each legal move, in the order played."""

    observations: Array  # [moves, size], the mover's
    masks: Array  # [moves, actions]
    actions: Array
    returns: Array  # all that the mover earns from this move on, undiscounted
    seats: Array
    games: Array  # which record the move is from, counting from 0


def to_arrays(
    records: Record | Iterable[Record], encoding: str = "planes", reward: str = "points"
) -> Decisions:
    """Every legal move of some games, with what its player saw and went on to earn."""
    encoding = one_of("encoding", encoding, ENCODERS)
    by_points = one_of("reward", reward, REWARDS) == "points"
    games: list[Decisions] = []
    for number, record in enumerate(each_record(records)):
        games.append(_decisions(record, number, encoding, by_points))
        if games[-1].observations.shape[1] != games[0].observations.shape[1]:
            raise RecordError(
                f"record {number} has {record.rules.players} players and the first does not, so "
                f"their {encoding} differ in size: convert them separately"
            )
    if not games:
        raise RecordError("there are no records to convert")
    return Decisions(*map(np.concatenate, zip(*games, strict=True)))


def _decisions(record: Record, number: int, encoding: str, by_points: bool) -> Decisions:
    game, moves = record._start(0), len(record.actions)
    seen = np.empty(moves, VIEW)
    rewards = np.zeros((moves, record.rules.players))
    for index in range(moves):
        kernels.view_one(game._states, game.to_move, seen[index : index + 1])
        record._move(game, index)
        rewards[index] = game._collect_rewards(by_points)
    record._finish(game)
    if moves and game.forfeited_by is not None:
        rewards[-1] += game._collect_rewards(by_points)
    to_come = rewards[::-1].cumsum(axis=0)[::-1]

    rows = np.arange(moves)
    kept = np.delete(rows, sorted(record.fined))
    views = Views(record.rules, game._specs, seen, game._origin, rows, rows).select(kept)
    return Decisions(
        views.encode(encoding),
        views.mask,
        np.array([action_id(name) for name in record.actions], np.int64)[kept],
        to_come[kept, views.seats].astype(np.float32),
        views.seats,
        np.full(len(kept), number),
    )
