"""The expression at which a frame stopped, and the values in it, found without running any of it.

Names, attributes and the items of built-in containers are looked up where they are stored, so no
property, `__getattr__` or `__getitem__` of the program's runs. Anything else is UNKNOWN.
"""

import ast
import builtins
import collections
import contextlib
import dis
import functools
import inspect
import itertools
import linecache
import re
import types
from collections.abc import Iterator
from types import FrameType
from typing import Any

from stridewise._diagnosis.silence import no_warnings

UNKNOWN: Any = object()

_LONGEST_TEXT = 48
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.Module
_LOOPS = ast.For, ast.AsyncFor, ast.While
# A module of PyTorch's, or of ours, keeps its tensors and its children in these.
_REGISTRIES = "_parameters", "_buffers", "_modules"
_STORED = types.MemberDescriptorType, type(vars(dis.Positions)["lineno"])  # slots, named tuples


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """Unlike isinstance, this does not ask a proxy for its class."""
    return issubclass(type(value), kinds)


class _AsWritten(ast.NodeTransformer):
    """Undoes what AutoGraph has made of names and calls. Each keeps its place in the file."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        helper = ast.unparse(node.func)
        if helper == "ag__.ld":
            return ast.copy_location(node.args[0], node)
        if helper != "ag__.converted_call" or not isinstance(node.args[1], ast.Tuple):
            return node
        call = ast.Call(node.args[0], node.args[1].elts, getattr(node.args[2], "keywords", []))
        return ast.copy_location(call, node)


@functools.lru_cache(maxsize=8)
def _parents_in(source: str) -> dict[ast.AST, ast.AST]:
    try:
        with no_warnings():
            tree = ast.parse(source)
        tree = _AsWritten().visit(tree) if "def inner_factory(ag__)" in source else tree
    except (SyntaxError, ValueError, RecursionError):
        return {}
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


def parents_in_file(file: str, scope: dict[str, Any] | None = None) -> dict[ast.AST, ast.AST]:
    """Each node of a file, breadth first, and its parent. `scope` is its module's globals."""
    return _parents_in("".join(linecache.getlines(file, scope)))


def _span(node: Any) -> tuple[tuple[int, int], tuple[int, int]]:
    return (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)


def attribute(owner: object, name: str) -> Any:
    found = inspect.getattr_static(owner, name, UNKNOWN)
    if is_a(found, _STORED):
        with contextlib.suppress(AttributeError, TypeError):
            return found.__get__(owner)
    if found is UNKNOWN and name not in _REGISTRIES:
        held = (item(attribute(owner, registry), name) for registry in _REGISTRIES)
        return next((each for each in held if each is not UNKNOWN), UNKNOWN)
    return UNKNOWN if is_a(found, (property, types.GetSetDescriptorType)) else found


def item(owner: Any, key: Any) -> Any:
    if is_a(owner, collections.UserDict):
        owner = attribute(owner, "data")
    for kind in dict, list, tuple:
        if is_a(owner, kind) and type(key) in (int, str, slice):
            with contextlib.suppress(LookupError, TypeError):
                return (
                    dict.get(owner, key, UNKNOWN) if kind is dict else [*items(owner).values()][key]
                )
    return UNKNOWN


def items(owner: Any) -> dict[Any, Any]:
    """The items of a built-in container by key or index, and none of anything else."""
    if is_a(owner, collections.UserDict):
        owner = attribute(owner, "data")
    if is_a(owner, dict):
        return {key: value for key, value in dict.items(owner) if type(key) in (int, str)}
    if is_a(owner, list):
        return dict(enumerate(list.__iter__(owner)))
    return dict(enumerate(tuple.__iter__(owner))) if is_a(owner, tuple) else {}


def text_of(node: ast.AST) -> str:
    if len(text := ast.unparse(node)) <= _LONGEST_TEXT:
        return text
    if isinstance(node, ast.Call):
        return f"{text_of(node.func)}(...)"
    return f"(...).{node.attr}" if isinstance(node, ast.Attribute) else f"{text[:_LONGEST_TEXT]}..."


