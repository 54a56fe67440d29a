"""Faults that raise no error in a run without values."""

import math

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import findings, sizes
from stridewise._diagnosis.findings import Json
from stridewise._diagnosis.rendering import counted


def _blaming_its_origin(x: Shadow, dim: int | None, message: str, because: str) -> Json | None:
    """A finding at the line that gave `x` that size, or its rank. The engine finds the line when
    it is shown a size that differs."""
    other = _core.empty(x.size(dim) + 1 if dim is not None else [1] * (x.dim() + 1), device="meta")
    claims = (x, dim, ""), (other, None if dim is None else 0, "")
    finding = sizes.compare("", message, *claims)
    if not finding or not finding["since"]:
        return None
    return finding | findings.new("size-mismatch", message, because, finding["cause"])


def batch_regrouped(x: Shadow, batch: int, layer: str) -> tuple[Json, int] | None:
    """Whether a view(-1, n) made rows of `x` that are not samples; and by how much n is off.

    Folding other dims into the batch is sound if the rows are along the last dim, as tokens are.
    Rows made of the last few dims, or of part of the last, may be meant, and get only a warning.
    """
    if x.dim() != 2 or x.size(0) == batch or x.numel() == 0:
        return None
    for dim in 0, 1:
        before, after, _ = sizes.origin_of(x, dim)
        if len(before) < 3 or len(after) != 2 or before[0] != batch or after[0] != x.size(0):
            continue
        width, features = after[1], math.prod(before[1:])
        if width == before[-1] or math.prod(before) != math.prod(after):
            continue
        message = f"a batch of {batch} becomes {counted(after[0], 'row')} before {layer}"
        because = f"each sample has {features} = {' x '.join(map(str, before[1:]))} features"
        because += f", not {width}, and the batch took up the difference"
        if finding := _blaming_its_origin(x, dim, message, because):
            tails = [math.prod(before[d:]) for d in range(2, len(before))]
            if width in tails or before[-1] % width == 0:
                finding["severity"] = "warning"
            effect = f"keeps the batch; {layer} must then take {features} features"
            fix = findings.fix("flatten(1)", effect, same_values=True)
            return finding | {"fixes": [fix]}, features - width
    return None


def too_many_positions(x: Shadow, table: Shadow, layer: str) -> tuple[Json, int] | None:
    """Whether an embedding gets an arange that is longer than its table; and by how much.

    An arange's values all differ, so one of them is then out of range, whatever they are.
    """
    rows = table.size(0)
    for dim, size in enumerate(x.shape):
        if size > rows and x._version == 0 and sizes.origin_of(x, dim).is_shared:
            message = f"{layer} has {rows} embeddings and gets {size} positions"
            claims = (x, dim, "the input"), (table, 0, "its weight")
            finding = sizes.compare("embedding(...)", message, *claims)
            if finding and finding["cause"]["op"] == "arange":
                return finding | {"fixes": []}, size - rows
    return None


def squeezed(output: Shadow, usual: Shadow, name: str) -> Json | None:
    """Whether the output for a batch of 1 has fewer dims than the `usual` one."""
    if output.dim() >= usual.dim():
        return None
    message = f"the output loses a dim when {name} is 1"
    because = f"its shape is then {tuple(output.shape)}, and otherwise like {tuple(usual.shape)}"
    finding = _blaming_its_origin(output, None, message, because)
    if finding and finding["site"]["op"] == "squeeze":
        finding["because"] += ": tell squeeze which dim to take"
    return finding and finding | {"severity": "warning"}


def batch_dropped(output: Shadow, other: Shadow, name: str) -> Json | None:
    """Whether an index took one sample, so that an `other` batch size gives the same output."""
    if output.dim() == 0 or output.shape != other.shape:
        return None
    message = f"the output has shape {tuple(output.shape)}, whatever {name} is"
    because = "this may take one sample, not one step: with batch_first the last step is [:, -1]"
    finding = _blaming_its_origin(output, None, message, because)
    if not finding or finding["site"]["op"] not in ("getitem", "select"):
        return None
    return finding | {"severity": "warning"}
