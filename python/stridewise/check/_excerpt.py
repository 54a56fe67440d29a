"""The part of a file that defines a model, without the training that may follow it.

Many scripts have no `if __name__ == "__main__"`. Run whole, one would train for hours or fail on
weights that have no values. So a file is run as far as the model's definition. Of the rest, only
what makes or changes a name that the model needs is run, such as a helper or a constant.
"""

import ast
import dis
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from stridewise._doctor import loading

_DEFINITIONS = ast.ClassDef, ast.FunctionDef
_WORK = ast.For, ast.While, ast.With
# Methods by which a script goes on building a model, a list of layers or a configuration.
_CHANGING = {"append", "extend", "insert", "pop", "update", "add_module", "set_submodule"}
_CHANGING |= {"register_buffer", "register_parameter", "to", "half", "bfloat16", "double", "float"}
_CHANGING |= {"add", "build", "compile"}


class _Statement(NamedTuple):
    node: ast.stmt
    reads: set[str]
    """The global names that it, or any function in it, uses."""
    binds: set[str]
    changes: set[str]


def _names(code: CodeType, *operations: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname in operations}


def names_read(code: CodeType) -> set[str]:
    inner = (names_read(each) for each in code.co_consts if isinstance(each, CodeType))
    return _names(code, "LOAD_NAME", "LOAD_GLOBAL").union(*inner)


def _changed_objects(statement: ast.stmt) -> Iterator[ast.expr]:
    for node in () if isinstance(statement, _DEFINITIONS) else ast.walk(statement):
        match node:
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                yield node.value
            case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in _CHANGING:
                yield owner


def _root(node: ast.expr) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _analysed(node: ast.stmt, file: str) -> _Statement:
    code = compile(ast.Module([node], []), file, "exec", dont_inherit=True)
    changes = {*map(_root, _changed_objects(node))}
    return _Statement(node, names_read(code), _names(code, "STORE_NAME"), changes)


def _is_main_block(node: ast.stmt) -> bool:
    is_plain_if = isinstance(node, ast.If) and not node.orelse
    return is_plain_if and ast.unparse(node).startswith("if __name__ == '__main__':")


def _may_bind_unseen(node: ast.stmt) -> bool:
    """A star import does, and a decorator may enter a class in a registry."""
    is_star = isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
    return is_star or (isinstance(node, ast.ClassDef) and bool(node.decorator_list))


def _receivers(statement: ast.stmt, method: str) -> set[str]:
    """The names whose `method` the statement calls."""
    nodes = () if isinstance(statement, _DEFINITIONS) else ast.walk(statement)
    return {_root(n.value) for n in nodes if isinstance(n, ast.Attribute) and n.attr == method}


def _length_of_opening(statements: list[_Statement], wanted: set[str]) -> int:
    """Up to where the names are bound; or if none is, up to the loop after the last class, or
    to where a Keras model is fitted."""
    places = range(len(statements))
    firsts = [next((i for i in places if name in statements[i].binds), -1) for name in wanted]
    if (last := max(firsts, default=-1)) >= 0:
        return last + 1
    last = max((i for i in places if isinstance(statements[i].node, ast.ClassDef)), default=0)
    loops = (i for i in places[last:] if isinstance(statements[i].node, _WORK))
    compiled = set().union(*(_receivers(each.node, "compile") for each in statements))
    fits = (i for i in places if compiled & _receivers(statements[i].node, "fit"))
    return min(next(loops, len(places)), next(fits, len(places)))


def excerpt(source: bytes, file: str, module: str, *wanted: set[str]) -> CodeType:
    """The code that gives each set of `wanted` names their values. An empty one is a model's."""
    nodes = ast.parse(source, file).body
    statements = [_analysed(node, file) for node in nodes if not _is_main_block(node)]
    kept = set(range(max(_length_of_opening(statements, each) for each in wanted)))
    needed, known = set[str]().union(*wanted), set[str]()
    while needed != known:
        known = set(needed)
        for i, each in enumerate(statements):
            if known & (each.binds | each.changes) or _may_bind_unseen(each.node):
                kept.add(i)
                needed |= each.reads
    body = [statements[i].node for i in sorted(kept)]
    code = compile(ast.Module(body, []), file, "exec", dont_inherit=True)
    if not loading.is_on:
        return code
    return loading.tapped(code, module, source, lambda tree, _: setattr(tree, "body", body))
