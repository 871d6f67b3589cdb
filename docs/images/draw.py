"""Draws the pictures of docs/game.md, with the project's own cards."""

from pathlib import Path

from PIL import Image, ImageDraw

import bezique_env as bz
from bezique_env import render
from bezique_env.render import card_art

HERE = Path(__file__).parent
MINE, THEIRS = "QS KS 9S 8H JD TD 9C 7C", "AC KH TH 7S 8D QD JC 8C"
# Each combination, by its key in `Rules.values`. Hearts are trumps.
ROWS = (
    {"marriage": "KC QC", "trump_marriage": "KH QH", "sequence": "AH TH KH QH JH"},
    {"bezique": "QS JD", "double_bezique": "QS JD QS JD", "four_aces": "AS AH AD AC"},
    {"four_kings": "KS KH KD KC", "four_queens": "QS QS QD QC", "four_jacks": "JS JH JD JD"},
)
COLUMN, ROW, MARGIN, STEP = 270, 160, 24, 44


def draw_tables() -> None:
    """A trick that seat 0 can trump, and the table after it has done so and declared."""
    rest = list(bz.Rules().deck)
    for card in (dealt := [*THEIRS.split(), *MINE.split(), "9H"]):
        rest.remove(card)
    game = bz.Game(episode="deal", deck=dealt + rest[::-1], dealer=0)
    for name, actions in {"trick": ["AC"], "declared": ["8H", "bezique"]}.items():
        for action in actions:
            game.play(action)
        Image.fromarray(render.picture(game.view(0))).save(HERE / f"game_{name}.png", optimize=True)


def draw_combinations() -> None:
    """Each combination of `two_player`, under its name and its points."""
    image = Image.new("RGB", (3 * COLUMN + MARGIN, len(ROWS) * ROW + MARGIN), "#1d6546")
    for row, combinations in enumerate(ROWS):
        for column, (name, cards) in enumerate(combinations.items()):
            left, top = MARGIN + column * COLUMN, MARGIN + row * ROW
            words = name.replace("sequence", "trump sequence").replace("_", " ").capitalize()
            title = f"{words}: {bz.Rules().values[name]}"
            ImageDraw.Draw(image).text((left, top), title, "white", card_art.font(20))
            for place, card in enumerate(cards.split()):
                face = card_art.face(card)
                image.paste(face, (left + place * STEP, top + 32), face)
    image.save(HERE / "game_combinations.png", optimize=True)


if __name__ == "__main__":
    draw_tables()
    draw_combinations()
