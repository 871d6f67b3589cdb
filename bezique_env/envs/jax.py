"""`BeziqueJaxEnv`: the game as pure functions in Pgx's shape, for `jit`, `vmap` and `scan`.

The functions call the engine's kernels on JAX's own buffers, so no rule is written here.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bezique_env.batch.stepping import start_games, step_or_stay
from bezique_env.core.layout import NONE, STATE, Array
from bezique_env.core.spec import spec_of
from bezique_env.errors import BeziqueError, one_of, require
from bezique_env.fixed import Fixed
from bezique_env.game import encodings
from bezique_env.game.game import EPISODES, Game
from bezique_env.game.rewards import REWARDS
from bezique_env.observations import planes
from bezique_env.observations.encodings import BuiltIn
from bezique_env.rules import Rules, RulesLike, as_rules
from bezique_env.rules.actions import ACTION_COUNT

require("jax", "jax")

import jax  # noqa: E402
import jax.numpy as jnp  # noqa: E402
from jax.experimental.buffer_callback import buffer_callback  # noqa: E402

__all__ = ["BeziqueJaxEnv", "State"]

_NO_PLANES = np.empty((0, 0), np.int8)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game, as a pytree. Under `vmap`, each array has the batch's axes in front.

    Attributes:
        current_player: The seat that must decide.
        observation: What that seat sees.
        legal_action_mask: [59]. Once the game is over, every action is allowed and ignored.
        rewards: [players], what each seat earned by the last move.
        terminated: Whether the last move ended the episode, or it had ended before.
        truncated: Always false, since every game ends.
    """

    current_player: jax.Array
    observation: jax.Array
    legal_action_mask: jax.Array
    rewards: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    _game: jax.Array  # the engine's state as bytes, hidden cards and all: not for a policy
    _rules: Rules = dataclasses.field(metadata={"static": True})

    def replace(self, **changes: Any) -> State:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)


