"""The pool that runs tasks, and the folder that keeps their results."""

import contextlib
import os
import time
from functools import partial
from pathlib import Path

import pytest

from agents.runtime.output_folder import OutputFolder
from agents.runtime.pool import AHEAD, Pool
from agents.runtime.worker import Lost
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
