"""The processes of a `torchrun` launch, or the one process of a plain run."""

import atexit
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as distributed
from torch import Tensor, nn

from bezique_env import BeziqueError

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    """This process among the others. Every one of them must make the same calls, in order."""

    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """The leader alone reads and writes the run folder, and prints."""
        return self.rank == 0

    def total(self, tensor: Tensor) -> Tensor:
        """Sum a tensor over the processes, in place."""
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor

    def totals(self, numbers: Any) -> Any:
        """Sum numbers, or lists of them, over the processes."""
        return self.total(torch.tensor(numbers, dtype=torch.float64, device=self.device)).tolist()

    def average_buffers(self, network: nn.Module) -> None:
        """Give every process the same running statistics, such as BatchNorm's."""
        for buffer in network.buffers() if self.size > 1 else ():
            if buffer.is_floating_point():
                self.total(buffer).div_(self.size)

    def gathered(self, value: T) -> list[T]:
        """Every process's value, in order of rank."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def from_leader(self, job: Callable[[], T]) -> T:
        """Run a job in the leader alone, and give all its result, or the mistake that it met."""
        if self.size == 1:
            return job()
        outcome: list[Any] = [None, None]
        if self.leads:
            try:
                outcome[0] = job()
            except (BeziqueError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome)
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]


def joined(device_name: str) -> Processes:
    """The process group is made once and kept, since torch cannot safely make it again."""
    device = checked_device(device_name)
    size = int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1
    if size == 1:
        return Processes(0, 1, device)
    backend = "gloo"
    if device.type == "cuda":
        gpus = torch.cuda.device_count()
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % gpus)
        torch.cuda.set_device(device)
        if int(os.environ["LOCAL_WORLD_SIZE"]) <= gpus:  # NCCL refuses processes that share a GPU
            backend = "cpu:gloo,cuda:nccl"
    if not distributed.is_initialized():
        distributed.init_process_group(backend)
        atexit.register(_leave)
    return Processes(distributed.get_rank(), size, device)


def _leave() -> None:
    if distributed.is_initialized():  # the user's script may have ended the group itself
        distributed.destroy_process_group()


def checked_device(name: str) -> torch.device:
    """A bare `cuda` gets the index of this thread's GPU, so that it means the same in every one."""
    kind, _, index = name.lower().partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise BeziqueError(f"device must be cpu, cuda or cuda:N, not {name!r}")
    if kind == "cpu":
        return torch.device("cpu")
    if int(index or 0) >= torch.cuda.device_count():
        raise BeziqueError(f"torch finds no device {name} here: use --device cpu")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def is_leader() -> bool:
    """Outside `joined`: whether this is the first process of its launch, or the only one."""
    return os.environ.get("RANK", "0") == "0" or os.environ.get("WORLD_SIZE", "1") == "1"
