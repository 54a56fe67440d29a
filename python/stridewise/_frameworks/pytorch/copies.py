"""Entering in the ledger those copies of PyTorch's that no replay on the shadows makes."""

from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks.events import ASKED_FOR
from stridewise._frameworks.pytorch import inner_copies

OPERATORS = inner_copies.OPERATORS
"""The names of the dispatched operators that may copy."""


def _reason_to_convert(source: Any, result: Any) -> str | None:
    if source.device != result.device:
        return "the device changes"
    if source.dtype != result.dtype:
        return "the dtype changes"
    return "the memory format changes" if source.stride() != result.stride() else None


def note_conversion(spelling: str, source: Any, result: Any) -> None:
    reason = _reason_to_convert(source, result)
    nbytes = result.numel() * result.element_size()
    _core._copied(spelling, nbytes, reason or ASKED_FOR, reason is not None)


def note_assignment(spelling: str, target: Shadow) -> None:
    _core._copied(spelling, target.nbytes, ASKED_FOR, False)


def note_operator(spelling: str, operator: Any, args: tuple[Any, ...], result: Any) -> None:
    name = operator.__name__.partition(".")[0]
    for tensor, reason in inner_copies.of_operator(name, args, result):
        _core._copied(spelling, tensor.numel() * tensor.element_size(), reason, True)
