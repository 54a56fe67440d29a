"""Telling the watches what one of PyTorch's calls did."""

import contextlib
from typing import Any

import torch

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._diagnosis.sites import Site
from stridewise._doctor.guard import is_forbidden_copy
from stridewise._frameworks import taps
from stridewise._frameworks.events import ELEMENTWISE, Event, Write
from stridewise._frameworks.pytorch import (
    copies,
    operations,
    retained,
    returned_copies,
    shadows,
    signatures,
    windows,
)
from stridewise._frameworks.pytorch.operations import Operation, Role
from stridewise.errors import StridewiseError

_MOST_PIECES = 64


class Call:
    """One of PyTorch's calls. It is made before the call runs, which may change a layout."""

    __slots__ = "args", "function", "inputs", "kwargs", "operation", "site", "tensors"

    def __init__(
        self, function: Any, operation: Operation, site: Site, args: Any, kwargs: dict[str, Any]
    ) -> None:
        self.function, self.operation, self.site = function, operation, site
        self.args, self.kwargs = args, kwargs
        operands = [value for key, value in kwargs.items() if key != "out"] if kwargs else ()
        self.tensors = shadows.tensors_in((*args, *operands))
        _core._record_at(*site)
        self.inputs: list[Shadow] = shadows.of_each(self.tensors)

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def sees_everything(self) -> bool:
        """Whether the call has tensors, and each has a shadow."""
        return 0 < len(self.inputs) == len(self.tensors)

    def replay(self) -> Any:
        """Runs the same call on the shadows, or returns None if the engine lacks the operation."""
        name, first = self.operation.name, self.inputs[0]
        rest = shadows.translate(self.args[1:])
        kwargs = {key: shadows.translate(value) for key, value in self.kwargs.items()}
        if name == "getitem":
            return first[rest[0]]
        if self.operation.role is Role.RELAYOUT:
            first = first.detach()
        if self.args and self.args[0] is self.tensors[0] and hasattr(Shadow, name):
            member = getattr(first, name)
            return member if isinstance(member, Shadow) else member(*rest, **kwargs)
        function = getattr(_core, name, None)
        return function(*shadows.translate(self.args), **kwargs) if callable(function) else None


def is_basic(index: Any) -> bool:
    """Whether indexing with it gives a view."""
    for item in index if isinstance(index, tuple) else (index,):
        is_scalar = getattr(item, "ndim", 1) == 0 and "bool" not in str(item.dtype)
        if not (type(item) in (int, slice) or item is None or item is Ellipsis or is_scalar):
            return False
    return True


def _mirror(call: Call, results: list[Any]) -> bool:
    """Runs a view on the shadows, and returns whether that gave shadows for PyTorch's results."""
    try:
        mirrored = call.replay()
    except StridewiseError as error:  # a size was given as a tensor, whose value is not read
        if is_forbidden_copy(error):
            raise
        return False
    pieces = mirrored if isinstance(mirrored, tuple) else (mirrored,)
    # A view that changes nothing may have been meant to swap two dims of one size.
    sizes = [size for size in call.inputs[0].shape[1:] if size > 1]
    is_telling = call.operation.name in ("view", "reshape") and len(set(sizes)) < len(sizes)
    return mirrored is not None and all(
        shadows.assign(tensor, piece, call.inputs[0], is_telling)
        for tensor, piece in zip(results[:_MOST_PIECES], pieces, strict=False)
    )


def _record_conversion(call: Call, result: Any) -> None:
    spelling = call.operation.spelling
    if shadows.is_known(result):
        return
    shadow = shadows.record(result, spelling, Event.COPY, call.inputs[:1])
    if shadow is not None:
        copies.note_conversion(spelling, call.tensors[0], result)


def _reduced_dims(call: Call) -> list[int]:
    dims = call.argument(2 if "norm" in call.operation.name else 1, "dim", call.kwargs.get("axis"))
    dims = dims if isinstance(dims, (list, tuple)) else [dims]
    return [dim for dim in dims if type(dim) is int] or list(range(call.inputs[0].dim()))


def _softmax_dim(call: Call) -> int:
    """With no dim given, PyTorch chooses one by the rank."""
    dim = call.argument(1, "dim", call.kwargs.get("axis"))
    return dim if type(dim) is int else 0 if call.inputs[0].dim() in (0, 1, 3) else 1


def _fresh_dims(call: Call, result: Any) -> list[int]:
    """The dims of a result whose sizes owe nothing to the first input's."""
    name = call.operation.name
    if name == "stack":
        dim = call.argument(1, "dim", call.kwargs.get("axis", 0))
        return [dim] if type(dim) is int else []
    if name in ("repeat", "tile"):
        return list(range(result.dim() - call.inputs[0].dim()))
    return list(operations.SIZED_AFRESH.get(name, ()))


def _foreign_source(call: Call, result: Any) -> tuple[Event, list[Shadow], list[int]] | None:
    """A tensor that is made from another framework's array, or from a list of them, continues its
    history. One that borrows the array's memory may read or change it at any time."""
    data = call.argument(0, "data")
    is_list = type(data) in (list, tuple) and len(data) > 0
    if (source := taps.filed(data[0] if is_list else data)) is None:
        return None
    if call.operation.name in operations.BORROWERS and not is_list and source.is_contiguous():
        _core._record_at(*call.site._replace(is_indirect=True))
        _core._write(call.operation.spelling, source, (), Write.FILL, False)
        _core._record_at(*call.site)
    if source.shape != result.shape[is_list:]:
        return None
    return (Event.COMPUTE, [source], [0]) if is_list else (Event.ELEMENTWISE, [source], [])


