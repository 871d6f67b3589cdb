"""`Algorithm`: what the trainer asks of a way to learn."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, runtime_checkable

from bezique_env import BeziqueError
from bezique_env.errors import did_you_mean

if TYPE_CHECKING:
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

    Its settings are its class attributes. Keywords change them, here or in `agents.train`.
    Whatever it keeps on `self` is saved with the run, and comes back on resuming: modules,
    optimisers, tensors, arrays, numbers, and lists and dicts of the last three.

    Attributes:
        games: Episodes that `learner.play` plays, in each process.
        minibatch: Decisions for each of `learner.fit`'s steps, in each process.
        epochs: Its passes over them.
        learning_rate: Its rate at the start, which falls in a line to 0.
        gamma: The discount from one of a seat's decisions to its next.
        fine_tuning_defaults: Other defaults, for a run that starts from trained weights. They
            apply to an algorithm given by name or class; an instance is used as it is.
        gentle: Another name for `fine_tuning_defaults`. A subclass may set either.
    """

    games = 512
    minibatch = 2048
    epochs = 1
    learning_rate = 0.02
    gamma = 1.0
    fine_tuning_defaults: ClassVar[Mapping[str, Any]] = {}
    gentle: ClassVar[Mapping[str, Any]] = fine_tuning_defaults

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.gentle is not cls.fine_tuning_defaults:  # the nearest class to set either decides
            names = ("fine_tuning_defaults", "gentle")
            given = [vars(base)[n] for base in cls.__mro__ for n in names if n in vars(base)]
            cls.fine_tuning_defaults = cls.gentle = given[0]

    def __init__(self, **settings: Any) -> None:
        vars(self).update(self._checked(settings))

    def setup(self, learner: Learner) -> None:
        """Make optimisers and further networks. It runs before a saved state is restored."""

    def update(self, learner: Learner) -> Mapping[str, float] | None:
        """Play and learn once. Return any numbers to log."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        """The public attributes that are numbers, text or tuples."""
        names = [name for name in dir(self) if not name.startswith("_")]
        found = {name: getattr(self, name, None) for name in names}
        return {k: v for k, v in found.items() if isinstance(v, int | float | str | tuple)}

    def replace(self, **settings: Any) -> Algorithm:
        """A copy with some settings changed."""
        other = copy.copy(self)
        vars(other).update(self._checked(settings))
        return other

    def state_dict(self) -> dict[str, Any]:
        """All that must be saved for a run to resume exactly."""
        state: dict[str, Any] = {}
        for name, value in vars(self).items():
            if isinstance(value, type) or not isinstance(value, _Saves):
                state |= {} if callable(value) else {name: value}
            elif not isinstance(value, _HoldsAlgorithm):
                state[name] = value.state_dict()
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take back what `state_dict` gave."""
        for name, value in state.items():
            present = getattr(self, name, None)
            if isinstance(present, _Restores):
                present.load_state_dict(value)
            else:
                setattr(self, name, value)

    def _checked(self, settings: dict[str, Any]) -> dict[str, Any]:
        for name in settings:
            if not hasattr(self, name):
                hint = did_you_mean(name, self.settings())
                raise BeziqueError(f"{type(self).__name__} has no setting {name!r}: {hint}")
        return settings
