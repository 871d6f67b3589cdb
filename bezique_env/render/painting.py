"""A scene as a picture: a row for each seat, with the stock and tricks above the nearest."""

import textwrap
from dataclasses import replace
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from bezique_env.core.layout import Array
from bezique_env.game.table import Move
from bezique_env.render import card_art
from bezique_env.render.card_art import GOLD, font
from bezique_env.render.scene import Scene, SeatScene
from bezique_env.render.writing import declarations

# All multiples of 16, which video encoders want.
_WIDTH, _HEADER, _ROW, _MIDDLE, _KEY = 864, 48, 128, 176, 32
_MARGIN, _CARDS_LEFT, _GAP, _NAME = 16, 196, 18, 142
_FELT, _DARK, _PLATE, _WHITE, _PALE = "#1d6546", "#10382a", "#17523a", "#f6f3e8", "#b3d1c0"


def pixels(scene: Scene) -> Array:
    return np.array(paint(scene))


def paint(scene: Scene) -> Image.Image:
    scene, key = _with_key(scene)
    *others, nearest = scene.places_downwards
    middle = _HEADER + 8 + _ROW * len(others)
    bottom = middle + _MIDDLE + _ROW + 8
    image = Image.new("RGB", (_WIDTH, bottom + _KEY * len(key)), _FELT)
    for number, line in enumerate(key):
        _write(image, line, _MARGIN, bottom + _KEY * number, 15, _PALE, _WIDTH - 2 * _MARGIN)
    _header(image, scene)
    for row, place in enumerate(others):
        _place(image, scene, place, _HEADER + 8 + _ROW * row)
    band = (_MARGIN, middle + 4, _WIDTH - _MARGIN, middle + _MIDDLE - 10)
    ImageDraw.Draw(image).rounded_rectangle(band, 14, _PLATE)
    _stock(image, scene, middle + 14)
    _trick(image, scene, "trick", scene.trick, 250, middle + 14, None)
    _trick(image, scene, "last trick", scene.last_trick, 552, middle + 14, scene.last_winner)
    _place(image, scene, nearest, middle + _MIDDLE)
    return image


def _with_key(scene: Scene) -> tuple[Scene, list[str]]:
    """A name that does not fit its plate goes by its seat, and is given whole below the table."""
    places, status, key = list(scene.places), scene.status, []
    for place in sorted(places, key=lambda place: -len(place.name)):
        if font(17).getlength(place.name) > _NAME:
            places[place.seat] = replace(place, name=f"seat {place.seat}")
            status = status.replace(place.name, f"seat {place.seat}")
    for place, shown in zip(scene.places, places, strict=True):
        key += textwrap.wrap(f"{shown.name}: {place.name}", 64) if shown is not place else []
    return replace(scene, places=places, status=status), key


def _header(image: Image.Image, scene: Scene) -> None:
    image.paste(_DARK, (0, 0, _WIDTH, _HEADER))
    status = _lettering(scene.status, 18, 440)
    left = _WIDTH - _MARGIN - status.width
    image.paste(GOLD, (left, 12), status)
    _write(image, scene.title, _MARGIN, 13, 16, _PALE, left - 2 * _MARGIN)


def _place(image: Image.Image, scene: Scene, place: SeatScene, top: int) -> None:
    edge = GOLD if place.seat == scene.to_move else _DARK
    plate = (_MARGIN, top + 4, _CARDS_LEFT - _MARGIN, top + 3 + card_art.HEIGHT)
    ImageDraw.Draw(image).rounded_rectangle(plate, 10, _DARK, edge, 2)
    _write(image, place.name, _MARGIN + 12, top + 12, 17, _WHITE, 142)
    _write(image, str(place.score), _MARGIN + 12, top + 35, 30, GOLD, 142)
    _write(image, ", ".join(place.roles), _MARGIN + 12, top + 74, 13, _PALE, 142)

    held = [card_art.back()] * place.hidden + [card_art.face(card) for card in place.cards]
    cards = held + [card_art.face(card, marked=True) for card in place.face_up]
    room = _WIDTH - _MARGIN - _CARDS_LEFT
    pitch = min(card_art.WIDTH + 6, (room - card_art.WIDTH - _GAP) // max(len(cards) - 1, 1))
    for index, card in enumerate(cards):
        gap = _GAP if held and index >= len(held) else 0
        image.paste(card, (_CARDS_LEFT + index * pitch + gap, top + 4), card)
    if place.declared:
        _write(image, f"declared: {declarations(place)}", _CARDS_LEFT, top + 105, 14, GOLD, room)


def _stock(image: Image.Image, scene: Scene, top: int) -> None:
    left, hidden = _MARGIN + 16, scene.stock_size - bool(scene.turn_up)
    _write(image, f"stock: {scene.stock_size}", left, top, 14, _PALE, 200)
    _slot(image, left, top + 24)
    if scene.turn_up:
        card = card_art.face(scene.turn_up)
        image.paste(card, (left + card_art.WIDTH + 14, top + 24), card)
    for layer in range(min(hidden, 3)):
        image.paste(card_art.back(), (left + 3 * layer, top + 24 - layer), card_art.back())
    if scene.trump:
        sign = card_art.badge(scene.trump, 22)
        image.paste(sign, (left, top + 125), sign)
    _write(image, scene.trumps, left + 28 * bool(scene.trump), top + 127, 15, _WHITE, 180)


def _trick(
    image: Image.Image,
    scene: Scene,
    label: str,
    moves: list[Move],
    left: int,
    top: int,
    winner: int | None,
) -> None:
    _write(image, label, left, top, 14, _PALE, 200)
    pitch = card_art.WIDTH + (2 if len(scene.places) == 4 else 24)
    for index in range(len(moves), len(scene.places)):
        _slot(image, left + index * pitch, top + 24)
    for index, (seat, name) in enumerate(moves):
        card, x = card_art.face(name, marked=seat == winner), left + index * pitch
        image.paste(card, (x, top + 24), card)
        colour = GOLD if seat == winner else _PALE
        who = scene.places[seat].name
        who = who if font(13).getlength(who) <= pitch - 4 else f"seat {seat}"
        _write(image, who, x + 2, top + 127, 13, colour, pitch - 4)


def _slot(image: Image.Image, left: int, top: int) -> None:
    corners = (left + 1, top + 1, left + card_art.WIDTH - 2, top + card_art.HEIGHT - 2)
    ImageDraw.Draw(image).rounded_rectangle(corners, 6, None, "#2f7a59", 1)


def _write(
    image: Image.Image, text: str, left: int, top: int, size: int, colour: str, room: int
) -> None:
    image.paste(colour, (left, top), _lettering(text, size, room))


@lru_cache(maxsize=1024)
def _lettering(text: str, size: int, room: int) -> Image.Image:
    """A mask of the text, cut to fit. Frames repeat their words, and setting type is slow."""
    # Set large and reduced, because the built-in font's spacing is uneven at small sizes.
    zoom = 3
    letters = font(size * zoom)
    while letters.getlength(text) > room * zoom and len(text) > 4:
        text = text[:-4] + "..."
    mask = Image.new("L", (int(letters.getlength(text)) + zoom, size * zoom * 3 // 2))
    ImageDraw.Draw(mask).text((0, 0), text, 255, letters)
    return mask.reduce(zoom)
