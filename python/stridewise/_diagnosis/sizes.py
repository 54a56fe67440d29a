"""Asking the engine where sizes came from, and to explain two that should be equal."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from stridewise import _core
from stridewise._core import Tensor
from stridewise._diagnosis import claims
from stridewise._diagnosis.findings import Json, raised_by

Side = tuple[Tensor, int | None, str]
"""One side of a comparison: a tensor, one of its dims or None for its rank, and its name."""


class Origin(NamedTuple):
    """The step that gave a tensor a size: see sw_size_origin. The defaults mean a lost history."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    is_shared: bool = False


def origin_of(x: Tensor, dim: int | None) -> Origin:
    return Origin(*_core._trace_size(x, dim))


def compare(spelling: str, message: str, blamed: Side, other: Side) -> Json | None:
    """A finding that blames the origin of the first size, or None if the two are equal."""
    finding = raised_by(lambda: _core._check_sizes(spelling, message, blamed, other))
    return finding if finding and finding["kind"] == "size-mismatch" else None


def blame_for(x: Tensor, dim: int | None) -> Json:
    """The `cause` and the `since` of a finding that blames this size, or the rank."""
    claim = claims.Claim(
        x, claims.Property.RANK if dim is None else claims.Property.SIZE, "", dim or 0
    )
    finding = claims.explain("", "size-mismatch", "", [claim])
    return {"cause": finding["cause"], "since": finding["since"]}


def first_difference(a: Tensor, b: Tensor) -> int | None:
    """The first dim in which two unequal shapes differ, or None if their ranks do."""
    if a.dim() != b.dim():
        return None
    return next(dim for dim in range(a.dim()) if a.size(dim) != b.size(dim))


def check_input(
    spelling: str, x: Tensor, dim: int, weight: Tensor, weight_dim: int, groups: int = 1
) -> Json | None:
    """Holds a layer that the engine lacks to the rule of those that it has: a dim of the input
    must be `groups` times a dim of the weight."""
    sides = (x, dim, "the input"), (weight, weight_dim, "its weight")
    finding = raised_by(lambda: _core._check_layer_input(spelling, *sides, groups))
    return finding if finding and finding["kind"] == "size-mismatch" else None


class Rule(NamedTuple):
    """What a call asks of an operand's shape: see sw_shape_rule."""

    tensor: Tensor | None
    name: str
    axes: str
    broadcasts: bool = False
    kind: str = "size-mismatch"


MOST_RULES = 8
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth"


def check_shapes(spelling: str, rules: Iterable[Rule], **sizes: int) -> Json | None:
    """A finding for the first operand that does not fit the `sizes` and those before it."""
    kinds = _core._kinds()
    given = [(*rule[:-1], kinds.index(rule.kind)) for rule in rules if rule.tensor is not None]
    arguments = spelling, tuple(given[:MOST_RULES]), tuple(sizes.items())
    return raised_by(lambda: _core._check_shapes(*arguments))


def check_einsum(spelling: str, equation: str, operands: Iterable[Tensor]) -> Json | None:
    """A finding for the first operand that does not fit its term of the equation."""
    terms = equation.partition("->")[0].split(",")
    axes = [" ".join(re.findall(r"\.\.\.|[a-zA-Z]", term)) for term in terms]
    named = zip(operands, _ORDINALS, axes, strict=False)
    rules = [Rule(x, f"the {nth} operand", each, broadcasts=True) for x, nth, each in named]
    return check_shapes(spelling, rules)


def check_least(spelling: str, x: Tensor, dim: int, least: int, purpose: str) -> Json | None:
    """A finding for an input that is too small, which tells the least that would have worked."""
    return raised_by(lambda: _core._check_least_size(spelling, x, dim, least, purpose))
