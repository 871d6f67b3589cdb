"""The program that starts the processes of bots and workers on POSIX, and sees to it that they end.

It is run as a script, and takes requests on the socket that is its standard input. For each it
forks a *keeper*, which starts the bot and holds a lifeline to whoever asked. When the bot ends or
the lifeline closes, however that came about, the keeper kills everything below it.

A request names a command or a Python module. The module is imported here, once, so that its
processes are forks: they start in milliseconds and share most of their memory.
"""

import contextlib
import ctypes
import importlib
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # finished keepers vanish unwaited for
    while handles := socket.recv_fds(requests, 1, 4)[1]:
        *streams, handle = handles
        with socket.socket(fileno=handle) as lifeline, lifeline.makefile("rb") as lines:
            request = json.loads(lines.readline())
            if "module" in request:
                sys.path[:] = request["path"]
                module = importlib.import_module(request["module"])
                del sys.path[0]
                module.prepare()
            if os.fork() == 0:
                requests.close()
                _then_exit(_keep, request, streams, lifeline)
        for stream in streams:
            os.close(stream)


def _then_exit(function: Callable[..., None], *arguments: object) -> NoReturn:
    """A fork must never return into its parent's code."""
    status = 1
    try:
        function(*arguments)
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _keep(request: dict[str, Any], streams: list[int], lifeline: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if sys.platform == "linux":  # adopt the bot's orphans, even those in sessions of their own
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    if (bot := os.fork()) == 0:
        os.close(lifeline.detach())
        _then_exit(_become, request, streams)
    for stream in streams:
        os.close(stream)

    def kill(*signalled: object) -> None:
        for send in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                send(bot, signal.SIGKILL)

    def kill_when_let_go() -> None:
        with contextlib.suppress(OSError):
            lifeline.sendall(b"started\n")
            lifeline.recv(1)
        kill()

    signal.signal(signal.SIGTERM, kill)
    threading.Thread(target=kill_when_let_go, daemon=True).start()
    while (ended := os.wait())[0] != bot:
        pass
    with contextlib.suppress(OSError):
        os.killpg(bot, signal.SIGKILL)
    _kill_descendants()
    with contextlib.suppress(OSError):
        lifeline.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))


def _kill_descendants() -> None:
    with contextlib.suppress(ChildProcessError):  # which is how having none left shows
        os.waitpid(-1, os.WNOHANG)
        while True:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    process.kill()
            os.wait()


def _become(request: dict[str, Any], streams: list[int]) -> None:
    os.setsid()  # so that a signal to its own group reaches nobody else
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("500")  # when memory runs out, the kernel should pick a bot, not the referee
    if "module" in request:
        sys.modules[request["module"]].main()
    else:
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, and inherited
            signal.signal(ignored, signal.SIG_DFL)
        os.execvp(request["command"][0], request["command"])


if __name__ == "__main__":
    main()
