"""Records: exact replays, checked reading, and files that survive a killed writer."""

import gzip
import json
import random
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from playing import played, seen_by
from presets import PRESETS

import bezique_env as bz
from bezique_env import records
from bezique_env.records import Record


@pytest.fixture(scope="module")
def games():
    return [Record.from_game(played("mini", n), ["Zoë", "<b>"], {"Seed": n}) for n in range(3)]


def text_of(games):
    return "".join(record.to_line() + "\n" for record in games)


def careless(preset, seed, moves, **options):
    game, rng = bz.Game(preset, seed, **options), random.Random(seed)
    while moves and not game.over:
        game.play_or_fine(rng.choice(game.legal() if rng.random() < 0.9 else bz.ACTIONS))
        moves -= 1
    return game


@pytest.mark.parametrize("draw", ["order", "seat"])
@pytest.mark.parametrize("preset", PRESETS)
def test_a_match_with_fines_replays_exactly_under_any_seed(preset, draw, tmp_path):
    game = careless(preset, 1, moves=10_000, draw=draw)
    record = Record.from_game(game)
    assert records.write(tmp_path / "games.jsonl", [record]) == 1
    assert list(records.read(tmp_path / "games.jsonl")) == [record]
    replayed = record.replay(seed=99)
    assert seen_by(replayed, 0) == seen_by(game, 0)
    assert Record.from_game(replayed) == record


def test_positions_are_the_games_before_each_move():
    game, expected = bz.Game("two_player", 2, draw="seat"), []
    while game.deal_number < 2:
        expected.append((seen_by(game, game.to_move), game.legal()[0]))
        game.play(game.legal()[0])
    positions = list(Record.from_game(game).positions())
    assert [(seen_by(before, before.to_move), action) for before, action in positions] == expected


def test_an_unfinished_game_can_be_resumed_and_recorded_again():
    game = played("two_player", 3, moves=90)
    saved = Record.from_line(Record.from_game(game).to_line())
    endings = [saved.replay(seed) for seed in (3, 4)]
    for each in (game, *endings):
        while not each.over:
            each.play(each.legal()[0])
    whole, same_seed, other_seed = map(Record.from_game, (game, *endings))
    assert whole == same_seed and not saved.result.over
    assert other_seed.decks[:2] == saved.decks and other_seed.decks[2] != whole.decks[2]


@pytest.mark.parametrize("moves", [0, 20])
def test_a_forfeit_is_recorded(moves):
    game = played("partnership", 0, moves=moves)
    game.forfeit(3)
    record = Record.from_line(Record.from_game(game).to_line())
    assert (record.replay().forfeited_by, record.replay().winner) == (1, 0)
    arrays = records.to_arrays(record, reward="win")
    assert arrays.returns.tolist() == [(1, -1)[seat % 2] for seat in arrays.seats]
    assert len(arrays.returns) == moves


def test_only_games_from_a_deal_can_be_recorded():
    batch = bz.Batch("two_player", 1, seed=0, draw="seat")
    batch.reset()
    assert Record.from_game(batch.game(0)).replay().hand(0) == batch.game(0).hand(0)
    batch.step(batch.random_actions())
    position = bz.Game.from_position("mini", ["AS", "KS"])
    for game in (batch.game(0), position, bz.Game().view(0).sample(0)):
        with pytest.raises(bz.RecordError, match="did not start from a deal"):
            Record.from_game(game)
    with pytest.raises(bz.RecordError, match="waiting for a card"):
        Record.from_game(bz.Game(draw="outside"))
    with pytest.raises(bz.RecordError, match="2 names"):
        Record.from_game(bz.Game(), players="ab")
    with pytest.raises(bz.RecordError, match="fit for JSON"):
        Record.from_game(bz.Game(), notes={"when": object()})


