"""Telling the watches what one of PyTorch's calls wrote."""

import contextlib

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._frameworks.events import Write
from stridewise._frameworks.pytorch import copies, operations, returned_copies, shadows
from stridewise._frameworks.pytorch.calls import Call, is_basic
from stridewise.errors import StridewiseError


def kind_of(name: str) -> Write:
    if name in operations.FILLS:
        return Write.FILL
    return Write.ELEMENTS if operations.is_elementwise(name) else Write.SOME


def written_part(call: Call) -> tuple[Shadow, list[Shadow], Write]:
    """The target of a write, its sources, and what kind of write it is."""
    name, target, sources = call.operation.name, call.inputs[0], call.inputs[1:]
    if name != "setitem":
        return target, sources, kind_of(name)
    _, index, value = call.args
    if is_basic(index):
        is_fill = not isinstance(value, torch.Tensor) or value.dim() == 0
        kind = Write.FILL if is_fill else Write.ELEMENTS
        with contextlib.suppress(StridewiseError):
            return target[shadows.translate(index)], sources, kind
    return target, sources, Write.SOME


def record(call: Call) -> None:
    """An assignment, or a write that pytorch_writes.c does not take for another reason."""
    name, spelling = call.operation.name, call.operation.spelling
    if isinstance(call.argument(0, "self"), (list, tuple)):  # an optimiser's foreach or fused call
        targets = shadows.of_each(shadows.tensors_in(call.args[:1]))
        _core._read(call.inputs[len(targets) :])
        for target in targets:
            _core._write(spelling, target, (), Write.FILL, False)
        return
    if not call.sees_everything() or call.argument(0, "tensor") is not call.tensors[0]:
        _core._read(call.inputs)
        return
    target, sources, kind = written_part(call)
    _core._write(spelling, target, sources, kind, False)
    _core._axes(spelling, call.inputs[:1], "*")
    returned_copies.note_write(call.tensors[0], call.site)
    is_copy = name in operations.ASSIGNMENTS and kind is Write.ELEMENTS
    if is_copy and not (sources and target.is_set_to(sources[-1])):
        copies.note_assignment(spelling, target)


def record_side_writes(call: Call) -> None:
    """The writes that a keyword asks of a call that otherwise only computes."""
    for target in shadows.of_each(shadows.tensors_in((call.kwargs.get("out"),))):
        _core._write(call.operation.spelling, target, call.inputs, Write.SOME, False)
    if call.kwargs.get("max_norm") is not None and len(call.inputs) > 1:  # an embedding
        _core._write("embedding(..., max_norm=...)", call.inputs[1], (), Write.FILL, False)
