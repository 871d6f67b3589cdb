"""A game as a row of frames, each with a line that tells what has just happened."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from bezique_env.errors import RecordError, whole_number
from bezique_env.game.game import Game
from bezique_env.records import Record
from bezique_env.render.scene import Scene, in_words, scene_of, seat_names
from bezique_env.render.writing import Spelling
from bezique_env.rules.cards import CARDS


@dataclass(frozen=True)
class Frame:
    game: Game
    action: str | None  # the move made from here; None at the end of a deal or of the record
    told: str = ""
    between_deals: bool = False

    def is_seen_by(self, seat: int | None) -> bool:
        """A declined declaration is private, and so is having been asked."""
        return self.action != "pass" or seat in (None, self.game.to_move)

    def scene(self, players: Sequence[str], seat: int | None = None) -> Scene:
        scene = scene_of(self.game if seat is None else self.game.view(seat), players)
        if not self.between_deals:
            return scene
        return replace(scene, status=f"end of deal {self.game.deal_number + 1}")


def frames_of(record: Record, seat: int | None = None, spell: Spelling = str) -> list[Frame]:
    """The frames of a stored game: all, or those that one seat sees."""
    if not isinstance(record, Record):
        raise RecordError(f"only a Record can be replayed, not {type(record).__name__}")
    if seat is not None:
        whole_number("seat", seat, 0, record.rules.players - 1)
    steps = [Frame(game, action) for game, action in record.positions()]
    return narrate([*steps, Frame(record.replay(0), None)], record.players, seat, spell)


def narrate(
    steps: Sequence[Frame], players: Sequence[str], seat: int | None, spell: Spelling = str
) -> list[Frame]:
    """Tell successive positions as a seat sees them, adding a frame where a deal ends."""
    names = seat_names(players, len(players))
    seen = [step for step in steps if step.is_seen_by(seat)]
    frames = [replace(seen[0], told=_dealt(seen[0].game, names))]
    for before, after in pairwise(seen):
        if after.game.deal_number == before.game.deal_number:
            frames.append(replace(after, told=_moved(before, after.game, names, spell)))
        else:
            end = _end_of_deal(before)
            frames.append(Frame(end, None, _moved(before, end, names, spell), between_deals=True))
            frames.append(replace(after, told=_dealt(after.game, names)))
    return frames


def _end_of_deal(last_move: Frame) -> Game:
    """The table after a deal's last card, which a match clears away within the same move."""
    game = last_move.game.copy()
    game._table["single_deal"] = True
    game.play_or_fine(str(last_move.action))
    game._table["single_deal"] = False
    return game


def _dealt(game: Game, names: list[str]) -> str:
    return f"{names[game.dealer]} dealt."


def _moved(before: Frame, after: Game, names: list[str], spell: Spelling) -> str:
    game, action = before.game, str(before.action)
    mover, sentences = names[game.to_move], []
    was_fined = action not in game.legal()
    if was_fined:
        sentences.append(f"{mover} was fined for {action}.")
        action = after.history[-1].action if game.phase == "play" else "pass"

    def gain(seat: int) -> str:
        side = game.rules.side_of(seat)
        points = after.scores[side] - game.scores[side]
        return f" (+{points})" if points and not was_fined else ""

    if action in CARDS:
        sentences.append(f"{mover} {'played' if game.trick else 'led'} {spell(action)}.")
        if not after.trick:
            sentences.append(f"{names[after.leader]} took the trick{gain(after.leader)}.")
    elif action == "pass":
        sentences.append(f"{mover} declared nothing.")
    elif action == "seven":
        taken = spell(str(game.turn_up))
        sentences.append(f"{mover} exchanged the seven for {taken}{gain(game.to_move)}.")
    else:
        sentences.append(f"{mover} declared {in_words(action)}{gain(game.to_move)}.")
    return " ".join(sentences)
