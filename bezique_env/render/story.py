"""A game as a row of frames, each with a line that tells what has just happened."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from bezique_env.errors import RecordError, whole_number
from bezique_env.game.game import Game
from bezique_env.records import Record
from bezique_env.render.scene import Scene, scene_of, seat_names, title_of
from bezique_env.render.writing import Spelling
from bezique_env.rules.cards import CARDS
from bezique_env.rules.phrases import in_words

TRICKS, LAST_TRICK = "tricks", "last trick"
SEVEN, CARTE_BLANCHE = "seven of trumps", "carte blanche"


class Gain(NamedTuple):
    """Points that a seat has scored for its side."""

    seat: int
    source: str  # one of the four above, or a combination's name without its suit
    points: int


@dataclass(frozen=True)
class Frame:
    game: Game
    action: str | None  # the move made from here; None at the end of a deal or of the record
    index: int | None = None  # of that move, among a record's actions
    told: str = ""
    between_deals: bool = False
    drawn: dict[int, str] = field(default_factory=dict)  # by seat, until that seat plays a card
    gains: tuple[Gain, ...] = ()  # those in `told`

    def is_seen_by(self, seat: int | None) -> bool:
        """A declined declaration is private, and so is having been asked."""
        return self.action != "pass" or seat in (None, self.game.to_move)

    def scene(self, players: Sequence[str], seat: int | None = None) -> Scene:
        game = self.game
        scene = scene_of(game if seat is None else game.view(seat), players)
        if not self.between_deals:
            return scene
        title = title_of(game.rules, "match", game.deal_number)
        return replace(scene, title=title, status=f"end of deal {game.deal_number + 1}")


def each_frame(record: Record, seat: int | None = None, spell: Spelling = str) -> Iterator[Frame]:
    """The frames of a stored game, one at a time: all, or those that one seat sees."""
    if not isinstance(record, Record):
        raise RecordError(f"only a Record can be replayed, not {type(record).__name__}")
    if seat is not None:
        whole_number("seat", seat, 0, record.rules.players - 1)
    steps = (
        Frame(game.copy(), action, index if action else None)
        for index, (game, action) in enumerate(record.walk())
    )
    return narrate(steps, record.players, seat, spell)


def narrate(
    steps: Iterable[Frame], players: Sequence[str], seat: int | None, spell: Spelling = str
) -> Iterator[Frame]:
    """Tell successive positions as a seat sees them, adding a frame where a deal ends."""
    teller, before = _Teller(seat_names(players, len(players)), seat, spell), None
    for step in steps:
        if not step.is_seen_by(seat):
            continue
        if before and before.game.deal_number == step.game.deal_number:
            before = teller.moved(before, step)
        else:
            if before:
                yield teller.moved(before, _end_of_deal(before))
            before = teller.dealt(step)
        yield before


def points_by_source(frames: Sequence[Frame]) -> dict[str, list[int]]:
    """What each side has scored in these frames: tricks first, then the rest as it came."""
    rules = frames[0].game.rules
    points: dict[str, list[int]] = {}
    gains = (gain for frame in frames for gain in frame.gains if gain.points)
    for gain in sorted(gains, key=lambda one: (one.source != TRICKS, one.source != LAST_TRICK)):
        points.setdefault(gain.source, [0] * rules.sides)[rules.side_of(gain.seat)] += gain.points
    return points


def _end_of_deal(last_move: Frame) -> Frame:
    """The table after a deal's last card, which a match clears away within the same move."""
    game = last_move.game.copy(episode="deal")
    game.play_or_fine(str(last_move.action))
    return Frame(game, None, between_deals=True)


