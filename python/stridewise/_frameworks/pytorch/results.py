"""What the sw_event for a result of one of PyTorch's calls says, where the arguments decide."""

from typing import Any

from stridewise import _core
from stridewise._core import Tensor as Shadow
from stridewise._diagnosis import sites
from stridewise._frameworks import taps
from stridewise._frameworks.events import Event, Write
from stridewise._frameworks.pytorch import copies, operations, shadows
from stridewise._frameworks.pytorch.calls import Call


def record_conversion(call: Call, result: Any) -> None:
    spelling = call.operation.spelling
    if shadows.record(result, spelling, Event.COPY, call.inputs[:1]) is not None:
        copies.note_conversion(spelling, call.tensors[0], result)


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


def record_creation(call: Call, result: Any) -> None:
    """The call has no inputs. A layer's weights are made in the name of the layer."""
    layer = sites.constructor() if call.site.is_indirect else None
    spelling = f"{layer}(...)" if layer else call.operation.spelling
    shadows.record(result, spelling, *_foreign_source(call, result) or ())


def kind_of_extreme(call: Call, *_: Any) -> Event:
    """max and min compare two tensors, or reduce one."""
    return Event.ELEMENTWISE if len(call.inputs) == 2 else Event.REDUCE


def reduced_dims(call: Call, *_: Any) -> list[int]:
    if call.operation.name in operations.EXTREMES and len(call.inputs) == 2:
        return []
    dims = call.argument(2 if "norm" in call.operation.name else 1, "dim", call.kwargs.get("axis"))
    dims = dims if isinstance(dims, (list, tuple)) else [dims]
    return [dim for dim in dims if type(dim) is int] or list(range(call.inputs[0].dim()))


def softmax_dims(call: Call, *_: Any) -> list[int]:
    """With no dim given, PyTorch chooses one by the rank."""
    dim = call.argument(1, "dim", call.kwargs.get("axis"))
    return [dim if type(dim) is int else 0 if call.inputs[0].dim() in (0, 1, 3) else 1]


def stacked_dims(call: Call, *_: Any) -> list[int]:
    dim = call.argument(1, "dim", call.kwargs.get("axis", 0))
    return [dim] if type(dim) is int else []


def prepended_dims(call: Call, _: int, result: Any) -> list[int]:
    return list(range(result.dim() - call.inputs[0].dim()))
