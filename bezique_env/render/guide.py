"""The rules in force, laid out for a page: a table of what scores, and paragraphs beside it."""

from bezique_env.language import scoring
from bezique_env.language.rulebook import chapters
from bezique_env.language.scoring import Scoring, Spelling, points_of
from bezique_env.render.writing import with_symbol
from bezique_env.rules import Rules

__all__ = ["combinations", "how_to_play", "points_of"]


def combinations(rules: Rules, spell: Spelling = with_symbol) -> list[Scoring]:
    """Every declaration that can score under these rules and with their cards."""
    return scoring.combinations(rules, spell)


def how_to_play(rules: Rules, episode: str) -> list[str]:
    """The paragraphs of `describe_rules`, less its list of combinations."""
    return [
        paragraph
        for title, (first, *others), _ in chapters(rules, episode, with_symbol)
        for paragraph in (f"{title}. {first}", *others)
    ]
