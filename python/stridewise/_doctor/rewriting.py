"""Compiling the user's source with taps in it.

Each run of statements is compiled twice, as `if 0 in switch: tapped else: plain`. Switches and taps
are objects of the extension, and are put among the code's constants, so no name is added anywhere.
Each new node has the position of the one that it stands for. The extension's taps.c has the rest.
"""

import ast
import enum
import operator
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

from stridewise import _core

Tree = ast.Module | ast.Interactive | ast.Expression
_Node = TypeVar("_Node", bound=ast.AST)


class Kind(enum.IntEnum):
    """The values of py_tap_kind, with the operands of each."""

    OPERATOR = 0  # (a, b) or (a,); a large temporary of NumPy's is replaced by its shadow
    AUGMENTED = 1  # (target, value)
    GET_ITEM = 2  # (a, index)
    SET_ITEM = 3  # (a, index, value)
    GET_ATTRIBUTE = 4  # (a,)
    SET_ATTRIBUTE = 5  # (a, value)
    METHOD = 6  # (array, *args)
    CALL = 7  # args


class Flag(enum.IntEnum):
    """The flags of a py_tap."""

    IS_DISCARDED, IS_UNARY, RESIZES, READS_VARIABLES = 1, 2, 4, 8


_READ = len(Kind)
_RUNS, _ONLY_ASKS = range(2)  # what a switch is asked
# A complex number stands for each object until the code is compiled. The compiler can fold none of
# the operations that are applied to it.
_PLACEHOLDER = 7.5712e-301
_MOST_NESTED_SWITCHES = 5  # Each may double the code inside it.
_MOST_METHOD_ARGUMENTS = 30  # STACK_USE_GUIDELINE
_OPERATORS = {
    ast.Add: "+ add", ast.Sub: "- sub", ast.Mult: "* mul", ast.Div: "/ truediv",
    ast.FloorDiv: "// floordiv", ast.Mod: "% mod", ast.Pow: "** pow", ast.MatMult: "@ matmul",
    ast.BitAnd: "& and_", ast.BitOr: "| or_", ast.BitXor: "^ xor", ast.LShift: "<< lshift",
    ast.RShift: ">> rshift", ast.USub: "- neg", ast.UAdd: "+ pos", ast.Invert: "~ invert",
    ast.Lt: "< lt", ast.LtE: "<= le", ast.Gt: "> gt", ast.GtE: ">= ge", ast.Eq: "== eq",
    ast.NotEq: "!= ne",
}  # fmt: skip
_SYMBOLS = {node: text.split()[0] for node, text in _OPERATORS.items()}
_FUNCTIONS = {node: text.split()[1] for node, text in _OPERATORS.items()}
_IDLE_CALLS = {"len", "range", "isinstance", "issubclass", "type", "id", "super", "hasattr"}
_CALL_FLAGS = dict.fromkeys(("eval", "exec", "query", "evaluate"), Flag.READS_VARIABLES)
_CALL_FLAGS["resize"] = Flag.RESIZES
_FUNCTIONS_AND_CLASSES = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
_SINGLE = *_FUNCTIONS_AND_CLASSES, ast.For, ast.AsyncFor, ast.While, ast.Global, ast.Nonlocal
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
_PARTS = "body", "orelse", "finalbody", "handlers", "cases"
_LOAD = ast.Load()
_MODES = {ast.Module: "exec", ast.Interactive: "single", ast.Expression: "eval"}


def _at(place: Any, node: _Node) -> _Node:
    own = vars(node)
    own["lineno"], own["col_offset"] = place.lineno, place.col_offset
    own["end_lineno"], own["end_col_offset"] = place.end_lineno, place.end_col_offset
    return node


def _with(node: _Node, **fields: Any) -> _Node:
    """A copy with other fields. The original is the plain copy, and so is never changed."""
    copy = type(node).__new__(type(node))
    vars(copy).update(vars(node), **fields)
    return copy


