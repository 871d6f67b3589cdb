"""`agents.load`: from what a user types to an agent."""

import ast
import inspect
import os
import re
import typing
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from agents import user_code
from bezique_env import Agent, BeziqueError
from bezique_env.agent import ChoosingAgent, as_agent
from bezique_env.errors import did_you_mean, require

# Imported on demand. Each takes as options whatever its constructor takes.
BUILT_IN = {
    "random": ("bezique_env.agent", "RandomAgent"),
    "greedy": ("agents.bots.greedy", "Greedy"),
    "heuristic": ("agents.bots.heuristic", "Heuristic"),
    "expert": ("agents.search.expert", "Expert"),
    "pretrained": ("agents.policy.pretrained", "Pretrained"),
    "champion": ("agents.search.champion", "Champion"),
}
SEARCH, EXEC = "search:", "exec:"
_NEXT_OPTION = re.compile(r"[,:]\s*(\w+)=")
_NOT_OPTIONS = ("seed", "path", "policy")  # the loader gives these itself
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Spec(NamedTuple):
    """An agent as it is typed: `search:runs/a,worlds=32` is `("search:", "runs/a", {...})`."""

    prefix: str  # SEARCH, EXEC or nothing
    source: str  # a name, a path, a reference to a class, or a command
    options: dict[str, str]

    def __str__(self) -> str:
        options = "".join(f",{key}={value}" for key, value in self.options.items())
        return f"{self.prefix}{self.source}{options}"

    @property
    def built_in(self) -> str | None:
        """The name of the shipped agent that this is, or searches with."""
        name = self.source.strip().lower()
        return name if name in BUILT_IN and self.prefix != EXEC else None

    @property
    def is_class(self) -> bool:
        """Whether the source is a user's Python: `file.py`, `file.py:Class` or `module:Class`."""
        if self.prefix == EXEC or os.path.isdir(os.path.expanduser(self.source)):
            return False
        is_reference = user_code.is_reference(self.source) and not os.path.exists(self.source)
        return is_reference or self.source.endswith(".py")


def load(spec: Any, seed: int | None = None, **options: Any) -> Agent:
    """An agent from a name, a run folder, a checkpoint, `file.py:Class` or `exec:COMMAND`.

    Args:
        spec: The agent, then any options: `champion:worlds=32`, `bot.py:Bot,depth=3`,
            `search:runs/first,worlds=32`. An agent, a bot or a live SB3 model is taken too.
        seed: Fixes the agent's choices.
        options: More options, which may be objects: `load("runs/a", network=Net)`.
    """
    if not isinstance(spec, str | os.PathLike):
        if hasattr(spec, "predict") and hasattr(spec, "policy") and not isinstance(spec, Agent):
            return import_module("agents.sb3.agent").live(spec, seed, **options)
        return _user_agent(spec, getattr(spec, "__name__", "the agent"), seed, options)
    parsed = parse(spec)
    options = {**parsed.options, **options}
    if parsed.prefix == EXEC:
        from agents.protocol.client import ProgramAgent

        return ProgramAgent(parsed.source, seed, **options)
    if parsed.prefix != SEARCH:
        return _load(parsed, seed, options)

    from agents.search.champion import Champion

    own = {key: options.pop(key) for key in list(options) if key in _parameters(Champion)}
    if "version" in own and parsed.built_in:
        options["version"] = own["version"]
    policy = _load(parsed._replace(prefix=""), seed, options)
    if not hasattr(policy, "probabilities"):
        raise BeziqueError(f"search needs a policy, such as a run folder, and not {parsed.source}")
    return Champion(seed, policy=policy, **_arguments(os.fspath(spec), Champion, own))


def parse(spec: str | os.PathLike[str]) -> Spec:
    """Part a spec from its options. A path that exists is kept whole, be it `lr=0.1,seed=2`."""
    text = os.fspath(spec)
    if not isinstance(spec, str) and text.strip().lower() in BUILT_IN:
        text = os.path.join(os.curdir, text)  # a Path is never a name
    prefix = next((one for one in (SEARCH, EXEC) if text.lstrip().lower().startswith(one)), "")
    if prefix:
        text = text.lstrip()[len(prefix) :].lstrip()
    if prefix == EXEC:
        return Spec(prefix, text, {})
    source, rest = _split(text)
    options = {}
    while match := _NEXT_OPTION.match(rest):
        value, rest = _split(rest[match.end() :])
        options[match[1]] = value.strip()
    return Spec(prefix, source, options)


def is_user_code(spec: str | os.PathLike[str]) -> bool:
    """Whether loading or playing this agent runs code or a command that is not the project's."""
    parsed = parse(spec)
    names_code = any(map(user_code.is_reference, parsed.options.values()))
    return parsed.prefix == EXEC or parsed.is_class or names_code


