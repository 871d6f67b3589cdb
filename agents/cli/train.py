"""`bezique train`."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

import agents
from agents.training.config import Config, overridden, read_settings
from agents.training.setting_types import literal
from bezique_env import BeziqueError
from bezique_env.errors import require
from bezique_env.rules import as_rules

_OF_THE_COMMAND = {"config", "resume", "allow_changes", "sb3"}
_SHARED_WITH_SB3 = ("out", "minutes", "steps", "seed", "episode", "reward", "device")


@dataclass(frozen=True, kw_only=True)
class TrainFlags(Config):
    """Learn a policy by self-play.

    Any setting of the algorithm is a flag too, be it listed here or one of your own: --decay 0.5.
    """

    network_args: tuple[str, ...] = ()  # type: ignore[assignment]
    """Keyword arguments for your network's class, as in layers=2."""
    algorithm_args: tuple[str, ...] = ()  # type: ignore[assignment]
    """The algorithm's settings in another form, as in beta=0.1."""
    games: int | None = None
    """Episodes played for each update, by each process."""
    minibatch: int | None = None
    """Decisions for each gradient step, in each process."""
    epochs: int | None = None
    """Passes over each update's decisions."""
    learning_rate: float | None = None
    """At the start; it falls in a line to 0."""
    max_gradient_norm: float | None = None
    """A longer gradient is shortened to this. By default 1; 0 turns it off."""
    weight_decay: float | None = None
    """Of the weight matrices. By default 0.02 with muon, and 0 with adam."""
    gamma: float | None = None
    """The discount from one of a seat's decisions to its next."""
    gae_lambda: float | None = None
    """How far returns look past the next decision: 0 trusts its value, and 1 trusts none."""
    entropy: tuple[float, ...] | None = None
    """ppo, mmd: the entropy bonus at the start and at the end."""
    clip: float | None = None
    """ppo: the limit on the change in an action's probability."""
    critic: str | None = None
    """ppo: view, or state for a critic that also sees the hidden hands and the stock."""
    advantages: str | None = None
    """ppo: seat takes the next value from the same seat, and mover from whoever moves next."""
    proximity: float | None = None
    """mmd: the weight of the divergence from the policy that played."""
    exploration: float | None = None
    """dmc, nfsp: the Boltzmann temperature, as a share of the spread of returns."""
    anticipation: float | None = None
    """nfsp: the share of seats that play the best response."""
    reservoir: int | None = None
    """nfsp: the decisions kept for learning the average policy."""
    config: Path | None = None
    """A TOML file of these settings. Flags override it."""
    resume: bool = False
    """Go on with the run in --out, from its last save; or start it, if there is none."""
    allow_changes: bool = False
    """Resume although your code or an opponent has changed. config.json will say so."""
    sb3: bool = False
    """Train Stable-Baselines3's MaskablePPO instead, against one opponent or pool."""

    def __post_init__(self) -> None:
        """Checked later, once the file's settings and the flags are merged."""


def main(arguments: Sequence[str]) -> int:
    flags, unknown = tyro.cli(
        TrainFlags,
        args=arguments,
        prog="bezique train",
        config=(tyro.conf.FlagCreatePairsOff,),
        return_unknown_args=True,
    )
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
