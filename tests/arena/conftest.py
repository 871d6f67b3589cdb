import pytest
from ray_cluster import ray_address  # noqa: F401

from agents.arena import tournament


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes longer than most of these tournaments."""
    monkeypatch.setattr(tournament, "_write_report", lambda *arguments: None)
