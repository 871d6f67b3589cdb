"""`bezique play --web`: tables in a browser. Only `server` and `guard` need the `web` extra."""

from pathlib import Path

FOLDER = Path("runs", "web")  # of the games, unless another is named