class Stop:
    """A frame, at the instruction that raised an error or made the call that did."""

    def __init__(self, frame: FrameType, offset: int) -> None:
        self.frame, self.offset = frame, offset
        self.instruction = dis.opname[frame.f_code.co_code[offset]]

    @functools.cached_property
    def variables(self) -> dict[str, Any]:
        """Before Python 3.13 this leaves a snapshot on a running frame, so it is read late."""
        return dict(self.frame.f_locals)

    @functools.cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return parents_in_file(self.frame.f_code.co_filename, self.frame.f_globals)

    @functools.cached_property
    def node(self) -> ast.AST | None:
        """The innermost node that holds the instruction, or None if there is no source."""
        positions = itertools.islice(self.frame.f_code.co_positions(), self.offset // 2, None)
        line, end_line, column, end_column = next(positions)
        if line is None or end_line is None or column is None or end_column is None:
            return None
        holders = [
            node
            for node in self.parents
            if isinstance(node, (ast.expr, ast.stmt))
            and _span(node)[0] <= (line, column)
            and (end_line, end_column) <= _span(node)[1]
        ]
        return holders[-1] if holders else None

    def names_on_line(self) -> list[str]:
        """The variables that the line reads. This needs no source."""
        code = self.frame.f_code
        line = next(n for start, end, n in code.co_lines() if start <= self.offset < end)
        names: list[str] = []
        for each in dis.get_instructions(code):
            is_here = each.positions is not None and each.positions.lineno == line
            if is_here and re.match("LOAD_(FAST|NAME|GLOBAL|DEREF)", each.opname):
                names += each.argval if isinstance(each.argval, tuple) else [each.argval]
        return names

    def outwards(self, node: ast.AST | None) -> Iterator[ast.AST]:
        """A node and those around it, up to the function that holds them."""
        while node:
            yield node
            node = None if isinstance(node, _SCOPES) else self.parents.get(node)

    def variable(self, name: str) -> Any:
        code = self.frame.f_code
        if name in self.variables or name in code.co_varnames:
            return self.variables.get(name, UNKNOWN)
        return self.frame.f_globals.get(name, vars(builtins).get(name, UNKNOWN))

    def parameters(self) -> dict[str, Any]:
        """The function's parameters as they are now, with `*args` and `**kwargs` as containers."""
        names, rest, keywords = inspect.getargs(self.frame.f_code)
        return {name: self.variable(name) for name in (*names, rest, keywords) if name}

    def assignment(self, use: ast.Name) -> ast.Assign | None:
        """The statement that gave a name its value, if the source leaves no doubt of that.

        It is the last one before the use, it must lie on every path to the use, and no later one
        may come round to the use through a loop that it is not in itself.
        """
        around = list(self.outwards(use))
        stores = [
            list(self.outwards(node))
            for node in ast.walk(around[-1])
            if isinstance(node, ast.Name) and node.id == use.id and type(node.ctx) is ast.Store
        ]
        own = next(node for node in around if isinstance(node, (ast.stmt, ast.Lambda)))
        stores = [path for path in stores if path[-1] is around[-1]]
        earlier = [path for path in stores if _span(path[0]) < _span(own)]
        if not earlier:
            return None
        path = max(earlier, key=lambda each: _span(each[0]))
        last = next(node for node in path if isinstance(node, (ast.stmt, ast.Lambda)))
        blocks = (value for _, value in ast.iter_fields(self.parents[last]) if type(value) is list)
        is_on_the_way = any(last in block and set(block) & set(around) for block in blocks)
        loops = {node for node in around if isinstance(node, _LOOPS) and node not in path}
        comes_round = any(loops & set(other) for other in stores)
        return last if isinstance(last, ast.Assign) and is_on_the_way and not comes_round else None
