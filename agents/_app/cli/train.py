"""`bezique train`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

import agents
from agents._app.cli.flags import read_known_flags
from agents.training.config import Config, overridden, read_settings
from agents.training.setting_types import literal
from bezique_env import BeziqueError
from bezique_env.errors import require
from bezique_env.rules import as_rules

_OF_THE_COMMAND = {"config", "resume", "allow_changes", "sb3"}
_SHARED_WITH_SB3 = ("out", "minutes", "steps", "seed", "episode", "reward", "device")
_Keywords = Annotated[tuple[str, ...], tyro.conf.arg(metavar="KEY=VALUE ...")]


@dataclass(frozen=True, kw_only=True)
class TrainFlags(Config):
    """Train a policy by self-play, and save it in a run folder.

    Every setting of the algorithm is a flag, even one that is not listed here.

    Example: bezique train --minutes 2 --out runs/first
    """

    network_args: _Keywords = ()  # type: ignore[assignment]
    """Keyword arguments for your own network's class, such as layers=2."""
    algorithm_args: _Keywords = ()  # type: ignore[assignment]
    """Another way to give settings of the algorithm, such as beta=0.1."""
    games: int | None = None
    """The number of episodes that each process plays for one update. By default it is 768 for ppo
    and 512 for the other algorithms."""
    minibatch: int | None = None
    """The number of decisions that each process takes for one gradient step. By default it is 4096
    for ppo and 2048 for the other algorithms."""
    epochs: int | None = None
    """The number of passes over the decisions of each update. The default is 1."""
    learning_rate: float | None = None
    """The initial learning rate, which falls linearly to 0. By default it is 0.025 for ppo and 0.02
    for the other algorithms."""
    max_gradient_norm: float | None = None
    """Gradients are clipped to this norm. The default is 1, and 0 turns clipping off."""
    weight_decay: float | None = None
    """The decoupled weight decay of the weight matrices. By default it is 0.02 with muon and 0 with
    adam."""
    gamma: float | None = None
    """The discount from one decision of a player to that player's next one. The default is 1."""
    gae_lambda: float | None = None
    """The lambda of advantages and returns: 0 bootstraps from the next decision's value, and 1 uses
    the full return. By default it is 0.85 for ppo and 0.7 for the other algorithms."""
    entropy: tuple[float, ...] | None = None
    """For ppo and mmd: two numbers, the weight of the entropy bonus at the start and at the end of
    the run."""
    clip: float | None = None
    """For ppo: the clip range of the probability ratio."""
    critic: str | None = None
    """For ppo: what the critic sees. With view, the default, it sees what the player sees. With
    state it also sees the hidden hands and the undrawn cards."""
    advantages: str | None = None
    """For ppo: whose value to bootstrap from. With seat, the default, it is the same player's at
    its next decision. With mover it is that of whoever moves next."""
    proximity: float | None = None
    """For mmd: the weight of the KL divergence from the policy that played the games."""
    exploration: float | None = None
    """For dmc and nfsp: the temperature of Boltzmann exploration, as a share of the spread of
    returns."""
    anticipation: float | None = None
    """For nfsp: the probability that a player uses the best response for an episode, instead of the
    average policy."""
    reservoir: int | None = None
    """For nfsp: the number of decisions kept for learning the average policy."""
    config: Path | None = None
    """Read these settings from a TOML file. Flags override the file."""
    resume: bool = False
    """Continue the run in --out from its last save, or start it if there is none."""
    allow_changes: bool = False
    """Resume even though your code or an opponent has changed. The change is noted in
    config.json."""
    sb3: bool = False
    """Train Stable-Baselines3's MaskablePPO instead. Of the settings above it takes only out,
    rules, minutes, steps, seed, episode, reward, device and a single opponent, which is an agent
    or, by default, pool."""

    def __post_init__(self) -> None:
        """Checked later, once the file's settings and the flags are merged."""


def main(arguments: Sequence[str]) -> int:
    flags, unknown = read_known_flags(TrainFlags, "train", arguments)
    typed = {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word[:2] == "--"}
    given = {name: value for name, value in vars(flags).items() if name in typed - _OF_THE_COMMAND}
    if len(given.get("entropy") or ()) == 1:  # for an algorithm whose bonus is one number
        given["entropy"] = given["entropy"][0]
    given |= other_settings(unknown, "train")
    settings = overridden(read_settings(flags.config) if flags.config else {}, given)
    if flags.sb3:
        return _train_sb3(settings, flags.resume, flags.allow_changes)
    with warnings.catch_warnings():
        if not settings.get("quiet"):  # the trainer says so itself
            warnings.filterwarnings("ignore", ".* was interrupted at ")
        run = agents.train(resume=flags.resume, allow_changes=flags.allow_changes, **settings)
    return 130 if run.interrupted else 0


def other_settings(words: Sequence[str], command: str) -> dict[str, object]:
    """Flags that only the algorithm can know. No value means true, and several a list."""
    found: dict[str, list[object]] = {}
    values: list[object] | None = None
    for word in words:
        if word.startswith("--"):
            name, has_value, text = word[2:].partition("=")
            values = found[name.replace("-", "_")] = [literal(text)] if has_value else []
        elif values is None:
            raise BeziqueError(f"{word} follows no flag: see bezique {command} --help")
        else:
            values.append(literal(word))
    return {name: one[0] if len(one) == 1 else one or True for name, one in found.items()}


def _train_sb3(settings: dict[str, Any], resume: bool, allow_changes: bool) -> int:
    config = Config.of({"opponents": ("pool",), **settings})
    unused = [name for name in settings if name not in (*_SHARED_WITH_SB3, "rules", "opponents")]
    if unused:
        raise BeziqueError(f"--sb3 does not take --{unused[0].replace('_', '-')}")
    if len(config.opponents) > 1 or config.opponents == ("self",):
        raise BeziqueError("--sb3 takes one opponent: pool, or an agent")
    require("sb3", "torch", "sb3_contrib")
    from agents.sb3.training import train

    shared = {name: getattr(config, name) for name in _SHARED_WITH_SB3}
    shared["allow_changes"] = allow_changes
    train(rules=as_rules(config.rules), opponent=config.opponents[0], resume=resume, **shared)
    return 0
