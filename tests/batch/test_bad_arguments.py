"""No argument, however wrong, gets as far as Numba: kernels trust what they are given."""

import gymnasium as gym
import numpy as np
import pytest
from numba.core import event
from numba.core.errors import NumbaError

import agents
import bezique_env as bz

ODD = [
    *(None, True, 2, -1, 10**30, 0.5, "a", b"a", object(), {}, {0}, [[0], [1]], [0, [1]], [None]),
    *([0.0, 1.0], (0, 1), np.int64(1), np.array(1), np.zeros((1, 1), int), np.ones((2, 2), bool)),
    *([9, 99], np.array([0, 1], ">i8"), np.array([0, 1], object), np.ma.array([0, 1])),
    *(np.arange(2, dtype=np.uint64), np.ma.zeros((2, bz.encoding().size), np.int8)),
]


def games():
    array = bz.GameArray("two_player", 2, seed=0, illegal="penalize")
    array.restart()
    return array


def batch():
    started = bz.Batch("two_player", 2, seed=0, illegal="penalize")
    started.reset()
    return started


def views():
    return games().views()


def used(given):
    """Views and games call their kernels only when they are used."""
    if isinstance(given, bz.Views):
        return given.mask, given.observation, agents.load("greedy").act(given)
    return given.view(0).observation if isinstance(given, bz.Game) else given.observation


def vector(**options):
    envs = gym.make_vec("Bezique-v0", 2)
    envs.reset(seed=0, options=options)
    return envs


def remade(**changes):
    parts = vars(views())
    return bz.Views(**parts | changes)


RULES, GREEDY, BOTH = bz.Rules(), [agents.load("greedy")], np.arange(2)
# Each call, and a good argument for it.
CALLS = {
    "select": (lambda x: used(views().select(x)), [1]),
    "index": (lambda x: used(views()[x]), 1),
    "concatenate": (lambda x: used(bz.Views.concatenate([views(), x])), views()),
    "from_records": (lambda x: used(bz.Views.from_records(RULES, x)), views().records),
    "records": (lambda x: used(remade(records=x)), views().records),
    "specs": (lambda x: used(remade(specs=x)), views().specs),
    "sample": (lambda x: used(views()[0].sample(x)), 1),
    "from_states": (lambda x: used(bz.Game.from_states(RULES, x)), bz.Game().states),
    "play": (lambda x: bz.Game(seed=0).step(x, illegal="penalize"), 1),
    "view": (lambda x: used(bz.Game().view(x)), 1),
    "state": (lambda x: bz.Game().state(x), 1),
    "resign": (lambda x: bz.Game().forfeit(x), 1),
    "dealer": (lambda x: bz.Game(dealer=x), 1),
    "leader": (lambda x: bz.Game.from_position(RULES, [["AS"], ["KS"]], trump="S", leader=x), 1),
    "reseed": (lambda x: games().reseed(0, x), 1),
    "reseed_rows": (lambda x: games().reseed_rows(None, x), [1, 2]),
    "restart": (lambda x: games().restart(x), [1]),
    "advance rows": (lambda x: games().advance(x, [0, 0]), [0, 1]),
    "advance actions": (lambda x: games().advance(None, x), [0, 1]),
    "rewards": (lambda x: games().rewards("win", x), [1]),
    "forfeit": (lambda x: games().forfeit(x, 0), 1),
    "views rows": (lambda x: used(games().views(x)), [1]),
    "views seats": (lambda x: used(games().views(None, x)), 1),
    "masks": (lambda x: games().masks(None, x), 1),
    "encode": (lambda x: games().encode("planes", out=x), None),
    "privileged": (lambda x: games().privileged(x), 1),
    "turns seating": (lambda x: next(bz.turns(games(), GREEDY, x)), [0, 0]),
    "turns rows": (lambda x: next(bz.turns(games(), GREEDY, None, x), None), [0]),
    "turns forced": (lambda x: next(bz.turns(games(), GREEDY, forced=x)), False),
    "step": (lambda x: batch().step(x), [0, 1]),
    "step out": (lambda x: batch().step([0, 1], out=x), None),
    "vector step": (lambda x: vector().step(x), [0, 1]),
    "vector seat": (lambda x: vector(seat=x), 1),
    "vector reset": (lambda x: vector().reset(options={"reset_mask": x}), [0, 1]),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_odd_argument_is_refused_or_converted_before_any_kernel(name):
    call, good = CALLS[name]
    call(good)
    for odd in ODD:
        with event.install_recorder("numba:compile") as compiled:
            try:
                call(odd)
            except NumbaError:
                pytest.fail(f"{odd!r} reached a kernel")
            except (ValueError, IndexError, TypeError):  # ours, or Python's for an index
                pass
        assert compiled.buffer == [], odd


@pytest.mark.parametrize("which", [1, np.argwhere([True, True]), None])
def test_select_says_what_it_takes(which):
    with pytest.raises(bz.BeziqueError, match=r"views\[i\].*flatnonzero"):
        views().select(which)


def test_select_takes_what_numpy_gives_for_a_mask():
    mask = np.array([False, True])
    for which in (mask, np.nonzero(mask), np.flatnonzero(mask), [-1], slice(1, None)):
        assert views().select(which).rows.tolist() == [1]


def test_a_game_from_states_that_cannot_be_written_plays_on_a_copy():
    states = bz.Game(seed=0).states
    frozen = np.frombuffer(states.tobytes(), states.dtype)
    game = bz.Game.from_states(RULES, frozen)
    game.play(game.legal()[0])
    assert frozen.tobytes() == states.tobytes() != game.states.tobytes()
