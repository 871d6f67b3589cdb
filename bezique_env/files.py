"""Files: reading them as people save them, checking them, and writing them safely."""

import codecs
import json
import os
import re
import shlex
import stat
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import filelock
import msgspec

from bezique_env.errors import BeziqueError

T = TypeVar("T")

LOCK_FILE = ".lock"
# On Windows a virus scanner may hold a file for a moment, and replacing it fails meanwhile.
_PAUSES = (0.05, 0.2, 0.5, 1.0, 3.0) if os.name == "nt" else ()


def encoding_of(first_bytes: bytes) -> str:
    """The codec for a file that starts so: Notepad and PowerShell write UTF-16 with a BOM."""
    is_utf16 = first_bytes.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return "utf-16" if is_utf16 else "utf-8-sig"


def read_text(
    path: str | os.PathLike[str],
    error: type[BeziqueError] = BeziqueError,
    most_bytes: int | None = None,
) -> str:
    """A small file's text, with no BOM and plain newlines. The caller names the file in errors.

    A file of over `most_bytes` is refused without being read to its end.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(-1 if most_bytes is None else most_bytes + 1)
        if most_bytes is not None and len(data) > most_bytes:
            raise error(f"is too large: it may have at most {most_bytes:,} bytes")
        text = data.decode(encoding_of(data))
    except OSError as cause:
        raise error(f"cannot be read: {cause.strerror}") from None
    except UnicodeDecodeError:
        raise error("is not UTF-8 text: save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def shell_word(text: str | os.PathLike[str], windows: bool = os.name == "nt") -> str:
    """A path or other text as one word of a command that is printed for the user to paste."""
    word = os.fspath(text)
    if not windows:
        return shlex.quote(word)
    if re.fullmatch(r"[\w./:=+-]+", word):
        return word
    if re.search('[$`"“”„]', word):
        # PowerShell would expand these between double quotes. It takes curly quotes for plain ones.
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
    # Double quotes suit both cmd and PowerShell. A last backslash would escape the closing one.
    return '"' + re.sub(r"\\+\Z", r"\g<0>\g<0>", word) + '"'


def check_format(
    source: object,
    header: object,
    kind: str,
    version: int,
    error: type[BeziqueError] = BeziqueError,
) -> None:
    """Refuse a stored header that is not of the format `kind`, or is newer than `version`."""
    if not isinstance(header, dict) or header.get("format") != kind:
        raise error(f"{source} is not a {kind} file")
    if not isinstance(found := header.get("version"), int) or found < 1:
        raise error(f"{source} needs a version that is a whole number from 1, not {found!r}")
    if found > version:
        raise error(
            f"{source} is in version {found} of its format, "
            f"and this release reads up to {version}: upgrade bezique"
        )


def validated(
    source: object, data: object, form: type[T], error: type[BeziqueError] = BeziqueError
) -> T:
    """Parsed JSON or TOML as the dataclass or other type `form`, or an error naming the field."""
    try:
        return msgspec.convert(data, form)
    except msgspec.ValidationError as cause:
        raise error(f"{source}: {str(cause).replace('`$.', '`')}") from None


def check_replaceable(
    path: Path,
    kind: str,
    read: Callable[[Path], object],
    error: type[BeziqueError] = BeziqueError,
) -> None:
    """Let a save replace an earlier one of its `kind`, or an empty file, and nothing else.

    `read` raises a `ValueError`, or returns False, for a file of another kind.
    """
    if path.is_dir():
        raise error(f"{path} is a folder: name a file")
    with suppress(ValueError):
        if not (path.is_file() and path.stat().st_size) or read(path) is not False:
            return
    raise error(f"{path} exists, and is not {kind}: choose another name, or delete it first")


def move(source: Path, target: Path) -> None:
    """`os.replace`, which waits a while for a file that another program holds."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    return os.replace(source, target)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, and its permissions, once it is whole and on disk.

    A crash or an error leaves the old one.
    """
    path = path.absolute()
    draft = path.with_name(f".{path.name[:48]}.{os.getpid()}-{threading.get_native_id()}.partial")
    draft.unlink(missing_ok=True)  # left by a process that crashed, and had the same id
    try:
        mode = stat.S_IMODE(path.stat().st_mode)
    except OSError:
        mode = None
    # The draft of a private file is private from the start.
    opener = partial(os.open, mode=0o666 if mode is None else mode)
    try:
        file = open(draft, "x+b", opener=opener)  # noqa: SIM115
    except OSError as error:
        error.filename = os.fspath(path)  # the user has never heard of the draft
        raise
    try:
        if mode is not None:
            draft.chmod(mode)  # the umask may have taken some of it away
        yield file
        file.flush()
        os.fsync(file.fileno())
        file.close()
        move(draft, path)
    except BaseException:
        # Windows cannot remove an open or read-only file. No step may hide the error that led here.
        for step in (file.close, partial(draft.chmod, 0o600), draft.unlink):
            with suppress(OSError):
                step()
        raise


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file's content, so that a crash leaves the old or the new, never a part."""
    with replacing(path) as file:
        file.write(data)


def write_json(path: Path, data: Mapping[str, object]) -> None:
    write_atomically(path, (json.dumps(data, indent=2) + "\n").encode())


@contextmanager
def locked(folder: Path, holder: str) -> Iterator[None]:
    """Have a folder to oneself until the block or the process ends. `holder` is as in "run"."""
    lock = filelock.FileLock(folder / LOCK_FILE, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BeziqueError(f"another {holder} is using {folder}") from None
    try:
        yield
    finally:
        lock.release()
