"""`agents.load`: from what a user types to an agent."""

import os
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from agents import user_code
from bezique_env import Agent, BeziqueError
from bezique_env.agent import as_agent
from bezique_env.errors import did_you_mean, require

# Imported on demand: name -> module, class, the options that it takes.
_BUILT_IN = {
    "random": ("bezique_env.agent", "RandomAgent", ()),
    "greedy": ("agents.bots.greedy", "Greedy", ()),
    "heuristic": ("agents.bots.heuristic", "Heuristic", ()),
    "expert": ("agents.search.expert", "Expert", ("worlds",)),
    "pretrained": ("agents.policy.pretrained", "Pretrained", ("temperature",)),
    "champion": ("agents.search.champion", "Champion", ("worlds",)),
}
_OPTION_TYPES: dict[str, Callable[[str], Any]] = {
    "worlds": int,
    "temperature": float,
    "network": str,
}
_LAST_OPTION = re.compile(r"(?P<rest>.+)[,:]\s*(?P<key>\w+)=(?P<value>[^,=]*)", re.DOTALL)
_SEARCH = "search:"


def load(spec: str | os.PathLike[str], seed: int | None = None) -> Agent:
    """An agent from a name, a run folder, a checkpoint, `file.py:Class` or `module:Class`.

    Options follow it, as in `champion:worlds=32` or `search:runs/first,worlds=32`.
    """
    if not isinstance(spec, str | os.PathLike):
        return as_agent(spec, seed)
    text, options = _split_options(os.fspath(spec))
    name = text.strip().lower()
    if isinstance(spec, str) and name in _BUILT_IN:
        module, class_name, allowed = _BUILT_IN[name]
        agent_class = getattr(import_module(module), class_name)
        return agent_class(seed, **_checked(name, options, allowed))
    if text.startswith(_SEARCH):
        from agents.search.champion import Champion

        budget = {"worlds": options.pop("worlds")} if "worlds" in options else {}
        policy = _load_weights(Path(text.removeprefix(_SEARCH)).expanduser(), options, seed)
        return Champion(seed, policy=policy, **_checked(text, budget, ("worlds",)))
    if is_user_code(text):
        _checked(text, options, ())
        return _load_class(text, seed)
    return _load_weights(Path(text).expanduser(), options, seed)


def is_user_code(spec: str | os.PathLike[str]) -> bool:
    """Whether loading or playing this agent runs code that is not the project's."""
    text, options = _split_options(os.fspath(spec))
    is_class = user_code.is_reference(text) and not text.startswith(_SEARCH)
    return "network" in options or (is_class and not os.path.exists(text))


def checkpoints_of(run_folder: str | os.PathLike[str]) -> list[Path]:
    """A run's checkpoints, oldest first."""
    found = sorted(Path(run_folder, "checkpoints").glob("step_*.safetensors"))
    if not found:
        raise BeziqueError(f"{os.fspath(run_folder)} is not a run folder: it has no checkpoints")
    return found


def _split_options(text: str) -> tuple[str, dict[str, str]]:
    options = {}
    while not os.path.exists(text) and (match := _LAST_OPTION.fullmatch(text)):
        text, options[match["key"].lower()] = match["rest"], match["value"].strip()
    return text, options


def _checked(name: str, options: dict[str, str], allowed: tuple[str, ...]) -> dict[str, Any]:
    read = {}
    for key, word in options.items():
        if key not in allowed:
            hint = did_you_mean(key, allowed) if allowed else "it takes none"
            raise BeziqueError(f"{name} has no option {key!r}: {hint}")
        try:
            read[key] = _OPTION_TYPES[key](word)
        except ValueError:
            raise BeziqueError(f"{name}: {key} must be a number, not {word!r}") from None
    return read


def _load_class(reference: str, seed: int | None) -> Agent:
    player = user_code.resolve(reference)
    try:
        if isinstance(player, type) and not hasattr(player, "act"):
            player()  # a bot that cannot be made should fail now, not in its first game
        agent = as_agent(player, seed)
    except BeziqueError:
        raise
    except Exception as error:
        raise BeziqueError(f"cannot make {reference}: {type(error).__name__}: {error}") from error
    if agent.name == Agent.name:
        agent.name = reference.rpartition(":")[2]
    return agent


def _load_weights(path: Path, options: dict[str, str], seed: int | None) -> Agent:
    if not path.exists():
        if len(path.parts) == 1 and not path.suffix:
            raise BeziqueError(f"no agent or folder {str(path)!r}: {did_you_mean(path, _BUILT_IN)}")
        raise BeziqueError(f"there is no file or folder {path}")
    if path.suffix == ".py":
        raise BeziqueError(f"name the bot's class too, as in {path}:MyBot")
    if (path / "model.zip").is_file() or path.suffix.lower() == ".zip":
        _checked(str(path), options, ())
        require("sb3", "torch")
        loader = import_module("agents.sb3.loading")
        return loader.load(path / "model.zip" if path.is_dir() else path, seed)
    from agents.policy.agent import load_policy

    return load_policy(path, seed, **_checked(str(path), options, ("temperature", "network")))
