"""What a visitor may ask for, and all that is ever sent back. Nothing here knows of HTTP."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from agents._app.play.review import finished_deal
from agents._app.play.sitting import Sitting
from agents._app.web.cookie import MOST_PLAYERS, Browser
from agents._app.web.lobby import Lobby, Refused, checked_name
from bezique_env import BeziqueError, IllegalAction, render
from bezique_env.language.rulebook import chapters
from bezique_env.records import Record
from bezique_env.render import guide
from bezique_env.render.browser import frame_data, page_title, seating_data
from bezique_env.render.scene import seat_names, settled
from bezique_env.render.story import Frame, points_by_source
from bezique_env.render.writing import spelt
from bezique_env.rules.cards import CARDS

Json = dict[str, object]

# One agent takes all the other seats, so its name would not tell them apart.
_AROUND = {3: ("You", "West", "East"), 4: ("You", "West", "North", "East")}
_EPISODES = {"deal": "a single deal", "match": "a match"}


@dataclass
class StateRequest:
    log: bool = False  # whether to tell the whole deal so far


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


def state(lobby: Lobby, browser: Browser, asked: StateRequest | None = None) -> Json:
    """The visitor's table. It is made only of what their seat has seen."""
    terms, visitor = lobby.terms, browser.visitor
    with lobby.sitting(visitor) as sitting:
        episode = sitting.game.episode if sitting else terms.episode
        answer: Json = {
            "visitor": visitor,
            "game": lobby.number(visitor),
            "rules": terms.rules.name,
            "title": page_title(terms.rules, episode),
            "combinations": guide.combinations(terms.rules),
            "howToPlay": guide.how_to_play(terms.rules, episode),
            "chapters": [one[:2] for one in chapters(terms.rules, episode, spelt)],
            "hints": terms.hints,
            "review": terms.review,
            "notice": _notice(lobby, visitor, sitting),
            "table": sitting and _table(sitting, bool(asked and asked.log)),
        }
    if not sitting:
        answer["waiting"] = [name for _, name, is_waiting in _players(lobby, browser) if is_waiting]
    return answer


def start(lobby: Lobby, browser: Browser, asked: StartRequest) -> Json:
    """Deal the next game. A name is a person: any other than the present one is another visitor."""
    name, before = checked_name(asked.name), browser.visitor
    known = {one: said for one, said, _ in _players(lobby, browser) if _plain(said) == _plain(name)}
    if known:
        browser.player = browser.player if browser.player in known else next(iter(known))
        name = known[browser.player]
    elif lobby.has_played(before):
        leave(lobby, browser)
    is_repeat = browser.visitor == before and asked.after != lobby.number(before)
    if not is_repeat and _is_free(lobby, browser.visitor):
        lobby.start(browser.visitor, name)
    return state(lobby, browser)


def leave(lobby: Lobby, browser: Browser) -> Json:
    """Hand the browser to a new visitor, at this table alone."""
    taken = (player for player, visitor in browser.visitors() if lobby.has_played(visitor))
    if (player := max(taken, default=-1) + 1) >= MOST_PLAYERS:
        raise Refused(403, f"At most {MOST_PLAYERS:,} people may share a browser.")
    browser.player = player
    return {}


def move(lobby: Lobby, browser: Browser, asked: MoveRequest) -> Json:
    with lobby.sitting(browser.visitor) as found:
        sitting = _at(lobby, browser.visitor, asked, found)
        deal = sitting.game.deal_number
        try:
            sitting.play(asked.action, spelt)
        except IllegalAction as error:
            raise Refused(422, f"{error}.") from None
        if lobby.terms.review:
            lobby.pricer.work_ahead(browser.visitor, sitting.record(), deal, sitting.seat)
    return state(lobby, browser)


