"""Whether the test that raised an error, or that ends a loop, looks at a value which was read.

A number that has left its tensor cannot be followed as the model runs, so it is followed in the
source, through the assignments of one function.
"""

import ast
import functools
import itertools
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import NamedTuple

from stridewise import _core
from stridewise._diagnosis import sites, source
from stridewise._diagnosis.sites import Site

Path = tuple[Site, ...]
"""The model's calls in progress, from the innermost out to the layer that is running."""

_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Module
_ASSIGNMENTS = ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr
_EXITS = ast.Break, ast.Return
_MOST_STATEMENTS = 1024


def _in_this_layer(frames: Iterable[FrameType]) -> Iterator[FrameType]:
    """The frames, given innermost first, that are the model's own. The checker calls the model
    from a frame that has no file."""
    for frame in frames:
        module = str(frame.f_globals.get("__name__"))
        if frame.f_code.co_name == "_call_impl" or not frame.f_code.co_filename:
            return
        if module.partition(".")[0] not in sites.FRAMEWORKS and not sites.is_ours(frame):
            yield frame


def path_here() -> Path:
    return tuple(Site(frame.f_code, frame.f_lasti) for frame in _in_this_layer(sites.outwards()))


def path_of(error: BaseException) -> Path:
    offsets = sites.offsets_in(error)
    return tuple(Site(frame.f_code, offsets[frame]) for frame in _in_this_layer(reversed(offsets)))


def _spans(node: ast.AST, line: int) -> bool:
    return getattr(node, "lineno", 0) <= line <= getattr(node, "end_lineno", 0)


def _names(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


@functools.lru_cache(maxsize=_MOST_STATEMENTS)
def _statements_at(file: str, site: Site) -> list[ast.AST]:
    """The statement at a site and those around it, out to its function. Code objects from two
    files may be equal, and so the cache is also given the file."""
    parents, line = source.parents_in_file(file), site.position[1]
    holders: list[ast.AST] = [n for n in parents if isinstance(n, ast.stmt) and _spans(n, line)]
    found = holders[-1:]
    while found and not isinstance(found[-1], _SCOPES):
        found.append(parents[found[-1]])
    return found


def _around(site: Site) -> list[ast.AST]:
    return _statements_at(site.code.co_filename, site)


def _names_fed_by(line: int, function: ast.AST) -> set[str]:
    """The variables that hold what the line computes, or something made of that."""
    flows: list[tuple[ast.AST, list[ast.expr]]] = []
    for node in ast.walk(function):
        if isinstance(node, _ASSIGNMENTS) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            flows.append((node.value, [*targets]))
        elif isinstance(node, ast.For):
            flows.append((node.iter, [node.target]))
    fed, count = set[str](), -1
    while count != len(fed):
        count = len(fed)
        for value, targets in flows:
            if _spans(value, line) or fed & _names(value):
                fed = fed.union(*map(_names, targets))
    return fed - {"self"}


def ends_a_loop(path: Path) -> bool:
    """Whether a `while` loop goes on or ends by what is read here."""
    for site in path:
        statements, line = _around(site), site.position[1]
        for loop in (each for each in statements if isinstance(each, ast.While)):
            branches = (each for each in ast.walk(loop) if isinstance(each, ast.If))
            exits = [b.test for b in branches if any(isinstance(n, _EXITS) for n in ast.walk(b))]
            fed = _names_fed_by(line, statements[-1])
            if any(_spans(test, line) or fed & _names(test) for test in (loop.test, *exits)):
                return True
    return False


def _guards_in(function: ast.AST) -> list[ast.stmt]:
    """Its statements that do nothing but raise an error or not."""
    return [
        node
        for node in ast.walk(function)
        if isinstance(node, ast.Assert)
        or (isinstance(node, ast.If) and isinstance(node.body[0], ast.Raise) and not node.orelse)
    ]


@functools.lru_cache(maxsize=_MOST_STATEMENTS)
def _only_guards_use(statement: ast.AST, function: ast.AST, line: int) -> bool:
    guards, fed = _guards_in(function), _names_fed_by(line, function)
    is_assigned = isinstance(statement, ast.Assign) and all(
        isinstance(target, ast.Name) for target in statement.targets
    )
    uses = [
        node.lineno
        for node in ast.walk(function)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in fed
    ]
    lines = uses if is_assigned else [line, *uses]
    return all(any(_spans(guard, each) for guard in guards) for each in lines)


def is_only_guarded(path: Path) -> bool:
    """Whether only guards look at what is read here, so that no size can follow from it."""
    statements = _around(path[0]) if path else []
    return bool(statements) and _only_guards_use(statements[0], statements[-1], path[0].position[1])


def _tests_before_raising(statements: list[ast.AST], line: int) -> list[ast.AST]:
    """Those of the branches that hold the line; or else of earlier ones, which may return."""
    if holding := [each.test for each in statements if isinstance(each, ast.If)]:
        return [*holding]
    earlier = (each for each in ast.walk(statements[-1]) if isinstance(each, ast.If))
    return [each.test for each in earlier if each.lineno < line]


class _Test(NamedTuple):
    """What one function looked at on its way to an error."""

    site: Site
    is_innermost: bool
    statements: list[ast.AST]
    expressions: list[ast.AST]
    numbers: set[str]
    """The variables in the expressions that are not tensors."""

    def looks_at(self, site: Site) -> bool:
        if site.code is not self.site.code:
            return False
        if not self.is_innermost and _core._span_of(*site[:2]) == _core._span_of(*self.site[:2]):
            return False  # The read and the error are in one call, whose own tests decide.
        if not self.statements:  # With no source, nothing can be ruled out.
            return True
        line = site.position[1]
        is_direct = any(_spans(each, line) for each in self.expressions)
        return is_direct or bool(self.numbers & _names_fed_by(line, self.statements[-1]))


class Conditions:
    """The tests that led to an error which the model raised itself. No frame is kept."""

    def __init__(self, error: BaseException) -> None:
        self._tests: list[_Test] = []
        self.shapes: list[tuple[int, ...]] = []
        """Those of the tensors that the tests name."""
        offsets, is_raising = sites.offsets_in(error), False
        for frame in _in_this_layer(reversed(offsets)):
            site = Site(frame.f_code, offsets[frame])
            statements, expressions = _around(site), []
            if statements:
                first = statements[0]
                expressions = [getattr(first, "test", getattr(first, "iter", first))]
                if is_raising or isinstance(first, ast.Raise):
                    tests = _tests_before_raising(statements, site.position[1])
                    # A function that always raises leaves the decision to its caller.
                    expressions, is_raising = tests, not tests
            self._add(frame, site, statements, expressions)

    def _add(
        self, frame: FrameType, site: Site, statements: list[ast.AST], expressions: list[ast.AST]
    ) -> None:
        names = sorted(set[str]().union(*map(_names, expressions)) & set(frame.f_locals))
        tensors = [name for name in names if hasattr(type(frame.f_locals[name]), "stride")]
        self.shapes += [tuple(frame.f_locals[name].shape) for name in tensors]
        self._tests.append(
            _Test(site, not self._tests, statements, expressions, {*names} - {*tensors})
        )

    def look_at(self, path: Path) -> bool:
        """Whether any of them depends on what was read at the path."""
        return any(test.looks_at(site) for test, site in itertools.product(self._tests, path))
