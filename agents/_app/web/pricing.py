"""Prices visitors' moves while they play, so that a deal's review is ready when it ends."""

import threading
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from agents._app.play.review import Choice, Review, choices, price, review
from bezique_env.records import Record

_THREADS = 2


class Stopped(Exception):
    """The server is stopping, and will price no more."""


class Pricer:
    """Works ahead in only a few threads, so that it never crowds out the moves themselves."""

    def __init__(self) -> None:
        self._workers, self._lock = ThreadPoolExecutor(_THREADS, "pricing"), threading.Lock()
        self._in_hand = WeakValueDictionary[Choice, threading.Lock]()
        self._waiting: dict[Hashable, tuple[Record, int, int]] = {}  # the latest of each deal
        self._is_stopped = False

    def work_ahead(self, visitor: str, game: Record, deal: int, seat: int) -> None:
        """Have a seat's moves so far priced, in one deal of a game, counting from 0."""
        key = visitor, game.decks[deal]
        with self._lock:
            if key not in self._waiting and not self._is_stopped:
                # An error here is met again, and reported, when the review is asked for.
                self._workers.submit(self._catch_up, key)
            self._waiting[key] = game, deal, seat

    def review(self, deal: Record, seat: int) -> Review:
        """Prices whatever is still left, or raises `Stopped`."""
        return review(deal, seat, self._price)

    def stop(self) -> None:
        """Every review ends after the move that it is pricing."""
        with self._lock:
            self._is_stopped = True

    def close(self) -> None:
        self.stop()
        self._workers.shutdown(cancel_futures=True)

    def _catch_up(self, key: Hashable) -> None:
        with self._lock:
            game, deal, seat = self._waiting.pop(key)
        for choice in choices(next(islice(game.deals(), deal, None)), seat):
            self._price(choice)

    def _price(self, choice: Choice) -> dict[str, Any]:
        with self._lock:
            if self._is_stopped:
                raise Stopped
            turn = self._in_hand.setdefault(choice, threading.Lock())
        with turn:  # a second thread that wants this price finds it kept
            return price(choice)
