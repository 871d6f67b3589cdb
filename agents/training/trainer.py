"""The training loop: the budget, reports, callbacks, saving and resuming."""

import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from agents._support.references.observing import Observation, extended
from agents._support.references.probes import agrees, encoding_probe
from agents._support.references.reference import loaded
from agents.policy.calling import plain_attention
from agents.policy.modules import built_in_name, load_weights
from agents.policy.tensor_files import CheckpointError
from agents.policy.trained import TrainedPolicy
from agents.training.config import Config
from agents.training.gradients import Diverged
from agents.training.imitation import imitate
from agents.training.learner import Learner
from agents.training.metrics import as_number
from agents.training.monitor import Monitor, draw_curves
from agents.training.named_parts import (
    TOUCHED,
    fingerprints_of,
    fingerprints_of_arguments,
    other_parts,
    references_in,
    with_references,
)
from agents.training.network_check import check_network
from agents.training.opponents import Opponent, Weights
from agents.training.processes import Processes, checked_device, joined
from agents.training.recipe import Recipe, inherited, recipe_of, starting_point
from agents.training.resuming import compare, resumed_config, with_true_budget
from agents.training.run_folder import Progress, RunFolder, StoredRun
from agents.training.state import State
from bezique_env import BeziqueError, encoding

REPORTS = 10  # a run, each with a checkpoint that is kept
_SECONDS_A_SAVE = 5
_MOST_SAVING = 0.05  # the share of the time that saving a large state may take
_MOST_IDLE_UPDATES = 100
_TRAINING = threading.RLock()


class Interrupted(UserWarning):
    """A run was cut short, and has returned."""


@dataclass(frozen=True)
class Run:
    """What `agents.train` returns. `agents.load(run.folder)` plays its policy.

    Attributes:
        folder: The run folder.
        steps: The decisions trained on.
        seconds: The time that it took, without compiling.
        interrupted: Ctrl-C or SIGTERM cut it short, so it has not had its budget.
        metrics: A row for each update.
        stopped: A callback ended it early.
        policy: The trained agent, with any network and encoding of your own in it.
    """

    folder: Path
    steps: int
    seconds: float
    interrupted: bool
    metrics: list[dict[str, Any]] = field(repr=False)
    stopped: bool = False
    policy: TrainedPolicy | None = field(default=None, repr=False, compare=False)


@dataclass
class Update:
    """What a callback is given after each update.

    Attributes:
        number: Of the update, from 1.
        steps: The decisions so far.
        seconds: The time so far.
        progress: The share of the budget that is spent.
        metrics: This update's row. Whatever a callback adds to it is logged.
        is_report: Whether a tenth of the budget has just passed. Then a checkpoint is kept, and
            `metrics` has the results against `greedy` and `heuristic`.
        opponents: The learner's recent results against each.
        folder: The run folder.
    """

    number: int
    steps: int
    seconds: float
    progress: float
    metrics: dict[str, Any]
    is_report: bool
    opponents: list[Opponent]
    folder: Path
    make_policy: Callable[[], TrainedPolicy] = field(repr=False)
    stopping: bool = False

    @cached_property
    def policy(self) -> TrainedPolicy:
        """The agent as it is now. Later updates do not change it."""
        return self.make_policy()

    def stop(self) -> None:
        """Save the run, and end it after this update. It can be resumed."""
        self.stopping = True


def check(**settings: Any) -> Config:
    """The settings of `agents.train` with every default filled in, or the error that it would give.

    It imports the code that they name, and writes nothing.
    """
    config = with_references(Config.of(settings))
    alone = Processes(0, 1, checked_device(config.device))
    with _alone(), _threads(config.threads, alone.device) as threads:
        recipe, learner = _new_learner(config, alone, threads)
        learner.algorithm.setup(learner)
    for callback in config.callbacks:
        loaded(callback)
    return recipe.settings()


