"""What users' players may offer. They need not derive from any class of ours."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Protocol, SupportsIndex, TypeAlias, TypeGuard, TypeVar

from numpy.typing import ArrayLike

from bezique_env.core.layout import Array
from bezique_env.game.view import View, Views

T = TypeVar("T")


class SupportsAct(Protocol):
    """Gives an action id for each of many views. It is all that `turns` asks of an agent."""

    def act(self, views: Views, /) -> ArrayLike: ...


class SupportsChoose(Protocol):
    """Gives the action for one view, by its name or id."""

    def choose(self, view: View, /) -> str | SupportsIndex: ...


class SupportsDecide(Protocol):
    """Gives its actions together with arrays that `rollout` keeps, with a row a view."""

    def decide(
        self, views: Views, observations: Array | None, /
    ) -> tuple[ArrayLike, Mapping[str, ArrayLike]]: ...


class SupportsProbabilities(Protocol):
    """Says how much it likes each action, as [views, 59]. It may still play only the best."""

    def probabilities(self, views: Views, /) -> Array: ...


class SupportsDistribution(Protocol):
    """Says how often it really plays each action, as [views, 59]."""

    def distribution(self, views: Views, /) -> Array: ...


class SupportsValues(Protocol):
    """Estimates the reward that is still to come in each view."""

    def values(self, views: Views, /) -> Array: ...


class SupportsReset(Protocol):
    """Takes a seed, and forgets every game."""

    def reset(self, seed: int | None, /) -> object: ...


class LiveModel(Protocol):
    """A model of Stable-Baselines3, in memory."""

    @property
    def policy(self) -> object: ...

    @property
    def predict(self) -> Callable[..., object]: ...


# All that `as_agent` takes.
AgentLike: TypeAlias = (
    str
    | os.PathLike[str]
    | type
    | SupportsAct
    | SupportsChoose
    | LiveModel
    | Callable[[View], str | SupportsIndex]
)


def supports(thing: object, protocol: Callable[..., T]) -> TypeGuard[T]:
    """Whether something has a protocol's methods.

    From Python 3.12 on, `isinstance` would miss those that a wrapper forwards by `__getattr__`.
    """
    return all(hasattr(thing, name) for name in _methods_of(protocol))


@cache
def _methods_of(protocol: object) -> list[str]:
    return [name for name in dir(protocol) if not name.startswith("_")]
