"""The scorer's forward and backward passes as kernels, on the legal actions' rows alone.

`networks.Scorer` is the definition, and tests hold these equal to it.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from agents.policy.sparse import add_outer, as_weights, matrices, product
from bezique_env.compiler.intrinsics import boolean, int64
from bezique_env.compiler.jit import helper, kernel
from bezique_env.compiler.simd import (
    LANES,
    load,
    multiply_add,
    store,
    total_of,
    where_positive,
    zeros,
)
from bezique_env.core.layout import Array
from bezique_env.errors import BeziqueError
from bezique_env.observations.features.layout import ACTION_WIDTH, TABLE_WIDTH
from bezique_env.rules.actions import ACTION_COUNT

ILLEGAL = -1e9  # the logit of an illegal action: finite, so that no product with it is NaN
POOLING = 0.25  # the weight of each action in the summary of them all
LAYERS = ("action_in", "context_in", "context_mix", "context_out", "action_mix")


class Layers(NamedTuple):
    """A matrix for each layer: its weights, its bias as one row, or the gradients of either."""

    action_in: Array
    context_in: Array
    context_mix: Array
    context_out: Array
    action_mix: Array


class Activations(NamedTuple):
    """A row for each legal action, in the first three; in the rest, for each observation."""

    rows: Array
    each: Array
    hidden: Array
    summary: Array  # the table, and the pooled actions
    first: Array
    mixed: Array
    context: Array
    out: Array  # a shift for `hidden`, and the query that scores it
    ids: Array  # each slot's action, or -1

    @classmethod
    def empty(cls, count: int, actions: int, width: int, slots: int) -> "Activations":
        by_action = [(actions, size) for size in (ACTION_WIDTH, width, width)]
        by_view = [(count, size) for size in (TABLE_WIDTH + width, *[2 * width] * 4, slots)]
        return cls(*matrices(by_action + by_view))


def slots_in(size: int) -> int:
    """The number of slots in a `compact` observation of this size."""
    slots, rest = divmod(size - TABLE_WIDTH, ACTION_WIDTH + 1)
    if rest or slots < 1:
        raise BeziqueError(f"the scorer reads the compact encoding, which never has {size} numbers")
    return slots


class Passes:
    """The two passes, for one set of weights under their names in a checkpoint."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._given = Layers(*(weights[f"{name}.weight"] for name in LAYERS))
        self.width = width = len(self._given.action_in)
        shapes = [(width, ACTION_WIDTH), (2 * width, TABLE_WIDTH + width)]
        shapes += [(2 * width, 2 * width)] * 2 + [(width, width)]
        if [layer.shape for layer in self._given] != shapes or width % LANES:
            raise ValueError("its layers do not have a scorer's shapes")
        self._weights = Layers(*(as_weights(layer.T) for layer in self._given))
        none = np.zeros(width)
        biases = (none, *(weights[f"{name}.bias"].reshape(2 * width) for name in LAYERS[1:4]), none)
        self._biases = Layers(*(_copy(bias[None]) for bias in biases))

    def forward(self, observations: Array, which: Array | None = None) -> tuple[Array, Activations]:
        """The logits of all rows or of `which`, and what `backward` and the value head need."""
        if which is None:
            which = np.arange(len(observations))
        elif len(which) and not 0 <= which.min() <= which.max() < len(observations):
            raise IndexError(f"there are only {len(observations)} observations")
        slots = slots_in(observations.shape[1])
        seen = Activations.empty(len(which), len(which) * slots, self.width, slots)
        count = _read(observations, which, seen.rows, seen.summary, seen.ids)
        if len(which) and not seen.ids.max() < ACTION_COUNT:
            raise BeziqueError("the scorer reads the compact encoding, and this is another")
        seen = seen._replace(
            rows=seen.rows[:count], each=seen.each[:count], hidden=seen.hidden[:count]
        )
        logits = np.full((len(which), ACTION_COUNT), ILLEGAL, np.float32)
        _forward(self._weights, self._biases, seen, logits)
        return logits, seen

    def backward(
        self,
        seen: Activations,
        logits: Array,
        context: Array,
        multiply: Callable[[Array, Array], Array] = np.matmul,
    ) -> dict[str, Array]:
        """The weights' gradients, from the loss's gradients for the logits and `seen.context`.

        `multiply` takes the two matrix products that have too few zeros to be worth skipping.
        """
        gradients = Activations.empty(len(logits), len(seen.rows), self.width, 0)
        gradients = gradients._replace(summary=matrices([(len(logits), self.width)])[0])
        pooled_in = self._given.context_in[:, TABLE_WIDTH:]
        reverse = Layers(*map(as_weights, self._given._replace(context_in=pooled_in)))
        totals = Layers(*(_copy(np.zeros_like(layer.T)) for layer in self._given))
        none = np.zeros((1, self.width), np.float32)
        _back_to_context(reverse, none, seen, logits, gradients, totals)
        np.add(context, multiply(gradients.out, self._given.context_out), out=gradients.context)
        _back_from_context(reverse, none, seen, gradients, totals)
        totals = totals._replace(context_in=multiply(seen.summary.T, gradients.first))
        found = {f"{name}.weight": total.T for name, total in zip(LAYERS, totals, strict=True)}
        for name, gradient in zip(
            LAYERS[1:4], (gradients.first, gradients.mixed, gradients.out), strict=True
        ):
            found[f"{name}.bias"] = np.einsum("vw->w", gradient)
        return found


def _copy(numbers: Array) -> Array:
    (aligned,) = matrices([numbers.shape])
    aligned[:] = numbers
    return aligned


