"""Learned beliefs: where the hidden cards are, and how each other seat plays, from the play so far.

`python -m agents.search.fit_beliefs` makes the network's weights.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from agents.search.evidence import evidence
from agents.search.hidden_hands import deal_worlds
from bezique_env import Views
from bezique_env.core.layout import Array

WEIGHTS_FILE = Path(__file__).with_name("beliefs.safetensors")
STYLES = ("policy", "heuristic", "greedy", "random")


class Beliefs:
    """What the mover of each of `views` believes about the other seats, from the next one on.

    `odds` [views, others, ODDS] weigh their hands, and `styles` [views, others, STYLES] is the
    chance that each plays like one of `STYLES`. `weights` replace the shipped network's.
    """

    def __init__(self, views: Views, weights: Mapping[str, Array] | None = None) -> None:
        self.views = views
        cards, traits, styles = forward(weights or _shipped(), *evidence(views))
        self.odds = np.concatenate([cards, traits], axis=-1)
        probabilities = np.exp(styles - styles.max(axis=-1, keepdims=True))
        self.styles = probabilities / probabilities.sum(axis=-1, keepdims=True)

    def deal(self, rows: Array, keys: Array, worlds: range, states: Array) -> None:
        """Fill `states`, as [rows, worlds], with the numbered worlds of each row's key."""
        views = self.views
        deal_worlds(views.specs, views.records, self.odds, rows, keys, worlds.start, states)


def forward(weights: Mapping[str, Any], cards: Any, seat: Any) -> tuple[Any, Any, Any]:
    """The network, in NumPy or in torch: log-odds of cards, of traits and of styles."""

    def layer(name: str, inputs: Any) -> Any:
        return inputs @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    context = layer("seat_mix", layer("seat_in", seat).clip(min=0)).clip(min=0)
    each = (layer("card_in", cards) + layer("shift", context)[..., None, :]).clip(min=0)
    each = layer("card_mix", each).clip(min=0)
    by_card = (each * layer("query", context)[..., None, :]).sum(-1)
    return by_card, layer("traits", context), layer("styles", context)


@cache
def _shipped() -> dict[str, Array]:
    return load_file(WEIGHTS_FILE)
