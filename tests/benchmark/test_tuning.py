"""The search that chose the references' settings, and what it stored."""

import tomllib

import pytest

from agents import benchmark
from agents.benchmark.stored import reference_arms, reference_set
from agents.experiments.plan import read_plan
from benchmarks.references import best_tries
from benchmarks.tune import STARTS, TRIES, TUNING, next_point, score_of, tries_of

TUNED = [task for task in benchmark.TASKS.values() if reference_set(task)["tries"] == TRIES]
each_task = pytest.mark.parametrize("task", TUNED, ids=lambda task: task.name)


def best_is_inside(scores):
    best = max(scores, key=scores.get)
    axes = zip(best, zip(*scores, strict=True), strict=True)
    return all(min(tried) < place < max(tried) for place, tried in axes)


@pytest.mark.parametrize("peak", [(0, 0), (0.4, -0.3), (-2, 0), (1, -1), (0, 2.2), (-1.2, 0.8)])
def test_eight_tries_surround_a_peak_and_come_near_it(peak):
    scores = {}
    for _ in range(TRIES):
        point = next_point(scores)
        scores[point] = -max(abs(point[0] - peak[0]), 0.1) - max(abs(point[1] - peak[1]), 0.1)
    assert len(scores) == TRIES
    assert best_is_inside(scores)
    assert max(scores, key=scores.get) == pytest.approx(peak, abs=0.5)


@each_task
def test_each_reference_is_the_best_of_eight_tries_and_is_at_no_edge(task):
    best = best_tries(task)
    assert list(best) == list(STARTS[task.name])
    for arm in reference_arms(task):
        own = [one for one in tries_of(task) if one["settings"]["algorithm"] == arm["name"]]
        assert len(own) == TRIES
        assert best_is_inside({tuple(one["point"]): score_of(task)(one) for one in own})
        chosen = best[arm["name"]]
        assert chosen.pop("evaluate") == {"temperature": arm["temperature"]}
        assert chosen.items() <= arm["settings"].items()


@each_task
def test_the_plan_to_copy_holds_every_try_at_the_full_budget(task, monkeypatch):
    monkeypatch.chdir(TUNING.parents[1])
    plan = tomllib.loads((TUNING / f"{task.name}.toml").read_text())
    arms = [plan["train"] | arm for arm in plan["arms"].values()]
    assert len(arms) == len(tries_of(task))
    for one in tries_of(task):
        assert any((one["settings"] | task.plan()["train"]).items() <= arm.items() for arm in arms)
    [first, *_] = plan["arms"]
    assert not set(read_plan(plan | {"arms": {first: plan["arms"][first]}}).seeds) & set(task.seeds)
