"""`Policy`: the base of every agent that gives each action a logit."""

import math
import warnings
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

import bezique_env as bz
from bezique_env.compiler.intrinsics import expand_bits
from bezique_env.compiler.jit import kernel
from bezique_env.core.layout import Array
from bezique_env.rules.actions import ACTION_COUNT, PASS

_CHUNK = 512  # views at a time, so that a network's activations stay in the cache


class Policy(bz.Agent):
    """An agent made from logits. A subclass writes `predict`, and inherits the rest.

    `evaluate`, `probabilities`, `distribution` and `values` take `Views`, and give a row for each;
    or one `View`, and give that row alone.

    Args:
        seed: Fixes the moves that are drawn.
        temperature: 0 plays the action with the highest logit. Above 0, an action is drawn from
            the softmax of the logits divided by it.

    Attributes:
        trained_on: The rules that it learned, if known. Playing others gives a warning.
        encoding: What it reads, as `bz.encoding` takes it. With `trained_on`, rules that give
            observations of another size are refused.
        reward: The kind of reward that `values` are in.
        recurrent: Whether it remembers its earlier decisions, so that a view alone does not fix
            its logits.
        path: The file that it came from, if any.

    Example:
        class LowestId(Policy):
            def predict(self, views):
                return np.tile(-np.arange(59.0), (len(views), 1))
    """

    name = "policy"
    temperature = 0.0
    trained_on: bz.Rules | None = None
    encoding: Any = None
    reward = "points"
    recurrent = False
    path: Path | None = None
    _accepted: frozenset[bz.Rules] = frozenset()

    def __init__(self, seed: int | None = None, temperature: float | None = None) -> None:
        if temperature is not None:
            self.temperature = checked_temperature(temperature)
        super().__init__(seed)

    def predict(self, views: bz.Views) -> Array | tuple[Array, Array]:
        """Logits [views, 59], or those and values [views]. Illegal actions' logits are ignored."""
        raise NotImplementedError

    def check_rules(self, rules: bz.Rules) -> None:
        if self.trained_on is None or rules == self.trained_on or rules in self._accepted:
            return
        self.check_encoding(rules)
        self._accepted |= {rules}
        if (trained := self.rules_learned(rules)) and trained != rules:
            message = f"{self.name} was trained on {trained.name}, not {rules.name}"
            warnings.warn(message, stacklevel=2)

    def rules_learned(self, rules: bz.Rules) -> bz.Rules | None:
        """Those on which the weights that play `rules` were trained, if known."""
        return self.trained_on

    def check_encoding(self, rules: bz.Rules) -> None:
        """Refuse rules under which the observations have another size than in training."""
        if self.encoding is None or (trained := self.trained_on) is None:
            return
        layout = bz.encoding(self.encoding, trained)
        if bz.encoding(self.encoding, rules).size != layout.size:
            whose = (
                trained.name if rules.players == trained.players else f"{trained.players} players"
            )
            raise bz.BeziqueError(
                f"{self.name} cannot play {rules.name}: it reads the {layout.name} of {whose}"
            )

    def act(self, views: bz.Views) -> Array:
        logits = self._choice_logits(views)
        if not self.temperature:
            return logits.argmax(axis=1)
        # The Gumbel-max trick. Every action takes a number from the stream, legal or not.
        uniform = self.rng.random((len(logits), ACTION_COUNT))
        scaled = _scaled(logits, self.temperature)
        possible = scaled > -np.inf
        scaled[possible] -= np.log(-np.log(1 - uniform[possible]))
        return scaled.argmax(axis=1)

    def evaluate(self, views: bz.Views | bz.View) -> tuple[Array, Array]:
        """Logits, minus infinity where illegal; and values, NaN if `predict` gives none."""
        many = _as_many(views)
        self.check_rules(many.rules)
        logits, values = self._predicted(many, _mask_of(many)[0])
        return _like(views, logits), _like(views, values)

    def probabilities(self, views: bz.Views | bz.View) -> Array:
        """The softmax of the logits, whatever the temperature."""
        logits = self._choice_logits(_as_many(views))
        return _like(views, _softmax(logits - logits.max(axis=1, keepdims=True)))

    def distribution(self, views: bz.Views | bz.View) -> Array:
        """The chance that `act` plays each action, at this policy's temperature."""
        logits = self._choice_logits(_as_many(views))
        if self.temperature:
            return _like(views, _softmax(_scaled(logits, self.temperature)))
        return _like(views, np.eye(ACTION_COUNT)[logits.argmax(axis=1)])

    def values(self, views: bz.Views | bz.View) -> Array:
        """The further reward that the viewing seat expects."""
        values = self.evaluate(views)[1]
        if np.isnan(values).any():
            raise bz.BeziqueError(f"{self.name} estimates no values")
        return values

    def _choice_logits(self, views: bz.Views) -> Array:
        """Masked logits, with no call to `predict` for a forced move."""
        self.check_rules(views.rules)
        mask, all_have_choice = _mask_of(views)
        if all_have_choice:
            return self._predicted(views, mask)[0]
        has_choice = mask.sum(axis=1) > 1
        logits = np.where(mask, np.float32(0), np.float32(-np.inf))
        if np.count_nonzero(has_choice):
            logits[has_choice] = self._predicted(views.select(has_choice), mask[has_choice])[0]
        return logits

    def _predicted(self, views: bz.Views, mask: Array) -> tuple[Array, Array]:
        count = len(mask)
        logits, values = np.empty(mask.shape, np.float32), np.empty(count, np.float32)
        for start in range(0, count, _CHUNK):
            part = slice(start, start + _CHUNK)
            some = views if count <= _CHUNK else views.select(part)
            found = self.predict(some)
            scores, estimates = found if isinstance(found, tuple) else (found, None)
            scores, size = np.asarray(scores), len(some)
            if scores.shape != (size, ACTION_COUNT):
                raise bz.BeziqueError(
                    f"{self.name} gave logits of shape {scores.shape} "
                    f"for {size} views, not {(size, ACTION_COUNT)}"
                )
            np.copyto(logits[part], scores, where=mask[part])
            values[part] = np.nan if estimates is None else np.asarray(estimates).reshape(size)
        if not _rule_out_illegal(mask, logits):
            raise bz.BeziqueError(f"{self.name} gave logits that are not finite")
        return logits, values


