"""Running experiments: their figures and files, resuming, and runs that go wrong."""

import csv
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from experiment_helpers import PLAN, TRAIN, figures, weights_written

import agents
import bezique_env as bz
from agents.arena.blocks import EXPERIMENT_DEALS
from agents.arena.duel import duel
from agents.exact import exact_exploitability
from agents.experiments import experiment, plots
from agents.experiments.driver import stored_basis
from agents.training import PPO

TINY = "mini:ranks=KQ7,suits=S,packs=2,hand_size=2"
STORED = Path(__file__).parents[1] / "formats/experiment_1"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    return experiment(PLAN, tmp_path_factory.mktemp("done"), quiet=True)


@pytest.fixture
def copy(done, tmp_path):
    return shutil.copytree(done.folder, tmp_path / "copy")


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    """They take longer than the runs. `done` is made before this, and has them."""
    monkeypatch.setattr(plots, "curves", lambda panels, kind: b"")


class Net(torch.nn.Module):
    encoding = "planes"

    def __init__(self, size):
        super().__init__()
        self.out = torch.nn.Linear(size, 60)

    def forward(self, observation):
        out = self.out(observation)
        return out[:, :59], out[:, 59]


def test_the_figures_are_those_of_training_and_measuring_by_hand(done, tmp_path):
    run = agents.train(**TRAIN, learning_rate=0.001, seed=1, eval_deals=0, quiet=True, out=tmp_path)
    due = duel(run.folder, "greedy", "mini", 30, EXPERIMENT_DEALS, own_deals=False)
    rows = {
        row["metric"]: row
        for row in done.rows
        if (row["arm"], row["seed"], row["share"]) == ("slow", 1, 1)
    }
    lead = rows["points:greedy"]
    assert (lead["value"], lead["low"], lead["high"]) == pytest.approx(due.points)
    assert lead["steps"] == run.steps
    assert rows["wins:greedy"]["value"] == pytest.approx(due.win_rate.mean)
    both = lead["value"], rows["points:random"]["value"]
    assert rows["points:the field"]["value"] == pytest.approx(np.mean(both))


def test_the_summary_has_curves_final_figures_and_differences(done):
    fast, slow = (arm["metrics"]["points:greedy"] for arm in done.summary["groups"][0]["arms"])
    assert [point["share"] for point in slow["curve"]] == [0.5, 1]
    assert 750 <= slow["curve"][0]["steps"] < 1500 <= slow["curve"][1]["steps"]
    seeds = list(slow["by_seed"].values())
    assert slow["final"]["mean"] == pytest.approx(np.mean(seeds))
    assert slow["final"]["low"] < min(seeds) <= max(seeds) < slow["final"]["high"]
    assert fast["difference"] is None
    assert slow["difference"]["mean"] == pytest.approx(np.mean(seeds) - fast["final"]["mean"])