@helper
def _copy_numbers(source: Array, row: int, start: int, count: int, out: Array, to: int) -> None:
    for at in range(0, count - LANES, LANES):
        store(out, to, at, load(source, row, start + at, LANES))
    store(out, to, count - LANES, load(source, row, start + count - LANES, LANES))


@kernel
def _read(observations: Array, which: Array, rows: Array, summary: Array, ids: Array) -> int:
    """Copy out the tables, the ids and the legal actions' rows. Returns the number of those."""
    slots, row = ids.shape[1], 0
    first_id = slots * ACTION_WIDTH
    for view in range(len(which)):
        source = which[view]
        _copy_numbers(observations, source, first_id + slots, TABLE_WIDTH, summary, view)
        for slot in range(slots):
            ids[view, slot] = observations[source, first_id + slot]
            if ids[view, slot] >= 0:
                _copy_numbers(observations, source, slot * ACTION_WIDTH, ACTION_WIDTH, rows, row)
                row += 1
    return row


@kernel
def _forward(weights: Layers, biases: Layers, seen: Activations, out: Array) -> None:
    ids, width = seen.ids, seen.each.shape[1]
    product(seen.rows, weights.action_in, biases.action_in, seen.each, boolean(True))
    row = 0
    for view in range(len(ids)):
        stop = row + _legal_count(ids, view)
        for at in range(0, width, LANES):
            pooled = zeros()
            for action in range(row, stop):
                pooled = multiply_add(pooled, load(seen.each, action, at, LANES), POOLING)
            store(seen.summary, view, TABLE_WIDTH + at, pooled)
        row = stop
    product(seen.summary, weights.context_in, biases.context_in, seen.first, boolean(True))
    product(seen.first, weights.context_mix, biases.context_mix, seen.mixed, boolean(True))
    for view in range(len(ids)):
        for at in range(0, 2 * width, LANES):
            first, mixed = load(seen.first, view, at, LANES), load(seen.mixed, view, at, LANES)
            store(seen.context, view, at, multiply_add(first, mixed, 1.0))
    product(seen.context, weights.context_out, biases.context_out, seen.out, boolean(False))
    product(seen.each, weights.action_mix, biases.action_mix, seen.hidden, boolean(False))
    row = 0
    for view in range(len(ids)):
        for slot in range(ids.shape[1]):
            if ids[view, slot] >= 0:
                score = zeros()
                for at in range(0, width, LANES):
                    shift = load(seen.out, view, at, LANES)
                    hidden = multiply_add(load(seen.hidden, row, at, LANES), shift, 1.0)
                    hidden = where_positive(hidden, hidden)
                    store(seen.hidden, row, at, hidden)
                    score = multiply_add(score, hidden, load(seen.out, view, width + at, LANES))
                out[view, int64(ids[view, slot])] = total_of(score)
                row += 1


@helper
def _legal_count(ids: Array, view: int) -> int:
    count = 0
    for slot in range(ids.shape[1]):
        count += ids[view, slot] >= 0
    return count


@helper
def _gate(gates: Array, gradients: Array, out: Array) -> None:
    """Carry gradients back through a ReLU whose outputs were `gates`."""
    for row in range(len(out)):
        for at in range(0, out.shape[1], LANES):
            passed = where_positive(load(gates, row, at, LANES), load(gradients, row, at, LANES))
            store(out, row, at, passed)


@kernel
def _back_to_context(
    reverse: Layers,
    none: Array,
    seen: Activations,
    logits: Array,
    gradients: Activations,
    totals: Layers,
) -> None:
    ids, width, linear = seen.ids, seen.each.shape[1], boolean(False)
    row = 0
    for view in range(len(ids)):
        for at in range(0, 2 * width, LANES):
            store(gradients.out, view, at, zeros())
        for slot in range(ids.shape[1]):
            if ids[view, slot] >= 0:
                gradient = logits[view, int64(ids[view, slot])]
                for at in range(0, width, LANES):
                    hidden = load(seen.hidden, row, at, LANES)
                    own = multiply_add(zeros(), load(seen.out, view, width + at, LANES), gradient)
                    own = where_positive(hidden, own)
                    store(gradients.hidden, row, at, own)
                    shift = multiply_add(load(gradients.out, view, at, LANES), own, 1.0)
                    query = multiply_add(
                        load(gradients.out, view, width + at, LANES), hidden, gradient
                    )
                    store(gradients.out, view, at, shift)
                    store(gradients.out, view, width + at, query)
                row += 1
    add_outer(seen.each, gradients.hidden, totals.action_mix)
    product(gradients.hidden, reverse.action_mix, none, gradients.each, linear)
    add_outer(seen.context, gradients.out, totals.context_out)


@kernel
def _back_from_context(
    reverse: Layers, none: Array, seen: Activations, gradients: Activations, totals: Layers
) -> None:
    ids, width, linear = seen.ids, seen.each.shape[1], boolean(False)
    _gate(seen.mixed, gradients.context, gradients.mixed)
    add_outer(seen.first, gradients.mixed, totals.context_mix)
    product(gradients.mixed, reverse.context_mix, gradients.context, gradients.first, linear)
    _gate(seen.first, gradients.first, gradients.first)
    product(
        gradients.first, reverse.context_in, none, gradients.summary, linear
    )  # the pooled part alone
    row = 0
    for view in range(len(ids)):
        for _ in range(_legal_count(ids, view)):
            for at in range(0, width, LANES):
                pooled = load(gradients.summary, view, at, LANES)
                both = multiply_add(load(gradients.each, row, at, LANES), pooled, POOLING)
                store(
                    gradients.each, row, at, where_positive(load(seen.each, row, at, LANES), both)
                )
            row += 1
    add_outer(seen.rows, gradients.each, totals.action_in)
