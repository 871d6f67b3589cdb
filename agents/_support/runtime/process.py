"""A process that may hang, crash or babble, and that never outlives whoever started it."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol

import msgspec

from agents._support.references.ownership import PROJECT
from agents._support.references.spec import program_named
from agents._support.reports.text import printable
from bezique_env import BeziqueError

LONGEST_LINE = 1 << 20
MOST_OUTPUT = 10 << 20  # bytes of a bot's error output that are kept
_GRACE = 2.0  # seconds in which a process may end by itself once its input is closed
# On Windows, Ctrl-C does not break into a wait on a lock, so a long wait is made of short ones.
LONGEST_WAIT = 0.2
_CHUNK, _CHUNKS_AHEAD, _TAIL, _LONGEST_DETAIL = 1 << 16, 64, 4096, 300
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
# Otherwise glibc hands back a minibatch's tensors after each step, and faults them in again.
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
# Not `multiprocessing`: that runs the user's script again in every process.
_RUN_MODULE = (
    "import importlib, sys; sys.path[:] = sys.argv[2:]; "
    "module = importlib.import_module(sys.argv[1]); del sys.path[0]; "
    "module.prepare(); module.main()"
)

Sink = Callable[[bytes], None]  # takes a process's error output


class Fault(NamedTuple):
    """Why a bot gave no legal move."""

    cause: str  # "raised", "illegal", "timeout" or "died"
    detail: str


class Failure(Exception):
    """A fault that ends a whole request, whichever of its games was to blame."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(cause, detail)
        self.fault = Fault(cause, one_line(detail))


class Limits(NamedTuple):
    """The seconds that a bot may take, or None."""

    move: float | None
    load: float | None


def one_line(text: str) -> str:
    """A bot's text, made short and harmless."""
    line = " ".join(text.split())
    if len(line) > _LONGEST_DETAIL:  # an error's place comes last
        line = f"{line[: _LONGEST_DETAIL - 83]}...{line[-80:]}"
    return printable(line)


def to_stderr(output: bytes) -> None:
    """The usual `Sink`."""
    sys.stderr.write(output.decode(errors="replace"))
    sys.stderr.flush()


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep this process's input and output for messages: what it prints goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return requests, replies


