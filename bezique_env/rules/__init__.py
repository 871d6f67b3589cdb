"""The vocabulary of the game: cards, combinations, actions, presets, `Rules` and its files."""

from bezique_env.rules.settings import (
    MAX_HAND,
    MAX_PACKS,
    MAX_PLAYERS,
    MAX_TARGET,
    TRICK_POINTS,
    Rules,
    RulesLike,
    as_rules,
)

__all__ = [
    "MAX_HAND",
    "MAX_PACKS",
    "MAX_PLAYERS",
    "MAX_TARGET",
    "TRICK_POINTS",
    "Rules",
    "RulesLike",
    "as_rules",
]
