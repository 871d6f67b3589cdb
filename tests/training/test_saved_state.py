"""What an algorithm keeps comes back, on resuming, as the same types and on the same devices."""

import json
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple

import numpy as np
import pytest
import torch
from other_device import CUDA, fake_cuda
from torch.optim.lr_scheduler import ConstantLR, MultiStepLR, SequentialLR
from training_helpers import same_weights, stop_after, train

import bezique_env as bz
from agents.training import PPO
from agents.training.state import State

Step = namedtuple("Step", ["action", "reward"])
CPU = torch.device("cpu")


def stored(tree, device=CPU):
    state = State.of(tree, device)
    return State(state.arrays, json.loads(json.dumps(state.outline)))


@pytest.mark.parametrize(
    "value",
    [
        *(Counter({3: 2}), OrderedDict(b=1, a=2), defaultdict(list, {(1, 2): [3]}), {1, 2}),
        *(deque([Step(1, np.float32(0.1))], 5), torch.Size([2, 3]), np.int8(3), np.bool(True)),
    ],
    ids=repr,
)
def test_a_value_keeps_its_type(value):
    back = stored([value]).tree(CPU)[0]
    assert (type(back), repr(back)) == (type(value), repr(value))


def test_a_type_that_would_change_is_refused():
    with pytest.raises(bz.BeziqueError, match="seen is a defaultdict, which cannot be saved"):
        State.of({"seen": defaultdict(lambda: 1)})


def test_a_counter_that_an_earlier_release_stored_as_a_dict_comes_back_as_one():
    assert type(stored({"at": {3: 1}}).tree(CPU, {"at": Counter()})["at"]) is Counter


def test_a_tensor_that_was_kept_off_the_gpu_stays_off_it():
    on_a_cpu = stored({"replay": torch.ones(2), "mean": torch.ones(2)})
    with fake_cuda():
        live = {"replay": torch.ones(2), "mean": torch.ones(2, device="cuda")}
        for back in (stored(live, CUDA).tree(CUDA), on_a_cpu.tree(CUDA, live)):
            assert [one.device.type for one in back.values()] == ["cpu", "cuda"]


def test_nested_schedulers_resume_exactly(tmp_path):
    class Scheduled(PPO):
        def setup(self, learner):
            self.optimizer = torch.optim.Adam(learner.network.parameters())
            stages = [ConstantLR(self.optimizer), MultiStepLR(self.optimizer, [1, 2])]
            self.schedule = SequentialLR(self.optimizer, stages, [3])

        def update(self, learner):
            metrics = super().update(learner)
            self.schedule.step()
            return metrics

    settings = {"algorithm": Scheduled, "rules": "mini", "steps": 300}
    assert len(train(tmp_path / "whole", **settings).metrics) > 5
    train(tmp_path / "parts", callbacks=[stop_after(1)], **settings)
    train(tmp_path / "parts", resume=True, **settings)
    assert same_weights(tmp_path / "whole", tmp_path / "parts")
