"""The sum that is shown for a settlement is one that gives it."""

import re

import pytest

import agents
import bezique_env as bz
from bezique_env.render.scene import settled


@pytest.mark.parametrize("rules", ["rubicon", "six_pack"])
def test_the_parts_add_up(rules):
    games, kinds = bz.GameArray(rules, 60, 0), set()
    games.restart()
    players = [agents.load(name, 0) for name in ("heuristic", "greedy", "random")]
    for _ in bz.turns(games, players, [[0, row % 3] for row in range(60)]):
        pass
    for game in map(games.game, range(60)):
        said = settled(game).partition("(")[2]
        parts = re.findall(r"([-+]?) ?(\d+)", said)
        assert sum(int(sign + number) for sign, number in parts) == game.settlement
        if "for the lead" not in said and game.settlement:
            assert game.scores[game.winner] - 100 < int(parts[0][1]) <= game.scores[game.winner]
        kinds |= set(re.findall("for the (rubicon|game)", said))
    assert kinds == {"rubicon", "game"}
