"""Prices the moves of stored games, and adds up what each player gave up."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import bezique_env as bz
from agents._support.references.reference import Reference
from agents._support.runtime.pool import Pool, delivered
from agents._support.statistics.estimates import Estimate, Sums, as_json, ratio
from agents.analysis.judge import WORLDS, Judge, Price, least_mistake
from agents.search.beliefs import CardModel
from bezique_env.errors import did_you_mean, whole_number
from bezique_env.game.view import name_of
from bezique_env.records import Record
from bezique_env.records.copies import distinct_numbers
from bezique_env.records.files import each_record

FORMAT, VERSION = "bezique-analysis", 1
PHASES = ("early", "late", "endgame")
KINDS = ("lead", "follow", "declare")
MOST_JOBS = 1024
_LATE_ROUNDS = 8  # of stock left
_VIEWS_AT_ONCE = 16


@dataclass(frozen=True)
class PricedMove(Price):
    """A `Price`, and where in its game the move was made.

    Attributes:
        index: Its place in `record.actions`.
        deal: How many deals of the match came before.
        seat: Who made it.
        phase: `early`; `late`, in the last eight rounds of stock; or `endgame`, with none left.
        kind: `lead`, `follow` or `declare`.
    """

    index: int
    deal: int
    seat: int
    phase: str
    kind: str

    def to_dict(self) -> dict[str, Any]:
        """Plain data, fit for JSON, with the interval as `cost`, `low` and `high`."""
        mean, low, high = (round(end, 2) for end in self.cost)
        parts = {name: round(points, 2) for name, points in self.parts.items()}
        return {**vars(self), "cost": mean, "low": low, "high": high, "parts": parts}


class _Moves(NamedTuple):
    """Some decisions of one game: a worker's task."""

    game: int
    indices: list[int]
    views: bz.Views
    actions: list[int]


def price_moves(
    record: Record,
    seats: Collection[int] | None = None,
    worlds: int = WORLDS,
    seed: int | None = 0,
    policy: object = None,
    beliefs: CardModel | str | None = None,
) -> Iterator[PricedMove]:
    """Price a game's moves, in order. Forced moves, and those that were fined, are left out.

    Args:
        record: The game. Each move is judged from its mover's view alone.
        seats: Whose moves to price; by default, everybody's.
        worlds, seed, policy, beliefs: As in `analyse`.
    """
    (record,) = each_record([record])
    judge, everybody = Judge(worlds, seed, policy, beliefs), range(record.rules.players)
    chosen = {whole_number("seat", seat, 0, everybody[-1]) for seat in seats or ()}
    tasks = _tasks(0, record, everybody if seats is None else chosen)
    return (move for task in tasks for move in _priced(judge, task))


