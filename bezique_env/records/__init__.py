"""Stored games: JSON Lines, one game a line. docs/formats.md describes the format."""

from bezique_env.records.arrays import DecisionArrays, to_arrays
from bezique_env.records.copies import distinct
from bezique_env.records.files import read, write
from bezique_env.records.record import Record, RecordedResult

__all__ = [
    "DecisionArrays",
    "Record",
    "RecordedResult",
    "distinct",
    "read",
    "to_arrays",
    "write",
]
