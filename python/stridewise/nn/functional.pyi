# The part between "generated" marks is written by scripts/generate_reference.py.
# mypy: disable-error-code="overload-overlap, overload-cannot-match"

from collections.abc import Sequence
from typing import overload

from stridewise._core import (
    Tensor,
    _bool,
    _DTypeLike,
    _float,
    _Int,
    _Ints,
    _Number,
    _String,
    _ValuesAndIndices,
)

# fmt: off
# generated: functional
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor: ...
# generated: end
# fmt: on
