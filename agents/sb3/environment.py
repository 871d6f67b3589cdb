"""What a live model's environment tells of it, and whether a wrapper has changed what it sees."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np

from bezique_env import BeziqueError

if TYPE_CHECKING:
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecEnv

_PROBE_STEPS = 30
_GAMES = 8


def setting(model: BaseAlgorithm, name: str) -> Any:
    """An attribute of the model's Bezique environment, through any wrappers."""
    return _env_of(model).get_attr(name, 0)[0]


def _env_of(model: BaseAlgorithm) -> VecEnv:
    env = model.get_env()
    if env is None or not env.has_attr("observation_form"):
        raise BeziqueError("the model has no Bezique environment: call model.set_env(env) first")
    return env


def check_wrappers(model: BaseAlgorithm) -> None:
    """Refuse a model that does not see the encoding as it is, or as `VecNormalize` scales it."""
    from bezique_env.envs.sb3 import BeziqueVecEnv

    env, normalizer = _env_of(model), model.get_vec_normalize_env()
    form = setting(model, "observation_form")
    if isinstance(normalizer.venv if normalizer is env else env, BeziqueVecEnv):
        return
    if env.env_is_wrapped(gymnasium.ActionWrapper, 0)[0]:
        raise BeziqueError("a wrapper changes its actions, so it cannot play outside that wrapper")

    def is_faithful(seen: object) -> bool:
        if normalizer is env:
            seen = normalizer.get_original_obs()
        numbers: Any = seen.get(form.keys[0]) if form.keys and isinstance(seen, dict) else seen
        if np.shape(numbers) != (env.num_envs, form.encoding.size):
            return False
        recent = env.get_attr("recent_encodings", range(min(env.num_envs, _GAMES)))
        if normalizer is not None and normalizer is not env and not form.keys:
            recent = [[normalizer.normalize_obs(one) for one in rows] for rows in recent]
        pairs = zip(numbers, recent, strict=False)
        return all(any(np.allclose(row, one, atol=1e-6) for one in rows) for row, rows in pairs)

    # In the midst of `learn` this settles it, and the environment is left alone.
    if (last := vars(model).get("_last_obs")) is not None and is_faithful(last):
        return
    if not all(map(is_faithful, _probe(model))):
        raise BeziqueError(
            f"a wrapper changes the {form.encoding.name} encoding, so it cannot play outside "
            "that wrapper: make the change in a function of views, and pass that as encoding="
        )


def _probe(model: BaseAlgorithm) -> Iterator[object]:
    """The observations of a few legal moves. The model's next `learn` will start new games."""
    env, normalizer = _env_of(model), model.get_vec_normalize_env()
    vars(model)["_last_obs"] = None
    paused = normalizer if normalizer is not None and normalizer.training else None
    try:
        if paused is not None:
            paused.training = False
        yield env.reset()
        for _ in range(_PROBE_STEPS):
            yield env.step(np.argmax(env.env_method("action_masks"), axis=1))[0]
    finally:
        if paused is not None:
            paused.training = True
