"""The table in a browser: what the replay page and `bezique play --web` have in common."""

import html
from collections.abc import Sequence
from dataclasses import fields
from functools import lru_cache
from importlib.resources import files
from string import Template
from typing import Any

from bezique_env.render.scene import seat_names, side_names
from bezique_env.render.story import Frame
from bezique_env.render.writing import declarations
from bezique_env.rules import Rules
from bezique_env.rules.presets import PRESETS

_GAMES = {
    "two_player": "Two players",
    "three_player": "Three players",
    "four_pack": "Four packs",
    "six_pack": "Six packs",
    "mini": "Mini game",
    "midi": "Midi game",
}


def table_page(package: str, name: str, title: str, **texts: str) -> str:
    """One self-contained page, from the table and a package's `name`.html, .css and .js.

    `title` and the `texts`, which fill the `$` names in the HTML, stay text.
    """
    escaped = {key: html.escape(text) for key, text in texts.items()}
    return Template(_asset(__package__, "table.html")).substitute(
        title=html.escape(title),
        cards=_asset(__package__, "cards.html"),
        body=Template(_asset(package, f"{name}.html")).substitute(escaped),
        style=_asset(__package__, "table.css") + _asset(package, f"{name}.css"),
        script=_asset(__package__, "table.js") + _asset(package, f"{name}.js"),
    )


def page_title(rules: Rules, episode: str, deal_number: int | None = None) -> str:
    """The game as a person would name it, and how far a match has got."""
    if episode != "match" or rules.target is None:
        return _game_name(rules)
    deal = "" if deal_number is None else f"deal {deal_number + 1} of "
    return f"{_game_name(rules)}, {deal}a match to {rules.target}"


@lru_cache
def _game_name(rules: Rules) -> str:
    """After the nearest preset. The target is no change, since a title gives it anyway."""
    settings = [one.name for one in fields(Rules) if one.name != "target"]

    def changes(name: str) -> int:
        preset = Rules.preset(name)
        return sum(getattr(rules, key) != getattr(preset, key) for key in settings)

    nearest = min(PRESETS, key=changes)
    name = _GAMES.get(nearest, nearest.replace("_", " ").capitalize())
    return f"{name} with house rules" if changes(nearest) else name


def seating_data(players: Sequence[str], rules: Rules) -> dict[str, Any]:
    """What table.js calls a seating."""
    names = seat_names(players, rules.players)
    return {"names": names, "sides": side_names(names, rules)}


def frame_data(frame: Frame, players: Sequence[str], seat: int | None) -> dict[str, Any]:
    """What table.js calls a frame: all that `seat` may see, or with None, every hand."""
    game, scene = frame.game, frame.scene(players, seat)
    return {
        "title": page_title(
            game.rules, "match" if frame.between_deals else game.episode, game.deal_number
        ),
        "status": scene.status,
        "told": frame.told,
        "mover": scene.to_move,
        "dealer": game.dealer,
        "trump": scene.trump,
        "turnUp": scene.turn_up,
        "stock": scene.stock_size,
        "trick": scene.trick,
        "lastTrick": scene.last_trick,
        "lastWinner": scene.last_winner,
        "scores": game.scores,
        "places": [
            {
                "cards": place.cards,
                "hidden": place.hidden,
                "known": place.known,
                "faceUp": place.face_up,
                "drawn": frame.drawn.get(place.seat),
                "declared": declarations(place),
            }
            for place in scene.places
        ],
    }


def _asset(package: str, name: str) -> str:
    lines = files(package).joinpath(name).read_text("utf-8").splitlines()
    return "".join(line.strip() + "\n" for line in lines if line)
