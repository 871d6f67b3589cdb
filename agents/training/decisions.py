"""The learner's decisions as tensors, and their returns."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from torch import Tensor

from bezique_env import BeziqueError, Encoding, Views
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array
from bezique_env.observations.encodings import BuiltIn


class Decisions:
    """A row a decision, in named columns. `decisions[rows]` is some of them.

    `Decisions(observations=..., masks=...)` makes one of any columns, and `add` gives it more.
    `learner.play` gives these, game by game and in the order played:

    Attributes:
        observations: [rows, size], in the type that they are stored in.
        masks: [rows, 59] the legal actions.
        actions: The ids played.
        log_probabilities: Of those actions, as the actor drew them.
        logits: [rows, 59] the acting network's, -1e9 where illegal.
        values: The acting network's.
        rewards: What the seat earned up to its own next decision, over `learner.value_scale`.
        returns: Its rewards from here to the end, undiscounted and on the same scale.
        next: The row of that next decision, or -1. It counts the rows of all that was played.
        games: The game that each is from.
        seats: The movers.
        actors: The mover's index among the actors.
        privileged: What the function `privileged` gave, if there was one.
    """

    def __init__(self, **columns: Tensor) -> None:
        # A column is a tensor and the rows of it that are meant, so that none is copied unread.
        self._columns: dict[str, tuple[Tensor, Tensor | None]] = {}
        self.add(**columns)

    def __len__(self) -> int:
        column, rows = next(iter(self._columns.values()), ((), None))
        return len(column if rows is None else rows)

    def __getattr__(self, name: str) -> Tensor:
        if name not in vars(self).get("_columns", ()):
            raise AttributeError(f"the decisions have no column {name!r}")
        column, rows = self._columns[name]
        if rows is not None:
            column = column.index_select(0, rows)
            self._columns[name] = column, None
        return column

    def __setattr__(self, name: str, value: Tensor) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            self.add(**{name: value})

    def __getitem__(self, which: Tensor | Array | list[int] | slice) -> Decisions:
        """Some rows, by their numbers, a mask or a slice."""
        device = next(iter(self._columns.values()))[0].device
        if not (isinstance(which, Tensor) and which.dtype == torch.int64):
            which = torch.arange(len(self), device=device)[which]
        some, which = Decisions(), which.reshape(-1).to(device)
        for name, (column, rows) in self._columns.items():
            some._columns[name] = column, which if rows is None else rows[which]
        return some

    def __repr__(self) -> str:
        return f"<Decisions: {len(self):,} rows of {', '.join(self._columns)}>"

    def add(self, rows: Tensor | None = None, /, **columns: Tensor) -> None:
        """Add or replace columns, which may be arrays, on the device of the others.

        With `rows`, each stands for `column[rows]`.
        """
        for name, column in columns.items():
            count = len(column if rows is None else rows)
            if self._columns and count != len(self):
                raise BeziqueError(f"{name} has {count} rows, and there are {len(self)} decisions")
            device = next((one.device for one, _ in self._columns.values()), None)
            tensor = torch.as_tensor(column, device=device)
            meant = None if rows is None else torch.as_tensor(rows, device=tensor.device)
            self._columns[name] = tensor, meant

    def uncopied(self, name: str) -> tuple[Tensor, Tensor | None]:
        """A column as `column, rows`, which stands for `column[rows]`; or with None, for itself."""
        return self._columns[name]

    def lambda_returns(
        self,
        values: Tensor,
        gae_lambda: float,
        gamma: float = 1.0,
        *,
        taken: Tensor | None = None,
        by_mover: bool = False,
    ) -> Tensor:
        """Each decision's return: `reward + gamma * (value' + gae_lambda * (return' - taken'))`.

        A prime marks the same seat's next decision. Another seat's value cannot see this hand,
        and would erase the credit for keeping cards. Call it on all that `learner.play` gave.

        Args:
            values: Of each decision's view.
            gae_lambda: 0 trusts the next value; 1 gives the plain returns.
            gamma: The discount.
            taken: The values of the actions taken, which corrects for their being off the
                policy that `values` are of. By default, `values`.
            by_mover: Go by the game's next decision instead, in a zero-sum game of two sides.
        """
        rewards, following = self.rewards, self.next
        discounts = torch.full_like(rewards, gamma)
        if by_mover:
            goes_on = self.games == self.games.roll(-1)
            goes_on[-1:] = False
            following = torch.where(goes_on, goes_on.new_ones(len(self)).cumsum(0), -1)
            signs = torch.where((self.seats - self.seats.roll(-1)) % 2 == 0, 1.0, -1.0)
            rewards = self.returns - goes_on * signs * self.returns.roll(-1)
            discounts *= signs
        given = rewards, discounts, values, values if taken is None else taken
        if any(one.shape != (len(self),) for one in given) or (following >= len(self)).any():
            raise BeziqueError("lambda_returns needs all that was played, and a value for each row")
        numbers = torch.stack([one.detach().float() for one in given]).cpu().numpy()
        returns = np.empty(len(self), np.float32)
        _lambda_returns(following.cpu().numpy(), numbers, float(gae_lambda), returns)
        return torch.from_numpy(returns).to(rewards.device)


@kernel
def _lambda_returns(following: Array, numbers: Array, gae_lambda: float, returns: Array) -> None:
    rewards, discounts, values, taken = numbers[0], numbers[1], numbers[2], numbers[3]
    for row in range(len(following) - 1, -1, -1):
        returns[row], later = rewards[row], following[row]
        if later >= 0:
            surprise = returns[later] - taken[later]
            returns[row] += discounts[row] * (values[later] + gae_lambda * surprise)


class Store:
    """One update's observations. Threads write them here once, and minibatches read them here."""

    def __init__(self, size: int, dtype: torch.dtype) -> None:
        self._rows, self._count = torch.empty((0, size), dtype=dtype), 0
        self._lent: Callable[[], Tensor | None] = lambda: None
        self._lock = threading.Lock()

    def clear(self) -> None:
        """Start again: in the same memory, unless somebody still holds the last rows."""
        self._count = 0
        if self._lent() is not None:
            self._rows = torch.empty_like(self._rows)

    def add(self, encoding: Encoding, views: Views) -> tuple[Array, Array]:
        """Encode some views and keep the rows. Returns their places, and the observations."""
        is_direct = isinstance(encoding, BuiltIn) and self._rows.dtype != torch.bfloat16
        observations = None
        if not isinstance(encoding, BuiltIn):
            observations = np.require(encoding(views), None, ("C", "W"))
        elif not is_direct:  # in this layout, which may have room for larger hands than these
            observations = np.empty((len(views), encoding.size), encoding.dtype)
            encoding.write_views(views, observations)
        with self._lock:
            start, self._count = self._count, self._count + len(views)
            if self._count > len(self._rows):
                larger = self._rows.new_empty((2 * self._count, self._rows.shape[1]))
                larger[:start] = self._rows[:start]
                self._rows = larger
            rows = self._rows[start : self._count]
            if observations is None:
                observations = cast(BuiltIn, encoding).write_views(views, rows.numpy())
            else:
                rows.copy_(torch.from_numpy(observations))
            return np.arange(start, self._count), observations

    def lend(self) -> Tensor:
        """The rows kept, not copied."""
        rows = self._rows[: self._count]
        self._lent = weakref.ref(rows)
        return rows
