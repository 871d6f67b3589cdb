"""One stored deal a preset, so that a change in behaviour shows as a diff.

After a change that is meant, rewrite them with `UPDATE_PLAYTHROUGHS=1 pytest -k playthrough`.
"""

import os
import random
import re
import zlib
from pathlib import Path

import pytest
from playing import collector
from presets import PRESETS

import bezique_env as bz

FOLDER = Path(__file__).parents[1] / "playthroughs"


def playthrough(preset):
    game, rng = bz.Game(preset, seed=1, episode="deal"), random.Random(1)
    yield f"{preset}: dealer {game.dealer}, turn-up {game.turn_up}"
    yield "seat, move | legal moves | scores after it | checksum of the planes before it"
    while not game.over:
        seat, legal = game.to_move, game.legal()
        checksum = zlib.crc32(game.view(seat).observation.tobytes())
        action = collector(legal, game.hand(seat), rng)
        game.play(action)
        yield f"{seat} {action} | {' '.join(legal)} | {game.scores} | {checksum:08x}"
    yield f"winner {game.winner}, margins {game.margins}"


@pytest.mark.parametrize("preset", PRESETS)
def test_the_playthrough_is_as_stored(preset):
    path, lines = FOLDER / f"{re.sub('[:=]', '_', preset)}.txt", list(playthrough(preset))
    if os.environ.get("UPDATE_PLAYTHROUGHS"):
        path.write_text("\n".join(lines) + "\n")
    assert lines == path.read_text().splitlines()
