"""What a release offered, read off whichever tree is imported.

To pin a release, bring the lists below up to date, and run this file with that release first on
the path: `PYTHONPATH=path/to/release python tests/release/pinning.py > release_N.json`.
"""

import contextlib
import dataclasses
import hashlib
import importlib
import inspect
import io
import json
import random
import re
from pathlib import PurePath

import numpy as np

import agents
import bezique_env as bz
from agents import cli
from agents.cli.train import TrainFlags
from agents.training.config import Config

PRESETS = (
    *("two_player", "three_player", "partnership", "classic", "rubicon", "six_pack", "mini"),
    *(f"four_pack:players={players}" for players in (2, 3, 4)),
    "midi",
)
MODULES = (
    *("bezique_env", "bezique_env.records", "bezique_env.render", "bezique_env.envs"),
    *("bezique_env.envs.sb3", "bezique_env.envs.openspiel", "agents", "agents.exact"),
    *("agents.arena", "agents.arena.duel", "agents.sb3.export", "agents.sb3.loading"),
    *("agents.sb3.policy", "agents.sb3.training", "bezique_env.rules", "bezique_env.envs.rllib"),
    *("agents.policy", "agents.policy.networks", "agents.training", "agents.experiments"),
    *("agents.analysis", "agents.analysis.suite", "agents.export"),
    *("agents.rllib", "agents.openspiel"),
    *("agents.benchmark", "agents.language", "bezique_env.language"),
)
# Offered by the docs, the notebooks or the registered ids, though in no `__all__`.
OTHER_NAMES = (
    *("agents.bots.greedy:Greedy", "agents.bots.heuristic:Heuristic"),
    *("agents.search.expert:Expert", "agents.search.champion:Champion"),
    *("agents.policy.pretrained:Pretrained", "bezique_env.agent:RandomAgent"),
    "agents.arena.estimates:t_quantile",
    *("bezique_env.envs.single:BeziqueEnv", "bezique_env.envs.vector:BeziqueVectorEnv"),
    *("bezique_env.envs.aec:BeziqueAECEnv", "bezique_env.envs.parallel:BeziqueParallelEnv"),
    *("bezique_env.envs.gymnasium:BeziqueEnv", "bezique_env.envs.gymnasium:BeziqueVectorEnv"),
    *("bezique_env.envs.pettingzoo:AllSeats", "bezique_env.observations.arrays:ViewArrays"),
    *("agents.cli:main", "agents.search.fit_beliefs:main", "agents.training.shipped:main"),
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


def resolve(name):
    module, _, path = name.partition(":")
    found = importlib.import_module(module)
    for part in path.split("."):
        found = getattr(found, part)
    return found


def offered_names():
    listed = [f"{m}:{name}" for m in MODULES for name in importlib.import_module(m).__all__]
    for name in (*listed, *OTHER_NAMES):
        yield name
        if isinstance(found := resolve(name), type):
            ours = [c for c in found.__mro__ if c.__module__.startswith(("bezique_env", "agents"))]
            members = {member for base in ours for member in vars(base) if member[0] != "_"}
            yield from (f"{name}.{member}" for member in sorted(members))


def arguments(found):
    """Such as `rules seed=None * episode='match'`; None for what is not called."""
    try:
        signature = inspect.signature(found)
    except (TypeError, ValueError):
        return None
    words = []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        # A function or a class is known by its name, wherever it lives.
        default = re.sub(r"<(?:function|class) '?(?:\w+\.)*(\w+)[^>]*>", r"\1", default)
        default = default.replace("WindowsPath", "PosixPath")
        words.append(stars + parameter.name + default.replace(" ", ""))
    return " ".join(words)


def _spelled(default):
    return default.as_posix() if isinstance(default, PurePath) else str(default)


def training_settings():
    """The keywords of `agents.train` and of each algorithm, which no signature shows."""
    fields = *dataclasses.fields(TrainFlags), *dataclasses.fields(Config)
    found = {"train": {field.name: field.default for field in fields}}
    for name in ("ppo", "mmd", "dmc", "nfsp"):
        algorithm = resolve(f"agents.training:{name.upper()}")
        found |= {name: algorithm().settings(), f"{name}.gentle": algorithm.gentle}
    return {
        f"{owner}.{name}": None if default is dataclasses.MISSING else _spelled(default)
        for owner, defaults in found.items()
        for name, default in defaults.items()
    }


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as shown, contextlib.suppress(SystemExit):
        cli.main([command, "--help"])
    return " ".join(sorted(set(re.findall(r"--[a-z][a-z0-9-]*[a-z0-9]", shown.getvalue()))))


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
        "names": {name: arguments(resolve(name)) for name in offered_names()},
        "flags": {command: flags(command) for command in cli.COMMANDS},
        "settings": training_settings(),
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
