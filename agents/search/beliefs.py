"""Learned beliefs: where the hidden cards are, and how each other seat plays, from the play so far.

`python -m scripts.fit_beliefs` makes the network's weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from safetensors.numpy import load_file

from agents._support.references.reference import loaded
from agents.policy.pretrained import LATEST
from agents.search.evidence import evidence
from agents.search.hidden_hands import deal_worlds
from bezique_env import BeziqueError, GameArray, Views
from bezique_env.core.layout import Array
from bezique_env.core.rng import Seed
from bezique_env.game.view import name_of

STYLES = ("policy", "heuristic", "greedy", "random")
_LEAST = 1e-4  # no card is ruled out altogether, so that a hand can always be dealt

# From views to each other seat's expected copies of each card, leaving out those that it has shown.
CardModel: TypeAlias = Callable[[Views], ArrayLike]


class Beliefs:
    """What the mover of each of `views` believes about the other seats, from the next one on.

    `odds` [views, others, ODDS] weigh their hands, and `styles` [views, others, STYLES] is the
    probability that each plays like one of `STYLES`. `weights` replace the shipped network's, and
    a user's `model` replaces its odds.
    """

    def __init__(
        self,
        views: Views,
        weights: Mapping[str, Array] | None = None,
        model: CardModel | None = None,
    ) -> None:
        self.views = views
        cards, traits, styles = forward(weights or shipped_weights(LATEST), *evidence(views))
        if model is not None:
            cards, traits = _log_odds(model, views).astype(cards.dtype), np.zeros_like(traits)
        self.odds = np.concatenate([cards, traits], axis=-1)
        probabilities = np.exp(styles - styles.max(axis=-1, keepdims=True))
        self.styles = probabilities / probabilities.sum(axis=-1, keepdims=True)

    def sample(self, n: int, seed: Seed = None, draw: str = "order") -> GameArray:
        """As `Views.sample`, with each hidden hand as likely as these beliefs make it.

        Each world is one deal. In a match, its scores start from 0.
        """

        def deal(keys: Array, states: Array) -> None:
            self.deal(np.arange(len(self.views)), keys, range(n), states)

        return GameArray.of_worlds(self.views, n, seed, draw, deal)

    def deal(self, rows: Array, keys: Array, worlds: range, states: Array) -> None:
        """Fill `states`, as [rows, worlds], with the numbered worlds of each row's key."""
        views = self.views
        deal_worlds(views.specs, views.records, self.odds, rows, keys, worlds.start, states)


def checked_model(beliefs: object) -> CardModel | None:
    """A user's model of the hidden cards, from itself or from `file.py:function`."""
    model = loaded(beliefs)
    if model is not None and not callable(model):
        raise BeziqueError(
            f"beliefs must be a function of views, or file.py:function, not {beliefs!r}"
        )
    return model


def _log_odds(model: CardModel, views: Views) -> Array:
    """[views, others, 32] for one copy of each card being in a hand, and not in the stock."""
    unseen = views.arrays.unseen[:, None]
    shape = len(views), views.rules.players - 1, unseen.shape[-1]
    copies = np.asarray(model(views.select(np.arange(len(views)))), np.float64)  # of a copy
    copies = copies[:, None] if copies.ndim == 2 else copies
    if copies.shape != shape or not (np.isfinite(copies).all() and copies.min() >= 0):
        raise BeziqueError(
            f"the beliefs {name_of(model)} must give each other seat's expected copies of each "
            f"card, 0 or more and of shape {shape}: they gave shape {copies.shape}, "
            f"from {copies.min(initial=np.inf):g} to {copies.max(initial=-np.inf):g}"
        )
    in_hand = np.clip(copies / np.maximum(unseen, 1), _LEAST, 1)
    return np.log(in_hand / np.maximum(1 - in_hand.sum(axis=1, keepdims=True), _LEAST))


def forward(weights: Mapping[str, Any], cards: Any, seat: Any) -> tuple[Any, Any, Any]:
    """The network, in NumPy or in torch: log-odds of cards, of traits and of styles."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    context = layer("seat_mix", layer("seat_in", seat).clip(min=0)).clip(min=0)
    each = (layer("card_in", cards) + layer("shift", context)[..., None, :]).clip(min=0)
    each = layer("card_mix", each).clip(min=0)
    by_card = (each * layer("query", context)[..., None, :]).sum(-1)
    return by_card, layer("traits", context), layer("styles", context)


def weights_file(version: int) -> Path:
    """Each version of `champion` from 2 on has beliefs that were fitted to its policy."""
    return Path(__file__).with_name(f"beliefs_{version}.safetensors")


@cache
def shipped_weights(version: int) -> dict[str, Array]:
    return load_file(weights_file(version))
