"""Records as a Minari dataset, for offline learning."""

from __future__ import annotations

import dataclasses
import os
import tempfile
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

import bezique_env as bz
from bezique_env.envs.common import ObservationForm, or_pass
from bezique_env.envs.one_seat import name_of_reward
from bezique_env.errors import did_you_mean, require
from bezique_env.files import move
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.rewards import RewardLike, checked_reward
from bezique_env.records import Record
from bezique_env.records.copies import warning_of_copies
from bezique_env.records.files import each_record

if TYPE_CHECKING:
    from gymnasium.envs.registration import EnvSpec
    from minari import MinariDataset
    from minari.data_collector import EpisodeBuffer

FORMAT, VERSION = "bezique-minari", 1
_ROOT = "MINARI_DATASETS_PATH"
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
    `action_mask`, `illegal` and `seat`. An unfinished game is truncated. Copies of a game are
    converted too, with a warning. The dataset appears only once it is whole.

    Args:
        records: one or many, all under the same rules and kind of episode.
        dataset_id: as in `bezique/heuristic-v0`. Minari keeps it under `MINARI_DATASETS_PATH`.
        encoding: a name, or a function of `Views`.
        reward: `points`, `win`, or a function of a `Transition`.
        observation: `flat`, or `dict` for one that holds the mask too.
        players: the names of those whose episodes are kept; by default all. Each must be in a game.
        metadata: passed to `minari.create_dataset_from_buffers`, such as `author`.
    """
    require("minari", "minari", "h5py", "PIL")
    import minari
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.namespace import create_namespace, list_local_namespaces
    from minari.storage import get_dataset_path

    try:
        namespace = parse_dataset_id(dataset_id)[0]
    except (ValueError, TypeError):
        raise bz.BeziqueError(
            f"a dataset's id is like bezique/mine-v0, not {dataset_id!r}"
        ) from None
    root = get_dataset_path().absolute()  # Minari itself fails with a relative one
    if (root / dataset_id).exists():
        raise bz.BeziqueError(f"the dataset {dataset_id} already exists: raise its version")
    games, reward = each_record(records), checked_reward(reward)
    if (first := next(games, None)) is None:
        raise bz.RecordError("there are no records to convert")
    form = ObservationForm(observation, bz.encoding(encoding, first.rules))
    names = [players] if isinstance(players, str) else players
    if isinstance(records, list | tuple):  # a stream can be checked only at its end
        _check_names(names, {name: None for record in records for name in record.players})
    episodes = _episodes(warning_of_copies(chain([first], games)), first, form, reward, names)
    if not (some := list(islice(episodes, _EPISODES_AT_ONCE))):
        raise bz.RecordError(f"no move was made by {'anybody' if names is None else list(names)}")

    settings = {
        "env": _spec(first, form, reward),
        "observation_space": form.space(),
        "action_space": gymnasium.spaces.Discrete(len(bz.ACTIONS)),
        "description": f"Bezique, {first.rules.name}: a seat's game an episode.",
    }
    # Half a dataset would pass for a whole one, so it is made where Minari does not look.
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=root) as draft:
        with _datasets_in(Path(draft)), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* is (set to )?None")  # all of it is optional
            dataset = minari.create_dataset_from_buffers(dataset_id, some, **settings | metadata)
        while some := list(islice(episodes, _EPISODES_AT_ONCE)):
            dataset.update_dataset_from_buffer(some)
        dataset.storage.update_metadata({"bezique": _about(first, form, reward)})
        with _datasets_in(root):
            if namespace is not None and namespace not in list_local_namespaces():
                create_namespace(namespace)
            move(Path(draft, dataset_id), root / dataset_id)
            return minari.load_dataset(dataset_id)


@contextmanager
def _datasets_in(folder: Path) -> Iterator[None]:
    """The environment is the only way to tell Minari where to work."""
    usual = os.environ.get(_ROOT)
    os.environ[_ROOT] = str(folder)
    try:
        yield
    finally:
        if usual is None:
            del os.environ[_ROOT]
        else:
            os.environ[_ROOT] = usual


def _check_names(wanted: Collection[str] | None, present: Collection[str]) -> None:
    for name in wanted or ():
        if name not in present:
            raise bz.RecordError(f"no move was made by {name!r}: {did_you_mean(name, present)}")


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
    present: dict[str, None] = {}
    for number, record in enumerate(records):
        present |= dict.fromkeys(record.players)
        if (record.rules, record.episode) != (first.rules, first.episode):
            raise bz.RecordError(
                f"record {number} is a {record.episode} of {record.rules.name}, and the first a "
                f"{first.episode} of {first.rules.name}: convert them separately"
            )
        seats = [seat for seat, name in enumerate(record.players) if names is None or name in names]
        if seats and record.actions:
            yield from _episodes_of(record, seats, form, reward)
    _check_names(names, present)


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