def test_the_files(done):
    assert json.loads((done.folder / "summary.json").read_text()) == done.summary
    with (done.folder / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 2 * 2 * 2 * 6
    assert [float(row["value"]) for row in rows] == [row["value"] for row in done.rows]
    page = (done.folder / "report.html").read_text("utf-8")
    assert page.count('src="data:image/svg') == page.count("src=") == 3
    assert (done.folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_stored_experiment_opens_whole_and_takes_a_new_measure(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "stored")

    def corrected(figure):
        """The sample's games were all split, which it took to give an interval of no width."""
        is_flat = "low" in figure and figure["low"] == figure["high"]
        return figure | {"low": None, "high": None} if is_flat else figure

    text = (folder / "summary.json").read_text().replace("points a deal", "points per deal")
    stored = json.loads(text, object_hook=corrected)
    del stored["groups"][0]["arms"][0]["settings"]["minutes"]  # which it had as null
    again = experiment(folder / "plan.toml", folder, quiet=True)
    for arm in again.summary["groups"][0]["arms"]:
        assert (arm.pop("network")["network"], arm.pop("privileged")) == ("scorer", False)
    assert (again.summary["groups"], again.unfinished) == (stored["groups"], [])
    rows = (STORED / "results.csv").read_text().replace("0.5,0.5,0.5", "0.5,,")
    assert (folder / "results.csv").read_text() == rows
    more = experiment(folder / "plan.toml", folder, evaluate={"against": "random"}, quiet=True)
    assert {row["metric"] for row in more.rows} == {"points:random", "wins:random"}
    assert not weights_written(folder)


@pytest.mark.parametrize("file", ["experiment.json", "runs/small/seed_0.json"])
def test_a_later_or_damaged_file_is_refused_by_name(file, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "stored")
    text = (folder / file).read_text()
    later = text.replace('"version": 1', '"version": 99')
    for content, message in ((later, "upgrade"), (text[:-9], "damaged")):
        (folder / file).write_text(content)
        with pytest.raises(bz.BeziqueError, match=f"{Path(file).name} .*{message}"):
            experiment(folder / "plan.toml", folder, quiet=True)


def test_adding_a_seed_an_arm_or_a_measure_runs_only_that(done, copy):
    before = weights_written(copy)
    more = experiment(
        PLAN,
        copy,
        seeds=[0, 1, 7],
        arms={"third": {"steps": 300}},
        evaluate={"against": ["greedy", "heuristic"]},
        quiet=True,
    )
    after = weights_written(copy)
    assert (len(after), before.items() <= after.items(), more.unfinished) == (9, True, [])
    kept = [row for row in done.rows if row["metric"] == "points:greedy"]
    assert all(row in more.rows for row in kept)
    fewer = experiment(PLAN, copy, quiet=True)
    assert fewer.rows == done.rows
    assert len(fewer.summary["not_in_plan"]) == 5
    assert "no longer in the plan: fast, seed 7" in str(fewer)


def test_a_changed_arm_is_refused_but_a_default_spelled_out_is_not(done, copy):
    with pytest.raises(
        bz.BeziqueError, match=r"arm slow .* learning_rate has changed .it was 0.001, and is now"
    ):
        experiment(PLAN, copy, arms={"slow": {"learning_rate": 0.002}})
    same = experiment(PLAN, copy, train={"episode": "deal"}, quiet=True)
    assert same.rows == done.rows


def test_objects_exploitability_and_names_that_stay_text(tmp_path):
    def doubt(policy, rules):
        games = bz.GameArray(rules, 8, 0)
        games.restart()
        return {"=doubt": 1 - policy.distribution(games.views()).max(axis=1).mean()}

    name = "../<script>|x"
    found = experiment(
        out=tmp_path,
        seeds=1,
        train={**TRAIN, "rules": TINY, "steps": 200},
        arms={name: {"network": Net}},
        evaluate={
            "exploitability": True,
            "against": {"first card": lambda view: view.legal[0]},
            "measures": [doubt],
            "temperature": 1,
            "checkpoints": "last",
            "deals": 4,
        },
        quiet=True,
    )
    assert found.unfinished == []
    values = {row["metric"]: row["value"] for row in found.rows}
    [folder] = tmp_path.glob("runs/*/seed_0")
    policy = agents.load(folder, network=Net, temperature=1)
    assert values["exploitability"] == pytest.approx(exact_exploitability(policy, TINY))
    assert "points:first card" in values
    assert values["=doubt"] > 0
    assert ",'=doubt," in (tmp_path / "results.csv").read_text()
    assert "<script>" not in (tmp_path / "report.html").read_text("utf-8")
    assert "no intervals" in str(found)


class Unstable(PPO):
    """Its weights stop being finite while the file `doom` exists."""

    def update(self, learner):
        if Path("doom").exists():
            next(learner.network.parameters()).data.fill_(np.nan)
            return {}
        return super().update(learner)


def test_a_diverged_run_is_reported_and_not_averaged_or_tried_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = {**PLAN, "train": {**TRAIN, "steps": 200}, "arms": {"a": {"algorithm": Unstable}}}
    sound = experiment(plan, "out", quiet=True)
    Path("doom").touch()
    found = experiment(plan, "out", seeds=3, quiet=True)
    assert [(run["seed"], run["status"]) for run in found.unfinished] == [(2, "diverged")]
    assert found.summary["groups"] == sound.summary["groups"]
    assert (found.rows[-1]["status"], found.rows[-1]["value"]) == ("diverged", None)
    for text in (str(found), Path("out/report.html").read_text("utf-8")):
        assert "2 of 3" in text
        assert "Diverged, and in no figure: a, seed 2" in text
    Path("doom").unlink()
    assert experiment(plan, "out", seeds=3, quiet=True).unfinished == found.unfinished


def test_a_failed_run_is_reported_and_tried_again(copy, monkeypatch):
    monkeypatch.chdir(copy)

    def fragile(policy, rules):
        return float(Path("figure").read_text())

    found = experiment(PLAN, copy, evaluate={"measures": fragile}, quiet=True)
    assert [run["status"] for run in found.unfinished] == ["failed"] * 4
    assert "FileNotFoundError" in Path("report.html").read_text("utf-8")
    Path("figure").write_text("3")
    assert experiment(PLAN, copy, evaluate={"measures": fragile}, quiet=True).unfinished == []


def test_an_interrupted_experiment_says_so_and_resumes_to_the_same_figures(done, copy, monkeypatch):
    shutil.rmtree(copy / "runs/slow")
    update = PPO.update

    def interrupt(algorithm, learner):
        if learner.updates == 3:
            signal.raise_signal(signal.SIGINT)
        return update(algorithm, learner)

    with monkeypatch.context() as patch:
        patch.setattr(PPO, "update", interrupt)
        cut = experiment(PLAN, copy, quiet=True)
    assert cut.interrupted
    assert [run["status"] for run in cut.unfinished] == ["interrupted", "not started"]
    assert cut.summary["groups"][0]["arms"][1]["metrics"] == {}
    assert figures(experiment(PLAN, copy, quiet=True).rows) == figures(done.rows)


def test_a_run_that_a_callback_stops_counts_and_is_named(tmp_path):
    arms = {"brief": {"callbacks": [lambda update: update.stop()]}}
    found = experiment({**PLAN, "seeds": 1, "arms": arms}, tmp_path, quiet=True)
    assert not found.unfinished
    assert max(row["steps"] for row in found.rows) < 750
    assert "Stopped by a callback, and counted as they stood: brief, seed 0" in str(found)


@pytest.mark.filterwarnings("ignore:pretrained was trained on mini")
def test_an_experiment_measures_against_the_version_of_pretrained_that_it_began_with(tmp_path):
    plan = {"seeds": 1, "train": TRAIN | {"rules": "midi"}, "quiet": True, "out": tmp_path}
    evaluate = {"deals": 100, "checkpoints": "last"}
    experiment(**plan, evaluate=evaluate | {"against": ["greedy"]})
    marker = tmp_path / "experiment.json"
    basis = json.loads(marker.read_text())
    assert basis["pretrained"] == agents.load("pretrained").version
    marker.write_text(json.dumps(basis | {"pretrained": 1}))

    names = ["pretrained", "champion:worlds=2", "search:pretrained,worlds=2"]
    against = {name + end: name + end for name in names for end in ("", ",version=1", ",version=2")}
    found = experiment(**plan, evaluate=evaluate | {"against": against})
    leads = {row["metric"].removeprefix("points:"): row["value"] for row in found.rows}
    for name in names:
        assert leads[name] == leads[f"{name},version=1"] != leads[f"{name},version=2"]


def test_a_released_experiment_began_with_version_2_of_pretrained():
    assert stored_basis(STORED).pretrained == 2
