"""Which records are games of their own, so that a figure counts each game once."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from bezique_env.records.files import each_record
from bezique_env.records.record import Record
from bezique_env.rules.actions import ACTION_COUNT, ACTIONS

_IDS = {name: number for number, name in enumerate(ACTIONS)}


def distinct(records: Record | Iterable[Record], *, unfinished: bool = True) -> list[Record]:
    """Each game once, in order: without copies, earlier saves, or games that never began.

    Two records are of one game if they have the same rules, players, dealer and first deck, and
    the moves of one begin with all those of the other. The first of the longest is kept.

    Args:
        records: one or many.
        unfinished: whether to keep the games that were begun and then abandoned.
    """
    games = list(each_record(records))
    kept = (games[number] for number in distinct_numbers(games))
    return [game for game in kept if unfinished or game.result.over]


def distinct_numbers(records: Iterable[Record]) -> list[int]:
    """Where the records that `distinct` keeps stand among them all, counting from 0."""
    seen = _Seen()
    for record in records:
        seen.add(record)
    return seen.distinct()


def warning_of_copies(records: Iterable[Record]) -> Iterator[Record]:
    """The same records, with a warning after the last if some game came more than once."""
    seen = _Seen()
    for record in records:
        seen.add(record)
        yield record
    if copies := seen.begun - len(seen.distinct()):
        warnings.warn(
            f"of {seen.count:,} records, {copies:,} only repeat another's cards, players and "
            "moves: to count each game once, pass them through records.distinct",
            stacklevel=3,
        )


class _Seen:
    """Holds about a byte for each move, so that a stream of records need not be kept."""

    def __init__(self) -> None:
        self.count = self.begun = 0
        self._by_start: defaultdict[object, list[tuple[str, int]]] = defaultdict(list)

    def add(self, record: Record) -> None:
        moves = [_IDS.get(action, ACTION_COUNT) for action in record.actions]
        if record.result.forfeited_by is not None:
            moves.append(ACTION_COUNT + 1 + record.result.forfeited_by)
        if moves:
            deck = "".join(record.decks[0])
            start = record.rules, record.episode, record.players, record.dealer, deck
            self._by_start[start].append(("".join(map(chr, moves)), -self.count))
            self.begun += 1
        self.count += 1

    def distinct(self) -> list[int]:
        kept = []
        for games in self._by_start.values():
            # Sorted, a game comes just before one that goes on from it, or its earlier copy.
            for (moves, place), (following, _) in pairwise([*sorted(games), ("", 0)]):
                if not following.startswith(moves):
                    kept.append(-place)
        return sorted(kept)