def train(resume: bool = False, allow_changes: bool = False, **settings: Any) -> Run:
    where = Config(**{name: settings[name] for name in ("out", "device") if name in settings})
    with _alone(), RunFolder(where.out) as folder:
        processes = joined(where.device)
        stored = processes.from_leader(partial(folder.stored, resume))
        saved = processes.from_leader(folder.saved_state) if stored else None
        config = with_references(
            resumed_config(stored.config, settings) if stored else Config.of(settings)
        )
        fingerprints = processes.from_leader(partial(fingerprints_of, config, to_resume=True))
        for reference in references_in(config).values():
            folder.enter_context(reference.in_use())
        processes = replace(processes, device=_device_of(config, where, processes))
        callbacks, seen = [loaded(callback) for callback in config.callbacks], Observation()
        with _threads(config.threads, processes.device) as threads:
            with seen:
                if saved is None:
                    recipe, learner = _new_learner(config, processes, threads, allow_changes)
                else:
                    recipe, learner = _learner_of(config, processes, threads, is_new=False)
            fingerprints |= fingerprints_of_arguments(recipe.config)  # now with their defaults
            run = StoredRun(learner.config.to_dict(), fingerprints)
            if stored is not None:
                compare(stored, run, saved[1].steps if saved else 0, allow_changes)
            if stored and saved:
                run = with_true_budget(stored, run, saved[1])
            loop = _Loop(recipe, learner, processes, folder, run, callbacks, seen)
            for note in (*run.changes, *run.doubts):
                loop.monitor.say(f"Note: {note}")
            with seen:
                loop.begin(saved)
            with loop.monitor, _interrupts() as interrupted:
                stopped = loop.run(interrupted)
            return loop.finish(stopped)


def _device_of(config: Config, asked: Config, processes: Processes) -> torch.device:
    """A resumed run's stored device counts unless another is given."""
    if config.device == asked.device:
        return processes.device
    if processes.size > 1:
        raise BeziqueError(f"the run is on {config.device}: give --device again")
    return checked_device(config.device)


def _learner_of(
    config: Config, processes: Processes, threads: ThreadPoolExecutor, is_new: bool = True
) -> tuple[Recipe, Learner]:
    recipe = recipe_of(config)
    if is_new and not built_in_name(recipe.network):
        check_network(recipe)
    return recipe, Learner(recipe, processes, threads)


def _new_learner(
    config: Config, processes: Processes, threads: ThreadPoolExecutor, allow_changes: bool = False
) -> tuple[Recipe, Learner]:
    if config.init is None:
        return _learner_of(config, processes, threads)
    weights, source = processes.from_leader(partial(starting_point, config))
    recipe, learner = _learner_of(inherited(config, weights, source), processes, threads)
    if (reads := recipe.description.encoding.name) != source.encoding.name:
        raise BeziqueError(f"{config.init} reads {source.encoding.name}, not {reads}")
    if (probe := source.encoding.probe) and not allow_changes:
        now = encoding_probe(encoding(recipe.encoding, source.rules), source.rules)
        if not agrees(probe, now):
            raise BeziqueError(
                f"the encoding {reads} has changed since {config.init} learned from it: "
                "restore it, or pass --allow-changes"
            )
    load_weights(learner.network, weights, config.init)
    return recipe, learner