class BeziqueJaxEnv:
    """Pure `init` and `step`, each for one game. Use `jax.vmap` for many.

    Args:
        rules: a `Rules`, a preset's name or a rules file.
        episode: `deal` or `match`.
        reward: `points` or `win`.
        encoding: a built-in encoding's name.
        auto_reset: whether a game that ends is dealt anew in the same step. Its `rewards` and
            `terminated` are then the old game's, and its other fields the new one's.
        via_host: whether to copy each state to the host and back, which a GPU needs. By default
            that is done unless JAX's default device is the CPU.
    """

    rules: Fixed[Rules] = Fixed()
    encoding: Fixed[BuiltIn] = Fixed()
    num_actions = ACTION_COUNT

    def __init__(
        self,
        rules: RulesLike = "two_player",
        *,
        episode: str = "deal",
        reward: str = "points",
        encoding: str = "planes",
        auto_reset: bool = False,
        via_host: bool | None = None,
    ) -> None:
        self.rules = rules = as_rules(rules)
        layout = None if callable(encoding) else encodings.encoding(encoding, rules)
        if callable(reward) or not isinstance(layout, BuiltIn):
            raise BeziqueError(
                "under JAX the reward and the encoding must be built-in ones: "
                "compute your own from the state's rewards and observation"
            )
        self.encoding, self._specs = layout, spec_of(rules)
        self.num_players, self.observation_shape = rules.players, (layout.size,)
        self._is_planes = layout == encodings.encoding("planes", rules, planes.VERSION)
        self._single_deal = one_of("episode", episode, EPISODES) == "deal"
        self._modes = one_of("reward", reward, REWARDS) == "points", bool(auto_reset)
        # What the kernel writes for each game: its state, and then the fields of `State`.
        self._outputs = [
            jax.ShapeDtypeStruct(shape, dtype)
            for shape, dtype in (
                ((STATE.itemsize,), np.uint8),
                ((), np.int32),
                ((layout.size,), layout.dtype),
                ((ACTION_COUNT,), np.bool_),
                ((rules.players,), np.float32),
                ((), np.bool_),
            )
        ]
        is_copied = jax.default_backend() != "cpu" if via_host is None else via_host
        wrapped = self._through_copies if is_copied else self._in_place
        self._init, self._step = wrapped(self._start, False), wrapped(self._move, True)

    def init(self, key: jax.Array) -> State:
        """A new game. With `jax.random.key(seed)` it has the deals of `Game(seed=seed)`."""
        words = jax.random.key_data(key)
        if words.ndim != 1:
            raise BeziqueError("init takes one key: use jax.vmap(env.init) for many")
        if words.shape != (2,):  # another generator than JAX's default
            words = jax.random.bits(key, (2,), np.uint32)
        return self._state(self._init(words))

    def step(self, state: State, action: jax.Array | int, key: jax.Array | None = None) -> State:
        """The state after a move. One that is illegal, or is no action at all, forfeits.

        `key` is ignored, since the key of `init` has fixed every shuffle.
        """
        if state._rules != self.rules:
            raise BeziqueError(f"the state is of {state._rules.name}, not {self.rules.name}")
        action = jnp.asarray(action)
        if action.ndim or state._game.shape != (STATE.itemsize,):
            raise BeziqueError("step takes one state and one action: use jax.vmap for many")
        if not jnp.issubdtype(action.dtype, jnp.integer):
            raise BeziqueError(f"an action is a whole number, not {action.dtype}")
        # Clipped first, so that a wide number cannot wrap round to a legal one.
        action = jnp.minimum(action, ACTION_COUNT)
        action = jnp.where(action < 0, ACTION_COUNT, action).astype(np.int32)
        return self._state(self._step(state._game, action))

    def game(self, state: State) -> Game:
        """A copy of one state as a `Game`, with the referee's sight. It cannot be traced."""
        return Game.from_states(state._rules, np.array(state._game).view(STATE))

    def _state(self, outputs: Sequence[jax.Array]) -> State:
        game, mover, observation, mask, rewards, over = outputs
        return State(
            mover, observation, mask, rewards, over, jnp.zeros_like(over), game, self.rules
        )

    def _in_place(self, work: Callable[..., None], keeps_state: bool) -> Callable[..., Any]:
        """XLA copies a state that is still wanted, and lets the kernel overwrite any other."""

        def call(context: object, outputs: Sequence[Any], *inputs: Any) -> None:
            work(np.asarray(inputs[-1]), *map(np.asarray, outputs))

        aliases = {0: 0} if keeps_state else {}
        return jax.jit(
            buffer_callback(
                call, self._outputs, vmap_method="broadcast_all", input_output_aliases=aliases
            )
        )

    def _through_copies(self, work: Callable[..., None], keeps_state: bool) -> Callable[..., Any]:
        def call(*inputs: Any) -> list[Array]:
            batch = inputs[0].shape[:-1]
            outputs = [np.empty((*batch, *one.shape), one.dtype) for one in self._outputs]
            if keeps_state:
                outputs[0][...] = inputs[0]
            work(np.asarray(inputs[-1]), *outputs)
            return outputs

        return jax.jit(partial(jax.pure_callback, call, self._outputs, vmap_method="broadcast_all"))

    def _start(self, words: Array, games: Array, *fields: Array) -> None:
        games.fill(0)
        high, low = words.reshape(-1, 2).astype(np.uint64).T
        keys = high << np.uint64(32) | low
        start_games(self._specs, games.reshape(-1).view(STATE), keys, self._single_deal)
        self._move(np.empty(0, np.int32), games, *fields)

    def _move(self, actions: Array, games: Array, *fields: Array) -> None:
        states, actions = games.reshape(-1).view(STATE), actions.reshape(-1).astype(np.int64)
        movers, observations, masks, rewards, over = (
            field.reshape(len(states), *form.shape)
            for field, form in zip(fields, self._outputs[1:], strict=True)
        )
        seen = observations if self._is_planes else _NO_PLANES
        step_or_stay(self._specs, states, actions, *self._modes, seen, masks, movers, rewards, over)
        if not self._is_planes:
            rows = np.arange(len(states))
            self.encoding.write_seats(
                self._specs, states, rows, np.full_like(rows, NONE), observations
            )
