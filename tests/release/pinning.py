"""The numbers on which stored files depend, read off whichever tree is imported.

To pin a release, run this file with that release first on the path:
`PYTHONPATH=path/to/release python tests/release/pinning.py > release_N.json`.
"""

import hashlib
import json
import random

import numpy as np

import agents
import bezique_env as bz

PRESETS = (
    *("two_player", "three_player", "partnership", "classic", "rubicon", "six_pack", "mini"),
    *(f"four_pack:players={players}" for players in (2, 3, 4)),
    "midi",
)
FLOAT_ENCODINGS = ("features", "compact", "history")
# Search is slow, so it is asked in fewer games, and at one position in so many.
AGENTS = {
    "random": (PRESETS, 1),
    "greedy": (PRESETS, 1),
    "heuristic": (PRESETS, 1),
    "pretrained": (PRESETS, 1),
    "expert": (("two_player", "partnership", "rubicon", "mini"), 3),
    "champion": (("two_player", "three_player", "mini"), 4),
}


def views(rules):
    """The mover's view at each move of a deal in which combinations pile up, and one more."""
    game, rng, seen = bz.Game(rules, 7, episode="deal"), random.Random(rules), []
    while not game.over:
        seen.append(game.view(game.to_move))
        legal = game.legal()
        liked = [name for name in legal if name[0] in "987" or len(name) > 4]
        game.play(rng.choice(liked if liked and rng.random() < 0.8 else legal))
    return [*seen, game.view(0)]


def planes_digest(rules):
    data = b"".join(view.encode("planes").tobytes() for view in views(rules))
    return hashlib.sha256(data).hexdigest()[:16]


def sums(encoding, rules):
    """A weighted sum of each view's numbers: unlike a digest, it lets rounding pass."""
    encoded = np.array([view.encode(encoding) for view in views(rules)], np.float64)
    return (encoded @ np.cos(np.arange(encoded.shape[1]) ** 2.0)).round(4).tolist()


def moves(agent, rules, every):
    return " ".join(agent.choose(view) for view in views(rules)[:-1:every])


def late_moves(champion):
    """Its moves in the last rounds of some deals between bots, which is where it searches."""
    seen = []
    for seed in range(16):
        game = bz.Game("two_player", seed, episode="deal")
        bots = agents.load("heuristic"), agents.load(("heuristic", "greedy")[seed % 2])
        while not game.over:
            view = game.view(game.to_move)
            if game.stock_size <= 18 and view.seat == 0 and len(view.legal) > 1:
                seen.append(view)
            game.play(bots[view.seat].choose(view))
    return " ".join(bz.ACTIONS[action] for action in champion.act(bz.Views.concatenate(seen)))


def pins():
    return {
        "actions": " ".join(bz.ACTIONS),
        "planes": {rules: planes_digest(rules) for rules in PRESETS},
        **{
            encoding: {rules: " ".join(map(str, sums(encoding, rules))) for rules in PRESETS}
            for encoding in FLOAT_ENCODINGS
        },
        "late_moves": late_moves(agents.load("champion", seed=0, worlds=48)),
        "versions": {name: agents.load(name).version for name in AGENTS},
        "moves": {
            name: {rules: moves(agents.load(name, seed=0), rules, every) for rules in presets}
            for name, (presets, every) in AGENTS.items()
        },
    }


if __name__ == "__main__":
    print(json.dumps(pins(), indent=1))