def _is_single(node: ast.AST) -> bool:
    """Whether a statement must be compiled only once, with switches inside it."""
    return isinstance(node, _SINGLE) or any(
        _is_single(child) for part in _PARTS for child in getattr(node, part, ())
    )


def _is_tight(node: ast.AST) -> bool:
    """Whether it is an innermost loop that calls nothing, so that no array can newly reach it."""
    if not isinstance(node, (ast.For, ast.While)) or node.orelse or any(map(_is_single, node.body)):
        return False
    return not any(
        isinstance(part, (ast.Await, ast.Yield, ast.YieldFrom))
        or (isinstance(part, ast.Call) and getattr(part.func, "id", "") not in _IDLE_CALLS)
        for part in ast.walk(node)
    )


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_literal(node.operand)
    if isinstance(node, ast.BinOp):
        return _is_literal(node.right) and _is_literal(node.left)
    return isinstance(node, (ast.Constant, ast.JoinedStr))


def _is_text(node: ast.expr) -> bool:
    return isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "value", 0), (str, bytes))


def _is_plain_test(node: ast.expr) -> bool:
    """In `while i < n`, no array of more than one element can take part."""
    return isinstance(node, ast.Compare) and all(
        isinstance(each, (ast.Name, ast.Constant)) for each in (node.left, *node.comparators)
    )


def _resized(call: ast.Call) -> ast.expr | None:
    """The variable that a resize may be given, if a proxy would add a reference to it, and so
    make NumPy refuse. From Python 3.14 even a bound method is one reference too many."""
    owner = getattr(call.func, "value", None)
    if getattr(owner, "attr", getattr(owner, "id", "")) == "ndarray" and call.args:
        return call.args[0] if isinstance(call.args[0], (ast.Name, ast.Attribute)) else None
    return owner if isinstance(owner, ast.Name) and sys.version_info >= (3, 14) else None