@dataclass
class _Loop:
    """One call's share of a run. `seen` follows the user's code, but for the callbacks."""

    recipe: Recipe
    learner: Learner
    processes: Processes
    folder: RunFolder
    stored: StoredRun
    callbacks: list[Callable[[Update], object]]
    seen: Observation

    def __post_init__(self) -> None:
        self.config, self.progress = self.learner.config, Progress()
        self.monitor = Monitor(self.learner, silent=self.config.quiet or not self.processes.leads)
        self.saved_at = self.saving_time = 0.0
        self.touches_noted = 0

    @property
    def share_done(self) -> float:
        config, progress = self.config, self.progress
        if config.minutes is None:
            return min(progress.steps / config.steps, 1) if config.steps else 1
        seconds = progress.cpu_seconds if config.clock == "cpu" else progress.seconds
        return min(seconds / (60 * config.minutes), 1)

    def begin(self, saved: tuple[State, Progress] | None) -> None:
        """Reach the first state. Whatever can fail does so before the folder is touched."""
        learner, processes = self.learner, self.processes
        if saved is None and self.config.imitate is not None:
            matched = imitate(learner, self.config.imitate)
            self.monitor.say(f"Imitation matches {matched:.0%} of moves")
        learner.algorithm.setup(learner)
        self.progress.steps = learner.steps
        if saved is not None:
            self.progress = saved[1]
            is_spent = ", which is past this budget" * (self.share_done >= 1)
            self.monitor.say(f"Resuming from {self.progress.steps:,} decisions{is_spent}")
        # A user's network may be made differently in each process, so all take the leader's.
        state = saved[0] if saved else processes.from_leader(self._state)
        try:
            if saved or not processes.leads:
                learner.load_state_dict(state.tree(learner.device, learner.state_dict()))
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:300]
            raise CheckpointError(f"the saved state does not fit this run: {cause}") from None
        learner.steps, learner.updates = self.progress.steps, self.progress.updates
        learner.warm_up()
        learner.policy_weights()
        if processes.leads:
            self.monitor.results(min(self.config.eval_deals, 2))
        processes.from_leader(partial(self.folder.open, self.stored, self.progress, processes.size))

    def run(self, interrupted: threading.Event) -> bool:
        """Update until the budget is spent, or somebody asks to stop. Was that a callback?"""
        learner, progress, leads = self.learner, self.progress, self.processes.leads
        progress.reports = int(self.share_done * REPORTS)
        first_report = self._first_save() if leads else None
        started = time.monotonic() - progress.seconds
        cpu_started = time.process_time() - progress.cpu_seconds
        good = latest = learner.policy_weights(), progress.steps
        idle = by_signal = by_callback = 0
        while self.share_done < 1 and not (by_signal or by_callback):
            try:
                with self.seen:
                    metrics = learner.update(self.share_done)
                weights = learner.policy_weights()
                if _not_finite(weights) > _not_finite(latest[0]):  # a mask may hold -inf all along
                    raise Diverged
            except Diverged:
                learner.steps = good[1]
                if leads:
                    learner.policy(good[0]).save(self.folder.path, overwrite=True)
                raise Diverged(
                    f"the loss stopped being finite after {progress.steps:,} decisions; the last "
                    f"good weights are in {self.folder.path}. Try a lower learning rate"
                ) from None
            # Weights count as good once a whole update has been made from them.
            good, latest = latest, (weights, learner.steps)
            idle = idle + 1 if learner.steps == progress.steps else 0
            if idle == _MOST_IDLE_UPDATES:
                raise BeziqueError(f"the learner has had nothing to decide for {idle} updates")
            progress.updates, progress.steps = learner.updates, learner.steps
            # Every process follows the leader's clocks, so that all stop together.
            clocks = time.monotonic() - started, time.process_time() - cpu_started
            progress.seconds, progress.cpu_seconds, by_signal = self.processes.totals(
                [clocks[0] * leads, clocks[1] * leads, interrupted.is_set()]
            )
            if first_report:
                # The first update's losses are of games that the starting weights played.
                self.folder.log(metrics | first_report)
                first_report = None
            stop = leads and self._after_update(metrics, weights, bool(by_signal))
            by_callback = self.processes.totals(stop)
        if first_report:
            self.folder.log(first_report)
        return bool(by_callback)

    def finish(self, by_callback: bool) -> Run:
        progress, path, is_short = self.progress, self.folder.path, self.share_done < 1
        metrics = self.folder.metrics() if self.processes.leads else []
        draw_curves(metrics, path / "curves.png", self.config.reward == "win")
        self.monitor.say(f"Saved {path}" + (": continue with --resume" if is_short else ""))
        interrupted = is_short and not by_callback
        if interrupted:
            message = f"{path} was interrupted at {self.share_done:.0%} of its budget: resume it"
            warnings.warn(message, Interrupted, stacklevel=4)
        policy, stopped = self.learner.policy(), is_short and by_callback
        policy.name = path.resolve().name
        return Run(path, progress.steps, progress.seconds, interrupted, metrics, stopped, policy)

    def _state(self) -> State:
        return State.of(self.learner.state_dict(), self.learner.device)

    def _counters(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self.progress).items() if k != "reports"}

    def _first_save(self) -> dict[str, Any] | None:
        """Save; and where a run starts from trained weights, report on them."""
        is_trained = bool(self.config.init or self.config.imitate) and not self.progress.updates
        self._save(keep=False, state=True)
        if is_trained or self.share_done >= 1:
            self.folder.save_checkpoint(self.learner.policy(), self.progress.steps)
        return self._counters() | self.monitor.report(self.progress) if is_trained else None

    def _after_update(self, metrics: dict[str, float], weights: Weights, is_last: bool) -> bool:
        """Report, call back, log and save. Return whether a callback asks to stop."""
        progress, share = self.progress, self.share_done
        self.monitor.show(progress, share)
        row = self._counters() | metrics | self._counters()
        if is_report := int(share * REPORTS) > progress.reports:
            progress.reports = int(share * REPORTS)
            row |= self.monitor.report(progress, is_midway=share < 1)
        clock = progress.updates, progress.steps, progress.seconds, share
        standings, policy = (
            self.learner.opponents.standings(),
            partial(self.learner.policy, weights),
        )
        update = Update(*clock, row, is_report, standings, self.folder.path, policy)
        try:
            for callback in self.callbacks:
                callback(update)
        except BaseException:  # which is how Optuna prunes a trial
            is_last = True
            raise
        finally:
            self.folder.log({k: as_number(v) for k, v in row.items()} | self._counters())
            is_last, since = (
                is_last or update.stopping or share >= 1,
                progress.seconds - self.saved_at,
            )
            if is_last or is_report or since > _SECONDS_A_SAVE:
                self._save(is_last or is_report, is_last or self.saving_time < _MOST_SAVING * since)
        return update.stopping

    def _save(self, keep: bool, state: bool) -> None:
        policy = self.learner.policy()
        if len(touched := self.seen.touched.copy()) > self.touches_noted:
            known, self.touches_noted = self.stored.fingerprints, len(touched)
            more = other_parts(self.recipe.config, touched, known)
            known[TOUCHED] = extended(known.get(TOUCHED, {}), more)
            self.folder.describe(self.stored, self.processes.size)
        if keep:  # before the state, since a run that resumes after this point never returns to it
            self.folder.save_checkpoint(policy, self.progress.steps)
        if state:
            began = time.monotonic()
            self.folder.save_state(self._state(), self.progress)
            self.saved_at, self.saving_time = self.progress.seconds, time.monotonic() - began
        if keep or state:
            policy.save(self.folder.path, overwrite=True)


