"""Games as text, pictures and replays. A `Game` shows every hand; a `View` only its seat's."""

from collections.abc import Iterable

from bezique_env.core.layout import Array
from bezique_env.errors import require
from bezique_env.game.game import Game
from bezique_env.game.protocols import AgentLike
from bezique_env.game.view import View
from bezique_env.records import Record
from bezique_env.render.page import PriceLike, write_page
from bezique_env.render.scene import scene_of
from bezique_env.render.writing import write_scene

__all__ = ["picture", "replay_page", "text"]


def text(table: Game | View) -> str:
    """The table in plain ASCII, with cards spelt as actions are."""
    return write_scene(scene_of(table))


def picture(table: Game | View) -> Array:
    """The table as a `uint8` RGB array, whose size depends only on the number of players."""
    require("reports", "PIL")
    from bezique_env.render.painting import pixels

    return pixels(scene_of(table))


def replay_page(
    record: Record,
    *,
    seat: int | None = None,
    policy: AgentLike | None = None,
    prices: Iterable[PriceLike] | None = None,
) -> str:
    """A self-contained HTML page that steps through a game. Save it as UTF-8.

    It opens on `seat`'s view, but holds every hand. `policy` is an agent, or its name or path,
    whose opinion is shown at each move. `prices` are the moves as `agents.analysis.price_moves`
    gives them, or their dicts: each mistake among them is marked, with the better move.
    """
    return write_page(record, seat, policy, prices)