class _Rewriter:
    def __init__(self, shows_values: bool) -> None:
        """`shows_values` says that an expression's value is displayed, as at a prompt."""
        self.shows_values = shows_values
        self.objects: list[object] = []
        self.switch = _core._Switch()
        self.tap_count = self.suspension_count = self.depth = 0

    # ---- Taps and switches ----

    def constant(self, place: ast.AST, value: object) -> ast.expr:
        self.objects.append(value)
        return _at(place, ast.Constant(complex(_PLACEHOLDER, len(self.objects) - 1)))

    def tap(
        self, place: ast.AST, kind: int, name: str = "", function: object = None, flags: int = 0
    ) -> ast.expr:
        self.tap_count += 1
        return self.constant(place, _core._Tap(self.switch, kind, name, function, flags))

    def switched(self, place: ast.AST, rewrite: Callable[[], Any]) -> tuple[ast.expr | None, Any]:
        """Rewrites under a new switch. Returns the test, if there is any tap, and the result."""
        outer = self.switch, self.tap_count
        self.switch, self.tap_count = _core._Switch(), 0
        self.depth += 1
        tapped, test = rewrite(), None
        if self.tap_count:
            key = _at(place, ast.Constant(_RUNS))
            test = _at(place, ast.Compare(key, [ast.In()], [self.constant(place, self.switch)]))
        self.depth -= 1
        self.switch, self.tap_count = outer
        return test, tapped

    def either(self, node: ast.expr, rewrite: Callable[[ast.expr], ast.expr]) -> ast.expr:
        """An expression with a switch of its own."""
        if self.depth >= _MOST_NESTED_SWITCHES or isinstance(node, ast.Starred):
            return node
        test, tapped = self.switched(node, lambda: rewrite(node))
        return _at(node, ast.IfExp(test, tapped, node)) if test else node

    # ---- Expressions ----

    def value(self, node: Any, flags: int = 0) -> Any:
        """The tapped copy of an expression."""
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant or node is None:
            return node
        if kind is ast.Call:
            return self.call(node, flags)
        if kind is ast.Attribute or kind is ast.Subscript:
            return self.access(node, flags=flags)
        if kind is ast.BinOp or kind is ast.UnaryOp or kind is ast.Compare:
            return self.operator(node, flags)
        if kind is ast.Lambda:  # Either copy's function may meet arrays later, so they share it.
            node.body = self.either(node.body, self.read)
            return node
        if kind in _COMPREHENSIONS:
            return self.comprehension(node)
        self.suspension_count += kind in (ast.Await, ast.Yield, ast.YieldFrom)
        passes_on = kind in (ast.BoolOp, ast.IfExp, ast.NamedExpr, ast.Slice)
        return self.parts(node, self.value if passes_on else self.read)

    def parts(self, node: _Node, rewrite: Callable[[Any], Any]) -> _Node:
        fields: dict[str, Any] = {}
        for name, part in vars(node).items():
            if type(part) is list:
                fields[name] = [rewrite(x) if isinstance(x, ast.expr) else x for x in part]
            elif isinstance(part, ast.expr) and name != "target":
                fields[name] = rewrite(part)
        return _with(node, **fields)

    def read(self, node: Any) -> Any:
        """The same for a value that goes where no tap follows it, and so counts as read."""
        tapped = self.value(node)
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript, ast.IfExp, ast.BoolOp)):
            return _at(node, ast.Subscript(self.tap(node, _READ), tapped, _LOAD))
        return tapped

    def operand(self, node: Any) -> Any:
        """The same for an argument or an index, whose containers the operation looks into."""
        if isinstance(node, (ast.Tuple, ast.List)):
            return self.parts(node, self.operand)
        return self.value(node)

    def access(self, node: Any, update: type | None = None, flags: int = 0) -> Any:
        """An item or an attribute, to be got, set, or updated with an operator."""
        is_item = type(node) is ast.Subscript
        # No tap knows the iterator in `a.flat[i] = v`, so the attribute stands for the write.
        sets_flat = type(node.ctx) is ast.Store and getattr(node.value, "attr", "") == "flat"
        owner = self.value(node.value, Flag.IS_DISCARDED * (is_item and sets_flat))
        if update or not _is_literal(node.value):
            kind = Kind.GET_ITEM if is_item else Kind.GET_ATTRIBUTE
            tap = self.update(node, kind, update) if update else self.tap(node, kind, flags=flags)
            owner = _at(node.value, ast.Subscript(tap, owner, _LOAD))
        if is_item:
            return _with(node, value=owner, slice=self.operand(node.slice))
        return _with(node, value=owner)

    def update(self, place: ast.AST, kind: Kind, op: Any) -> ast.expr:
        function = getattr(operator, f"i{_FUNCTIONS[op].rstrip('_')}")
        return self.tap(place, kind, f"{_SYMBOLS[op]}=", function)

    def operator(self, node: Any, flags: int) -> ast.expr:
        if type(node) is ast.Compare:
            op, operands = type(node.ops[0]), [node.left, *node.comparators]
        else:
            op = type(node.op)
            operands = [node.operand] if type(node) is ast.UnaryOp else [node.left, node.right]
        if op in (ast.Is, ast.IsNot, ast.Not) or all(map(_is_literal, operands)):
            return self.parts(node, self.value)  # type: ignore[no-any-return]
        if op not in _SYMBOLS or len(operands) > 2 or any(map(_is_text, operands)):
            return self.parts(node, self.read)  # type: ignore[no-any-return]
        suspension_count = self.suspension_count
        operands = [self.value(each) for each in operands]
        if suspension_count != self.suspension_count:  # A record cannot be left open meanwhile.
            tap, record = self.tap(node, _READ), None
        else:
            flags |= Flag.IS_UNARY * (len(operands) == 1)
            function = getattr(operator, _FUNCTIONS[op])
            tap = self.tap(node, Kind.OPERATOR, _SYMBOLS[op], function, flags)
            record = _at(node, ast.UnaryOp(ast.Invert(), tap))
        first, *rest = [_at(x, ast.Subscript(_at(x, _with(tap)), x, _LOAD)) for x in operands]
        if type(node) is ast.Compare:
            inner: ast.expr = _with(node, left=first, comparators=rest)
            return _at(node, ast.Compare(record, [ast.Eq()], [inner])) if record else inner
        inner = _with(node, left=first, right=rest[0]) if rest else _with(node, operand=first)
        return _at(node, ast.Subscript(record, inner, _LOAD)) if record else inner

    def call(self, node: ast.Call, flags: int) -> ast.expr:
        callee = node.func
        name: str = getattr(callee, "attr", "") or getattr(callee, "id", "")
        if type(callee) is ast.Attribute:
            callee = _with(callee, value=self.value(callee.value))
        else:
            callee = self.value(callee)
        args = [self.operand(each) for each in node.args]
        keywords = [_with(each, value=self.operand(each.value)) for each in node.keywords]
        call = _with(node, func=callee, args=args, keywords=keywords)
        if (type(callee) is ast.Name and name in _IDLE_CALLS) or name == "getrefcount":
            return call
        tap = self.tap(callee, Kind.CALL, name, None, flags | _CALL_FLAGS.get(name, 0))
        call.func = _at(callee, ast.Subscript(tap, callee, _LOAD))
        # The compiler starts a method's call at the method's name, if that is on a later line.
        is_spread = any(type(x) is ast.Starred for x in args) or any(not x.arg for x in keywords)
        is_long = len(args) + len(keywords) + bool(keywords) >= _MOST_METHOD_ARGUMENTS
        is_on_later_line = type(callee) is ast.Attribute and callee.end_lineno != node.lineno
        if is_on_later_line and not is_spread and not is_long:
            for each in call, call.func:
                each.lineno = callee.end_lineno or node.lineno
                each.col_offset = max((callee.end_col_offset or 0) - len(name), 0)
        if array := _resized(node) if name == "resize" else None:
            tap = self.tap(array, _READ, flags=Flag.RESIZES)
            return _at(node, ast.IfExp(_at(array, ast.Subscript(tap, array, _LOAD)), node, call))
        return call

    def comprehension(self, node: Any) -> Any:
        """Both copies share it, since it is a loop and needs switches of its own."""
        for loop in node.generators:
            loop.iter = self.either(loop.iter, self.read)
            loop.ifs = [self.test(each) for each in loop.ifs]
            self.suspension_count += loop.is_async
        for name in ("key", "value") if type(node) is ast.DictComp else ("elt",):
            if type(part := getattr(node, name)) is not ast.Name:
                setattr(node, name, self.either(part, self.read))
        return node

    def test(self, node: ast.expr) -> ast.expr:
        return node if _is_plain_test(node) else self.either(node, self.value)

    # ---- Statements ----

    def target(self, node: Any) -> Any:
        if isinstance(node, (ast.Tuple, ast.List, ast.Starred)):
            return self.parts(node, self.target)
        return node if isinstance(node, ast.Name) else self.access(node)

    def statement(self, node: Any) -> Any:
        """The tapped copy of a statement that is not single."""
        match node:
            case ast.Expr(value) if self.shows_values:
                return _with(node, value=self.read(value))
            case ast.Expr(value):
                return _with(node, value=self.value(value, Flag.IS_DISCARDED))
            case ast.Assign(targets, value):
                is_named = all(type(each) is ast.Name for each in targets)
                value = self.value(value) if is_named else self.read(value)
                return _with(node, value=value, targets=[self.target(each) for each in targets])
            case ast.AnnAssign(target, _, value) if value:
                return _with(node, value=self.value(value), target=self.target(target))
            case ast.AugAssign(ast.Name(name) as target, op, value):
                tap = self.update(target, Kind.AUGMENTED, type(op))
                old = _at(target, ast.Subscript(tap, _at(target, ast.Name(name, _LOAD)), _LOAD))
                new = _at(node, ast.BinOp(old, ast.Add(), self.operand(value)))
                return _at(node, ast.Assign([target], new))
            case ast.AugAssign(target, op, value):
                target = self.access(target, type(op))
                return _with(node, target=target, op=ast.Add(), value=self.operand(value))
            case ast.Return():
                return self.parts(node, self.read)
            case ast.Assert() | ast.Raise():
                return self.parts(node, self.value)
        blocks = {name: getattr(node, name) for name in _PARTS if hasattr(node, name)}
        fields: dict[str, Any] = {
            name: [*map(self.statement, each)] for name, each in blocks.items()
        }
        if type(node) is ast.If:
            fields["test"] = self.value(node.test)
        elif type(node) is ast.Match:
            fields["subject"] = self.read(node.subject)
        elif items := getattr(node, "items", None):
            fields["items"] = [_with(x, context_expr=self.value(x.context_expr)) for x in items]
        return _with(node, **fields)

    def single(self, node: Any) -> Any:
        """Puts switches in a statement, or in a clause of one."""
        if isinstance(node, (ast.If, ast.While)):
            node.test = self.test(node.test)
        elif isinstance(node, (ast.For, ast.AsyncFor)):
            node.iter = self.either(node.iter, self.read)
        for item in getattr(node, "items", ()):
            item.context_expr = self.either(item.context_expr, self.value)
        for name in _PARTS:
            if name in ("handlers", "cases"):
                for clause in getattr(node, name, ()):
                    self.single(clause)
            elif block := getattr(node, name, None):
                setattr(node, name, self.block(block))
        return node

    def loop(self, node: Any) -> Any:
        """A tight loop that starts asleep runs with no switch at all."""
        plain = node.body
        first: Any = self.single(node).body[0]
        if first is plain[0] or len(node.body) > 1:
            return node
        # All of the test is on the loop's own line, or a breakpoint in the body would stop there.
        key, switch = _at(node, ast.Constant(_ONLY_ASKS)), _at(node, _with(*first.test.comparators))
        test = _at(node, _with(first.test, left=key, comparators=[switch]))
        return _at(node, ast.If(test, [node], [_with(node, body=plain)]))

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        run: list[ast.stmt] = []
        for node in statements:
            if _is_single(node):
                result += [
                    *self.run(run),
                    self.loop(node) if _is_tight(node) else self.single(node),
                ]
                run = []
            elif not run and (isinstance(node, ast.ImportFrom) or _is_docstring(node)):
                result.append(node)  # It may have to come first.
            else:
                run.append(node)
        return result + self.run(run)

    def run(self, plain: list[ast.stmt]) -> list[ast.stmt]:
        if not plain:
            return plain
        test, tapped = self.switched(plain[0], lambda: [*map(self.statement, plain)])
        return [_at(plain[0], ast.If(test, tapped, plain))] if test else plain

    def filled(self, code: CodeType) -> CodeType:
        """The code with the objects in place of their placeholders."""
        constants = [
            self.filled(each) if type(each) is CodeType
            else self.objects[int(each.imag)] if type(each) is complex and each.real == _PLACEHOLDER
            else each
            for each in code.co_consts
        ]  # fmt: skip
        return code.replace(co_consts=tuple(constants))


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def tapped(tree: Tree, plain: CodeType, flags: int = 0) -> CodeType:
    """Compiles the tree of `plain` with the same flags, and changes it. The compiler warns of the
    placeholders."""
    rewriter = _Rewriter(shows_values=isinstance(tree, ast.Interactive))
    if isinstance(tree, ast.Expression):
        tree.body = rewriter.either(tree.body, rewriter.read)
    else:
        tree.body = rewriter.block(tree.body)
    code = compile(tree, plain.co_filename, _MODES[type(tree)], flags, dont_inherit=True)
    return rewriter.filled(code)