def test_the_stored_sample_of_format_1_still_opens():
    sample = records.read(Path(__file__).parents[1] / "formats" / "records_1.jsonl")
    assert [(r.rules.name, r.result.over, bool(r.fined)) for r in sample] == [
        ("mini", True, False),
        ("classic:target=200", True, True),
        ("rubicon", False, False),
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode("utf-8-sig")),
        lambda text: ("\n" + text.replace("\n", " \r\n\r\n")).encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: b"".join(line.encode("utf-8-sig") for line in text.splitlines(True)),
        lambda text: text.replace("QS", "q♠").replace("mini", "Mini").encode(),
        lambda text: text.replace('"actions"', '"Actions"').replace("\\u00eb", "ë").encode(),
    ],
)
def test_files_saved_in_other_ways_read_and_append_the_same(saved, games, tmp_path):
    path = tmp_path / "games.jsonl"
    path.write_bytes(saved(text_of(games)))
    assert list(records.read(path)) == games
    records.write(path, games[0], append=True)
    assert list(records.read(path)) == [*games, games[0]]


def first_move(name):
    return lambda data: {"actions": " ".join([name(data), *data["actions"].split()[1:]])}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (first_move(lambda data: "7H"), "move 1: 7H is illegal: seat . does not hold 7H"),
        (first_move(lambda data: "ZZ"), "move 1: 'ZZ' is not an action"),
        (first_move(lambda data: data["actions"][:2] + "!"), "move 1: .* but it is legal"),
        (lambda data: {"actions": data["actions"] + " AS"}, r"move \d+: the game is over"),
        (lambda data: {"actions": data["actions"][:-3]}, "has over true, but the moves give false"),
        (lambda data: {"result": {**data["result"], "scores": [1, 2]}}, r"has scores \[1, 2\]"),
        (lambda data: {"result": {**data["result"], "forfeited_by": 0}}, "has forfeited_by 0"),
        (lambda data: {"result": {**data["result"], "forfeited_by": 9}}, "from 0 to 1"),
        (lambda data: {"result": {}}, "the result lacks 'over'"),
        (lambda data: {"decks": [data["decks"][0][3:]]}, "deck 1: the deck must be the 8 cards"),
        (lambda data: {"decks": data["decks"] * 2}, "2 decks, but the moves stop in deal 1"),
        (lambda data: {"rules": "mini:target=500"}, "deal 2 begins, but has no deck"),
        (lambda data: {"rules": "house.toml"}, "unknown preset"),
        (lambda data: {"version": 2, "novelty": 1}, "format 2: upgrade"),
        (lambda data: {"player": []}, "did you mean 'players'"),
    ],
)
def test_a_bad_line_is_reported_by_number_move_and_cause(change, message, games, tmp_path):
    data, path = json.loads(games[1].to_line()), tmp_path / "games.jsonl"
    path.write_text(f"{games[0].to_line()}\n\n{json.dumps(data | change(data))}\n{text_of(games)}")
    reader = records.read(path)
    assert next(reader) == games[0]
    with pytest.raises(bz.RecordError, match=f"games.jsonl, line 3: .*{message}"):
        next(reader)
    with pytest.warns(UserWarning, match="line 3 is skipped"):
        assert list(records.read(path, skip_bad=True)) == [games[0], *games]


def test_a_value_of_the_wrong_type_is_always_a_record_error(games):
    data = json.loads(games[0].to_line())
    for junk in ([[]], [7], -1, 1.5, "x", {"x": []}):
        spoiled = [data | {key: junk} for key in data.keys() - {"notes"}]
        spoiled += [data | {"result": data["result"] | {key: junk}} for key in data["result"]]
        for bad in (junk, *spoiled):
            with pytest.raises(bz.RecordError):
                Record.from_line(json.dumps(bad)).replay()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"version": 1, "ru\n{}\n', "line 1: not valid JSON"),
        (b"seat,move\n", "line 1: not valid JSON"),
        (b'{\n  "version": 1\n}\n', "line 1: .*on one line"),
        (b'{"players": ["Zo\xeb"]}\n', "line 1: not UTF-8"),
        (gzip.compress(b"", mtime=0)[:10] + b"\xff" * 30, "gzip data is damaged"),
    ],
)
def test_other_files_are_refused(data, message, tmp_path):
    (tmp_path / "other").write_bytes(data)
    with pytest.raises(bz.RecordError, match=message):
        list(records.read(tmp_path / "other"))


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_a_cut_anywhere_in_the_last_write_costs_only_its_line(name, games, tmp_path):
    path = tmp_path / name
    records.write(path, games[0])
    first_write = path.stat().st_size
    records.write(path, games[1], append=True)
    whole = path.read_bytes()
    for size in range(first_write + 1, len(whole)):
        path.write_bytes(whole[:size])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            kept = list(records.read(path))
            assert kept == games[:2] or (kept == games[:1] and "cut off" in str(caught[0].message))
            if size % 16 and first_write + 3 < size < len(whole) - 24:
                continue  # appending is slower, so the middle is only sampled
            records.write(path, games[2], append=True)
        with warnings.catch_warnings(action="error"):
            assert list(records.read(path)) == [*kept, games[2]]


