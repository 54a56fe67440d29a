"""What a failed instruction was given: operands, a condition, or values to unpack."""

import ast
import re
from collections.abc import Iterable, Sequence
from types import ModuleType

from stridewise._core import Tensor
from stridewise._diagnosis import mentions, source
from stridewise._diagnosis.claims import Claim, Property
from stridewise._diagnosis.mentions import Reader
from stridewise._diagnosis.source import UNKNOWN, Stop

NO_NAME = "an operand"
SPLITS = "split", "chunk", "unbind"


def distinct(found: Iterable[Claim]) -> list[Claim]:
    firsts: dict[object, Claim] = {}
    for claim in found:
        firsts.setdefault((id(claim.tensor), claim.property, claim.dim), claim)
    return list(firsts.values())


def operand_nodes(stop: Stop) -> list[ast.expr]:
    """The expressions whose values the instruction was given."""
    node = stop.node
    match node:
        case ast.Call(function, args, keywords):
            nodes = [function.value if isinstance(function, ast.Attribute) else function, *args]
            nodes += [keyword.value for keyword in keywords]
        case ast.If(test) | ast.While(test) | ast.Assert(test) | ast.IfExp(test):
            nodes = [test]
        case ast.For(_, iterable):
            nodes = [iterable]
        case ast.UnaryOp(_, operand):
            nodes = [operand]
        case ast.BoolOp(_, values):
            nodes = [*values]
        case ast.expr() if re.search("BOOL|JUMP|ITER", stop.instruction):
            nodes = [node]
        case ast.expr() | ast.AugAssign():
            nodes = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
            if (
                isinstance(statement := stop.parents[node], ast.Assign)
                and node in statement.targets
            ):
                nodes.append(statement.value)
        case _:
            nodes = []
    return [part for each in nodes for part in _flattened(each)]


def _flattened(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, (ast.Tuple, ast.List, ast.Slice, ast.Starred)):
        return [node]
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return [each for part in parts for each in _flattened(part)]


def anonymous(tensors: Sequence[Tensor]) -> list[Claim]:
    return [Claim(x, Property.NONE, NO_NAME) for x in tensors]


def operands(reader: Reader, given: Sequence[Tensor]) -> list[Claim]:
    """The instruction's tensors. Those of `given` that have no name are the values of expressions
    that cannot be evaluated again, and are called by those if they pair off."""
    if not reader.stop.node and not given:
        names = reader.stop.names_on_line()
        return distinct(
            c for name in names for c in reader.within(reader.stop.variable(name), name)
        )
    nodes = operand_nodes(reader.stop)
    found = {node: reader.within(reader.value(node), source.text_of(node)) for node in nodes}
    named = [claim for each in found.values() for claim in each]
    unnamed = [x for x in given if not any(x is claim.tensor for claim in named)]
    places = [node for node in nodes if reader.value(node) is UNKNOWN]
    places = [node for node in places if not isinstance(node, ast.Lambda)]
    if len(places) != len(unnamed):
        places = [
            node for node in places if not reader.questions(node) and any(reader.tensors(node))
        ]
    if isinstance(node := reader.stop.node, ast.Compare) and len(given) == len(unnamed) == 1:
        return [Claim(given[0], Property.NONE, source.text_of(node))]  # Its truth was asked for.
    if len(places) != len(unnamed):
        return distinct(named + anonymous(unnamed))
    for node, x in zip(places, unnamed, strict=True):
        found[node] = [Claim(x, Property.NONE, source.text_of(node))]
    return distinct(claim for each in found.values() for claim in each)


def conditions(reader: Reader) -> list[list[ast.expr]]:
    """For an assert or a raise, the conditions that led to it, nearest first; then its message."""
    stop, groups = reader.stop, []
    if stop.instruction != "RAISE_VARARGS":
        return []
    path = list(stop.outwards(stop.node))
    for inner, node in zip([None, *path], path, strict=False):
        if isinstance(node, ast.Assert):
            return [reader.deciding(node.test, False)]
        if isinstance(node, ast.If):
            groups.append(reader.deciding(node.test, inner in node.body))
    raised = next((node.exc for node in path if isinstance(node, ast.Raise)), None)
    return [*groups[:1], raised.args if isinstance(raised, ast.Call) else [], *groups[1:2]]


def tests_values(condition: ast.expr) -> bool:
    """Whether it compares or computes, rather than asking for a type or a flag."""
    return any(
        isinstance(part, (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq))
        or (isinstance(part, ast.Call) and isinstance(part.func, ast.Attribute))
        for part in ast.walk(condition)
    )


def unpacked(stop: Stop) -> ast.expr | None:
    """The value that could not be unpacked. In a loop it is written as the next item."""
    for node in stop.outwards(stop.node) if stop.instruction.startswith("UNPACK") else ():
        if isinstance(node, ast.Assign):
            return node.value
        if isinstance(node, (ast.For, ast.comprehension)):
            return ast.Call(ast.Name("next", ast.Load()), [node.iter], [])
    return None


def counted(reader: Reader, value: ast.expr, split: Tensor | None) -> list[Claim]:
    """The property that decided how many values there were to unpack. `split` is the tensor that
    was last cut into pieces, if that was on this line."""
    if (claim := reader.question(value)) and claim.property in (Property.SHAPE, Property.GAP):
        return [claim._replace(property=Property.RANK)]
    if claim := reader.tensor(value):
        return [mentions.about_dim(claim, 0)]
    match value:
        case ast.Call(ast.Attribute(owner, name), args, keywords) if name in SPLITS:
            nodes = [*args] if source.is_a(reader.value(owner), ModuleType) else [owner, *args]
            claim = reader.tensor(nodes[0]) if nodes else None
            if nodes and not claim and split is not None:
                claim = Claim(split, Property.NONE, source.text_of(nodes[0]))
            if claim:
                dims = nodes[1 if name == "unbind" else 2 :]
                dims += [keyword.value for keyword in keywords if keyword.arg == "dim"]
                claim = mentions.about_dim(claim, reader.value(dims[0]) if dims else 0)
                chunks = reader.value(nodes[1]) if name == "chunk" and nodes[1:] else None
                is_asked_for = type(chunks) is int and mentions.value_of(claim) % chunks == 0
                return [] if is_asked_for else [claim]
    return [
        claim._replace(property=Property.RANK)
        for claim in reader.questions(value)
        if isinstance(value, ast.Name) and claim.property is Property.SHAPE
    ]
