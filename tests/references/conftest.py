import sys

import pytest

from agents.references import sources


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A working folder, in a process that has met none of the files in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sources._IMPORTER, "folders", {})
    monkeypatch.setattr(sources._IMPORTER, "files", {})
    monkeypatch.setattr("agents.arena.tournament._write_report", lambda *arguments: None)
    monkeypatch.setattr("agents.experiments.plots.curves", lambda panels, kind: b"")
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]