def test_a_cut_inside_one_gzip_stream_keeps_the_lines_before_it(games, tmp_path):
    path = tmp_path / "games.gz"
    path.write_bytes(gzip.compress(text_of(games * 20).encode(), compresslevel=0)[:-50])
    with pytest.warns(UserWarning, match="cut off after line 59"):
        assert list(records.read(path)) == (games * 20)[:-1]


def test_nothing_is_overwritten_by_surprise(games, tmp_path):
    path, other = tmp_path / "games.jsonl.gz", tmp_path / "essay.json"
    records.write(path, games)
    other.write_text(essay := '{\n"title": "My essay"\n}\n')

    def failing():
        yield games[0]
        raise KeyboardInterrupt

    with pytest.raises(bz.RecordError, match="exists"):
        records.write(path, games[:1])
    with pytest.raises(KeyboardInterrupt):
        records.write(path, failing(), overwrite=True)
    with pytest.raises(bz.RecordError, match="not Game"):
        records.write(path, [games[0], bz.Game()], append=True)
    with pytest.raises(bz.RecordError, match="not a game record"):
        records.write(other, games, append=True)
    with pytest.raises(bz.RecordError, match="No such file"):
        records.read(tmp_path / "missing.jsonl")
    assert gzip.decompress(path.read_bytes()).decode() == text_of(games)
    assert other.read_text() == essay and len(list(tmp_path.iterdir())) == 2
    records.write(path, (r for r in records.read(path) if r != games[1]), overwrite=True)
    assert list(records.read(path)) == games[::2]


@pytest.mark.parametrize("encoding", ["planes", "features"])
@pytest.mark.parametrize("preset", ["three_player", "partnership", "rubicon"])
def test_arrays_hold_what_each_mover_saw_and_went_on_to_earn(preset, encoding):
    stored = [Record.from_game(careless(preset, seed, 1000, episode="deal")) for seed in (0, 1)]
    arrays = records.to_arrays(iter(stored), encoding)
    rows = iter(zip(*arrays, strict=True))
    for number, record in enumerate(stored):
        assert record.fined
        for index, (game, action) in enumerate(record.positions()):
            if index not in record.fined:
                observation, mask, chosen, earned, seat, source = next(rows)
                view, side = game.view(game.to_move), game.rules.side_of(game.to_move)
                assert (seat, source, bz.ACTIONS[chosen]) == (game.to_move, number, action)
                assert np.array_equal(observation, view.encode(encoding))
                assert np.array_equal(mask, view.mask)
                so_far = game.margins[side] if index else 0  # the opening score is paid with move 1
                assert earned * 100 == pytest.approx(record.result.margins[side] - so_far, abs=0.01)
    assert next(rows, None) is None


def test_arrays_take_a_users_encoding_and_reward():
    def choices(views):
        return views.mask.sum(axis=1, keepdims=True) / 2

    record = Record.from_game(played("partnership", 0, moves=30))
    arrays = records.to_arrays(record, choices, lambda move: np.ones_like(move.points))
    assert arrays.observations.tolist() == [[len(g.legal()) / 2] for g, _ in record.positions()]
    assert arrays.returns.tolist() == list(range(30, 0, -1))


def test_arrays_need_games_of_one_shape(games):
    with pytest.raises(bz.RecordError, match="no records"):
        records.to_arrays([])
    with pytest.raises(bz.RecordError, match="record 1 has 3 players"):
        records.to_arrays([games[0], Record.from_game(played("three_player", 0, moves=3))])


