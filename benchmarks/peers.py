"""One peer, timed on request. It runs in the peers' environment, so no peer imports ours.

`python peers.py NAME` warms up and prints the versions in use. Then, for each number of seconds
that it reads, it prints the decisions per second. A decision includes a random legal action, the
step, the next player's legal actions and observation, and any restart.
"""

import json
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

Work = Callable[[], int]

PGX_BATCH, JAX_BATCH = 4096, 1024
_PGX_STEPS = 16


def _random_actions(key: Any, mask: Any) -> Any:
    """Uniform, by halving each mask's bits. Pgx's own chooser draws a number for every action."""
    import jax
    import jax.numpy as jnp

    parts = [mask[:, start : start + 32].astype("uint32") for start in (0, 32)]
    low, high = ((one << jnp.arange(one.shape[1], dtype="uint32")).sum(axis=1) for one in parts)
    count = (jnp.bitwise_count(low) + jnp.bitwise_count(high)).astype("int32")
    skipped, action = (jax.random.uniform(key, count.shape) * count).astype("int32"), 0 * count
    for width in (width for width in (32, 16, 8, 4, 2, 1) if width < mask.shape[1]):
        if width < 32:
            low, high = low & ((1 << width) - 1), low >> width
        lower = jnp.bitwise_count(low).astype("int32")
        is_above = skipped >= lower
        skipped, action = skipped - is_above * lower, action + is_above * width
        low = jnp.where(is_above, high, low)
    return action


def scanned(init: Any, step: Any, games: int) -> Work:
    """Any environment of Pgx's shape whose `step` restarts its games, in a jitted `scan`."""
    import jax

    def advance(state: Any, key: Any) -> tuple[Any, Any]:
        action_key, step_key = jax.random.split(key)
        actions = _random_actions(action_key, state.legal_action_mask)
        state = jax.vmap(step)(state, actions, jax.random.split(step_key, games))
        # Returned, or the compiler would leave out the observations.
        return state, (state.observation, state.legal_action_mask, state.rewards)

    @jax.jit
    def rollout(state: Any, key: Any) -> tuple[Any, ...]:
        keys = jax.random.split(key, _PGX_STEPS + 1)
        return keys[0], *jax.lax.scan(advance, state, keys[1:])

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(init))(jax.random.split(key, games))

    def work() -> int:
        nonlocal state, key
        key, state, _ = jax.block_until_ready(rollout(state, key))
        return games * _PGX_STEPS

    return work


def pgx_game(name: str, games: int) -> Work:
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    return scanned(env.init, auto_reset(env.step, env.init), games)


def bezique_jax() -> Work:
    """This one runs in the project's own environment."""
    from bezique_env.envs.jax import BeziqueJaxEnv

    env = BeziqueJaxEnv(auto_reset=True)
    return scanned(env.init, env.step, JAX_BATCH)


def envpool_leduc() -> Work:
    import envpool
    import numpy as np

    envs = envpool.make_gymnasium("LeducHoldem-v1", num_envs=JAX_BATCH, num_threads=1, seed=0)
    info, rng, ended = envs.reset()[1], np.random.default_rng(0), 0

    def work() -> int:
        nonlocal info, ended
        mask, decisions = info["legal_action_mask"], JAX_BATCH - ended  # the rest only restart
        _, _, terminated, _, info = envs.step((mask * rng.random(mask.shape)).argmax(axis=1))
        ended = int(terminated.sum())
        return decisions

    return work


def open_spiel(name: str) -> Work:
    import pyspiel
    from open_spiel.python.observation import make_observation

    game, choose = pyspiel.load_game(name), random.Random(0).choice
    # An observer fills one array in place, which is far faster than asking for a list.
    observer = make_observation(game)

    def work() -> int:
        state, decisions = game.new_initial_state(), 0
        while not state.is_terminal():
            if not state.is_chance_node():
                observer.set_from(state, state.current_player())
                decisions += 1
            # Chance's legal actions will do, since its weights do not change the cost.
            state.apply_action(choose(state.legal_actions()))
        return decisions

    return work


def rlcard_gin_rummy() -> Work:
    import rlcard

    env, choose = rlcard.make("gin-rummy", config={"seed": 0}), random.Random(0).choice

    def work() -> int:
        (state, _), decisions = env.reset(), 0
        while not env.is_over():
            state, _ = env.step(choose(list(state["legal_actions"])))
            decisions += 1
        return decisions

    return work


def pettingzoo_holdem() -> Work:
    from pettingzoo.classic import texas_holdem_v4

    env, choose = texas_holdem_v4.env(), random.Random(0).choice
    env.reset(seed=0)

    def work() -> int:
        env.reset()
        decisions = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(choose(observation["action_mask"].nonzero()[0].tolist()))
                decisions += 1
        return decisions

    return work


PGX, HOLDEM = "Pgx Leduc hold'em", "PettingZoo texas_holdem"
MAHJONG, GIN_RUMMY, JAX = "Pgx Sparrow Mahjong", "OpenSpiel gin rummy", "Bezique under JAX"
PEERS: dict[str, tuple[Callable[[], Work], tuple[str, ...]]] = {
    PGX: (partial(pgx_game, "leduc_holdem", PGX_BATCH), ("pgx", "jax")),
    MAHJONG: (partial(pgx_game, "sparrow_mahjong", JAX_BATCH), ("pgx", "jax")),
    "EnvPool Leduc hold'em": (envpool_leduc, ("envpool",)),
    "OpenSpiel Skat": (partial(open_spiel, "skat"), ("open_spiel",)),
    GIN_RUMMY: (partial(open_spiel, "gin_rummy"), ("open_spiel",)),
    "RLCard gin rummy": (rlcard_gin_rummy, ("rlcard",)),
    HOLDEM: (pettingzoo_holdem, ("pettingzoo",)),
}


def serve(name: str) -> None:
    replies, sys.stdout = sys.stdout, sys.stderr  # some peers print a greeting
    make, packages = (bezique_jax, ()) if name == JAX else PEERS[name]
    work = make()
    work()
    work()
    print(json.dumps({package: version(package) for package in packages}), file=replies, flush=True)
    for seconds in map(float, sys.stdin):
        start, decisions = time.perf_counter(), work()
        while (elapsed := time.perf_counter() - start) < seconds:
            decisions += work()
        print(decisions / elapsed, file=replies, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