def _not_finite(weights: Weights) -> int:
    return sum(int((~np.isfinite(array)).sum()) for array in weights.values())


@contextmanager
def _alone() -> Iterator[None]:
    """Torch has one generator for a process, so runs in two threads would change each other."""
    if not _TRAINING.acquire(blocking=False):
        raise BeziqueError(
            "another thread of this process is training, and the two runs would change each "
            "other's random numbers: give each a process, as agents.experiment(jobs=2) does"
        )
    try:
        yield
    finally:
        _TRAINING.release()


@contextmanager
def _threads(count: int, device: torch.device) -> Iterator[ThreadPoolExecutor]:
    """Our threads replace torch's own, which gain little on matrices this small.

    The caller's torch generators are put back afterwards.
    """

    def begin_thread() -> None:
        torch.set_num_threads(1)
        if device.type == "cuda":  # each thread has a current GPU of its own
            torch.cuda.set_device(device)

    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    # Freeing one large block teaches glibc to keep a minibatch's memory, not map it each time.
    np.empty(30 << 20, np.uint8)
    pool = ThreadPoolExecutor(count, initializer=begin_thread)
    try:
        gpus = [device] if device.type == "cuda" else []
        with pool, torch.random.fork_rng(gpus), plain_attention:
            yield pool
    finally:
        torch.set_num_threads(usual)


@contextmanager
def _interrupts() -> Iterator[threading.Event]:
    """Turns Ctrl-C, or a scheduler's SIGTERM, into a request to stop after this update."""
    asked = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    usual = {kind: signal.signal(kind, lambda *_: asked.set()) for kind in kinds}
    try:
        yield asked
    finally:
        for kind, handler in usual.items():
            signal.signal(kind, handler)
