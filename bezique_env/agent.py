"""What an agent is, and how an opponent's name becomes one."""

from __future__ import annotations

import copy
import os
import sys
import weakref
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial, wraps
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from bezique_env.core import kernels
from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError, IllegalAction
from bezique_env.game.protocols import (
    LiveModel,
    SupportsAct,
    SupportsChoose,
    SupportsDecide,
    SupportsReset,
    supports,
)
from bezique_env.game.view import Origin, View, Views
from bezique_env.rules import Rules
from bezique_env.rules.actions import ACTIONS, action_id


class Agent:
    """A player of many games at once. A subclass writes `act`, or `choose` for a view at a time.

    Args:
        seed: seeds `rng`, which is all the chance that an agent should use.
    """

    name = "agent"
    version: int | None = None  # of a shipped agent; it rises whenever its play changes
    batched = True  # False if it decides a view at a time, by `choose`

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if {"act", "choose"} & vars(base).keys())
        if "act" not in vars(owner):
            _play_by_choose(cls)
        elif owner is cls and "batched" not in vars(cls):
            cls.batched = True

    def __init__(self, seed: int | None = None) -> None:
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        """Reseed, and forget every game."""
        self.rng = np.random.default_rng(seed)

    def act(self, views: Views) -> Array:
        """An action id for each view."""
        raise NotImplementedError(
            f"{type(self).__name__} needs a method act(views) or choose(view)"
        )

    def choose(self, view: View) -> str:
        """The name of an action."""
        if not view.legal:
            raise IllegalAction(f"seat {view.seat} has no move to make now")
        return ACTIONS[self.act(view.as_batch())[0]]

    def check_rules(self, rules: Rules) -> None:
        """Raise `BeziqueError` if the agent cannot play under these rules."""


_CHOOSING: ContextVar[Agent | None] = ContextVar("choosing", default=None)


def _play_by_choose(cls: type[Agent]) -> None:
    """Give a class whose latest word is `choose` an `act` that calls it.

    Inside `choose`, `act` stays the parent's, so `super().choose(view)` gives the parent's move.
    """
    own_choose, parents_act = cls.choose, vars(cls.act).get("parents", cls.act)

    @wraps(own_choose)
    def choose(self: Agent, *arguments: Any, **options: Any) -> str:
        token = _CHOOSING.set(self)
        try:
            return own_choose(self, *arguments, **options)
        finally:
            _CHOOSING.reset(token)

    def act(self: Agent, views: Views) -> Array:
        if _CHOOSING.get() is self:
            return parents_act(self, views)
        return np.array([action_id(self.choose(view)) for view in views], np.int64)

    vars(act)["parents"] = parents_act
    cls.choose, cls.act, cls.batched = choose, act, False  # type: ignore[method-assign]


class RandomAgent(Agent):
    """Picks uniformly among the legal actions, `pass` included."""

    name, version = "random", 1

    def act(self, views: Views) -> Array:
        actions = np.empty(len(views), np.int64)
        keys = self.rng.integers(1 << 64, size=len(views), dtype=np.uint64)
        kernels.random_choices(views.records, keys, actions)
        return actions


class ChoosingAgent(Agent):
    """Runs a bot that has only `choose(view)`: one instance for each game and seat.

    An instance with a `reset(seed)` method is given a seed of its own before its first move.
    """

    batched = False

    def __init__(
        self, make_bot: Callable[[], SupportsChoose], name: str, seed: int | None = None
    ) -> None:
        self.make_bot, self.name = make_bot, name
        super().__init__(seed)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._bots: weakref.WeakKeyDictionary[
            Origin, dict[tuple[int, int], tuple[int, SupportsChoose]]
        ]
        self._bots = weakref.WeakKeyDictionary()

    def act(self, views: Views) -> Array:
        return np.array([action_id(self._bot_for(view).choose(view)) for view in views], np.int64)

    def _bot_for(self, view: View) -> SupportsChoose:
        source = view.as_batch()
        bots = self._bots.setdefault(source.origin, {})
        place, episode = (int(source.rows[0]), view.seat), int(source.episodes[0])
        if place not in bots or bots[place][0] != episode:
            bot = self.make_bot()
            if supports(bot, SupportsReset):
                bot.reset(int(self.rng.integers(1 << 32)))
            bots[place] = episode, bot
        return bots[place][1]

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_bots": None}

    def __setstate__(self, saved: dict[str, object]) -> None:
        vars(self).update(saved, _bots=weakref.WeakKeyDictionary())


