"""The built-in networks in NumPy, so that playing needs no torch. Tests hold the two equal."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from bezique_env import Views
from bezique_env.core.layout import NONE, Array
from bezique_env.rules.actions import ACTION_COUNT

Forward = Callable[..., tuple[Array, Array]]  # inputs -> logits [views, slots], values [views]
_ACTION_IDS = np.arange(ACTION_COUNT, dtype=np.int8)


class Observed(NamedTuple):
    inputs: tuple[Array, ...]
    actions: Array  # [views, slots]: the action of each logit; NONE where it is not legal


def observe(views: Views, network: str, encoding: str) -> Observed:
    if network == "scorer":
        rows, table, actions = views.legal_features()
        return Observed((rows, table), actions)
    return Observed((views.encode(encoding),), np.where(views.mask, _ACTION_IDS, np.int8(NONE)))


class NumpyNetwork:
    def __init__(self, network: str, weights: Mapping[str, Array]) -> None:
        self._is_scorer = network == "scorer"
        self._weights = {name: np.ascontiguousarray(w.T, np.float32) for name, w in weights.items()}

    def __call__(self, *inputs: Array) -> tuple[Array, Array]:
        # The matrices are small: more threads only spin, and would fight a tournament's jobs.
        with _blas().limit(limits=1, user_api="blas"):
            return self._scorer(*inputs) if self._is_scorer else self._mlp(*inputs)

    def _linear(self, name: str, inputs: Array) -> Array:
        outputs = inputs @ self._weights[f"{name}.weight"]
        if f"{name}.bias" in self._weights:
            outputs += self._weights[f"{name}.bias"]
        return outputs

    def _scorer(self, rows: Array, table: Array) -> tuple[Array, Array]:
        views, slots, width = rows.shape
        each = _relu(self._linear("action_in", rows.reshape(-1, width)))
        pooled = np.einsum("vsw->vw", each.reshape(views, slots, -1)) * np.float32(0.25)
        context = _relu(self._linear("context_in", np.concatenate([table, pooled], axis=1)))
        context += _relu(self._linear("context_mix", context))
        shift, query = np.split(self._linear("context_out", context), 2, axis=1)
        each = self._linear("action_mix", each).reshape(views, slots, -1)
        each += shift[:, None]
        return np.einsum("vsw,vw->vs", _relu(each), query), self._linear("value", context)[:, 0]

    def _mlp(self, planes: Array) -> tuple[Array, Array]:
        hidden = _relu(self._linear("first", planes.astype(np.float32)))
        hidden = _relu(self._linear("second", hidden))
        return self._linear("logits", hidden), self._linear("value", hidden)[:, 0]


def _relu(numbers: Array) -> Array:
    return np.maximum(numbers, 0, out=numbers)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
