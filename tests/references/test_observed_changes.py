"""Changes that only watching the code can show, and differences that are no change."""

import json
import shutil
from functools import partial, update_wrapper
from pathlib import Path

import numpy as np
import pytest
from editing import edit, write
from safetensors.numpy import save_file

import agents
import bezique_env as bz
from agents._app.play.saved_game import Seating
from agents._app.play.sitting import Sitting, seated
from agents._app.play.study import summarise
from bezique_env.records import Record

TRAIN = {"rules": "mini", "steps": 300, "games": 32, "minibatch": 128, "width": 8, "threads": 1}
WHERE = [pytest.param(None, id="here"), pytest.param(600, id="hosted")]
# None of these uses its weights, so that its play cannot give the change away.
BOT = """\
import os, sys
import numpy as np
import aid

def setup(number):
    return number

ok = setup(1)

class Bot:
    def __init__(self):
        {}

    def save(self):
        np.savez("models/w.npz", w=self.w)

    def choose(self, view):
        return view.legal[0]
"""
LOADERS = [
    'saved = np.load("models/w.npz"); self.w = saved["w"]; sys.stderr.write("")',
    'self.w = aid.opened(os.path.join("models", "w" + ".npz"))',
    'self.w = np.load(os.environ["MODEL_PATH"])["w"]',
]


@pytest.fixture(autouse=True)
def files(home, monkeypatch):
    Path("models").mkdir()
    np.savez("models/w.npz", w=[0])
    monkeypatch.setenv("MODEL_PATH", "models/w.npz")
    write(aid="import numpy as np\ndef opened(path): return np.load(path)['w']")


def cup(player="bot.py", deals=2, **options):
    options = {"time_limit": None, "resume": True, "extend": True, **options}
    return agents.evaluate({"it": player, "greedy": "greedy"}, "mini", deals, out="cup", **options)


def train(**settings):
    return agents.train(quiet=True, eval_deals=0, **TRAIN | {"out": "run"} | settings)


@pytest.mark.parametrize(
    ("loader", "time_limit"), [*((one, None) for one in LOADERS), (LOADERS[0], 600)]
)
def test_retrained_weights_are_a_change_however_they_are_opened(loader, time_limit):
    write(bot=BOT.format(loader))
    cup(time_limit=time_limit)
    np.savez("models/w.npz", w=[1])
    with pytest.raises(bz.BeziqueError, match=r"the file models/w\.npz differs"):
        cup(deals=3, time_limit=time_limit)


def test_a_call_at_the_top_and_a_variable_are_changes(monkeypatch):
    write(bot=BOT.format(LOADERS[2]))
    cup()
    edit("bot.py", "setup(1)", "setup(2)")
    with pytest.raises(bz.BeziqueError, match="ok differs"):
        cup(deals=3)
    edit("bot.py", "setup(2)", "setup(1)")
    monkeypatch.setenv("MODEL_PATH", shutil.copy("models/w.npz", "other.npz"))
    with pytest.raises(bz.BeziqueError, match="the variable MODEL_PATH differs"):
        cup(deals=3)


@pytest.mark.parametrize("time_limit", WHERE)
def test_weights_that_native_code_reads_show_in_the_play(time_limit):
    write(
        bot="from safetensors.numpy import load_file\nclass Bot:\n def choose(self, view):\n"
        "  return view.legal[load_file('w.safetensors')['w'][0]]"
    )
    save_file({"w": np.array([0])}, "w.safetensors")
    cup(time_limit=time_limit)
    save_file({"w": np.array([-1])}, "w.safetensors")
    with pytest.raises(bz.BeziqueError, match="its play differs"):
        cup(deals=3, time_limit=time_limit)


@pytest.mark.parametrize("time_limit", WHERE)
def test_what_a_model_reads_only_when_it_is_called_counts(time_limit, monkeypatch):
    write(
        bot="import os, agents\ndef ask(prompt): return os.environ['MAX_TOKENS']\n"
        "bot = agents.LanguageAgent(ask, retries=0)"
    )
    monkeypatch.setenv("MAX_TOKENS", "10")
    cup("bot.py:bot", time_limit=time_limit)
    monkeypatch.setenv("MAX_TOKENS", "1000")
    with pytest.raises(bz.BeziqueError, match="the variable MAX_TOKENS differs"):
        cup("bot.py:bot", 3, time_limit=time_limit)


def test_a_models_log_of_its_prompts_is_no_change_and_the_model_is_in_doubt():
    prompts, calls = [], 0

    def ask(prompt):
        nonlocal calls
        calls += 1
        prompts.append(prompt)
        with open("prompts.log", "a") as log:
            log.write(prompt)
        return "pass"

    first = cup(agents.LanguageAgent(ask, retries=0))
    assert len(prompts) == calls == first.summary["agents"][0]["model"]["calls"] > 0
    assert first.summary["doubts"] == []
    later = cup(agents.LanguageAgent(ask, retries=0), 3)
    assert later.summary["changes"] == []
    assert "may not have been seen, because it asks a language model" in str(later)
    prompts.append("one of the user's own")
    with pytest.raises(bz.BeziqueError, match="has changed"):
        cup(agents.LanguageAgent(ask, retries=0), 4)


def shaped(move, bonus):
    return move.points + bonus


