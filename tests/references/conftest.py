import sys

import pytest

from agents._support.references import sources


def modules_in(folder):
    files = {
        name: vars(module).get("__file__") for name, module in sys.modules.copy().items() if module
    }
    return [name for name, file in files.items() if str(file).startswith(str(folder))]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A working folder, in a process that has met no file of this test or of an earlier one."""
    monkeypatch.chdir(tmp_path)
    scratch = str(tmp_path.parent)
    monkeypatch.setattr(sys, "path", [one for one in sys.path if not one.startswith(scratch)])
    for name in modules_in(scratch):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(sources._IMPORTER, "folders", {})
    monkeypatch.setattr(sources._IMPORTER, "files", {})
    monkeypatch.setattr("agents.arena.tournament._write_report", lambda *arguments: None)
    monkeypatch.setattr("agents.experiments.plots.curves", lambda panels, kind: b"")
    yield tmp_path
    for name in modules_in(tmp_path):
        del sys.modules[name]
