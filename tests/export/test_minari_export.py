import dataclasses
import os
import shutil
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest

import bezique_env as bz
from agents.export import minari as exporting
from agents.export import to_minari
from bezique_env.records import Record


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.setattr(exporting, "_EPISODES_AT_ONCE", 2)


def first_legal(view):
    return view.legal[0]


def recorded(rules="mini", seed=0, moves=10**6):
    game = bz.Game(rules, seed, episode="deal")
    for _ in range(moves):
        if game.over:
            break
        game.play(game.legal()[0])
    return Record.from_game(game, [f"bot {seat}" for seat in range(game.rules.players)])


@pytest.mark.parametrize(
    ("rules", "form"),
    [("two_player:hand_size=7,values.bezique=60", "flat"), ("partnership", "dict")],
)
def test_an_episode_is_what_the_recovered_environment_gives(rules, form):
    records = [recorded(rules, seed) for seed in range(3)]
    to_minari(iter(records), "bezique/test-v0", observation=form, players="bot 1")
    dataset = minari.load_dataset("bezique/test-v0")
    assert dataset.total_episodes == 3
    env = dataset.recover_environment(opponent=first_legal)
    assert env.observation_space == dataset.observation_space
    for record, episode in zip(records, dataset.iterate_episodes(), strict=True):
        seen, info = env.reset(
            options={"deck": record.decks[0], "dealer": record.dealer, "seat": 1}
        )
        steps = [(seen, 0, False, False, info), *map(env.step, episode.actions)]
        observations, rewards, terminations, _, infos = zip(*steps, strict=True)
        stacked = gym.vector.utils.create_empty_array(env.observation_space, len(steps))
        stacked = gym.vector.utils.concatenate(env.observation_space, observations, stacked)
        np.testing.assert_equal(dict(stacked) if form == "dict" else stacked, episode.observations)
        np.testing.assert_allclose(episode.rewards, rewards[1:], atol=1e-6)
        assert episode.terminations.tolist() == list(terminations[1:])
        assert np.array_equal(episode.infos["action_mask"], [one["action_mask"] for one in infos])


def test_the_stored_sample_is_what_an_export_gives_today(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "formats" / "minari_1", tmp_path / "sample-v0")
    stored = minari.load_dataset("sample-v0")
    fresh = to_minari(recorded(), "fresh-v0", encoding="history", players="bot 0")
    assert stored.storage.metadata["bezique"] == fresh.storage.metadata["bezique"]
    assert stored.recover_environment().observation_space == fresh.observation_space
    np.testing.assert_equal(dataclasses.asdict(stored[0]), dataclasses.asdict(fresh[0]))


def test_unfinished_fined_and_forfeited_games():
    game = bz.Game("mini", 0, episode="deal", dealer=1)
    game.play_or_fine("pass")
    game.forfeit(1)
    cut, _, lost = to_minari([recorded(moves=3), Record.from_game(game)], "odd-v0", reward="win")
    assert (cut.truncations[-1], cut.terminations.any()) == (True, False)
    assert (lost.rewards.tolist(), lost.infos["illegal"].tolist()) == ([1], [0, 1])


def test_a_users_encoding_and_reward():
    def seat(views):
        return views.seats[:, None]

    dataset = to_minari(
        recorded(), "own-v0", encoding=seat, reward=lambda move: move.points * 0 + 1
    )
    assert [set(episode.observations.ravel()) for episode in dataset] == [{0}, {1}]
    assert dataset[0].rewards.sum() == len(recorded().actions)


def test_a_refused_export_leaves_no_dataset_and_harms_none():
    good = recorded()
    to_minari(good, "kept-v0")
    broken = dataclasses.replace(good, actions=("pass",))
    for records, name, options, message in [
        (good, "kept-v0", {}, "already exists"),
        (good, "../new", {}, "is like"),
        ([], "new-v0", {}, "no records"),
        (good, "new-v0", {"players": ["nobody"]}, "no move"),
        ([good, good, recorded("two_player")], "new-v0", {}, "separately"),
        ([good, good, broken], "new-v0", {}, "pass"),
    ]:
        with pytest.raises(bz.BeziqueError, match=message):
            to_minari(records, name, **options)
    assert list(minari.list_local_datasets()) == ["kept-v0"]
    assert minari.load_dataset("kept-v0").total_episodes == 2


@pytest.mark.parametrize("kind", [list, iter])
def test_a_misspelt_player_is_refused_beside_a_right_one(kind, tmp_path):
    games = [dataclasses.replace(recorded(seed=n), players=("ann", "bob")) for n in range(5)]
    with pytest.raises(bz.RecordError, match="'bbo': did you mean 'bob'"):
        to_minari(kind(games), "club/new-v0", players=["ann", "bbo"])
    assert not list(tmp_path.iterdir())


def test_a_relative_folder_serves_and_never_shows_half_a_dataset(tmp_path, monkeypatch):
    def games():
        for seed in (0, 1, 2, 2):
            assert not minari.list_local_datasets()
            yield recorded(seed=seed)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "sets")
    with pytest.warns(UserWarning, match="1 only repeat"):
        dataset = to_minari(games(), "club/near-v0")
    assert len(list(dataset)) == 8 and dataset.id == "club/near-v0"
    assert list(minari.list_local_datasets()) == ["club/near-v0"]
    assert minari.namespace.list_local_namespaces() == ["club"]
    assert (os.environ["MINARI_DATASETS_PATH"], os.listdir("sets")) == ("sets", ["club"])
