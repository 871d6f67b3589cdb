"""What a model's inputs and outputs mean, as `export` stores it in the zip and beside it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from agents._support.migrations import upgraded
from agents._support.references.probes import Probe
from bezique_env import BeziqueError, Encoding, Rules, encoding
from bezique_env.files import check_format, read_text, validated
from bezique_env.game.encodings import EncodingLike

FORMAT, VERSION = "bezique-sb3", 3
ZIP_MEMBER = "bezique.json"


@dataclass(frozen=True)
class Normalization:
    """What `VecNormalize` did to observations."""

    mean: list[float]
    variance: list[float]
    epsilon: float
    clip: float


@dataclass(frozen=True)
class SB3Encoding:
    """A user's function is only named, never kept."""

    name: str
    version: int
    built_in: bool = True
    probe: Probe | None = None  # by which an edit to the function shows


@dataclass(frozen=True)
class SB3Description:
    """All that a zip's own settings and weights do not say."""

    rules: dict[str, Any]
    encoding: SB3Encoding
    steps: int
    normalization: Normalization | None
    weights: str | None = None  # their digest, which ties this to one zip
    activation: str | None = None  # as found in the live model
    reward: str = "unknown"
    value_scale: float = 1.0  # `VecNormalize` may have scaled the rewards
    refusal: str | None = None  # why the model cannot be played, if `export` found a reason
    training: dict[str, Any] = field(default_factory=dict)  # for `--sb3 --resume`

    @classmethod
    def parse(cls, source: str, text: str | bytes) -> "SB3Description":
        unlike = f"{source} is not as export() writes it"
        try:
            data = json.loads(text)
        except ValueError as error:
            raise BeziqueError(f"{unlike}: {error}") from None
        check_format(source, data, FORMAT, VERSION)
        return validated(unlike, upgraded(source, FORMAT, data), cls)

    @classmethod
    def read(cls, path: Path) -> "SB3Description":
        try:
            text = read_text(path)
        except BeziqueError as error:
            raise BeziqueError(f"{path.name} {error}") from None
        return cls.parse(path.name, text)

    def layout(self, rules: Rules, function: EncodingLike | None) -> Encoding:
        """The model's encoding. One that is not built in is code, so the caller must bring it."""
        name, version = self.encoding.name, self.encoding.version
        if self.encoding.built_in:
            layout = encoding(name, rules)
        elif callable(function):
            layout = encoding(function, rules)
        else:
            raise BeziqueError(
                "it uses its own encoding, which is code: "
                f"if you trust it, add ,encoding=FILE.py:{name}"
            )
        if layout.version != version:
            raise BeziqueError(
                f"it reads version {version} of the {name} encoding, "
                f"and this is version {layout.version}"
            )
        return layout


def digest(weights: Mapping[str, Tensor]) -> str:
    """Tells one model's tensors from another's."""
    summary = hashlib.sha256()
    for name in sorted(weights):
        summary.update(name.encode() + weights[name].detach().cpu().float().numpy().tobytes())
    return summary.hexdigest()
