"""A bad agent loses the games in which it is bad, and no others."""

import threading

import arena_bots
import pytest
from arena_helpers import bot, rows_of

import bezique_env as bz
from agents.arena import evaluate
from bezique_env import records

pytestmark = pytest.mark.usefixtures("no_report")
SETTINGS = {"rules": "mini", "deals": 8, "seed": 52}


def outcomes(rows):
    return [{key: row[key] for key in row if not key.startswith("agent_")} for row in rows]


@pytest.mark.parametrize(
    ("name", "cause", "detail", "time_limit"),
    [
        ("Raises", "raised", "KeyError: '<b>no plan</b>'", None),
        ("Exits", "raised", "SystemExit: 3", None),
        ("Cheats", "illegal", "", None),
        ("Babbles", "illegal", "the red one", None),
        ("Hangs", "timeout", "within 1 s", 1),
        ("Dies", "died", "status 7", 60),
        ("BatchedRaises", "raised", "out of memory", None),
        ("BatchedCheats", "illegal", "1000", None),
        ("BatchedDies", "died", "status 7", 60),
    ],
)
def test_a_fault_forfeits_only_its_game(name, cause, detail, time_limit, tmp_path):
    unlucky = set()

    class Twin(arena_bots.Batched if name.startswith("Batched") else arena_bots.Steady):
        def misbehave(self, *action):
            unlucky.add(object())
            return action[0] if action else None

    evaluate([Twin, "greedy"], **SETTINGS, time_limit=None, sealed=False, out=tmp_path / "clean")
    out = tmp_path / "faulty"
    result = evaluate([bot(name), "greedy"], **SETTINGS, time_limit=time_limit, out=out)

    rows, clean = rows_of(out), rows_of(tmp_path / "clean")
    changed = [
        row for row, old in zip(rows, outcomes(clean), strict=True) if [old] != outcomes([row])
    ]
    assert 0 < len(changed) == len(unlucky) < len(rows) / 2
    for row in changed:
        seat = int(row["forfeit_seat"])
        assert (row[f"agent_{seat}"], row["forfeit_cause"]) == (bot(name), cause)
        assert (float(row[f"margin_{seat}"]), int(row["winner"])) == (-1000, 1 - seat)
    reported = result.summary["agents"][0]["forfeits"][cause]
    assert reported["games"] == len(changed)
    assert detail in reported["first"]["detail"]
    assert f"forfeited {len(changed)} game" in repr(result)


def test_the_other_two_share_a_forfeit_and_it_is_recorded(tmp_path):
    class Broken(bz.Agent):
        def reset(self, seed=None):
            if seed is not None:
                raise ValueError("no seeds here")

    players = [Broken, "greedy", "random"]
    result = evaluate(
        players, "three_player", 2, time_limit=None, sealed=False, out=tmp_path, records=True
    )
    assert [result.win_rate(name).mean for name in result.ranking] == [0.5, 0.5, 0]
    assert result.points("greedy").mean == 500
    for record in records.read(tmp_path / "games.jsonl"):
        assert record.players[record.replay().forfeited_by] == "Broken"


def test_an_agent_that_cannot_play_is_refused_before_anything_is_written(tmp_path):
    class Picky(arena_bots.Batched):
        def check_rules(self, rules):
            raise bz.BeziqueError("it was made for two")

    class Rooted(arena_bots.Batched):
        lock = threading.Lock()

    with pytest.raises(bz.BeziqueError, match="Picky cannot play three_player: it was made"):
        evaluate([Picky, "greedy"], "three_player", out=tmp_path / "out")
    with pytest.raises(bz.BeziqueError, match="sealed=False and time_limit=None"):
        evaluate([Rooted, "greedy"], out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
