"""One minibatch's gradient, taken in parts by threads and processes, and a step along it."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from agents.training.decisions import Decisions
from agents.training.metrics import checked_metrics, place_of
from agents.training.optimizer import Optimizer
from agents.training.processes import Processes
from bezique_env import BeziqueError

Loss = Callable[[Decisions], Tensor | tuple[Tensor, Mapping[str, Any]]]
AnyOptimizer = Optimizer | torch.optim.Optimizer


class Diverged(BeziqueError):
    """The loss stopped being finite."""


class Descent:
    """One call of `fit`: an optimiser, a loss, and the metrics so far."""

    def __init__(
        self,
        optimizer: AnyOptimizer,
        loss: Loss,
        max_norm: float | None,
        processes: Processes,
        in_threads: Callable[[Iterable[Callable[[], Any]]], list[Any]],
    ) -> None:
        if isinstance(optimizer, Optimizer):
            self.parameters = list(optimizer.parameters.values())
        elif isinstance(optimizer, torch.optim.Optimizer):
            listed = (one for group in optimizer.param_groups for one in group["params"])
            self.parameters = [one for one in listed if one.requires_grad]
        else:
            raise BeziqueError(
                "fit takes an optimiser from torch.optim or from learner.optimizer, "
                f"not a {type(optimizer).__name__}"
            )
        self._optimizer, self._loss, self._max_norm = optimizer, loss, max_norm
        self._processes, self._in_threads = processes, in_threads
        self._sizes = [one.numel() for one in self.parameters]
        self._metrics: dict[str, list[float]] = defaultdict(list)

    def step(self, decisions: Decisions, parts: Sequence[Tensor], rate: float | None) -> None:
        """`parts` has each thread's rows. With no `rate`, a torch optimiser keeps its own."""
        optimizer, measure = self._optimizer, partial(self._measure, decisions, parts)
        if isinstance(optimizer, Optimizer):
            assert rate is not None
            optimizer.step(measure()[0], rate, self._in_threads)
            return

        def closure() -> float:
            gradient, is_used, loss = measure()
            pieces = zip(self.parameters, gradient.split(self._sizes), is_used, strict=True)
            for parameter, piece, used in pieces:
                dense = torch.empty_like(parameter).copy_(piece.view(parameter.shape))
                is_sparse = isinstance(optimizer, torch.optim.SparseAdam)
                # As after `backward`, a parameter that the loss does not reach has no gradient.
                parameter.grad = (dense.to_sparse(1) if is_sparse else dense) if used else None
            return loss

        own_rates = [group.get("lr") for group in optimizer.param_groups]
        for group in optimizer.param_groups if rate is not None else ():
            group["lr"] = rate
        asked = inspect.signature(optimizer.step).parameters.get("closure")
        if asked is not None and asked.default is asked.empty:  # as L-BFGS does
            optimizer.step(closure)
        else:
            closure()
            optimizer.step()
        optimizer.zero_grad()
        for group, own in zip(optimizer.param_groups, own_rates, strict=True):
            if rate is not None:
                group["lr"] = own

    def means(self) -> dict[str, float]:
        return {name: sum(values) / len(values) for name, values in self._metrics.items()}

    def _measure(
        self, decisions: Decisions, parts: Sequence[Tensor]
    ) -> tuple[Tensor, list[float], float]:
        """The clipped flat gradient, which parameters the loss reaches, and the loss."""
        processes, size = self._processes, sum(self._sizes)
        found = self._in_threads(partial(self._of_part, decisions, p) for p in parts if len(p))
        none = torch.zeros(size + len(self._sizes) + 1, device=processes.device)
        mean = sum((numbers for numbers, _ in found), none) / max(len(found), 1)
        mean = processes.total(mean) / processes.size
        gradient, (*is_used, loss) = mean[:size], mean[size:].tolist()
        norm = gradient.norm()
        if not (norm + 0 * loss).isfinite():  # a loss can overflow while its gradient does not
            raise Diverged("the loss is no longer finite")
        for name, value in (pair for _, logged in found for pair in logged.items()):
            self._metrics[name].append(value)
        if self._max_norm:
            gradient = gradient * (self._max_norm / norm).clamp(max=1)
        return gradient, is_used, loss

    def _of_part(self, decisions: Decisions, rows: Tensor) -> tuple[Tensor, dict[str, float]]:
        """The gradient, a 1 for each parameter reached, and the loss, in one row; and metrics."""
        with torch.enable_grad():
            found = self._loss(decisions[rows])
            total, metrics = found if isinstance(found, tuple) else (found, {"loss": found})
            if not (isinstance(total, Tensor) and total.numel() == 1 and total.requires_grad):
                raise BeziqueError(
                    f"{place_of(self._loss)} must return one number as a tensor with a gradient: "
                    "take the mean over the rows, and do not call item() or detach() on it"
                )
            gradients = torch.autograd.grad(total, self.parameters, allow_unused=True)
        is_used = [one is not None for one in gradients]
        if not any(is_used):
            raise BeziqueError(f"{place_of(self._loss)} reaches none of the optimiser's parameters")
        pieces = [
            like.new_zeros(like.numel()) if one is None else one.to_dense().reshape(-1)
            for one, like in zip(gradients, self.parameters, strict=True)
        ]
        total = total.detach().reshape(1)
        if isinstance(metrics, Mapping):  # which may have a number for each row
            metrics = {
                name: one.detach().float().mean() if isinstance(one, Tensor) else one
                for name, one in metrics.items()
            }
        numbers = torch.cat([*pieces, total.new_tensor(is_used), total])
        return numbers, checked_metrics(metrics, self._loss)
