"""`BeziqueJaxEnv`: move by move against `Game`, and under each of JAX's transformations."""

import importlib.util
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bezique_env as bz
from benchmarks.peers import _random_actions
from bezique_env.envs.jax import BeziqueJaxEnv
from bezique_env.rules.presets import PRESETS

ENCODINGS = ("planes", "compact", "history", "features")


@pytest.fixture(params=[False, True])
def via_host(request):
    """Each route. Only on the CPU can the kernels work in place, even where JAX has a GPU."""
    with jax.default_device(None if request.param else jax.devices("cpu")[0]):
        yield request.param


def same(one, other):
    return all(jax.tree.leaves(jax.tree.map(np.array_equal, one, other)))


def keys(count):
    return jax.vmap(jax.random.key)(jnp.arange(count))


@pytest.mark.parametrize(
    ("rules", "settings"),
    [
        *((name, {"encoding": ENCODINGS[n % 4]}) for n, name in enumerate(PRESETS)),
        *(("two_player", {"encoding": name, "via_host": True}) for name in ENCODINGS),
        ("two_player:target=300", {"episode": "match", "reward": "win"}),
    ],
)
def test_it_agrees_with_a_game_at_every_move(rules, settings):
    env, rng = BeziqueJaxEnv(rules, **settings), np.random.default_rng(0)
    game = bz.Game(rules, seed=7, episode=settings.get("episode", "deal"))
    state, step = env.init(jax.random.PRNGKey(7)), jax.jit(env.step)
    while not game.over:
        view = game.view(game.to_move)
        assert (state.current_player, state.terminated, state.truncated) == (
            view.seat,
            False,
            False,
        )
        assert np.array_equal(state.observation, view.encode(env.encoding))
        assert np.array_equal(state.legal_action_mask, view.mask)
        action = rng.choice(np.flatnonzero(view.mask))
        state, (due, _) = step(state, action), game.step(action, settings.get("reward", "points"))
        np.testing.assert_allclose(state.rewards, due, rtol=1e-6)
    assert state.terminated and env.game(state).scores == game.scores
    later = step(state, 0)
    assert same(later, state.replace(rewards=0 * state.rewards)) and later.legal_action_mask.all()


def test_a_scan_under_nested_vmaps_restarts_games_as_a_batch_would(via_host):
    env = BeziqueJaxEnv("mini", auto_reset=True, via_host=via_host)

    def episodes(key):
        def move(state, _):
            state = env.step(state, state.legal_action_mask.argmax(), key)
            return state, (state.observation, state.rewards, state.terminated)

        return jax.lax.scan(move, env.init(key), length=40)[1]

    found = jax.jit(jax.vmap(jax.vmap(episodes)))(keys(6).reshape(2, 3))
    for seed in range(6):
        batch = bz.Batch("mini", 1, seed, reward="points")
        step = batch.reset()
        for ours in zip(*(np.asarray(column)[divmod(seed, 3)] for column in found), strict=True):
            step = batch.step(step.mask.argmax(axis=1))
            assert same(ours, (step.observation[0], step.rewards[0], step.done[0]))
    assert found[2].sum() > 18


def test_a_state_that_is_kept_can_be_stepped_again(via_host):
    env = BeziqueJaxEnv(via_host=via_host)
    state = env.init(jax.random.key(0))
    kept, legal = jax.tree.map(np.array, state), np.flatnonzero(state.legal_action_mask)
    children = jax.jit(jax.vmap(env.step, (None, 0)))(state, legal)
    twice = jax.jit(lambda state: (env.step(state, legal[0]), env.step(state, legal[1]), state))
    for number, child in enumerate(twice(state)[:2]):
        assert same(child, jax.tree.map(lambda leaf, n=number: leaf[n], children))
        assert same(child, env.step(state, legal[number]))
    assert same(state, kept) and same(twice(state)[2], kept)


