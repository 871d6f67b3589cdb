"""Random numbers from SplitMix64, whose whole state is one integer."""

import secrets

import numpy as np

from bezique_env.compiler.intrinsics import bit_count
from bezique_env.compiler.jit import helper, inlined
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number

Seed = int | np.random.Generator | None

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


def seed_key(seed: Seed) -> np.uint64:
    """64 bits from a seed of any size or a generator; from the system's entropy for None."""
    if isinstance(seed, np.random.Generator):
        return seed.integers(1 << 64, dtype=np.uint64)
    if seed is None:
        return np.uint64(secrets.randbits(64))
    seed = whole_number("seed", seed, 0, None)
    if seed >> 64:
        return np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    return np.uint64(seed)


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@helper
def branch(key: np.uint64, index: int) -> np.uint64:
    """The key of stream `index` under `key`. Nearby keys and indices give unrelated streams."""
    return _mix(_mix(key + _GOLDEN) + np.uint64(index) * _GOLDEN)


@inlined
def below(key: np.uint64, bound: int) -> int:
    """The number in `range(bound)` that a branched key stands for."""
    return int(np.int64(((key >> np.uint64(16)) * np.uint64(bound)) >> np.uint64(48)))


@helper
def shuffle(cards: Array, start: int, stop: int, key: np.uint64) -> None:
    for last in range(stop - 1, start, -1):
        key += _GOLDEN
        other = start + below(_mix(key), last - start + 1)
        cards[last], cards[other] = cards[other], cards[last]


@inlined
def random_member(members: int, key: np.uint64) -> int:
    """Found by halving, with no branch for the processor to guess wrong."""
    skipped, position = below(key, bit_count(members)), 0
    for halving in range(6):
        width = 32 >> halving
        lower = bit_count((members >> position) & ((1 << width) - 1))
        is_above = skipped >= lower
        skipped -= lower * is_above
        position += width * is_above
    return position
