"""The fingerprint of a name in a user's file: every statement that it reaches, read and not run.

Comments, docstrings, layout and whatever the name does not reach leave no mark. Reading the source
keeps a stranger's bot out of this process, and a clock or a random start out of the fingerprint.
"""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from agents._support.references.fingerprint import FilesRead, Fingerprint, digest
from agents._support.references.sources import SourceFile, Sources, imported_by_call

Chain = tuple[str, ...]  # such as ("np", "random", "seed")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# With these, code can reach any name of its module without spelling it.
_OPAQUE = {("globals",), ("eval",), ("exec",), ("sys", "modules")}
# Variables of the environment that are secrets, or that say where a job runs.
_NO_SETTING = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|RANK|^SLURM_|^CUDA_|^HOME$|^TMP|PATH$")


def code_fingerprint(
    sources: Sources, name: str | None, options: Mapping[str, str], folder: Path
) -> Fingerprint:
    """Of `name`; or with None, of the classes among which the file's bot is found.

    `options` and the working `folder` help to find the files that the code reads.
    """
    reach = _Reach(sources, as_program=False)
    main = reach.module(sources.module)
    for root in [name] if name else main.bots() if main else ():
        reach.follow(sources.module, (root,))
    return reach.fingerprint(options, folder)


def program_fingerprint(sources: Sources, folder: Path) -> Fingerprint:
    """Of a script or a module that Python runs as a program."""
    reach = _Reach(sources, as_program=True)
    reach.module(sources.module)
    reach.module(f"{sources.module}.__main__")
    return reach.fingerprint({}, folder)


class _Module:
    """A file's statements, sorted by the name that each one binds."""

    def __init__(self, name: str, file: SourceFile, as_program: bool) -> None:
        tree = file.tree or ast.Module([], [])
        self.package = name if file.path.name == "__init__.py" else name.rpartition(".")[0]
        self.bindings: dict[str, list[ast.stmt]] = defaultdict(list)
        self.effects: list[ast.stmt] = []  # which run on import, and may change anything
        self.imports: dict[str, set[Chain]] = defaultdict(set)  # by alias, "*" among them
        self.loaded: list[Chain] = []  # the imports at the top
        for node in ast.walk(tree):
            for alias, target, whole in self._imported(node):
                self.imports[alias].add(target)
                self.loaded += [whole] * (node in tree.body)
        for statement in _without_docstring(tree.body):
            if not _is_inert(statement, as_program):
                names = self._bound(statement)
                for bound in names:
                    self.bindings[bound].append(statement)
                self.effects += [statement] * (not names or self._registers(statement))

    def bots(self) -> list[str]:
        """The classes that may be the one bot of the file, as `Reference.load` picks it."""
        found = (one for statements in self.bindings.values() for one in statements)
        classes = [one for one in found if isinstance(one, ast.ClassDef)]
        bases = {ast.unparse(base) for one in classes for base in one.bases}
        if any(one.name == "Bot" for one in classes) and "Bot" not in bases:
            return ["Bot"]
        playing: set[str] = set()
        for one in classes:
            members = {name for member in one.body for name in self._bound(member)}
            if members & {"choose", "act"} or playing & {*map(ast.unparse, one.bases)}:
                playing.add(one.name)
        return sorted(playing or {one.name for one in classes})

    def _imported(self, node: ast.AST) -> Iterator[tuple[str, Chain, Chain]]:
        """Each alias, what it stands for, and all that is imported for it."""
        if isinstance(node, ast.Import):
            for one in node.names:
                whole = tuple(one.name.split("."))
                yield one.asname or whole[0], whole if one.asname else whole[:1], whole
        elif isinstance(node, ast.ImportFrom):
            parents = self.package.split(".")
            origin = parents[: len(parents) + 1 - node.level] if node.level else []
            origin += node.module.split(".") if node.module else []
            for one in node.names if origin else ():
                whole = (*origin, one.name) if one.name != "*" else tuple(origin)
                yield one.asname or one.name, whole, whole

    def _bound(self, statement: ast.stmt) -> list[str]:
        """The names of this module that it sets or alters; none if there is no telling."""
        targets: list[ast.expr] = []
        match statement:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                return [name]
            case ast.ClassDef(name=name):
                return [name]
            case ast.Assign(targets=assigned):
                targets = assigned
            case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
                targets = [target]
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner))):
                targets = [owner]
        names = [root for target in targets for root in _roots(target)]
        return [] if any(name in self.imports or not name for name in names) else names

    def _registers(self, statement: ast.stmt) -> bool:
        """Whether a decorator of this module's own may put the definition where others find it."""
        decorators = statement.decorator_list if isinstance(statement, _DEFINITIONS) else []
        called = (one.func if isinstance(one, ast.Call) else one for one in decorators)
        return any(root in self.bindings for one in called for root in _roots(one))


