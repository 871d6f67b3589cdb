"""Tournaments, runs, checkpoints and studies know when what they were given has changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from editing import edit, write

import agents
import bezique_env as bz
from agents._app.cli import main
from agents._app.play.saved_game import Seating
from agents._app.play.sitting import Sitting, seated
from agents._app.play.study import summarise
from bezique_env.records import Record

FORMATS = Path(__file__).parents[1] / "formats"
TRAIN = {"rules": "mini", "steps": 300, "games": 32, "minibatch": 128, "width": 8, "threads": 1}
BOT = "class Bot:\n    def choose(self, view):\n        return view.legal[0]\n"
MINE = """\
import numpy as np
import torch


def seen(views):
    return np.hstack([views.arrays.hand, views.mask]).astype(np.float32)


def other(views):
    return np.hstack([views.arrays.unseen, views.mask]).astype(np.float32)


def reward(move):
    return move.points * 1


class Net(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.first, self.out = torch.nn.Linear(size, 8), torch.nn.Linear(8, 60)

    def forward(self, observation):
        out = self.out(self.first(observation).relu())
        return out[:, :59], out[:, 59]
"""


class Bot:
    def __init__(self, place):
        self.place = place

    def choose(self, view):
        return view.legal[self.place]


class Counting(bz.Agent):
    def __init__(self):
        super().__init__()
        self.moves = 0

    def act(self, views):
        self.moves += len(views)
        return views.mask.argmax(axis=1)


@pytest.fixture(autouse=True)
def files(home):
    write(mine=MINE, bot=BOT)


def cup(player, deals=4, **options):
    options = {"time_limit": None, "resume": True, "extend": True, **options}
    return agents.evaluate({"it": player, "greedy": "greedy"}, "mini", deals, out="cup", **options)


def train(out="run", **settings):
    return agents.train(out=out, quiet=True, eval_deals=0, **TRAIN | settings)


@pytest.mark.parametrize("time_limit", [None, 600])
def test_another_object_under_an_old_name_is_refused(time_limit):
    cup(Bot(0), time_limit=time_limit)
    cup(Bot(0), 6, time_limit=time_limit)
    with pytest.raises(bz.BeziqueError, match="place was 0, and is now -1"):
        cup(Bot(-1), 6, time_limit=time_limit)


@pytest.mark.parametrize("code", [{}, {"network": "mine.py:Net"}])
def test_another_runs_policy_is_refused(code):
    first, second = (train(f"run{seed}", seed=seed, **code).policy for seed in (0, 1))
    cup(first)
    cup(first, 6)
    with pytest.raises(bz.BeziqueError, match="it has changed"):
        cup(second, 6)


def test_what_a_bot_counts_in_its_own_games_is_no_change():
    bot = Counting()
    cup(bot, sealed=False)
    assert bot.moves
    cup(bot, 6, sealed=False)
    assert cup(Counting(), 8, sealed=False).summary["changes"] == []


def test_a_tournaments_override_stays_on_its_record(capsys):
    command = ["evaluate", "bot.py", "greedy", "--rules=mini", "--time-limit=None", "--out=cup"]
    assert main([*command, "--deals=2"]) == 0
    edit("bot.py", "class", "# A bot.\nSPARE = 1\nclass")
    assert main([*command, "--deals=3", "--extend"]) == 0
    edit("bot.py", "[0]", "[-1]")
    assert main([*command, "--deals=4", "--extend"]) == 2
    assert main([*command, "--deals=4", "--extend", "--allow-changes"]) == 0
    capsys.readouterr()
    assert main([*command, "--resume"]) == 0
    [change] = json.loads(Path("cup/summary.json").read_text())["changes"]
    assert change.startswith("bot.py changed after 6 games (Bot.choose differs)")
    assert change in capsys.readouterr().out


@pytest.mark.parametrize("sample", ["tournament_2_with_code", "tournament_3", "tournament_4"])
def test_a_stored_tournament_with_code_extends_and_still_sees_an_edit(sample):
    shutil.copytree(FORMATS / sample, ".", dirs_exist_ok=True)
    players = ["bot.py:Bot,place=1", "greedy"]
    settings = {"rules": "mini", "deals": 4, "time_limit": None, "out": "cup", "extend": True}
    edit("strategy.py", "STEP = 1", "STEP = 2")
    with pytest.raises(bz.BeziqueError, match="has changed"):
        agents.evaluate(players, **settings)
    edit("strategy.py", "STEP = 2", "STEP = 1")
    summary = agents.evaluate(players, **settings).summary
    assert (summary["games"], summary["changes"]) == (8, [])


@pytest.mark.parametrize(
    ("settings", "file", "old", "new"),
    [
        ({"reward": "mine.py:reward"}, "mine.py", "points * 1", "points * 2"),
        ({"network": "mine.py:Net"}, "mine.py", "relu", "tanh"),
        ({"encoding": "mine.py:seen"}, "mine.py", "arrays.hand", "arrays.unseen"),
        ({"opponents": ["self", "bot.py"]}, "bot.py", "[0]", "[-1]"),
    ],
)
def test_a_run_does_not_resume_on_edited_code_unless_told(settings, file, old, new):
    [name] = settings
    train(**settings)
    edit(file, "class", "# A class.\nclass")
    agents.train(out="run", resume=True, steps=600)
    edit(file, old, new)
    before = Path("run/config.json").read_bytes()
    with pytest.raises(bz.BeziqueError, match=f"{name} has changed .*--allow-changes"):
        agents.train(out="run", resume=True, steps=900)
    assert Path("run/config.json").read_bytes() == before
    assert main(["train", "--out=run", "--resume", "--steps=900", "--allow-changes"]) == 0
    agents.train(out="run", resume=True, steps=1200)
    [change] = json.loads(Path("run/config.json").read_text())["changes"]
    assert change.startswith(f"the run's {name} changed after")


def test_a_run_does_not_resume_against_another_object_of_one_name():
    train(opponents=[Bot(0)])
    with pytest.raises(bz.BeziqueError, match="place was 0, and is now -1"):
        train(opponents=[Bot(-1)], resume=True, steps=600)


def test_a_checkpoint_loads_only_with_the_code_that_gave_its_numbers():
    code = {"network": "mine.py:Net", "encoding": "mine.py:seen"}
    train(**code)
    edit("mine.py", "np.hstack([views.arrays.hand,", "np.column_stack([views.arrays.hand * 1,")
    agents.load("run", **code)
    with pytest.raises(bz.BeziqueError, match="the encoding other does not give the numbers"):
        agents.load("run", **code | {"encoding": "mine.py:other"})
    for old, new, part in (
        ("relu", "tanh", "network Net"),
        ("hand * 1", "hand * 2", "encoding seen"),
    ):
        edit("mine.py", old, new)
        with pytest.raises(bz.BeziqueError, match=f"{part} does not give"):
            agents.load("run", **code)
    with pytest.warns(UserWarning, match="does not give the numbers"):
        agents.load("run,network=mine.py:Net,encoding=mine.py:seen,allow_changes=true")


def test_an_encoding_with_noise_still_loads():
    def noisy(views):
        return views.mask + np.random.default_rng().normal(size=(len(views), 59))

    assert agents.load(train(encoding=noisy).folder, encoding=noisy).encoding.size == 59


def test_a_stored_checkpoint_with_code_is_known_again():
    shutil.copytree(FORMATS / "experiment_2", ".", dirs_exist_ok=True)
    [file] = Path("out").glob("runs/*/seed_0/checkpoints/*.safetensors")
    code = {"network": "mine.py:Net", "encoding": "mine.py:seen"}
    agents.load(file, **code)
    edit("mine.py", "arrays.hand", "arrays.unseen")
    with pytest.raises(bz.BeziqueError, match="encoding seen does not give"):
        agents.load(file, **code)


def sit(file, moves=100):
    """Play a deal against `bot.py`, or go on with it."""
    start = Record.from_game(bz.Game("mini", 0, episode="deal"))
    start = next(bz.records.read(file)) if Path(file).exists() else start

    def keep(record):
        bz.records.write(file, record, overwrite=True)

    seating, agent = seated(Seating("bot.py", 0, 0), start.rules)
    sitting = Sitting(start, seating, f"the player of {file}", agent, keep)
    for _ in range(moves):
        sitting.let_agent_play()
        if not sitting.game.over:
            sitting.play(sitting.view.legal[0], str)
    return sitting


def test_a_study_keeps_an_edited_opponent_apart():
    sit("1.jsonl")
    edit("bot.py", "class", "# A bot.\nclass")
    sit("2.jsonl")
    assert sit("3.jsonl", moves=1).change is None
    edit("bot.py", "[0]", "[-1]")
    assert sit("3.jsonl").change == "Bot.choose differs"
    sit("4.jsonl")
    groups = summarise([Path()])
    assert sorted((one["deals"], one["other_agent"]) for one in groups) == [(1, 1), (2, 0)]


REMEMBERING = """\
import bezique_env as bz

class Bot(bz.Agent):
    name, made = "mine", []

    def __init__(self, step=1):
        super().__init__()
        self.seats, self.cards = set(), 0
        Bot.made.append(self)

    def check_rules(self, rules):
        if rules.players > 2:
            raise bz.BeziqueError("too many")

    def choose(self, view):
        self.seats.add(view.seat)
        self.cards += view.phase == "play"
        return view.legal[self.rng.integers(len(view.legal))]
"""


@pytest.mark.parametrize("named", ["bot.py", "bot.py:Bot,step=2", "class"])
def test_a_subclass_of_agent_that_chooses_gets_an_instance_for_each_game_and_seat(named):
    write(bot=REMEMBERING)
    kind = type(agents.load("bot.py").bot)
    player = kind if named == "class" else named
    bz.rollout("mini", player, 3)
    agents.evaluate([player, "greedy"], "mini", 3, time_limit=None, sealed=False)
    used = [bot for bot in kind.made if bot.seats]
    assert [(len(bot.seats), bot.cards) for bot in used] == [(1, 4)] * 12
    assert agents.load(player).name == "mine"
    with pytest.raises(bz.BeziqueError, match="too many"):
        agents.evaluate([player, "greedy"], "three_player", 1, time_limit=None, sealed=False)


SPAWNING = """\
import multiprocessing
import strategy

def pick(legal):
    return legal[strategy.PLACE]

with_a_pool = multiprocessing.get_context("spawn").Pool

class Bot:
    pool = None

    def choose(self, view):
        Bot.pool = Bot.pool or with_a_pool(1)
        return Bot.pool.apply_async(pick, [view.legal]).get(120)
"""


def test_a_bot_may_spawn_a_pool_of_processes():
    Path("far").mkdir()
    write(**{"far/bot": SPAWNING, "far/strategy": "PLACE = 0"})
    players = ["far/bot.py:Bot", "bot.py"]
    result = agents.evaluate(players, "mini", 2, against="greedy", same_deals=True, time_limit=600)
    assert not any(agent["forfeits"] for agent in result.summary["agents"])
    assert result.points(players[0]) == result.points(players[1])