def test_a_walk_is_one_game_that_ends_finished():
    game = played("partnership", 0, moves=20)
    game.forfeit(3)
    record = Record.from_game(game)
    steps = [(id(one), one.over, action) for one, action in record.walk()]
    assert [step[1:] for step in steps] == [*((False, a) for a in record.actions), (True, None)]
    assert len({step[0] for step in steps}) == 1


def test_a_matchs_deals_add_up_to_it():
    game = careless("three_player", 1, moves=330)
    game.forfeit(2)
    match = Record.from_game(game, ["a", "b", "c"])
    deals = list(match.deals())
    assert [deal.result.forfeited_by for deal in deals] == [None, None, None, 2]
    assert tuple(action for deal in deals for action in deal.actions) == match.actions
    assert np.sum([deal.result.scores for deal in deals], axis=0).tolist() == game.scores
    assert sum(len(deal.fined) for deal in deals) == len(match.fined) > 0


def test_a_line_past_the_limit_is_refused_without_being_held(games, tmp_path):
    path, block = tmp_path / "games.gz", gzip.compress(b"x" * 2_000_000)
    path.write_bytes(block * 50 + gzip.compress(b"\n" + text_of(games).encode()))
    tracemalloc.start()
    try:
        with pytest.raises(bz.RecordError, match=r"line 1: .* at most 16,000,000 characters"):
            list(records.read(path))
        with pytest.warns(UserWarning, match="line 1 is skipped"):
            assert list(records.read(path, skip_bad=True)) == games
        assert tracemalloc.get_traced_memory()[1] < 50_000_000  # half of the line
    finally:
        tracemalloc.stop()
    with pytest.raises(bz.RecordError, match="1,000,000 lists"):
        Record.from_line("[" + "[]," * 1_000_000 + "[]]")


def test_nothing_is_written_that_could_not_be_read(games, tmp_path):
    records.write(path := tmp_path / "games.jsonl", games)
    heavy = Record.from_game(bz.Game(), notes={"log": "x" * 16_000_000})
    with pytest.raises(bz.RecordError, match="at most"):
        records.write(path, heavy, append=True)
    assert list(records.read(path)) == games


def test_a_tilde_is_the_home_folder(games, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))  # on Windows
    monkeypatch.chdir(tmp_path)
    records.write("~/games.jsonl", games)
    assert list(records.read("~/games.jsonl")) == games
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


def test_a_new_file_is_whole_or_absent_and_an_append_keeps_its_games(games, tmp_path):
    def stopped():
        yield games[0]
        raise KeyboardInterrupt

    def overtaken():
        yield games[0]
        path.write_text("another program's")

    path = tmp_path / "games.jsonl"
    with pytest.raises(KeyboardInterrupt):
        records.write(path, stopped())
    assert not list(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt):
        records.write(path, stopped(), append=True)
    assert list(records.read(path)) == games[:1]
    path.unlink()
    with pytest.raises(bz.RecordError, match="exists"):
        records.write(path, overtaken())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["another program's"]


def test_each_game_counts_once():
    def after(moves, seed=0, pick=0, players=("ann", "bo"), loser=None):
        game = bz.Game("mini", seed)
        while moves and not game.over:
            game.play(game.legal()[pick])
            moves -= 1
        if loser is not None:
            game.forfeit(loser)
        return Record.from_game(game, players, {"saved with": moves})

    whole, abandoned = after(99), after(3, seed=1)
    others = [after(99, pick=-1), after(99, players=("bo", "ann")), after(0, loser=1)]
    given = [after(2), abandoned, whole, after(98), *others, after(0, seed=2), after(2, seed=1)]
    assert records.distinct(iter(given)) == [abandoned, whole, *others]
    assert records.distinct(given, unfinished=False) == [whole, *others]
    with pytest.warns(UserWarning, match="of 9 records, 3 only repeat"):
        assert set(records.to_arrays(given).games) == {0, 1, 2, 3, 4, 5, 8}
    with warnings.catch_warnings(action="error"):
        records.to_arrays(records.distinct(given))
