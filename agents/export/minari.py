"""Records as a Minari dataset, for offline learning."""

from __future__ import annotations

import dataclasses
import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

import bezique_env as bz
from bezique_env.envs.common import ObservationForm, or_pass
from bezique_env.envs.one_seat import name_of_reward
from bezique_env.errors import require
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.rewards import RewardLike, checked_reward
from bezique_env.records import Record
from bezique_env.records.files import each_record

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec
    from minari import MinariDataset
    from minari.data_collector import EpisodeBuffer

FORMAT, VERSION = "bezique-minari", 1
_EPISODES_AT_ONCE = 200  # bounds the memory


def to_minari(
    records: Record | Iterable[Record],
    dataset_id: str,
    encoding: EncodingLike = "planes",
    reward: RewardLike = "points",
    observation: str = "flat",
    players: str | Collection[str] | None = None,
    **metadata: Any,
) -> MinariDataset:
    """Write games as a local Minari dataset, and return it.

    Each seat of each game is an episode, as `Bezique-v0` would have given it. The infos are
    `action_mask`, `illegal` and `seat`. An unfinished game is truncated.

    Args:
        records: one or many, all under the same rules and kind of episode.
        dataset_id: as in `bezique/heuristic-v0`. Minari keeps it under `MINARI_DATASETS_PATH`.
        encoding: a name, or a function of `Views`.
        reward: `points`, `win`, or a function of a `Transition`.
        observation: `flat`, or `dict` for one that holds the mask too.
        players: the names of those whose episodes are kept; by default all.
        metadata: passed to `minari.create_dataset_from_buffers`, such as `author`.
    """
    require("minari", "minari", "h5py", "PIL")
    import minari
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (ValueError, TypeError):
        raise bz.BeziqueError(
            f"a dataset's id is like bezique/mine-v0, not {dataset_id!r}"
        ) from None
    if get_dataset_path(dataset_id).exists():
        raise bz.BeziqueError(f"the dataset {dataset_id} already exists: raise its version")
    games, reward = each_record(records), checked_reward(reward)
    if (first := next(games, None)) is None:
        raise bz.RecordError("there are no records to convert")
    form = ObservationForm(observation, bz.encoding(encoding, first.rules))
    names = [players] if isinstance(players, str) else players
    episodes = _episodes(chain([first], games), first, form, reward, names)
    if not (some := list(islice(episodes, _EPISODES_AT_ONCE))):
        raise bz.RecordError(f"no move was made by {'anybody' if names is None else list(names)}")

    settings = {
        "env": _spec(first, form, reward),
        "observation_space": form.space(),
        "action_space": gymnasium.spaces.Discrete(len(bz.ACTIONS)),
        "description": f"Bezique, {first.rules.name}: a seat's game an episode.",
    }
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is (set to )?None")  # all of it is optional
            dataset = minari.create_dataset_from_buffers(dataset_id, some, **settings | metadata)
        while some := list(islice(episodes, _EPISODES_AT_ONCE)):
            dataset.update_dataset_from_buffer(some)
        dataset.storage.update_metadata({"bezique": _about(first, form, reward)})
    except BaseException:  # half a dataset would pass for a whole one
        shutil.rmtree(get_dataset_path(dataset_id), ignore_errors=True)
        raise
    return minari.load_dataset(dataset_id)


def _about(record: Record, form: ObservationForm, reward: RewardLike) -> dict[str, str | int]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "rules": record.rules.name,
        "episode": record.episode,
        "encoding": form.encoding.name,
        "encoding_version": form.encoding.version,
        "reward": name_of_reward(reward),
    }


def _spec(record: Record, form: ObservationForm, reward: RewardLike) -> EnvSpec | None:
    """What `recover_environment` makes. It is stored as JSON, so it can hold no function."""
    if callable(reward) or not form.encoding.built_in:
        return None
    settings = {
        "rules": record.rules.name,
        "episode": record.episode,
        "reward": reward,
        "encoding": form.encoding.name,
        "observation": form.name,
    }
    return dataclasses.replace(gymnasium.spec("Bezique-v0"), kwargs=settings)


def _episodes(
    records: Iterable[Record],
    first: Record,
    form: ObservationForm,
    reward: RewardLike,
    names: Collection[str] | None,
) -> Iterator[EpisodeBuffer]:
    for number, record in enumerate(records):
        if (record.rules, record.episode) != (first.rules, first.episode):
            raise bz.RecordError(
                f"record {number} is a {record.episode} of {record.rules.name}, and the first a "
                f"{first.episode} of {first.rules.name}: convert them separately"
            )
        seats = [seat for seat, name in enumerate(record.players) if names is None or name in names]
        if seats and record.actions:
            yield from _episodes_of(record, seats, form, reward)


def _episodes_of(
    record: Record, seats: list[int], form: ObservationForm, reward: RewardLike
) -> Iterator[EpisodeBuffer]:
    from minari.data_collector import EpisodeBuffer

    views, earned = [], np.zeros((len(record.actions), record.rules.players))
    for index, (game, action) in enumerate(record.positions()):
        views.append(game.view(game.to_move))
        earned[index] = game.step(action, reward, "penalize")[0]
    end = record.replay(0)
    if end.forfeited_by is not None and isinstance(reward, str):
        earned[-1] += np.subtract(end.rewards(reward), game.rewards(reward))
    for seat in seats:
        if not (moves := [index for index, view in enumerate(views) if view.seat == seat]):
            continue
        seen = bz.Views.concatenate([*(views[index] for index in moves), end.view(seat)])
        is_last = np.arange(len(moves)) == len(moves) - 1
        yield EpisodeBuffer(
            observations=form(form.encoding(seen), or_pass(seen.mask)),
            actions=[bz.action_id(record.actions[index]) for index in moves],
            # What it earned before its first move comes with that move, as in the environment.
            rewards=np.add.reduceat(earned[:, seat], [0, *moves[1:]]).tolist(),
            terminations=(is_last & end.over).tolist(),
            truncations=(is_last & (not end.over)).tolist(),
            infos={
                "action_mask": seen.mask.astype(np.int8),
                "illegal": np.array([0, *(index in record.fined for index in moves)]),
                "seat": seen.seats,
            },
        )
