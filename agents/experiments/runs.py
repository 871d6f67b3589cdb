"""One run, an arm with a seed: training it, measuring it, and the record of how far it has come."""

import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from agents._support.migrations.experiments import ArmNow, MeasureNow
from agents._support.references.fingerprint import (
    Fingerprint,
    History,
    digest,
    refuse_change_under_way,
    what_changed,
)
from agents._support.references.observing import completed, extended, reread
from agents._support.references.ownership import described
from agents._support.runtime.output_folder import read_stored
from agents.experiments.measures import Metrics, combined
from agents.experiments.plan import DEFAULTS, TENTHS, Arm, measure_key, within
from agents.policy import Policy, load_policy
from agents.policy.checkpoint import checkpoints_of
from agents.training.config import Config
from agents.training.named_parts import (
    TOUCHED,
    Comparison,
    carried_on,
    comparisons,
    references_in,
    running_code,
)
from bezique_env import BeziqueError, Game
from bezique_env.files import move, validated, write_json

FORMAT, VERSION = "bezique-experiment-run", 3
# Settings that change nothing that is learned, or that the experiment chooses.
_INCIDENTAL = ("out", "seed", "quiet", "device", "skip_network_check")
_RESERVED_ON_WINDOWS = re.compile(r"(aux|con|nul|prn|com\d|lpt\d)(\..*)?")
Status = Literal["interrupted", "diverged", "failed", "finished"]


@dataclass
class Checkpoint:
    file: str
    steps: int
    seconds: float
    cpu_seconds: float


@dataclass
class RunRecord(History):
    """What is kept beside a run's folder. A run that is under way counts as interrupted."""

    group: str
    arm: str
    seed: int
    settings: dict[str, Any]
    status: Status = "interrupted"
    error: str = ""
    stopped: bool = False  # early, by a callback
    privileged: bool = False  # its algorithm was shown hidden cards
    checkpoints: list[Checkpoint] = field(default_factory=list)  # one a tenth, once it is trained
    measured: dict[str, dict[str, Metrics]] = field(default_factory=dict)  # by file, then measure
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)  # of settings and measures

    @classmethod
    def load(cls, path: Path, arm: ArmNow | None = None) -> "RunRecord":
        return validated(path, read_stored(path, FORMAT, VERSION, now=arm), cls)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"format": FORMAT, "version": VERSION, **asdict(self)})


