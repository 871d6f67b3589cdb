"""The fingerprint of a Python file: a digest of each top-level definition, and one of the rest.

Comments, docstrings and layout leave no mark. Nothing here asks what uses what.
"""

import ast
from collections import defaultdict
from functools import lru_cache

from agents._support.references.fingerprint import STATEMENTS, Fingerprint, digest

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(maxsize=512)
def parsed(text: bytes) -> ast.Module | None:
    """None if it does not parse. Importing it will say what is wrong."""
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def definitions(text: bytes, module: str = "", as_program: bool = False) -> Fingerprint:
    """The parts of a file's source.

    Args:
        text: The source.
        module: The name under which it is a helper. A file that the user named has none, so that
            it may be renamed.
        as_program: Whether what stands under `if __name__ == "__main__"` runs.
    """
    parts = _parts(text, as_program)
    if not module:
        return dict(parts)
    return {
        f"{name} in {module}" if " " in name else f"{module}.{name}": value
        for name, value in parts.items()
    }


@lru_cache(maxsize=512)
def _parts(text: bytes, as_program: bool) -> Fingerprint:
    if (tree := parsed(text)) is None:
        return {STATEMENTS: digest(text)}
    imports: dict[str, list[object]] = defaultdict(list)
    bindings: dict[str, list[ast.stmt]] = defaultdict(list)
    others: list[object] = []
    for statement in _without_docstring(tree.body):
        if isinstance(statement, ast.Import | ast.ImportFrom) and statement.names[0].name != "*":
            origin = _outline(statement) | {"names": None}
            for one in statement.names:
                imports[one.asname or one.name.partition(".")[0]].append([origin, one.name])
        elif (names := _bound(statement)) and not imports.keys() & names:
            for name in names:
                bindings[name].append(statement)
            if _may_act(statement, bindings):
                others.append(names)
        elif as_program or not _is_for_programs(statement):
            others.append(_plain(statement))
    parts = {f"the import of {name}": digest(origins) for name, origins in imports.items()}
    for name, statements in bindings.items():
        parts |= _of_name(name, statements)
    return parts | ({STATEMENTS: digest(others)} if others else {})


def _of_name(name: str, statements: list[ast.stmt]) -> Fingerprint:
    """A class gets a part for each member, so that a refusal can name the one that changed."""
    match statements:
        case [ast.ClassDef() as kind]:
            members: dict[str, list[ast.stmt]] = defaultdict(list)
            for member in _without_docstring(kind.body):
                members[_member_name(member)].append(member)
            heading = _outline(kind) | {"body": [*members]}
            parts = {f"{name}.{key}": _figure(alike) for key, alike in members.items()}
            return {f"the class {name}": digest(heading), **parts}
    return {name: _figure(statements)}


def _bound(statement: ast.stmt) -> list[str]:
    """The names that it sets or alters; none if there is no telling."""
    targets: list[ast.expr] = []
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return [name]
        case ast.Assign(targets=assigned):
            targets = assigned
        case ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            targets = [target]
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner))):
            targets = [owner]
    names = [root for target in targets for root in _roots(target)]
    return names if all(names) else []


def _may_act(statement: ast.stmt, bindings: dict[str, list[ast.stmt]]) -> bool:
    """Whether adding it does more than define a name: it calls, or it is registered."""
    if isinstance(statement, _DEFINITIONS):
        decorators = (node for one in statement.decorator_list for node in ast.walk(one))
        return any(isinstance(node, ast.Name) and node.id in bindings for node in decorators)
    return any(isinstance(node, ast.Call) for node in ast.walk(statement))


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
    return member.name if isinstance(member, _DEFINITIONS) else "<other>"


def _is_for_programs(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=test, orelse=[]):
            return ast.unparse(test) == "__name__ == '__main__'"
    return False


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
    return digest(_plain(statements))


def _outline(node: ast.AST) -> dict[str, object]:
    fields = ((name, value) for name, value in ast.iter_fields(node) if value not in (None, []))
    return {name: _plain(value) for name, value in fields}


def _plain(node: object) -> object:
    """Like `ast.dump`, but the same in every version of Python."""
    if isinstance(node, list):
        is_body = node and isinstance(node[0], ast.stmt)
        return [_plain(item) for item in (_without_docstring(node) if is_body else node)]
    return [type(node).__name__, _outline(node)] if isinstance(node, ast.AST) else repr(node)