class SubclassAgent(ChoosingAgent):
    """Runs a subclass of `Agent` that writes `choose`. One instance, `bot`, speaks for them all."""

    def __init__(self, make_bot: Callable[[], Agent], seed: int | None = None) -> None:
        self.bot = make_bot()
        self.version = self.bot.version
        super().__init__(make_bot, self.bot.name, seed)

    def check_rules(self, rules: Rules) -> None:
        self.bot.check_rules(rules)

    def __getattr__(self, name: str) -> Any:
        if name == "bot" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.bot, name)


class _Function:
    def __init__(self, choose: Callable[[View], str | SupportsIndex]) -> None:
        self.function = choose

    def choose(self, view: View) -> str | SupportsIndex:
        return self.function(view)


class BatchedBot(Agent):
    """Completes a user's object that has `act` but is no `Agent`."""

    def __init__(self, bot: SupportsAct, seed: int | None) -> None:
        self.bot, self.name = bot, type(bot).__name__
        if supports(bot, SupportsDecide):
            self.decide = bot.decide
        super().__init__(seed)

    def reset(self, seed: int | None = None) -> None:
        if supports(self.bot, SupportsReset):
            self.bot.reset(seed)

    def act(self, views: Views) -> Array:
        return np.asarray(self.bot.act(views))


def as_agent(player: object, seed: int | None = None) -> Agent:
    """An agent from an agent, a bot or its class, a function of a view, or a name or path."""
    if isinstance(player, Agent):
        return player
    if isinstance(player, str | os.PathLike):
        return RandomAgent(seed) if player == "random" else _loader()(player, seed=seed)
    if isinstance(player, type):
        return agent_of_class(player, {}, seed)
    if supports(player, LiveModel):
        return _loader()(player, seed=seed)
    if supports(player, SupportsAct):
        return BatchedBot(player, seed)
    name = getattr(player, "__name__", type(player).__name__)
    if supports(player, SupportsChoose):
        return ChoosingAgent(partial(copy.deepcopy, player), name, seed)
    if callable(player):
        return ChoosingAgent(partial(_Function, player), name, seed)
    raise BeziqueError(f"{name} is not an agent: it needs a method choose(view)")


def agent_of_class(kind: type, arguments: Mapping[str, object], seed: int | None) -> Agent:
    """A class that writes `choose` gets an instance for each game and seat; any other, just one."""
    make, name = partial(kind, **arguments) if arguments else kind, kind.__name__
    if issubclass(kind, Agent):
        if "parents" in vars(kind.act):
            return SubclassAgent(make, seed)
        agent: Agent = make()
        agent.reset(seed)
        return agent
    if supports(kind, SupportsAct):
        return BatchedBot(make(), seed)
    if supports(kind, SupportsChoose):
        return ChoosingAgent(make, name, seed)
    raise BeziqueError(f"{name} is not an agent: it needs a method choose(view)")


def name_clash() -> str | None:
    """What to tell a user if `import agents` finds something else, such as their `agents.py`."""
    spec = sys.modules["agents"].__spec__ if "agents" in sys.modules else find_spec("agents")
    if spec is None:
        return None
    found = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    if found.is_dir() and (found.parent / "bezique_env").is_dir():
        return None
    return f"{found} hides Bezique's package 'agents', which has its players: rename it"


def _loader() -> Callable[..., Agent]:
    if clash := name_clash():
        raise BeziqueError(clash)
    for entry in entry_points(group="bezique.agents", name="load"):
        return entry.load()
    raise BeziqueError("agents other than 'random' need the project installed: pip install -e .")
