"""Replacing a file that a virus scanner holds, as happens on Windows."""

import os

import pytest
from boltons import fileutils

from bezique_env import files


@pytest.fixture
def held(monkeypatch, tmp_path):
    """A file, and a function that makes so many tries to replace it fail."""
    refusals, replace = [], os.replace

    def refused(*_, **__):
        raise OSError("failed to replace")  # all that boltons says on Windows

    def scanned(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(files, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(fileutils, "atomic_rename", refused)
    monkeypatch.setattr(os, "replace", scanned)
    (tmp_path / "a").write_bytes(b"old")
    return tmp_path / "a", lambda times: refusals.extend([PermissionError()] * times)


def contents(path):
    return [each.read_bytes() for each in path.parent.iterdir()]


def test_a_file_that_is_held_for_a_moment_is_replaced(held):
    path, hold = held
    hold(3)
    files.write_atomically(path, b"new")
    assert contents(path) == [b"new"]


def test_a_file_that_stays_held_is_kept(held):
    path, hold = held
    hold(4)
    with pytest.raises(PermissionError):
        files.write_atomically(path, b"new")
    assert contents(path) == [b"old"]


def test_a_draft_that_is_not_whole_never_takes_its_place(held, monkeypatch):
    def full(_):
        raise OSError("no space left")

    path, _ = held
    with pytest.raises(OSError, match="no space"), files.replacing(path) as file:
        full(file)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        files.write_atomically(path, b"new")
    assert contents(path) == [b"old"]