def hint(lobby: Lobby, browser: Browser, asked: TurnRequest) -> Json:
    if not lobby.terms.hints:
        raise Refused(403, "There are no hints at this table.")
    with lobby.sitting(browser.visitor) as sitting:
        prices = _at(lobby, browser.visitor, asked, sitting).hint()
    costs = [(one.action, one.cost) for one in prices]
    return {"costs": costs, "reason": prices[1].reason if len(prices) > 1 else ""}


def deal_review(lobby: Lobby, browser: Browser, asked: DealRequest) -> Json:
    found = lobby.pricer.review(*_finished(lobby, browser.visitor, asked))
    mistakes = [
        {
            "trick": mistake.trick,
            "trump": mistake.view.trump,
            "led": mistake.view.trick,
            "hand": mistake.view.hand,
            "faceUp": mistake.view.face_up(mistake.view.seat),
            "action": mistake.action,
            "best": mistake.best,
            "cost": mistake.cost,
            "reason": mistake.reason,
        }
        for mistake in found.mistakes
    ]
    return {"summary": found.summary, "mistakes": mistakes}


def replay(lobby: Lobby, browser: Browser, asked: DealRequest) -> str:
    deal, seat = _finished(lobby, browser.visitor, asked)
    return render.replay_page(deal, seat=seat, prices=lobby.pricer.review(deal, seat).prices)


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _is_free(lobby: Lobby, visitor: str) -> bool:
    with lobby.sitting(visitor) as sitting:
        return sitting is None or sitting.game.over


def _players(lobby: Lobby, browser: Browser) -> Iterator[tuple[int, str, bool]]:
    """Who has played in this browser, the latest first, and whether a game waits for them."""
    for player, visitor in reversed(browser.visitors()):
        for number, record, seating in lobby.games(visitor):
            if number == lobby.number(visitor):
                is_waiting = not record.result.over and lobby.terms.admit(record, seating)
                yield player, record.players[seating.seat], is_waiting
                break


def _notice(lobby: Lobby, visitor: str, sitting: Sitting | None) -> str | None:
    """What a restart on other terms means for an unfinished game."""
    terms = lobby.terms
    if sitting:
        episode = sitting.game.episode
        if sitting.game.over or episode == terms.episode or terms.rules.target is None:
            return None
        return (
            f"This game began as {_EPISODES[episode]}, and goes on as one. "
            f"Your next will be {_EPISODES[terms.episode]}."
        )
    if any(not record.result.over for _, record, _ in lobby.games(visitor)):
        return (
            "This table now has other rules or another opponent. Your unfinished game is saved, "
            "and will go on when the table is started as it was before."
        )
    return None


def _at(lobby: Lobby, visitor: str, asked: TurnRequest, sitting: Sitting | None) -> Sitting:
    if not sitting:
        raise Refused(409, _notice(lobby, visitor, None) or "That game is not at this table.")
    if sitting.game.over or (asked.game, asked.turn) != (lobby.number(visitor), sitting.turn):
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


def _table(sitting: Sitting, with_log: bool) -> Json:
    view, seat = sitting.view, sitting.seat
    count = view.rules.players
    around = _AROUND.get(count, ("You", sitting.agent.name))
    names = [around[(other - seat) % count] for other in range(count)]
    news = sitting.news(names, spelt)
    table: Json = {
        **seating_data(names, view.rules),
        "name": sitting.players[seat],
        "agent": seat_names([sitting.agent.name], 1)[0],
        "seat": seat,
        "turn": sitting.turn,
        "legal": [
            (action, guide.points_of(action, view.rules, view.trump)) for action in view.legal
        ],
        "frames": [_frame(frame, names, seat) for frame in news],
    }
    ends = any(frame.between_deals for frame in news) or view.over
    story = sitting.story(names, spelt) if ends or with_log else []
    if ends:
        deal = [frame for frame in story if frame.game.deal_number == story[0].game.deal_number]
        table["points"] = list(points_by_source(deal).items())
    if with_log:
        table["log"] = [frame.told for frame in story[: -len(news)]]
    return table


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
    return words + settled(view)
