"""Imports run one way, and the public names change only on purpose."""

import ast
import re
import sys
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

import pytest

import agents
import bezique_env as bz

ROOT = Path(__file__).parent.parent

# Lowest first. A part may import its own layer and those before it.
LAYERS = {
    "bezique_env": [
        "errors",
        "files fixed options",
        "compiler",
        "rules",
        "core",
        "observations",
        "game",
        "agent",
        "batch mixture",
        "records",
        "language",
        "render",
        "envs",
        "__init__",
    ],
    "agents": [
        "_support _app",
        "_support.reports _support.statistics _support.setting_types",
        "_support.references _support.migrations _support.runtime",
        "bots language policy rllib openspiel",
        "search",
        "loading _support.protocol _support.identity sb3",
        "arena exact",
        "training analysis",
        "experiments export",
        "benchmark",
        "__init__",
        "_app.play",
        "_app.speed _app.web",
        "_app.cli",
    ],
}
TORCH = {"torch", "stable_baselines3", "sb3_contrib"}


class Import(NamedTuple):
    module: str
    target: str
    for_types: bool


def is_type_checking(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def imports_in(source, module):
    """What a module imports. A package's own file is named `package.__init__`."""

    def walk(node, for_types):
        if isinstance(node, ast.Import):
            yield from (Import(module, alias.name, for_types) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = module.split(".")[: -node.level] if node.level else []
            origin = ".".join(filter(None, [*parents, node.module]))
            yield from (Import(module, f"{origin}.{alias.name}", for_types) for alias in node.names)
        for child in ast.iter_child_nodes(node):
            yield from walk(child, for_types or is_type_checking(node))

    return list(walk(ast.parse(source), False))


@cache
def imports_of(package):
    found = []
    for path in sorted((ROOT / package).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        found += imports_in(path.read_text(encoding="utf-8"), module)
    return found


@cache
def parts_of(package):
    """Its files and folders. Those inside `_support` and `_app` are parts of their own."""
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        names = path.relative_to(ROOT / package).with_suffix("").parts
        depth = 2 if names[0] in ("_support", "_app") else 1
        found.add(".".join(names[:depth]).removesuffix(".__init__"))
    return found


def library(name):
    return name.partition(".")[0]


def part(name):
    """`bezique_env.core` for anything in it, and `bezique_env.__init__` for `bezique_env.Game`."""
    package, *inner = name.split(".")
    homes = (".".join(inner[:2]), ".".join(inner[:1]), "__init__")
    return f"{package}.{next(home for home in homes if home in parts_of(package))}"


def test_every_form_of_import_is_seen():
    source = "import a.b as c\ndef f():\n from .. import d\nif TYPE_CHECKING:\n from .g import h"
    assert [(one.target, one.for_types) for one in imports_in(source, "top.sub.file")] == [
        ("a.b", False),
        ("top.d", False),
        ("top.sub.g.h", True),
    ]


@pytest.mark.parametrize("package", LAYERS)
def test_every_part_has_a_layer(package):
    listed = " ".join(LAYERS[package]).split()
    assert parts_of(package) <= set(listed)


@pytest.mark.parametrize("package", LAYERS)
def test_imports_only_go_down_the_layers(package):
    height = {
        f"{package}.{name}": number
        for number, layer in enumerate(LAYERS[package])
        for name in layer.split()
    }
    inside = [one for one in imports_of(package) if library(one.target) == package]
    sampled = "bezique_env.game.view", "bezique_env.batch.game_array.GameArray"  # `Views.sample`
    inside = [one for one in inside if one[:2] != sampled]
    assert [one for one in inside if height[part(one.target)] > height[part(one.module)]] == []


def private_names(source):
    """The private names that a module defines, and those that it imports or reads elsewhere."""
    nodes = list(ast.walk(ast.parse(source)))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {n.attr for n in attributes if ast.unparse(n.value) in ("self", "cls")}
    own |= {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    own |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    used = {node.attr for node in attributes if ast.unparse(node.value) != "super()"}
    used |= {alias.name for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}
    return [{name for name in names if re.match("_[^_]", name)} for names in (own, used - own)]


def test_a_reach_for_a_private_member_is_seen():
    source = "from a import _b\nclass C:\n def f(self, c): self._d, c._d, c._e, c.__dict__"
    assert private_names(source) == [{"_d"}, {"_b", "_e"}]


def test_no_package_reaches_anothers_private_members():
    own, used = defaultdict(set), defaultdict(set)
    for folder in (*LAYERS, "examples", "benchmarks", "scripts"):
        for path in (ROOT / folder).rglob("*.py"):
            names = path.relative_to(ROOT).parts
            package = "/".join(names[: 3 if names[1] in ("_support", "_app") else 2])
            defined, reached = private_names(path.read_text(encoding="utf-8"))
            own[package] |= defined
            used[package] |= reached
    ours = set().union(*own.values()) - set(dir(Import))  # a named tuple's are public
    foreign = {package: used[package] & ours - own[package] for package in used}
    assert {package: names for package, names in foreign.items() if names} == {}


@pytest.mark.parametrize("package", LAYERS)
def test_modules_import_in_no_circle(package):
    """Imports inside functions count. One is allowed: a game gives views, which sample games."""
    found = imports_of(package)
    files = {one.module for one in found}
    graph = {module: set() for module in files}
    for one in (one for one in found if not one.for_types):
        origin = one.target.rpartition(".")[0]
        homes = (one.target, f"{one.target}.__init__", origin, f"{origin}.__init__")
        graph[one.module].update([home for home in homes if home in files][:1])
        graph[one.module].discard(one.module)  # as code that is sent to another machine does
    sampled = {"bezique_env.game.game", "bezique_env.batch.game_array"}
    graph.get("bezique_env.game.view", set()).difference_update(sampled)
    assert len(list(TopologicalSorter(graph).static_order())) == len(files)


def test_the_game_never_imports_the_agents():
    assert [one for one in imports_of("bezique_env") if library(one.target) == "agents"] == []


def test_only_the_sb3_adapter_brings_torch_into_the_game():
    found, adapter = imports_of("bezique_env"), "bezique_env.envs.sb3"
    assert {one.module for one in found if library(one.target) in TORCH} == {adapter}
    assert [one for one in found if f"{one.target}.".startswith(f"{adapter}.")] == []


def test_the_rules_need_no_learning_or_drawing_library():
    allowed = {
        "bezique_env",
        "numpy",
        "numba",
        "llvmlite",
        "msgspec",
        "psutil",
        *sys.stdlib_module_names,
    }
    edges = ("bezique_env.envs", "bezique_env.render", "bezique_env.files")
    engine = [one for one in imports_of("bezique_env") if part(one.module) not in edges]
    assert [one for one in engine if library(one.target) not in allowed] == []


def test_the_public_names():
    assert sorted(agents.__all__) == [
        "LanguageAgent",
        "Mixture",
        "analyse",
        "evaluate",
        "experiment",
        "load",
        "train",
    ]
    assert set(bz.__all__) == {
        *("Rules", "Game", "View", "Views", "Batch", "Step", "Agent"),
        *("Encoding", "GameArray", "Position", "Trajectories", "Transition", "rollout", "turns"),
        *("BeziqueError", "IllegalAction", "RecordError", "RulesError"),
        *("ACTIONS", "action_id", "encoding", "env", "language", "parallel_env", "records"),
    }
    for package in (agents, bz):
        assert [name for name in package.__all__ if not hasattr(package, name)] == []
