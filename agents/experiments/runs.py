"""One run, an arm with a seed: training it, measuring it, and the record of how far it has come."""

import json
import re
import tempfile
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from threadpoolctl import threadpool_limits

from agents import user_code
from agents.experiments.identity import digest, fresh
from agents.experiments.measures import Metrics, with_field
from agents.experiments.plan import DEFAULTS, TENTHS, Arm, within
from agents.loading import checkpoints_of
from agents.policy import Policy, load_policy
from bezique_env import BeziqueError, Game
from bezique_env.files import check_format, read_text, validated, write_json
from bezique_env.rules import as_rules

FORMAT, VERSION = "bezique-experiment-run", 1
# Settings that change nothing that is learned, or that the experiment chooses.
_INCIDENTAL = ("out", "seed", "quiet", "device")


@dataclass
class Checkpoint:
    file: str
    steps: int
    seconds: float
    cpu_seconds: float


@dataclass
class RunRecord:
    """What is kept beside a run's folder. A run that is under way counts as interrupted."""

    group: str
    arm: str
    seed: int
    settings: dict[str, Any]
    status: Literal["interrupted", "diverged", "failed", "finished"] = "interrupted"
    error: str = ""
    stopped: bool = False  # early, by a callback
    checkpoints: list[Checkpoint] = field(default_factory=list)  # one a tenth, once it is trained
    measured: dict[str, dict[str, Metrics]] = field(default_factory=dict)  # by file, then measure

    @classmethod
    def load(cls, path: Path) -> "RunRecord":
        try:
            stored = json.loads(read_text(path))
        except ValueError as error:
            raise BeziqueError(f"{path} is damaged ({error}): delete it") from None
        check_format(path, stored, FORMAT, VERSION)
        return validated(path, stored, cls)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, {"format": FORMAT, "version": VERSION, **asdict(self)})


@dataclass(frozen=True)
class Run:
    """An arm with a seed, and the folder in which the trainer keeps it."""

    arm: Arm
    seed: int
    folder: Path

    @classmethod
    def under(cls, out: Path, arm: Arm, seed: int) -> "Run":
        names = map(_folder_name, filter(None, (arm.group, arm.name)))
        return cls(arm, seed, out.joinpath("runs", *names, f"seed_{seed}"))

    @property
    def label(self) -> str:
        return f"{self.arm.label}, seed {self.seed}"

    @property
    def record_file(self) -> Path:
        return self.folder.with_suffix(".json")

    def record(self) -> RunRecord:
        if self.record_file.exists():
            return RunRecord.load(self.record_file)
        return RunRecord(self.arm.group, self.arm.name, self.seed, self.arm.identity)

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
        return with_field({k: v for key in self.arm.measures for k, v in found[key].items()})

    def check_unchanged(self) -> None:
        """Refuse to mix runs that were trained in different ways under one name."""
        before, now = self.record().settings, self.arm.identity
        # A setting that a later release adds counts only once the plan sets it.
        for name in now.keys() & {*before, *self.arm.settings} - {*_INCIDENTAL}:
            old: Any = before.get(name)
            new = now[name]
            if old != new and not (name == "rules" and as_rules(old) == as_rules(new)):
                is_plain = "{" not in f"{old}{new}"
                change = f"was {old}, and is now {new}" if is_plain else "has changed"
                raise BeziqueError(
                    f"arm {self.arm.label} has runs already, and its {name} {change}: "
                    f"rename the arm, delete {self.folder.parent}, or use another folder"
                )

    def fail(self, error: str, status: Any = "failed") -> None:
        record = self.record()
        record.status, record.error = status, error
        record.save(self.record_file)

    def carry_out(self) -> None:
        """Do whatever is left to do. Only an interrupt is raised: any fault goes on the record."""
        from agents.training import Diverged

        record = self.record()
        record.status, record.error = "interrupted", ""
        record.save(self.record_file)
        try:
            if not record.checkpoints:
                self._train(record)
            with threadpool_limits(1):  # so that rounding does not depend on the machine's cores
                for file, key in self._unmeasured(record):
                    arm = fresh(self.arm)
                    policy = _policy_of(arm, self.folder / "checkpoints" / file)
                    found = arm.measures[key](policy, arm.rules)
                    record.measured.setdefault(file, {})[key] = found
                    record.save(self.record_file)
            record.status = "finished"
            record.save(self.record_file)
        except Diverged as error:
            self.fail(str(error).partition(";")[0], "diverged")
        except Exception as error:
            self.fail(str(error) if isinstance(error, BeziqueError) else user_code.described(error))

    def _train(self, record: RunRecord) -> None:
        from agents.training.trainer import Interrupted, train

        settings = DEFAULTS | fresh(self.arm.settings)
        with warnings.catch_warnings(action="ignore", category=Interrupted):
            run = train(resume=True, out=self.folder, seed=self.seed, **settings)
        if run.interrupted:
            raise KeyboardInterrupt
        record.stopped = run.stopped
        record.checkpoints = _at_tenths(self.arm.identity, run.metrics, checkpoints_of(self.folder))
        record.save(self.record_file)

    def _unmeasured(self, record: RunRecord) -> list[tuple[str, str]]:
        files = dict.fromkeys(record.checkpoints[tenth - 1].file for tenth in self.arm.tenths)
        wanted = ((file, key) for file in files for key in self.arm.measures)
        return [(file, key) for file, key in wanted if key not in record.measured.get(file, {})]


def _policy_of(arm: Arm, path: Path) -> Policy:
    """An arm's checkpoint, with the code that the plan names for it."""
    code = arm.settings.get("network"), arm.settings.get("encoding")
    return load_policy(path, 0, arm.temperature, *code)


def rehearse(arm: Arm, **changes: Any) -> None:
    """Start an arm's training with no budget, and play its policy: what can fail at once does."""
    from agents.training.trainer import train

    with within(f"arm {arm.label}"), tempfile.TemporaryDirectory() as folder:
        arm = fresh(arm)
        settings = {**arm.settings, **DEFAULTS, "minutes": None, "steps": 0, **changes}
        if "imitate" in settings:
            settings["imitation_epochs"] = 0
        game = Game(arm.rules, seed=0)
        policy = _policy_of(arm, train(out=Path(folder, "run"), **settings).folder)
        policy.choose(game.view(game.to_move))


def _at_tenths(
    settings: dict[str, Any], rows: list[dict[str, Any]], files: list[Path]
) -> list[Checkpoint]:
    """The first checkpoint at or past each tenth of the budget; the last, for an early stop."""
    by_steps = {0: {"seconds": 0.0, "cpu_seconds": 0.0}} | {row["steps"]: row for row in rows}
    kept = []
    for file in files:
        row = by_steps[steps := int(file.stem.removeprefix("step_"))]
        kept.append(Checkpoint(file.name, steps, row["seconds"], row["cpu_seconds"]))
    if settings["minutes"] is None:
        unit, budget = "steps", settings["steps"]
    else:
        unit = "cpu_seconds" if settings["clock"] == "cpu" else "seconds"
        budget = 60 * settings["minutes"]
    return [
        next((one for one in kept if 10 * getattr(one, unit) >= tenth * budget), kept[-1])
        for tenth in TENTHS
    ]


def _folder_name(name: str) -> str:
    """Safe on every file system, and different for different names."""
    safe = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:60]
    return name if safe == name else f"{safe.strip('_-')}.{digest(name)[:6]}".lstrip(".")
