"""The JSON file beside a model's zip, which says what the model's inputs mean."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bezique_env import BeziqueError, Rules, encoding
from bezique_env.core.layout import Array
from bezique_env.errors import whole_number
from bezique_env.files import read_text
from bezique_env.observations.encodings import Encoding

__all__ = ["export"]

FORMAT = "bezique-sb3"
VERSION = 1


class Normalization(NamedTuple):
    """What `VecNormalize` did to observations."""

    mean: Array
    variance: Array
    epsilon: float
    clip: float

    def __call__(self, observations: Array) -> Array:
        scaled = (observations - self.mean) / np.sqrt(self.variance + self.epsilon)
        return scaled.clip(-self.clip, self.clip)


class Description(NamedTuple):
    rules: Rules | None  # None where there was no file to say
    encoding: Encoding
    normalization: Normalization | None = None


def export(model: Any, path: str | os.PathLike[str]) -> Path:
    """Save a model as `NAME.zip` and `NAME.json`, and return the zip's path."""
    env = model.get_env()
    if env is None or not env.has_attr("rules"):
        raise BeziqueError("the model has no Bezique environment: call model.set_env(env) first")
    layout = env.get_attr("encoding", 0)[0]
    if model.observation_space.shape != (layout.size,):
        raise BeziqueError(
            f"a wrapper has reshaped the {layout.name} encoding, so none can play it"
        )
    description = {
        "format": FORMAT,
        "version": VERSION,
        "rules": env.get_attr("rules", 0)[0].to_dict(),
        "encoding": {"name": layout.name, "version": layout.version},
        "steps": int(model.num_timesteps),
        "normalization": _statistics(model.get_vec_normalize_env()),
    }
    path = Path(path)
    if path.suffix.lower() != ".zip":
        path = path.with_name(f"{path.name}.zip")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renaming keeps an earlier model whole if this save is cut short.
    unfinished = path.with_name(f"{path.name}.part")
    with unfinished.open("wb") as file:
        model.save(file, exclude=["_last_obs", "_last_original_obs"])  # megabytes, and stale
    unfinished.replace(path)
    path.with_suffix(".json").write_text(json.dumps(description) + "\n", encoding="utf-8")
    return path


def read_description(path: Path) -> Description:
    try:
        return _described(json.loads(read_text(path)))
    except BeziqueError as error:
        raise BeziqueError(f"{path.name}: {error}") from None
    except (KeyError, TypeError, ValueError) as error:
        raise BeziqueError(f"{path.name} is not as export() writes it: {error!r}") from None


def _statistics(normalizer: Any) -> dict[str, Any] | None:
    if normalizer is None or not normalizer.norm_obs:
        return None
    return {
        "mean": normalizer.obs_rms.mean.tolist(),
        "variance": normalizer.obs_rms.var.tolist(),
        "epsilon": float(normalizer.epsilon),
        "clip": float(normalizer.clip_obs),
    }


def _described(data: dict[str, Any]) -> Description:
    if data["format"] != FORMAT:
        raise BeziqueError(f"its format is {data['format']!r}, not {FORMAT!r}")
    if whole_number("version", data["version"], 1, None) > VERSION:
        raise BeziqueError(f"it is in format {data['version']}: upgrade bezique to read it")
    rules = Rules.from_dict(data["rules"])
    layout = encoding(data["encoding"]["name"], rules)
    if data["encoding"]["version"] != layout.version:
        raise BeziqueError(
            f"the model reads version {data['encoding']['version']} of the {layout.name} "
            f"encoding, and this is version {layout.version}"
        )
    if (stored := data["normalization"]) is None:
        return Description(rules, layout)
    mean, variance = (np.array(stored[key], np.float64) for key in ("mean", "variance"))
    if not mean.shape == variance.shape == (layout.size,):
        raise BeziqueError(f"its statistics must have {layout.size} numbers each")
    epsilon, clip = float(stored["epsilon"]), float(stored["clip"])
    return Description(rules, layout, Normalization(mean, variance, epsilon, clip))
