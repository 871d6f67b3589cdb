"""What a visitor may ask for, and all that is ever sent back. Nothing here knows of HTTP."""

from dataclasses import dataclass

from agents.play.review import finished_deal, review
from agents.play.sitting import Sitting
from agents.web.lobby import Lobby, Refused
from bezique_env import BeziqueError, IllegalAction, render
from bezique_env.records import Record
from bezique_env.render import guide
from bezique_env.render.browser import frame_data, seating_data
from bezique_env.render.scene import seat_names
from bezique_env.render.story import Frame
from bezique_env.render.writing import spelt
from bezique_env.rules.cards import CARDS

Json = dict[str, object]

# One agent takes all the other seats, so its name would not tell them apart.
_AROUND = {3: ("You", "West", "East"), 4: ("You", "West", "North", "East")}


@dataclass
class StartRequest:
    name: str
    after: int  # the game that the page was showing, so that a repeat starts no second one


@dataclass
class TurnRequest:
    """The decision that the page was showing, so that a repeat plays no second move."""

    game: int
    turn: int


@dataclass
class MoveRequest(TurnRequest):
    action: str


@dataclass
class DealRequest:
    game: int
    deal: int


def state(lobby: Lobby, visitor: str) -> Json:
    """The visitor's table. It is made only of what their seat has seen."""
    terms = lobby.terms
    answer: Json = {
        "game": lobby.number(visitor),
        "rules": terms.rules.name,
        "combinations": guide.combinations(terms.rules),
        "howToPlay": guide.how_to_play(terms.rules, terms.episode),
        "hints": terms.hints,
        "review": terms.review,
    }
    with lobby.sitting(visitor) as sitting:
        return answer | {"table": sitting and _table(sitting)}


def start(lobby: Lobby, visitor: str, asked: StartRequest) -> Json:
    with lobby.sitting(visitor) as sitting:
        is_free = sitting is None or sitting.game.over
    if is_free and asked.after == lobby.number(visitor):
        lobby.start(visitor, asked.name)
    return state(lobby, visitor)


def move(lobby: Lobby, visitor: str, asked: MoveRequest) -> Json:
    with lobby.sitting(visitor) as sitting:
        try:
            _at(asked, lobby.number(visitor), sitting).play(asked.action, spelt)
        except IllegalAction as error:
            raise Refused(422, f"{error}.") from None
    return state(lobby, visitor)


def hint(lobby: Lobby, visitor: str, asked: TurnRequest) -> Json:
    if not lobby.terms.hints:
        raise Refused(403, "There are no hints at this table.")
    with lobby.sitting(visitor) as sitting:
        return {"costs": list(_at(asked, lobby.number(visitor), sitting).hint().items())}


def deal_review(lobby: Lobby, visitor: str, asked: DealRequest) -> Json:
    found = review(*_finished(lobby, visitor, asked))
    mistakes = [
        {
            "trick": mistake.trick,
            "trump": mistake.view.trump,
            "led": mistake.view.trick,
            "hand": mistake.view.hand,
            "action": mistake.action,
            "best": mistake.best,
            "cost": mistake.cost,
        }
        for mistake in found.mistakes
    ]
    return {"summary": found.summary, "mistakes": mistakes}


def replay(lobby: Lobby, visitor: str, asked: DealRequest) -> str:
    deal, seat = _finished(lobby, visitor, asked)
    return render.replay_page(deal, seat=seat, prices=review(deal, seat).prices)


def _at(asked: TurnRequest, number: int, sitting: Sitting | None) -> Sitting:
    if not sitting or sitting.game.over or (asked.game, asked.turn) != (number, sitting.turn):
        raise Refused(409, "The game has moved on. This is how it stands now.")
    return sitting


def _finished(lobby: Lobby, visitor: str, asked: DealRequest) -> tuple[Record, int]:
    if not lobby.terms.review:
        raise Refused(403, "There are no reviews at this table.")
    record, seating = lobby.record(visitor, asked.game)
    try:
        return finished_deal(record, asked.deal), seating.seat
    except BeziqueError:
        raise Refused(404, f"Deal {asked.deal} is not over.") from None


def _table(sitting: Sitting) -> Json:
    view, seat = sitting.view, sitting.seat
    count = view.rules.players
    around = _AROUND.get(count, ("You", sitting.agent.name))
    names = [around[(other - seat) % count] for other in range(count)]
    return {
        **seating_data(names, view.rules),
        "name": sitting.players[seat],
        "agent": seat_names([sitting.agent.name], 1)[0],
        "seat": seat,
        "turn": sitting.turn,
        "legal": [
            (action, guide.points_of(action, view.rules, view.trump)) for action in view.legal
        ],
        "frames": [_frame(frame, names, seat) for frame in sitting.news(names, spelt)],
    }


def _frame(frame: Frame, names: list[str], seat: int) -> Json:
    view = frame.game.view(seat)
    last = view.history[-1:]
    return {
        **frame_data(frame, names, seat),
        "played": last[0] if last and last[0].action in CARDS else None,
        "deal": view.deal_number + 1,
        "ends": "deal" if frame.between_deals else "game" if view.over else None,
        "outcome": _outcome(frame, seat),
    }


def _outcome(frame: Frame, seat: int) -> str | None:
    view = frame.game.view(seat)
    if frame.between_deals:
        return f"End of deal {view.deal_number + 1}"
    if not view.over:
        return None
    if view.winner is None:
        return "A draw"
    words = "You won" if view.winner == view.rules.side_of(seat) else "You lost"
    return f"{words}, settled at {view.settlement}" if view.settlement else words
