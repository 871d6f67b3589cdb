"""`Algorithm`: what the trainer asks of a way to learn."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from msgspec import Meta

from agents._support.setting_types import (
    Amount,
    Positive,
    RowCount,
    Share,
    annotation_of,
    converted,
)
from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean

if TYPE_CHECKING:
    from torch import nn

    from agents.training.learner import Learner


@runtime_checkable
class _Saves(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...


@runtime_checkable
class _Restores(Protocol):
    def load_state_dict(self, state: Mapping[str, Any], /) -> object: ...


@runtime_checkable
class _HoldsAlgorithm(Protocol):
    """The learner, which saves itself."""

    algorithm: Algorithm


class Algorithm:
    """A way to learn. A subclass writes `setup` and `update`.

    Its settings are its class attributes. Keywords change them, here or in `agents.train`, and
    one that is annotated is checked against its type. Whatever it keeps on `self` is saved with
    the run, and comes back on resuming: modules, optimisers, schedulers, tensors, arrays, numbers,
    and lists and dicts of those.

    Attributes:
        games: The episodes that each process plays for one update.
        minibatch: The decisions that each process takes for one gradient step.
        epochs: The passes over an update's decisions.
        learning_rate: The built-in optimiser's rate at the start. It falls in a line to 0.
        max_gradient_norm: A longer gradient is shortened to this; 0 or None for never.
        weight_decay: The built-in optimiser shrinks each weight matrix by this times the learning
            rate, at each step. By default it is 0.02 with Muon, and 0 with Adam.
        gamma: The discount from one of a seat's decisions to its next.
        budget_defaults: Other defaults, by the least budget in decisions from which each set
            applies. A setting that a subclass assigns keeps that value at every budget.
        fine_tuning_defaults: Other defaults, for a run that starts from trained weights. They
            apply to an algorithm given by name or class; an instance is used as it is.
    """

    games: Annotated[int, Meta(ge=1, le=1_000_000)] = 512
    minibatch: RowCount = 2048
    epochs: Annotated[int, Meta(ge=1, le=1000)] = 1
    learning_rate: Positive = 0.02
    max_gradient_norm: Amount | None = 1.0
    weight_decay: Amount | None = None
    gamma: Share = 1.0
    budget_defaults: ClassVar[Mapping[int, Mapping[str, Any]]] = {
        0: {"games": 64, "minibatch": 512, "learning_rate": 0.025},
        300_000: {"games": 256, "minibatch": 2048, "learning_rate": 0.018},
        3_000_000: {"games": 512, "minibatch": 2048, "learning_rate": 0.007},
        15_000_000: {"games": 768, "minibatch": 4096, "learning_rate": 0.006},
        60_000_000: {"games": 1024, "minibatch": 4096, "learning_rate": 0.004},
    }
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, **settings: Any) -> None:
        vars(self).update(self._checked(settings))

    def setup(self, learner: Learner) -> None:
        """Make optimisers and further networks. It runs before a saved state is restored."""

    def update(self, learner: Learner) -> Mapping[str, float] | None:
        """Play and learn once. Return any numbers to log."""
        raise NotImplementedError

    def policy_network(self, learner: Learner) -> nn.Module:
        """The network that is saved and evaluated: by default, `learner.network`.

        Return another of its kind, such as an `AveragedModel` of it, to have that one instead.
        """
        return learner.network

    def settings(self) -> dict[str, Any]:
        """Its public numbers, texts and tuples, and those of its class that are None or lists."""
        found = {}
        for name in dir(self):
            default = inspect.getattr_static(type(self), name, NotImplemented)
            if name[0] == "_" or name in _TABLES or isinstance(default, _COMPUTED):
                continue
            value = getattr(self, name, None)
            if isinstance(value, _PLAIN) or (
                default is not NotImplemented and isinstance(value, list | dict | None)
            ):
                found[name] = value
        return found

    def replace(self, **settings: Any) -> Algorithm:
        """A copy with some settings changed."""
        other = copy.copy(self)
        vars(other).update(self._checked(settings))
        return other

    def state_dict(self) -> dict[str, Any]:
        """All that must be saved for a run to resume exactly."""
        return {
            name: _state_of(value)
            for name, value in vars(self).items()
            if not isinstance(value, type | os.PathLike | _HoldsAlgorithm)
            and (isinstance(value, _Saves) or not callable(value))
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take back what `state_dict` gave."""
        for name, value in state.items():
            setattr(self, name, _restored(getattr(self, name, None), value))

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        for name in settings:
            if not hasattr(self, name):
                hint = did_you_mean(name, self.settings())
                raise BeziqueError(f"{type(self).__name__} has no setting {name!r}: {hint}")
        return {name: self._converted(name, value) for name, value in settings.items()}

    def _converted(self, name: str, value: object) -> object:
        default, kind = getattr(type(self), name, None), _annotation(type(self), name)
        if value is None and default is None:
            return None
        if name not in vars(Algorithm):
            try:
                converted(name, default, kind)
            except BeziqueError:  # a subclass has given the name another meaning
                kind = Any
        value = converted(name, value, kind, default)
        is_listed = isinstance(default, tuple) and isinstance(value, list)  # as in TOML
        return tuple(value) if is_listed else value


def defaults_for(algorithm: Algorithm, steps: int) -> dict[str, Any]:
    """What `budget_defaults` gives the settings that no subclass, nor the object, has assigned."""
    found: dict[str, Any] = {}
    for own in map(vars, (*reversed(type(algorithm).__mro__), algorithm)):
        rows = own.get("budget_defaults", {})
        least = max((least for least in rows if least <= steps), default=None)
        found = {name: found[name] for name in found.keys() - own.keys()} | {**rows.get(least, {})}
    return found


_TABLES = ("budget_defaults", "fine_tuning_defaults")
_PLAIN = (int, float, str, tuple, np.number, os.PathLike)
_COMPUTED = (property, cached_property)


def _annotation(kind: type, name: str) -> object:
    """The nearest class's. The base's settings keep their limits, since the trainer reads them."""
    bases = [Algorithm] if name in vars(Algorithm) else kind.__mro__
    found = (annotation_of(base, name) for base in bases)
    return next((one for one in found if one is not Any), Any)


def _holds_savers(value: object) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_savers, value.values() if isinstance(value, dict) else value))
    return isinstance(value, _Saves) and not isinstance(value, type)


def _state_of(value: Any) -> object:
    if not _holds_savers(value):
        return value
    if isinstance(value, _Saves):
        return value.state_dict()
    if isinstance(value, dict):
        return {key: _state_of(item) for key, item in value.items()}
    return [_state_of(item) for item in value]


def _restored(present: Any, state: Any) -> object:
    """Modules, optimisers and parameters are restored in place, since others refer to them."""
    from torch import Tensor

    if isinstance(present, _Restores):
        present.load_state_dict(state)
        return present
    if isinstance(present, Tensor) and present.requires_grad and present.is_leaf:
        present.detach().copy_(state)
        return present
    if not _holds_savers(present):
        return state
    if isinstance(present, dict):
        return {key: _restored(present[key], item) for key, item in state.items()}
    items = [_restored(*pair) for pair in zip(present, state, strict=True)]
    return items if isinstance(present, list) else present
