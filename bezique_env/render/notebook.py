"""What Jupyter shows for a `Game` or a `View`."""

from importlib.util import find_spec
from io import BytesIO

from bezique_env.game.game import Game
from bezique_env.game.view import View
from bezique_env.render.scene import scene_of


def png_of(table: Game | View) -> bytes | None:
    """The table's picture; or None without pillow, and then Jupyter shows the `repr`."""
    if find_spec("PIL") is None:
        return None
    from bezique_env.render.painting import paint

    png = BytesIO()
    paint(scene_of(table)).save(png, "PNG")
    return png.getvalue()