def file_of(text: str) -> Path:
    """The file or folder that a source or an option names: for `bot.py:Bot`, `bot.py`."""
    path = Path(os.path.expanduser(text))
    if user_code.is_reference(text) and not os.path.exists(path):
        return Path(os.path.expanduser(text.rpartition(":")[0]))
    return path


def checkpoints_of(run_folder: str | os.PathLike[str]) -> list[Path]:
    """A run's checkpoints, oldest first."""
    found = sorted(Path(run_folder, "checkpoints").expanduser().glob("step_*.safetensors"))
    if not found:
        raise BeziqueError(f"{os.fspath(run_folder)} is not a run folder: it has no checkpoints")
    return found


def _split(text: str) -> tuple[str, str]:
    """Cut before an option: after the longest start that is on disk, or else at the first."""
    cuts = [*(match.start() for match in _NEXT_OPTION.finditer(text)), len(text)]
    on_disk = [cut for cut in cuts if cut and os.path.exists(file_of(text[:cut]))]
    # A missing `lr=0.1,seed=3` is a mistyped path, not a path and an option.
    cut = on_disk[-1] if on_disk else cuts[-1] if "=" in text[: cuts[0]] else cuts[0]
    return text[:cut], text[cut:]


def _load(spec: Spec, seed: int | None, options: dict[str, Any]) -> Agent:
    if name := spec.built_in:
        module, class_name = BUILT_IN[name]
        agent_class = getattr(import_module(module), class_name)
        return agent_class(seed, **_arguments(name, agent_class, options))
    if not spec.is_class:
        return _load_weights(Path(spec.source).expanduser(), seed, options)
    find = user_code.only_bot if spec.source.endswith(".py") else user_code.resolve
    return _user_agent(find(spec.source), spec.source, seed, options)


def _user_agent(player: Any, label: str, seed: int | None, options: dict[str, Any]) -> Agent:
    is_class, name = isinstance(player, type), getattr(player, "__name__", type(player).__name__)
    if options and not (is_class or inspect.isfunction(player)):
        raise BeziqueError(f"{label} is made already, so it takes no options")
    arguments = _arguments(label, player, options, reserved=()) if options else {}
    make = partial(player, **arguments) if arguments else player
    try:
        if is_class and hasattr(player, "choose") and not hasattr(player, "act"):
            make()  # a bot that cannot be made should fail now, not in its first game
            agent: Agent = ChoosingAgent(make, name, seed)
        elif arguments:
            agent = as_agent(make() if is_class else make)
            agent.reset(seed)
        else:
            agent = as_agent(player, seed)
    except BeziqueError:
        raise
    except (Exception, SystemExit) as error:
        raise BeziqueError(f"cannot make {label}: {user_code.described(error)}") from error
    if agent is not player and agent.name in (Agent.name, partial.__name__):
        agent.name = name
    return agent


def _load_weights(path: Path, seed: int | None, options: dict[str, Any]) -> Agent:
    if not os.path.exists(path):
        if len(path.parts) == 1 and not path.suffix:
            raise BeziqueError(f"no agent or folder {str(path)!r}: {did_you_mean(path, BUILT_IN)}")
        raise BeziqueError(f"there is no file or folder {path}")
    if (path / "model.zip").is_file() or path.suffix.lower() == ".zip":
        require("sb3", "torch")
        loader = import_module("agents.sb3.loading").load
    else:
        loader = import_module("agents.policy").load_policy
    return loader(path, seed, **_arguments(str(path), loader, options))


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function, eval_str=True).parameters
    except (NameError, SyntaxError, AttributeError):  # an annotation meant only for a type checker
        return inspect.signature(function).parameters


def _arguments(
    label: str,
    function: Callable[..., Any],
    options: Mapping[str, Any],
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
        is_text = isinstance(value, str)
        arguments[parameter.name] = _typed(label, parameter, value) if is_text else value
    return arguments


def _typed(label: str, parameter: inspect.Parameter, word: str) -> Any:
    """Read by the annotation, or else as the default is; with neither, as a literal or as text."""
    annotation, default = parameter.annotation, parameter.default
    kinds = typing.get_args(annotation) or (annotation,)
    if not any(kind in kinds for kind in (str, bool, int, float, Path)):
        kinds = (int, float) if type(default) is int else (type(default),)
    if word.lower() == "none" and (default is None or type(None) in kinds):
        return None
    if str in kinds or Path in kinds:
        return word if str in kinds else Path(word).expanduser()
    readers: dict[type, Any] = {int: int, float: float, bool: lambda text: _TRUTH[text.lower()]}
    wanted = [kind for kind in readers if kind in kinds]
    for read in [readers[kind] for kind in wanted] or [ast.literal_eval]:
        try:
            return read(word)
        except (ValueError, KeyError, SyntaxError):
            continue
    if not wanted:
        return word
    due = "a number" if float in wanted else "a number, a whole one" if int in wanted else None
    raise BeziqueError(f"{label}: {parameter.name} must be {due or 'true or false'}, not {word!r}")