class _Reach:
    def __init__(self, sources: Sources, as_program: bool) -> None:
        self._sources, self._as_program = sources, as_program
        self._modules: dict[str, _Module | None] = {}
        self._followed: set[tuple[str, Chain]] = set()
        self._waiting: list[tuple[str, Chain]] = []
        self._parts: Fingerprint = {}
        self._files, self._folders = FilesRead(), {sources.folder: None}

    def fingerprint(self, options: Mapping[str, str], folder: Path) -> Fingerprint:
        while self._waiting:
            self._reach(*self._waiting.pop())
        for key, word in options.items():
            self._files.add_value(key, [word])
        return dict(sorted(self._parts.items())) | self._files.parts([*self._folders, folder])

    def follow(self, module: str, chain: Chain) -> None:
        """Count a name of a module; with an empty chain, all of them."""
        if (module, chain) not in self._followed:
            self._followed.add((module, chain))
            self._waiting.append((module, chain))

    def module(self, name: str) -> _Module | None:
        """A module of the user's. What runs when it is imported counts from now on."""
        if name not in self._modules:
            file = self._sources.find(name)
            is_main = self._as_program and name.removesuffix(".__main__") == self._sources.module
            module = self._modules[name] = _Module(name, file, is_main) if file else None
            if file and module:
                self._folders[file.path.parent] = None
                if file.tree is None:
                    self._parts[self._part(name, "the file")] = digest(file.text)
                if module.effects:
                    self._count(name, self._part(name, "what runs on import"), module.effects)
                for chain in module.loaded:
                    for stop in range(len(chain)):
                        self.module(".".join(chain[: stop + 1]))
        return self._modules[name]

    def _reach(self, name: str, chain: Chain) -> None:
        module = self.module(name)
        if chain and (module is None or chain[0] not in module.bindings):
            self.follow(f"{name}.{chain[0]}", chain[1:])  # it may be a package's module
        if module is None:
            return
        if not chain:
            for each in (*module.bindings, *module.imports):
                self.follow(name, (each,))
            return
        first, part = chain[0], self._part(name, chain[0])
        if first in module.bindings and part not in self._parts:
            self._count(name, part, module.bindings[first])
        if targets := sorted(module.imports.get(first, ())):
            self._parts[self._part(name, f"the import of {first}")] = digest(targets)
        for target in targets:
            self._follow_import((*target, *chain[1:]))
        for target in module.imports.get("*", ()):
            self._follow_import((*target, *chain))

    def _follow_import(self, chain: Chain) -> None:
        if len(chain) < 20:  # two modules that import all of each other would make it grow
            self.follow(chain[0], chain[1:])

    def _count(self, module: str, part: str, statements: list[ast.stmt]) -> None:
        """A class gets a part for each member, so that a refusal can name the one that changed."""
        outlines = []
        for statement in statements:
            members: list[ast.AST] = [statement]
            if isinstance(statement, ast.ClassDef) and len(statements) == 1:
                heading = [*statement.bases, *statement.keywords, *statement.decorator_list]
                body = _without_docstring(statement.body)
                by_name: dict[str, list[ast.stmt]] = defaultdict(list)
                for member in body:
                    by_name[_member_name(member)].append(member)
                for name, alike in by_name.items():
                    self._parts[f"{part}.{name}".removesuffix(".")] = _figure(alike)
                fields = [_member_name(one) for one in body if isinstance(one, ast.AnnAssign)]
                outlines += [_outline([*heading, *by_name[""]]), fields]
                members = [*heading, *body]
            else:
                outlines.append(_outline(statement))
            for node in members:
                self._read(module, node)
        is_plain = len(statements) == 1 and not isinstance(statements[0], ast.ClassDef)
        self._parts[part] = _figure(statements) if is_plain else digest(outlines)

    def _read(self, module: str, code: ast.AST) -> None:
        """Follow the names in one statement, and note the files and settings that it may read."""
        for chain in _chains(code, frozenset()):
            self.follow(module, () if chain[:2] in _OPAQUE else chain)
        names = set()
        for node in ast.walk(code):
            match node:
                case ast.Name(id=word) | ast.Attribute(attr=word):
                    names.add(word)
                case (
                    ast.Assign(targets=[target], value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    self._files.add_value(ast.unparse(target).rpartition(".")[2], _strings(value))
                case ast.arguments(args=given, defaults=defaults):
                    for argument, default in zip(given[::-1], defaults[::-1], strict=False):
                        self._files.add_value(argument.arg, _strings(default))
            if imported := imported_by_call(node):
                self._follow_import(tuple(imported.split(".")))
            if (variable := _variable_read(node)) and not _NO_SETTING.search(variable):
                self._parts[f"the variable {variable}"] = digest(os.environ.get(variable))
        self._files.add_code(names, _strings(code))

    def _part(self, module: str, name: str) -> str:
        """The first file's own names have no prefix, so that it may be moved or renamed."""
        if module == self._sources.module:
            return name
        return f"{name} in {module}" if " " in name else f"{module}.{name}"


def _chains(node: ast.AST, hidden: frozenset[str]) -> Iterator[Chain]:
    """The dotted names in some code, less those that a function's own variables hide."""
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes, node = [node.attr, *attributes], node.value
    if isinstance(node, ast.Name) and node.id not in hidden:
        yield (node.id, *attributes)
    body: Iterable[ast.AST] = ()
    inner = hidden
    if isinstance(node, _SCOPES):
        body = node.body if isinstance(node.body, list) else [node.body]
        own = {one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)}
        own |= {root for one in body if isinstance(one, ast.Assign) for root in _plain_names(one)}
        shared = (one.names for one in ast.walk(node) if isinstance(one, ast.Global))
        inner = (hidden | own).difference(*shared)
    for child in ast.iter_child_nodes(node):
        yield from _chains(child, inner if child in body else hidden)


def _plain_names(statement: ast.Assign) -> list[str]:
    return [target.id for target in statement.targets if isinstance(target, ast.Name)]


def _roots(target: ast.expr) -> list[str]:
    """`a` for `a.b[0]`, each name of a tuple, and "" for anything else."""
    match target:
        case ast.Name(id=name):
            return [name]
        case ast.Attribute(value=inner) | ast.Subscript(value=inner) | ast.Starred(value=inner):
            return _roots(inner)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return [root for item in items for root in _roots(item)]
    return [""]


def _member_name(member: ast.stmt) -> str:
    match member:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return member.name if isinstance(member, _DEFINITIONS) else ""


def _is_inert(statement: ast.stmt, as_program: bool) -> bool:
    match statement:
        case ast.Import() | ast.ImportFrom() | ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return not as_program or not isinstance(statement, ast.Expr)
        case ast.If(test=test, orelse=[]):
            return not as_program and ast.unparse(test) == "__name__ == '__main__'"
    return False


def _variable_read(node: ast.AST) -> str | None:
    match node:
        case (
            ast.Subscript(value=source, slice=ast.Constant(value=str(name)), ctx=ast.Load())
            | ast.Call(func=source, args=[ast.Constant(value=str(name)), *_])
        ) if ast.unparse(source).endswith(("environ", "environ.get", "getenv")):
            return name
    return None


def _strings(code: ast.AST) -> set[str]:
    constants = (node.value for node in ast.walk(code) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def _without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    def says_nothing(one: ast.stmt) -> bool:
        is_text = isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant)
        return is_text or isinstance(one, ast.Pass)

    return [one for one in body if not says_nothing(one)]


def _figure(statements: list[ast.stmt]) -> str:
    """The number that a statement assigns, so that a refusal can quote it; or else a digest."""
    match statements:
        case [ast.Assign(value=ast.Constant(value=int(value) | float(value)))]:
            return repr(value)
    return digest(_outline(statements))


def _outline(node: object) -> object:
    """Like `ast.dump`, but the same in every version of Python."""
    if isinstance(node, list):
        is_body = node and isinstance(node[0], ast.stmt)
        return [_outline(item) for item in (_without_docstring(node) if is_body else node)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
    return [type(node).__name__, {name: _outline(value) for name, value in fields}]
