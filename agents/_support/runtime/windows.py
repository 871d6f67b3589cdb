"""Starting and ending a process on Windows, which has no forks and so no keepers."""

import contextlib
import ctypes
import subprocess
import sys
import threading
from collections.abc import Callable
from ctypes import wintypes

import psutil

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMIT_INFORMATION, _KILL_ON_JOB_CLOSE = 9, 0x2000
_PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("user_times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class InJob:
    """A process in a job object. Windows ends a job's processes when its one handle is closed.

    That handle is ours, so the process and all that it starts go when we do, however we go.

    Args:
        popen: Starts the process with the creation flags that it is given.
    """

    def __init__(self, popen: Callable[[int], subprocess.Popen[bytes]]) -> None:
        # Ctrl-C does not reach a new group. It is suspended so as to start nothing outside the job.
        self._child = popen(subprocess.CREATE_NEW_PROCESS_GROUP | _CREATE_SUSPENDED)
        self._lock, self._job = threading.Lock(), contextlib.ExitStack()
        try:
            self._join_job()
            psutil.Process(self._child.pid).resume()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        with self._lock:
            self._job.close()
        with contextlib.suppress(OSError):  # refused while it is already ending
            self._child.kill()

    def wait(self) -> int:
        status = self._child.wait()
        self.kill()  # what it has left running
        return status

    def _join_job(self) -> None:
        job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        self._job.callback(_kernel.CloseHandle, job)
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
        setting = _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(job, *setting))
        access = _PROCESS_TERMINATE | _PROCESS_SET_QUOTA
        process = wintypes.HANDLE(_checked(_kernel.OpenProcess(access, False, self._child.pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(job, process))
        finally:
            _kernel.CloseHandle(process)


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
