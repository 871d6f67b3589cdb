"""Files of records: streamed, gzipped or not, and safe against a writer that was killed."""

import gzip
import io
import json
import os
import warnings
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from bezique_env.errors import RecordError
from bezique_env.files import encoding_of, replacing
from bezique_env.records.record import LONGEST_LINE, TOO_LONG, Record

_GZIP_MAGIC = b"\x1f\x8b"
# An empty gzip member closes every write, so an append can tell a whole file without unpacking it.
_GZIP_END = bytes.fromhex("1f8b08000000000002ff03000000000000000000")


def read(path: str | os.PathLike[str], *, skip_bad: bool = False) -> Iterator[Record]:
    """Stream a file's games, replaying each to check it.

    A bad line raises `RecordError`, or with `skip_bad` only warns. A cut-off last line only warns.
    """
    path = Path(path).expanduser()
    with _naming(path):
        if not path.is_fifo():
            path.open("rb").close()  # a wrong path fails here, not at the first `next`
    return _checked_records(path, skip_bad)


def write(
    path: str | os.PathLike[str],
    records: Record | Iterable[Record],
    append: bool = False,
    *,
    overwrite: bool = False,
) -> int:
    """Write games, gzipped if the name ends in `.gz`, and return how many there were.

    An existing file is refused, unless it is to be appended to or overwritten. Without `append`
    the file is whole or absent; with it, the games written before a failure stay.
    """
    path = Path(path).expanduser()
    lines = map(Record.to_line, each_record(records))
    if append and overwrite:
        raise RecordError("choose append or overwrite, not both")
    with _naming(path):
        if append and path.exists() and path.stat().st_size:
            gzipped = _prepare_to_append(path)
            with path.open("ab") as file:
                return _write_lines(file, lines, gzipped)
        if not (append or overwrite):
            _refuse_existing(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        gzipped = path.suffix.lower() == ".gz"
        if append:
            with path.open("ab") as file:
                return _write_lines(file, lines, gzipped)
        with replacing(path.resolve()) as draft:
            count = _write_lines(draft, lines, gzipped)
            if not overwrite:
                _refuse_existing(path)  # the games may have taken hours to play
        return count


def each_record(records: Record | Iterable[Record]) -> Iterator[Record]:
    """One record or many, as many."""
    if isinstance(records, Record):
        return iter([records])
    if isinstance(records, str) or not isinstance(records, Iterable):
        raise _not_a_record(records)
    if isinstance(records, list | tuple):  # these can be checked before any work is done
        return iter([_only_record(record) for record in records])
    return map(_only_record, records)


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise RecordError(f"{path} exists: pass append=True or overwrite=True")


def _only_record(record: object) -> Record:
    if not isinstance(record, Record):
        raise _not_a_record(record)
    return record


def _not_a_record(given: object) -> RecordError:
    return RecordError(
        f"expected records, from Record.from_game or records.read, not {type(given).__name__}"
    )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error) as error:
        raise RecordError(f"{path}: the gzip data is damaged: {error}") from None
    except OSError as error:
        raise RecordError(f"{path}: {error.strerror or error}") from error


def _checked_records(path: Path, skip_bad: bool) -> Iterator[Record]:
    with _naming(path):
        for number, line in _whole_lines(path):
            try:
                if len(line) > LONGEST_LINE:
                    raise RecordError(TOO_LONG)
                if "\ufffd" in line:
                    raise RecordError("not UTF-8 text: save the file as UTF-8")
                record = Record.from_line(line)
                record.replayed()
            except RecordError as error:
                if not skip_bad:
                    raise RecordError(f"{path}, line {number}: {error}") from None
                warnings.warn(f"{path}, line {number} is skipped: {error}", stacklevel=2)
            else:
                yield record


