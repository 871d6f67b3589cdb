"""Knowing code by what it does: its outputs in fixed views, as a few numbers that can be stored."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

import numpy as np

import bezique_env as bz
from bezique_env.core.layout import Array

# The outputs' length as a vector, then some projections of them. Unlike a digest, these let
# another processor's rounding pass.
Probe: TypeAlias = list[float]

EXACT = 1e-5  # as a share of the outputs' length: room for rounding in float32
_PROJECTIONS = 6
_DEALS = 8
_VIEWS_OF_AN_ENCODING = 256


def fixed_views(rules: bz.Rules, count: int) -> bz.Views:
    """Up to so many movers' views, from every stage of some deals. Stored probes rest on them."""
    views = _all_views(rules)
    return views.select(np.unique(np.linspace(0, len(views) - 1, count).astype(np.int64)))


def probe_of(outputs: Callable[[], Array]) -> Probe:
    """Empty for code that does not give the same numbers twice, which no probe can know again."""
    first, again = (
        np.nan_to_num(np.array(outputs(), np.float64), False, 0, 0, 0) for _ in range(2)
    )
    if not np.array_equal(first, again):
        return []
    places = np.arange(1, first.size + 1, dtype=np.float64) ** 2 % 1_000_003
    sums = (first.ravel() @ np.cos(places * (number + 1)) for number in range(_PROJECTIONS))
    return [float(one) for one in (np.linalg.norm(first), *sums)]


def encoding_probe(layout: bz.Encoding, rules: bz.Rules) -> Probe:
    """Of a user's encoding."""
    return probe_of(lambda: layout(fixed_views(rules, _VIEWS_OF_AN_ENCODING)))


def agrees(stored: Probe | None, now: Probe | None, tolerance: float = EXACT) -> bool:
    """With nothing stored, anything agrees."""
    if not stored or now is None or len(stored) != len(now):
        return not stored
    return bool(np.allclose(stored, now, rtol=0, atol=tolerance * stored[0]))


@lru_cache(maxsize=8)
def _all_views(rules: bz.Rules) -> bz.Views:
    """The moves follow from arithmetic alone, and favour low cards and declarations."""
    views = []
    for seed in range(_DEALS):
        game, number = bz.Game(rules, seed, episode="deal"), seed
        while not game.over:
            legal = game.legal()
            views.append(game.view(game.to_move).as_batch())
            number = (number * 1_103_515_245 + 12_345) % (1 << 31)
            liked = [name for name in legal if name[0] in "987" or len(name) > 4]
            choices = liked if liked and number >> 8 & 3 else legal
            game.play(choices[(number >> 12) % len(choices)])
    return bz.Views.concatenate(views)
