"""The files of a training run."""

import json
import platform
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import bezique_env as bz
from agents.policy import checkpoint
from agents.policy.checkpoint import Description
from agents.policy.tensor_files import (
    CheckpointError,
    check_format,
    read_tensors,
    write_atomically,
    write_json,
    write_tensors,
)
from agents.training.config import Config, checked_names
from bezique_env.core.layout import Array
from bezique_env.files import read_text

RUN_FORMAT, STATE_FORMAT, VERSION = "bezique-run", "bezique-training-state", 1
_CONFIG, _STATE, _METRICS = "config.json", "resume.safetensors", "metrics.jsonl"


@dataclass
class Progress:
    """How far a run has come. Times exclude compiling."""

    updates: int = 0
    steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    reports: int = 0


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._tensorboard: Any = None

    def check_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            advice = "--resume or another --out" if self.has_run else "another --out"
            raise bz.BeziqueError(f"{self.path} already exists: use {advice}")

    @property
    def has_run(self) -> bool:
        return (self.path / _CONFIG).is_file()

    def settings(self) -> dict[str, Any]:
        if not self.has_run:
            raise bz.BeziqueError(f"{self.path} holds no run to resume")
        try:
            stored = json.loads(read_text(self.path / _CONFIG))
            check_format(self.path / _CONFIG, stored, RUN_FORMAT, VERSION)
            return checked_names(stored["config"])
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise CheckpointError(f"{self.path / _CONFIG} is damaged: {error}") from None

    def saved_state(self) -> tuple[dict[str, Array], Progress] | None:
        if not (self.path / _STATE).exists():
            return None
        state, header = read_tensors(self.path / _STATE, STATE_FORMAT, VERSION)
        return state, Progress(**header["progress"])

    def open(self, config: Config, progress: Progress, processes: int) -> None:
        """Write the settings, and forget whatever was written after the saved state."""
        self.path.mkdir(parents=True, exist_ok=True)
        libraries = {name: version(name) for name in ("numpy", "numba", "torch")}
        write_json(
            self.path / _CONFIG,
            {
                "format": RUN_FORMAT,
                "version": VERSION,
                "config": config.to_dict(),
                "processes": processes,
                "versions": {
                    "bezique": bz.__version__,
                    "python": platform.python_version(),
                    **libraries,
                },
            },
        )
        (self.path / "checkpoints").mkdir(exist_ok=True)
        for file in self.path.glob("checkpoints/step_*"):
            number = file.stem.removeprefix("step_")
            if number.isdecimal() and int(number) > progress.steps:
                file.unlink()
        kept = [row for row in self.metrics() if row["updates"] <= progress.updates]
        write_atomically(self.path / _METRICS, "".join(map(_line, kept)).encode())
        if find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            folder = self.path / "tensorboard"
            self._tensorboard = SummaryWriter(folder, purge_step=progress.steps + 1)

    def log(self, row: dict[str, Any]) -> None:
        with (self.path / _METRICS).open("a", encoding="utf-8") as file:
            file.write(_line(row))
        if self._tensorboard is not None:
            for name, value in row.items():
                self._tensorboard.add_scalar(name, value, row["steps"])

    def metrics(self) -> list[dict[str, Any]]:
        """The rows logged so far, less a last one that a crash cut off."""
        file = self.path / _METRICS
        lines = file.read_text(encoding="utf-8").split("\n")[:-1] if file.exists() else []
        try:
            return [json.loads(line) for line in lines if line.strip()]
        except json.JSONDecodeError as error:
            raise CheckpointError(f"{file} is damaged: {error}") from None

    def save(
        self, state: dict[str, Array], description: Description, progress: Progress, keep: bool
    ) -> None:
        """Save the latest policy and the state to resume from; with `keep`, a checkpoint too."""
        prefix = "modules.network."
        weights = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
        description = replace(description, training={"steps": progress.steps})
        if keep:
            name = f"checkpoints/step_{progress.steps:012}.safetensors"
            checkpoint.save(self.path / name, weights, description)
        checkpoint.save(self.path / checkpoint.LATEST, weights, description)
        header = {"format": STATE_FORMAT, "version": VERSION, "progress": asdict(progress)}
        write_tensors(self.path / _STATE, state, header)

    def close(self) -> None:
        if self._tensorboard is not None:
            self._tensorboard.close()


def _line(row: dict[str, Any]) -> str:
    return json.dumps(row) + "\n"
