"""The game in plain words, for newcomers and language models. See docs/language.md."""

from bezique_env.language.answers import parse_action
from bezique_env.language.rulebook import describe_rules
from bezique_env.language.situation import describe_view

__all__ = ["describe_rules", "describe_view", "parse_action"]