class Launcher:
    """Starts processes in `folder` (by default the working one), each on one thread."""

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder or os.getcwd()
        self._server: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket
        self._lock = threading.Lock()

    def run(self, command: Sequence[str], sink: Sink | None) -> Process:
        """Start a program. No shell is involved."""
        return self._start({"command": list(command)}, sink)

    def run_module(self, module: str, sink: Sink | None) -> Process:
        """Call a module's `main()` in a new process, after its `prepare()` here or in a parent."""
        # Until the module is imported our own folder comes first: a user may have an agents.py.
        path = [os.path.abspath(one) for one in (str(PROJECT), *sys.path)]
        if sys.platform == "linux":  # elsewhere the system's libraries do not survive a fork
            return self._start({"module": module, "path": path}, sink)
        return self.run([sys.executable, "-c", _RUN_MODULE, module, *path], sink)

    def close(self) -> None:
        """Stop launching. Processes are ended one by one, by their own `close`."""
        if server := self._server:
            server.kill()
            server.wait()
            self._socket.close()
            self._server = None

    def _popen(
        self,
        command: Sequence[str],
        stdin: int,
        stdout: int,
        stderr: int | None = None,
        flags: int = 0,
    ) -> subprocess.Popen[bytes]:
        # One order for sets; and the protocol and the logs are UTF-8, whatever the code page.
        for_python = {"PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8"}
        return subprocess.Popen(
            command,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=self.folder,
            env={**_REUSE_MEMORY, **os.environ, **_ONE_THREAD, **for_python},
            start_new_session=True,  # Ctrl-C must not look like a bot's crash
            creationflags=flags,
        )

    def _start(self, request: dict[str, Any], sink: Sink | None) -> Process:
        (stdin, to_stdin), (from_stdout, stdout), (from_stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        streams = stdin, stdout, stderr
        try:
            life: _Life
            if sys.platform == "win32":
                from agents._support.runtime.windows import InJob

                # Left to itself, Windows finds no npx.cmd, and prefers the python.exe beside ours.
                name, *arguments = request["command"]
                command = [program_named(name, self.folder) or name, *arguments]
                life = InJob(partial(self._popen, command, *streams))
            else:
                life = self._ask_server(request, streams)
        except BaseException:
            for handle in (stdin, to_stdin, from_stdout, from_stderr):
                os.close(handle)
            raise
        finally:
            os.close(stdout)
            os.close(stderr)
        return Process(life, stdin, to_stdin, from_stdout, from_stderr, sink)

    def _ask_server(self, request: dict[str, Any], streams: Sequence[int]) -> _UnderKeeper:
        lifeline, theirs = socket.socketpair()
        with self._lock, theirs:
            if self._server is None or self._server.poll() is not None:
                self.close()
                self._socket, served = socket.socketpair()
                script = str(Path(__file__).with_name("launcher.py"))
                with served:
                    self._server = self._popen([sys.executable, "-P", script], served.fileno(), 2)
            socket.send_fds(self._socket, [b"+"], [*streams, theirs.fileno()])
        lifeline.sendall(json.dumps(request).encode() + b"\n")
        return _UnderKeeper(lifeline)


class _Life(Protocol):
    """A process and all that it has started, as the system lets us hold them."""

    def kill(self) -> None: ...

    def wait(self) -> int: ...


class _UnderKeeper:
    """A process under one of the launcher's keepers."""

    def __init__(self, lifeline: socket.socket) -> None:
        self._lifeline, self._lines = lifeline, lifeline.makefile("rb")
        if not self._lines.readline():
            raise BeziqueError("a process could not be started: the launcher has died")

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def wait(self) -> int:
        with self._lifeline, self._lines:
            return int(self._lines.readline() or -signal.SIGKILL)


class Process:
    """Lines to and from a process. Threads do the writing and reading, so that no call blocks."""

    def __init__(
        self,
        life: _Life,
        its_input: int,
        stdin: int,
        stdout: int,
        stderr: int,
        sink: Sink | None,
    ) -> None:
        self._life, self._stdin, self._sink = life, stdin, sink
        self._its_input: int | None = its_input
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._inbox: queue.Queue[bytes] = queue.Queue(_CHUNKS_AHEAD)
        self._lines: deque[bytes] = deque()
        self._partial, self._tail = bytearray(), b""
        self._status: int | None = None
        self._waiter = _started(self._wait)
        _started(self._write, stdin)
        self._reader = _started(self._read, stdout)
        self._error_reader = _started(self._read_errors, stderr)

    def send(self, data: bytes) -> None:
        """Write to its input. If it is dead, the next `line` says so."""
        self._outbox.put(data)

    def greet(self, data: bytes, seconds: float | None) -> None:
        """Send the first line, and wait until the process has loaded, which is when it reads."""
        os.write(self._stdin, data)  # it is short, so this cannot block
        is_unread, deadline = self._watch_input(), _deadline(seconds)
        while is_unread() and self._reader.is_alive() and not self._inbox.full():
            if deadline is not None and time.monotonic() > deadline:
                raise Failure("timeout", f"it did not read its input within {seconds:g} s")
            time.sleep(0.005)
        if is_unread() and self._inbox.queue[0] == b"":
            raise self._death()

    def line(self, seconds: float | None, longest: float = LONGEST_LINE) -> bytes:
        """Its next line that is not blank, or a `Failure`."""
        deadline = None if self._lines else _deadline(seconds)
        while not self._lines:
            left = None if deadline is None else deadline - time.monotonic()
            try:
                chunk = self._inbox.get(timeout=_short_wait(deadline))
            except queue.Empty:
                if left is None or left > 0:
                    continue
                raise Failure("timeout", f"no move within {seconds:g} s") from None
            if not chunk:
                raise self._death()
            first, *rest = chunk.split(b"\n")
            self._partial += first
            if rest:
                self._lines.extend(filter(bytes.strip, (bytes(self._partial), *rest[:-1])))
                self._partial = bytearray(rest[-1])
            if len(self._partial) > longest:
                raise Failure("illegal", f"it wrote a line of over {longest:,} bytes")
            if not self._lines and left is not None and left < 0:
                raise Failure("timeout", f"no move within {seconds:g} s")
        return self._lines.popleft()

    def message(self, seconds: float | None) -> dict[str, Any]:
        """Its next line as a JSON object, or a `Failure`."""
        line = self.line(seconds).removeprefix(b"\xef\xbb\xbf")
        try:
            return _OBJECT.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            text = line[:100].decode(errors="replace")
            raise Failure("illegal", f"it wrote a line that is no JSON object: {text!r}") from None

    def hang_up(self) -> None:
        """Close its input, which asks it to end."""
        self._outbox.put(None)

    def wait(self, seconds: float) -> None:
        """Give it so long to end by itself."""
        deadline = time.monotonic() + seconds
        while self._waiter.is_alive() and (wait := _short_wait(deadline)):
            self._waiter.join(wait)

    def kill(self) -> None:
        """End it, and all that it started. Any thread may call this."""
        self._life.kill()
        self._waiter.join()

    def close(self, grace: float = 0) -> None:
        """End it, after `grace` seconds in which to do so by itself, and free its pipes."""
        self.hang_up()
        self.wait(grace)
        self.kill()
        if self._its_input is not None:
            os.close(self._its_input)
            self._its_input = None
        self._error_reader.join(_GRACE)
        deadline = time.monotonic() + _GRACE
        while self._reader.is_alive() and time.monotonic() < deadline:
            with contextlib.suppress(queue.Empty):
                self._inbox.get(timeout=0.001)

    def _watch_input(self) -> Callable[[], bool]:
        """A function that tells whether what has been written to it is still unread."""
        if sys.platform == "win32":
            # A peek would wait behind its next read. Flushing a pipe lasts until it is read.
            return _started(_flush, os.dup(self._stdin)).is_alive
        waiting = select.poll()
        waiting.register(self._its_input or 0, select.POLLIN)
        return lambda: bool(waiting.poll(0))

    def _death(self) -> Failure:
        self._waiter.join(_GRACE)
        status = self._status
        self.close()
        if status is None:
            how = "the process closed its output"
        elif status < 0:
            how = f"the process was ended by signal {-status} ({signal.strsignal(-status)})"
        else:
            how = f"the process exited with status {status}"
        lines = [line for line in self._tail.decode(errors="replace").splitlines() if line.strip()]
        telling = [line for line in lines if "Error:" in line or "Exception:" in line] or lines
        return Failure("died", f"{how}, after writing: {telling[-1]}" if telling else how)

    def _wait(self) -> None:
        self._status = self._life.wait()

    def _write(self, handle: int) -> None:
        with contextlib.suppress(OSError), open(handle, "wb") as stream:
            while (data := self._outbox.get()) is not None:
                stream.write(data)
                stream.flush()

    def _read(self, handle: int) -> None:
        while chunk := os.read(handle, _CHUNK):
            self._inbox.put(chunk)
        os.close(handle)
        self._inbox.put(b"")

    def _read_errors(self, handle: int) -> None:
        room = MOST_OUTPUT
        while chunk := os.read(handle, _CHUNK):
            self._tail = (self._tail + chunk)[-_TAIL:]
            if self._sink and room > 0:
                room -= len(chunk)
                with contextlib.suppress(OSError, ValueError):  # it must still be drained
                    self._sink(chunk)
        os.close(handle)


_OBJECT = msgspec.json.Decoder(dict[str, Any])


def close_all(processes: Iterable[Process | None]) -> None:
    """Ask them all to end, give them one short wait between them, and then end them."""
    running = list(filter(None, processes))
    for process in running:
        process.hang_up()
    deadline = time.monotonic() + _GRACE
    for process in running:
        process.close(max(deadline - time.monotonic(), 0))


def _deadline(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + min(seconds, threading.TIMEOUT_MAX / 2)


def _short_wait(deadline: float | None) -> float:
    left = LONGEST_WAIT if deadline is None else deadline - time.monotonic()
    return min(max(left, 0), LONGEST_WAIT)


def _flush(handle: int) -> None:
    with contextlib.suppress(OSError):
        os.fsync(handle)
    os.close(handle)


def _started(function: Callable[..., None], *arguments: int) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
