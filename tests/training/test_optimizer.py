"""The optimiser, against torch's Adam and Muon, and against a singular value decomposition."""

import pytest
import torch

from agents.training.optimizer import Optimizer

SHAPES = {"bias": (5,), "wide": (6, 16), "row": (1, 7), "tall": (12, 4)}
MATRICES = ("wide", "tall")


def in_turn(jobs):
    return [job() for job in jobs]


def random_tensors(generator, scale=1.0):
    return {name: scale * torch.randn(shape, generator=generator) for name, shape in SHAPES.items()}


def flat(optimizer, gradients):
    return torch.cat([gradients[name].reshape(-1) for name in optimizer.parameters])


@pytest.mark.parametrize("use_muon", [False, True])
def test_the_steps_are_those_of_torch(use_muon):
    generator = torch.Generator().manual_seed(0)
    start = random_tensors(generator)
    ours, theirs = ({name: one.clone() for name, one in start.items()} for _ in range(2))
    optimizer = Optimizer(ours, use_muon, torch.float32, 2, 0.02 * use_muon)
    matrices = MATRICES if use_muon else ()
    references = [
        torch.optim.Adam([theirs[n] for n in SHAPES if n not in matrices], 1, (0.9, 0.99))
    ]
    if use_muon:
        settings = {"weight_decay": 0.02, "momentum": 0.9, "adjust_lr_fn": "match_rms_adamw"}
        references.append(torch.optim.Muon([theirs[name] for name in matrices], **settings))
    for step in range(20):
        gradients, rate = random_tensors(generator, (3.0, 0.02)[step % 2]), 0.05 - 0.002 * step
        optimizer.step(flat(optimizer, gradients), rate, in_turn)
        for name, gradient in gradients.items():
            theirs[name].grad = gradient
        for reference in references:
            reference.param_groups[0]["lr"] = rate
            reference.step()
    for name in SHAPES:
        error = (ours[name] - theirs[name]).norm() / (theirs[name] - start[name]).norm()
        assert error < (0.03 if name in matrices else 1e-4), name  # torch's Muon is in bfloat16


def test_muon_moves_only_the_singular_values_of_the_gradient():
    generator = torch.Generator().manual_seed(1)
    start, gradients = random_tensors(generator), random_tensors(generator)
    optimizer = Optimizer(
        {n: one.clone() for n, one in start.items()}, True, torch.float32, 1, 0.02
    )
    optimizer.step(flat(optimizer, gradients), 0.1, in_turn)
    for name in MATRICES:
        left, singular, right = torch.linalg.svd(gradients[name].double(), full_matrices=False)
        singular /= singular.norm()
        for _ in range(5):
            singular = 3.4445 * singular - 4.775 * singular**3 + 2.0315 * singular**5
        step = 0.2 * max(SHAPES[name]) ** 0.5 * (left * singular) @ right
        due = start[name] - 0.1 * (step + 0.02 * start[name])
        torch.testing.assert_close(optimizer.parameters[name], due.float(), rtol=0, atol=1e-5)


@pytest.mark.parametrize("use_muon", [True, False])
def test_a_dead_unit_leaves_no_subnormal_numbers(use_muon):
    parameters = {"weight": torch.ones(4, 4), "bias": torch.ones(4)}
    optimizer = Optimizer(parameters, use_muon, torch.float32, 1, 0.02)

    def step(gradient):
        optimizer.step(gradient, 0.01, in_turn)
        return torch.cat([one.float().reshape(-1) for one in optimizer.state_dict().values()])

    step(torch.tensor([1.0, 1e-14] * 10))
    for _ in range(2000):
        state = step(torch.zeros(20)).abs()
        assert not ((state > 0) & (state < torch.finfo(torch.float32).tiny)).any()