def test_a_wrapped_partial_is_known_by_its_arguments():
    train(reward=update_wrapper(partial(shaped, bonus=0.05), shaped))
    train(reward=update_wrapper(partial(shaped, bonus=0.05), shaped), resume=True, steps=600)
    with pytest.raises(bz.BeziqueError, match="reward has changed"):
        train(reward=update_wrapper(partial(shaped, bonus=5.0), shaped), resume=True, steps=900)


NET = """\
import numpy as np, torch
from agents.training import PPO

class Net(torch.nn.Linear):
    def __init__(self, size, table):
        super().__init__(size, 60)
        np.load(table)

    def forward(self, observations):
        out = super().forward(observations)
        return out[:, :59], out[:, 59]

class Late(PPO):
    def update(self, learner):
        np.load("models/late.npy")
        return super().update(learner)
"""


def in_project(folder, spelt):
    named = {"network": "net.py:Net", "algorithm": "net.py:Late", "opponents": "bot.py"}
    table = {"table": str(folder / "models/w.npz")}
    return {name: spelt + text for name, text in named.items()} | {"network_args": table}


def test_a_run_resumes_in_a_project_that_has_moved_however_it_is_spelt(home, monkeypatch):
    write(net=NET, bot=BOT.format(LOADERS[0]).replace("import aid", ""))
    np.save("models/late.npy", [0])
    train(**in_project(home, f"{home}/"))
    moved = shutil.copytree(home, home.with_name(f"{home.name}-moved"))
    shutil.rmtree(home / "models")
    monkeypatch.chdir(moved)
    assert train(**in_project(moved, "./"), resume=True, steps=600).steps >= 600
    stored = json.loads(Path("run/config.json").read_text())
    assert stored["changes"] == stored["doubts"] == []
    np.save("models/late.npy", [1])
    with pytest.raises(bz.BeziqueError, match=r"the file models/late\.npy differs"):
        train(resume=True, steps=900)


def test_a_tournament_extends_after_a_bots_folder_has_moved():
    write(bot=BOT.format('np.load(os.path.join(os.path.dirname(__file__), "w.npz"))'))
    for file in ("bot.py", "aid.py"):
        shutil.move(file, "models")
    cup("models/bot.py", time_limit=600)
    shutil.move("models", "elsewhere")
    assert cup("elsewhere/bot.py", 3, time_limit=600).summary["changes"] == []


def test_a_helper_on_the_path_is_no_change_to_an_experiment_until_it_is_edited():
    write(**{"models/far": "SCALE = 1"})
    write(
        mine="import sys\nsys.path.insert(0, 'models')\nimport far\n"
        "def reward(move): return move.points * far.SCALE"
    )

    def run(seeds):
        evaluate = {"against": ["greedy"], "deals": 4, "checkpoints": "last"}
        train = TRAIN | {"reward": "mine.py:reward"}
        return agents.experiment(out="out", seeds=seeds, train=train, evaluate=evaluate, quiet=True)

    assert run(2).unfinished == run(3).unfinished == []
    edit("models/far.py", "1", "2")
    with pytest.raises(bz.BeziqueError, match=r"far\.SCALE was 1, and is now 2"):
        run(4)


@pytest.fixture
def released():
    """An experiment, its run and a saved game, with fingerprints in their earlier form."""
    sample = Path(__file__).parents[1] / "formats/experiment_2_with_own_measures"
    shutil.copytree(sample, ".", dirs_exist_ok=True)


def test_an_earlier_experiment_is_not_measured_again(released, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("agents.experiments.measures.Measure.__call__", None)
        before = Path("out/results.csv").read_text()
        found = agents.experiment("plan.toml", "out", quiet=True)
        assert Path("out/results.csv").read_text() == before
    assert found.summary["changes"] == [] and "an earlier release stored less" in str(found)
    assert agents.experiment("plan.toml", "out", seeds=2, quiet=True).unfinished == []
    edit("place.json", "0", "1")
    with pytest.raises(bz.BeziqueError, match=r"the file place\.json differs"):
        agents.experiment("plan.toml", "out", seeds=3, quiet=True)


def test_an_earlier_figure_is_not_taken_for_one_on_other_deals(released):
    more = {"evaluate": {"deals": 6}, "quiet": True}
    found = agents.experiment("plan.toml", "out", **more)
    assert {len(one[0]) for one in found.batches["default"].values()} == {1, 6}


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("strategy.py", "1", "2"), ("mine.py", "] = 0", "] = 1"), ("place.json", "0", "1")],
)
def test_an_earlier_run_resumes_and_still_sees_an_edit(released, file, old, new):
    run = {"out": "out/runs/default/seed_0", "resume": True, "steps": 600}
    text = Path(file).read_text()
    edit(file, old, new)
    with pytest.raises(bz.BeziqueError, match="has changed"):
        agents.train(**run)
    Path(file).write_text(text)
    assert agents.train(**run).steps >= 600


def test_an_earlier_study_is_not_split_in_two(released):
    seating, agent = seated(Seating("mine.py:Bot", 0, 0), bz.Rules.preset("mini"))
    start = Record.from_game(bz.Game("mini", 6, episode="deal"))
    keep = partial(bz.records.write, "later.jsonl", overwrite=True)
    sitting = Sitting(start, seating, "second", agent, keep)
    while sitting.let_agent_play() or not sitting.game.over:
        sitting.play(sitting.view.legal[0], str)
    assert [group["deals"] for group in summarise([Path()])] == [2]
