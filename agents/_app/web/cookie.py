"""A browser's cookie, which says who is playing in it at each table.

A browser sends one cookie to every port of a machine. So it is a secret token, and then
`~TABLE-PLAYER` for each table at which somebody other than the browser's first player sits.
"""

import hashlib
import re
import secrets

MOST_PLAYERS = 1_000  # who share a browser, at one table
_MOST_TABLES = 100  # that a cookie remembers; at an older one, the first player sits again
_PLACE = re.compile(r"~([0-9a-f]{8})-([0-9]{1,3})")


def new_cookie() -> str:
    return secrets.token_hex(16)


class Browser:
    """A cookie as one table reads it. Set `player` to hand the browser to somebody else."""

    def __init__(self, cookie: str, table: str) -> None:
        self.token, self._table = _PLACE.sub("", cookie), table
        self._elsewhere = {name: int(player) for name, player in _PLACE.findall(cookie)}
        self.player = self._elsewhere.pop(table, 0)

    @property
    def cookie(self) -> str:
        places = [*self._elsewhere.items(), (self._table, self.player)][-_MOST_TABLES:]
        return self.token + "".join(f"~{table}-{player}" for table, player in places if player)

    @property
    def visitor(self) -> str:
        return self._visitor(self.player)

    def visitors(self) -> list[tuple[int, str]]:
        """Every player that this browser can have, and the visitor that each would be."""
        return [(player, self._visitor(player)) for player in range(MOST_PLAYERS)]

    def _visitor(self, player: int) -> str:
        """A digest, so that a saved game does not hold the means to play on as its visitor."""
        secret = f"{self.token}~{player}" if player else self.token
        return hashlib.sha256(secret.encode()).hexdigest()[:16]
