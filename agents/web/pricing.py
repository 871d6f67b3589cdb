"""Prices visitors' moves while they play, so that a deal's review is ready when it ends."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from agents.play.review import Choice, Review, choices, price, review
from bezique_env.records import Record


class Stopped(Exception):
    """The server is stopping, and will price no more."""


class Pricer:
    """Works ahead in one thread, so that it never crowds out the moves themselves."""

    def __init__(self) -> None:
        self._worker, self._lock = ThreadPoolExecutor(1, "pricing"), threading.Lock()
        self._waiting: dict[str, tuple[Record, int, int]] = {}  # only each visitor's latest
        self._is_stopped = False

    def work_ahead(self, visitor: str, game: Record, deal: int, seat: int) -> None:
        """Have a seat's moves so far priced, in one deal of a game, counting from 0."""
        with self._lock:
            if visitor not in self._waiting and not self._is_stopped:
                # An error here is met again, and reported, when the review is asked for.
                self._worker.submit(self._catch_up, visitor)
            self._waiting[visitor] = game, deal, seat

    def review(self, deal: Record, seat: int) -> Review:
        """Prices whatever is still left, or raises `Stopped`."""
        return review(deal, seat, self._price)

    def stop(self) -> None:
        """Every review ends after the move that it is pricing."""
        with self._lock:
            self._is_stopped = True

    def close(self) -> None:
        self.stop()
        self._worker.shutdown(cancel_futures=True)

    def _catch_up(self, visitor: str) -> None:
        with self._lock:
            game, deal, seat = self._waiting.pop(visitor)
        for choice in choices(next(islice(game.deals(), deal, None)), seat):
            self._price(choice)

    def _price(self, choice: Choice) -> dict[str, Any]:
        if self._is_stopped:
            raise Stopped
        return price(choice)
