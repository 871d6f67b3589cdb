"""The atomic writer, on a full disk, and beside a virus scanner as on Windows."""

import os
import stat
from pathlib import Path

import pytest

from bezique_env import files
from bezique_env.errors import did_you_mean


@pytest.fixture
def held(monkeypatch, tmp_path):
    """A file, and a function that makes so many tries to replace it fail."""
    refusals, replace = [], os.replace

    def scanned(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(files, "_PAUSES", (0, 0, 0))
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


def test_the_draft_is_closed_before_it_is_removed(held, monkeypatch):
    def as_on_windows(draft, **options):
        if draft.exists() and not file.closed:
            raise PermissionError("the file is being used by another process")
        unlink(draft, **options)

    def full(_):
        raise OSError("no space left")

    path, unlink = held[0], Path.unlink
    monkeypatch.setattr(Path, "unlink", as_on_windows)
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as file:
        raise KeyboardInterrupt
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"), files.replacing(path) as file:
        file.write(b"new")
    assert contents(path) == [b"old"]


def test_a_draft_that_cannot_be_closed_or_removed_does_not_hide_the_cause(held, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    path, _ = held
    with pytest.raises(ValueError, match="the cause"), files.replacing(path) as file:
        file.write(b"new")
        os.close(file.fileno())  # so closing it fails, as it does on a full disk
        monkeypatch.setattr(Path, "unlink", refuse)
        raise ValueError("the cause")
    assert file.closed and path.read_bytes() == b"old"


def test_the_draft_is_on_disk_before_it_takes_the_files_place(held, monkeypatch):
    path, synced = held[0], []
    monkeypatch.setattr(os, "fsync", lambda _: synced.append(sorted(contents(path))))
    files.write_atomically(path, b"new")
    assert synced == [[b"new", b"old"]] and contents(path) == [b"new"]


def test_a_draft_left_by_a_crash_is_no_obstacle(held):
    path, _ = held
    with files.replacing(path) as file:
        draft = Path(file.name)
    draft.write_bytes(b"half of an earlier draft")
    files.write_atomically(path, b"new")
    assert contents(path) == [b"new"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such permissions")
def test_a_file_keeps_its_permissions_and_a_new_one_gets_the_usual(tmp_path):
    path, usual = tmp_path / "a", tmp_path / "usual"
    usual.touch()
    files.write_atomically(path, b"new")
    assert path.stat().st_mode == usual.stat().st_mode
    for mode in (0o600, 0o666):
        path.chmod(mode)
        files.write_atomically(path, b"newer")
        assert stat.S_IMODE(path.stat().st_mode) == mode


@pytest.mark.parametrize(
    ("text", "posix", "windows"),
    [
        ("runs/a", "runs/a", "runs/a"),
        ("", "''", '""'),
        (r"C:\my games\a.jsonl", r"'C:\my games\a.jsonl'", r'"C:\my games\a.jsonl"'),
        ("my games\\", "'my games\\'", '"my games\\\\"'),
        ("search:a,worlds=8", "search:a,worlds=8", '"search:a,worlds=8"'),
        ("Ann's&Bo", "'Ann'\"'\"'s&Bo'", '"Ann\'s&Bo"'),
        ("it's $(x)", "'it'\"'\"'s $(x)'", "'it''s $(x)'"),
    ],
)
def test_a_printed_word_is_quoted_for_the_shell_of_the_system(text, posix, windows):
    assert files.shell_word(text, windows=False) == posix
    assert files.shell_word(text, windows=True) == windows


def test_a_long_name_can_be_written_and_an_error_names_the_users_file(tmp_path):
    files.write_atomically(path := tmp_path / ("x" * (100 if os.name == "nt" else 250)), b"new")
    assert contents(path) == [b"new"]
    with pytest.raises(FileNotFoundError) as caught:
        files.write_atomically(tmp_path / "missing" / "a", b"new")
    assert caught.value.filename == str(tmp_path / "missing" / "a")


def test_a_misspelt_name_is_recognised_in_a_path():
    assert did_you_mean(Path("mino"), ["mini", "classic"]) == "did you mean 'mini'?"
