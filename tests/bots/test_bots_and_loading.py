import subprocess
import sys

import numpy as np
import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from agents.arena.duel import duel

REMEMBERING_BOT = """
class Counter:
    made = []

    def __init__(self):
        self.seats, self.cards = set(), 0
        Counter.made.append(self)

    def choose(self, view):
        self.seats.add(view.seat)
        self.cards += view.phase == "play"
        return view.legal[0].lower()
"""


def choice(name, rules="two_player", **position):
    game = bz.Game.from_position(rules, **position)
    return agents.load(name, seed=0).choose(game.view(game.to_move))


@pytest.mark.parametrize("rules", [name for name in PRESETS if name != "mini"])
def test_heuristic_beats_greedy(rules):
    assert duel("heuristic", "greedy", rules, 300, seed=1).points.low > 0


def test_heuristic_keeps_a_marriage_and_throws_a_low_card():
    hands = [["KS", "QS", "9D", "AC"], ["8C", "8D", "8S", "9S"]]
    assert choice("heuristic", hands=hands, stock=["7D", "7S", "7C"], turn_up="9H") in ("9D", "AC")


def test_heuristic_trumps_a_worthless_card_only_to_declare():
    def reply(hand):
        game = bz.Game.from_position(
            "two_player", [["8C", "8D", "8S", "9S"], hand], ["7D", "7S", "7C"], turn_up="9H"
        )
        game.play("8C")
        return agents.load("heuristic").choose(game.view(1))

    assert reply(["QS", "JD", "8H", "9D"]) == "8H"
    assert reply(["QC", "JS", "AH", "9D"]) != "AH"


def test_a_users_bot_gets_an_instance_for_each_game_and_seat(tmp_path):
    (tmp_path / "bot.py").write_text(REMEMBERING_BOT)
    agent, batch = agents.load(f"{tmp_path}/bot.py:Counter"), bz.Batch("mini", 3, seed=0)
    batch.reset()
    finished = 0
    while finished < 6:
        finished += batch.step(agent.act(batch.views())).done.sum()
    used = [bot for bot in agent.make_bot.made if bot.seats]
    assert len(used) >= 12
    assert all(len(bot.seats) == 1 and bot.cards <= 4 for bot in used)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("heuristc", "did you mean 'heuristic'"),
        ("runs/nowhere", "no file or folder"),
        ("nowhere.py:Bot", "no file nowhere.py"),
        ("no_such_module:Bot", "cannot import"),
        ("json:JSONDecodr", "did you mean 'JSONDecoder'"),
        ("json:JSONDecoder", "needs a method choose"),
        ("expert:world=3", "did you mean 'worlds'"),
        ("expert:worlds=many", "must be a number"),
        ("expert:worlds=0", "worlds must be from 1"),
        ("greedy:worlds=3", "takes none"),
        ("pretrained:temperature=-1", "0 or more"),
    ],
)
def test_a_bad_agent_is_refused_with_the_cause(spec, cause):
    with pytest.raises(bz.BeziqueError, match=cause):
        agents.load(spec)


def test_a_seed_fixes_a_random_agent():
    batch = bz.Batch("two_player", 64, seed=0)
    batch.reset()
    first, again, other = (agents.load("random", seed).act(batch.views()) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rules", PRESETS)
def test_pretrained_beats_heuristic(rules):
    deals = 3000 if rules == "mini" else 200
    assert duel("pretrained", "heuristic", rules, deals, seed=1).points.low > 0
    assert agents.policy.pretrained.weights_for(bz.Game(rules).rules).stat().st_size < 1e6


def test_pretrained_plays_other_rules_with_a_warning():
    game = bz.Game(bz.Rules.preset("two_player", values={"bezique": 90}), seed=0)
    with pytest.warns(UserWarning, match="trained on two_player"):
        assert agents.load("pretrained").choose(game.view(game.to_move)) in game.legal()


def test_a_checkpoint_plays_without_torch():
    program = (
        "import sys, agents, bezique_env as bz; game = bz.Game(seed=0);"
        "game.play(agents.load('pretrained').choose(game.view(game.to_move)));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
