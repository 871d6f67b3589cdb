"""`agents.load`: from a reference to an agent."""

import ast
import inspect
import os
import typing
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from agents._support.protocol.client import ProgramAgent, digest_of_play
from agents._support.references.fingerprint import MOVES, Fingerprint
from agents._support.references.ownership import described
from agents._support.references.reference import Reference
from agents._support.references.spec import EXEC, SEARCH, SHIPPED
from agents._support.runtime.process import Limits
from agents.policy.opening import load_policy
from bezique_env import Agent, BeziqueError, Rules
from bezique_env.agent import ChoosingAgent, SubclassAgent, agent_of_class, as_agent
from bezique_env.errors import did_you_mean, require
from bezique_env.game.protocols import (
    LiveModel,
    supports,
)

# Imported on demand. Each takes as options whatever its constructor takes.
_HOMES = {
    "random": ("bezique_env.agent", "RandomAgent"),
    "greedy": ("agents.bots.greedy", "Greedy"),
    "heuristic": ("agents.bots.heuristic", "Heuristic"),
    "expert": ("agents.search.expert", "Expert"),
    "pretrained": ("agents.policy.pretrained", "Pretrained"),
    "champion": ("agents.search.champion", "Champion"),
}
_NOT_OPTIONS = ("seed", "path", "policy")  # the loader gives these itself
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_PATIENT = Limits(60.0, 60.0)


def load(spec: object, seed: int | None = None, **options: object) -> Agent:
    """An agent from a name, a run folder, a checkpoint, `file.py:Class` or `exec:COMMAND`.

    Args:
        spec: The agent, then any options: `champion:worlds=32`, `bot.py:Bot,depth=3`,
            `search:runs/first,worlds=32`. An agent, a bot or a live SB3 model is taken too.
        seed: Fixes the agent's choices.
        options: More options, which may be objects: `load("runs/a", network=Net)`.
    """
    reference = Reference.of(spec)
    options = {**reference.spec.options, **reference.code_options, **options}
    if reference.kind == "program":
        arguments = _arguments(reference.label, ProgramAgent, options)
        return ProgramAgent(reference.spec.source, seed, **arguments)
    if reference.spec.prefix != SEARCH:
        return _load(reference, seed, options)

    from agents.search.champion import Champion

    own = {key: options.pop(key) for key in list(options) if key in _parameters(Champion)}
    if "version" in own and reference.kind == "name":
        options["version"] = own["version"]
    policy = _load(reference, seed, options)
    policy = policy.bot if isinstance(policy, SubclassAgent) else policy
    return Champion(seed, policy=policy, **_arguments(reference.label, Champion, own))


def fingerprint_of(
    reference: Reference, rules: Rules | None = None, limits: Limits = _PATIENT
) -> Fingerprint:
    """An agent's: its reference's, with the version of what is shipped in it.

    A program's code cannot be followed. So if `rules` are given, it is asked for some moves too.
    """
    if isinstance(reference.given, ProgramAgent):
        reference = Reference.of(f"{EXEC}{reference.given.command}")
    parts, spec = dict(reference.fingerprint), reference.spec
    if shipped := "champion" if spec.prefix == SEARCH else spec.built_in:
        parts["its version"] = parts.pop("the option version", str(_shipped(shipped).version))
    elif isinstance(reference.given, Agent):
        parts["its version"] = str(reference.given.version)
    is_asked = reference.kind == "program" and rules is not None
    if is_asked and rules and (moves := digest_of_play(spec.source, rules, limits)):
        parts[MOVES] = moves
    return parts


def _shipped(name: str) -> type[Agent]:
    module, kind = _HOMES[name]
    return vars(import_module(module))[kind]


def _load(reference: Reference, seed: int | None, options: dict[str, object]) -> Agent:
    if name := reference.spec.built_in:
        return _shipped(name)(seed, **_arguments(name, _shipped(name), options))
    if reference.kind == "path":
        return _load_weights(Path(reference.spec.source).expanduser(), seed, options)
    player = reference.load()
    if supports(player, LiveModel) and not isinstance(player, Agent | type):
        from agents.sb3.agent import live

        return live(typing.cast(Any, player), seed, **_arguments(reference.label, live, options))
    return _user_agent(player, reference.spec.source or reference.label, seed, options)


