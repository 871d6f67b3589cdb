"""No tensor is left on the wrong device: on a simulated GPU, and on a real one if there is one."""

import contextlib
import runpy
from unittest import mock

import numpy as np
import pytest
import torch
from other_device import fake_cuda
from training_helpers import ALGORITHMS, NEEDS_GPU, ROOT, Linear, Lstm, legal, stop_after, train

import bezique_env as bz
from agents.training import Decisions, trainer
from agents.training.processes import checked_device


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=NEEDS_GPU)])
def gpu(request):
    return fake_cuda if request.param == "simulated" else contextlib.nullcontext


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_a_stray_tensor_is_caught(tmp_path):
    class Stray(Linear):
        def forward(self, observation):
            return super().forward(observation + torch.ones(observation.shape[1]))

    train(tmp_path / "cpu", network=Stray, steps=1)
    with fake_cuda(), pytest.raises((RuntimeError, bz.BeziqueError), match="both cuda and cpu"):
        train(tmp_path / "cuda", network=Stray, steps=1, device="cuda")


def test_an_added_array_joins_the_other_columns(gpu):
    with gpu():
        decisions = Decisions(returns=torch.zeros(3, device="cuda"))
        decisions.add(bonus=np.ones(3, np.float32))
        decisions.other = torch.ones(3)
        some = decisions[1:]
        assert (some.returns + some.bonus + some.other).tolist() == [2, 2]


@pytest.mark.parametrize(
    "settings",
    [
        *({"algorithm": name} for name in ALGORITHMS),
        {"critic": "state", "advantages": "mover", "opponents": ["self", "pool"]},
        {"network": Lstm, "encoding": legal, "opponents": ["self", "pool"]},
        {"network": "cards"},
        {"network": "mlp", "optimizer": "adam", "precision": "float32"},
    ],
)
def test_a_run_trains_and_resumes_there(tmp_path, gpu, settings):
    settings = {"device": "cuda", "rules": "mini", "steps": 80, **settings}
    with gpu():
        assert train(tmp_path, callbacks=[stop_after(1)], **settings).stopped
        assert train(tmp_path, resume=True, **settings).steps >= 80


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("recurrent_policy", {"network": "Recurrent", "encoding": "history_and_compact"}),
        ("transformer_policy", {"network": "Transformer"}),
        ("averaged_weights", {"algorithm": "AveragedPPO"}),
        (
            "predicted_hand",
            {"network": "Guesser", "encoding": "compact_and_cards", "algorithm": "Guessing"},
        ),
    ],
)
def test_the_examples_train_there(tmp_path, gpu, name, parts):
    names = example(name)
    settings = {setting: names[part] for setting, part in parts.items()}
    with gpu():
        assert train(tmp_path, device="cuda", games=2, steps=1, **settings).steps


def test_its_generator_is_seeded_for_each_update_and_put_back(tmp_path):
    def last_seed(folder, **settings):
        with fake_cuda() as generator:
            train(tmp_path / folder, device="cuda", rules="mini", steps=80, **settings)
        assert generator.mock_calls[-1][0] == "set_rng_state"
        return generator.manual_seed.call_args

    first = last_seed("broken", callbacks=[stop_after(1)])
    assert first != last_seed("broken", resume=True) == last_seed("whole")
    assert first != last_seed("other", callbacks=[stop_after(1)], seed=1)


def test_every_thread_uses_the_gpu_that_the_caller_has_chosen():
    with (
        fake_cuda() as calls,
        mock.patch.multiple(torch.cuda, device_count=lambda: 2, current_device=lambda: 1),
    ):
        device = checked_device("cuda")
        with trainer._threads(1, device) as threads:
            threads.submit(int).result()
    assert device == torch.device("cuda", 1)
    calls.set_device.assert_called_once_with(device)
