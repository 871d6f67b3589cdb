import os
import re
import subprocess
import sys

import numpy as np
import pytest
from presets import PRESETS

import agents
import bezique_env as bz
from agents._support.references.spec import parse
from agents.arena.duel import duel

SMALL = ("mini", "midi")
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


@pytest.mark.parametrize("rules", [name for name in PRESETS if name not in SMALL])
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
        ("expert:worlds=many", "must be a whole number"),
        ("expert:worlds=0", "worlds must be from 1"),
        ("greedy:worlds=3", "takes none"),
        ("pretrained:temperature=-1", "0 or more"),
        ("champion:policy=greedy", "no option 'policy'"),
        ("search:greedy", "search needs a policy"),
        ("runs/lr=0.1,seed=3", re.escape(f"no file or folder runs{os.sep}lr=0.1,seed=3")),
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
    deals = 3000 if rules in SMALL else 200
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


OPTIONS_BOT = """
import bezique_env as bz

class Bot:
    def __init__(self, depth=1, Rate: float = 0.5, bold=False, style="", extra=None):
        self.settings = depth, Rate, bold, style, extra

    def choose(self, view):
        return view.legal[self.settings[0] % len(view.legal)]

class Batched(bz.Agent):
    def __init__(self, last: bool):
        super().__init__()
        self.last = last

    def act(self, views):
        return [bz.action_id(view.legal[-self.last]) for view in views]

def pick(view, place=0):
    return view.legal[place]
"""


def first_move(agent):
    game = bz.Game(seed=0)
    return game.legal().index(agent.choose(game.view(game.to_move)))


def test_a_users_class_takes_options_of_the_types_that_it_asks_for(tmp_path):
    folder = tmp_path / "lr=0.1,seed=2"
    folder.mkdir()
    (folder / "bot.py").write_text(OPTIONS_BOT)
    agent = agents.load(f"{folder}/bot.py:Bot,depth=3,rate=1,bold=Yes,style=7,extra=[2]")
    assert repr(agent.make_bot().settings) == "(3, 1.0, True, '7', [2])"
    assert (agent.name, first_move(agent)) == ("Bot", 3)
    assert first_move(agents.load(f"{folder}/bot.py", depth=2)) == 2
    assert first_move(agents.load(f"{folder}/bot.py:pick,place=4")) == 4
    assert first_move(agents.load(f"{folder}/bot.py:Batched,last=true")) > 4
    for options, cause in [
        ("Bot,dept=3", "did you mean 'depth'"),
        ("Bot,depth=deep", "must be a number"),
        ("Bot,bold=2", "true or false"),
        ("Batched", "missing 1 required"),
    ]:
        with pytest.raises(bz.BeziqueError, match=cause):
            agents.load(f"{folder}/bot.py:{options}")


def test_options_are_told_from_a_path_that_looks_like_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = tmp_path / "lr=0.1,seed=2"
    run.mkdir()
    (run / "net.py").touch()
    network = "lr=0.1,seed=2/net.py:Net"
    spec = f"search:lr=0.1,seed=2,network={network},worlds=4"
    assert parse(spec) == ("search:", run.name, {"network": network, "worlds": "4"})
    assert str(parse(spec)) == spec
    code = [spec, network, "a.py", "exec:ls", "run,encoding=a.py:f", "search:a.py:Policy"]
    others = ["search:pretrained", "champion:worlds=2", run.name, "run,encoding=compact"]
    assert [one for one in code + others if parse(one).runs_code] == code


def test_search_wraps_any_policy():
    agent = agents.load("search:pretrained,worlds=2,temperature=0.5,version=1")
    assert (agent.worlds, agent.policy.temperature, agent.policy.version) == (2, 0.5, 1)
    assert first_move(agent) == first_move(
        agents.load("pretrained:version=1")
    )  # too early to search


@pytest.mark.parametrize("temperature", ["1e-320", "1e-45", "1e39", "1e308"])
def test_an_accepted_temperature_gives_legal_moves(temperature):
    batch = bz.Batch("mini", 200, seed=0)
    batch.reset()
    views = batch.views()
    actions = agents.load(f"pretrained:temperature={temperature}", 0).act(views)
    assert views.mask[np.arange(200), actions].all()
    is_cold = float(temperature) < 1
    assert np.array_equal(actions, agents.load("pretrained").act(views)) == is_cold


def test_two_bots_cannot_share_a_helper_by_accident(tmp_path):
    for folder, place in (("old", 0), ("new", 1)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a_strategy.py").write_text(f"PLACE = {place}")
        (tmp_path / folder / "unused.py").touch()
        (tmp_path / folder / "bot.py").write_text(
            "class Bot:\n def choose(self, view):\n"
            "  import a_strategy\n  return view.legal[a_strategy.PLACE]"
        )
    (tmp_path / "old/plain.py").write_text(OPTIONS_BOT)
    agents.load(f"{tmp_path}/old/plain.py:Bot")  # which puts the wrong folder first on the path
    new = agents.load(f"{tmp_path}/new/bot.py:Bot")
    with pytest.raises(bz.BeziqueError, match="imports its own a_strategy"):
        agents.load(f"{tmp_path}/old/bot.py:Bot")
    assert first_move(new) == 1


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("\n1 / 0", r"ZeroDivisionError: division by zero \(bot.py, line 2\)"),
        ("raise SystemExit(4)", r"SystemExit: 4 \(bot.py, line 1\)"),
        ("def", r"SyntaxError.*bot.py, line 1"),
        ("x = 1", "defines no class"),
        ("class A:\n choose = 1\nclass B:\n choose = 2", "name the bot's class too"),
    ],
)
def test_a_bot_that_cannot_be_imported_is_refused_with_its_line(code, cause, tmp_path):
    (tmp_path / "bot.py").write_text(code)
    with pytest.raises(bz.BeziqueError, match=cause):
        agents.load(tmp_path / "bot.py")