def _user_agent(player: object, label: str, seed: int | None, options: dict[str, object]) -> Agent:
    if isinstance(player, type) or inspect.isfunction(player):
        name, arguments = player.__name__, options and _arguments(label, player, options, ())
    elif options:
        raise BeziqueError(f"{label} is made already, so it takes no options")
    else:
        name, arguments = type(player).__name__, {}
    try:
        if isinstance(player, type):
            agent = agent_of_class(player, arguments, seed)
            if type(agent) is ChoosingAgent:
                agent.make_bot()  # a bot that cannot be made should fail now, not in its first game
        else:
            given = partial(player, **arguments) if arguments and callable(player) else player
            agent = as_agent(given, seed)
    except BeziqueError:
        raise
    except (Exception, SystemExit) as error:
        raise BeziqueError(f"cannot make {label}: {described(error)}") from error
    if agent is not player and agent.name in (Agent.name, partial.__name__):
        agent.name = name
    return agent


def _load_weights(path: Path, seed: int | None, options: dict[str, object]) -> Agent:
    if not os.path.exists(path):
        if len(path.parts) == 1 and not path.suffix:
            raise BeziqueError(f"no agent or folder {str(path)!r}: {did_you_mean(path, SHIPPED)}")
        raise BeziqueError(f"there is no file or folder {path}")
    loader: Callable[..., Agent] = load_policy
    if (path / "model.zip").is_file() or path.suffix.lower() == ".zip":
        require("sb3", "torch")
        from agents.sb3.loading import load as loader
    return loader(path, seed, **_arguments(str(path), loader, options))


def _parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function, eval_str=True).parameters
    except (NameError, SyntaxError, AttributeError):  # an annotation meant only for a type checker
        return inspect.signature(function).parameters


def _arguments(
    label: str,
    function: Callable[..., object],
    options: Mapping[str, object],
    reserved: tuple[str, ...] = _NOT_OPTIONS,
) -> dict[str, Any]:
    """Options as keyword arguments of a function or class, each of the type that it asks for."""
    parameters = _parameters(function).values()
    takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
    named = {
        one.name.lower(): one
        for one in parameters
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY) and one.name not in reserved
    }
    arguments = {}
    for key, value in options.items():
        if key.lower() not in named and not takes_any:
            names = [one.name for one in named.values()]
            hint = did_you_mean(key, names) if names else "it takes none"
            raise BeziqueError(f"{label} has no option {key!r}: {hint}")
        parameter = named.get(key.lower()) or inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY)
        typed = _typed(label, parameter, value) if isinstance(value, str) else value
        arguments[parameter.name] = typed
    return arguments


def _typed(label: str, parameter: inspect.Parameter, word: str) -> object:
    """Read by the annotation, or else as the default is; with neither, as a literal or as text."""
    annotation, default = parameter.annotation, parameter.default
    kinds = typing.get_args(annotation) or (annotation,)
    if not any(kind in kinds for kind in (str, bool, int, float, Path)):
        kinds = (int, float) if type(default) is int else (type(default),)
    if word.lower() == "none" and (default is None or type(None) in kinds):
        return None
    if str in kinds or Path in kinds:
        return word if str in kinds else Path(word).expanduser()
    readers: dict[type, Callable[[str], object]] = {
        int: int,
        float: float,
        bool: lambda text: _TRUTH[text.lower()],
    }
    wanted = [kind for kind in readers if kind in kinds]
    for read in [readers[kind] for kind in wanted] or [ast.literal_eval]:
        try:
            return read(word)
        except (ValueError, KeyError, SyntaxError, TypeError, MemoryError, RecursionError):
            continue
    if not wanted:
        return word
    due = "a number" if float in wanted else "a number, a whole one" if int in wanted else None
    raise BeziqueError(f"{label}: {parameter.name} must be {due or 'true or false'}, not {word!r}")