def review(
    records: Record | Iterable[Record],
    players: Collection[str] = (),
    worlds: int = WORLDS,
    seed: int = 0,
    policy: object = None,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
    beliefs: CardModel | str | None = None,
) -> dict[str, Any]:
    """What `bezique analyse --json` prints: each player's losses, and every priced move.

    A game counts once, as in `records.distinct`. The moves of a deal that was abandoned or
    forfeited are priced, but count in the losses per deal only if no deal was played out.

    Args:
        records: The games, all under the same rules.
        players: Whose moves to price, by their names in the records; by default, everybody's.
        worlds, seed, policy, beliefs: As in `analyse`.
        jobs: Processes to work in. The result does not depend on it.
        progress: Called with the number of moves passed so far, and the number in all.
    """
    games = list(each_record(records))
    names = _checked_names(games, [players] if isinstance(players, str) else players)
    reference = None if policy is None else Reference.of(policy)
    judge, jobs = Judge(worlds, seed, reference, beliefs), whole_number("jobs", jobs, 1, MOST_JOBS)
    judge.policy.check_rules(games[0].rules)
    kept = {number: games[number] for number in distinct_numbers(games)}
    tasks = (
        task
        for number, game in kept.items()
        for task in _tasks(number, game, [s for s, one in enumerate(game.players) if one in names])
    )
    lengths = [len(game.actions) * (number in kept) for number, game in enumerate(games)]
    starts = np.cumsum([0, *lengths]).tolist()
    jobs = min(jobs, starts[-1] // (4 * _VIEWS_AT_ONCE))  # starting a process takes seconds
    moves: list[dict[str, Any]] = []
    pool = Pool(partial(_pricing, worlds, seed, reference, judge.beliefs), max(jobs, 1))
    with pool.running(tasks) as outcomes:
        for task, priced in outcomes:
            for move in delivered(priced):
                player = games[task.game].players[move.seat]
                moves.append({"game": task.game, "player": player, **move.to_dict()})
            if progress is not None:
                progress(starts[task.game] + task.indices[-1] + 1, starts[-1])
    deals = [(number, deal) for number, game in kept.items() for deal in range(len(game.decks))]
    counted = [(number, deal) for number, deal in deals if _is_played_out(games[number], deal)]
    return {
        "format": FORMAT,
        "version": VERSION,
        "rules": games[0].rules.name,
        "games": len(kept),
        "skipped_games": len(games) - len(kept),
        "finished_deals": len(counted),
        "unfinished_deals": len(deals) - len(counted),
        "worlds": judge.worlds,
        "seed": seed,
        "policy": {"name": judge.policy.name, "version": judge.policy.version},
        "beliefs": judge.beliefs and name_of(judge.beliefs),
        "players": {name: _account(name, games, counted or deals, moves) for name in names},
        "moves": moves,
    }


def _checked_names(games: list[Record], wanted: Collection[str]) -> list[str]:
    if not games:
        raise bz.BeziqueError("there are no games to analyse")
    for number, game in enumerate(games, 1):
        if game.rules != games[0].rules:
            raise bz.BeziqueError(
                f"game {number} is {game.rules.name}, and game 1 is {games[0].rules.name}: "
                "their points cannot be added up, so analyse them apart"
            )
    names = list(dict.fromkeys(name for game in games for name in game.players))
    for name in wanted:
        if name not in names:
            raise bz.BeziqueError(f"nobody in these games is {name!r}: {did_you_mean(name, names)}")
    return list(dict.fromkeys(wanted)) or names


def _is_played_out(game: Record, deal: int) -> bool:
    return deal < len(game.decks) - 1 or (game.result.over and game.result.forfeited_by is None)


def _tasks(number: int, record: Record, seats: Collection[int]) -> Iterator[_Moves]:
    def task() -> _Moves:
        indices, views, actions = map(list, zip(*waiting, strict=True))
        waiting.clear()
        return _Moves(number, indices, bz.Views.concatenate(views), actions)

    waiting: list[tuple[int, bz.Views, int]] = []
    for index, (game, action) in enumerate(record.positions()):
        if game.to_move in seats and index not in record.fined and len(game.legal()) > 1:
            waiting.append((index, game.view(game.to_move).as_batch(), bz.action_id(action)))
        if len(waiting) == _VIEWS_AT_ONCE:
            yield task()
    if waiting:
        yield task()


def _priced(judge: Judge, task: _Moves) -> list[PricedMove]:
    moves, prices = [], judge.prices(task.views, np.array(task.actions))
    for index, view, price in zip(task.indices, task.views, prices, strict=True):
        rounds = view.stock_size // view.rules.players
        place: dict[str, Any] = {
            "index": index,
            "deal": view.deal_number,
            "seat": view.seat,
            "phase": PHASES[(rounds <= _LATE_ROUNDS) + (rounds == 0)],
            "kind": "declare" if view.phase == "declare" else KINDS[bool(view.trick)],
        }
        moves.append(PricedMove(**vars(price), **place))
    return moves


@contextmanager
def _pricing(
    worlds: int, seed: int, policy: Reference | None, beliefs: CardModel | None
) -> Iterator[Callable[[_Moves], list[PricedMove]]]:
    if policy and policy.kind != "object":
        policy.check_unchanged()
    yield partial(_priced, Judge(worlds, seed, policy, beliefs))


def _account(
    name: str, games: list[Record], deals: list[tuple[int, int]], moves: list[dict[str, Any]]
) -> dict[str, Any]:
    """One player's losses. A deal is a sample, whichever of its seats the player had."""
    seats_taken = {
        (number, deal): games[number].players.count(name)
        for number, deal in deals
        if name in games[number].players
    }
    own = [move for move in moves if move["player"] == name]
    lost: defaultdict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    for move in own:
        for part in ("all", move["phase"], move["kind"]):
            lost[part][move["game"], move["deal"]] += move["cost"]

    def a_deal(part: str) -> dict[str, float | None]:
        if not seats_taken:
            return dict.fromkeys(Estimate._fields)
        points = np.array([lost[part][deal] for deal in seats_taken])
        found = ratio(
            Sums().adding(points, np.array(list(seats_taken.values()))),
            unseen=least_mistake(games[0].rules),
        )
        return {name: end and round(end, 2) for name, end in as_json(found).items()}

    return {
        "deals": sum(seats_taken.values()),
        "moves": len(own),
        "mistakes": sum(move["mistake"] for move in own),
        "given_up": a_deal("all"),
        "by_phase": {phase: a_deal(phase) for phase in PHASES},
        "by_kind": {kind: a_deal(kind) for kind in KINDS},
    }
