import pytest
import torch

from agents.training.optimizer import Optimizer


@pytest.mark.parametrize("use_muon", [True, False])
def test_a_dead_unit_leaves_no_subnormal_numbers(use_muon):
    parameters = {"weight": torch.ones(4, 4), "bias": torch.ones(4)}
    optimizer = Optimizer(parameters, use_muon, torch.float32, threads=1)

    def step(gradient):
        optimizer.step(gradient, 0.01, lambda tasks: [task() for task in tasks])
        return torch.cat([one.float().reshape(-1) for one in optimizer.state_dict().values()])

    step(torch.tensor([1.0, 1e-14] * 10))
    for _ in range(2000):
        state = step(torch.zeros(20)).abs()
        assert not ((state > 0) & (state < torch.finfo(torch.float32).tiny)).any()
