"""The fingerprint of an object in memory: its state, its weights and the code that it reaches.

Code is known by its bytecode, which is what will run, whatever its file now says. A library's code
is known by name, so upgrading one is no change. Random streams are left out: they are reseeded.
"""

import contextlib
import dataclasses
import dis
import itertools
import os
import random
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from types import CodeType, FunctionType, MethodType, ModuleType

import numpy as np

from agents._support.references.definitions import definitions
from agents._support.references.fingerprint import PYTHON, UNKNOWN, WHOLE, Fingerprint, digest
from agents._support.references.ownership import is_users_file, is_users_module
from agents._support.references.sources import Sources
from bezique_env import Agent
from bezique_env.game.protocols import LiveModel, supports

_DEEPEST = 60
_STREAMS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_NO_EFFECT = {"NOP", "RESUME", "EXTENDED_ARG", "NOT_TAKEN"}
# A library's private attributes are its caches, but for these.
_WEIGHTS = ("_parameters", "_buffers", "_modules", "_weights")
# Of a library's agents and modules: what they are called, and what using them leaves behind.
_INCIDENTAL = ("name", "path", "training", "optimizer", "action_dist", "normalizer")
# What Python itself keeps of a class's place in its file, and of its annotations.
_BOOKKEEPING = ("__firstlineno__", "__annotate__", "__annotate_func__")
_MOST_USED = 256

_Place = tuple[int, str]  # an object's id, and the name of one of its variables or ""
# What our own use has altered: the object, its digest after that, and its digest before.
_USED: dict[_Place, tuple[object, str, str]] = {}


def object_fingerprint(value: object, weights: bool = True) -> Fingerprint:
    """Without `weights`, only the shapes of tensors count."""
    walk = _Walk(weights)
    whole = walk.digest(value, 0)
    return {**dict(sorted(walk.parts.items())), WHOLE: whole}


@contextlib.contextmanager
def use_of(value: object) -> Iterator[None]:
    """Whatever the block alters in an object keeps its old digest, until it is altered again."""
    before = _Walk(True)
    before.digest(value, 0)
    try:
        yield
    finally:
        _Walk(True, before.digests).digest(value, 0)
        for place in list(_USED)[:-_MOST_USED]:
            del _USED[place]