@dataclass
class _Teller:
    names: list[str]
    seat: int | None
    spell: Spelling

    def dealt(self, frame: Frame) -> Frame:
        game = frame.game
        seven = game.rules.values["seven"] if game.turn_up and game.turn_up[0] == "7" else 0
        bonus = f", and turned up a seven (+{seven})" if seven else ""
        sentences = [f"{self.names[game.dealer]} dealt{bonus}."]
        blanks = _carte_blanche(game)
        sentences += self._blanks(blanks)
        gains = (Gain(game.dealer, SEVEN, seven), *blanks)
        return replace(frame, told=" ".join(sentences), gains=gains)

    def moved(self, before: Frame, frame: Frame) -> Frame:
        game, after, action = before.game, frame.game, str(before.action)
        mover, sentences = self.names[game.to_move], []
        was_fined = action not in game.legal()
        if was_fined:
            sentences.append(f"{mover} was fined for {action}.")
            action = after.history[-1].action if game.phase == "play" else "pass"
        has_drawn = after.stock_size < game.stock_size
        blanks = _carte_blanche(after) if has_drawn else []
        gains = list(blanks)

        def gain(seat: int, source: str) -> str:
            """Book to `source` what the seat's side has scored, and is not yet accounted for."""
            side_of = game.rules.side_of
            points = after.scores[side_of(seat)] - game.scores[side_of(seat)]
            points -= sum(one.points for one in gains if side_of(one.seat) == side_of(seat))
            if was_fined or not points:
                return ""
            gains.append(Gain(seat, source, points))
            return f" (+{points})"

        if action in CARDS:
            sentences.append(f"{mover} {'played' if game.trick else 'led'} {self.spell(action)}.")
            if not after.trick:
                winner, bonus = after.leader, ""
                if points := _last_trick_points(game, after):
                    gains.append(Gain(winner, LAST_TRICK, points))
                    bonus = f" and the bonus for the last trick (+{points})"
                taken = f"took the trick{gain(winner, TRICKS)}{bonus}"
                sentences.append(f"{self.names[winner]} {taken}.")
        elif action == "pass":
            sentences.append(f"{mover} declared nothing.")
        elif action == "seven":
            taken = self.spell(str(game.turn_up))
            sentences.append(f"{mover} exchanged the seven for {taken}{gain(game.to_move, SEVEN)}.")
        else:
            scored = gain(game.to_move, in_words(action.partition(":")[0]))
            sentences.append(f"{mover} declared {in_words(action)}{scored}.")

        drawn = {seat: card for seat, card in before.drawn.items() if seat != game.to_move}
        if has_drawn:
            seats = range(game.rules.players) if self.seat is None else [self.seat]
            drawn = {seat: _drawn(game, action, after, seat) for seat in seats}
            if self.seat is not None:
                sentences.append(f"{self.names[self.seat]} drew {self.spell(drawn[self.seat])}.")
        sentences += self._blanks(blanks)
        return replace(frame, told=" ".join(sentences), drawn=drawn, gains=tuple(gains))

    def _blanks(self, gains: list[Gain]) -> list[str]:
        return [f"{self.names[one.seat]} showed carte blanche (+{one.points})." for one in gains]


def _last_trick_points(before: Game, after: Game) -> int:
    """The bonus that goes with the trick which has just been taken."""
    rules = before.rules
    if rules.last_trick == "stock":
        return rules.last_trick_points * (before.stock_size == rules.players)
    return rules.last_trick_points * (before.stock_size == after.hand_size(0) == 0)


def _carte_blanche(game: Game) -> list[Gain]:
    """For the seats that have had no king, queen or jack since the deal, where that scores."""
    if not (points := game.rules.carte_blanche):
        return []
    places = game.view(0).as_batch().records[0]["table"]["seats"]
    seats = (seat for seat in range(game.rules.players) if places[seat]["carte_blanche"])
    return [Gain(seat, CARTE_BLANCHE, points) for seat in seats]


def _drawn(before: Game, action: str, after: Game, seat: int) -> str:
    """The card that a seat drew in the course of a move."""
    kept = Counter(before.hand(seat))
    if seat == before.to_move and action == "seven":
        kept.update({str(before.turn_up): 1})
        kept.subtract([f"7{before.trump}"])
    elif seat == before.to_move and action in CARDS:
        kept.subtract([action])
    [card] = Counter(after.hand(seat)) - kept
    return card