def _event_for(call: Call, result: Any) -> tuple[Event, list[Shadow], list[int]]:
    """The kind, the inputs and the dims of the sw_event for one result."""
    role, name, inputs = call.operation.role, call.operation.name, call.inputs
    if not inputs and (foreign := _foreign_source(call, result)):
        return foreign
    if not inputs or name.startswith("new_"):
        return Event.CREATE, [], []
    if role is Role.ELEMENTWISE or (name in ("max", "min") and len(inputs) == 2):
        return Event.ELEMENTWISE, inputs, []
    if role is Role.REDUCTION:
        return Event.REDUCE, inputs, _reduced_dims(call)
    if role in (Role.LOSS, Role.INDEX):
        return Event.LOSS if role is Role.LOSS else Event.GATHER, inputs, []
    if name in signatures.SOFTMAXES:
        return Event.ELEMENTWISE, inputs, [_softmax_dim(call)]
    is_resizing = name in operations.SIZED_AFRESH or name in windows.SLIDING
    if not is_resizing and name not in operations.NOT_POINTWISE and result.shape == inputs[0].shape:
        return Event.ELEMENTWISE, inputs[:1], []
    return Event.COMPUTE, inputs, _fresh_dims(call, result)


def _record_result(call: Call, number: int, result: Any, spelling: str) -> None:
    kind, inputs, dims = _event_for(call, result)
    operands, axes = signatures.of(call, number) or (inputs, None)
    spans = windows.of(call) if call.operation.name in windows.SLIDING else ()
    shadows.record(result, spelling, kind, operands, dims, spans, axes)


def _record_results(call: Call, results: list[Any]) -> None:
    reads, spelling = not results, call.operation.spelling
    if not call.inputs and call.site.is_indirect and (layer := sites.constructor()):
        spelling = f"{layer}(...)"
    for number, result in enumerate(results[:_MOST_PIECES]):
        if type(result) in shadows.PLAIN_TYPES and not result.is_nested:
            reads |= not shadows.is_known(result)
            _record_result(call, number, result, spelling)
        else:
            reads = True
    if reads or call.operation.role is Role.OTHER:
        _core._read(call.inputs)


def written_part(call: Call) -> tuple[Shadow, list[Shadow], Write]:
    """The target of a write, its sources, and what kind of write it is."""
    name, target, sources = call.operation.name, call.inputs[0], call.inputs[1:]
    if name != "setitem":
        if name in operations.FILLS:
            return target, sources, Write.FILL
        return target, sources, Write.ELEMENTS if operations.is_elementwise(name) else Write.SOME
    _, index, value = call.args
    if is_basic(index):
        is_fill = not isinstance(value, torch.Tensor) or value.dim() == 0
        kind = Write.FILL if is_fill else Write.ELEMENTS
        with contextlib.suppress(StridewiseError):
            return target[shadows.translate(index)], sources, kind
    return target, sources, Write.SOME


def _record_write(call: Call) -> None:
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
    if kind is Write.ELEMENTS and name not in ("copy_", "setitem"):
        _core._axes(spelling, [target, *sources], ELEMENTWISE)
    else:
        _core._axes(spelling, call.inputs[:1], "*")
    returned_copies.note_write(call.tensors[0], call.site)
    is_copy = name in ("copy_", "setitem") and kind is Write.ELEMENTS
    if is_copy and not (sources and target.is_set_to(sources[-1])):
        copies.note_assignment(spelling, target)


def _note_if_copied(call: Call, result: Any) -> None:
    if shadows.family_of(result) is not shadows.family_of(call.tensors[0]):
        returned_copies.note_copy(result, call.site)


def record(call: Call, result: Any) -> None:
    _core._record_at(*call.site)
    role = call.operation.role
    if role is Role.WRITE or call.kwargs.get("inplace") is True:
        _record_write(call)
        return
    results = shadows.tensors_in((result,))
    if call.sees_everything() and results:
        is_view = role in (Role.VIEW, Role.RELAYOUT) or (
            role is Role.INDEX and is_basic(call.args[1])
        )
        if is_view and _mirror(call, results):
            if call.operation.name in operations.MAY_COPY:
                _note_if_copied(call, results[0])
            return
        if role is Role.CONVERSION:
            _record_conversion(call, results[0])
            return
    for target in shadows.of_each(shadows.tensors_in((call.kwargs.get("out"),))):
        _core._write(call.operation.spelling, target, call.inputs, Write.SOME, False)
    if call.kwargs.get("max_norm") is not None and len(call.inputs) > 1:  # an embedding
        _core._write("embedding(..., max_norm=...)", call.inputs[1], (), Write.FILL, False)
    _record_results(call, results)
    if role is Role.INDEX and results:
        _note_if_copied(call, results[0])
    elif call.operation.name in operations.BORROWERS and results:
        retained.note_array(call.argument(0, "data"), results[0])
