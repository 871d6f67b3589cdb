"""The tasks never change. To change one, add a task whose name ends in the next number."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import agents
import bezique_env as bz
from agents import benchmark
from agents.benchmark.entries import checked_settings
from agents.benchmark.stored import reference_arms, reference_set
from agents.benchmark.tasks import sequences_by_deal
from agents.exact import exact_exploitability

PINNED = json.loads((Path(__file__).parents[1] / "formats/benchmark_tasks.json").read_bytes())


@pytest.mark.parametrize("name", PINNED)
def test_a_task_is_as_it_was_published(name):
    task, pinned = benchmark.TASKS[name], PINNED[name]
    assert json.loads(json.dumps(dataclasses.asdict(task))) == pinned["task"]
    assert bz.Rules.preset(task.rules) == bz.Rules.from_dict(pinned["rules"])
    if task.encoding:
        assert bz.encoding(task.encoding, task.rules).version == task.encoding_version


@pytest.mark.parametrize("name", ["compact-v1", "planes-v1"])
def test_a_task_has_the_deals_and_the_opponents_that_it_was_published_with(name):
    shorter = dataclasses.replace(benchmark.TASKS[name], deals=200)
    found = {metric: one.mean for metric, one in benchmark.score("greedy", shorter).items()}
    assert found == pytest.approx(PINNED[name]["greedy_on_200_deals"], rel=0.005)
    assert agents.load("heuristic").version == 1


def test_every_task_is_pinned():
    assert list(PINNED) == list(benchmark.TASKS)


def test_exploitability_is_scored_exactly():
    task = dataclasses.replace(benchmark.TASKS["midi-v1"], rules="mini")
    [found] = benchmark.score("greedy", task).values()
    assert found.low == found.high == exact_exploitability(agents.load("greedy"), "mini")


def test_only_the_policy_s_own_sequences_are_counted():
    class Counting(bz.Agent):
        """Plays as `greedy`, and keeps its own count."""

        count, greedy = 0, agents.load("greedy", 0)

        def act(self, views):
            actions = self.greedy.act(views)
            self.count += sum("sequence" in bz.ACTIONS[action] for action in actions)
            return actions

    found = sequences_by_deal(policy := Counting(), bz.Rules())
    assert found.sum() == policy.count > 100


def test_a_task_s_name_is_read_in_any_case_and_a_wrong_one_gets_a_hint():
    assert benchmark.tasks.task_named(" Midi-V1") is benchmark.TASKS["midi-v1"]
    with pytest.raises(bz.BeziqueError, match="did you mean 'planes-v1'"):
        benchmark.reference("planes")


@pytest.mark.parametrize("task", list(benchmark.TASKS.values()), ids=lambda task: task.name)
def test_the_stored_references_are_whole_and_keep_to_the_rules(task):
    rows, arms = benchmark.reference(task.name), reference_arms(task)
    names = ["ppo", "emagnet", "mmd", "dmc", "nfsp"]
    assert [arm["name"] for arm in arms] == names and reference_set(task)["tries"] == 8
    assert len(rows) == len(arms) * len(task.seeds) * len(task.checkpoints) * len(task.metrics)
    for arm in arms:
        fixed = task.plan()["train"] | {"minutes": None}
        assert {key: arm["settings"].get(key) for key in fixed} == fixed
        checked_settings(
            task, {key: arm["settings"][key] for key in arm["settings"].keys() - fixed}
        )
        for metric in task.metrics:
            wanted = arm["name"], metric, 1.0
            last = [row for row in rows if (row["arm"], row["metric"], row["share"]) == wanted]
            assert [row["seed"] for row in last] == list(task.seeds)
            assert all(task.steps <= row["steps"] <= 1.02 * task.steps for row in last)
            mean = np.mean([row["value"] for row in last])
            assert mean == pytest.approx(arm["metrics"][metric]["final"]["mean"], abs=1e-3)