@dataclass(frozen=True)
class PlannedRun:
    """An arm with a seed, and the folder in which the trainer keeps it."""

    arm: Arm
    seed: int
    folder: Path

    @classmethod
    def under(cls, out: Path, arm: Arm, seed: int) -> "PlannedRun":
        folder = out / "runs"
        for name in filter(None, (arm.group, arm.name)):
            usual = _folder_name(name)
            # A folder that has such a name keeps it.
            is_barred = _RESERVED_ON_WINDOWS.fullmatch(usual) and not (folder / usual).is_dir()
            folder /= f"_{usual.partition('.')[0]}.{digest(name)[1:7]}" if is_barred else usual
        return cls(arm, seed, folder / f"seed_{seed}")

    @property
    def label(self) -> str:
        return f"{self.arm.label}, seed {self.seed}"

    @property
    def record_file(self) -> Path:
        return self.folder.with_suffix(".json")

    def record(self) -> RunRecord:
        """As it is stored, less the figures of any measure that has changed since."""
        arm = self.arm
        if not self.record_file.exists():
            fingerprints = dict(arm.fingerprints)
            return RunRecord(
                arm.group, arm.name, self.seed, arm.identity, fingerprints=fingerprints
            )
        record = RunRecord.load(self.record_file, self._for_migrations())
        for key, measure in (arm.curve_measures | arm.measures).items():
            known = record.fingerprints.get(f"measure {key}")
            if known and what_changed(known, completed(measure.fingerprint, known)):
                del record.fingerprints[f"measure {key}"]
                for figures in record.measured.values():
                    figures.pop(key, None)
        return record

    def status(self) -> str:
        """finished, diverged, failed, interrupted or not started."""
        if not self.record_file.exists():
            return "not started"
        record = self.record()
        if record.checkpoints and not self._unmeasured(record):
            return "finished"
        # The plan may have gained a measure since the run finished.
        return "interrupted" if record.status == "finished" else record.status

    def metrics(self, record: RunRecord, tenth: int) -> Metrics:
        """A finished run's figures at a tenth of its budget."""
        found = record.measured[record.checkpoints[tenth - 1].file]
        return combined(
            {measure: found[key] for key, measure in self.arm.measures_at(tenth).items()}
        )

    def comparisons(self, record: RunRecord) -> list[Comparison]:
        """Of the arm that it was trained under with the arm as it is now."""
        known, now = record.fingerprints, self.arm.identity
        found = carried_on(known, self.arm.fingerprints)
        return list(comparisons(record.settings, known, now, found, _INCIDENTAL))

    def change(self) -> str | None:
        """The first way in which its arm has changed, if it has."""
        for name, before, now, _ in self.comparisons(self.record()):
            if change := what_changed(before, now):
                return f"its {name} has changed ({change})"
        return None

    def adopted(self, allow_changes: bool) -> RunRecord:
        """Its record as that of a run of the arm as it is now, if it is one or may count as one."""
        record, arm = self.record(), self.arm
        cure = f"rename the arm, delete {self.folder.parent}, use another folder"
        kept = {k: v for k, v in record.fingerprints.items() if k.startswith("measure ")}
        with within(f"arm {arm.label} has results already"):
            for name, before, now, _ in self.comparisons(record):
                when = "after its training"
                record.refuse_or_note(f"its {name}", before, now, when, cure, allow_changes)
        for key, measure in arm.measures.items():
            if known := kept.get(f"measure {key}"):  # which has not changed, or it would be gone
                record.note_doubt(f"the measure {measure.name}", known)
        fingerprints = carried_on(record.fingerprints, arm.fingerprints) | kept
        return replace(record, settings=arm.identity, fingerprints=fingerprints)

    def set_aside(self) -> None:
        """Make way for a new start, and keep what there was in `superseded/`."""
        names = (f"superseded/{self.folder.name}-{number}" for number in itertools.count(1))
        places = (self.folder.parent / name for name in names)
        place = next(one for one in places if not one.exists())
        place.parent.mkdir(exist_ok=True)
        self.folder.mkdir(exist_ok=True)
        move(self.folder, place)
        move(self.record_file, place / "record.json")

    def fail(self, error: str, status: Status = "failed") -> None:
        replace(self.record(), status=status, error=error).save(self.record_file)

    def carry_out(self) -> None:
        """Do whatever is left to do. Only an interrupt is raised: any fault goes on the record."""
        from agents.training import Diverged

        record = replace(self.record(), status="interrupted", error="")
        record.save(self.record_file)
        try:
            if not record.checkpoints:
                self._train(record)
            # One thread, so that rounding does not depend on the machine's cores.
            with threadpool_limits(1), self.arm.settings.copy() as settings:
                for file, key in self._unmeasured(record):
                    policy = _policy_of(
                        self.arm, settings, self.folder / "checkpoints" / file, bool(record.changes)
                    )
                    measure = (self.arm.curve_measures | self.arm.measures)[key]
                    record.measured.setdefault(file, {})[key] = measure(policy, self.arm.rules)
                    if measure.fingerprint:
                        known = record.fingerprints.get(f"measure {key}", measure.fingerprint)
                        record.fingerprints[f"measure {key}"] = extended(known, measure.touched)
                    record.save(self.record_file)
            replace(record, status="finished").save(self.record_file)
        except Diverged as error:
            self.fail(str(error).partition(";")[0], "diverged")
        except (Exception, SystemExit) as error:
            self.fail(str(error) if isinstance(error, BeziqueError) else described(error))

    def _train(self, record: RunRecord) -> None:
        from agents.training.run_folder import StoredRun
        from agents.training.trainer import Interrupted, train

        quietly = warnings.catch_warnings(action="ignore", category=Interrupted)
        with self.arm.settings.copy() as settings, quietly:
            config = Config.of(settings)
            self._check_unchanged(config)
            # The record has been compared already, and in more ways than the trainer would.
            run = train(True, True, out=self.folder, seed=self.seed, **DEFAULTS | settings)
            try:
                self._check_unchanged(config)
            except BeziqueError:
                self.set_aside()  # it may have read both the old files and the new
                raise
        if touched := StoredRun.read(self.folder).fingerprints.get(TOUCHED):
            record.fingerprints[TOUCHED] = extended(record.fingerprints.get(TOUCHED, {}), touched)
        if run.interrupted:
            raise KeyboardInterrupt
        record.stopped = run.stopped
        record.privileged = any("privileged" in row for row in run.metrics)
        record.checkpoints = _at_tenths(self.arm.identity, run.metrics, checkpoints_of(self.folder))
        record.save(self.record_file)

    def _check_unchanged(self, config: Config) -> None:
        known = self.arm.fingerprints
        for key, reference in references_in(config).items():
            reference.check_unchanged(known[key])
        if touched := known.get(TOUCHED):
            now = reread(touched, Path.cwd(), running_code(config))
            refuse_change_under_way("what its code reads", touched, now)

    def _for_migrations(self) -> ArmNow:
        arm, key_of = self.arm, partial(measure_key, self.arm.rules, self.arm.temperature)
        measures = [
            MeasureNow(key, one.name, one.terms, one.fingerprint, found is arm.measures)
            for found in (arm.measures, dict(arm.curve_measures))
            for key, one in found.items()
            if one.fingerprint
        ]
        terms: dict[str, object] = {"evaluate": arm.evaluation, "temperature": arm.temperature}
        terms["measured_in"] = arm.rules.name
        summary = self.folder.joinpath(*[os.pardir] * (4 if arm.group else 3), "summary.json")
        return ArmNow(arm.settings, arm.identity, measures, key_of, terms, summary)

    def _unmeasured(self, record: RunRecord) -> list[tuple[str, str]]:
        wanted = dict.fromkeys(
            (record.checkpoints[tenth - 1].file, key)
            for tenth in self.arm.tenths
            for key in self.arm.measures_at(tenth)
        )
        return [(file, key) for file, key in wanted if key not in record.measured.get(file, {})]