def _whole_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers, less a last one that was cut off.

    Of a line that is too long, only enough is kept to show that it is.
    """
    held, number, stream_is_cut = None, 0, False
    with ExitStack() as stack:
        data: io.BufferedReader | gzip.GzipFile = stack.enter_context(path.open("rb"))
        start = data.peek(2)[:2]
        if start == _GZIP_MAGIC:
            data = stack.enter_context(gzip.GzipFile(fileobj=data))
        try:
            if start == _GZIP_MAGIC[:1]:
                raise EOFError
            text = io.TextIOWrapper(data, encoding_of(data.peek(2)), errors="replace")
            stack.enter_context(text)
            while raw_line := text.readline(LONGEST_LINE + 1):
                number += 1
                is_too_long = len(raw_line) > LONGEST_LINE and not raw_line.endswith("\n")
                # Files that were joined end to end have a BOM in the middle.
                if line := raw_line if is_too_long else raw_line.strip().lstrip("\ufeff"):
                    if held:
                        yield held
                    held = number, line
                if is_too_long:
                    held = None
                    yield number, line
                    while (rest := text.readline(io.DEFAULT_BUFFER_SIZE)) and rest[-1] != "\n":
                        pass
        except EOFError:
            stream_is_cut = True
        except gzip.BadGzipFile:
            if not _ends_with(path, _GZIP_MAGIC[:1]):  # else one byte of a new member was written
                raise
            stream_is_cut = True
    if held and not _is_cut_off(held[1]):
        yield held
    elif held:
        warnings.warn(f"{path}, line {held[0]} is cut off, and is left out", stacklevel=3)
    if stream_is_cut:
        warnings.warn(f"{path} is cut off after line {number}", stacklevel=3)


def _is_cut_off(line: str) -> bool:
    """Whether a line is the beginning of a JSON object."""
    if not line.startswith("{") or _first_fault(line) is None:
        return False
    # No JSON holds a NUL, even in a string, so a sound beginning is faulted only there. But a cut
    # inside a word or an escape, such as `false`, is reported at its first letter.
    fault = _first_fault(line + "\0") or 0
    return fault == len(line) or (fault > len(line) - 7 and not line.endswith("}"))


def _first_fault(line: str) -> int | None:
    """Where a line stops being JSON; None if it is whole."""
    try:
        json.loads(line)
    except json.JSONDecodeError as error:
        return error.pos
    except (RecursionError, ValueError):
        return 0
    return None


def _ends_with(path: Path, *endings: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - max(map(len, endings))))
        return file.read().endswith(endings)


def _prepare_to_append(path: Path) -> bool:
    """Leave the file as whole lines of UTF-8, and tell whether it is gzipped."""
    with path.open("rb") as file:
        start = file.read(2)
    gzipped = _GZIP_MAGIC.startswith(start)
    is_whole = _ends_with(path, *((_GZIP_END,) if gzipped else (b"}\n", b"}\r\n")))
    with closing(_lines_to_keep(path)) as lines:
        if is_whole:
            next(lines, None)  # only to see that it is a file of records
        else:
            _replace(path, lines, gzipped)
    return gzipped


def _lines_to_keep(path: Path) -> Generator[str, None, None]:
    for index, (number, line) in enumerate(_whole_lines(path)):
        is_garbled = "\ufffd" in line or len(line) > LONGEST_LINE
        if is_garbled or (index == 0 and '"decks"' not in line.lower()):
            raise RecordError(f"cannot append to {path}: line {number} is not a game record")
        yield line


def _replace(path: Path, lines: Iterable[str], gzipped: bool) -> int:
    """Rewrite a file, keeping the old one until the new one is whole."""
    with replacing(path.resolve()) as file:
        return _write_lines(file, lines, gzipped)


def _write_lines(file: IO[bytes], lines: Iterable[str], gzipped: bool) -> int:
    count = 0
    with ExitStack() as stack:
        out: IO[bytes] | gzip.GzipFile = file
        if gzipped:
            # With no name and no time in the header, the same games give the same bytes.
            out = stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0))
        for line in lines:
            out.write(line.encode() + b"\n")
            count += 1
    if gzipped:
        file.write(_GZIP_END)
    return count
