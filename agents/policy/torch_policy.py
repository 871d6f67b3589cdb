"""Any torch network as a `Policy`, with a memory for a recurrent one."""

import weakref
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn

import bezique_env as bz
from agents.policy.checkpoint import Description, StoredEncoding
from agents.policy.modules import Scorer, as_tensor, built_in_name, is_recurrent, weights_of
from agents.policy.trained import TrainedPolicy
from agents.references.labels import label
from agents.references.probes import Probe, fixed_views, probe_of
from agents.references.reference import loaded
from bezique_env.core.layout import Array
from bezique_env.game.encodings import EncodingLike
from bezique_env.game.view import Origin
from bezique_env.rules import RulesLike, as_rules

_VIEWS_PROBED = 32


class Memory:
    """A recurrent network's state for each seat of each game that it is playing."""

    def __init__(self, initial_state: Callable[[int], Tensor]) -> None:
        self._initial_state = initial_state
        self._stored: weakref.WeakKeyDictionary[Origin, tuple[Array, Tensor]]
        self._stored = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has played no games."""
        return Memory, (self._initial_state,)

    def recall(self, views: bz.Views) -> Tensor:
        states = self._initial_state(len(views)).clone()
        places, episodes, kept = self._places(views, states)
        known = episodes[places] == views.episodes
        states[known] = kept[places[known]].to(states)
        return states

    def remember(self, views: bz.Views, states: Tensor) -> None:
        places, episodes, kept = self._places(views, states)
        episodes[places], kept[places] = views.episodes, states.to(kept)

    def _places(self, views: bz.Views, like: Tensor) -> tuple[Array, Array, Tensor]:
        places = views.rows * views.rules.players + views.seats
        episodes, kept = self._stored.get(views.origin, (np.empty(0, np.int64), like[:0]))
        if (more := places.max() + 1 - len(kept)) > 0:
            episodes = np.append(episodes, np.full(more, -1))
            kept = torch.cat([kept, kept.new_zeros((more, *kept.shape[1:]))])
            self._stored[views.origin] = episodes, kept
        return places, episodes, kept


class TorchPolicy(TrainedPolicy):
    """A torch network as an agent. It shares the module, so it follows its training.

    A recurrent network's state moves on only in `act`, and not at a forced move.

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
        self._memory = Memory(getattr(self.network, "initial_state", torch.zeros))

    def weights(self) -> Mapping[str, Array]:
        return weights_of(self.network)

    def probe(self) -> Probe | None:
        if built_in_name(self.network):
            return None
        views = fixed_views(self.description.rules, _VIEWS_PROBED)
        was_training = [(module, module.training) for module in self.network.modules()]
        self.network.eval()
        try:
            with torch.random.fork_rng(devices=[]):
                return probe_of(lambda: np.where(views.mask, self.predict(views)[0], 0))
        finally:
            for module, training in was_training:
                module.training = training

    def check_encoding(self, rules: bz.Rules) -> None:
        if not isinstance(self.network, Scorer):
            super().check_encoding(rules)

    def act(self, views: bz.Views) -> Array:
        self._acting = True
        try:
            return super().act(views)
        finally:
            self._acting = False

    @torch.no_grad()
    def predict(self, views: bz.Views) -> tuple[Array, Array]:
        device = next(self.network.parameters(), torch.empty(0)).device
        states = [self._memory.recall(views).to(device)] if self.recurrent else []
        logits, values, *states = self.network(as_tensor(self.encoding(views)).to(device), *states)
        if self.recurrent and self._acting:
            self._memory.remember(views, states[0])
        return logits.cpu().numpy(), values.reshape(-1).cpu().numpy() * self.description.value_scale
