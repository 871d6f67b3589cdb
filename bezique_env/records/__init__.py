"""Stored games: JSON Lines, one game a line. docs/formats.md describes the format."""

from bezique_env.records.arrays import DecisionArrays, Decisions, to_arrays
from bezique_env.records.copies import distinct
from bezique_env.records.files import read, write
from bezique_env.records.record import Record, RecordedResult, Result

__all__ = [
    "DecisionArrays",
    "Decisions",
    "Record",
    "RecordedResult",
    "Result",
    "distinct",
    "read",
    "to_arrays",
    "write",
]
