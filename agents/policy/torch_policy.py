"""Any torch network as a `Policy`, with a memory for a recurrent one."""

import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents._support.references.labels import label
from agents._support.references.probes import Probe, fixed_views, probe_of
from agents._support.references.reference import loaded
from agents.policy.calling import (
    Caller,
    Outputs,
    device_of,
    in_mode,
    is_recurrent,
    mapped,
    plain_attention,
)
from agents.policy.checkpoint import Description, StoredEncoding
from agents.policy.modules import Scorer, as_tensor, built_in_name, weights_of
from agents.policy.trained import TrainedPolicy
from bezique_env.core.layout import Array
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.view import Origin
from bezique_env.rules import RulesLike, as_rules

_VIEWS_PROBED = 32


class Memory:
    """A recurrent network's state for each seat of each game that it is playing."""

    def __init__(self, call: Caller) -> None:
        self.call = call
        self._stored: weakref.WeakKeyDictionary[Origin, tuple[Array, list[Tensor]]]
        self._stored = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has played no games."""
        return Memory, (self.call,)

    def recall(self, views: bz.Views) -> list[Tensor]:
        if not self.call.recurrent:
            return []
        first = self.call.initial_state(len(views), device_of(self.call.network))
        state = [one.clone() for one in first]
        places, episodes, kept = self._places(views, state)
        known = episodes[places] == views.episodes
        for part, held in zip(state, kept, strict=True):
            part[known] = held[places[known]].to(part)
        return state

    def remember(self, views: bz.Views, state: Sequence[Tensor]) -> None:
        if not self.call.recurrent:
            return
        places, episodes, kept = self._places(views, state)
        episodes[places] = views.episodes
        for part, held in zip(state, kept, strict=True):
            held[places] = part.to(held)

    def _places(self, views: bz.Views, like: Sequence[Tensor]) -> tuple[Array, Array, list[Tensor]]:
        places = views.rows * views.rules.players + views.seats
        none = np.empty(0, np.int64), [part[:0] for part in like]
        episodes, kept = self._stored.get(views.origin, none)
        if (more := places.max() + 1 - len(episodes)) > 0:
            episodes = np.append(episodes, np.full(more, -1))
            kept = [torch.cat([held, held.new_zeros((more, *held.shape[1:]))]) for held in kept]
            self._stored[views.origin] = episodes, kept
        return places, episodes, kept


class TorchPolicy(TrainedPolicy):
    """A torch network as an agent. It shares the module, so it follows its training.

    It calls the network in eval mode. A recurrent network's state moves on only in `act`, and not
    at a forced move.

    Args:
        network: A module from observations to logits [n, 59] and values [n].
        encoding: What it reads: a name, or a function of `Views`.
        rules: The rules that it learns or learned.
        seed: Fixes the moves that are drawn.
        temperature: 0 plays the best action; above 0, one is drawn.
        reward: The kind of reward that its values are in.
        value_scale: The reward that a value of 1 stands for.
    """

    def __init__(
        self,
        network: nn.Module,
        encoding: EncodingLike,
        rules: RulesLike = "two_player",
        seed: int | None = None,
        temperature: float = 0.0,
        reward: str = "points",
        value_scale: float = 1.0,
    ) -> None:
        self.network, self.recurrent, self._acting = network, is_recurrent(network), False
        layout, name = bz.encoding(loaded(encoding), rules), built_in_name(network)
        stored = StoredEncoding.of(layout)
        described = Description(
            as_rules(rules), name or label(network), stored, reward, value_scale
        )
        super().__init__(described, layout, seed, temperature)
        self.name = type(network).__name__

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._memory = Memory(Caller(self.network))

    def weights(self) -> Mapping[str, Array]:
        return weights_of(self.network)

    def probe(self) -> Probe | None:
        if built_in_name(self.network):
            return None
        views = fixed_views(self.description.rules, _VIEWS_PROBED)
        with torch.random.fork_rng(devices=[]):
            return probe_of(lambda: np.where(views.mask, self.predict(views)[0], 0))

    def check_encoding(self, rules: bz.Rules) -> None:
        if not isinstance(self.network, Scorer):
            super().check_encoding(rules)

    def act(self, views: bz.Views) -> Array:
        self._acting = True
        try:
            return super().act(views)
        finally:
            self._acting = False

    def predict(self, views: bz.Views) -> tuple[Array, Array]:
        logits, values, state, _ = self._outputs(views)
        if self._acting:
            self._memory.remember(views, state)
        return logits.cpu().numpy(), values.cpu().numpy() * self.description.value_scale

    def heads(self, views: bz.Views) -> tuple[Any, ...]:
        """What the network returns after its logits, values and state, as arrays: a row a view."""
        return mapped(lambda head: head.cpu().numpy(), self._outputs(views).heads)

    @torch.no_grad()
    def _outputs(self, views: bz.Views) -> Outputs:
        if self._memory.call.network is not self.network:  # the attribute has been replaced
            self._memory = Memory(Caller(self.network))
        observations = as_tensor(self.encoding(views)).to(device_of(self.network))
        with in_mode([self.network], training=False), plain_attention:
            return self._memory.call(observations, self._memory.recall(views))