def _policy_of(arm: Arm, settings: Mapping[str, object], path: Path, allow_changes: bool) -> Policy:
    """An arm's checkpoint, with the code that the plan names for it."""
    code = settings.get("network"), settings.get("encoding")
    return load_policy(path, 0, arm.temperature, *code, allow_changes)


def rehearse(arm: Arm, **changes: object) -> None:
    """Start an arm's training with no budget, and play its policy: what can fail at once does."""
    from agents.training.trainer import train

    with (
        within(f"arm {arm.label}"),
        tempfile.TemporaryDirectory() as folder,
        arm.settings.copy() as given,
    ):
        settings: dict[str, Any] = {**given, **DEFAULTS, "minutes": None, "steps": 0, **changes}
        if "imitate" in settings:
            settings["imitation_epochs"] = 0
        game = Game(arm.rules, seed=0)
        policy = _policy_of(arm, given, train(out=Path(folder, "run"), **settings).folder, False)
        policy.choose(game.view(game.to_move))


def _at_tenths(
    settings: dict[str, Any], rows: list[dict[str, Any]], files: list[Path]
) -> list[Checkpoint]:
    """The first checkpoint at or past each tenth of the budget; the last, for an early stop."""
    by_steps, at_first = {row["steps"]: row for row in rows}, {"seconds": 0.0, "cpu_seconds": 0.0}
    kept = []
    for file in files:
        row = by_steps.get(steps := int(file.stem.removeprefix("step_")), at_first)
        kept.append(Checkpoint(file.name, steps, row["seconds"], row["cpu_seconds"]))
    if settings["minutes"] is None:
        unit, budget = "steps", settings["steps"]
    else:
        unit = "cpu_seconds" if settings["clock"] == "cpu" else "seconds"
        budget = 60 * settings["minutes"]
    return [
        next((one for one in kept if 10 * vars(one)[unit] >= tenth * budget), kept[-1])
        for tenth in TENTHS
    ]


def _folder_name(name: str) -> str:
    """Safe on every file system, and different for different names."""
    safe = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:60]
    return name if safe == name else f"{safe.strip('_-')}.{digest(name)[1:7]}".lstrip(".")