class _Walk:
    def __init__(self, weights: bool, before_use: Mapping[_Place, str] | None = None) -> None:
        self.parts: Fingerprint = {}  # only so that a refusal can say what changed
        self.digests: dict[_Place, str] = {}
        self._before_use = before_use or {}
        self._weights, self._torch = weights, sys.modules.get("torch")
        self._streams = (*_STREAMS, *([self._torch.Generator] if self._torch else []))
        self._models = (Agent, *([self._torch.nn.Module] if self._torch else []))
        self._seen: dict[int, tuple[object, str]] = {}  # an object is kept so that its id is

    def digest(self, value: object, depth: int) -> str:
        if value is None or isinstance(value, int | float | complex):
            return str(value)
        if isinstance(value, str | bytes | os.PathLike):
            return digest(repr(value if isinstance(value, str | bytes) else os.fspath(value)))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            try:
                content = self._content(value, depth + 1) if depth < _DEEPEST else None
            except Exception:  # such as a lock, an open file or a model in native code
                content = None
                if not type(value).__module__.endswith(("_thread", "_io")):
                    self.parts[UNKNOWN] = f"it holds a {type(value).__name__}, which cannot be read"
            self._seen[id(value)] = value, self._unused(value, "", digest(content))
        return self._seen[id(value)][1]

    def _unused(self, owner: object, name: str, now: str) -> str:
        """A digest as it was before our own use, if nothing else has altered it."""
        place = id(owner), name
        if self._before_use.get(place, now) != now:
            _USED[place] = owner, now, self._before_use[place]
        _, after, before = _USED.get(place, (None, now, now))
        self.digests[place] = before if after == now else now
        return self.digests[place]

    def _content(self, value: object, depth: int) -> object:
        def each(*items: object) -> list[str]:
            return [self.digest(item, depth) for item in items]

        if self._torch and isinstance(value, self._torch.Tensor):
            is_read = self._weights and not (value.is_meta or value.is_sparse)
            flat = value.detach().cpu().reshape(-1).contiguous() if is_read else None
            data = b"" if flat is None else flat.view(self._torch.uint8).numpy().tobytes()
            return [str(value.dtype), list(value.shape), digest(data)]
        match value:
            case np.ndarray() | np.generic() if not (value.dtype.hasobject or value.dtype.names):
                return [str(value.dtype), value.shape, digest(value.tobytes())]
            case np.ndarray() if value.dtype.names:  # whose padding holds anything
                return each(*(value[name] for name in value.dtype.names))
            case list() | tuple():
                return each(*value)
            case set() | frozenset():
                return sorted(each(*value))
            case Mapping() if value is not os.environ:
                return [each(*pair) for pair in value.items()]
            case FunctionType():
                return self._function(value, depth)
            case type():
                return self._class(value, depth)
            case MethodType():
                return each(value.__func__, value.__self__)
            case staticmethod() | classmethod():
                return each(value.__func__)
            case property():
                return each(value.fget, value.fset)
            case cached_property():
                return each(value.func)
            case ModuleType():
                return value.__name__
            case _ if value is os.environ or isinstance(value, self._streams):
                return None
            case _ if supports(value, LiveModel) and not isinstance(value, Agent):
                normalizer = vars(value).get("_vec_normalize_env")
                return each(value.policy, normalizer and vars(normalizer).get("obs_rms"))
        return [*each(type(value)), self._state(value, depth)]

    def _state(self, value: object, depth: int) -> object:
        kind, attributes = type(value), getattr(value, "__dict__", None)
        is_users = is_users_module(kind.__module__)
        if attributes and "__wrapped__" in attributes and not (is_users or kind is partial):
            return self.digest(attributes["__wrapped__"], depth)  # by a cache, or by Numba
        if dataclasses.is_dataclass(value) and not (is_users and attributes):
            attributes = {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}
        elif attributes is None or not (is_users or isinstance(value, self._models)):
            reduced = value.__reduce_ex__(4)
            items = [reduced] if isinstance(reduced, str) else reduced[1:]
            return [
                self.digest([*one] if isinstance(one, Iterator) else one, depth) for one in items
            ]
        else:
            attributes = {k: v for k, v in attributes.items() if k not in _not_state(kind)}
        found = self._named(value, "" if depth == 1 else None, attributes, depth)
        return {name: part for name, part in found.items() if part != "None"}

    def _class(self, kind: type, depth: int) -> object:
        if not is_users_module(kind.__module__):
            return [kind.__module__.partition(".")[0], kind.__qualname__]
        members = {
            name: member
            for name, member in vars(kind).items()
            if (isinstance(member, FunctionType) and name not in _BOOKKEEPING)
            or not name.startswith(("__", "_abc_"))
        }
        bases = [self.digest(base, depth) for base in kind.__bases__]
        return [bases, self._named(kind, f"{kind.__name__}.", members, depth)]

    def _function(self, function: FunctionType, depth: int) -> object:
        code, held = function.__code__, dict(vars(function))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                held[name] = cell.cell_contents
            except ValueError:  # not yet assigned
                continue
        if not is_users_file(code.co_filename):
            return [code.co_qualname, self._named(function, None, held, depth)]
        arguments, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
        held |= dict(zip(arguments[::-1], defaults[::-1], strict=False))
        held |= function.__kwdefaults__ or {}
        held.pop("__class__", None)

        steps = [step for one in _nested(code) for step in dis.get_instructions(one)]
        names = {name for one in _nested(code) for name in one.co_names}
        self.parts[PYTHON] = "{}.{}".format(*sys.version_info)
        shared = dict(_globals_used(steps, function.__globals__))
        modules = [one for one in (*shared.values(), *held.values()) if isinstance(one, ModuleType)]
        for step in steps:
            if step.opname == "IMPORT_NAME":
                shared[f"the import of {step.argval}"] = _source_of(step.argval)
        for module in modules:  # of the user's: the members that the code names, at any depth
            for name in (
                sorted(names & vars(module).keys()) if is_users_module(module.__name__) else ()
            ):
                member = shared[f"{module.__name__}.{name}"] = vars(module)[name]
                if isinstance(member, ModuleType) and member not in modules:
                    modules.append(member)
        body = digest(_instructions(code))
        if depth == 1:
            self.parts[function.__name__] = body
        return [
            body,
            self._named(function, "" if depth == 1 else None, held, depth),
            self._named(function, "", shared, depth),
        ]

    def _named(
        self, owner: object, prefix: str | None, values: Mapping[str, object], depth: int
    ) -> Fingerprint:
        """The digests of some variables or attributes. With a prefix, each is a part too."""
        found = {
            name: self._unused(owner, name, self.digest(values[name], depth))
            for name in sorted(values, key=str)
        }
        for name, value in values.items():
            if (
                prefix is not None
                and name not in _WEIGHTS
                and not isinstance(value, type | ModuleType)
            ):
                self.parts.setdefault(f"{prefix}{name}", found[name])
        if prefix == "" and (weights := [found[name] for name in _WEIGHTS if name in found]):
            self.parts["its set of weights"] = digest(weights)
        return found


def _not_state(kind: type) -> set[str]:
    """The attributes in which a class's library bases keep caches, and its cached properties."""
    found = set()
    for base in kind.__mro__:
        members = vars(base)
        found |= {name for name, one in members.items() if isinstance(one, cached_property)}
        if not is_users_module(base.__module__):
            methods = (one for one in members.values() if isinstance(one, FunctionType))
            words = {*members, *members.get("__annotations__", ())}
            words.update(*(method.__code__.co_names for method in methods))
            found |= {word for word in words if word.startswith("_") and word not in _WEIGHTS}
    if not is_users_module(kind.__module__):
        found |= {*_INCIDENTAL}
    return found | {"training"}


def _globals_used(
    steps: list[dis.Instruction], known: Mapping[str, object]
) -> Iterator[tuple[str, object]]:
    """Of a global such as a script's `args`, only the attributes that are read count."""
    for step, after in itertools.pairwise(steps):
        name = step.argval
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in known and name[:2] != "__":
            value = known[name]
            is_code = isinstance(value, type | ModuleType)
            attributes = {} if is_code else getattr(value, "__dict__", {})
            if after.opname == "LOAD_ATTR" and after.argval in attributes:
                name, value = f"{name}.{after.argval}", attributes[after.argval]
            yield name, value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> list[object]:
    """Bytecode less what comments, docstrings and layout put into it."""
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NO_EFFECT]
    pairs = zip(steps, [*steps[1:], steps[0]], strict=True)
    steps = [step for step, after in pairs if after.argval != "__firstlineno__"]
    offsets = [step.offset for step in steps]

    def operand(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return int(np.searchsorted(offsets, step.argval))
        constant = code.co_consts[step.arg or 0] if step.opcode in dis.hasconst else step.argval
        if isinstance(constant, CodeType):
            return _instructions(constant)
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)

    return [[step.opname, operand(step)] for step in steps]


def _source_of(module: str) -> Fingerprint:
    """For a module that a function imports when it is called, and so may not be in memory."""
    files = Sources.read(module).files
    return {k: v for name in files for k, v in definitions(files[name].text, name).items()}
