"""`bezique train`."""

import dataclasses
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tyro

import agents
from agents.training.config import Config, overridden, read_settings
from bezique_env import BeziqueError
from bezique_env.errors import require
from bezique_env.rules import as_rules

_SHARED_WITH_SB3 = ("out", "minutes", "steps", "seed", "episode", "reward", "device")


@dataclass(frozen=True, kw_only=True)
class TrainFlags(Config):
    """Learn a policy by self-play."""

    network_args: tuple[str, ...] = ()  # type: ignore[assignment]
    """Keyword arguments for your network's class, as in layers=2."""
    algorithm_args: tuple[str, ...] = ()  # type: ignore[assignment]
    """Your algorithm's other settings, as in beta=0.1."""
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
    flags = tyro.cli(
        TrainFlags,
        args=arguments,
        prog="bezique train",
        config=(tyro.conf.FlagCreatePairsOff,),
    )
    typed = {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word[:2] == "--"}
    given = {f.name: getattr(flags, f.name) for f in dataclasses.fields(Config) if f.name in typed}
    settings = overridden(read_settings(flags.config) if flags.config else {}, given)
    if flags.sb3:
        return _train_sb3(settings, flags.resume, flags.allow_changes)
    with warnings.catch_warnings():
        if not settings.get("quiet"):  # the trainer says so itself
            warnings.filterwarnings("ignore", ".* was interrupted at ")
        run = agents.train(resume=flags.resume, allow_changes=flags.allow_changes, **settings)
    return 130 if run.interrupted else 0


def _train_sb3(settings: dict[str, Any], resume: bool, allow_changes: bool) -> int:
    config = Config(**{"opponents": ("pool",), **settings})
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
