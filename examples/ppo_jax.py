"""Self-play PPO wholly under `jit`, with two seeds under `vmap`. It uses no part of the trainer.

One small network rates each legal action from its row of the `compact` encoding.
"""

import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro

import agents
import bezique_env as bz
from bezique_env.envs.jax import BeziqueJaxEnv, State

SEEDS, GAMES, STEPS, MINIBATCHES, WIDTH = 2, 128, 64, 8, 32
RATE, LAMBDA, CLIP, ENTROPY = 0.01, 0.8, 0.2, 0.03
Params = dict[str, Any]

env = BeziqueJaxEnv("two_player", encoding="compact", auto_reset=True)
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


def new_params(key: jax.Array) -> Params:
    pieces = env.encoding.split(np.zeros(env.encoding.size))
    row, table = pieces["rows"].shape[-1], pieces["table"].shape[-1]
    shapes = {"row": (row, WIDTH), "table": (table, WIDTH), "mix": (WIDTH, WIDTH)}
    keys = jax.random.split(key, len(shapes))
    params = {
        name: jax.random.normal(one, shape) / shape[0] ** 0.5
        for one, (name, shape) in zip(keys, shapes.items(), strict=True)
    }
    return params | {name: jnp.zeros(WIDTH) for name in ("bias", "logit", "value")}


def forward(params: Params, observation: Any) -> tuple[Any, Any, Any]:
    """For each slot its action and its logit, and the view's value. It takes NumPy's arrays too."""
    pieces = env.encoding.split(observation)
    is_used = pieces["actions"] >= 0
    context = pieces["table"] @ params["table"] + params["bias"]
    hidden = (pieces["rows"] @ params["row"] + context[..., None, :]).clip(min=0)
    hidden = (hidden @ params["mix"]).clip(min=0)
    value = (hidden @ params["value"] * is_used).sum(-1) / is_used.sum(-1)
    return pieces["actions"].astype("int32"), hidden @ params["logit"] - 1e9 * ~is_used, value


def advantages_of(moves: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
    """A seat's return runs to its own next decision, through whatever it earns meanwhile.

    A decision whose seat has no later one in these steps is unfinished, and is given no weight.
    """

    def earlier(later: tuple[jax.Array, jax.Array], move: dict[str, jax.Array]) -> tuple[Any, Any]:
        to_come, is_known = later  # [games, seats]
        ends, is_mover = move["done"][:, None], jax.nn.one_hot(move["seat"], 2, dtype=bool)
        to_come, is_known = move["rewards"] + to_come * ~ends, is_known | ends
        value, known = move["value"], (is_known & is_mover).any(1)
        advantage = ((to_come * is_mover).sum(1) - value) * known
        to_come = jnp.where(is_mover, (value + LAMBDA * advantage)[:, None], to_come)
        return (to_come, is_known | is_mover), (advantage, known)

    nothing = jnp.zeros(moves["rewards"].shape[1:])
    return jax.lax.scan(earlier, (nothing, nothing.astype(bool)), moves, reverse=True)[1]


def loss(params: Params, batch: dict[str, jax.Array], left: jax.Array) -> jax.Array:
    _, logits, value = forward(params, batch["observation"])
    log_policy = jax.nn.log_softmax(logits)
    chosen = jnp.take_along_axis(log_policy, batch["slot"][:, None], 1)[:, 0]
    ratio, advantage = jnp.exp(chosen - batch["log_probability"]), batch["advantage"]
    scaled = advantage / (advantage.std() + 1e-8)
    gain = jnp.minimum(ratio * scaled, ratio.clip(1 - CLIP, 1 + CLIP) * scaled)
    entropy = -(jnp.exp(log_policy) * log_policy).sum(1)
    error = value - batch["value"] - advantage
    return ((error**2 - gain - ENTROPY * left * entropy) * batch["known"]).mean()


def update(carried: tuple[Any, ...], left: jax.Array) -> tuple[Any, ...]:
    """Play some steps, and make one pass over them. `left` is the share of the budget to come."""
    params, moments, state, key = carried
    key, playing, shuffling = jax.random.split(key, 3)

    def play(state: State, key: jax.Array) -> tuple[State, dict[str, jax.Array]]:
        actions, logits, value = forward(params, state.observation)
        games, slot = jnp.arange(GAMES), jax.random.categorical(key, logits)
        after = jax.vmap(env.step)(state, actions[games, slot])
        move = {"observation": state.observation, "seat": state.current_player, "slot": slot}
        move |= {"log_probability": jax.nn.log_softmax(logits)[games, slot], "value": value}
        return after, move | {"rewards": after.rewards, "done": after.terminated}

    def learn(learner: tuple[Params, Any], rows: jax.Array) -> tuple[tuple[Params, Any], None]:
        batch = jax.tree.map(lambda column: column[rows], flat)
        steps, moments = optimizer.update(jax.grad(loss)(learner[0], batch, left), learner[1])
        return (
            jax.tree.map(lambda x, step: x - RATE * left * step, learner[0], steps),
            moments,
        ), None

    state, moves = jax.lax.scan(play, state, jax.random.split(playing, STEPS))
    moves["advantage"], moves["known"] = advantages_of(moves)
    flat = jax.tree.map(lambda column: column.reshape(-1, *column.shape[2:]), moves)
    order = jax.random.permutation(shuffling, STEPS * GAMES).reshape(MINIBATCHES, -1)
    return *jax.lax.scan(learn, (params, moments), order)[0], state, key


def start(key: jax.Array) -> tuple[Any, ...]:
    key, weights, deals = jax.random.split(key, 3)
    params = new_params(weights)
    return params, optimizer.init(params), jax.vmap(env.init)(jax.random.split(deals, GAMES)), key


class Player(bz.Agent):
    def __init__(self, params: Params) -> None:
        super().__init__()
        self.params = params

    def act(self, views: bz.Views) -> np.ndarray:
        actions, logits, _ = forward(self.params, views.encode("compact"))
        return actions[np.arange(len(views)), logits.argmax(1)]


def main(minutes: float = 2, deals: int = 2000) -> None:
    """Train both seeds within some CPU-minutes in all, then play `deals` against each bot."""
    started = time.process_time()
    carried = jax.jit(jax.vmap(start))(jax.random.split(jax.random.key(0), SEEDS))
    updated = jax.jit(jax.vmap(update, (0, None)), donate_argnums=0)
    while (left := 1 - (time.process_time() - started) / 60 / minutes) > 0:
        carried = jax.block_until_ready(updated(carried, left))
    players = {
        f"seed {seed}": Player({name: np.array(one[seed]) for name, one in carried[0].items()})
        for seed in range(SEEDS)
    }
    # These players remember nothing, so they need no processes of their own.
    bots = ["greedy", "heuristic"]
    print(agents.evaluate(players, against=bots, deals=deals, sealed=False, time_limit=None))


if __name__ == "__main__":
    tyro.cli(main)
