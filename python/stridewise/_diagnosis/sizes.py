"""Asking the engine where sizes came from, and to explain two that should be equal."""

from typing import NamedTuple

from stridewise import _core
from stridewise._core import Tensor
from stridewise._diagnosis.findings import Json, raised_by

Claim = tuple[Tensor, int | None, str]
"""A tensor, one of its dims or None for its rank, and what to call the tensor."""


class Origin(NamedTuple):
    """The step that gave a tensor a size: see sw_size_origin. The defaults mean a lost history."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    is_shared: bool = False


def origin_of(x: Tensor, dim: int | None) -> Origin:
    return Origin(*_core._trace_size(x, dim))


def compare(spelling: str, message: str, blamed: Claim, other: Claim) -> Json | None:
    """A finding that blames the origin of the first size, or None if the two are equal."""
    finding = raised_by(lambda: _core._check_sizes(spelling, message, blamed, other))
    return finding if finding and finding["kind"] == "size-mismatch" else None


def compare_peers(spelling: str, message: str, a: Claim, b: Claim) -> Json | None:
    """The same, but a size that some step changed is blamed before one that was given."""
    if origin_of(*b[:2]).before and not origin_of(*a[:2]).before:
        a, b = b, a
    return compare(spelling, message, a, b)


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
    claims = (x, dim, "the input"), (weight, weight_dim, "its weight")
    finding = raised_by(lambda: _core._check_layer_input(spelling, *claims, groups))
    return finding if finding and finding["kind"] == "size-mismatch" else None
