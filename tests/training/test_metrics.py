"""What is logged is numbers, and a user's slip is named."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import torch
from training_helpers import train

import bezique_env as bz
from agents.training import Algorithm

HALVES = {
    "tensor": torch.tensor(0.5, requires_grad=True),
    "row": torch.tensor([0.5], dtype=torch.bfloat16),
    "array": np.array([0.5]),
    "scalar": np.float16(0.5),
    "fraction": Fraction(1, 2),
    "decimal": Decimal("0.5"),
}


def halves(source):
    return {f"{source} {name}": value for name, value in HALVES.items()}


def test_a_metric_of_any_numeric_type_arrives_as_a_number(tmp_path):
    class Logs(Algorithm):
        def update(self, learner):
            def loss(batch):
                return learner.predict(batch)[1].mean(), halves("loss")

            optimizer = learner.optimizer(network=learner.network)
            return learner.fit(optimizer, learner.play(), loss) | halves("update")

    callbacks = [lambda update: update.metrics.update(halves("callback"))]
    [row] = train(tmp_path, algorithm=Logs, callbacks=callbacks, steps=1).metrics
    names = [*halves("loss"), *halves("update"), *halves("callback")]
    assert {name: row[name] for name in names} == dict.fromkeys(names, 0.5)


def test_each_updates_results_against_each_opponent_are_logged(tmp_path):
    settings = {"opponents": ["random", "heuristic", "pool"], "games": 60, "steps": 4000}
    for row in train(tmp_path, **settings).metrics:
        assert sum(row[f"against/{name}/games"] for name in settings["opponents"]) == 60
        assert row["against/heuristic/lead"] < row["against/random/lead"] - 100
        assert row["against/heuristic/win_rate"] < row["against/random/win_rate"]


def returning(value):
    class Mine(Algorithm):
        def update(self, learner):
            learner.play()
            return value

    return Mine


def fitting(loss):
    class Mine(Algorithm):
        def update(self, learner):
            optimizer = learner.optimizer(network=learner.network)
            learner.fit(optimizer, learner.play(), lambda batch: loss(learner.predict(batch)[1]))

    return Mine


class Idle(Algorithm):
    pass


def cards_held(views):
    return [np.arange(1 + row) for row in range(len(views))]


HERE = r"\(test_metrics.py, line \d+\)"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": Idle}, "Idle has no method update"),
        ({"algorithm": returning(0.5)}, f"Mine.update {HERE} must .* dict of numbers"),
        ({"algorithm": returning({"phase": "3"})}, f"Mine.update {HERE} gave the metric 'phase'"),
        ({"algorithm": returning({"all": torch.ones(2)})}, "must be one number"),
        ({"algorithm": fitting(lambda values: values)}, f"{HERE} must return one number"),
        ({"algorithm": fitting(lambda values: values.mean().item())}, "with a gradient"),
        ({"encoding": cards_held}, f"cards_held {HERE} gives rows of different lengths"),
    ],
)
def test_a_slip_gets_a_message_that_names_the_users_code(tmp_path, settings, message):
    with pytest.raises(bz.BeziqueError, match=message):
        train(tmp_path, **settings)
