"""Entering in the ledger those copies of PyTorch's that no replay on the shadows makes."""

from typing import Any

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks.events import ASKED_FOR, Timing
from stridewise._frameworks.pytorch import equivalents, inner_copies, shadows

OPERATORS = frozenset({"clone", "_to_copy", *inner_copies.KERNELS})
"""The names of the dispatched operators that may copy."""

_NEEDS_STRIDES = "the operation cannot use the tensor as it lies"


def _shadow_of(tensor: Any) -> Shadow | None:
    """A view that an operation has made for itself has none."""
    place, family = shadows.locate(tensor), shadows.family_of(tensor)
    return family.views.get(place[1]) if place and family else None


def _note_hidden(
    spelling: str,
    reason: str,
    source: Any,
    like: Any,
    format: _core.memory_format,
    timing: Timing = Timing.BY_CALL,
    seconds: float = 0.0,
) -> None:
    """`like` has the copy's size, dtype and device. No layout is to blame for a move."""
    dtype = shadows.DTYPES.get(like.dtype)
    shadow = _shadow_of(source) if dtype and source.is_cpu == like.is_cpu else None
    nbytes = like.numel() * like.element_size()
    _core._copied_from(
        spelling, nbytes, reason, shadow, dtype or _core.uint8, format, timing, seconds
    )


def note_conversion(spelling: str, source: Any, result: Any) -> None:
    if source.device != result.device:
        _core._copied(spelling, result.numel() * result.element_size(), "the device changes", True)
    elif source.dtype != result.dtype:
        _note_hidden(spelling, "the dtype changes", source, result, _core.preserve_format)
    elif source.stride() != result.stride():
        format = shadows.translate(inner_copies.format_of(result))
        _note_hidden(spelling, "the memory format changes", source, result, format)
    else:
        _core._copied(spelling, result.numel() * result.element_size(), ASKED_FOR, False)


def note_assignment(spelling: str, target: Shadow) -> None:
    _core._copied(spelling, target.nbytes, ASKED_FOR, False)


def note_operator(spelling: str, operator: Any, args: tuple[Any, ...], result: Any) -> None:
    """The operator is one of OPERATORS."""
    name, first = operator.__name__.partition(".")[0], args[0]
    if type(first) not in shadows.PLAIN_TYPES or first.is_nested:
        return
    if name == "clone":
        if first.layout is not torch.strided:
            return
        if first.stride() == result.stride():
            _core._copied(spelling, result.nbytes, "it needs a copy", True)
        else:
            _note_hidden(spelling, _NEEDS_STRIDES, first, result, _core.contiguous_format)
    elif name == "_to_copy":
        if first.dim() > 0:
            reason = "the dtype changes" if first.is_cpu == result.is_cpu else "the device changes"
            _note_hidden(spelling, reason, first, result, _core.preserve_format)
    elif first.is_cpu:
        for tensor, reason, format in inner_copies.in_kernel(name, args):
            seconds = equivalents.seconds_to_copy(tensor, format)
            timing = Timing.UNTIMED if seconds is None else Timing.BY_EQUIVALENT
            ours = shadows.translate(format)
            _note_hidden(spelling, reason, tensor, tensor, ours, timing, seconds or 0.0)
