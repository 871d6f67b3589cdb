import json
from pathlib import Path

import strategy

TABLE = {"scale": 1}
TABLE["bonus"] = 0


class Bot:
    def choose(self, view):
        place = json.loads(Path("place.json").read_text())
        return view.legal[(place + strategy.STEP) % len(view.legal)]


def reward(move):
    return move.points * TABLE["scale"]


def one(policy, rules):
    return 1


def several(policy, rules):
    return {"two": 2, "three": 3}
