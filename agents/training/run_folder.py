"""The files of a training run."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents._support.references.fingerprint import Fingerprint, History
from agents._support.references.labels import label
from agents._support.runtime.output_folder import OutputFolder, read_stored, versions
from agents.policy import checkpoint
from agents.policy.tensor_files import CheckpointError, read_tensors, write_tensors
from agents.policy.trained import TrainedPolicy
from agents.training.state import State
from bezique_env.files import (
    move,
    read_text,
    validated,
    write_atomically,
    write_json,
)

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

RUN_FORMAT, RUN_VERSION = "bezique-run", 4
STATE_FORMAT, STATE_VERSION = "bezique-training-state", 4
_CONFIG, _STATE, _METRICS = "config.json", "resume.safetensors", "metrics.jsonl"


@dataclass
class Progress:
    """How far a run has come. Times exclude compiling."""

    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    reports: int = 0


@dataclass
class StoredRun(History):
    """What `config.json` says of a run."""

    config: dict[str, Any]
    fingerprints: dict[str, Fingerprint]  # by the keys of `named_parts.items_of`

    @classmethod
    def read(cls, folder: Path) -> StoredRun:
        header = read_stored(folder / _CONFIG, RUN_FORMAT, RUN_VERSION, CheckpointError)
        return validated(f"{folder / _CONFIG} is damaged", header, cls, CheckpointError)


class RunFolder(OutputFolder):
    """Within `with`, the folder is this process's alone from the moment that it exists."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "run", _CONFIG)
        self._tensorboard: SummaryWriter | None = None

    def stored(self, resume: bool) -> StoredRun | None:
        """The run to go on with, or None for a new one. It creates nothing."""
        is_there = self.claim(resume, "use --resume or another --out")
        return StoredRun.read(self.path) if is_there else None

    def saved_state(self) -> tuple[State, Progress] | None:
        """None only for a run that died before its first save, and so has nothing to lose."""
        file = self.path / _STATE
        if not file.exists():
            if self.metrics() or any(self.path.rglob("*.safetensors")):
                raise CheckpointError(
                    f"{self.path} has lost {_STATE}, so it cannot resume: "
                    f"start a new run from its weights, with --init {self.path}"
                )
            return None
        arrays, header = read_tensors(file, STATE_FORMAT, STATE_VERSION)
        progress = validated(
            f"{file} is damaged", header.get("progress"), Progress, CheckpointError
        )
        return State(arrays, header.get("outline")), progress

    def open(self, run: StoredRun, progress: Progress, processes: int) -> None:
        """Write the settings, and set aside whatever was written after the saved state."""
        self.create()
        rows = self.metrics()
        self.describe(run, processes)
        (self.path / "checkpoints").mkdir(exist_ok=True)
        self._set_aside(progress.steps)
        kept = [row for row in rows if progress.updates and row["updates"] <= progress.updates]
        write_atomically(self.path / _METRICS, "".join(map(_line, kept)).encode())
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            purged = progress.steps + bool(progress.updates)
            self._tensorboard = SummaryWriter(self.path / "tensorboard", purge_step=purged)
            self.callback(self._tensorboard.close)

    def describe(self, run: StoredRun, processes: int) -> None:
        header = {"format": RUN_FORMAT, "version": RUN_VERSION, "config": run.config, **asdict(run)}
        write_json(self.marker, {**header, "processes": processes, "versions": versions("torch")})

    def log(self, row: dict[str, Any]) -> None:
        with (self.path / _METRICS).open("a", encoding="utf-8") as file:
            file.write(_line(row))
        if self._tensorboard is not None:
            for name, value in label(row).items():
                if isinstance(value, int | float):
                    self._tensorboard.add_scalar(name, value, row["steps"])

    def metrics(self) -> list[dict[str, Any]]:
        """The rows logged so far, less a last one that a crash cut off."""
        file = self.path / _METRICS
        *lines, last = read_text(file).split("\n") if file.exists() else [""]
        try:
            rows = [json.loads(line) for line in lines if line.strip()]
        except json.JSONDecodeError as error:
            raise CheckpointError(f"{file} is damaged: {error}") from None
        with suppress(json.JSONDecodeError):
            rows.append(json.loads(last))
        if not all(isinstance(row, dict) and "updates" in row for row in rows):
            raise CheckpointError(f"{file} is damaged: a row has no count of updates")
        return rows

    def save_checkpoint(self, policy: TrainedPolicy, steps: int) -> None:
        policy.save(self.path / f"checkpoints/step_{steps:012}.safetensors", overwrite=True)

    def save_state(self, state: State, progress: Progress) -> None:
        header = {"format": STATE_FORMAT, "version": STATE_VERSION, "progress": asdict(progress)}
        write_tensors(self.path / _STATE, state.arrays, {**header, "outline": state.outline})

    def _set_aside(self, steps: int) -> None:
        """Move weights later than the saved state, which may be an old copy, to `superseded/`."""
        found = self.path.glob("checkpoints/step_*.safetensors")
        later = {file: file.stem.removeprefix("step_") for file in found}
        with suppress(CheckpointError):
            latest = self.path / checkpoint.LATEST
            later[latest] = str(checkpoint.read(latest)[1].training.get("steps"))
        for file, number in later.items():
            if number.isdecimal() and int(number) > steps:
                (self.path / "superseded").mkdir(exist_ok=True)
                for part in filter(Path.exists, (file, file.with_suffix(".json"))):
                    move(part, self.path / f"superseded/step_{int(number):012}{part.suffix}")


def _line(row: dict[str, Any]) -> str:
    return json.dumps(label(row)) + "\n"
