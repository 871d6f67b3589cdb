"""Saves a model so that `agents.load` plays it as SB3 does, and checks that it will."""

from __future__ import annotations

import dataclasses
import io
import json
import os
import warnings
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from agents._support.references.probes import encoding_probe, fixed_views
from agents.sb3.agent import LiveAgent, value_scale
from agents.sb3.description import (
    FORMAT,
    VERSION,
    ZIP_MEMBER,
    Normalization,
    SB3Description,
    SB3Encoding,
    digest,
)
from agents.sb3.environment import check_wrappers, setting
from agents.sb3.loading import read_zip, rebuilt
from bezique_env import BeziqueError
from bezique_env.files import check_replaceable, write_atomically

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm

__all__ = ["export"]

_VIEWS_PROBED = 256


def export(model: BaseAlgorithm, path: str | os.PathLike[str]) -> Path:
    """Save a model as `NAME.zip` and `NAME.json`, and return the zip's path.

    The zip is read back, and compared with the live model over a few deals. If the two differ,
    this raises; the zip is still written, for SB3's own `load`, but `agents.load` refuses it.

    Args:
        model: an SB3 model that has its Bezique environment.
        path: where to save it; `.zip` is added if need be. It may replace only an SB3 model.
    """
    return save(model, Path(path).expanduser(), {})


def save(model: BaseAlgorithm, path: Path, training: dict[str, Any]) -> Path:
    """As `export`, with notes for resuming."""
    if path.suffix.lower() != ".zip":
        path = path.with_name(f"{path.name}.zip")
    check_replaceable(path, "an SB3 model", _is_model)
    check_replaceable(path.with_suffix(".json"), "an SB3 model's description", SB3Description.read)
    description, saved = _description(model, training), io.BytesIO()
    model.save(saved, exclude=["_last_obs", "_last_original_obs"])  # megabytes, and stale
    refusal = None
    try:
        check_wrappers(model)
        _check_play(model, saved, description, path)
    except BeziqueError as error:
        refusal = str(error)
    fields = dataclasses.asdict(dataclasses.replace(description, refusal=refusal))
    text = json.dumps({"format": FORMAT, "version": VERSION, **fields}) + "\n"
    # With a copy inside, the zip is whole by itself, whatever happens to the file beside it.
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr(ZIP_MEMBER, text)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, saved.getvalue())
    write_atomically(path.with_suffix(".json"), text.encode())
    if refusal:
        raise BeziqueError(f"{path} is saved, but only SB3 can load it: {refusal}")
    return path


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "policy.pth" in archive.namelist()
    except zipfile.BadZipFile:  # as `model.save` leaves it when it is stopped
        with path.open("rb") as file:
            return file.read(34)[30:] == b"data"  # the name of the first member


def _description(model: BaseAlgorithm, training: dict[str, Any]) -> SB3Description:
    layout, normalizer = setting(model, "encoding"), model.get_vec_normalize_env()
    scaling = None
    if normalizer is not None and normalizer.norm_obs and not isinstance(normalizer.obs_rms, dict):
        mean, variance = normalizer.obs_rms.mean.tolist(), normalizer.obs_rms.var.tolist()
        limits = float(normalizer.epsilon), float(normalizer.clip_obs)
        scaling = Normalization(mean, variance, *limits)
    activation = getattr(model.policy, "activation_fn", None)
    rules = setting(model, "rules")
    probe = None if layout.built_in else encoding_probe(layout, rules)
    return SB3Description(
        rules=rules.to_dict(),
        encoding=SB3Encoding(layout.name, layout.version, layout.built_in, probe),
        steps=int(model.num_timesteps),
        normalization=scaling,
        weights=digest(model.get_parameters()["policy"]),  # which is what the zip gets
        activation=None if activation is None else str(activation),
        reward=setting(model, "reward_name"),
        value_scale=value_scale(normalizer),
        training=training,
    )


def _check_play(
    model: BaseAlgorithm, saved: io.BytesIO, description: SB3Description, path: Path
) -> None:
    form = setting(model, "observation_form")
    if form.keys:
        raise BeziqueError('a saved model can be played only with observation="flat"')
    try:
        weights, data, _ = read_zip(saved)
        stored = rebuilt(weights, data, description, form.encoding, path.with_suffix(".json"))
    except BeziqueError as error:  # `agents.load` will say the same, so nobody is misled
        warnings.warn(f"only SB3 can load {path}: {error}", stacklevel=4)
        return
    views = fixed_views(setting(model, "rules"), _VIEWS_PROBED)
    due = LiveAgent(model, form, 0, 1).probabilities(views)
    alike = np.isclose(stored.probabilities(views), due, rtol=1e-3, atol=1e-6).all(axis=1)
    if differing := int((~alike).sum()):
        raise BeziqueError(
            f"its policy does more than its weights say, and plays otherwise in {differing} of "
            f"{len(views)} positions"
        )
