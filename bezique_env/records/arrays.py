"""Records as arrays, for imitation and offline learning."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bezique_env.core.layout import Array
from bezique_env.errors import RecordError
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.rewards import RewardLike, checked_reward
from bezique_env.game.view import Views
from bezique_env.observations.encodings import Encoding
from bezique_env.records.copies import warning_of_copies
from bezique_env.records.files import each_record
from bezique_env.records.record import Record
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTION_COUNT, action_id


class DecisionArrays(NamedTuple):
    """One row for each legal move, in the order played."""

    observations: Array  # [moves, size], the mover's
    masks: Array  # [moves, actions]
    actions: Array
    returns: Array  # all that the mover earns from this move on, undiscounted
    seats: Array
    games: Array  # which record the move is from, counting from 0


def to_arrays(
    records: Record | Iterable[Record],
    encoding: EncodingLike = "planes",
    reward: RewardLike = "points",
) -> DecisionArrays:
    """Every legal move of some games, with what its player saw and went on to earn.

    Args:
        records: one or many. Copies of a game are converted too, with a warning.
        encoding: a name, or a function of `Views`.
        reward: `points`, `win`, or a function of a `Transition`.
    """
    reward = checked_reward(reward)
    layouts: dict[Rules, Encoding] = {}
    games: list[DecisionArrays] = []
    for number, record in enumerate(warning_of_copies(each_record(records))):
        if record.rules not in layouts:
            layouts[record.rules] = encodings.encoding(encoding, record.rules)
        (first_rules, first), layout = next(iter(layouts.items())), layouts[record.rules]
        if layout.size != first.size:
            raise RecordError(
                f"record {number} has {record.rules.players} players and hands of "
                f"{record.rules.hand_size}, so its {layout.name} differ in size from those of the "
                f"first, which is {first_rules.name}: convert them separately"
            )
        games.append(_decisions(record, number, layout, reward))
    if not games:
        raise RecordError("there are no records to convert")
    return DecisionArrays(*map(np.concatenate, zip(*games, strict=True)))


def _decisions(record: Record, number: int, layout: Encoding, reward: RewardLike) -> DecisionArrays:
    rewards = np.zeros((len(record.actions), record.rules.players))
    seen, kept = [], []
    for index, (game, action) in enumerate(record.positions()):
        if index not in record.fined:
            seen.append(game.view(game.to_move))
            kept.append(index)
        rewards[index] = game.step(action, reward, "penalize")[0]
    if record.actions and record.result.forfeited_by is not None and isinstance(reward, str):
        rewards[-1] += np.subtract(record.replay(0).rewards(reward), game.rewards(reward))
    to_come = rewards[::-1].cumsum(axis=0)[::-1]

    views = Views.concatenate(seen) if seen else None
    seats = views.seats if views else np.empty(0, np.int64)
    return DecisionArrays(
        layout(views) if views else np.empty((0, layout.size), layout.dtype),
        views.mask if views else np.empty((0, ACTION_COUNT), np.bool_),
        np.array([action_id(record.actions[index]) for index in kept], np.int64),
        to_come[np.array(kept, np.int64), seats].astype(np.float32),
        seats,
        np.full(len(kept), number),
    )
