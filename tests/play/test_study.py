"""`bezique study`."""

import gzip
import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from watched_games import wander

import bezique_env as bz
from agents._app.cli import main
from agents._app.play.saved_game import Seating
from bezique_env import records
from bezique_env.records import Record


def save(folder, game, name, visitor, seat=0, hints=(), agent="greedy", version=1, number=None):
    players = [name if other == seat else agent for other in range(game.rules.players)]
    note = {"play": asdict(Seating(agent, seat, None, hints, visitor, version, number=number))}
    path = folder / f"{len(list(folder.iterdir()))}.jsonl"
    records.write(path, Record.from_game(game, players, note))


def study(capsys, *paths):
    assert main(["study", *map(str, paths), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["groups"]


def test_the_lead_is_the_peoples_sides_with_students_interval(tmp_path, capsys):
    leads = []
    for number in range(6):
        game, seat = wander(bz.Game("partnership", number, episode="deal")), number % 4
        save(tmp_path, game, "Ann\x1b", f"visitor {number % 3}", seat)
        leads.append(game.scores[seat % 2] - game.scores[1 - seat % 2])
    [group] = study(capsys, tmp_path, tmp_path / "0.jsonl")
    by_person = np.reshape(leads, (2, 3)).mean(axis=0)
    for lead, samples, t in (
        (group["lead"], leads, 2.571),
        (group["lead_by_person"], by_person, 4.303),
    ):
        half = t * np.std(samples, ddof=1) / len(samples) ** 0.5
        assert lead["mean"] == pytest.approx(np.mean(leads))
        assert lead["high"] - lead["mean"] == pytest.approx(half, rel=0.01)
    assert [person["deals"] for person in group["people"]] == [2, 2, 2]
    assert main(["study", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert "Ann? (2)" in out and f"as one sample: {np.mean(leads):+.0f} (" in out


def test_an_abandoned_matchs_finished_deals_count_but_not_hinted_ones(tmp_path, capsys):
    game, ends = bz.Game("mini:target=5000", 1), []
    while game.deal_number < 2:
        game.play(game.legal()[0])
        ends.append((game.deal_number, game.scores))
    second = [deal for deal, _ in ends].index(1) + 1
    save(tmp_path, wander(game, 3), "Ann", "a", hints=(second,))
    save(tmp_path, bz.Game("mini"), "Bob", "b", agent="random")
    hinted, unplayed = sorted(study(capsys, tmp_path), key=lambda group: group["agent"])
    ours, theirs = ends[second - 1][1]
    assert (hinted["deals"], hinted["hinted"], hinted["unfinished"]) == (1, 1, 1)
    assert hinted["lead"] == {"mean": ours - theirs, "low": None, "high": None}
    assert (unplayed["lead"], unplayed["unfinished"]) == (None, 0)


def test_an_agents_versions_are_kept_apart(tmp_path, capsys):
    for seed, version in enumerate((2, 1, None, 2)):
        save(
            tmp_path, wander(bz.Game("mini", seed)), "Ann", "a", agent="pretrained", version=version
        )
    groups = study(capsys, tmp_path)
    assert [(one["agent_version"], one["deals"]) for one in groups] == [(1, 1), (2, 2), (None, 1)]


def printed(capsys, folder):
    assert main(["study", str(folder)]) == 0
    return capsys.readouterr()


def test_a_copy_of_a_game_is_not_another_game(tmp_path, capsys):
    game = bz.Game("mini:target=5000", 1)
    for moves in (0, 3, 12):  # each is an earlier copy of the next
        save(tmp_path, wander(game, moves), "Ann", "a")
    save(tmp_path, wander(game, 15), "Ann", "a")
    whole = tmp_path / "3.jsonl"
    [alone] = study(capsys, whole)
    for name in ("3.jsonl.bak", "3.jsonl~", "3 (1).jsonl", "3 - Copy.JSONL"):
        shutil.copy(whole, tmp_path / name)
    (tmp_path / "3.jsonl.gz").write_bytes(gzip.compress(whole.read_bytes()))
    (tmp_path / "3.jsonl.txt").write_text("notes")
    [group] = study(capsys, tmp_path)
    assert alone["deals"] == game.deal_number > 1
    assert group == {**alone, "copies": 6, "people": [{**alone["people"][0], "copies": 6}]}
    assert "copies of games that are counted: 6" in printed(capsys, tmp_path).out


def test_games_that_only_look_alike_all_count(tmp_path, capsys):
    for visitor, number, seed in (("a", 1, 0), ("a", 2, 0), ("b", 1, 0), ("b", 1, 1)):
        save(tmp_path, wander(bz.Game("mini", 0), seed=seed), "Ann", visitor, number=number)
    [group] = study(capsys, tmp_path)
    assert (group["deals"], group["copies"]) == (4, 0)


def test_abandoned_deals_come_before_the_figures(tmp_path, capsys):
    save(tmp_path, wander(bz.Game("mini", 0)), "Ann", "a")
    save(tmp_path, left := wander(bz.Game(seed=1), 30), "Ann", "a", seat=1)
    save(tmp_path, bz.Game(seed=2), "Bob", "b")
    lead = left.scores[1] - left.scores[0]
    _, group = study(capsys, tmp_path)
    assert (group["unfinished"], group["unfinished_lead"], group["unplayed"]) == (1, lead, 1)
    finished, abandoned = printed(capsys, tmp_path).out.split("\n\n")
    _, first, second, third, *_, total = abandoned.splitlines()
    assert first.startswith("ABANDONED, or still in play: 2 of 2") and "ABANDONED" not in finished
    assert f"lead at {lead:+} per deal" in second and "1 left before" in third
    assert total.split()[:4] == ["everybody", "0", "0", "2"]


def test_a_person_called_everybody_is_not_the_total(tmp_path, capsys):
    persian = "علی\u200cرضا"
    for name in ("everybody", persian):
        save(tmp_path, wander(bz.Game("mini", 0)), name, name)
    (tmp_path / "cut.jsonl").write_text((tmp_path / "0.jsonl").read_text()[:99])
    out, err = printed(capsys, tmp_path)
    names = [line.partition("  ")[0] for line in out.splitlines()[2:6]]
    assert names == ["everybody (a person)", persian, names[2], "everybody"]
    assert set(names[2]) == {"-"}
    assert err.startswith("warning: ") and err.count("\n") == 1 and "cut off" in err


def test_a_folder_with_no_such_game_is_refused(tmp_path, capsys):
    records.write(tmp_path / "bots.jsonl", Record.from_game(bz.Game()))
    assert main(["study", str(tmp_path)]) == main(["study", str(tmp_path / "missing")]) == 2
    assert capsys.readouterr().err.count("error: ") == 2
