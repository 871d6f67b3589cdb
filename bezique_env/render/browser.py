"""The table in a browser: what the replay page and `bezique play --web` have in common."""

import html
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from bezique_env.render.scene import seat_names, side_names
from bezique_env.render.story import Frame
from bezique_env.render.writing import declarations
from bezique_env.rules import Rules


def table_page(package: str, name: str, title: str, **fields: str) -> str:
    """One self-contained page, from the table and a package's `name`.html, .css and .js.

    `title` and the `fields`, which fill the `$` names in the HTML, stay text.
    """
    escaped = {key: html.escape(text) for key, text in fields.items()}
    return Template(_asset(__package__, "table.html")).substitute(
        title=html.escape(title),
        cards=_asset(__package__, "cards.html"),
        body=Template(_asset(package, f"{name}.html")).substitute(escaped),
        style=_asset(__package__, "table.css") + _asset(package, f"{name}.css"),
        script=_asset(__package__, "table.js") + _asset(package, f"{name}.js"),
    )


def seating_data(players: Sequence[str], rules: Rules) -> dict[str, Any]:
    """What table.js calls a seating."""
    names = seat_names(players, rules.players)
    return {"names": names, "sides": side_names(names, rules)}


def frame_data(frame: Frame, players: Sequence[str], seat: int | None) -> dict[str, Any]:
    """What table.js calls a frame: all that `seat` may see, or with None, every hand."""
    scene = frame.scene(players, seat)
    return {
        "title": scene.title,
        "status": scene.status,
        "told": frame.told,
        "mover": scene.to_move,
        "dealer": frame.game.dealer,
        "trump": scene.trump,
        "turnUp": scene.turn_up,
        "stock": scene.stock_size,
        "trick": scene.trick,
        "lastTrick": scene.last_trick,
        "lastWinner": scene.last_winner,
        "scores": frame.game.scores,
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
