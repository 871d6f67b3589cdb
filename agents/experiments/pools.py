"""Where runs are carried out: here, in local processes, or on Ray. Each yields them as they end."""

import contextlib
import dataclasses
import os
import pickle
import queue
import socket
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import cloudpickle

from agents.experiments.runs import Run
from bezique_env.files import write_atomically

_RETRIES = 3  # of a run whose Ray worker or node is lost
Ended = Generator[Run, None, None]


def in_this_process(runs: Sequence[Run]) -> Ended:
    for run in runs:
        run.carry_out()
        yield run


class _Worker:
    """A process that serves run after run, and is replaced if one of them kills it."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self.is_closed = False

    def carry_out(self, run: Run) -> None:
        process = self.process or self._start()
        assert process.stdin and process.stdout
        with contextlib.suppress(OSError, ValueError):  # it has died, or been told to stop
            if not self.is_closed:
                pickle.dump(cloudpickle.dumps(run), process.stdin)
                process.stdin.flush()
                if process.stdout.read(1):
                    return
        if not self.is_closed:
            self.process = None
            process.communicate()
            if process.returncode != 130:
                run.fail(f"its process died with exit status {process.returncode}")

    def _start(self) -> subprocess.Popen[bytes]:
        self.process = process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C reaches it once, through `stop`
        )
        assert process.stdin
        pickle.dump(sys.path, process.stdin)
        return process

    def stop(self) -> None:
        """Ask it to save and leave."""
        self.is_closed = True
        if (process := self.process) and process.stdin:
            with contextlib.suppress(OSError):
                process.stdin.close()

    def wait(self) -> None:
        self.stop()
        if self.process:
            with self.process:
                pass


def in_processes(runs: Sequence[Run], jobs: int) -> Ended:
    workers = [_Worker() for _ in range(min(jobs, len(runs)))]
    idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def carry_out(run: Run) -> Run:
        worker = idle.get()
        try:
            worker.carry_out(run)
        finally:
            idle.put(worker)
        return run

    threads = ThreadPoolExecutor(jobs)
    try:
        for future in as_completed([threads.submit(carry_out, run) for run in runs]):
            yield future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.stop()
        threads.shutdown()
        for worker in workers:
            worker.wait()


def on_ray(runs: Sequence[Run]) -> Ended:
    """A run's files travel with it, so the nodes need share no disk. Ray must be connected."""
    import ray

    from agents.arena.cluster import release_digest

    ours = release_digest()

    # Being local, this is sent as code. So it runs on a node that has any release, or none.
    def carry_out(*sent: Any) -> dict[str, bytes] | str:
        try:
            from agents.arena.cluster import release_digest
            from agents.experiments.pools import carry_out_elsewhere
        except ImportError:
            return socket.gethostname()
        return carry_out_elsewhere(*sent) if release_digest() == ours else socket.gethostname()

    most_cpus = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    has_gpu = "GPU" in ray.cluster_resources()
    task = ray.remote(max_retries=_RETRIES)(carry_out)
    unfinished = {}
    try:
        for run in runs:
            settings = run.arm.identity
            needs = {
                "num_cpus": min(settings["threads"], max(most_cpus, 1)),
                "num_gpus": int(settings["device"] != "cpu"),
            }
            if needs["num_gpus"] and not has_gpu:  # Ray would wait for one for ever
                run.fail(f"it needs {settings['device']}, and the Ray cluster has no GPU")
                yield run
                continue
            sent = cloudpickle.dumps(run), _files_of(run), os.getcwd(), sys.path
            unfinished[task.options(**needs).remote(*sent)] = run
        while unfinished:
            [reference], _ = ray.wait(list(unfinished))
            run = unfinished.pop(reference)
            try:
                files = ray.get(reference)
            except ray.exceptions.RayError as error:
                run.fail(f"it was lost on Ray: {getattr(error, 'cause', error)}")
            else:
                if isinstance(files, str):
                    run.fail(f"the Ray node {files} has another release of bezique, or none")
                else:
                    _restore(run, files)
            yield run
    finally:
        for reference in unfinished:
            ray.cancel(reference, force=True)


def carry_out_elsewhere(
    packed: bytes, files: dict[str, bytes], start: str, import_path: list[str]
) -> dict[str, bytes]:
    """On a Ray node: go on from a run's files in a scratch folder, and return what they become."""
    sys.path += [folder for folder in import_path if folder not in sys.path]
    with (
        contextlib.chdir(start if os.path.isdir(start) else "."),
        tempfile.TemporaryDirectory() as scratch,
    ):
        run = pickle.loads(packed)
        run = dataclasses.replace(run, folder=Path(scratch, run.folder.name))
        _restore(run, files)
        run.carry_out()
        return _files_of(run)


def _files_of(run: Run) -> dict[str, bytes]:
    """The record comes last, so that it never speaks of a file that has not been restored."""
    files = filter(Path.is_file, [*run.folder.rglob("*"), run.record_file])
    return {file.relative_to(run.folder.parent).as_posix(): file.read_bytes() for file in files}


def _restore(run: Run, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (run.folder.parent / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(run.folder.parent / name, content)
