"""Adam, with Muon's orthogonalised momentum for the weight matrices.

Torch's own Muon always works in bfloat16, which most CPUs only emulate.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import torch
from torch import Tensor

_MOMENTUM, _SQUARES_DECAY = 0.9, 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
# A dead unit's averages decay into subnormal numbers, which slow Intel's processors many times.
_NEGLIGIBLE = 1e-15

RunJobs = Callable[[Iterable[Callable[[], None]]], object]


class Optimizer:
    """Steps along one flat gradient, in the order of `parameters`: Muon's matrices come first."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor],
        use_muon: bool,
        dtype: torch.dtype,
        threads: int,
        weight_decay: float,
    ) -> None:
        matrices = {
            name: parameter
            for name, parameter in parameters.items()
            if parameter.ndim == 2 and min(parameter.shape) > 1
        }
        self._decayed, self._weight_decay = list(matrices.values()), weight_decay
        matrices = matrices if use_muon else {}
        self.parameters = {**matrices, **parameters}
        self._tensors = list(self.parameters.values())
        self._sizes, self._dtype = [tensor.numel() for tensor in self._tensors], dtype
        self._matrices, self._border = len(matrices), sum(self._sizes[: len(matrices)])
        self._steps = torch.zeros((), dtype=torch.int64)
        self._mean, self._square, self._direction = self._tensors[0].new_zeros(3, sum(self._sizes))
        self._directions = self._shaped(self._direction)
        self._shares = _balanced([matrix.shape for matrix in matrices.values()], threads)

    def __len__(self) -> int:
        return len(self._mean)

    def gradient(self, loss: Tensor) -> Tensor:
        """The flat gradient of a loss. Several threads may take theirs at once."""
        gradients = torch.autograd.grad(loss, self._tensors, materialize_grads=True)
        return torch.cat([gradient.to_dense().reshape(-1) for gradient in gradients])

    @torch.no_grad()
    def step(self, gradient: Tensor, learning_rate: float, run_jobs: RunJobs) -> None:
        for matrix in self._decayed if self._weight_decay else ():
            matrix.mul_(1 - learning_rate * self._weight_decay)
        steps, border = int(self._steps.add_(1)), self._border
        mean = self._mean.lerp_(gradient, 1 - _MOMENTUM)
        mean.copy_(mean.hardshrink(_NEGLIGIBLE))
        torch.lerp(gradient[:border], mean[:border], _MOMENTUM, out=self._direction[:border])
        square = self._square[border:].lerp_(gradient[border:].square(), 1 - _SQUARES_DECAY)
        square.copy_(square.hardshrink(_NEGLIGIBLE**2))
        spread = (square / (1 - _SQUARES_DECAY**steps)).sqrt_().add_(1e-8)
        torch.div(mean[border:], spread, out=self._direction[border:])
        for index in range(self._matrices, len(self._tensors)):
            rate = learning_rate / (1 - _MOMENTUM**steps)
            self._tensors[index].sub_(self._directions[index], alpha=rate)
        run_jobs(partial(self._step_matrices, share, learning_rate) for share in self._shares)

    def state_dict(self) -> dict[str, Tensor]:
        state = {"steps": self._steps}
        for kind, flat in (("mean", self._mean), ("square", self._square)):
            names = (f"{kind}.{name}" for name in self.parameters)
            state |= zip(names, self._shaped(flat), strict=True)
        return state

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state[name])

    @torch.no_grad()
    def _step_matrices(self, indices: list[int], learning_rate: float) -> None:
        for index in indices:
            matrix, direction = self._tensors[index], self._directions[index].to(self._dtype)
            # Scaled to the size of an Adam step, so that one learning rate serves both.
            size = 0.2 * max(matrix.shape) ** 0.5
            matrix.sub_(_orthogonalised(direction), alpha=learning_rate * size)

    def _shaped(self, flat: Tensor) -> list[Tensor]:
        pieces = zip(flat.split(self._sizes), self._tensors, strict=True)
        return [piece.view(like.shape) for piece, like in pieces]


def _balanced(shapes: list[torch.Size], threads: int) -> list[list[int]]:
    """The matrices' indices, in a group for each thread, with about as much work in each."""
    costs = [min(shape) ** 2 * (2 * max(shape) + min(shape)) for shape in shapes]
    groups: list[list[int]] = [[] for _ in range(min(threads, len(shapes)))]
    for index in sorted(range(len(shapes)), key=lambda index: -costs[index]):
        min(groups, key=lambda group: sum(costs[one] for one in group)).append(index)
    return groups


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1."""
    is_tall = matrix.shape[0] > matrix.shape[1]
    result = matrix.T if is_tall else matrix
    result = result / (result.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=b, alpha=c), result, beta=a)
    return result.T if is_tall else result