@pytest.mark.parametrize("action", [58, 59, -1, -(2**31), 2**31 - 1, np.uint32(2**32 - 1), 64])
def test_an_action_that_is_illegal_or_none_forfeits(action, via_host):
    env = BeziqueJaxEnv(reward="win", via_host=via_host)
    state = jax.vmap(env.init)(keys(8))
    after = jax.vmap(env.step, (0, None))(state, action)
    assert after.terminated.all()
    assert np.array_equal(after.rewards, 1 - 2 * np.eye(2)[state.current_player])


def test_a_wide_number_does_not_wrap_round_to_a_legal_action():
    with jax.enable_x64():
        env = BeziqueJaxEnv()
        state = env.init(jax.random.key(0))
        assert env.step(state, 2**32 + int(state.legal_action_mask.argmax())).terminated


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("rules", ["two_player", "partnership", "rubicon"])
def test_nothing_that_a_policy_reads_depends_on_the_hidden_cards(rules, encoding):
    env, compared = BeziqueJaxEnv(rules, encoding=encoding), 0
    state, step = env.init(jax.random.key(1)), jax.jit(env.step)
    for number in range(40):
        mover, action = int(state.current_player), int(state.legal_action_mask.argmax())
        # Another world that this mover's follower cannot tell from the real one.
        game, after = env.game(state), step(state, action)
        watcher = int(after.current_player)
        world = game.view(watcher).sample(number)
        if game.phase == "play" and not game.trick and bz.ACTIONS[action] in world.legal():
            other = step(state.replace(_game=world.states.view(np.uint8)), action)
            assert same(other.replace(_game=after._game), after)
            compared += world.hand(mover) != game.hand(mover)
        state = after
    assert compared


def test_misuse_is_named():
    env = BeziqueJaxEnv("mini")
    state = env.init(jax.random.key(0, impl="rbg"))
    for call, cause in [
        (lambda: env.init(keys(2)), "vmap"),
        (lambda: env.step(state, jnp.zeros(2, int)), "vmap"),
        (lambda: env.step(state, 1.0), "whole number"),
        (lambda: BeziqueJaxEnv("midi").step(state, 0), "state is of mini, not midi"),
        (lambda: BeziqueJaxEnv(reward=lambda move: move.win), "built-in"),
        (lambda: BeziqueJaxEnv(encoding="state"), "built-in"),
    ]:
        with pytest.raises(bz.BeziqueError, match=cause):
            call()


@pytest.mark.parametrize("library", ["jax", "torch"])
def test_the_examples_give_each_seat_its_own_returns(library):
    file = Path(__file__).parents[2] / f"examples/ppo_{library}.py"
    spec = importlib.util.spec_from_file_location(file.stem, file)
    spec.loader.exec_module(example := importlib.util.module_from_spec(spec))
    rng, steps = np.random.default_rng(0), 30
    moves = {"seat": rng.integers(2, size=(steps, 4)), "done": rng.random((steps, 4)) < 0.15}
    moves |= {"value": rng.random((steps, 4), "f"), "rewards": rng.random((steps, 4, 2), "f")}

    def due(step, game):
        seat, earned = moves["seat"][step, game], -moves["value"][step, game]
        for later in range(step, steps):
            if later > step and moves["seat"][later, game] == seat:
                return (
                    earned + moves["value"][later, game] + example.LAMBDA * (due(later, game) or 0)
                )
            earned += moves["rewards"][later, game, seat]
            if moves["done"][later, game]:
                return earned
        return None

    convert = jnp.asarray if library == "jax" else example.torch.from_numpy
    found, known = example.advantages_of({key: convert(one) for key, one in moves.items()})
    for place in np.ndindex(steps, 4):
        assert bool(known[place]) == (due(*place) is not None)
        assert float(found[place]) == pytest.approx(due(*place) or 0, abs=1e-5)


@pytest.mark.parametrize("size", [3, 11, 59])
def test_the_benchmark_chooses_evenly_among_the_legal_actions(size):
    mask = np.isin(np.arange(size), [0, 2, 10, 31, 32, 58])
    chosen = _random_actions(jax.random.key(0), jnp.tile(mask, (6000, 1)))
    shares = np.bincount(chosen, minlength=size) / 6000
    assert np.array_equal(shares > 0, mask) and np.allclose(shares, mask / mask.sum(), atol=0.025)
