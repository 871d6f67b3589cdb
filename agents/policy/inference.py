"""The built-in networks without torch, so that playing needs none. Tests hold the two equal."""

import threading
from collections.abc import Mapping
from functools import cache, lru_cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from agents.policy.card_pass import Backend, logits_and_context
from agents.policy.scorer_kernels import ILLEGAL, Activations, Passes, _forward, _read, slots_in
from bezique_env.compiler.simd import LANES
from bezique_env.core.layout import Array
from bezique_env.rules.actions import ACTION_COUNT

_FIRST_ROW, _NONE_LEGAL = np.arange(1), np.full((1, ACTION_COUNT), ILLEGAL, np.float32)


class _PlayingPasses(Passes):
    """For a single view, setting up the activations costs more than the network, so it reuses them.

    They last until the thread's next call.
    """

    def forward(self, observations: Array, which: Array | None = None) -> tuple[Array, Activations]:
        if len(observations) == 1 and which is None:
            by_count = _reused(threading.get_ident(), self.width, observations.shape[1])
            whole = by_count[-1]
            seen = by_count[_read(observations, _FIRST_ROW, whole.rows, whole.summary, whole.ids)]
            if all(action < ACTION_COUNT for action in seen.ids.tolist()[0]):
                logits = _NONE_LEGAL.copy()
                _forward(self._weights, self._biases, seen, logits)
                return logits, seen
        return super().forward(observations, which)


@lru_cache
def _reused(thread: int, width: int, size: int) -> list[Activations]:
    """One view's activations, cut to each number of legal actions."""
    slots = slots_in(size)
    whole = Activations.empty(1, slots, width, slots)
    return [
        whole._replace(
            rows=whole.rows[:count], each=whole.each[:count], hidden=whole.hidden[:count]
        )
        for count in range(slots + 1)
    ]


class NumpyScorer:
    """From `compact` observations to logits and values."""

    takes_any_size = True  # since the same weights serve any number of slots

    def __init__(self, weights: Mapping[str, Array]) -> None:
        weights = _widened(weights)
        self._passes = _PlayingPasses(weights)
        self._value = weights["value.weight"][0], weights["value.bias"][0]

    def __call__(self, observations: Array) -> tuple[Array, Array]:
        if observations.dtype != np.float32 or not observations.flags.carray:
            observations = observations.astype(np.float32, order="C")
        logits, seen = self._passes.forward(observations)
        return logits, np.einsum("vw,w->v", seen.context, self._value[0]) + self._value[1]


class _LinearLayers:
    """A network that needs no kernels of its own."""

    takes_any_size = False

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = {name: np.ascontiguousarray(w.T, np.float32) for name, w in weights.items()}

    def __call__(self, observations: Array) -> tuple[Array, Array]:
        # The matrices are small: more threads only spin, and would fight a tournament's jobs.
        with _blas().limit(limits=1, user_api="blas"):
            logits, hidden = self._logits_and_hidden(observations.astype(np.float32))
            return logits, self._linear("value", hidden)[:, 0]

    def _logits_and_hidden(self, observations: Array) -> tuple[Array, Array]:
        raise NotImplementedError

    def _linear(self, name: str, inputs: Array) -> Array:
        return inputs @ self._weights[f"{name}.weight"] + self._weights.get(f"{name}.bias", 0)


class NumpyMlp(_LinearLayers):
    """From any observations to logits and values."""

    def _logits_and_hidden(self, observations: Array) -> tuple[Array, Array]:
        hidden = _relu(self._linear("second", _relu(self._linear("first", observations))))
        return self._linear("logits", hidden), hidden


class NumpyCards(_LinearLayers):
    """From `planes` observations to logits and values."""

    def _logits_and_hidden(self, observations: Array) -> tuple[Array, Array]:
        names = (name.partition(".")[0] for name in self._weights)
        layers = {name: partial(self._linear, name) for name in names}
        backend = Backend(np, layers, _relu, partial(np.take, axis=0), _add_up)
        return logits_and_context(backend, observations)


NUMPY_NETWORKS: dict[str, type[NumpyScorer | _LinearLayers]] = {
    "scorer": NumpyScorer,
    "mlp": NumpyMlp,
    "cards": NumpyCards,
}


def _relu(inputs: Array) -> Array:
    return np.maximum(inputs, 0)


def _add_up(rows: Array, places: Array, count: int) -> Array:
    """The places come in order, so each sum is of a run of rows."""
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    starts = np.flatnonzero(np.diff(places, prepend=-1))
    sums[places[starts]] = np.add.reduceat(rows, starts)
    return sums


def _widened(weights: Mapping[str, Array]) -> Mapping[str, Array]:
    """The same scorer with dead units added, up to a width that the kernels take."""
    width = len(weights["action_in.weight"])
    if not (more := -width % LANES):
        return weights
    gaps = {  # after each layer's outputs, and its inputs
        "action_in": (more, 0),
        "context_in": (2 * more, more),
        "context_mix": (2 * more, 2 * more),
        "context_out": (2 * more, 2 * more),
        "action_mix": (more, more),
        "value": (0, 2 * more),
    }
    wide = {}
    for name, array in weights.items():
        layer = name.partition(".")[0]
        wide[name] = np.pad(array, [(0, gap) for gap in gaps[layer][: array.ndim]])
        if layer == "context_out":  # whose outputs are two halves
            wide[name][width:] = np.roll(wide[name][width:], more, axis=0)
    return wide


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()
