"""`bezique train`."""

import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated, Any

import tyro

import agents
from agents._app.cli.flags import read_known_flags
from agents.training.config import ALGORITHMS, Config, overridden, read_settings
from bezique_env import BeziqueError
from bezique_env.errors import require
from bezique_env.options import Word
from bezique_env.rules import as_rules

_OF_THE_COMMAND = {"config", "resume", "allow_changes", "sb3"}
_SHARED_WITH_SB3 = ("out", "minutes", "steps", "seed", "episode", "reward", "device")
_Keywords = Annotated[tuple[str, ...], tyro.conf.arg(metavar="KEY=VALUE ...")]


@dataclass(frozen=True, kw_only=True)
class TrainFlags(Config):
    """Train a policy by self-play, and save it in a run folder.

    Every setting of the algorithm is a flag too, be it one of those listed last or your own.

    Example: bezique train --minutes 2 --out runs/first
    """

    rules: Annotated[tuple[str, ...], tyro.conf.arg(metavar="RULES ...")] = ()  # type: ignore[assignment]
    """The rules of the game: a preset such as two_player or mini, a preset with changes such as
    four_pack:players=3, or a TOML or JSON rules file. The default is two_player, or the rules of
    --init. Give several, or file.py:function, and each update draws one."""
    network_args: _Keywords = ()  # type: ignore[assignment]
    """Keyword arguments for your own network's class, such as layers=2."""
    algorithm_args: _Keywords = ()  # type: ignore[assignment]
    """Another way to give settings of the algorithm, such as beta=0.1."""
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
    try:
        flags, unknown = read_known_flags(TrainFlags, "train", arguments)
    except SystemExit as stop:
        if not stop.code:  # it has shown its help
            print(_algorithms_help())
        raise
    typed = {word[2:].partition("=")[0].replace("-", "_") for word in arguments if word[:2] == "--"}
    given = {name: value for name, value in vars(flags).items() if name in typed - _OF_THE_COMMAND}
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
            values = found[name.replace("-", "_")] = [Word(text)] if has_value else []
        elif values is None:
            raise BeziqueError(f"{word} follows no flag: see bezique {command} --help")
        else:
            values.append(Word(word))
    return {name: one[0] if len(one) == 1 else one or True for name, one in found.items()}


def _algorithms_help() -> str:
    """From the classes' docstrings, which are read as text because importing them takes torch."""
    files = {"every algorithm": "algorithm", **{name: f"algorithms/{name}" for name in ALGORITHMS}}
    lines = []
    for title, file in files.items():
        source = resources.files("agents.training").joinpath(f"{file}.py").read_text("utf-8")
        listed = source.partition("    Attributes:\n")[2].partition('"""')[0]
        lines.append(f"\nSettings of {title}:")
        for name, text in re.findall(r"^ {8}(\w+): (.*(?:\n {12}.*)*)", listed, re.MULTILINE):
            if not name.endswith("defaults"):
                flag, words = f"  --{name.replace('_', '-'):19}", " ".join(text.split())
                lines.append(
                    textwrap.fill(words, 80, initial_indent=flag, subsequent_indent=" " * 23)
                )
    return "\n".join(lines)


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