def checked_temperature(temperature: float) -> float:
    if not (isinstance(temperature, Real) and math.isfinite(temperature) and temperature >= 0):
        raise bz.BeziqueError(f"temperature must be 0 or more, not {temperature!r}")
    return float(temperature)


def _as_many(views: bz.Views | bz.View) -> bz.Views:
    return views.as_batch() if isinstance(views, bz.View) else views


def _like(views: bz.Views | bz.View, rows: Array) -> Array:
    return rows[0] if isinstance(views, bz.View) else rows


def _mask_of(views: bz.Views) -> tuple[Array, bool]:
    """The legal actions, and whether every view has more than one.

    A seat that is not to move is taken to pass, so that every row is a distribution.
    """
    mask = np.empty((len(views), ACTION_COUNT), np.bool_)
    return mask, _write_mask(views.records, mask)


# Kernels, since NumPy's reductions cost more than a small network does in a few games.
@kernel
def _write_mask(views: Array, mask: Array) -> bool:
    all_have_choice = True
    for row in range(len(views)):
        legal = views[row].legal
        expand_bits(mask, row * ACTION_COUNT, legal or 1 << PASS, ACTION_COUNT)
        all_have_choice &= legal & (legal - 1) != 0
    return all_have_choice


@kernel
def _rule_out_illegal(mask: Array, logits: Array) -> bool:
    """Give illegal actions minus infinity, and tell whether each row's highest logit is finite."""
    are_finite = True
    for row in range(len(mask)):
        has_best = False
        for action in range(ACTION_COUNT):
            logit = logits[row, action] if mask[row, action] else -math.inf
            logits[row, action] = logit
            has_best |= logit > -math.inf
            are_finite &= logit < math.inf  # which NaN is not
        are_finite &= has_best
    return are_finite


def _scaled(logits: Array, temperature: float) -> Array:
    """With the best at 0, so that no temperature can overflow it."""
    with np.errstate(over="ignore"):
        return (logits - logits.max(axis=1, keepdims=True)).astype(np.float64) / temperature


def _softmax(shifted: Array) -> Array:
    weights = np.exp(shifted)
    return weights / weights.sum(axis=1, keepdims=True)
