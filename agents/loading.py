"""`agents.load`: from a reference to an agent."""

import contextlib
import inspect
import os
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from agents._support.protocol.client import ProgramAgent
from agents._support.references.ownership import described
from agents._support.references.reference import Reference
from agents._support.references.spec import SEARCH, SHIPPED
from agents._support.setting_types import arguments_for, parameters_of
from agents.policy import checkpoint
from agents.policy.agent import Policy
from agents.policy.opening import load_policy
from bezique_env import Agent, BeziqueError, Rules
from bezique_env.agent import ChoosingAgent, SubclassAgent, agent_of_class, as_agent
from bezique_env.errors import MissingExtra, did_you_mean, require
from bezique_env.game.protocols import (
    LiveModel,
    supports,
)
from bezique_env.rules import RulesLike, as_rules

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

    own = {key: options.pop(key) for key in list(options) if key in parameters_of(Champion)}
    if "version" in own and reference.kind == "name":
        options["version"] = own["version"]
    policy = _load(reference, seed, options)
    policy = policy.bot if isinstance(policy, SubclassAgent) else policy
    return Champion(seed, policy=policy, **_arguments(reference.label, Champion, own))


def rules_for(
    players: Iterable[object], chosen: RulesLike | None = None, usual: RulesLike = "two_player"
) -> Rules:
    """The rules that were chosen; or else those on which the players were trained."""
    if chosen is not None:
        return as_rules(chosen)
    references = map(Reference.of, players)
    trained = {rules: one.label for one in references if (rules := _trained_on(one))}
    if len(trained) > 1:
        each = (f"{label} was trained on {rules.name}" for rules, label in trained.items())
        raise BeziqueError(f"{', and '.join(each)}: choose the game with --rules")
    return next(iter(trained), as_rules(usual))


def rules_learned(agent: object, rules: Rules) -> Rules | None:
    """Those on which the policy that an agent uses under `rules` was trained, if known."""
    policy = _policy_in(agent)
    return policy.rules_learned(rules) if isinstance(policy, Policy) else None


def _policy_in(agent: object) -> object:
    bot = agent.bot if isinstance(agent, SubclassAgent) else agent
    return bot if isinstance(bot, Policy) else getattr(bot, "policy", bot)  # as a search has


def _trained_on(reference: Reference) -> Rules | None:
    """As far as it can be told without running a user's code. Loading will report any error."""
    player = reference.given
    with contextlib.suppress(BeziqueError, MissingExtra, OSError):
        if reference.kind == "path" and not _is_sb3(path := reference.path):
            return checkpoint.read(checkpoint.weights_file(path))[1].rules
        is_model = reference.kind == "path" or supports(player, LiveModel)
        if is_model and not reference.spec.runs_code:
            player = load(reference)
    found = getattr(_policy_in(player), "trained_on", None)
    return found if isinstance(found, Rules) else None


def _is_sb3(path: Path) -> bool:
    return (path / "model.zip").is_file() or path.suffix.lower() == ".zip"


def shipped_class(name: str) -> type[Agent]:
    module, kind = _HOMES[name]
    return vars(import_module(module))[kind]


def _load(reference: Reference, seed: int | None, options: dict[str, object]) -> Agent:
    if name := reference.spec.built_in:
        return shipped_class(name)(seed, **_arguments(name, shipped_class(name), options))
    if reference.kind == "path":
        return _load_weights(Path(reference.spec.source).expanduser(), seed, options)
    player = reference.load()
    if supports(player, LiveModel) and not isinstance(player, Agent | type):
        from agents.sb3.agent import live

        return live(typing.cast(Any, player), seed, **_arguments(reference.label, live, options))
    return _user_agent(player, reference.spec.source or reference.label, seed, options)


def _user_agent(player: object, label: str, seed: int | None, options: dict[str, object]) -> Agent:
    if isinstance(player, type) or inspect.isfunction(player):
        name, arguments = player.__name__, options and arguments_for(label, player, options)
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
    if _is_sb3(path):
        require("sb3", "torch")
        from agents.sb3.loading import load as loader
    return loader(path, seed, **_arguments(str(path), loader, options))


def _arguments(label: str, function: object, options: Mapping[str, object]) -> dict[str, Any]:
    return arguments_for(label, function, options, _NOT_OPTIONS)
