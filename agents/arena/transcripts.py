"""`transcripts.jsonl`: what a tournament's language models were asked, and what they answered."""

import json
import os
from dataclasses import asdict
from pathlib import Path

from agents.arena.blocks import Played
from agents.arena.tally import Tally

TRANSCRIPTS, TRANSCRIPT_VERSION = "transcripts.jsonl", 1


def drop_uncounted(folder: Path, tally: Tally) -> None:
    """Remove the calls of games that are to be played again."""
    path, end = folder / TRANSCRIPTS, tally.notes.transcript_bytes
    if tally.plan.records and path.is_file() and path.stat().st_size > end:
        if end:
            os.truncate(path, end)
        else:
            path.unlink()


def append_calls(folder: Path, tally: Tally, played: Played) -> None:
    """Store the calls of the block that the tally has just counted, game by game."""
    if not played.calls:
        return
    block, plan = played.outcomes.block, tally.plan
    seatings = len(plan.pairings[block.pairing].seatings)
    games_before = tally.games - len(played.outcomes.winner)
    with open(folder / TRANSCRIPTS, "ab") as file:
        for entrant, call in sorted(played.calls, key=lambda one: one[1].row):
            said = asdict(call)
            deal, seating = divmod(said.pop("row"), seatings)
            line = {
                "version": TRANSCRIPT_VERSION,
                "agent": plan.entrants[entrant].name,
                "game": games_before + call.row + 1,
                "pairing": block.pairing,
                "deal": block.first + deal,
                "seating": seating,
                **said,
            }
            file.write(json.dumps(line).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())
        tally.notes.transcript_bytes = file.tell()
