"""Records as arrays, for imitation and offline learning."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bezique_env.core.layout import OVER, Array
from bezique_env.errors import RecordError
from bezique_env.game import encodings
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.rewards import RewardLike, Transition, checked_reward, shaped
from bezique_env.game.view import Views
from bezique_env.observations.encodings import Encoding
from bezique_env.records.copies import warning_of_copies
from bezique_env.records.files import each_record
from bezique_env.records.record import Record
from bezique_env.records.replaying import FINED
from bezique_env.rules import Rules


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
    moves, before, after, earned, forfeit = record.replayed(views=2 if callable(reward) else 1)
    views, actions = Views.from_records(record.rules, before), moves % FINED
    seats = views.seats
    if not callable(reward):
        kind = ("points", "win").index(reward)
        rewards = earned[kind]
        if forfeit is not None:
            rewards[-1] += forfeit[kind]
    elif len(moves):
        later = Views(views.rules, views.specs, after, views.origin, views.rows, views.episodes)
        done, given = after["table"]["phase"] == OVER, views.select(slice(None))
        rewards = shaped(
            reward, Transition(given, actions.copy(), later, views.seats, done, *earned)
        )
    else:
        rewards = earned[0]
    returns = rewards[::-1].cumsum(axis=0)[::-1][views.rows, seats].astype(np.float32)
    if record.fined:
        kept = moves < FINED
        views, actions, returns, seats = (
            views.select(kept),
            actions[kept],
            returns[kept],
            seats[kept],
        )
    return DecisionArrays(
        layout(views), views.mask, actions, returns, seats, np.full(len(seats), number)
    )
