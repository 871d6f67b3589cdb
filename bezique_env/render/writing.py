"""A scene as text."""

from collections import Counter

from bezique_env.game.table import Move
from bezique_env.language.scoring import Spelling
from bezique_env.render.scene import Scene, SeatScene
from bezique_env.rules.cards import CARDS, SUIT_SYMBOLS, SUITS
from bezique_env.rules.phrases import in_words


def write_scene(scene: Scene, spell: Spelling = str) -> str:
    """`spell` writes a card's name."""
    stock = f"stock: {scene.stock_size}"
    if scene.turn_up:
        stock += f", with {spell(scene.turn_up)} turned up"
    lines = [scene.title, f"{scene.trumps} | {stock}", ""]
    for place in scene.places_downwards:
        lines += _place_lines(place, place.seat == scene.to_move, spell)
    lines.append("")
    if scene.last_trick:
        winner = scene.places[scene.last_winner].name
        lines.append(f"last trick: {_plays(scene, scene.last_trick, spell)}; taken by {winner}")
    if scene.trick:
        lines.append(f"trick: {_plays(scene, scene.trick, spell)}")
    return "\n".join([*lines, scene.status])


def with_symbol(card: str) -> str:
    """`TH` as `10♥`."""
    return card[0].replace("T", "10") + SUIT_SYMBOLS[SUITS.index(card[1])]


def spelt(action: str) -> str:
    """Any action as a person reads it: `10♥`, `marriage in hearts`."""
    return with_symbol(action) if action in CARDS else in_words(action)


def declarations(place: SeatScene) -> str:
    counted = Counter(place.declared).items()
    return ", ".join(name if count == 1 else f"{name} x{count}" for name, count in counted)


def _place_lines(place: SeatScene, is_to_move: bool, spell: Spelling) -> list[str]:
    heading = ", ".join([f"{place.name}: {place.score} points", *place.roles])
    rows = {
        "hand": " ".join([*map(spell, place.cards), *["##"] * place.hidden]),
        "face up": " ".join(map(spell, place.face_up)),
        "declared": declarations(place),
    }
    details = [f"    {label:<9}{row}" for label, row in rows.items() if row]
    return [f"{'>' if is_to_move else ' '} {heading}", *details]


def _plays(scene: Scene, moves: list[Move], spell: Spelling) -> str:
    return ", ".join(f"{spell(card)} from {scene.places[seat].name}" for seat, card in moves)
