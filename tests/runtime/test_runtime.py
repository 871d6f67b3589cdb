"""The pool that runs tasks, and the folder that keeps their results."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from agents._support.runtime.output_folder import OutputFolder
from agents._support.runtime.pool import AHEAD, Pool
from agents._support.runtime.process import Launcher
from agents._support.runtime.worker import Lost
from bezique_env import BeziqueError


def serving(function):
    return partial(contextlib.nullcontext, function)


def test_outcomes_come_in_order_and_only_so_many_tasks_are_started():
    tasks = iter(range(100))
    with Pool(serving(lambda n: time.sleep(0.2 * (n == 0)) or -n), 2).running(tasks) as outcomes:
        assert next(outcomes) == (0, 0)
        assert next(tasks) == 2 * AHEAD
        assert [next(outcomes) for _ in range(3)] == [(1, -1), (2, -2), (3, -3)]


def test_a_task_that_kills_its_worker_is_tried_again_and_a_mistake_is_raised(tmp_path):
    def work(task):
        with open(tmp_path / task, "a") as tries:
            tries.write("x")
        if task == "wrong":
            raise BeziqueError("it is wrong")
        return os._exit(3) if task == "deadly" else task

    with Pool(serving(work), 2, attempts=2).running(["deadly", "sound", "wrong"]) as outcomes:
        assert next(outcomes) == ("deadly", Lost("the process exited with status 3"))
        assert next(outcomes) == ("sound", "sound")
        with pytest.raises(BeziqueError, match="it is wrong"):
            next(outcomes)
    assert (tmp_path / "deadly").read_text() == "xx"


def test_a_patient_pool_lets_a_task_save_its_work(tmp_path):
    def work(task):
        try:
            (tmp_path / task).touch()
            while task == "long" or not (tmp_path / "long").exists():
                time.sleep(0.01)
        except KeyboardInterrupt:
            (tmp_path / "saved").touch()
            raise

    with Pool(serving(work), 2, patience=600).running(["long", "short"], False) as outcomes:
        assert next(outcomes) == ("short", None)
    assert (tmp_path / "saved").exists()


def test_ctrl_c_breaks_into_the_wait_for_a_task(tmp_path):
    def work(task):
        (tmp_path / task).touch()
        time.sleep(3600)

    def press():
        while not (tmp_path / "begun").exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)  # as on Windows, another thread takes it

    threading.Thread(target=press, daemon=True).start()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), Pool(serving(work), 2).running(["begun"]) as outcomes:
        next(outcomes)
    signal.signal(signal.SIGINT, usual)


def test_a_program_is_kept_apart_from_the_terminals_ctrl_c():
    # On Windows, the lowest bit of a process's console flags says that it ignores Ctrl-C.
    script = """
import ctypes, os
if os.name == "nt":
    def word(address): return ctypes.c_size_t.from_address(address).value
    ctypes.windll.ntdll.RtlGetCurrentPeb.restype = ctypes.c_size_t
    print(word(word(ctypes.windll.ntdll.RtlGetCurrentPeb() + 0x20) + 0x18) & 1)
else:
    print(int(os.getsid(0) == os.getpid()))
"""
    with contextlib.closing(Launcher()) as launcher:
        process = launcher.run([sys.executable, "-S", "-c", script], None)
        assert process.line(120).strip() == b"1"
        process.close()


def test_a_program_and_its_child_go_when_their_starter_is_killed():
    sleeper = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
    bot = f"import subprocess, sys; subprocess.Popen([sys.executable, '-c', {sleeper!r}], stdout=1)"
    script = f"""
import sys, time
from agents._support.runtime.process import Launcher
process = Launcher().run([sys.executable, "-c", {f"{bot}.wait()"!r}], None)
print(int(process.line(None)), flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as starter:
        child = psutil.Process(int(starter.stdout.readline()))
        family = [child, child.parent()]
        starter.kill()
    assert not psutil.wait_procs(family, 60)[1]


def test_a_folder_is_refused_resumed_or_locked(tmp_path):
    def folder(path=tmp_path / "out"):
        return OutputFolder(path, "run", "marker.json")

    with folder() as first, folder() as late:
        assert not first.claim(False) and not late.claim(False)
        assert not first.path.exists()
        first.create()
        first.marker.touch()
        with folder() as second, pytest.raises(BeziqueError, match="another run is using"):
            second.claim(True)
        first.close()
        with pytest.raises(BeziqueError, match="another run has just used"):
            late.create()
    with folder() as again, pytest.raises(BeziqueError, match="earlier run: resume it"):
        again.claim(False, "resume it")
    with folder() as again:
        assert again.claim(True)
    assert os.listdir(first.path) == ["marker.json"]
    for path, cause in ((tmp_path, "holds no run"), (first.marker, "is a file")):
        with pytest.raises(BeziqueError, match=cause):
            folder(path).claim(True)
    assert not folder(tmp_path).claim(True, shared=True)
    Path(tmp_path, "hidden/.DS_Store").mkdir(parents=True)
    assert not folder(tmp_path / "hidden").claim(False)
