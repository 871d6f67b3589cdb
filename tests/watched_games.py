"""Games for the tests of rendering, replays and play."""

import numpy as np

import bezique_env as bz
from bezique_env.records import Record
from bezique_env.render.story import each_frame

MARKUP = ["</script><img src=x onerror=hacked=1>", "[red]$title{{7*7}}\x1b[2J:smile:"]


def wander(game, moves=10**6, seed=0):
    """Play at random, `pass` included."""
    rng = np.random.default_rng(seed)
    for _ in range(moves):
        if game.over:
            break
        game.play(rng.choice(game.legal()))
    return game


def recorded(rules="two_player", players=None, episode="deal", seed=1):
    return Record.from_game(wander(bz.Game(rules, seed, episode=episode)), players)


class FavoursTheLast(bz.Agent):
    """A policy that gives 70% to its last legal action, and expects 25 points."""

    name, reward = "<i>last</i>", "points"

    def probabilities(self, views):
        mask = views.mask[0]
        chances = 0.3 * mask / mask.sum()
        chances[np.flatnonzero(mask)[-1]] += 0.7
        return chances[None]

    def values(self, views):
        return np.full(len(views), 0.25)


def frames_of(record, seat=None):
    return list(each_frame(record, seat))
