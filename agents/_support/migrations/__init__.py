"""Every earlier version of a stored format, as steps from each to the next.

The rest of the code knows only today's. Some steps check an old digest of a user's code, so they
are given what the file names as that is now. A reader that only looks at a file gives nothing.
"""

from collections.abc import Callable
from typing import Any

from agents._support.migrations import experiments, players, runs, tournaments
from agents._support.migrations.players import Json
from bezique_env import BeziqueError

# From version 1 on. None stands for a version that only added fields which may be left out.
_STEPS: dict[str, list[Callable[[Json, Any], None] | None]] = {
    "bezique-policy": [players.read_compact, None],
    "bezique-sb3": [None, players.of_sb3_opponent],
    "bezique-seating": [players.of_seated_opponent],
    "bezique-run": [runs.name_the_algorithm, runs.of_run_settings, runs.of_run_fingerprints],
    "bezique-training-state": [runs.outline_the_state, None, None],
    "bezique-tournament": [
        tournaments.add_manners,
        tournaments.check_digests,
        tournaments.of_entrants,
    ],
    "bezique-tournament-summary": [tournaments.of_summary],
    "bezique-experiment": [experiments.keep_defaults],
    "bezique-benchmark-reference": [experiments.of_references],
    "bezique-experiment-run": [experiments.check_outlines, experiments.of_record],
}


def upgraded(source: object, kind: str, stored: Json, now: object = None) -> Json:
    """Bring a header whose version has been checked to the latest, in place."""
    try:
        for step in filter(None, _STEPS.get(kind, [])[stored["version"] - 1 :]):
            step(stored, now)
    except (KeyError, TypeError, AttributeError) as error:
        raise BeziqueError(f"{source} is damaged: {type(error).__name__}: {error}") from None
    return stored
