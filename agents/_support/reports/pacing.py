"""How often progress is printed where there is no terminal to draw a bar in."""

import time

from rich.console import Console

SECONDS_PER_LINE = 30.0


class Pace:
    """Spaces lines of progress out in time, so that a short run leaves few in a log.

    Attributes:
        is_live: Whether somebody watches the console, in a terminal or a notebook.
    """

    def __init__(self, console: Console) -> None:
        self.is_live = console.is_terminal or console.is_jupyter
        self._printed_at = time.monotonic()

    def is_due(self) -> bool:
        """Whether it is time for a line. If so, the wait for the next one begins."""
        now = time.monotonic()
        if is_due := now - self._printed_at >= SECONDS_PER_LINE:
            self._printed_at = now
        return is_due
