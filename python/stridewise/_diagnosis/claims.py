"""Asking the engine to explain a failure from the properties that stood in its way."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from stridewise import _core
from stridewise._diagnosis.findings import Json, raised_by


class Property(enum.IntEnum):
    """The values of sw_fault."""

    NONE, RANK, COUNT, SIZE, STRIDE, GAP, OFFSET, OVERLAP, SHAPE, DTYPE, DEVICE, VALUES = range(12)


class Claim(NamedTuple):
    """A property of a shadow or a native tensor, and what to call the tensor."""

    tensor: _core.Tensor
    property: Property
    name: str
    dim: int = 0


_NOUNS = {Property.RANK: "number of dims", Property.COUNT: "number of elements"}
_NOUNS |= {Property.GAP: "strides"}


def noun_for(claim: Claim) -> str:
    return _NOUNS.get(claim.property, claim.property.name.lower())


def explain(
    spelling: str,
    kind: str,
    message: str,
    claims: Sequence[Claim],
    *,
    because: str = "",
    blames_first: bool = False,
) -> Json:
    """The finding of sw_explain_claims, at the site that is being recorded."""
    number = _core._kinds().index(kind)
    arguments = spelling, number, message, because, list(claims), blames_first
    finding = raised_by(lambda: _core._explain_claims(*arguments))
    assert finding
    return finding
