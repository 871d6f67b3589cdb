"""docs/api.md is made from the docstrings. Run this file to rewrite it."""

import dataclasses
import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
MODULES = (
    *("bezique_env", "bezique_env.language", "bezique_env.records", "bezique_env.render"),
    *("agents", "agents.policy", "agents.policy.networks", "agents.training", "agents.arena"),
    *("agents.experiments", "agents.exact", "agents.analysis", "agents.export", "agents.language"),
    *("agents.benchmark", "agents.search", "bezique_env.envs.jax"),
)
# What users are handed, but never import.
RETURNED = {
    "bezique_env": [
        "bezique_env.observations.arrays:ViewArrays",
        "bezique_env.envs.pettingzoo:AllSeats",
    ]
}
# Names that only the project itself calls, and so are no promise.
INTERNAL = {
    "agents.analysis": "price_move",
    "Game": "from_decks from_states",
    "GameArray": "all_rows checked_rows of_worlds reseed_rows",
    "Views": "from_records",
    "Policy": "check_encoding rules_learned",
    "Scorer": "use_kernels forward_rows",
    "TorchPolicy": "probe check_encoding rules_learned",
    "Decisions": "uncopied",
    "Learner": "update warm_up policy_weights state_dict",
    "Record": "replayed",
    "Mixture": "bounds",
    "Beliefs": "deal",
    "NFSP": "keep",
    "Usage": "of",
    "Task": "plan",
}
INTRODUCTION = """# API reference

Every public name, from its docstring. What is neither listed here nor shown in a guide may change
in any release. [Other libraries](libraries.md) covers the adapters.
"""
SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Yields|Example):\n((?:(?: .*)?\n)+)", re.M)


def public_objects():
    """Each module's names, and an object only where it is first offered."""
    seen = []
    for module in map(import_module, MODULES):
        names = {*module.__all__} - {*INTERNAL.get(module.__name__, "").split()}
        found = {name: getattr(module, name) for name in sorted(sorted(names), key=str.lower)}
        for reference in RETURNED.get(module.__name__, ()):
            home, _, name = reference.partition(":")
            found[name] = getattr(import_module(home), name)
        fresh = {name: one for name, one in found.items() if callable(one) and one not in seen}
        seen += fresh.values()
        yield module, fresh


def members(kind):
    """A class's own public methods and properties."""
    for name, member in vars(kind).items():
        is_code = inspect.isroutine(member) or isinstance(member, property)
        if is_code and name[0] != "_" and name not in INTERNAL.get(kind.__name__, "").split():
            yield name, getattr(kind, name)


def arguments(function):
    """The signature without its types, which the text gives in words."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return ""
    plain = [
        one.replace(annotation=one.empty)
        for name, one in signature.parameters.items()
        if name != "self"
    ]
    text = str(signature.replace(parameters=plain, return_annotation=signature.empty))
    return re.sub(r"<(?:function|class) '?([\w.]+)[^>]*>", r"\1", text)


def markdown(thing):
    def section(match):
        body = textwrap.dedent(match[2]).strip()
        if match[1] == "Example":
            return f"<!-- not run -->\n```python\n{body}\n```\n\n"
        items = [" ".join(item.split()) for item in re.split(r"\n(?=\S)", body)]
        listed = (re.sub(r"^([*\w, ]+):", r"`\1`:", item) for item in items)
        return "".join(f"- {item}\n" for item in listed) + "\n"

    return SECTION.sub(section, (inspect.getdoc(thing) or "") + "\n").strip()


def entry(name, thing):
    is_result = "Attributes:" in (thing.__doc__ or "") and (
        dataclasses.is_dataclass(thing) or hasattr(thing, "_fields")
    )
    call = "" if is_result else arguments(thing)
    parts = [f"### {name}", *([f"`{name}{call}`"] if call else []), markdown(thing)]
    for method, member in members(thing) if inspect.isclass(thing) else ():
        if text := markdown(member):
            parts.append(f"**`.{method}{arguments(member)}`** {text}")
    return parts


def page():
    links = ", ".join(f"[`{name}`](#{name.replace('.', '')})" for name in MODULES)
    parts = [INTRODUCTION + links + "."]
    for module, objects in public_objects():
        parts.append(f"## {module.__name__}")
        for name, thing in objects.items():
            parts += entry(name, thing)
    return "\n\n".join(parts) + "\n"


def test_the_page_is_up_to_date():
    pytest.importorskip("torch")
    assert PAGE.read_text(encoding="utf-8") == page(), f"run {Path(__file__).name} to rewrite it"


def test_every_public_name_has_a_docstring():
    pytest.importorskip("torch")
    bare = [
        name
        for _, objects in public_objects()
        for name, thing in objects.items()
        if not thing.__doc__ or thing.__doc__.startswith(f"{name}(")
    ]
    assert bare == []


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
